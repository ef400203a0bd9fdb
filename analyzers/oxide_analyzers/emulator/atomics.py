"""Atomic updates by many threads at once. Those of one address take effect in the order of the threads."""

from collections.abc import Sequence

import numpy as np

from oxide_analyzers.ptx import meanings
from oxide_analyzers.ptx.floats import Array
from oxide_analyzers.ptx.meanings import Function
from oxide_analyzers.ptx.parser import Instruction

_SMALL = 24 << 24
"""Sums of floats whose bits, without the sign, are above this are never subnormal."""
OPERATIONS: dict[str, Function] = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "exch": lambda old, new: new,
    "cas": lambda old, expected, new: meanings.select(old == expected, new, old),
    "inc": lambda old, most: np.where(old >= most, old - old, old + old.dtype.type(1)),
    "dec": lambda old, most: np.where((old == 0) | (old > most), most, old - old.dtype.type(1)),
}


def apply(operation: str, kind: str, held: Array, indices: Array, operands: Sequence[Array], flushes: bool) -> Array:
    """Returns what each thread found there. A sum of floats in global memory `flushes` subnormals."""
    order = np.argsort(indices, kind="stable")
    places, starts, counts = np.unique(indices[order], return_index=True, return_counts=True)
    function, found = OPERATIONS[operation], np.empty(len(indices), held.dtype)
    native = held.dtype if meanings.is_integer(kind) else {"f32": np.float32, "f64": np.float64}.get(kind)
    # A few busy addresses are each done in one sweep, and many quiet ones in rounds.
    is_plain = not flushes or not any(
        ((one << 1 != 0) & (one << 1 < _SMALL)).any() for one in (held[places], *operands)
    )
    if isinstance(function, np.ufunc) and is_plain and native is not None and len(places) < counts.max():
        for place, start, count in zip(places, starts, counts, strict=True):
            own = order[start : start + count]
            values = function.accumulate(
                np.concatenate([held[place : place + 1], operands[0][own]]).view(native), dtype=native
            )
            found[own], held[place] = values[:-1].view(held.dtype), values[-1:].view(held.dtype)[0]
        return found
    if not meanings.is_integer(kind) and (
        exact := meanings.meaning(Instruction(0, operation, ("ftz",) * flushes + (kind,), ()))
    ):
        function = exact.compute
    for turn in range(counts.max()):
        if (counts <= turn).any():
            places, starts, counts = (column[counts > turn] for column in (places, starts, counts))
        own = order[starts + turn]
        found[own] = held[places]
        held[places] = function(found[own], *(operand[own] for operand in operands))
    return found
