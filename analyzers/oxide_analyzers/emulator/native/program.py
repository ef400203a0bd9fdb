"""Translate a function into the driver's steps. What it cannot translate is left to the interpreter."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oxide_analyzers.emulator.address_space import WINDOWS
from oxide_analyzers.emulator.device import FunctionFlow
from oxide_analyzers.emulator.errors import CannotEmulateError
from oxide_analyzers.emulator.frames import CallFrame
from oxide_analyzers.emulator.native import accesses, arithmetic, jit, shuffles
from oxide_analyzers.emulator.native.routines import Routine
from oxide_analyzers.emulator.native.state import MAX_OPERANDS, Function, Kind, Step
from oxide_analyzers.ptx import control_flow, effects
from oxide_analyzers.ptx.datatypes import DataType
from oxide_analyzers.ptx.operands import (
    Immediate,
    Negation,
    Operand,
    Register,
    Sink,
    SpecialRegister,
    Symbol,
    VectorOperand,
    registers_in,
)
from oxide_analyzers.ptx.syntax import Instruction, PtxFunction

Constant = tuple[Operand, DataType]
"""An operand that stays the same throughout a call, and the type that it is read as."""

_SINK = "_"
_LOW_32_BITS = 2**32 - 1
_NEVER_WRITING = (
    effects.Arithmetic,
    effects.AddressConversion,
    effects.MemoryLoad,
    effects.WarpCollective,
    effects.ControlTransfer,
)


@dataclass(frozen=True)
class Program:
    function: Function
    is_compiled: list[bool]
    """For each step."""
    registers: dict[str, int]
    """The slot of each, by name."""
    constants: dict[Constant, int]
    row_count: int
    """The slots that can vary come first."""

    @property
    def slot_count(self) -> int:
        return len(self.registers) + len(self.constants)


class _UntranslatableError(Exception):
    pass


def translate(frame: CallFrame, flow: FunctionFlow, kinds: set[Kind]) -> Program:
    """The program serves every call of the frame's function. Only steps of these kinds are compiled."""
    translator = _Translator(frame)
    instructions = frame.function.instructions
    steps = [translator.step_for(instruction, kinds) for instruction in instructions]
    steps.append(Step())
    for position, step in enumerate(steps):
        step.rank = flow.ranks[position]
        step.is_join = position in flow.joins and position < len(instructions)
        step.leads_to_trap = position in flow.leads_to_trap
    if Kind.BARRIER in kinds:
        for position in set(range(len(instructions))) - _before_writes(frame.function):
            steps[position].only_reads_follow = True
    jit.compile_all(translator.routines.values())
    for step, routine in translator.routines.items():
        step.routine = jit.address_of(routine)
    is_compiled = [step.kind != Kind.INTERPRETED for step in steps]
    return Program(Function(steps=steps), is_compiled, translator.registers, translator.constants, translator.row_count)


def _before_writes(function: PtxFunction) -> set[int]:
    """The instructions from which a thread may come to a write, or to other code, without passing a block barrier."""
    predecessors = defaultdict[int, list[int]](list)
    waiting = []
    for position, instruction in enumerate(function.instructions):
        effect = instruction.effect
        if isinstance(effect, effects.BlockBarrier) and effect.waits and instruction.guard is None:
            continue
        for following in control_flow.successors(function, position):
            predecessors[following].append(position)
        is_last = isinstance(effect, effects.FunctionReturn) or position == len(function.instructions) - 1
        may_leave = is_last or len(function.instructions) in function.labels.values()
        if not isinstance(effect, _NEVER_WRITING) or (may_leave and not function.is_entry):
            waiting.append(position)
    reached = set(waiting)
    for position in waiting:
        waiting += set(predecessors[position]) - reached
        reached.update(predecessors[position])
    return reached


class _Translator:
    def __init__(self, frame: CallFrame) -> None:
        self._frame = frame
        names = [_SINK]
        for instruction in frame.function.instructions:
            guards = () if instruction.guard is None else (instruction.guard,)
            names += [register.name for register in registers_in((*guards, *instruction.operands))]
        self.registers = {name: slot for slot, name in enumerate(dict.fromkeys(names))}
        self.constants: dict[Constant, int] = {}
        for instruction in frame.function.instructions:
            for operand in instruction.effect.sources:
                if isinstance(operand, SpecialRegister) and self._is_readable(operand, DataType.U64):
                    self.constants.setdefault((operand, DataType.U64), len(self.registers) + len(self.constants))
        self.row_count = len(self.registers) + len(self.constants)
        self.routines: dict[Step, Routine] = {}

    def step_for(self, instruction: Instruction, kinds: set[Kind]) -> Step:
        try:
            step, routine = self._unguarded_step(instruction)
            guard = instruction.guard
            step.is_guard_negated = isinstance(guard, Negation)
            predicate = guard.predicate if isinstance(guard, Negation) else guard
            step.guard = -1 if predicate is None else self._source_slot(predicate, DataType.PRED)
        except _UntranslatableError:
            return Step()
        if step.kind not in kinds:
            return Step()
        if routine is not None:
            self.routines[step] = routine
        return step

    def _unguarded_step(self, instruction: Instruction) -> tuple[Step, Routine | None]:
        labels = self._frame.function.labels
        match effect := instruction.effect:
            case effects.Arithmetic():
                return self._arithmetic(instruction, effect)
            case effects.AddressConversion() if effect.space in WINDOWS:
                window = Immediate(WINDOWS[effect.space] if effect.to_generic else -WINDOWS[effect.space])
                sources = [(effect.sources[0], DataType.U64), (window, DataType.U64)]
                return self._step(Kind.ARITHMETIC, sources, effect.results), arithmetic.addition_routine()
            case effects.MemoryLoad() | effects.MemoryStore():
                return self._access(effect)
            case effects.DirectBranch() if effect.label in labels:
                return Step(kind=Kind.BRANCH, target=labels[effect.label]), None
            case effects.BlockBarrier(waits=True, thread_count=None, reduction=None):
                return Step(kind=Kind.BARRIER), None
            case effects.WarpCollective(kind=effects.CollectiveKind.SHUFFLE) if len(effect.sources) == 4:
                step = self._step(Kind.SHUFFLE, [(source, DataType.U32) for source in effect.sources], effect.results)
                return step, shuffles.shuffle_routine(effect.mode, len(effect.results))
        raise _UntranslatableError

    def _arithmetic(self, instruction: Instruction, effect: effects.Arithmetic) -> tuple[Step, Routine]:
        source_parts = [_parts(source) for source in effect.sources]
        results = _parts(effect.results[0])
        routine = arithmetic.arithmetic_routine(instruction.mnemonic, tuple(map(len, source_parts)), len(results))
        if routine is None:
            raise _UntranslatableError
        sources = []
        for parts, datatype in zip(source_parts, effect.formula.source_types, strict=True):
            sources += [(part, datatype if len(parts) == 1 else DataType.U64) for part in parts]
        return self._step(Kind.ARITHMETIC, sources, results), routine

    def _access(self, effect: effects.MemoryLoad | effects.MemoryStore) -> tuple[Step, Routine]:
        """A strong access may order others, which only the interpreter's checks follow."""
        access = effect.access
        values = effect.sources[: access.count] if access.writes else effect.results
        is_known = access.type.has_dtype and access.type is not DataType.PRED and access.space in (None, *WINDOWS)
        if access.is_strong or not is_known or len(values) != access.count:
            raise _UntranslatableError
        sources = [(access.address.base, DataType.U64)]
        if access.writes:
            sources += [(value, access.type) for value in values]
        step = self._step(Kind.ACCESS, sources, effect.results)
        step.offset = access.address.offset
        step.window = self._frame.window_of(access)
        step.address_mask = _LOW_32_BITS if step.window else -1
        step.size = access.size
        step.element_count = access.count
        step.writes = access.writes
        make_routine = accesses.store_routine if access.writes else accesses.load_routine
        return step, make_routine(access.type.dtype, access.count)

    def _step(self, kind: Kind, sources: Sequence[Constant], results: Sequence[Operand]) -> Step:
        slots = [self._source_slot(*source) for source in sources]
        slots += [self._result_slot(result) for result in results]
        if len(slots) > MAX_OPERANDS:
            raise _UntranslatableError
        return Step(kind=kind, source_count=len(sources), result_count=len(results), slots=np.array(slots, np.int64))

    def _source_slot(self, operand: Operand, datatype: DataType) -> int:
        if isinstance(operand, Register):
            return self.registers[operand.name]
        if isinstance(operand, SpecialRegister) and (operand, DataType.U64) in self.constants:
            return self.constants[operand, DataType.U64]
        if isinstance(operand, Immediate | Symbol) and self._is_readable(operand, datatype):
            return self.constants.setdefault((operand, datatype), len(self.registers) + len(self.constants))
        raise _UntranslatableError

    def _result_slot(self, operand: Operand) -> int:
        if not isinstance(operand, Register | Sink):
            raise _UntranslatableError
        return self.registers[operand.name if isinstance(operand, Register) else _SINK]

    def _is_readable(self, operand: Operand, datatype: DataType) -> bool:
        try:
            self._frame.read(operand, datatype, self._frame.batch.lanes)
        except CannotEmulateError:
            return False
        return True


def _parts(operand: Operand) -> tuple[Operand, ...]:
    return operand.elements if isinstance(operand, VectorOperand) else (operand,)
