"""Execute an arbitrary iteration of a loop, with no annotations.

A trial iteration on placeholders suggests a recurrence for each register. The loop is then executed from the state
that those give for iteration `k`, and each that the iteration does not preserve is weakened, until all hold.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from oxide_analyzers.prover.smt.arithmetic import if_then_else, maximum, minimum
from oxide_analyzers.prover.smt.expressions import ZERO, Expr, Taint, VariableExpr, VariableRole, variable, varying_in
from oxide_analyzers.prover.smt.logic import TRUE, all_of, equal
from oxide_analyzers.prover.smt.ranges import ZERO_OR_ONE, IntRange
from oxide_analyzers.prover.smt.substitution import VariableSubstitution
from oxide_analyzers.prover.symbolic.context import SymbolicContext
from oxide_analyzers.prover.symbolic.cycles import cyclic_formulas
from oxide_analyzers.prover.symbolic.events import ThreadEvent
from oxide_analyzers.prover.symbolic.loop_body import ExecutableLoop, LoopExit
from oxide_analyzers.prover.symbolic.machine_integers import SMALL_SIZE
from oxide_analyzers.prover.symbolic.pointers import base_candidates
from oxide_analyzers.prover.symbolic.recurrences import (
    AlternatingRecurrence,
    ArbitraryRecurrence,
    ClosedFormRecurrence,
    InductionRecurrence,
    LoopRegister,
    UpperBoundRecurrence,
    end_of_inclusive_range,
    guess_recurrence,
    sum_of_steps,
)
from oxide_analyzers.prover.symbolic.state import PENDING_GROUPS, RegisterId, SymbolicState, is_count, is_pipeline_count

_DEPENDENCY_ROUNDS = 2
"""Most registers depend on others through no longer a chain. A longer one costs another iteration."""


@dataclass(frozen=True, slots=True)
class ArbitraryIteration:
    """Its conditions are relative to its own start: they do not say whether the thread gets that far."""

    counter: Expr
    """Its number `k`, from 0."""
    events: list[ThreadEvent]
    back_edge: SymbolicState | None
    exits: list[LoopExit]


class InvariantSearch:
    def __init__(self, context: SymbolicContext, loop: ExecutableLoop, entry: SymbolicState) -> None:
        self._context = context
        self._loop = loop
        self._entry = entry
        self._counter = variable(VariableRole.LOOP_COUNTER, IntRange(0, 2**62), IntRange(0, SMALL_SIZE))
        self._invariant_memory = dict(entry.local_memory)
        """The slots of local memory that no iteration has been seen to change."""
        self._register_bits = dict.fromkeys(filter(is_count, entry.registers), 64)
        for register, bits in loop.register_bits.items():
            if register in entry.registers:
                self._register_bits[register] = bits

    def arbitrary_iteration(self) -> ArbitraryIteration:
        counter = self._counter
        recurrences = self._guess_recurrences()
        while True:
            start = {register: recurrence.value_at(counter) for register, recurrence in recurrences.items()}
            iteration = self._iterate(start)
            if iteration.back_edge is None:
                return iteration
            weakened = {}
            for register, recurrence in recurrences.items():
                after = iteration.back_edge.registers[register]
                if not recurrence.is_preserved(counter, start[register], after):
                    weakened[register] = recurrence.weakened(counter, after)
            if not weakened:
                return iteration
            recurrences |= weakened

    def _iterate(self, start: Mapping[RegisterId, Expr]) -> ArbitraryIteration:
        """Executes one iteration. If that changes local memory, it is done again with those slots unknown."""
        context = self._context
        first_event = len(context.events)
        while True:
            state = SymbolicState(TRUE, TRUE, {**self._entry.registers, **start}, dict(self._invariant_memory))
            context.loop_counters.append(self._counter)
            back_edge, exits = self._loop.iterate(state)
            context.loop_counters.pop()
            events = context.take_events_from(first_event)
            if back_edge is None or not self._forget_changed_memory(back_edge):
                return ArbitraryIteration(self._counter, events, back_edge, exits)

    def _forget_changed_memory(self, back_edge: SymbolicState) -> bool:
        """Returns whether there was any."""
        after = back_edge.local_memory
        changed = [slot for slot, value in self._invariant_memory.items() if after.get(slot) is not value]
        for slot in changed:
            del self._invariant_memory[slot]
        return bool(changed)

    def _guess_recurrences(self) -> dict[RegisterId, ArbitraryRecurrence]:
        """Placeholders are taken to be small, so that nothing wraps. That is why the guesses must be checked."""
        placeholders = {register: _placeholder(bits) for register, bits in self._register_bits.items()}
        start = {}
        for register, placeholder in placeholders.items():
            start[register] = placeholder + _base_pointer(self._entry.registers[register])
        end = self._trial_iteration(start)
        loop_registers = self._loop_registers(placeholders, end)
        loop_variables = varying_in([self._counter, *placeholders.values()])
        recurrences = {}
        for register, loop_register in loop_registers.items():
            step = loop_register.change(start[register], end[register])
            recurrences[register] = guess_recurrence(loop_register, placeholders[register], step, loop_variables)
        recurrences |= self._trailing(recurrences, placeholders, end)
        for register, odd_value in self._alternating(placeholders, end).items():
            recurrences[register] = AlternatingRecurrence(loop_registers[register], odd_value)
        irregular = {register for register, guess in recurrences.items() if not isinstance(guess, InductionRecurrence)}
        formulas = cyclic_formulas(irregular, self._entry.registers, placeholders, end, self._counter)
        for register, formula in (formulas | self._inclusive_ranges(placeholders, end)).items():
            premise = all_of(self._context.launch.facts, self._entry.condition)
            recurrences[register] = ClosedFormRecurrence(loop_registers[register], formula, premise)
        return recurrences | self._of_pipelines(recurrences, placeholders, end)

    def _in_terms_of_counter(
        self, guesses: Mapping[RegisterId, ArbitraryRecurrence], placeholders: Mapping[RegisterId, Expr]
    ) -> VariableSubstitution:
        """Replaces the placeholders of the induction variables."""
        values: dict[VariableExpr, Expr] = {}
        for register, guess in guesses.items():
            if isinstance(guess, InductionRecurrence):
                value = guess.value_at(self._counter) - _base_pointer(guess.register.initial_value)
                values |= dict.fromkeys(placeholders[register].varying, value)
        return VariableSubstitution(values)

    def _trailing(
        self,
        guesses: Mapping[RegisterId, ArbitraryRecurrence],
        placeholders: Mapping[RegisterId, Expr],
        end: Mapping[RegisterId, Expr],
    ) -> dict[RegisterId, ArbitraryRecurrence]:
        """Induction variables that are copies of another, one step behind it, as the index of a `for` may be."""
        in_terms_of_counter = self._in_terms_of_counter(guesses, placeholders)
        in_first_iteration = VariableSubstitution(dict.fromkeys(self._counter.varying, ZERO))
        loop_variables = varying_in(placeholders.values())
        trailing: dict[RegisterId, ArbitraryRecurrence] = {}
        for register, guess in guesses.items():
            if isinstance(guess, InductionRecurrence) or Taint.DATA in end[register].taints:
                continue
            growth = in_terms_of_counter(end[register]) - guess.register.initial_value
            step = in_first_iteration(growth)
            if step.varying.isdisjoint(loop_variables) and growth is step * (self._counter + 1):
                trailing[register] = InductionRecurrence(guess.register, step)
        return trailing

    def _of_pipelines(
        self,
        guesses: Mapping[RegisterId, ArbitraryRecurrence],
        placeholders: Mapping[RegisterId, Expr],
        end: Mapping[RegisterId, Expr],
    ) -> dict[RegisterId, ArbitraryRecurrence]:
        """A wait bounds the pending groups, and a pipeline often skips a step in its first or last iterations."""
        in_terms_of_counter = self._in_terms_of_counter(guesses, placeholders)
        premise = all_of(self._context.launch.facts, self._entry.condition)

        better: dict[RegisterId, ArbitraryRecurrence] = {}
        for register in filter(is_pipeline_count, guesses):
            count = guesses[register].register
            if register == PENDING_GROUPS and end[register].range.high <= SMALL_SIZE:
                better[register] = UpperBoundRecurrence(count, end[register].range.high)
            elif not isinstance(guesses[register], InductionRecurrence):
                total = sum_of_steps(in_terms_of_counter(end[register] - placeholders[register]), self._counter)
                if total is not None and total.varying.isdisjoint(varying_in(placeholders.values())):
                    better[register] = ClosedFormRecurrence(count, count.initial_value + total, premise)
        return better

    def _inclusive_ranges(
        self, placeholders: Mapping[RegisterId, Expr], end: Mapping[RegisterId, Expr]
    ) -> dict[RegisterId, Expr]:
        """Formulas for the index of each `a..=b`, which stops at `b`, and for the flag that says it has got there."""
        initial = self._entry.registers
        loop_variables = varying_in([self._counter, *placeholders.values()])
        formulas = {}
        for index, placeholder in placeholders.items():
            last = end_of_inclusive_range(placeholder, end[index] - placeholder)
            if last is None or not last.varying.isdisjoint(loop_variables):
                continue
            last = maximum(initial[index], last)
            formulas[index] = minimum(initial[index] + self._counter, last)
            previous_index = minimum(initial[index] + self._counter - 1, last)
            in_previous_iteration = VariableSubstitution(dict.fromkeys(placeholder.varying, previous_index))
            for flag in placeholders:
                is_flag = end[flag].range == ZERO_OR_ONE and end[flag].varying & loop_variables == placeholder.varying
                if is_flag:
                    later_value = in_previous_iteration(end[flag])
                    formulas[flag] = if_then_else(equal(self._counter, 0), initial[flag], later_value)
        return formulas

    def _alternating(
        self, placeholders: Mapping[RegisterId, Expr], end: Mapping[RegisterId, Expr]
    ) -> dict[RegisterId, Expr]:
        """The registers that the second iteration seems to put back, each with its value after the first."""
        initial = self._entry.registers
        # Only what registers do to each other is followed, which leaves out all that was loaded.
        candidates = [register for register in placeholders if Taint.DATA not in end[register].taints]

        def after_iteration(values: Mapping[RegisterId, Expr]) -> dict[RegisterId, Expr]:
            replacements: dict[VariableExpr, Expr] = {}
            for register in candidates:
                offset = values[register] - _base_pointer(initial[register])
                replacements |= dict.fromkeys(placeholders[register].varying, offset)
            substitution = VariableSubstitution(replacements)
            return {register: substitution(end[register]) for register in candidates}

        odd = after_iteration(initial)
        even = after_iteration(odd)
        loop_variables = varying_in([self._counter, *placeholders.values()])
        alternating = {}
        for register in candidates:
            comes_back = even[register] is initial[register] and odd[register] is not initial[register]
            if comes_back and odd[register].varying.isdisjoint(loop_variables):
                alternating[register] = odd[register]
        return alternating

    def _trial_iteration(self, start: Mapping[RegisterId, Expr]) -> Mapping[RegisterId, Expr]:
        """The registers at its end. No proof rests on it, so its events are dropped."""
        back_edge = self._iterate(start).back_edge
        return back_edge.registers if back_edge else start

    def _loop_registers(
        self, placeholders: Mapping[RegisterId, Expr], end: Mapping[RegisterId, Expr]
    ) -> dict[RegisterId, LoopRegister]:
        """Each with what it depends on, directly or by way of the others."""
        loop_variables = varying_in([self._counter, *placeholders.values()])
        registers = {}
        for register, bits in self._register_bits.items():
            initial_value = self._entry.registers[register]
            dependencies = varying_in([initial_value, end[register]]) - loop_variables
            registers[register] = LoopRegister(initial_value, bits, dependencies)
        for _ in range(_DEPENDENCY_ROUNDS):
            for register, loop_register in registers.items():
                sources = [other for other, value in placeholders.items() if value in end[register].varying]
                inherited = [registers[source].dependencies for source in sources]
                registers[register] = replace(loop_register, dependencies=loop_register.dependencies.union(*inherited))
        return registers


def _placeholder(bits: int) -> Expr:
    if bits == 1:
        return variable(VariableRole.PLACEHOLDER, ZERO_OR_ONE)
    return variable(VariableRole.PLACEHOLDER, IntRange(0, 2 ** (bits - 2)), IntRange(0, SMALL_SIZE))


def _base_pointer(value: Expr) -> Expr:
    """A pointer keeps its base in the trial, so that its accesses still go to the right region."""
    return next(iter(base_candidates(value)), ZERO)
