"""Make preconditions of the terms of the source's dataflow."""

from collections.abc import Iterator, Mapping
from functools import reduce

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.terms import Op, Term
from oxide_analyzers.model import primitives
from oxide_analyzers.prover.preconditions import FactOperation, FactOperator, HostUnknown, Precondition, equals, integer
from oxide_analyzers.syntax.nodes import INTEGER_TYPES

_OPERATORS = {
    Op.PRODUCT: FactOperator.MULTIPLY,
    Op.DIV: FactOperator.DIVIDE,
    Op.REM: FactOperator.REMAINDER,
    Op.MIN: FactOperator.MIN,
    Op.MAX: FactOperator.MAX,
    Op.EQUAL: FactOperator.EQUAL,
    Op.ALL: FactOperator.AND,
}
_SHIFTS = {Op.SHL: FactOperator.MULTIPLY, Op.SHR: FactOperator.DIVIDE}
_CONVERTIBLE = frozenset({Op.CONST, Op.BOOL, Op.SUM, Op.IF, Op.LESS, Op.NOT, *_OPERATORS, *_SHIFTS})
_MAX_SHIFT = 64


def unknowns_in(*roots: Term) -> list[Term]:
    """The parts of some terms that a precondition has no operator for, and takes to be any number."""
    unknowns = []
    seen: set[Term] = set()
    stack = list(reversed(roots))
    while stack:
        term = stack.pop()
        if term in seen:
            continue
        seen.add(term)
        if term.op in _CONVERTIBLE:
            stack += term.inputs
        else:
            unknowns.append(term)
    return unknowns


def range_of(type_name: str | None) -> tuple[int, int] | None:
    """The least and the greatest value of an integer type or of `bool`."""
    if type_name == "bool":
        return 0, 1
    return primitives.range_of(type_name) if type_name is not None and type_name in INTEGER_TYPES else None


class TermConverter:
    def __init__(self, names: Mapping[Term, Precondition], types: Mapping[Term, str], indices: Iterator[int]) -> None:
        """`names` has what some unknowns are in the launch. The others are numbered from `indices`."""
        self._results = dict(names)
        self._types = types
        self._indices = indices

    def convert(self, term: Term) -> Precondition:
        if term not in self._results:
            self._results[term] = self._converted(term)
        return self._results[term]

    def _converted(self, term: Term) -> Precondition:
        if term.value is not None:
            return integer(term.value)
        if term.op not in _CONVERTIBLE:
            return HostUnknown(next(self._indices), range_of(self._types.get(term)))
        if term.op is Op.SUM:
            return self._sum(term)
        if term.op is Op.LESS:
            return self._comparison(term, FactOperator.LESS, FactOperator.GREATER)
        if term.op is Op.NOT and term.inputs[0].op is Op.LESS:
            return self._comparison(term.inputs[0], FactOperator.AT_LEAST, FactOperator.AT_MOST)

        operands = tuple(map(self.convert, term.inputs))
        if term.op is Op.NOT:
            return FactOperation(FactOperator.NOT, operands)
        if term.op is Op.IF:
            return FactOperation(FactOperator.IF, operands)
        if term.op in _SHIFTS:
            value, distance = operands
            return FactOperation(_SHIFTS[term.op], (value, _power_of_two(distance)))
        return FactOperation(_OPERATORS[term.op], operands)

    def _comparison(self, less: Term, operator: FactOperator, mirrored: FactOperator) -> Precondition:
        """A constant goes on the right, where the prover looks for the limits of an input."""
        left, right = less.inputs
        if left.value is not None:
            return FactOperation(mirrored, (self.convert(right), self.convert(left)))
        return FactOperation(operator, (self.convert(left), self.convert(right)))

    def _sum(self, term: Term) -> Precondition:
        products = []
        for factors, coefficient in terms.monomials(term):
            products.append(_chain(FactOperator.MULTIPLY, [integer(coefficient), *map(self.convert, factors)]))
        return _chain(FactOperator.ADD, products)


def _power_of_two(exponent: Precondition) -> Precondition:
    """As a sum in which all summands but one are 0."""
    summands = []
    for bit in range(_MAX_SHIFT):
        summands.append(_chain(FactOperator.MULTIPLY, [integer(1 << bit), equals(exponent, integer(bit))]))
    return _chain(FactOperator.ADD, summands)


def _chain(operator: FactOperator, operands: list[Precondition]) -> Precondition:
    return reduce(lambda left, right: FactOperation(operator, (left, right)), operands)
