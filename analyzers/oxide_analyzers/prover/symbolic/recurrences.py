"""What a register holds at the start of iteration `k` of a loop, as a function of `k`.

Each kind is a candidate invariant. `loop_summary` guesses one for each register, and weakens it until one iteration
preserves it. The classes go from the weakest to the strongest.
"""

from dataclasses import dataclass, replace

from oxide_analyzers.prover.smt import solver
from oxide_analyzers.prover.smt.arithmetic import floor_divide, if_then_else, indicator, maximum, minimum, modulo
from oxide_analyzers.prover.smt.expressions import (
    ZERO,
    AtMostZeroExpr,
    Expr,
    IfExpr,
    IsZeroExpr,
    RunningTotal,
    Taint,
    UninterpretedFunction,
    VariableExpr,
    VariableRole,
    coefficient_gcd,
    constant,
    in_creation_order,
    subexpressions,
    variable,
)
from oxide_analyzers.prover.smt.logic import all_of, at_most, equal, less, not_equal
from oxide_analyzers.prover.smt.ranges import IntRange
from oxide_analyzers.prover.smt.substitution import VariableSubstitution
from oxide_analyzers.prover.symbolic.machine_integers import SMALL_SIZE, MachineInt, with_small_coefficients

_CLOSED_FORM_MILLISECONDS = 1000
_RUNNING_TOTALS = IntRange(0, 2**96)


@dataclass(frozen=True, slots=True)
class LoopRegister:
    """A register that a loop may change."""

    initial_value: Expr
    bits: int
    dependencies: frozenset[VariableExpr]
    """What its values may vary with, besides the loop's counter."""

    def change(self, before: Expr, after: Expr) -> Expr:
        return with_small_coefficients(after - before, self.bits)


@dataclass(frozen=True)
class ArbitraryRecurrence:
    """After the first iteration, nothing is known of the value but what it depends on."""

    register: LoopRegister

    def value_at(self, counter: Expr) -> Expr:
        later_value = self._some_function_of(counter)
        return if_then_else(equal(counter, 0), self.register.initial_value, later_value)

    def is_preserved(self, counter: Expr, before: Expr, after: Expr) -> bool:
        """Whether an iteration that starts with `value_at(counter)` and ends with `after` bears it out."""
        return self._covers_dependencies(counter, after)

    def weakened(self, counter: Expr, after: Expr) -> "ArbitraryRecurrence":
        """The next candidate. If dependencies were missing, this one gets another try with them."""
        if self._covers_dependencies(counter, after):
            return ArbitraryRecurrence(self.register)
        return replace(self, register=self._with_dependencies_of(counter, after))

    def _some_function_of(self, counter: Expr) -> Expr:
        bits = self.register.bits
        values = MachineInt(bits, is_signed=bits > 1).range
        return self._applied(UninterpretedFunction(object(), values, taints=Taint.APPROXIMATE), counter)

    def _applied(self, function: UninterpretedFunction, counter: Expr) -> Expr:
        return function(counter, *in_creation_order(self.register.dependencies))

    def _covers_dependencies(self, counter: Expr, value: Expr) -> bool:
        return value.varying - counter.varying <= self.register.dependencies

    def _with_dependencies_of(self, counter: Expr, value: Expr) -> LoopRegister:
        return replace(self.register, dependencies=self.register.dependencies | (value.varying - counter.varying))


@dataclass(frozen=True)
class AlignedRecurrence(ArbitraryRecurrence):
    """It changes by multiples of a unit, as a pointer does that moves by varying numbers of elements."""

    unit: int

    def value_at(self, counter: Expr) -> Expr:
        initial_value = self.register.initial_value
        unit_count = self._some_function_of(counter)
        return if_then_else(equal(counter, 0), initial_value, initial_value + unit_count * self.unit)

    def is_preserved(self, counter: Expr, before: Expr, after: Expr) -> bool:
        is_aligned = coefficient_gcd(self.register.change(before, after)) % self.unit == 0
        return is_aligned and super().is_preserved(counter, before, after)


@dataclass(frozen=True)
class MonotonicRecurrence(AlignedRecurrence):
    """It also never decreases, like the count of barriers in a loop that has an inner one."""

    largest_small_step: int
    """The most that an iteration adds while sizes are small."""

    def value_at(self, counter: Expr) -> Expr:
        units_per_iteration = (self.largest_small_step + self.unit - 1) // self.unit
        small_totals = IntRange(0, units_per_iteration * SMALL_SIZE)
        total = UninterpretedFunction(RunningTotal(), _RUNNING_TOTALS, small_totals, Taint.APPROXIMATE)
        return self.register.initial_value + self._applied(total, counter) * self.unit

    def is_preserved(self, counter: Expr, before: Expr, after: Expr) -> bool:
        never_decreases = self.register.change(before, after).range.low >= 0
        return never_decreases and super().is_preserved(counter, before, after)


@dataclass(frozen=True)
class AlternatingRecurrence(ArbitraryRecurrence):
    """It goes back and forth between two values, like the pointers of a ping-pong buffer."""

    odd_value: Expr

    def value_at(self, counter: Expr) -> Expr:
        return if_then_else(equal(modulo(counter, 2), 0), self.register.initial_value, self.odd_value)

    def is_preserved(self, counter: Expr, before: Expr, after: Expr) -> bool:
        pair_count = variable(VariableRole.LOOP_COUNTER, counter.range)
        for parity, expected in enumerate((self.odd_value, self.register.initial_value)):
            in_iteration = VariableSubstitution(dict.fromkeys(counter.varying, pair_count * 2 + parity))
            if self.register.change(expected, in_iteration(after)) is not ZERO:
                return False
        return True

    def weakened(self, counter: Expr, after: Expr) -> ArbitraryRecurrence:
        return ArbitraryRecurrence(self._with_dependencies_of(counter, after))


@dataclass(frozen=True)
class ClosedFormRecurrence(ArbitraryRecurrence):
    """It is some formula of the loop's own counter, and it takes the solver to see that an iteration bears that out."""

    formula: Expr
    premise: Expr
    """What is true when the loop starts."""

    def value_at(self, counter: Expr) -> Expr:
        return self.formula

    def is_preserved(self, counter: Expr, before: Expr, after: Expr) -> bool:
        expected = VariableSubstitution(dict.fromkeys(counter.varying, counter + 1))(self.formula)
        is_wrong = all_of(self.premise, not_equal(self.register.change(expected, after), 0))
        return solver.is_unsatisfiable(is_wrong, _CLOSED_FORM_MILLISECONDS, tries_products=False)

    def weakened(self, counter: Expr, after: Expr) -> ArbitraryRecurrence:
        return ArbitraryRecurrence(self._with_dependencies_of(counter, after))


@dataclass(frozen=True)
class UpperBoundRecurrence(ArbitraryRecurrence):
    """For a register that is itself only an upper bound: after the first iteration, a constant will do for it."""

    bound: int

    def value_at(self, counter: Expr) -> Expr:
        return if_then_else(equal(counter, 0), self.register.initial_value, constant(self.bound))

    def is_preserved(self, counter: Expr, before: Expr, after: Expr) -> bool:
        return after.range.high <= self.bound

    def weakened(self, counter: Expr, after: Expr) -> ArbitraryRecurrence:
        return ArbitraryRecurrence(self._with_dependencies_of(counter, after))


@dataclass(frozen=True)
class InductionRecurrence(ArbitraryRecurrence):
    """An induction variable: each iteration adds the same step, so it is exactly `initial + k * step`."""

    step: Expr

    def value_at(self, counter: Expr) -> Expr:
        return self.register.initial_value + counter * self.step

    def is_preserved(self, counter: Expr, before: Expr, after: Expr) -> bool:
        return self.register.change(before, after) is self.step

    def weakened(self, counter: Expr, after: Expr) -> ArbitraryRecurrence:
        return ArbitraryRecurrence(self._with_dependencies_of(counter, after))


def end_of_inclusive_range(placeholder: Expr, step: Expr) -> Expr | None:
    """`b`, if the step is that of Rust's `a..=b`: one while the value is below `b`, and then none."""
    for test in subexpressions(step):
        if isinstance(test, AtMostZeroExpr):
            for end in (test.operand + placeholder, placeholder + 1 - test.operand):
                if placeholder not in end.varying and indicator(less(placeholder, end)) is step:
                    return end
    return None


def sum_of_steps(step: Expr, counter: Expr) -> Expr | None:
    """A guess at what the iterations before this one have added, if a step depends on tests of the counter."""
    total = ZERO
    for monomial, coefficient in step.summands:
        match monomial:
            case ():
                total += counter * coefficient
            case (IfExpr(condition=test) as choice,) if choice is indicator(test):
                if (count := _earlier_iterations_that_pass(test, counter)) is None:
                    return None
                total += count * coefficient
            case _:
                return None
    return total


def _earlier_iterations_that_pass(test: Expr, counter: Expr) -> Expr | None:
    """For a test that compares the counter with something that the loop does not change."""
    if not isinstance(test, (AtMostZeroExpr, IsZeroExpr)):
        return None
    slope = dict(test.operand.summands).get((counter,), 0)
    at_first = test.operand - counter * slope
    if slope == 0 or counter in at_first.varying:
        return None
    steps = floor_divide(-at_first, abs(slope))
    threshold = steps if slope > 0 else -steps
    if isinstance(test, IsZeroExpr):
        is_ever_zero = equal(modulo(at_first, abs(slope)), 0)
        return indicator(all_of(is_ever_zero, at_most(0, threshold), less(threshold, counter)))
    if slope > 0:
        return minimum(counter, maximum(threshold + 1, ZERO))
    return counter - minimum(counter, maximum(threshold, ZERO))


def guess_recurrence(
    register: LoopRegister, placeholder: Expr, step: Expr, loop_variables: frozenset[VariableExpr]
) -> ArbitraryRecurrence:
    """The strongest candidate, given what a trial iteration added to a register that held the placeholder.

    `loop_variables` are the counter and the placeholders of all registers.
    """
    if step is ZERO:
        return InductionRecurrence(register, step)
    is_overwritten_or_scaled = any(monomial == (placeholder,) for monomial, _ in step.summands)
    if is_overwritten_or_scaled or register.bits == 1:
        return ArbitraryRecurrence(register)
    if step.varying.isdisjoint(loop_variables):
        return InductionRecurrence(register, step)
    if step.range.low >= 0:
        return MonotonicRecurrence(register, coefficient_gcd(step), max(step.small_range.high, 1))
    return AlignedRecurrence(register, coefficient_gcd(step))
