"""Whole-number formulas over a variant's constants and arguments, such as `BM * BN / (TM * TN) <= 1024`.

They are written as the prover's preconditions are.
"""

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.prover.precondition_parser import parse_precondition
from oxide_analyzers.prover.preconditions import (
    BlockExtent,
    FactOperation,
    FactOperator,
    InputValue,
    NaturalNumber,
    Precondition,
    PreconditionError,
)
from oxide_analyzers.syntax import nodes
from oxide_lsp.errors import ToolError

_CAST = re.compile(r"\s+as\s+\w+")
_COMMA_BETWEEN_EXTENTS = re.compile(r",(?![^()]*\))")
_TRUTH_VALUES = {"false": 0, "true": 1}
_OPERATIONS: dict[FactOperator, Callable[..., int]] = {
    FactOperator.ADD: operator.add,
    FactOperator.SUBTRACT: operator.sub,
    FactOperator.MULTIPLY: operator.mul,
    FactOperator.DIVIDE: operator.floordiv,
    FactOperator.REMAINDER: operator.mod,
    FactOperator.NEGATE: operator.neg,
    FactOperator.MIN: min,
    FactOperator.MAX: max,
    FactOperator.EQUAL: operator.eq,
    FactOperator.NOT_EQUAL: operator.ne,
    FactOperator.LESS: operator.lt,
    FactOperator.AT_MOST: operator.le,
    FactOperator.GREATER: operator.gt,
    FactOperator.AT_LEAST: operator.ge,
    FactOperator.NOT: operator.not_,
}


@dataclass(frozen=True, slots=True)
class FormulaScope:
    definitions: Mapping[str, str]
    """The text of each name's value, which may be a formula itself."""
    block: Dim3 | None = None
    rounds_up: bool = False
    """Whether `/` does, as it must for a grid to cover a problem."""

    def value(self, formula: str) -> int:
        literal = _TRUTH_VALUES.get(formula, nodes.integer(formula))
        if literal is not None:
            return literal
        try:
            return self._evaluate(parse_precondition(_CAST.sub("", formula)).condition)
        except PreconditionError:
            raise ToolError(
                f"`{formula}` is not a formula; use whole numbers, names, `+ - * / %`, comparisons and `&& || !`"
            ) from None
        except ZeroDivisionError:
            raise ToolError(f"`{formula}` divides by zero") from None

    def extents(self, formulas: str) -> Dim3:
        """From one to three formulas with commas between them."""
        values = [self.value(formula.strip()) for formula in _COMMA_BETWEEN_EXTENTS.split(formulas)]
        if len(values) > 3 or min(values) < 1:
            raise ToolError(f"`{formulas}` gives {values}, and not one to three numbers that are each 1 or more")
        x, y, z = (*values, 1, 1)[:3]
        return x, y, z

    def _evaluate(self, node: Precondition) -> int:
        match node:
            case NaturalNumber(number):
                return number
            case InputValue(name):
                return self._value_of_name(name)
            case BlockExtent(axis) if self.block is not None:
                return self.block[axis]
            case FactOperation(FactOperator.AND, operands):
                return all(self._evaluate(operand) for operand in operands)
            case FactOperation(FactOperator.OR, operands):
                return any(self._evaluate(operand) for operand in operands)
            case FactOperation(FactOperator.DIVIDE, (dividend, divisor)) if self.rounds_up:
                return ceiling_division(self._evaluate(dividend), self._evaluate(divisor))
            case FactOperation(operation, operands):
                return int(_OPERATIONS[operation](*map(self._evaluate, operands)))
        raise ToolError("a formula cannot use the grid, and can use `block.x` only where the block is already known")

    def _value_of_name(self, name: str) -> int:
        if name not in self.definitions:
            raise ToolError(f"a formula cannot use `{name}`; it can use: {', '.join(self.definitions) or 'no name'}")
        others = {other: text for other, text in self.definitions.items() if other != name}  # so no circle is endless
        return replace(self, definitions=others, rounds_up=False).value(self.definitions[name])


def ceiling_division(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)
