"""Tell how many iterations a loop has left, from how the two sides of its exit tests approach each other."""

from collections.abc import Set
from dataclasses import dataclass

import numpy as np

from oxide_analyzers.cost.outline import Outline
from oxide_analyzers.ptx import control_flow
from oxide_analyzers.ptx.control_flow import Loop
from oxide_analyzers.ptx.datatypes import Array, DataType
from oxide_analyzers.ptx.operands import Register
from oxide_analyzers.ptx.syntax import Instruction

NEVER = 2**62
_STEADY_OPCODES = frozenset({"add", "sub", "neg", "mov", "cvt", "cvta", "mul", "mad", "shl", "min", "max", "selp"})
_LOGIC_OPCODES = frozenset({"and", "or", "xor", "not"})
_INCLUSIVE_COMPARISONS = frozenset({"le", "gt", "ls", "hi"})
_EQUALITIES = frozenset({"eq", "ne"})


@dataclass(frozen=True, slots=True)
class LoopExits:
    loop: Loop
    line: int
    """Of the PTX."""
    carried: tuple[Register, ...]
    """The integers that one iteration hands to the next."""
    counters: frozenset[Register]
    """Those of them that the tests depend on."""
    tests: tuple[int, ...]
    """The comparisons that decide its end, and whose sides change steadily if the counters do."""
    has_other_exits: bool
    """Whether data, or arithmetic that is not steady, can end it too."""


def exits_of(outline: Outline, loop: Loop, needed: Set[int]) -> LoopExits:
    """`needed` has the instructions that are run."""
    run = loop.body & needed
    conditions = []
    for index in run:
        following = control_flow.successors(outline.function, index)
        leaves = not loop.body.issuperset(following)
        if leaves or (len(following) == 1 and outline.instructions[index].mnemonic.opcode in ("ret", "exit")):
            conditions += outline.reads[index]
    deciding = outline.computing(conditions, loop.body)
    unsteady = {index for index in deciding if not _is_steady(outline.instructions[index])}
    tests = []
    counters: set[Register] = set()
    for index in sorted(deciding - unsteady):
        if outline.instructions[index].mnemonic.opcode == "setp":
            sources = outline.computing(outline.reads[index], loop.body)
            if sources.isdisjoint(unsteady):
                tests.append(index)
                counters.update(
                    register for source in sources for register in outline.instructions[source].registers_written
                )
    carried = _carried_integers(outline, loop, run)
    line = outline.instructions[loop.header].line
    return LoopExits(loop, line, carried, frozenset(counters.intersection(carried)), tuple(tests), bool(unsteady))


def _is_steady(instruction: Instruction) -> bool:
    mnemonic = instruction.mnemonic
    if any(datatype.is_float for datatype in mnemonic.types) or "hi" in mnemonic.flags:
        return False
    if mnemonic.opcode in _LOGIC_OPCODES:
        return mnemonic.type is DataType.PRED or _keeps_low_half(instruction)
    return mnemonic.opcode in _STEADY_OPCODES or mnemonic.opcode == "setp" or mnemonic.space == "param"


def _keeps_low_half(instruction: Instruction) -> bool:
    return instruction.mnemonic.opcode == "and" and str(instruction.operands[-1]) == str(2**32 - 1)


def _carried_integers(outline: Outline, loop: Loop, run: Set[int]) -> tuple[Register, ...]:
    written = {register: None for index in sorted(run) for register in outline.instructions[index].registers_written}
    carried = [register for register in written if not loop.body.issuperset(outline.definitions[register])]
    return tuple(register for register in carried if register.type.is_integer and register.type.has_dtype)


def iterations_until_change(test: Instruction, earlier: Array, latest: Array) -> Array:
    """How many more iterations the test comes out as it did, given the difference of its sides in the last two."""
    flags = test.mnemonic.flags
    if not _INCLUSIVE_COMPARISONS.isdisjoint(flags):
        earlier = earlier - 1
        latest = latest - 1
    slope = latest - earlier
    step = np.maximum(np.abs(slope), 1)
    if _EQUALITIES.isdisjoint(flags):
        approaches = np.where(latest < 0, slope > 0, slope < 0)
        distance = np.where(latest < 0, -latest - 1, latest)
    else:
        approaches = np.sign(latest) * np.sign(slope) < 0
        distance = np.abs(latest) - 1
    return np.where(approaches, distance // step, NEVER)
