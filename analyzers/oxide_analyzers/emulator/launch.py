"""What the emulator is asked to run."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.emulator.errors import CannotEmulateError
from oxide_analyzers.emulator.geometry import MAX_THREADS, LaunchGeometry, whole_clusters
from oxide_analyzers.emulator.tensor_maps import TensorMap
from oxide_analyzers.ptx.datatypes import Array
from oxide_analyzers.ptx.syntax import PtxModule

_POINTER_BYTES = 8


@dataclass(frozen=True, slots=True)
class GlobalBuffer:
    """Global memory, which a kernel gets by its address."""

    name: str
    data: bytes | Array
    element_size: int | None


@dataclass(frozen=True, slots=True)
class ParameterBytes:
    """A parameter's value, with a buffer's address at some offsets."""

    data: bytes
    pointers: tuple[tuple[int, GlobalBuffer], ...] = ()

    def with_addresses(self, addresses: Mapping[str, int]) -> bytes:
        """`addresses` has that of each buffer, by its name."""
        data = bytearray(self.data)
        for offset, buffer in self.pointers:
            data[offset : offset + _POINTER_BYTES] = addresses[buffer.name].to_bytes(_POINTER_BYTES, "little")
        return bytes(data)


@dataclass(frozen=True, slots=True)
class TensorMapArgument:
    """A tensor map of a buffer. A parameter of 8 bytes gets its address, and one of 128 the map itself."""

    buffer: GlobalBuffer
    tensor_map: TensorMap


@dataclass(frozen=True, slots=True)
class StaticWrite:
    """Bytes that the host copies into a variable of the module, before the launch."""

    symbol: str
    offset: int
    data: bytes


@dataclass(frozen=True)
class EmulatedLaunch:
    module: PtxModule
    entry: str
    grid: Dim3
    block: Dim3
    arguments: Sequence[ParameterBytes | GlobalBuffer | TensorMapArgument]
    """One for each of the entry's parameters. A buffer stands for its address."""
    shared_bytes: int = 0
    """Of dynamic shared memory."""
    max_jumps: float = math.inf
    """The emulator gives up once groups of threads have jumped or waited this many times."""
    only_blocks: Sequence[int] | None = None
    """The numbers of the blocks to run, if not all."""
    runs_blocks_together: bool = False
    """Otherwise each of `only_blocks` runs to its end before the next starts."""
    shared_lengths: Mapping[str, int] = field(default_factory=dict)
    """How many elements each shared array has, which PTX does not say. Findings then have their indices."""
    static_writes: Sequence[StaticWrite] = ()

    def __post_init__(self) -> None:
        if self.geometry.block_count * self.geometry.threads_per_block > MAX_THREADS:
            raise CannotEmulateError(f"the emulator runs at most {MAX_THREADS} threads")

    @cached_property
    def geometry(self) -> LaunchGeometry:
        only_blocks = None if self.only_blocks is None else tuple(self.only_blocks)
        entry = self.module.functions.get(self.entry)
        x, y, z, *_ = (*(entry.directives.get("reqnctapercluster", ()) if entry else ()), 1, 1, 1)
        cluster = (x, y, z)
        if any(blocks % per_cluster for blocks, per_cluster in zip(self.grid, cluster, strict=True)):
            raise CannotEmulateError(f"a grid of {self.grid} is not made of whole clusters of {cluster}")
        return LaunchGeometry(self.grid, self.block, whole_clusters(self.grid, cluster, only_blocks), cluster)

    @property
    def parameter_values(self) -> list[ParameterBytes]:
        return [_as_bytes(argument) for argument in self.arguments]


def _as_bytes(argument: ParameterBytes | GlobalBuffer | TensorMapArgument) -> ParameterBytes:
    if isinstance(argument, TensorMapArgument):
        return ParameterBytes(argument.tensor_map.encoded(), ((0, argument.buffer),))
    if isinstance(argument, GlobalBuffer):
        return ParameterBytes(bytes(_POINTER_BYTES), ((0, argument),))
    return argument
