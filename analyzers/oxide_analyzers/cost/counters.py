"""What a launch does, counted as a GPU's own counters would. Every figure is for the whole launch."""

from collections.abc import Iterable
from dataclasses import dataclass, fields

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.ptx.modifiers import StateSpace

SECTOR_BYTES = 32
CACHE_LINE_BYTES = 128
BANKS = 32
BANK_BYTES = 4


@dataclass(frozen=True, slots=True)
class Counters:
    """A *request* is one warp's access. It moves *sectors* of global memory, or *wavefronts* of shared memory."""

    instructions: float = 0
    """Of PTX, each run by one warp."""
    active_lanes: float = 0
    """Summed over those instructions."""
    flops: float = 0
    global_load_requests: float = 0
    global_load_sectors: float = 0
    global_store_requests: float = 0
    global_store_sectors: float = 0
    ideal_global_sectors: float = 0
    """What those loads and stores would move if each request's bytes lay side by side."""
    shared_requests: float = 0
    shared_wavefronts: float = 0
    ideal_shared_wavefronts: float = 0
    local_sectors: float = 0
    atomic_requests: float = 0
    contended_atomics: float = 0
    """The atomic updates that wait for another lane's update of the same address."""
    bulk_copy_bytes: float = 0
    """Those of bulk copies and TMA, which make no requests."""

    @staticmethod
    def total(parts: Iterable["Counters"]) -> "Counters":
        parts = list(parts)
        return Counters(*(sum(getattr(part, field.name) for part in parts) for field in fields(Counters)))


@dataclass(frozen=True, slots=True)
class AccessPattern:
    """How the warps of a launch use memory at one instruction."""

    space: StateSpace
    writes: bool
    is_atomic: bool
    size: int
    """The bytes of one lane's access."""
    region: str | None
    """The buffer or the shared array, as the source names it."""
    element_size: int | None
    requests: float
    transactions: float
    """Sectors, or in shared memory wavefronts."""
    ideal_transactions: float
    warp_offsets: tuple[int | None, ...]
    """A typical request: for each of the 32 lanes, its offset in the region in bytes, or None if it is not active."""
    thread_strides: tuple[int | None, int | None, int | None]
    """The bytes from a thread's address to that of the next along x, y and z, where that is one number."""
    depends_on_data: bool
    """Whether values in a buffer decide the addresses, so that other data give other figures."""
    cache_lines: float = 0
    """Of 128 bytes, summed over the requests. This and the next three are for global and local memory."""
    cache_wavefronts: float = 0
    """The L1 cache has the banks of shared memory, and so their conflicts."""
    miss_rate: float = 0
    """The share of its sectors that go on to the L2 cache."""
    device_bytes: float = 0
    """Its part of the traffic to device memory."""
    atomic_passes: float = 0
    """A request takes a pass for each lane that updates the same address."""
    reach: int = 0
    """The end of the furthest access in the region, in bytes."""
    is_float: bool = False


@dataclass(frozen=True, slots=True)
class BulkTraffic:
    """What a bulk copy or a TMA instruction moves."""

    moved_bytes: float = 0
    device_bytes: float = 0
    writes: bool = False
    """Whether it goes to global memory."""
    copies: float = 0
    """Each thread that runs it starts one."""


@dataclass(frozen=True, slots=True)
class Work:
    """What an instruction keeps a multiprocessor busy with, in instructions of machine code for one warp."""

    issued: float = 0
    integer: float = 0
    double: float = 0
    special: float = 0
    """For the unit that does reciprocals, roots, exponentials and conversions."""
    shuffles: float = 0
    tensor_flops: float = 0
    """Of `mma`, scaled to those on 16-bit floats."""
    warpgroup_flops: float = 0
    """The same, of `wgmma`."""
    operand_wavefronts: float = 0
    """What `wgmma` reads from shared memory by its descriptors."""


@dataclass(frozen=True, slots=True)
class Waits:
    """What the slowest warp of an average block waits for at an instruction, with nothing else to do."""

    cycles: float = 0
    """For arithmetic, shared memory and branches."""
    barriers: float = 0
    loads: float = 0
    """From global memory."""


@dataclass(frozen=True, slots=True)
class InstructionCost:
    line: int
    """Of the PTX."""
    counters: Counters
    accesses: tuple[AccessPattern, ...] = ()
    """None for a load that ptxas joins with an earlier one."""
    work: Work = Work()
    waits: Waits = Waits()
    bulk: BulkTraffic = BulkTraffic()
    round_trip: tuple[str, int] | None = None
    """Its function and a number. The loads that have the same are in flight together."""
    is_unrolled: bool = False
    """Whether ptxas makes several copies of it."""


@dataclass(frozen=True, slots=True)
class KernelResources:
    registers: int
    shared_bytes: int
    """Static and dynamic together."""
    spill_bytes: int = 0
    """Those of all the loads and stores of spilled registers in the machine code, for one thread."""


@dataclass(frozen=True, slots=True)
class Workload:
    """All that the time of a launch is estimated from."""

    grid: Dim3
    block: Dim3
    resources: KernelResources
    instructions: tuple[InstructionCost, ...]
    """Those that run."""
    busiest_block_factor: float = 1
    """How many times the average block's work the busiest block does."""
    data_decide_branches: bool = False
    overrun_buffers: tuple[str, ...] = ()
    """The launch goes past their ends. It is counted as if no bounds check failed."""
    has_retry_loops: bool = False
    """Loops that wait for another thread or retry an atomic update. Each is counted as if its first try succeeded."""
    uncounted_calls: tuple[str, ...] = ()
    """Functions that run, but whose code is elsewhere, such as `vprintf`."""

    @property
    def totals(self) -> Counters:
        return Counters.total(instruction.counters for instruction in self.instructions)

    @property
    def data_decide_addresses(self) -> bool:
        return any(access.depends_on_data for instruction in self.instructions for access in instruction.accesses)
