"""What a thread computed at the moment that a stamp names, in the terms of its source line.

A maths function such as `exp` is inlined as many instructions, whose operands would mean nothing to its caller. So
for a line that long, the operands are the floats that entered the line.
"""

import math
from collections import deque
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from oxide_analyzers.diagnostics import Thread
from oxide_analyzers.emulator.events import ExecutionStep, LineEvent, Observer
from oxide_analyzers.emulator.frames import CallFrame
from oxide_analyzers.emulator.origins import stamps
from oxide_analyzers.emulator.origins.float_bits import as_float_type, constant_in, numbers_in
from oxide_analyzers.emulator.origins.tiles import Product
from oxide_analyzers.ptx import effects
from oxide_analyzers.ptx.datatypes import DataType
from oxide_analyzers.ptx.operands import Immediate, Operand, Register
from oxide_analyzers.ptx.syntax import Instruction, PtxFunction

SourceLines = Mapping[int, Hashable]
"""For each line of the PTX that has one, something that stands for its source line."""

_MIN_LIBRARY_INSTRUCTIONS = 4
_NEVER_LIBRARY = ("div", "sqrt")
_MAX_INPUTS = 4
_REMEMBERED_STEPS = 2000


@dataclass(frozen=True, slots=True)
class Number:
    value: float
    type: DataType


@dataclass(frozen=True, slots=True)
class Birth:
    """Where a NaN or an infinity first appears."""

    instruction: Instruction
    """Or else the nearest that has a source line, such as the call of a library function."""
    thread: Thread
    result: Number | None
    """None for an atomic update, a product on tensor cores, and the store of a value that was made from bits."""
    opcode: str | None
    """If one instruction says it all."""
    operands: tuple[Number, ...]
    """Of that instruction."""
    inputs: tuple[Number, ...]
    """Of the source line. A constant that the line spells out, as in `f32::NEG_INFINITY`, has none."""

    @property
    def is_constant(self) -> bool:
        return self.result is not None and self.opcode is None and not self.inputs

    @property
    def is_first_use(self) -> bool:
        """Whether the instruction got it from something that cannot be followed."""
        if self.result is None:
            return False
        is_alike = math.isnan if math.isnan(self.result.value) else math.isinf
        return any(is_alike(operand.value) for operand in self.operands)


class BirthReader(Observer):
    """It counts steps as the tracer does, so it must watch the same launch."""

    def __init__(self, wanted: Collection[int], source_lines: SourceLines) -> None:
        self.births: dict[int, Birth] = {}
        """By their stamps."""
        self._source_lines = source_lines
        self._step_number = 0
        self._paths: dict[int, deque[tuple[CallFrame, Instruction]]] = {stamp: deque() for stamp in wanted}
        """For each stamp that is yet to come, what its lane has run lately. The latest is first."""

    @property
    def is_done(self) -> bool:
        return not self._paths

    def on_line(self, event: LineEvent) -> None:
        self._step_number += 1
        for stamp, path in list(self._paths.items()):
            step_number, lane = stamps.step_and_lane(stamp)
            if step_number - self._step_number > _REMEMBERED_STEPS or lane not in event.lanes:
                continue
            path.appendleft((event.frame, event.instruction))
            if step_number == self._step_number:
                in_this_call = [instruction for frame, instruction in self._paths.pop(stamp) if frame is event.frame]
                step = ExecutionStep(event.instruction, event.frame, np.array([lane]))
                self.births[stamp] = self._birth(step, self._visit_to_line(in_this_call))

    def _visit_to_line(self, path: Sequence[Instruction]) -> list[Instruction]:
        """The start of a path that is on one source line, in the order in which it ran.

        A constant that a branch has picked has no line, and counts as that of the branch.
        """
        visit = [path[0]]
        line = self._source_lines.get(path[0].line)
        for instruction in path[1:]:
            own_line = self._source_lines.get(instruction.line)
            if line is None and isinstance(instruction.effect, effects.DirectBranch):
                line = own_line
            is_earlier_iteration = any(instruction is other for other in visit)
            if own_line not in (None, line) or is_earlier_iteration:
                break
            visit.append(instruction)
        return visit[::-1]

    def _place_of(self, step: ExecutionStep, visit: Sequence[Instruction]) -> Instruction:
        candidates = list(reversed(visit))
        frame = step.frame
        while frame.caller is not None:
            candidates.append(frame.caller.instruction)
            frame = frame.caller.frame
        return next((each for each in candidates if each.line in self._source_lines), step.instruction)

    def _birth(self, step: ExecutionStep, visit: Sequence[Instruction]) -> Birth:
        effect, mnemonic = step.instruction.effect, step.instruction.mnemonic
        place = self._place_of(step, visit)
        thread = step.thread(step.lanes[0])
        if isinstance(effect, effects.AtomicUpdate) and effect.access.type.is_float:
            return Birth(place, thread, None, "atom", (_read(step, effect.sources[-1], effect.access.type),), ())
        if isinstance(effect, Product):
            return Birth(place, thread, None, mnemonic.opcode, (), ())
        if not isinstance(effect, effects.Arithmetic):
            return Birth(place, thread, _stored_constant(step.instruction), None, (), ())

        result = _result_of(step, effect)
        inputs = _inputs_of(step, visit)
        is_long = sum(map(_computes_with_floats, visit)) >= _MIN_LIBRARY_INSTRUCTIONS
        if mnemonic.opcode in ("mov", "selp") or not effect.formula.result_type.is_float:
            return Birth(place, thread, result, None, (), inputs if is_long else ())
        operands = tuple(_read(step, source, datatype) for source, datatype in _typed_sources(step.instruction))
        are_finite = all(math.isfinite(operand.value) for operand in operands)
        has_constant = any(constant_in(*typed) is not None for typed in _typed_sources(step.instruction))
        is_library = has_constant or (is_long and are_finite and mnemonic.opcode not in _NEVER_LIBRARY)
        if is_library and inputs:
            return Birth(place, thread, result, None, (), inputs)
        return Birth(place, thread, result, mnemonic.opcode, operands, inputs)


def _typed_sources(instruction: Instruction) -> list[tuple[Operand, DataType]]:
    effect = instruction.effect
    if not isinstance(effect, effects.Arithmetic):
        return []
    return list(zip(effect.sources, effect.formula.source_types, strict=True))


def _computes_with_floats(instruction: Instruction) -> bool:
    return instruction.mnemonic.opcode != "mov" and any(
        datatype.is_float for _, datatype in _typed_sources(instruction)
    )


def _inputs_of(step: ExecutionStep, visit: Sequence[Instruction]) -> tuple[Number, ...]:
    """The floats that some instructions load, or take from those before them."""
    # For each register that they set, the input that it is a copy of. None if they computed it.
    copied_from: dict[Register, Register | None] = dict.fromkeys(_constant_registers(step.frame.function))
    inputs = []
    for instruction in visit:
        sources = []
        for source, datatype in _typed_sources(instruction):
            original = copied_from.get(source, source) if isinstance(source, Register) else None
            sources.append(original)
            if original is not None and datatype.is_float:
                inputs.append(_read(step, original, datatype))
        if sources:
            is_copy = instruction.mnemonic.opcode == "mov" and len(instruction.registers_written) == 1
            copied_from |= dict.fromkeys(instruction.registers_written, sources[0] if is_copy else None)
    return tuple(dict.fromkeys(inputs))[-_MAX_INPUTS:]


def _constant_registers(function: PtxFunction) -> set[Register]:
    """Those that hold nothing but a literal, such as the coefficient of a polynomial."""
    constant = set()
    variable = set()
    for instruction in function.instructions:
        is_literal = instruction.mnemonic.opcode == "mov" and isinstance(instruction.operands[-1], Immediate)
        if is_literal:
            constant.update(instruction.registers_written)
        else:
            variable.update(instruction.registers_written)
    return constant - variable


def _read(step: ExecutionStep, operand: Operand, datatype: DataType) -> Number:
    bits = step.frame.read(operand, datatype, step.lanes)
    return Number(float(numbers_in(bits, datatype)[0] if datatype.is_float else bits[0]), datatype.unpacked)


def _result_of(step: ExecutionStep, effect: effects.Arithmetic) -> Number | None:
    float_type = as_float_type(effect.formula.result_type)
    if float_type is None:
        return None
    bits = [step.frame.read(source, datatype, step.lanes) for source, datatype in _typed_sources(step.instruction)]
    result = effect.formula.compute(*bits).astype(float_type.dtype)
    return Number(float(numbers_in(result, float_type)[0]), float_type.unpacked)


def _stored_constant(instruction: Instruction) -> Number | None:
    for access in instruction.effect.accesses:
        for source in instruction.effect.sources:
            if (value := constant_in(source, access.type)) is not None:
                return Number(value, DataType.F64)
    return None
