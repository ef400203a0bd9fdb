"""Buffers of any size, whose contents are made only where the kernel's addresses or branches depend on them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oxide_analyzers.ptx.datatypes import Array

# The emulator's own global memory lies below the first of these, and its other state spaces above the last.
_FIRST_SLOT = 2**10
_SLOT_BITS = 44
_PAGE_ELEMENTS = 2048
_OUTSIDE = -1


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
        self._pool = np.zeros(self._page_bytes, np.uint8)
        """The pages that were made, side by side. The first stands for all that lies outside the buffer."""
        self._slots = {_OUTSIDE: 0}

    def read(self, offsets: Array, dtype: np.dtype[Any]) -> Array:
        """What lies outside the buffer is zero."""
        indices = self._in_pool(offsets) // dtype.itemsize
        return np.take(self._pool.view(dtype), indices)

    def write(self, offsets: Array, values: Array) -> None:
        indices = self._in_pool(offsets) // values.itemsize
        self._pool.view(values.dtype)[indices] = values
        self._pool[: self._page_bytes] = 0

    def _in_pool(self, offsets: Array) -> Array:
        is_inside = (offsets >= 0) & (offsets < self.buffer.size)
        pages, page_of_each = np.unique(np.where(is_inside, offsets // self._page_bytes, _OUTSIDE), return_inverse=True)
        numbers = pages.tolist()
        for number in set(numbers).difference(self._slots):
            self._make_page(number)
        slots = np.array([self._slots[number] for number in numbers], np.int64)
        return np.asarray(slots[page_of_each] * self._page_bytes + offsets % self._page_bytes)

    def _make_page(self, number: int) -> None:
        start = len(self._slots) * self._page_bytes
        if start == len(self._pool):
            self._pool = np.concatenate([self._pool, np.zeros_like(self._pool)])
        first = number * _PAGE_ELEMENTS
        content = self.buffer.elements(range(first, min(first + _PAGE_ELEMENTS, self.buffer.length)))
        self._pool[start : start + content.nbytes] = content.view(np.uint8)
        self._slots[number] = len(self._slots)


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
