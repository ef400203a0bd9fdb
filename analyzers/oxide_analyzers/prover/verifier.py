"""Decide a property of a kernel: prove it, show a counterexample, or say why neither was possible."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from oxide_analyzers.prover.counterexamples.search import find_counterexample
from oxide_analyzers.prover.giving_up import DeadlinePassedError, ProofDeadline, UnmodelledError
from oxide_analyzers.prover.problem import KernelInterface, LaunchSet, SafetyProperty
from oxide_analyzers.prover.properties import barriers, bounds, races
from oxide_analyzers.prover.properties.queries import FaultCase, FaultQuery
from oxide_analyzers.prover.smt import solver
from oxide_analyzers.prover.smt.expressions import Expr, Taint, VariableRole
from oxide_analyzers.prover.smt.logic import TRUE, all_of, any_of
from oxide_analyzers.prover.symbolic.execution import SymbolicExecution, execute
from oxide_analyzers.prover.symbolic.launch import SymbolicLaunch
from oxide_analyzers.prover.verdicts import (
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
    is_overlapping_copy: bool = False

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
        self._whole_execution: SymbolicExecution | UnmodelledError | DeadlinePassedError | None = None
        self._cut_off_execution: SymbolicExecution | None = None

    def decide(self, safety_property: SafetyProperty, seconds: float, seeks_counterexample: bool = True) -> Verdict:
        """Without `seeks_counterexample` it gives up at the first possible fault. Raises `PreconditionError`."""
        try:
            return self._decide(safety_property, ProofDeadline(seconds), seeks_counterexample)
        except UnmodelledError as error:
            return error.verdict
        except DeadlinePassedError:
            return Undecided(OutOfTime(seconds))
        except (MemoryError, RecursionError):
            return Undecided(ProofObstacle.TOO_LARGE)

    def _decide(self, safety_property: SafetyProperty, deadline: ProofDeadline, seeks_counterexample: bool) -> Verdict:
        execution = self._executed_whole(deadline)
        if solver.is_unsatisfiable(execution.launch.facts, deadline.query_milliseconds()):
            return Undecided(ProofObstacle.CONTRADICTORY_PRECONDITIONS)
        check = _PropertyCheck(execution, safety_property, deadline)
        faults = []
        for fault in itertools.islice(check.possible_faults(), _MAX_SEARCHES):
            if not seeks_counterexample:
                return check.undecided(fault)
            if violation := check.violation(fault):
                return violation
            faults.append(fault)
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

    def _executed_whole(self, deadline: ProofDeadline) -> SymbolicExecution:
        """A failure is remembered too, since what stops it for one property would stop it for the next."""
        if self._whole_execution is None:
            try:
                self._whole_execution = execute(self._new_launch(), deadline)
            except (UnmodelledError, DeadlinePassedError) as error:
                self._whole_execution = error
        if isinstance(self._whole_execution, Exception):
            raise self._whole_execution
        return self._whole_execution

    def _executed_cut_off(self, deadline: ProofDeadline) -> SymbolicExecution:
        if self._cut_off_execution is None:
            self._cut_off_execution = execute(self._new_launch(), deadline, _ITERATION_LIMIT)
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

    def possible_faults(self) -> Iterator[_PossibleFault]:
        """The property is proved if this ends without having given any."""
        for query in self._definition.queries(self._execution, self._deadline):
            for case in self._satisfiable_cases(query.context, query.cases):
                if case.values_differ is TRUE or self._may_hold(query.context, case.condition, case.values_differ):
                    yield _PossibleFault(query, case)
                elif self._is_overlapping_copy(query, case):
                    yield _PossibleFault(query, case, is_overlapping_copy=True)
                else:
                    self._has_same_value_writes = True

    def proof(self) -> Proved:
        proof = self._definition.proof(self._execution)
        if self._has_same_value_writes:
            return replace(proof, remarks=(*proof.remarks, ProofCaveat.SAME_VALUE_WRITES))
        return proof

    def violation(self, fault: _PossibleFault) -> Violated | None:
        launch = self._execution.launch
        counterexample = find_counterexample(launch, self._property, fault.query, fault.case, self._deadline)
        return Violated(counterexample) if counterexample else None

    def undecided(self, fault: _PossibleFault) -> Undecided:
        reason = ProofObstacle.OVERLAPPING_COPIES if fault.is_overlapping_copy else Inconclusive(self._property)
        return Undecided(reason, fault.case.lines)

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
