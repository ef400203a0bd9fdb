"""Buffers of any size, whose contents are made only where the kernel's addresses or branches depend on them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oxide_analyzers.ptx.datatypes import Array

# The emulator's own global memory lies below the first of these, and its other state spaces above the last.
_FIRST_SLOT = 2**10
_SLOT_BITS = 44
_PAGE_ELEMENTS = 2048


@dataclass(frozen=True, slots=True)
class LazyBuffer:
    name: str
    length: int
    element_size: int
    elements: Callable[[range], Array]
    """Gives those at some indices."""

    @property
    def size(self) -> int:
        return self.length * self.element_size


def _slot_around(address: int) -> range:
    slot = address >> _SLOT_BITS
    return range(slot << _SLOT_BITS, (slot + 1) << _SLOT_BITS)


class PagedBuffer:
    def __init__(self, buffer: LazyBuffer, address: int) -> None:
        self.buffer = buffer
        self.address = address
        self.span = _slot_around(address)
        self._page_bytes = _PAGE_ELEMENTS * buffer.element_size
        self._pages: dict[int, Array] = {}

    def read(self, offsets: Array, dtype: np.dtype[Any]) -> Array:
        """What lies outside the buffer is zero."""
        values = np.zeros(len(offsets), dtype)
        for page, positions, indices in self._by_page(offsets, dtype):
            values[positions] = page[indices]
        return values

    def write(self, offsets: Array, values: Array) -> None:
        for page, positions, indices in self._by_page(offsets, values.dtype):
            page[indices] = values[positions]

    def _by_page(self, offsets: Array, dtype: np.dtype[Any]) -> Iterator[tuple[Array, Array, Array]]:
        (inside,) = np.nonzero((offsets >= 0) & (offsets < self.buffer.size))
        numbers = offsets[inside] // self._page_bytes
        order = np.argsort(numbers, kind="stable")
        distinct, starts = np.unique(numbers[order], return_index=True)
        for number, positions in zip(distinct.tolist(), np.split(inside[order], starts[1:]), strict=False):
            yield self._page(number).view(dtype), positions, offsets[positions] % self._page_bytes // dtype.itemsize

    def _page(self, number: int) -> Array:
        if number not in self._pages:
            first = number * _PAGE_ELEMENTS
            content = self.buffer.elements(range(first, min(first + _PAGE_ELEMENTS, self.buffer.length)))
            self._pages[number] = np.zeros(self._page_bytes, np.uint8)
            self._pages[number][: content.nbytes] = content.view(np.uint8)
        return self._pages[number]


class GlobalMemory:
    """Each buffer lies in the middle of a slot of addresses, so that an overrun still names its own."""

    def __init__(self, buffers: Sequence[LazyBuffer]) -> None:
        self._by_slot = {}
        for slot, buffer in enumerate(buffers, _FIRST_SLOT):
            self._by_slot[slot] = PagedBuffer(buffer, (2 * slot + 1) << (_SLOT_BITS - 1))
        self.buffers = list(self._by_slot.values())
        self.addresses = {paged.buffer.name: paged.address for paged in self.buffers}

    def at(self, address: int) -> PagedBuffer | None:
        return self._by_slot.get(address >> _SLOT_BITS)
