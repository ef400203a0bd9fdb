"""Invalid accesses: outside a slice or an array, or at a misaligned address. These need only one thread."""

from collections import defaultdict
from collections.abc import Iterator

from oxide_analyzers.prover.giving_up import ProofDeadline, UnmodelledError
from oxide_analyzers.prover.properties.narrowing import misalignment, narrowed
from oxide_analyzers.prover.properties.queries import FaultCase, FaultKind, FaultQuery, of_one_thread
from oxide_analyzers.prover.properties.swizzles import ThreadTables
from oxide_analyzers.prover.smt.expressions import Expr, constant
from oxide_analyzers.prover.smt.logic import FALSE, TRUE, all_of, any_of, less, not_equal
from oxide_analyzers.prover.symbolic.events import LocalAccess, SymbolicAccess, SymbolicRegion
from oxide_analyzers.prover.symbolic.execution import SymbolicExecution
from oxide_analyzers.prover.symbolic.local_arrays import ANGLE_TABLE
from oxide_analyzers.prover.verdicts import ProofCaveat, ProofObstacle, ProofRemark, Proved, UnsizedBuffers


def queries(execution: SymbolicExecution, deadline: ProofDeadline) -> Iterator[FaultQuery]:
    """One for each kind of fault, and each condition under which accesses are made.

    An unknown pointer is raised last, so that an overrun elsewhere is still found.
    """
    cases_by_condition = defaultdict[tuple[Expr, FaultKind], dict[Expr, FaultCase]](dict)
    tables = ThreadTables(execution.launch.thread_ids)
    accesses: list[SymbolicAccess | LocalAccess] = [narrowed(access, tables) for access in execution.accesses]
    accesses += execution.events_of(LocalAccess)
    for access in accesses:
        for kind, is_faulty in _faults_of(access, tables, execution.launch.facts):
            if is_faulty is not FALSE:
                case = FaultCase(kind, is_faulty, (access.line,), access)
                cases_by_condition[access.condition, kind].setdefault(is_faulty, case)
    for (condition, _), cases in cases_by_condition.items():
        yield of_one_thread(execution.launch, condition, cases.values())
    for access in execution.accesses:
        if access.region is None:
            raise UnmodelledError(ProofObstacle.UNKNOWN_POINTER, access.line)


def _faults_of(
    access: SymbolicAccess | LocalAccess, tables: ThreadTables, facts: Expr
) -> Iterator[tuple[FaultKind, Expr]]:
    """A buffer starts at an address that is aligned for any access, as the driver allocates it."""
    if isinstance(access, LocalAccess):
        yield FaultKind.OVERRUN, _is_outside(access, constant(len(access.array)))
    elif access.region is not None and not _is_angle_table(access.region):
        if access.region.size is not None:
            size = access.region.size
            yield FaultKind.OVERRUN, all_of(_is_outside(access, size), _is_outside_in_any_thread(access, size, tables))
        yield FaultKind.MISALIGNED, not_equal(misalignment(access, facts), 0)


def _is_angle_table(region: SymbolicRegion) -> bool:
    return region.name is not None and region.name.startswith(ANGLE_TABLE)


def _is_outside(access: SymbolicAccess | LocalAccess, size: Expr) -> Expr:
    return any_of(less(access.offset, 0), less(size, access.offset + access.size))


def _is_outside_in_any_thread(access: SymbolicAccess, size: Expr, tables: ThreadTables) -> Expr:
    """It spares the solver the bits of a swizzle. For any other offset it is just TRUE."""
    split = tables.split(access.offset)
    if split is None or not split.is_swizzled:
        return TRUE
    lowest = split.rest + int(split.by_thread.min())
    highest = split.rest + int(split.by_thread.max())
    return any_of(less(lowest, 0), less(size, highest + access.size))


def proof(execution: SymbolicExecution) -> Proved:
    unsized_names = set()
    covered_lines = set()
    for access in execution.accesses:
        assert access.region is not None, "`queries` has refused unknown pointers"
        if access.region.size is None:
            unsized_names.add(access.region.name)
        else:
            covered_lines.add(access.line)
    remarks: list[ProofRemark] = []
    if unsized_names:
        remarks.append(UnsizedBuffers(frozenset(unsized_names)))
    if any(access.region and _is_angle_table(access.region) for access in execution.accesses):
        remarks.append(ProofCaveat.MATH_LIBRARY_UNCHECKED)
    return Proved((), tuple(remarks), frozenset(covered_lines))
