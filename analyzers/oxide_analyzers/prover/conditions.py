"""Preconditions as users write them: `n % 16 == 0 && x.len() >= n * n`. They are about whole numbers."""

import ast
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from oxide_analyzers.prover import terms, words
from oxide_analyzers.prover.task import FREE, ConditionError
from oxide_analyzers.prover.terms import Term

_ARITHMETIC: dict[type, Callable[[Term, Term], Term]] = {
    ast.Add: Term.__add__,
    ast.Sub: Term.__sub__,
    ast.Mult: Term.__mul__,
    ast.Div: terms.quotient,
    ast.Mod: terms.remainder,
}
_COMPARISONS: dict[type, Callable[[Term, Term], Term]] = {
    ast.Eq: terms.equal,
    ast.NotEq: lambda a, b: terms.negated(terms.equal(a, b)),
    ast.Lt: terms.less,
    ast.LtE: terms.at_most,
    ast.Gt: lambda a, b: terms.less(b, a),
    ast.GtE: lambda a, b: terms.at_most(b, a),
}


def _tree(text: str) -> ast.expr:
    """Names go in quotes, as `pair.0` and `in` would not be Python's."""
    quoted = re.sub(r"(?<![\w.])(?!min\()[^\W\d]\w*(?:\.\w+(?:\(\))?)*", lambda name: repr(name[0]), text)
    python = re.sub(r"!(?!=)", " not ", quoted.replace("&&", " and ").replace("||", " or "))
    try:
        return ast.parse(python.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise ConditionError(f"`{text[:80]}` is not a condition such as `n % 16 == 0 && x.len() >= n`") from None


def _comparisons(node: ast.expr) -> Iterator[ast.Compare]:
    if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And):
        for part in node.values:
            yield from _comparisons(part)
    elif isinstance(node, ast.Compare):
        yield node


def limits(texts: Sequence[str]) -> dict[str, tuple[float, float]]:
    """The ranges that they plainly give, so that a known size is a constant from the start."""
    found: dict[str, tuple[float, float]] = {}
    for one in (one for text in texts for one in _comparisons(_tree(text))):
        name, number = (getattr(side, "value", None) for side in (one.left, one.comparators[0]))
        if isinstance(name, str) and isinstance(number, int):
            kind, (low, high) = type(one.ops[0]), found.get(name, (-math.inf, math.inf))
            least = {ast.Eq: number, ast.GtE: number, ast.Gt: number + 1}.get(kind, low)
            most = {ast.Eq: number, ast.LtE: number, ast.Lt: number - 1}.get(kind, high)
            found[name] = (max(low, least), min(high, most))
    return found


def parsed(text: str, names: Mapping[str, Term]) -> Term:
    def number(node: ast.expr) -> Term:
        if isinstance(node, ast.Constant) and isinstance(node.value, int):
            return terms.const(node.value)
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            if node.value.startswith(FREE):
                return terms.applied(node.value, (), (0, 2**63), (0, 64))
            if node.value not in names:
                raise ConditionError(f"`{node.value}` is not an input of the kernel; there is: {', '.join(names)}")
            return names[node.value]
        if isinstance(node, ast.BinOp) and type(node.op) in _ARITHMETIC:
            return _ARITHMETIC[type(node.op)](number(node.left), number(node.right))
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
            return terms.ZERO - number(node.operand)
        if isinstance(node, ast.Call) and len(node.args) == 2:
            return terms.least(*map(number, node.args))
        if isinstance(node, ast.BoolOp | ast.Compare | ast.UnaryOp):
            return words.flag(condition(node))
        raise ConditionError(f"`{text[:80]}` may use only numbers, inputs, `+ - * / %`, comparisons and `&& || !`")

    def condition(node: ast.expr) -> Term:
        if isinstance(node, ast.BoolOp):
            return (terms.both if isinstance(node.op, ast.And) else terms.either)(*map(condition, node.values))
        if isinstance(node, ast.UnaryOp) and not isinstance(node.op, ast.USub):
            return terms.negated(condition(node.operand))
        if isinstance(node, ast.Compare):
            sides = [number(side) for side in (node.left, *node.comparators)]
            return terms.both(*(_COMPARISONS[type(op)](*sides[at : at + 2]) for at, op in enumerate(node.ops)))
        return words.holds(number(node))

    return condition(_tree(text))
