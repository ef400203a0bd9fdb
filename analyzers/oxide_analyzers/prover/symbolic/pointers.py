"""Find the base pointer in an address, which is a sum of that pointer and an offset."""

from collections.abc import Container, Iterator
from typing import NamedTuple

from oxide_analyzers.prover.smt.expressions import Expr, IfExpr, Taint, VariableExpr
from oxide_analyzers.prover.smt.logic import TRUE, all_of, negate


class PointerCase(NamedTuple):
    """Where the condition holds, the address is the base plus the offset."""

    condition: Expr
    base: Expr | None
    """None if the address has no one base, as when it was loaded from memory."""
    offset: Expr


def base_candidates(address: Expr) -> list[Expr]:
    """The summands that may be a base pointer, or a choice between such."""
    candidates: list[Expr] = []
    for summand in address.summands:
        match summand:
            case ((VariableExpr() | IfExpr() as atom,), 1) if Taint.POINTER in atom.taints:
                candidates.append(atom)
    return candidates


def is_surely_pointer(candidate: Expr) -> bool:
    """A pointer is never null. A 64-bit parameter of untyped PTX may be, and may as well be an integer."""
    return candidate.range.low > 0


def pointer_cases(address: Expr, known_bases: Container[Expr], condition: Expr = TRUE) -> Iterator[PointerCase]:
    """One for each buffer that the address may point into. `known_bases` have been used as pointers before."""
    candidates = base_candidates(address)
    choices = [candidate for candidate in candidates if isinstance(candidate, IfExpr)]
    variables = [candidate for candidate in candidates if isinstance(candidate, VariableExpr)]
    bases = [variable for variable in variables if variable in known_bases or is_surely_pointer(variable)]
    if not bases and not choices:
        bases = variables
    if len(bases) == 1:
        yield PointerCase(condition, bases[0], address - bases[0])
    elif choices:
        choice = choices[0]
        arms = ((choice.condition, choice.if_true), (negate(choice.condition), choice.if_false))
        for test, arm in arms:
            yield from pointer_cases(address - choice + arm, known_bases, all_of(condition, test))
    else:
        yield PointerCase(condition, None, address)
