"""Where each buffer and variable lies. They lie far apart, so that a stray address still names its own."""

from bisect import bisect_right
from dataclasses import dataclass, replace

import numpy as np

from oxide_analyzers.emulator.geometry import Batch
from oxide_analyzers.ptx.datatypes import Array
from oxide_analyzers.ptx.modifiers import StateSpace

WINDOWS = {
    StateSpace.GLOBAL: 0,
    StateSpace.CONST: 0x7D << 56,
    StateSpace.LOCAL: 0x7E << 56,
    StateSpace.PARAM: 0x7E << 56,  # a function's parameters can be addressed as local memory
    StateSpace.SHARED: 0x7F << 56,
    StateSpace.CLUSTER_SHARED: 0x7F << 56,
}
"""Added to an address in a state space, its window gives the generic address.

Outside global memory an address fits in 32 bits, since compilers may keep it in a 32-bit register.
"""

RANK_SHIFT = 24
"""In a cluster, a shared address has from this bit up one more than its block's rank, or 0 for the thread's own."""
SWIZZLE_PERIOD = 1024
"""The widest swizzle repeats after this many bytes, so every shared array starts at a multiple."""

_GLOBAL_SPAN = 2**40
_WIDE_SPAN = 2**22
_NARROW_SPAN = 2**11
_PADDING = 16


def is_global_address(generic_address: int) -> bool:
    return generic_address < WINDOWS[StateSpace.CONST]


@dataclass(frozen=True, eq=False, slots=True)
class MemoryRegion:
    """A buffer or a variable."""

    name: str | None
    """As the source has it. Dynamic shared memory and a call's frame have none."""
    space: StateSpace
    size: int
    """In bytes, of one copy. Each block has its own copy in shared memory, and each thread in local memory."""
    element_size: int | None
    address: int
    """In its state space."""
    span: range
    """The generic addresses that count as this region's, whether they are in bounds or not."""
    stride: int
    """The bytes from one copy to the next."""
    data: Array
    """The bytes of all the copies."""
    remote: "RemoteCopy | None" = None
    """Set if this is only another name for a region, under which a block sees another block's copy."""

    @property
    def has_copies(self) -> bool:
        """Such a region lasts only as long as its batch."""
        return self.space in (StateSpace.SHARED, StateSpace.LOCAL)

    @property
    def generic_address(self) -> int:
        return WINDOWS[self.space] + self.address


@dataclass(frozen=True, slots=True)
class RemoteCopy:
    region: MemoryRegion
    rank: int
    """Of the block whose copy it is, in the cluster of the thread that uses the address."""


class AddressSpace:
    def __init__(self) -> None:
        self._regions: list[MemoryRegion] = []
        """By address."""
        self._span_starts: list[int] = []
        self._batch: Batch | None = None

    def start_batch(self, batch: Batch) -> None:
        """Frees the shared and local memory of the batch before."""
        self._batch = batch
        self._regions = [region for region in self._regions if not region.has_copies]
        self._span_starts = [region.span.start for region in self._regions]

    def allocate(
        self, name: str | None, space: StateSpace, size: int, element_size: int | None = None, margin: int | None = None
    ) -> MemoryRegion:
        """A region of zeros, in the middle of a span of its own. `margin` is the room on each side, if it is short."""
        window = WINDOWS[space]
        window_size = WINDOWS[StateSpace.CONST] if space is StateSpace.GLOBAL else 2**32
        position = bisect_right(self._span_starts, window + window_size - 1)
        taken = self._regions[position - 1].span.stop - window if position else 0
        span_size = _span_size(space, size, taken)
        start = taken if taken > 0 else span_size  # the first span stays empty, for null pointers
        address = start + span_size // 2
        if margin is not None:
            span_size = padded(size) + 2 * margin
            start = max(taken, SWIZZLE_PERIOD)
            address = start + margin
        span = range(window + start, window + start + span_size)
        stride = -(-size // _PADDING) * _PADDING
        data = np.zeros(self._copies(space) * stride, np.uint8)
        region = MemoryRegion(name, space, size, element_size, address, span, stride, data)
        self._regions.insert(position, region)
        self._span_starts.insert(position, span.start)
        return region

    def region_at(self, generic_address: int) -> MemoryRegion | None:
        position = bisect_right(self._span_starts, generic_address)
        if position and generic_address < self._regions[position - 1].span.stop:
            return self._regions[position - 1]
        return self._remote_region_at(generic_address)

    def _remote_region_at(self, generic_address: int) -> MemoryRegion | None:
        assert self._batch is not None
        blocks = self._batch.geometry.blocks_per_cluster
        rank = (generic_address - WINDOWS[StateSpace.SHARED] >> RANK_SHIFT) - 1
        distance = rank + 1 << RANK_SHIFT
        region = self.region_at(generic_address - distance) if blocks > 1 and 0 <= rank < blocks else None
        if region is None:
            return None
        span = range(region.span.start + distance, region.span.stop + distance)
        return replace(region, address=region.address + distance, span=span, remote=RemoteCopy(region, rank))

    def _copies(self, space: StateSpace) -> int:
        if space not in (StateSpace.SHARED, StateSpace.LOCAL):
            return 1
        assert self._batch is not None
        return self._batch.block_count if space is StateSpace.SHARED else len(self._batch.lanes)


def padded(size: int) -> int:
    """The least room that a shared array takes."""
    return max(1, -(-size // SWIZZLE_PERIOD)) * SWIZZLE_PERIOD


def _span_size(space: StateSpace, size: int, taken: int) -> int:
    """32 bits have room for few wide spans, so once half of a window is taken, the rest are narrow."""
    if space is StateSpace.GLOBAL:
        return _GLOBAL_SPAN
    unit = _WIDE_SPAN if taken < 2**31 else _NARROW_SPAN
    return (2 * size // unit + 1) * unit
