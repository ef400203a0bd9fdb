"""Read a precondition as a user writes it. The text is rewritten as Python, whose parser does the rest."""

import ast
import itertools
import re

from oxide_analyzers.prover.preconditions import (
    EXTENTS_BY_NAME,
    FactOperation,
    FactOperator,
    InputValue,
    NaturalNumber,
    Precondition,
    PreconditionError,
    StatedPrecondition,
)

_NAME = re.compile(r"(?<![\w.])(?!(?:min|max)\()[^\W\d]\w*(?:\.\w+(?:\(\))?)*")
_NOT = re.compile(r"!(?!=)")
_MAX_QUOTED_CHARACTERS = 80
_FUNCTIONS = {"min": FactOperator.MIN, "max": FactOperator.MAX}
_OPERATORS: dict[type[ast.AST], FactOperator] = {
    ast.Add: FactOperator.ADD,
    ast.Sub: FactOperator.SUBTRACT,
    ast.Mult: FactOperator.MULTIPLY,
    ast.Div: FactOperator.DIVIDE,
    ast.Mod: FactOperator.REMAINDER,
    ast.USub: FactOperator.NEGATE,
    ast.Eq: FactOperator.EQUAL,
    ast.NotEq: FactOperator.NOT_EQUAL,
    ast.Lt: FactOperator.LESS,
    ast.LtE: FactOperator.AT_MOST,
    ast.Gt: FactOperator.GREATER,
    ast.GtE: FactOperator.AT_LEAST,
    ast.Not: FactOperator.NOT,
    ast.And: FactOperator.AND,
    ast.Or: FactOperator.OR,
}


class _UnsupportedSyntaxError(Exception):
    pass


def parse_precondition(text: str) -> StatedPrecondition:
    """Raises `PreconditionError`. Whether the kernel has the inputs that it names is checked later."""
    excerpt = text[:_MAX_QUOTED_CHARACTERS]
    try:
        tree = ast.parse(_as_python(text), mode="eval")
        return StatedPrecondition(text, _converted(tree.body))
    except _UnsupportedSyntaxError:
        allowed = "numbers, inputs, `+ - * / %`, comparisons and `&& || !`"
        raise PreconditionError(f"`{excerpt}` may use only {allowed}") from None
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise PreconditionError(f"`{excerpt}` is not a condition such as `n % 16 == 0 && x.len() >= n`") from None


def _as_python(text: str) -> str:
    """Names become string literals, since Python would refuse some, such as `pair.0` and `in`."""
    python = _NAME.sub(lambda name: repr(name[0]), text)
    python = python.replace("&&", " and ").replace("||", " or ")
    return _NOT.sub(" not ", python).strip()


def _converted(node: ast.expr) -> Precondition:
    match node:
        case ast.Constant(value=int(number)):
            return NaturalNumber(number)
        case ast.Constant(value=str(name)):
            return EXTENTS_BY_NAME.get(name) or InputValue(name)
        case ast.UnaryOp():
            return _operation(node.op, node.operand)
        case ast.BinOp():
            return _operation(node.op, node.left, node.right)
        case ast.BoolOp():
            return _operation(node.op, *node.values)
        case ast.Compare():
            return _comparison_chain(node)
        case ast.Call(func=ast.Name(id=name), args=[left, right], keywords=[]) if name in _FUNCTIONS:
            return FactOperation(_FUNCTIONS[name], (_converted(left), _converted(right)))
    raise _UnsupportedSyntaxError


def _operation(operator: ast.AST, *operands: ast.expr) -> Precondition:
    if type(operator) not in _OPERATORS:
        raise _UnsupportedSyntaxError
    return FactOperation(_OPERATORS[type(operator)], tuple(_converted(operand) for operand in operands))


def _comparison_chain(node: ast.Compare) -> Precondition:
    """`a < b < c` means `a < b && b < c`."""
    neighbours = itertools.pairwise((node.left, *node.comparators))
    links = tuple(_operation(operator, *sides) for operator, sides in zip(node.ops, neighbours, strict=True))
    return links[0] if len(links) == 1 else FactOperation(FactOperator.AND, links)
