"""Ask z3.

A proof takes each product of unknowns for an unknown of its own, with the few facts that row-major indexing needs.
That is linear, so z3 decides it quickly. The real products are used where that fails, and to find examples.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

import z3

from oxide_analyzers.prover import loops, terms
from oxide_analyzers.prover.terms import FALSE, ZERO, Monomial, Term

_MAX_COFACTORS = 8


class Example:
    def __init__(self, model: z3.ModelRef, formula: Sequence[Term]) -> None:
        self._model, self.terms = model, formula

    def value(self, term: Term) -> int:
        """Of an atom. One that the formula lacks is as near zero as it can be."""
        found = self._model[z3.Int(f"t{term.serial}")] if term.value is None else None
        return min(max(0, term.whole[0]), term.whole[1]) if found is None else int(found.as_long())

    def total(self, term: Term) -> int:
        result = 0
        for factors, weight in terms.monomials(term):
            for factor in factors:
                weight *= self.value(factor)
            result += weight
        return result


def is_impossible(condition: Term, milliseconds: int) -> bool:
    if condition.value is not None:
        return condition is FALSE
    formula = _with_lemmas(condition)
    answer = _solve(formula, milliseconds, is_linear=True)[0]
    if answer == z3.sat and any(len(f) > 1 for t in formula if t.op == "sum" for f, _ in t.args):
        answer = _solve(formula, milliseconds // 4, is_linear=False)[0]
    return bool(answer == z3.unsat)


def example(condition: Term, milliseconds: int) -> Example | None:
    if condition is FALSE:
        return None
    formula = _with_lemmas(condition)
    answer, solver = _solve(formula, milliseconds, is_linear=False)
    return Example(solver.model(), formula) if answer == z3.sat else None


def _solve(formula: Sequence[Term], milliseconds: int, is_linear: bool) -> tuple[z3.CheckSatResult, z3.Solver]:
    solver = z3.SimpleSolver()
    solver.set("timeout", max(milliseconds, 1))
    solver.from_string("\n".join(_Script(is_linear).lines(formula)))
    return solver.check(), solver


def _with_lemmas(condition: Term) -> list[Term]:
    """All its subterms, and last the condition together with what is known of them."""
    facts, seen = [condition], set[Term]()
    while fresh := [one for one in terms.subterms(*facts) if one not in seen]:
        seen.update(fresh)
        facts += (fact for one in fresh if one.op in ("quotient", "remainder") for fact in _division(one))
    every = terms.in_order(seen)
    return list(terms.subterms(terms.both(*facts, *_growing(every), *_products(every))))


def _division(one: Term) -> Iterator[Term]:
    a, b = one.args
    whole, rest = terms.quotient(a, b), terms.remainder(a, b)
    yield terms.either(
        terms.at_most(b, 0), terms.less(a, 0), terms.both(terms.equal(whole * b + rest, a), terms.less(rest, b))
    )


def _growing(every: Sequence[Term]) -> Iterator[Term]:
    kinds = defaultdict(list)
    for one in filter(loops.is_growth, every):
        kinds[one.args[0]].append(one)
        yield terms.either(terms.less(0, one.args[1]), terms.equal(one, 0))
    for a, b in (pair for some in kinds.values() for pair in itertools.permutations(some, 2)):
        is_later = terms.both(terms.at_most(a.args[1], b.args[1]), *map(terms.equal, a.args[2:], b.args[2:]))
        yield terms.either(terms.negated(is_later), terms.at_most(a, b))


def _products(every: Sequence[Term]) -> Iterator[Term]:
    """Where a sum has `n * q` in it, and `q` is not zero, that part is at least `n` away from zero."""
    cofactors: dict[Term, dict[Term, None]] = defaultdict(dict)
    waiting = [one for one in every if one.op == "sum"]
    for one in waiting:
        for n in {factor: None for factors, _ in terms.monomials(one) if len(factors) > 1 for factor in factors}:
            q = terms.total((_without(factors, n), weight) for factors, weight in terms.monomials(one) if n in factors)
            q = _primitive(q - terms.constant_part(q))
            if q not in cofactors[n]:
                cofactors[n][q] = None
                waiting.append(q)
    for n, known in cofactors.items():
        pairs = itertools.combinations(list(known)[:_MAX_COFACTORS], 2) if not n.leaves else ()
        for q in dict.fromkeys([*known, *(_primitive(a - b) for a, b in pairs)]):
            for sign in (1, -1)[: 1 + (n.whole[0] < 0)] if q is not ZERO else ():
                size, product = n * sign, n * q * sign
                above = terms.both(terms.at_most(1, q), terms.at_most(size, product))
                below = terms.both(terms.at_most(q, -1), terms.at_most(product, ZERO - size))
                yield terms.either(
                    terms.less(size, 0), above, below, terms.both(terms.equal(q, 0), terms.equal(product, 0))
                )


def _without(factors: Monomial, factor: Term) -> Monomial:
    at = factors.index(factor)
    return factors[:at] + factors[at + 1 :]


def _primitive(term: Term) -> Term:
    parts = terms.monomials(term)
    return terms.scaled_down(term, terms.content(term) * (-1 if parts and parts[-1][1] < 0 else 1))


def _number(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


class _Script:
    """SMT-LIB, which z3 reads faster than Python can call it."""

    def __init__(self, is_linear: bool) -> None:
        self._is_linear = is_linear
        self._declared: dict[object, str] = {}
        self._lines: list[str] = []

    def lines(self, formula: Sequence[Term]) -> list[str]:
        for term in formula:
            name, parts = f"t{term.serial}", [f"t{one.serial}" for one in term.inputs] if term.op != "sum" else []
            if term.op in ("all", "not", "le", "eq"):
                body = {"all": "(and true {})", "not": "(not {})", "le": "(<= {} 0)", "eq": "(= {} 0)"}[term.op]
                self._lines.append(f"(define-fun {name} () Bool {body.format(' '.join(parts))})")
            elif term.op == "sum":
                self._lines.append(
                    f"(define-fun {name} () Int (+ 0 {' '.join(self._monomial(*one) for one in term.args)} 0))"
                )
            else:
                self._bounded(name, term.whole)
                if meaning := self._meaning(term, parts):
                    self._lines.append(f"(assert (= {name} {meaning}))")
        return [*self._lines, f"(assert t{formula[-1].serial})"]

    def _bounded(self, name: str, ends: tuple[int, int]) -> None:
        self._lines.append(f"(declare-const {name} Int)(assert (<= {_number(ends[0])} {name} {_number(ends[1])}))")

    def _meaning(self, term: Term, parts: list[str]) -> str | None:
        if term.op in ("div", "mod"):
            return f"({term.op} {parts[0]} {term.args[1]})"
        if term.op in ("if", "min"):
            return f"(ite {' '.join(parts)})" if term.op == "if" else "(ite (<= {0} {1}) {0} {1})".format(*parts)
        if term.op == "variable" or not parts:
            return None
        kind = (term.args[0] if term.op == "apply" else term.op, len(parts))
        if kind not in self._declared:
            self._declared[kind] = f"f{len(self._declared)}"
            self._lines.append(f"(declare-fun {self._declared[kind]} ({'Int ' * len(parts)}) Int)")
        return f"({self._declared[kind]} {' '.join(parts)})"

    def _monomial(self, factors: Monomial, weight: int) -> str:
        names = " ".join(f"t{factor.serial}" for factor in factors)
        if self._is_linear and len(factors) > 1:
            if factors not in self._declared:
                self._declared[factors] = f"m{len(self._declared)}"
                self._bounded(self._declared[factors], terms.total([(factors, 1)]).whole)
            names = self._declared[factors]
        return f"(* {_number(weight)} {names})" if factors else _number(weight)
