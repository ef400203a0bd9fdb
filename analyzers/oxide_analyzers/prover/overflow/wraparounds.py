"""Find the arithmetic that overflows in an access's index, to name it."""

from collections.abc import Iterator
from dataclasses import dataclass

from oxide_analyzers.prover.smt.expressions import Expr, atoms_of
from oxide_analyzers.prover.smt.logic import all_of, between, less
from oxide_analyzers.prover.symbolic.events import SymbolicAccess
from oxide_analyzers.prover.symbolic.execution import SymbolicExecution
from oxide_analyzers.prover.symbolic.machine_integers import ArithmeticStep, MachineInt


@dataclass(frozen=True, slots=True)
class PossibleWraparound:
    type: MachineInt
    expressions: tuple[str, ...]
    """Those of the source that it may be, if it is written there with plain operators."""
    true_value: Expr
    condition: Expr
    """That the step's operands fit in the type, and neither its result nor the index does."""


def wraparounds_in(execution: SymbolicExecution, access: SymbolicAccess) -> Iterator[PossibleWraparound]:
    """The earliest step first. An index that is masked or divided after it has wrapped, like a hash, has none."""
    expressions = dict(execution.launch.interface.arithmetic)
    in_offset = atoms_of(access.offset)
    for result, (unwrapped, int_type) in execution.wrapping.wrapped_values.items():
        if not atoms_of(result) <= in_offset or atoms_of(result) <= atoms_of(unwrapped):
            continue
        low, high = int_type.range
        for step in execution.wrapping.steps.values():
            if step.bits == int_type.bits and step.result.range.high > high and _is_part_of(step, unwrapped):
                operands_fit = [between(min(low, -high // 2), operand, high) for operand in step.operands]
                condition = all_of(*operands_fit, less(high, step.result), less(high, unwrapped))
                yield PossibleWraparound(int_type, expressions.get(step.line, ()), step.result, condition)


def _is_part_of(step: ArithmeticStep, value: Expr) -> bool:
    return {summand for summand in step.result.summands if summand[0]} <= set(value.summands)
