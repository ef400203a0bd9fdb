"""Data for the elements of a buffer that the solver's model says nothing of."""

from enum import Enum, auto

import numpy as np

from oxide_analyzers.ptx.datatypes import Array, DataType

_RUN_PERIOD = 100
_COUNTING_PERIOD = 997
"""A prime, so that threads at a regular stride seldom read equal values."""


class BufferFill(Enum):
    """In the order in which they are tried. Two writes race only if their values differ, so varied data comes first."""

    AS_IN_A_RUN = auto()
    COUNTING_INTEGERS = auto()
    COUNTING_FLOATS = auto()
    ZEROS = auto()


def filled_buffer(fill: BufferFill, element_type: DataType, size: int) -> Array:
    """An array of `size` bytes."""
    period = _period(fill, element_type).view(np.uint8)
    return np.tile(period, size // len(period) + 1)[:size]


def _period(fill: BufferFill, element_type: DataType) -> Array:
    match fill:
        case BufferFill.AS_IN_A_RUN:
            dtype = np.dtype(f"f{element_type.size}") if element_type.is_float else element_type.dtype
            return np.arange(_RUN_PERIOD).astype(dtype)
        case BufferFill.COUNTING_INTEGERS:
            return np.arange(1, _COUNTING_PERIOD + 1, dtype=np.uint32)
        case BufferFill.COUNTING_FLOATS:
            return np.arange(1, _COUNTING_PERIOD + 1, dtype=np.float32)
        case BufferFill.ZEROS:
            return np.zeros(_COUNTING_PERIOD, np.uint32)
