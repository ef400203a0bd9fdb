"""The state spaces, as regions that lie far apart, so that a stray address still names its region."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from oxide_analyzers.emulator.errors import CannotEmulateError
from oxide_analyzers.emulator.races import Access, Clocks, Race, Shadow
from oxide_analyzers.emulator.reports import Reports
from oxide_analyzers.ptx.datatypes import Array

SHARED_WINDOW = 0x7F << 56
_LOCAL_WINDOW = 0x7E << 56
WINDOWS = {"shared": SHARED_WINDOW, "local": _LOCAL_WINDOW, "param": _LOCAL_WINDOW, "const": 0x7D << 56}
"""Addresses in these state spaces fit in 32 bits. Adding the space's window gives the generic address."""
_SPACINGS = {0: 40, SHARED_WINDOW: 22, _LOCAL_WINDOW: 20, WINDOWS["const"]: 20}
"""For each window, how many bits of an address are an offset in a region."""
_PADDING = 16


def is_shared(addresses: Array) -> Array:
    return np.asarray(addresses >> 32 == SHARED_WINDOW >> 32)


class LateWriteError(Exception):
    """A region is written whose earlier reads were not recorded. The launch must start again, watching it."""


@dataclass(eq=False)
class Region:
    name: str
    space: str
    """`global`, `shared` or `local`. A block has a copy of a shared one, and a thread of a local one."""
    size: int
    data: Array
    address: int
    element: int
    shadow: Shadow | None
    window: int
    was_read: bool = False
    reach: int = 0
    """One past the last byte that was used, or that a thread tried to."""

    @property
    def stride(self) -> int:
        return -(-self.size // _PADDING) * _PADDING

    def place(self, offset: int) -> str:
        return f"`{self.name}[{offset // self.element}]`" if self.element else f"byte {offset} of `{self.name}`"

    @property
    def extent(self) -> str:
        count = self.size // (self.element or 1)
        return f"{count} {'element' if self.element else 'byte'}{'s' * (count != 1)}"


@dataclass(frozen=True, slots=True)
class Request:
    """One instruction's access, for some threads."""

    addresses: Array
    lanes: Array
    kind: np.dtype[Any]
    line: int
    is_atomic: bool = False


@dataclass(frozen=True, slots=True)
class _Part:
    """Those of a request's threads that are inside one region."""

    region: Region
    positions: Array | slice
    offsets: Array
    indices: Array
    threads: Array


class Memory:
    def __init__(self, clocks: Clocks, reports: Reports, unit: int, watched: set[str]) -> None:
        """`unit` is the size of the smallest access. `watched` names the global regions that get written."""
        self._clocks, self._reports, self.unit, self._watched = clocks, reports, unit, watched
        self._regions: dict[int, Region] = {}
        self._first = self._blocks = 0

    def start_batch(self, first_block: int, blocks: int) -> None:
        self._first, self._blocks = first_block * self._clocks.threads, blocks
        self._regions = {key: region for key, region in self._regions.items() if region.space == "global"}

    def allocate(self, name: str, space: str, size: int, element: int = 0, window: int = 0) -> Region:
        copies = {"global": 1, "shared": self._blocks, "local": self._blocks * self._clocks.threads}[space]
        in_block = space == "shared"
        window = WINDOWS.get(space, window)
        number = 1 + sum(region.window == window for region in self._regions.values())
        address = (2 * number + 1) << _SPACINGS[window] - 1
        if window and address >= 2**32:
            raise CannotEmulateError(f"the emulator has no addresses left for more variables in {space} memory")
        region = Region(name, space, size, np.zeros(0, np.uint8), address, element, None, window)
        region.data = np.zeros(copies * region.stride, np.uint8)
        if in_block or (space == "global" and name in self._watched):
            region.shadow = Shadow(region.data.size // self.unit, self._clocks)
        self._regions[window + number] = region
        return region

    def load(self, request: Request) -> Array:
        """One value stands for all, where all read one place in global memory."""
        result = np.zeros(len(request.lanes), request.kind)
        for part in self._parts(request, "reads"):
            region = part.region
            found = region.data.view(request.kind)[part.indices]
            if isinstance(part.positions, slice):
                result = found
            else:
                result[part.positions] = found
            region.was_read = True
            if region.shadow is not None:
                for access in self._accesses(request, part):
                    self._note_unwritten(region, access, part)
                    self._note(region.shadow.read(access), request, part, "reads")
        return result

    def store(self, request: Request, values: Array) -> None:
        values = np.broadcast_to(values, request.lanes.shape)
        self._write(request, lambda held, indices, positions: held.__setitem__(indices, values[positions]), values)

    def update(
        self, request: Request, change: Callable[[Array, Array, Array | slice], None], reads: bool = True
    ) -> None:
        """`change` is given a region's elements, the indices in it, and which of the threads those are for."""
        self._write(request, change, None, reads)

    def text(self, address: int, lane: int, line: int) -> bytes:
        """A C string."""
        found = bytearray()
        while byte := self.scalar(address + len(found), lane, np.dtype(np.uint8), line):
            found.append(byte)
        return bytes(found)

    def scalar(self, address: int, lane: int, kind: np.dtype[Any], line: int) -> Any:
        return self.load(Request(np.array([address], np.uint64), np.array([lane]), kind, line))[0].item()

    def _write(
        self,
        request: Request,
        change: Callable[[Array, Array, Array | slice], None],
        values: Array | None,
        reads: bool = False,
    ) -> None:
        for part in self._parts(request, "writes", each=True):
            region, held = part.region, part.region.data.view(request.kind)
            if region.shadow is None and region.space == "global":
                self._watched.add(region.name)
                if region.was_read:
                    raise LateWriteError
                region.shadow = Shadow(region.data.size // self.unit, self._clocks)
            before = held[part.indices] if region.shadow else held
            change(held, part.indices, part.positions)
            if region.shadow is not None:
                wanted = held[part.indices] if values is None else values[part.positions]
                for access in self._accesses(request, part):
                    if reads:
                        self._note_unwritten(region, access, part)
                    changes = (before != wanted) | (region.space == "shared") & region.shadow.is_unwritten(access.units)
                    self._note(
                        region.shadow.write(access, changes, held[part.indices] != wanted), request, part, "writes"
                    )

    def _parts(self, request: Request, verb: str, each: bool = False) -> Iterator[_Part]:
        self._clocks.tick()
        addresses, size = request.addresses.view(np.int64), request.kind.itemsize
        low, high = self._key(np.array([addresses.min(), addresses.max()]))
        keys = None if low == high else self._key(addresses)
        for key in [int(low)] if keys is None else np.unique(keys).tolist():
            positions: Array | slice = slice(None) if keys is None else np.nonzero(keys == key)[0]
            region, lanes = self._regions.get(key), request.lanes[positions]
            if region is None:
                message = f"{{0}} {verb} at {request.addresses[positions][0]:#x}, which is in none of its buffers"
                self._reports.add(
                    "bounds-invalid-address", message, (request.line,), self._first + lanes[0], is_last=True
                )
                return
            offsets = addresses[positions] - (region.address + region.window)
            if len(offsets) < len(lanes) and (each or region.space != "global" or region.shadow):
                offsets = np.broadcast_to(offsets, lanes.shape)
            if (odd := offsets & size - 1).any():
                message = (
                    f"{{0}} {verb} {size} bytes at byte {offsets[odd.argmax()]} of `{region.name}`, which is misaligned"
                )
                self._reports.add(
                    "bounds-misaligned", message, (request.line,), self._first + lanes[odd.argmax()], is_last=True
                )
            end = int(offsets.max()) + size
            region.reach = max(region.reach, end)
            if offsets.min() < 0 or end > region.size:
                inside = (offsets >= 0) & (offsets <= region.size - size)
                message = f"{{0}} {verb} {region.place(int(offsets[inside.argmin()]))}, which has {region.extent}"
                self._reports.add("bounds-exceeded", message, (request.line,), self._first + lanes[inside.argmin()])
                if not inside.any():
                    continue
                positions = np.arange(len(request.lanes))[positions][inside]
                lanes = lanes[inside]
                offsets = offsets[inside]
            copies = {"global": 0, "shared": self._clocks.threads, "local": 1}[region.space]
            whole = offsets + lanes // copies * region.stride if copies else offsets
            yield _Part(region, positions, offsets, whole >> size.bit_length() - 1, lanes + self._first)

    @staticmethod
    def _key(addresses: Array) -> Array:
        keys = np.where(addresses < 0, 0, addresses >> _SPACINGS[0])
        for window in set(WINDOWS.values()):
            in_window = addresses >> 32 == window >> 32
            keys[in_window] = window + (addresses[in_window] - window >> _SPACINGS[window])
        return keys

    def _accesses(self, request: Request, part: _Part) -> Iterator[Access]:
        count = max(1, request.kind.itemsize // self.unit)
        first = part.indices * request.kind.itemsize // self.unit
        return (Access(first + index, part.threads, request.line, request.is_atomic) for index in range(count))

    def _note_unwritten(self, region: Region, access: Access, part: _Part) -> None:
        if region.space == "shared" and region.shadow and (fresh := region.shadow.is_unwritten(access.units)).any():
            message = f"{{0}} reads {region.place(int(part.offsets[fresh.argmax()]))}, which no thread has written"
            self._reports.add("race-unwritten-shared", message, (access.line,), access.threads[fresh.argmax()])

    def _note(self, races: Iterator[Race], request: Request, part: _Part, verb: str) -> None:
        for race in races:
            place, did = part.region.place(int(part.offsets[race.position])), "writes" if race.wrote else "reads"
            message = f"{{0}} {verb} {place} and {{1}} {did} it, with nothing to order them"
            self._reports.add(
                "race-observed", message, (request.line, race.line), part.threads[race.position], race.other
            )
