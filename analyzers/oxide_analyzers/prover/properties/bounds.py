"""Out-of-bounds accesses: a thread reads or writes outside a slice or an array. This needs only one thread."""

from collections import defaultdict
from collections.abc import Iterator

from oxide_analyzers.prover.giving_up import ProofDeadline, UnmodelledError
from oxide_analyzers.prover.properties.queries import FaultCase, FaultQuery
from oxide_analyzers.prover.smt.expressions import Expr
from oxide_analyzers.prover.smt.logic import FALSE, all_of, any_of, less
from oxide_analyzers.prover.symbolic.execution import SymbolicExecution
from oxide_analyzers.prover.verdicts import (
    ModelAssumption,
    ProofCaveat,
    ProofObstacle,
    ProofRemark,
    Proved,
    UnsizedBuffers,
)


def queries(execution: SymbolicExecution, deadline: ProofDeadline) -> Iterator[FaultQuery]:
    """One for each condition under which accesses are made.

    An unknown pointer is raised last, so that an overrun elsewhere is still found.
    """
    launch = execution.launch
    cases_by_condition = defaultdict[Expr, dict[Expr, FaultCase]](dict)
    for access in execution.accesses:
        if access.region is None or access.region.size is None:
            continue
        is_outside = any_of(less(access.offset, 0), less(access.region.size, access.offset + access.size))
        if is_outside is not FALSE:
            cases_by_condition[access.condition].setdefault(is_outside, FaultCase(is_outside, (access.line,), access))
    for condition, cases in cases_by_condition.items():
        context = all_of(launch.facts, launch.is_valid_thread, condition)
        yield FaultQuery(context, tuple(cases.values()), (tuple(launch.block_ids),))
    for access in execution.accesses:
        if access.region is None:
            raise UnmodelledError(ProofObstacle.UNKNOWN_POINTER, access.line)


def proof(execution: SymbolicExecution) -> Proved:
    unsized_names = set()
    covered_lines = set()
    for access in execution.accesses:
        assert access.region is not None, "`queries` has refused unknown pointers"
        if access.region.size is None:
            unsized_names.add(access.region.name)
        else:
            covered_lines.add(access.line)
    assumptions = []
    if execution.assumes_no_overflow and execution.accesses:
        assumptions.append(ModelAssumption.NO_INDEX_OVERFLOW)
    remarks: list[ProofRemark] = []
    if unsized_names:
        remarks.append(UnsizedBuffers(frozenset(unsized_names)))
    if execution.indexes_local_arrays:
        remarks.append(ProofCaveat.LOCAL_ARRAYS_UNCHECKED)
    return Proved(tuple(assumptions), tuple(remarks), frozenset(covered_lines))
