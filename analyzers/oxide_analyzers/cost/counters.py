"""What a launch does, counted as a GPU's own counters would. Every figure is for the whole launch."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass

from oxide_analyzers.ptx.modifiers import StateSpace

SECTOR_BYTES = 32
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

    @staticmethod
    def total(parts: Iterable["Counters"]) -> "Counters":
        columns = zip(*(astuple(part) for part in parts), strict=True)
        return Counters(*(sum(column) for column in columns))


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


@dataclass(frozen=True, slots=True)
class InstructionCost:
    line: int
    """Of the PTX."""
    counters: Counters
    accesses: tuple[AccessPattern, ...] = ()
