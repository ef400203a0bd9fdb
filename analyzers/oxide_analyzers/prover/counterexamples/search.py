"""Look for the smallest launch that shows a fault, by asking the solver for ever larger ones."""

from collections.abc import Iterator

from oxide_analyzers.prover.counterexamples.replay import MAX_BUFFER_BYTES, MAX_PLAUSIBLE_LENGTH, ModelReplay
from oxide_analyzers.prover.giving_up import ProofDeadline
from oxide_analyzers.prover.problem import PointerInput, ScalarInput, ScalarKind
from oxide_analyzers.prover.properties.queries import FaultCase, FaultKind, FaultQuery
from oxide_analyzers.prover.smt import solver
from oxide_analyzers.prover.smt.expressions import Expr, VariableRole, has_label, in_creation_order, subexpressions
from oxide_analyzers.prover.smt.logic import TRUE, all_of, at_most, between, equal
from oxide_analyzers.prover.symbolic.events import SymbolicAccess
from oxide_analyzers.prover.symbolic.execution import SymbolicExecution
from oxide_analyzers.prover.symbolic.launch import SymbolicLaunch
from oxide_analyzers.prover.symbolic.memory import LoadLabel
from oxide_analyzers.prover.verdicts import Counterexample

_SCALES = (4, 64, 4096, 2**20)
"""Limits on sizes, extents and loop counters, in the order in which they are tried."""
_MIN_DATA_LIMIT = 64
_MAX_SLICE_LENGTH = MAX_BUFFER_BYTES // 8
_SHORTEST_ROOMY_LENGTH = 2**12
_LONGEST_ROOMY_LENGTH = 2**20


def find_counterexample(
    execution: SymbolicExecution, query: FaultQuery, case: FaultCase, deadline: ProofDeadline
) -> Counterexample | None:
    """None if no launch that the solver suggests has the fault in the emulator."""
    milliseconds = deadline.query_milliseconds() // 3
    fault = all_of(query.context, case.condition, case.values_differ)
    previous = None
    for restriction in _restrictions(execution.launch, case, fault):
        if restriction is previous:
            continue
        previous = restriction
        deadline.check()
        model = solver.find_model(all_of(fault, restriction), milliseconds)
        if model is None:
            continue
        if counterexample := ModelReplay(execution, query, case, model).counterexample(deadline):
            return counterexample
        if case.kind.is_hunch:
            return None
    return None


def _restrictions(launch: SymbolicLaunch, case: FaultCase, fault: Expr) -> Iterator[Expr]:
    """Conditions that keep a launch quick to emulate and easy to read, from the tightest to the loosest.

    Slices are made long, so that no other thread traps first, unless their length is the fault.
    """
    sizes = _size_variables(launch, fault)
    lengths = _length_variables(launch)
    loaded_values = [expr for expr in subexpressions(fault) if has_label(expr, LoadLabel)]
    overrun_lengths = _lengths_overrun_by(case) if case.kind is FaultKind.OVERRUN else set()
    innocent_lengths = [length for length in lengths if length not in overrun_lengths]
    for scale in _SCALES:
        feasible = [between(min(0, size.range.high), size, max(scale, size.range.low)) for size in sizes]
        if case.other_access is not None and case.access is not None:
            feasible.append(between(0, case.access.offset, MAX_BUFFER_BYTES // 2))
        feasible += [at_most(length, _MAX_SLICE_LENGTH) for length in lengths]
        small_data = [at_most(value, max(scale, _MIN_DATA_LIMIT)) for value in loaded_values]
        roomy_length = min(max(4 * scale * scale, _SHORTEST_ROOMY_LENGTH), _LONGEST_ROOMY_LENGTH)
        roomy_slices = [equal(length, roomy_length) for length in innocent_lengths]
        yield all_of(*feasible, *small_data, *roomy_slices, _is_near_start(case, roomy_length))
        yield all_of(*feasible)
    yield all_of(*[at_most(length, MAX_PLAUSIBLE_LENGTH) for length in lengths])


def _is_near_start(case: FaultCase, element_count: int) -> Expr:
    """Of the races in a large buffer, one among its first elements is the quickest to show."""
    if case.other_access is None or case.access is None:
        return TRUE
    return at_most(case.access.offset, element_count * case.access.size)


def _size_variables(launch: SymbolicLaunch, fault: Expr) -> list[Expr]:
    """The integer inputs other than lengths, the extents, and the loop counters."""
    sizes = []
    for name, kernel_input in launch.parameters.inputs.items():
        value = launch.parameters.values[name]
        if not isinstance(kernel_input, ScalarInput) or value in launch.regions:
            continue
        if kernel_input.kind not in (ScalarKind.FLOAT, ScalarKind.SLICE_LENGTH):
            sizes.append(value)
    sizes += launch.grid + launch.block
    sizes += [variable for variable in in_creation_order(fault.varying) if variable.role is VariableRole.LOOP_COUNTER]
    return [size for size in sizes if size.constant is None]


def _length_variables(launch: SymbolicLaunch) -> list[Expr]:
    lengths = []
    for kernel_input in launch.parameters.inputs.values():
        if isinstance(kernel_input, PointerInput) and kernel_input.length:
            lengths.append(launch.parameters.values[kernel_input.length])
    return [length for length in lengths if length.constant is None]


def _lengths_overrun_by(case: FaultCase) -> set[Expr]:
    region = case.access.region if isinstance(case.access, SymbolicAccess) else None
    if region is None or region.size is None:
        return set()
    return set(subexpressions(region.size))
