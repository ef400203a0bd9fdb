"""Atomic updates by many threads at once. Those of one address take effect in the order of the threads."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oxide_analyzers.ptx.atomic_arithmetic import OPERATORS, REDUCTIONS
from oxide_analyzers.ptx.datatypes import Array, DataType
from oxide_analyzers.ptx.formulas import ArrayFunction
from oxide_analyzers.ptx.instruction_table import formula_of
from oxide_analyzers.ptx.modifiers import parse_mnemonic

_TINY_F32 = 24 << 24
"""Sums of floats whose bits, shifted left to drop the sign, are above this are never subnormal."""
_NUMPY_FLOATS: dict[DataType, np.dtype[np.generic]] = {
    DataType.F32: np.dtype(np.float32),
    DataType.F64: np.dtype(np.float64),
}


@dataclass(frozen=True, slots=True)
class _Queues:
    """For each address, the threads that update it."""

    indices: Array
    starts: Array
    lengths: Array
    threads: Array
    """The queues one after another. Each begins at its start."""


def apply(
    operator: str, datatype: DataType, memory: Array, indices: Array, operands: Sequence[Array], is_global: bool
) -> Array:
    """Updates `memory[indices]`, and returns the old value that each thread saw."""
    threads = np.argsort(indices, kind="stable")
    distinct, starts, lengths = np.unique(indices[threads], return_index=True, return_counts=True)
    queues = _Queues(distinct, starts, lengths, threads)
    flushes = is_global and datatype is DataType.F32  # a GPU flushes subnormals only there
    numpy_type = datatype.dtype if datatype.is_integer else _NUMPY_FLOATS.get(datatype)
    has_few_long_queues = len(distinct) < lengths.max()
    if has_few_long_queues and operator in REDUCTIONS and numpy_type is not None:
        may_flush = flushes and any(map(_has_tiny_floats, (memory[distinct], *operands)))
        if not may_flush:
            return _queue_by_queue(REDUCTIONS[operator], numpy_type, memory, queues, operands[0])
    return _in_rounds(_function(operator, datatype, flushes), memory, queues, operands)


def _has_tiny_floats(bits: Array) -> bool:
    magnitudes = bits << 1
    return bool(((magnitudes != 0) & (magnitudes < _TINY_F32)).any())


def _function(operator: str, datatype: DataType, flushes: bool) -> ArrayFunction:
    """An operator on floats means what the arithmetic instruction of that name does."""
    flags = ".ftz" if flushes else ""
    formula = formula_of(parse_mnemonic(f"{operator}{flags}.{datatype}")) if datatype.is_float else None
    return formula.compute if formula else OPERATORS[operator]


def _queue_by_queue(
    function: np.ufunc, numpy_type: np.dtype[np.generic], memory: Array, queues: _Queues, operand: Array
) -> Array:
    """Does all the updates of one address in one sweep."""
    old_values = np.empty(len(operand), memory.dtype)
    for index, start, length in zip(queues.indices, queues.starts, queues.lengths, strict=True):
        threads = queues.threads[start : start + length]
        terms = np.concatenate([memory[index : index + 1], operand[threads]]).view(numpy_type)
        running = function.accumulate(terms, dtype=numpy_type).view(memory.dtype)
        old_values[threads] = running[:-1]
        memory[index] = running[-1]
    return old_values


def _in_rounds(function: ArrayFunction, memory: Array, queues: _Queues, operands: Sequence[Array]) -> Array:
    """Serves the first thread of every queue together, then the second, and so on."""
    old_values = np.empty(len(queues.threads), memory.dtype)
    indices, starts, lengths = queues.indices, queues.starts, queues.lengths
    for position in range(lengths.max()):
        is_open = lengths > position
        if not is_open.all():
            indices, starts, lengths = (column[is_open] for column in (indices, starts, lengths))
        threads = queues.threads[starts + position]
        old_values[threads] = memory[indices]
        memory[indices] = function(old_values[threads], *(operand[threads] for operand in operands))
    return old_values
