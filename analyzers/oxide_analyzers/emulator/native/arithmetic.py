"""Compile an arithmetic instruction, by calling its NumPy formula on traced values."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from oxide_analyzers.emulator.native import jit
from oxide_analyzers.emulator.native.groups import each_chunk
from oxide_analyzers.emulator.native.operands import Result, Source
from oxide_analyzers.emulator.native.routines import Code, Record, Routine
from oxide_analyzers.emulator.native.state import Group, Machine
from oxide_analyzers.emulator.native.values import UntraceableError
from oxide_analyzers.emulator.registers import join_parts, split_parts
from oxide_analyzers.ptx import instruction_table
from oxide_analyzers.ptx.datatypes import DataType
from oxide_analyzers.ptx.formulas import Formula
from oxide_analyzers.ptx.modifiers import Mnemonic


@cache
def arithmetic_routine(mnemonic: Mnemonic, source_parts: tuple[int, ...], result_parts: int) -> Routine | None:
    """An operand such as `{a, b}` has two parts, each in a slot. None if the formula cannot be traced."""
    formula = instruction_table.formula_of(mnemonic)
    if formula is None or not all(datatype.has_dtype for datatype in (*formula.source_types, formula.result_type)):
        return None
    try:
        routine = _shared(_routine_of(formula, source_parts, result_parts))
    except UntraceableError:
        return None
    return routine if jit.can_compile(routine) else None


@cache
def addition_routine() -> Routine:
    """Of two addresses, as in `cvta`."""
    return _shared(_routine_of(Formula(np.add, (DataType.U64, DataType.U64), DataType.U64), (1, 1), 1))


_routines_by_body: dict[str, Routine] = {}


def _shared(routine: Routine) -> Routine:
    """Many forms compile to the same code, as `mov.u32` and `mov.f32` do."""
    return _routines_by_body.setdefault(routine.definition.text, routine)


def _routine_of(formula: Formula, source_parts: Sequence[int], result_parts: int) -> Routine:
    def write(code: Code, machine: Record, group: Record) -> None:
        sources = [Source(machine, number) for number in range(sum(source_parts))]
        results = [Result(machine, number) for number in range(result_parts)]
        with each_chunk(code, group) as chunk:
            slot_values = (source.read(chunk.first_lane) for source in sources)
            operands: list[Any] = []
            for count, datatype in zip(source_parts, formula.source_types, strict=True):
                operands.append(join_parts([next(slot_values) for _ in range(count)], datatype))
            computed = formula.compute(*operands)
            for result, part in zip(results, split_parts(computed, result_parts), strict=True):
                result.write_masked(chunk, part)

    return Routine(write, (Machine, Group))
