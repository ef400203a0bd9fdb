"""Find the bounds checks and assertions that a set of launches is sure to fail.

A check that only some sizes or some data fail is a precondition, and no fault.
"""

from collections.abc import Iterator, Sequence

from oxide_analyzers.prover.giving_up import ProofDeadline
from oxide_analyzers.prover.properties.queries import FaultCase, FaultKind, FaultQuery, of_one_thread
from oxide_analyzers.prover.smt import solver
from oxide_analyzers.prover.smt.arithmetic import modulo
from oxide_analyzers.prover.smt.expressions import ApplicationExpr, Expr, Taint, subexpressions
from oxide_analyzers.prover.smt.logic import TRUE, all_of, at_most, between, conjuncts, equal
from oxide_analyzers.prover.symbolic.events import FailedCheck
from oxide_analyzers.prover.symbolic.execution import SymbolicExecution

_QUANTIFIER_MILLISECONDS = 150
_ROUND_SIZE = 3 * 5 * 1024
"""A size that the usual blocks and tiles divide."""
_LARGE_SIZE = 2**20


def certain_panics(execution: SymbolicExecution, deadline: ProofDeadline) -> Iterator[FaultQuery]:
    launch = execution.launch
    sizes = list(launch.size_names())
    in_facts = set(subexpressions(launch.facts))
    has_work = all_of(launch.facts, *[at_most(1, size) for size in sizes])
    for check in execution.events_of(FailedCheck):
        has_free_size = any(expr in sizes and expr not in in_facts for expr in subexpressions(check.test))
        if has_free_size or Taint.DATA in all_of(check.path_condition, check.test).taints:
            continue
        case = FaultCase(FaultKind.PANIC, TRUE, (check.branch.line,), check=check)
        query = of_one_thread(launch, all_of(has_work, check.condition), [case])
        if solver.is_unsatisfiable(query.context, deadline.query_milliseconds(), tries_products=False):
            continue
        panics = all_of(
            launch.is_valid_thread, check.path_condition, check.test, *filter(_is_computed, conjuncts(check.condition))
        )
        is_certain = solver.is_always_satisfiable(has_work, panics, _QUANTIFIER_MILLISECONDS)
        if is_certain is None and check.test.varying:
            is_certain = _panics_in_all_samples(has_work, panics, sizes, deadline)
        if is_certain:
            yield query


def _is_computed(passed_check: Expr) -> bool:
    """The others tell how a loop ended, or that some data was in range. If it was not, there is a panic too."""
    return not any(isinstance(expr, ApplicationExpr) for expr in subexpressions(passed_check))


def _panics_in_all_samples(premise: Expr, panics: Expr, sizes: Sequence[Expr], deadline: ProofDeadline) -> bool:
    """For when z3 finds neither a launch that passes, nor that there is none. It tries the likeliest to pass."""
    in_condition = set(subexpressions(panics))
    relevant_sizes = [size for size in sizes if size in in_condition]
    sample_count = 0
    for restriction in _kind_launches(relevant_sizes):
        model = solver.find_model(all_of(premise, restriction), deadline.query_milliseconds())
        if model is None:
            continue
        in_this_launch = [equal(size, model.value_of(size)) for size in relevant_sizes]
        if solver.find_model(all_of(premise, *in_this_launch, panics), deadline.query_milliseconds()) is None:
            return False
        sample_count += 1
    return sample_count > 1


def _kind_launches(sizes: Sequence[Expr]) -> Iterator[Expr]:
    """Each size in turn is the least that it can be, is round, and is far above the others."""
    for size in sizes:
        others_are_small = all_of(*[at_most(other, _ROUND_SIZE) for other in sizes if other is not size])
        yield equal(size, size.range.nearest_to(1))
        yield all_of(equal(modulo(size, _ROUND_SIZE), 0), at_most(size, _LARGE_SIZE))
        yield all_of(between(_LARGE_SIZE, size, 2 * _LARGE_SIZE), others_are_small)
