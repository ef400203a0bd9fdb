"""Write a formula as SMT-LIB, which z3 reads faster than Python can call it."""

from collections.abc import Hashable, Sequence

from oxide_analyzers.prover.smt.expressions import (
    AndExpr,
    ApplicationExpr,
    AtMostZeroExpr,
    Expr,
    FloorDivExpr,
    IfExpr,
    IsZeroExpr,
    MinExpr,
    ModuloExpr,
    Monomial,
    NotExpr,
    QuotientExpr,
    RemainderExpr,
    SumExpr,
    VariableExpr,
    polynomial,
    subexpressions,
)
from oxide_analyzers.prover.smt.ranges import IntRange

_CONDITION_TEMPLATES: dict[type[Expr], str] = {
    AndExpr: "(and true {})",
    NotExpr: "(not {})",
    AtMostZeroExpr: "(<= {} 0)",
    IsZeroExpr: "(= {} 0)",
}


def script_of(exprs: Sequence[Expr], abstracts_products: bool) -> str:
    """A script that asserts the last of the expressions. Each of them must come after its children.

    With `abstracts_products`, each product of atoms is an unknown of its own, so the script is linear. It then has
    more solutions than the formula has, and only "unsatisfiable" can be believed.
    """
    writer = _SmtLibWriter(abstracts_products)
    for expr in exprs:
        writer.define(expr)
    return "\n".join([*writer.commands, f"(assert {name_of(exprs[-1])})"])


def script_against_all(uniform_exprs: Sequence[Expr], premise: Expr, condition: Expr) -> str:
    """A script that asserts the premise, and that no values of its varying variables make the condition true."""
    writer = _SmtLibWriter(abstracts_products=False)
    for expr in uniform_exprs:
        writer.define(expr)
    variables = []
    ranges = []
    bindings = []
    for expr in subexpressions(condition):
        if isinstance(expr, VariableExpr) and expr.varying:
            variables.append(f"({name_of(expr)} Int)")
            ranges.append(f"(<= {_numeral(expr.range.low)} {name_of(expr)} {_numeral(expr.range.high)})")
        elif expr.varying:
            bindings.append(f"(let (({name_of(expr)} {writer.exact_term(expr)}))")
    claim = f"{' '.join(bindings)} (not (and {' '.join(ranges)} {name_of(condition)})){')' * len(bindings)}"
    if variables:
        claim = f"(forall ({' '.join(variables)}) {claim})"
    return "\n".join([*writer.commands, f"(assert {name_of(premise)})", f"(assert {claim})"])


def name_of(expr: Expr) -> str:
    return f"t{expr.serial}"


def _numeral(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


class _SmtLibWriter:
    def __init__(self, abstracts_products: bool) -> None:
        self.commands: list[str] = []
        self._abstracts_products = abstracts_products
        self._declared: dict[Hashable, str] = {}
        """The names of the uninterpreted functions and of the abstracted products."""

    def define(self, expr: Expr) -> None:
        """Conditions and sums are abbreviations. Each atom is a constant, so that a model has its value."""
        name = name_of(expr)
        if isinstance(expr, SumExpr):
            self.commands.append(f"(define-fun {name} () Int {self._term(expr)})")
        elif type(expr) in _CONDITION_TEMPLATES:
            self.commands.append(f"(define-fun {name} () Bool {self._term(expr)})")
        else:
            self._declare_integer(name, expr.range)
            if expr.children:
                self.commands.append(f"(assert (= {name} {self._term(expr)}))")

    def exact_term(self, expr: Expr) -> str:
        """For use under a quantifier, where no lemma says what a division by an unknown means."""
        if isinstance(expr, (QuotientExpr, RemainderExpr)):
            operator = "div" if isinstance(expr, QuotientExpr) else "mod"
            return f"({operator} {' '.join(map(name_of, expr.children))})"
        return self._term(expr)

    def _term(self, expr: Expr) -> str:
        """In the names of its children."""
        if isinstance(expr, SumExpr):
            summands = " ".join([self._summand(monomial, coefficient) for monomial, coefficient in expr.summands])
            return f"(+ 0 {summands} 0)"
        operands = " ".join(map(name_of, expr.children))
        if template := _CONDITION_TEMPLATES.get(type(expr)):
            return template.format(operands)
        return self._definition_of_atom(expr, operands)

    def _declare_integer(self, name: str, values: IntRange) -> None:
        self.commands.append(f"(declare-const {name} Int)")
        self.commands.append(f"(assert (<= {_numeral(values.low)} {name} {_numeral(values.high)}))")

    def _definition_of_atom(self, atom: Expr, operands: str) -> str:
        match atom:
            case FloorDivExpr():
                return f"(div {operands} {atom.divisor})"
            case ModuloExpr():
                return f"(mod {operands} {atom.divisor})"
            case IfExpr():
                return f"(ite {operands})"
            case MinExpr():
                return f"(ite (<= {operands}) {operands})"
        # A division by an unknown is an uninterpreted function too.
        function = atom.function if isinstance(atom, ApplicationExpr) else type(atom)
        return f"({self._function_name(function, len(atom.children))} {operands})"

    def _function_name(self, function: object, arity: int) -> str:
        key = (function, arity)
        if key not in self._declared:
            self._declared[key] = f"f{len(self._declared)}"
            self.commands.append(f"(declare-fun {self._declared[key]} ({'Int ' * arity}) Int)")
        return self._declared[key]

    def _summand(self, monomial: Monomial, coefficient: int) -> str:
        if not monomial:
            return _numeral(coefficient)
        if self._abstracts_products and len(monomial) > 1:
            return f"(* {_numeral(coefficient)} {self._product_name(monomial)})"
        return f"(* {_numeral(coefficient)} {' '.join(map(name_of, monomial))})"

    def _product_name(self, monomial: Monomial) -> str:
        if monomial not in self._declared:
            self._declared[monomial] = f"m{len(self._declared)}"
            self._declare_integer(self._declared[monomial], polynomial([(monomial, 1)]).range)
        return self._declared[monomial]
