"""Describe all iterations of a loop by an arbitrary one, and the states after the loop by the last one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from oxide_analyzers.prover.smt.arithmetic import indicator, modulo
from oxide_analyzers.prover.smt.disjunctions import simplified_any_of
from oxide_analyzers.prover.smt.expressions import (
    ZERO,
    AndExpr,
    Expr,
    IsZeroExpr,
    NotExpr,
    RunningTotal,
    SumExpr,
    Taint,
    UnaryCondition,
    UninterpretedFunction,
    VariableRole,
    has_label,
    in_creation_order,
    polynomial,
    subexpressions,
)
from oxide_analyzers.prover.smt.logic import FALSE, TRUE, all_of, any_of, at_most, conjuncts, equal, negate
from oxide_analyzers.prover.smt.substitution import VariableSubstitution
from oxide_analyzers.prover.symbolic.bitwise import is_bit_product
from oxide_analyzers.prover.symbolic.context import SymbolicContext
from oxide_analyzers.prover.symbolic.events import (
    FailedCheck,
    LaneRequirement,
    LocalAccess,
    MbarrierAction,
    SymbolicAccess,
    ThreadEvent,
    UniformityRequirement,
)
from oxide_analyzers.prover.symbolic.loop_body import ExecutableLoop, LoopExit
from oxide_analyzers.prover.symbolic.loop_invariants import ArbitraryIteration, InvariantSearch
from oxide_analyzers.prover.symbolic.state import BARRIER_COUNT, SymbolicState


@dataclass(frozen=True, slots=True)
class LoopSummary:
    events: list[ThreadEvent]
    """Each stands for its executions in all iterations."""
    exits: list[LoopExit]
    is_approximate: bool
    """Whether an address, a count of barriers or a test that matters is known only roughly."""
    may_unroll_whole: bool
    """False if its test comes from data alone, or from the summary of a loop around it."""


def summarise(context: SymbolicContext, loop: ExecutableLoop, entry: SymbolicState) -> LoopSummary:
    """It leaves the context's events as they were."""
    iteration = InvariantSearch(context, loop, entry).arbitrary_iteration()
    summariser = _LoopSummariser(entry, iteration)
    return LoopSummary(
        summariser.events(), summariser.exits(), summariser.is_approximate(), summariser.may_unroll_whole()
    )


class _LoopSummariser:
    def __init__(self, entry: SymbolicState, iteration: ArbitraryIteration) -> None:
        self._entry = entry
        self._iteration = iteration
        self._counter = iteration.counter
        self._continues = iteration.back_edge.path_condition if iteration.back_edge else FALSE
        """Whether the thread goes on from this iteration to the next."""
        self._last_iteration = self._number_of_last_iteration()
        self._is_reached = self._condition_to_reach()
        """What is true if this iteration starts, given that the loop does."""
        self._is_not_past_end = at_most(self._counter, self._last_iteration)
        self._barrier_continuity = self._continuity_of_barrier_count()

    def events(self) -> list[ThreadEvent]:
        """The iteration's events, with conditions that are relative to the code around the loop."""
        entry = self._entry
        is_running = all_of(entry.path_condition, entry.passed_checks, self._is_reached)
        events: list[ThreadEvent] = []
        for event in self._iteration.events:
            if isinstance(event, (UniformityRequirement, LaneRequirement)):
                events.append(replace(event, context=all_of(is_running, event.context)))
            elif isinstance(event, FailedCheck):
                # A thread that traps has no last iteration.
                path = all_of(entry.path_condition, self._earlier_iterations_went_on(), event.path_condition)
                events.append(replace(event, path_condition=path, condition=all_of(is_running, event.condition)))
            else:
                condition = all_of(is_running, self._is_not_past_end, event.condition, self._barrier_continuity)
                events.append(replace(event, condition=condition))
        return [*events, *self._requirements_on_loop(is_running)]

    def _requirements_on_loop(self, is_running: Expr) -> Iterator[ThreadEvent]:
        """Threads that meet inside the loop must all go on to each next iteration, and enter it in the first place."""
        entry = self._entry
        events = self._iteration.events
        if barriers := [event for event in events if isinstance(event, UniformityRequirement)]:
            yield UniformityRequirement(barriers[0].line, self._continues, is_running, TRUE)
            yield UniformityRequirement(barriers[0].line, entry.path_condition, TRUE, entry.passed_checks)
        in_warps: dict[tuple[Expr, tuple[str, ...]], int] = {}
        for event in events:
            if isinstance(event, LaneRequirement):
                partners = TRUE if self._counter in event.partners.varying else event.partners
                in_warps.setdefault((partners, event.kind), event.line)
        for (partners, kind), line in in_warps.items():
            yield LaneRequirement(line, self._continues, is_running, ZERO, partners, kind, is_of_loop=True)
            yield LaneRequirement(line, entry.path_condition, TRUE, ZERO, partners, kind, is_of_loop=True)

    def exits(self) -> list[LoopExit]:
        """The iteration's exits, taken in the last iteration."""
        entry = self._entry
        in_last_iteration = self._in_iteration(self._last_iteration)
        took_no_earlier_exit = TRUE
        exits = []
        for loop_exit in self._iteration.exits:
            state = loop_exit.state.mapped(in_last_iteration)
            takes_exit = state.path_condition
            has_got_here = in_last_iteration(all_of(self._is_reached, self._barrier_continuity))
            state.passed_checks = all_of(entry.passed_checks, has_got_here, state.passed_checks, takes_exit)
            # Every thread leaves somewhere, so the last exit needs no test of its own. After a loop with one exit,
            # the path condition is then what it was before, and a barrier there is plainly uniform.
            is_only_way_left = loop_exit is self._iteration.exits[-1] and self._has_no_other_end()
            exit_test = TRUE if is_only_way_left else takes_exit
            state.path_condition = all_of(entry.path_condition, took_no_earlier_exit, exit_test)
            exits.append(LoopExit(loop_exit.target, state))
            took_no_earlier_exit = all_of(took_no_earlier_exit, negate(takes_exit))
        return exits

    def is_approximate(self) -> bool:
        relevant = []
        for event in self._iteration.events:
            match event:
                case SymbolicAccess():
                    relevant += [self._continues, event.offset, event.barrier_count, event.warp_barrier_count]
                    if event.is_asynchronous and event.progress:
                        relevant.append(event.progress.committed_groups)
                case LocalAccess():
                    relevant += [self._continues, event.offset]
                case UniformityRequirement() | LaneRequirement(orders_memory=True):
                    relevant += [self._continues, event.condition]
        is_rough = any(Taint.APPROXIMATE in expr.taints and self._counter in expr.varying for expr in relevant)
        return is_rough or self._swizzles_with_counter() or self._only_initialises_mbarriers()

    def _only_initialises_mbarriers(self) -> bool:
        """That each one of an array is initialised shows only if the loop is unrolled."""
        uses = [event.mbarrier_use for event in self._iteration.events if isinstance(event, SymbolicAccess)]
        return {use.action for use in uses if use} == {MbarrierAction.INIT}

    def _swizzles_with_counter(self) -> bool:
        """The solver is slow to see through that, but unrolled it depends on the thread alone, and is tabulated."""
        offsets = [event.offset for event in self._iteration.events if isinstance(event, SymbolicAccess)]
        changing = [offset for offset in offsets if self._counter in offset.varying]
        return any(is_bit_product(expr) and self._counter in expr.varying for expr in subexpressions(*changing))

    def may_unroll_whole(self) -> bool:
        tests = [test for test in conjuncts(self._continues) if self._counter in test.varying]
        ends_by_data = bool(tests) and all(Taint.DATA in test.taints for test in tests)
        return not ends_by_data and not self._has_vague_start()

    def _has_vague_start(self) -> bool:
        first_test = self._in_iteration(ZERO)(self._continues)
        roles = {variable.role for variable in first_test.varying}
        is_from_summary = VariableRole.LOOP_COUNTER in roles and Taint.APPROXIMATE in first_test.taints
        return is_from_summary or VariableRole.PLACEHOLDER in roles

    def _in_iteration(self, number: Expr) -> VariableSubstitution:
        return VariableSubstitution(dict.fromkeys(self._counter.varying, number))

    def _has_no_other_end(self) -> bool:
        """Whether each iteration ends at the back edge or at an exit, and not, say, with the thread's `exit`."""
        exit_conditions = [loop_exit.state.path_condition for loop_exit in self._iteration.exits]
        return simplified_any_of([self._continues, *exit_conditions]) is TRUE

    def _number_of_last_iteration(self) -> Expr:
        """It is some function of whatever the loop's test depends on."""
        counter = self._counter
        function = UninterpretedFunction(object(), counter.range, counter.small_range)
        return function(*_invariant_parts(self._continues, counter))

    def _condition_to_reach(self) -> Expr:
        """All earlier iterations went on. Saying so would take a quantifier, so it is said of the first and last."""
        back_edge = self._iteration.back_edge
        if back_edge is None:
            return equal(self._counter, 0)
        went_on = all_of(back_edge.path_condition, back_edge.passed_checks)
        first_went_on = self._in_iteration(ZERO)(went_on)
        previous_went_on = self._in_iteration(self._counter - 1)(went_on)
        is_first_or_follows = any_of(equal(self._counter, 0), all_of(first_went_on, previous_went_on))
        return all_of(is_first_or_follows, *self._limits_of_inequality_tests())

    def _earlier_iterations_went_on(self) -> Expr:
        """Like the condition to reach this one, but without the checks that they passed."""
        previous_went_on = self._in_iteration(self._counter - 1)(self._continues)
        return any_of(equal(self._counter, 0), all_of(self._in_iteration(ZERO)(self._continues), previous_went_on))

    def _limits_of_inequality_tests(self) -> Iterator[Expr]:
        """A test such as `i != n` holds again after it has failed, so say that `i` does not get past `n`."""
        for test in conjuncts(self._continues):
            if not (isinstance(test, NotExpr) and isinstance(test.operand, IsZeroExpr)):
                continue
            difference = test.operand.operand
            step = dict(difference.summands).get((self._counter,), 0)
            initial_difference = difference - self._counter * step
            if step == 0 or self._counter in initial_difference.varying:
                continue
            distance = -initial_difference if step > 0 else initial_difference
            ever_fails = all_of(at_most(0, distance), equal(modulo(distance, abs(step)), 0))
            yield any_of(negate(ever_fails), at_most(self._counter * abs(step), distance))

    def _continuity_of_barrier_count(self) -> Expr:
        """Where the count is a running total, it is at this iteration's end what it is at the next one's start."""
        back_edge = self._iteration.back_edge
        if back_edge is None:
            return TRUE
        passed_in_loop = back_edge.registers[BARRIER_COUNT] - self._entry.registers[BARRIER_COUNT]
        in_next_iteration = self._in_iteration(self._counter + 1)
        facts = []
        for summand in passed_in_loop.summands:
            match summand:
                case ((total,), unit) if has_label(total, RunningTotal) and total.children[0] is self._counter:
                    facts.append(equal(passed_in_loop, in_next_iteration(total) * unit))
        return all_of(*facts)


def _invariant_parts(test: Expr, counter: Expr) -> list[Expr]:
    """The largest numbers in a loop's test that vary, but not with its counter. They decide when it ends."""
    parts = set()
    seen = set()
    stack = [test]
    while stack:
        expr = stack.pop()
        if expr in seen or not expr.varying:
            continue
        seen.add(expr)
        if counter not in expr.varying:
            parts.add(indicator(expr) if isinstance(expr, (AndExpr, UnaryCondition)) else expr)
        elif isinstance(expr, SumExpr):
            changing = [summand for summand in expr.summands if any(counter in atom.varying for atom in summand[0])]
            stack.append(expr - polynomial(changing))
            stack += [atom for monomial, _ in changing for atom in monomial]
        else:
            stack += expr.children
    return in_creation_order(parts)
