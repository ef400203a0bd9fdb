"""Decide a property of a kernel: prove it, show a counterexample, or say why neither was possible."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from oxide_analyzers.prover.counterexamples.search import find_counterexample
from oxide_analyzers.prover.giving_up import DeadlinePassedError, ProofDeadline, UnmodelledError
from oxide_analyzers.prover.panics import certain_panics
from oxide_analyzers.prover.problem import KernelInterface, LaunchSet, SafetyProperty
from oxide_analyzers.prover.properties import barriers, bounds, races, searches
from oxide_analyzers.prover.properties.queries import FaultCase, FaultKind, FaultQuery
from oxide_analyzers.prover.settling import SettledExecution, settled_execution
from oxide_analyzers.prover.smt import slicing, solver
from oxide_analyzers.prover.smt.expressions import ApplicationExpr, Expr, Taint, Ticket, VariableRole, subexpressions
from oxide_analyzers.prover.smt.logic import TRUE, all_of, any_of
from oxide_analyzers.prover.symbolic.execution import SymbolicExecution, execute
from oxide_analyzers.prover.symbolic.launch import SymbolicLaunch
from oxide_analyzers.prover.verdicts import (
    CounterLimit,
    Inconclusive,
    OutOfTime,
    ProofCaveat,
    ProofObstacle,
    Proved,
    Undecided,
    Verdict,
    Violated,
)
from oxide_analyzers.ptx.syntax import PtxModule

_ITERATION_LIMIT = 3
"""For a second search for a counterexample, in which loops are unrolled and cut off."""
_MAX_SEARCHES = 4
_MAX_CASES_AT_ONCE = 32
# Of the time limit, for what a proof can do without:
_SHARE_FOR_DROPPING_LIMITS = 0.05
_SHARE_FOR_SEARCHES = 0.3


@dataclass(frozen=True, slots=True)
class _PropertyDefinition:
    queries: Callable[[SymbolicExecution, ProofDeadline], Iterator[FaultQuery]]
    proof: Callable[[SymbolicExecution], Proved]


_DEFINITIONS = {
    SafetyProperty.RACES: _PropertyDefinition(races.queries, races.proof),
    SafetyProperty.BOUNDS: _PropertyDefinition(bounds.queries, bounds.proof),
    SafetyProperty.BARRIERS: _PropertyDefinition(barriers.queries, barriers.proof),
}


@dataclass(frozen=True, slots=True)
class _PossibleFault:
    """A case that the solver could not rule out."""

    query: FaultQuery
    case: FaultCase

    @property
    def may_come_from_a_summary(self) -> bool:
        """Whether the solver's models may be ones that a loop's summary allows and the loop itself does not."""
        condition = self.case.condition
        is_in_loop = any(variable.role is VariableRole.LOOP_COUNTER for variable in condition.varying)
        return is_in_loop or Taint.APPROXIMATE in condition.taints


class KernelVerifier:
    """For one kernel and one set of launches. The kernel is executed once, for all properties."""

    def __init__(self, module: PtxModule, interface: KernelInterface, launches: LaunchSet) -> None:
        self._module = module
        self._interface = interface
        self._launches = launches
        self._whole_execution: SettledExecution | UnmodelledError | DeadlinePassedError | None = None
        self._cut_off_execution: SymbolicExecution | None = None
        self._exact_execution: SymbolicExecution | None = None
        self._has_reported_wraparound = False

    def decide(self, safety_property: SafetyProperty, seconds: float, seeks_counterexample: bool = True) -> Verdict:
        """Without `seeks_counterexample` it gives up at the first possible fault. Raises `PreconditionError`."""
        try:
            verdict = self._decide(safety_property, ProofDeadline(seconds), seeks_counterexample)
        except UnmodelledError as error:
            return error.verdict
        except DeadlinePassedError:
            return Undecided(OutOfTime(seconds))
        except (MemoryError, RecursionError):
            return Undecided(ProofObstacle.TOO_LARGE)
        if isinstance(verdict, Violated) and verdict.counterexample.wraparound:
            self._has_reported_wraparound = True
        return verdict

    def _decide(self, safety_property: SafetyProperty, deadline: ProofDeadline, seeks_counterexample: bool) -> Verdict:
        settled = self._executed_whole(deadline)
        execution = settled.execution
        if solver.is_unsatisfiable(execution.launch.facts, deadline.query_milliseconds()):
            return Undecided(ProofObstacle.CONTRADICTORY_PRECONDITIONS)
        check = _PropertyCheck(execution, safety_property, deadline)
        verdict = self._decide_property(check, safety_property, deadline, seeks_counterexample)
        if seeks_counterexample and not isinstance(verdict, Violated):
            with contextlib.suppress(DeadlinePassedError):
                verdict = self._search(check, execution, safety_property, deadline) or verdict
        if isinstance(verdict, Proved) and settled.limits:
            limited = replace(verdict, assumptions=(*settled.limits, *verdict.assumptions))
            return self._proof_without_limits(settled, safety_property, deadline) or limited
        return verdict

    def _decide_property(
        self,
        check: "_PropertyCheck",
        safety_property: SafetyProperty,
        deadline: ProofDeadline,
        seeks_counterexample: bool,
    ) -> Verdict:
        faults = []
        warning = None
        for fault in itertools.islice(check.possible_faults(), _MAX_SEARCHES):
            if not seeks_counterexample:
                return check.undecided(fault)
            violation = check.violation(fault)
            if violation and violation.counterexample.finding.is_error:
                return violation
            warning = warning or violation
            faults.append(fault)
        if warning:
            return warning
        if not faults:
            return check.proof()
        # A barrier's condition may depend on when a loop ended, which leaves no such sign in it.
        loops_matter = safety_property is SafetyProperty.BARRIERS
        if loops_matter or any(fault.may_come_from_a_summary for fault in faults):
            cut_off_check = _PropertyCheck(self._executed_cut_off(deadline), safety_property, deadline)
            for fault in itertools.islice(cut_off_check.possible_faults(), _MAX_SEARCHES):
                if violation := cut_off_check.violation(fault):
                    return violation
        return check.undecided(faults[0])

    def _search(
        self,
        check: "_PropertyCheck",
        execution: SymbolicExecution,
        safety_property: SafetyProperty,
        deadline: ProofDeadline,
    ) -> Violated | None:
        """For the faults that are reported with a property, but are no part of its proof."""
        if safety_property is SafetyProperty.RACES:
            return check.first_violation(searches.unwritten_reads(execution))
        if safety_property is SafetyProperty.BOUNDS:
            overflows = itertools.chain(searches.wrapped_sizes(execution), searches.wrapped_indices(execution))
            panics = certain_panics(execution, deadline.share(_SHARE_FOR_SEARCHES))
            return check.first_violation(
                panics if self._has_reported_wraparound else itertools.chain(overflows, panics)
            )
        return check.first_violation(searches.deadlocks(execution))

    def _proof_without_limits(
        self, settled: SettledExecution, safety_property: SafetyProperty, deadline: ProofDeadline
    ) -> Proved | None:
        """Many a property holds however an index wraps, as when the index is checked afterwards."""
        brief = deadline.share(_SHARE_FOR_DROPPING_LIMITS)
        with contextlib.suppress(UnmodelledError, DeadlinePassedError):
            if self._exact_execution is None:
                self._exact_execution = execute(self._new_launch(), replace(settled.trust, overflowing=None), brief)
            check = _PropertyCheck(self._exact_execution, safety_property, brief)
            if not any(check.possible_faults()):
                return check.proof()
        return None

    def _executed_whole(self, deadline: ProofDeadline) -> SettledExecution:
        """A failure is remembered too, since what stops it for one property would stop it for the next."""
        if self._whole_execution is None:
            try:
                self._whole_execution = settled_execution(self._new_launch, deadline)
            except (UnmodelledError, DeadlinePassedError) as error:
                self._whole_execution = error
        if isinstance(self._whole_execution, Exception):
            raise self._whole_execution
        return self._whole_execution

    def _executed_cut_off(self, deadline: ProofDeadline) -> SymbolicExecution:
        if self._cut_off_execution is None:
            trust = self._executed_whole(deadline).trust
            self._cut_off_execution = execute(self._new_launch(), trust, deadline, _ITERATION_LIMIT)
        return self._cut_off_execution

    def _new_launch(self) -> SymbolicLaunch:
        return SymbolicLaunch(self._module, self._interface, self._launches)


class _PropertyCheck:
    """Puts one property's queries about one execution to the solver."""

    def __init__(self, execution: SymbolicExecution, safety_property: SafetyProperty, deadline: ProofDeadline) -> None:
        self._execution = execution
        self._property = safety_property
        self._definition = _DEFINITIONS[safety_property]
        self._deadline = deadline
        self._has_same_value_writes = False
        self._counter_limits: dict[CounterLimit, None] = {}

    def possible_faults(self) -> Iterator[_PossibleFault]:
        """The property is proved if this ends without having given any. Those that may be harmless come last."""
        copies = []
        for query in self._definition.queries(self._execution, self._deadline):
            self._note_counters(query)
            cases = [case for case in query.cases if not self._is_plainly_checked(query, case)]
            for case in self._satisfiable_cases(query.context, cases):
                if case.values_differ is TRUE or self._may_hold(query.context, case.condition, case.values_differ):
                    yield _PossibleFault(query, case)
                elif self._is_overlapping_copy(query, case):
                    copies.append(
                        _PossibleFault(query, replace(case, kind=FaultKind.OVERLAPPING_COPY, values_differ=TRUE))
                    )
                else:
                    self._has_same_value_writes = True
        yield from copies

    def proof(self) -> Proved:
        proof = self._definition.proof(self._execution)
        proof = replace(proof, assumptions=(*self._counter_limits, *proof.assumptions))
        if self._has_same_value_writes:
            return replace(proof, remarks=(*proof.remarks, ProofCaveat.SAME_VALUE_WRITES))
        return proof

    def violation(self, fault: _PossibleFault) -> Violated | None:
        counterexample = find_counterexample(self._execution, fault.query, fault.case, self._deadline)
        return Violated(counterexample) if counterexample else None

    def first_violation(self, queries: Iterable[FaultQuery]) -> Violated | None:
        for query in itertools.islice(queries, _MAX_SEARCHES):
            for case in self._satisfiable_cases(query.context, query.cases):
                if violation := self.violation(_PossibleFault(query, case)):
                    return violation
        return None

    def undecided(self, fault: _PossibleFault) -> Undecided:
        is_copy = fault.case.kind is FaultKind.OVERLAPPING_COPY
        reason = ProofObstacle.OVERLAPPING_COPIES if is_copy else Inconclusive(self._property)
        return Undecided(reason, fault.case.lines)

    def _is_plainly_checked(self, query: FaultQuery, case: FaultCase) -> bool:
        """An index from data has a condition that may be slow to solve whole, though one test in it is enough."""
        if case.kind is not FaultKind.OVERRUN or Taint.DATA not in query.context.taints:
            return False
        tests = slicing.plain_tests_about(query.context, case.condition)
        milliseconds = self._deadline.query_milliseconds()
        return solver.is_unsatisfiable(all_of(tests, case.condition), milliseconds, tries_products=False)

    def _note_counters(self, query: FaultQuery) -> None:
        """Tickets differ only until their counter wraps around. That matters where a query has two of them."""
        if not any(access.is_increment for access in self._execution.accesses):
            return
        tickets = Counter[Ticket]()
        for expr in subexpressions(query.context, *[case.condition for case in query.cases]):
            if isinstance(expr, ApplicationExpr) and isinstance(expr.function.label, Ticket):
                tickets[expr.function.label] += 1
        for ticket, count in tickets.items():
            if count > 1:
                self._counter_limits[CounterLimit(ticket.counter_name, ticket.bits)] = None

    def _satisfiable_cases(self, context: Expr, cases: Sequence[FaultCase]) -> Iterator[FaultCase]:
        """Found by bisection. Most often all are ruled out together, with one call of the solver."""
        if len(cases) <= _MAX_CASES_AT_ONCE:
            any_case = any_of(*[case.condition for case in cases])
            if not self._may_hold(context, any_case):
                return
        if len(cases) == 1:
            yield cases[0]
            return
        middle = len(cases) // 2
        yield from self._satisfiable_cases(context, cases[:middle])
        yield from self._satisfiable_cases(context, cases[middle:])

    def _is_overlapping_copy(self, query: FaultQuery, case: FaultCase) -> bool:
        """Whether two writes store loaded values that agree only where the addresses do. That is often a mistake."""
        if Taint.DATA not in case.values_differ.taints:
            return False
        return self._may_hold(query.context, case.are_concurrent, case.values_differ)

    def _may_hold(self, *conditions: Expr) -> bool:
        return not solver.is_unsatisfiable(all_of(*conditions), self._deadline.query_milliseconds())
