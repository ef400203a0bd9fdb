"""What each operator of `atom` and `red` leaves in memory, given the old value and the instruction's sources."""

import numpy as np

from oxide_analyzers.ptx.datatypes import Array
from oxide_analyzers.ptx.formulas import ArrayFunction, select

REDUCTIONS: dict[str, np.ufunc] = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
"""The operators that `redux` has too."""


def _increment(old: Array, limit: Array) -> Array:
    return select(old >= limit, old.dtype.type(0), old + old.dtype.type(1))


def _decrement(old: Array, limit: Array) -> Array:
    return select((old == 0) | (old > limit), limit, old - old.dtype.type(1))


OPERATORS: dict[str, ArrayFunction] = {
    **REDUCTIONS,
    "exch": lambda old, new: new,
    "cas": lambda old, expected, new: select(old == expected, new, old),
    "inc": _increment,
    "dec": _decrement,
}
