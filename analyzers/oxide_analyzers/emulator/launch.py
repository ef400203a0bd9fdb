"""Set a launch up, and run its blocks some thousands of threads at a time."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.emulator import geometry
from oxide_analyzers.emulator.batch import Batch, Setting
from oxide_analyzers.emulator.errors import CannotEmulateError
from oxide_analyzers.emulator.memory import WINDOWS, LateWriteError, Memory, Region
from oxide_analyzers.emulator.races import Clocks
from oxide_analyzers.emulator.reports import Report, Reports, StoppedError
from oxide_analyzers.emulator.special_registers import SpecialRegisters
from oxide_analyzers.ptx.datatypes import Array, DataType
from oxide_analyzers.ptx.operands import Immediate, InitialAddress, InitialValue
from oxide_analyzers.ptx.symbols import variable_name
from oxide_analyzers.ptx.syntax import PtxFunction, PtxModule, PtxVariable

MAX_THREADS = 2**28
_BATCH_THREADS, _BATCH_BYTES = 2**15, 2**23


@dataclass(frozen=True, slots=True)
class Buffer:
    """Global memory, passed by its address."""

    name: str
    data: bytes | Array
    element: int


@dataclass(frozen=True, slots=True)
class Bytes:
    """A parameter's value, with a buffer's address at some offsets."""

    data: bytes
    pointers: tuple[tuple[int, Buffer], ...] = ()

    def with_addresses(self, addresses: Mapping[str, int]) -> bytes:
        data = bytearray(self.data)
        for offset, buffer in self.pointers:
            data[offset : offset + 8] = addresses[buffer.name].to_bytes(8, "little")
        return bytes(data)


Argument = Bytes | Buffer


@dataclass(frozen=True, slots=True)
class Result:
    buffers: dict[str, Array]
    """The bytes of each, afterwards."""
    written: dict[str, Array]
    """For each buffer that was written to, whether each of its elements was."""
    printed: str
    reports: list[Report]
    is_complete: bool
    reach: dict[str, int]
    """How many bytes of each buffer it would take to hold all that was used."""


def run(
    module: PtxModule,
    entry: str,
    grid: Dim3,
    block: Dim3,
    shared_bytes: int,
    arguments: Sequence[Argument],
    steps: float = math.inf,
    only: Sequence[int] | None = None,
    lengths: Mapping[str, int] | None = None,
) -> Result:
    """There is an argument for each of the entry's parameters. It gives up after `steps` jumps and waits.

    `only` picks some blocks by their numbers, and leaves the others out. With the `lengths` of shared arrays,
    reports name their elements and not their bytes.
    """
    if math.prod(grid) * math.prod(block) > MAX_THREADS:
        raise CannotEmulateError(f"the emulator runs at most {MAX_THREADS} threads")
    watched: set[str] = set()
    with np.errstate(all="ignore"):
        while True:
            with contextlib.suppress(LateWriteError):
                return _Launch(module, module.functions[entry], grid, block, watched, steps).run(
                    shared_bytes, arguments, only, lengths or {}
                )


class _Launch:
    def __init__(
        self, module: PtxModule, entry: PtxFunction, grid: Dim3, block: Dim3, watched: set[str], steps: float
    ) -> None:
        self._module, self._entry, self._grid, self._block = module, entry, grid, block
        clocks, reports = Clocks(math.prod(grid), math.prod(block)), Reports(grid, block)
        self._memory = Memory(clocks, reports, _smallest_access(module), watched)
        self._setting = Setting(module, self._memory, clocks, reports, [], steps)
        self._workspace = self._memory.allocate("the grid's barrier", "global", 16)

    def run(
        self, shared_bytes: int, arguments: Sequence[Argument], only: Sequence[int] | None, lengths: Mapping[str, int]
    ) -> Result:
        values = [Bytes(bytes(8), ((0, one),)) if isinstance(one, Buffer) else one for one in arguments]
        buffers = {b.name: self._filled(b.name, b.data, b.element) for one in values for _, b in one.pointers}
        given = (one.with_addresses({name: region.address for name, region in buffers.items()}) for one in values)
        parameters = {
            parameter.name: self._filled(parameter.name, data, window=WINDOWS["param"])
            for parameter, data in zip(self._entry.parameters, given, strict=True)
        }
        declared = [
            *self._module.variables.values(),
            *(v for f in self._module.functions.values() for v in f.variables.values()),
        ]
        fixed = self._globals([v for v in declared if v.space in ("global", "const")])
        shared = [v for v in declared if v.space == "shared"]
        threads, total = math.prod(self._block), math.prod(self._grid)
        taken = shared_bytes + sum(v.size * (threads if v.space == "local" else v.space == "shared") for v in declared)
        size, is_complete = max(1, min(_BATCH_THREADS // threads, _BATCH_BYTES // max(taken, 1))), False
        with contextlib.suppress(StoppedError):
            for first in range(0, total, size) if only is None else only:
                blocks = min(size, total - first) if only is None else 1
                self._memory.start_batch(first, blocks)
                dynamic = self._memory.allocate("dynamic shared memory", "shared", shared_bytes)
                own = {v.name: self._shared(v, lengths) if v.count else dynamic for v in shared}
                batch = geometry.Batch(geometry.LaunchGeometry(self._grid, self._block), first, blocks)
                specials = SpecialRegisters(batch, shared_bytes, self._workspace.address)
                Batch(self._setting, batch, fixed | own, specials).run(self._entry, parameters)
            is_complete = True
        written = {name: self._written(region) for name, region in buffers.items() if region.shadow and region.element}
        after = {name: region.data[: region.size] for name, region in buffers.items()}
        return Result(
            after,
            written,
            "".join(self._setting.printed),
            list(self._setting.reports.found.values()),
            is_complete,
            {name: region.reach for name, region in buffers.items()},
        )

    def _shared(self, variable: PtxVariable, lengths: Mapping[str, int]) -> Region:
        count = lengths.get(name := variable_name(variable.name))
        return self._memory.allocate(name, "shared", variable.size, variable.size // count if count else 0)

    def _filled(self, name: str, data: bytes | Array, element: int = 0, window: int = 0) -> Region:
        held = np.frombuffer(data, np.uint8)
        region = self._memory.allocate(name, "global", len(held), element, window)
        region.data[: len(held)] = held
        return region

    def _written(self, region: Region) -> Array:
        assert region.shadow is not None
        each_byte = np.repeat(region.shadow.written, self._memory.unit)[: region.size]
        return np.asarray(
            each_byte[:: region.element]
            if region.element == self._memory.unit
            else each_byte.reshape(-1, region.element).any(axis=1)
        )

    def _globals(self, variables: list[PtxVariable]) -> dict[str, Region]:
        regions = {}
        for variable in variables:
            window = WINDOWS.get(variable.space, 0)
            regions[variable.name] = self._memory.allocate(
                variable_name(variable.name), "global", variable.size, 0, window
            )
        for one in (one for one in variables if one.initializer):
            values = [_initial(text, one.type, regions) for text in one.initial_values]
            data = np.array(values, np.uint64).astype(one.type.dtype).view(np.uint8)
            regions[one.name].data[: len(data)] = data
        return regions


def _initial(value: InitialValue, kind: DataType, regions: Mapping[str, Region]) -> int:
    """A number, an address, or one byte of an address."""
    if isinstance(value, Immediate):
        return value.bits(kind)
    if not isinstance(value, InitialAddress) or value.symbol.name not in regions:
        return 0  # a function, and calls through pointers are refused
    region = regions[value.symbol.name]
    address = region.address + value.symbol.offset + region.window * value.is_generic
    return address if value.byte is None else address >> 8 * value.byte & 255


def _smallest_access(module: PtxModule) -> int:
    accesses = (access for instruction in module.instructions for access in instruction.effect.accesses)
    return min([4, *(access.type.size for access in accesses if access.space not in ("param", "local"))])
