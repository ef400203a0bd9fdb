"""Change default sizes so that they meet a kernel's `requires` clauses and assertions."""

from collections.abc import Collection, Iterator

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.terms import Op, Term
from oxide_analyzers.flow.trace import Trace
from oxide_lsp.launch.sizes import MAX_DEFAULT_ELEMENTS, LaunchSizes, argument_symbols, name_of


def satisfy(trace: Trace, sizes: LaunchSizes, fixed_names: Collection[str]) -> LaunchSizes:
    """Meets each precondition in turn by changing one size, if that is enough and breaks no earlier one.

    The sizes in `fixed_names` are the user's, and are never changed.
    """
    preconditions = _preconditions(trace)
    for index, precondition in enumerate(preconditions):
        if sizes.evaluate(precondition) != 0:  # it holds, or these sizes do not decide it
            continue
        met_before = [earlier for earlier in preconditions[:index] if sizes.evaluate(earlier) == 1]
        for changed in _single_changes(sizes, precondition, fixed_names):
            if all(changed.evaluate(condition) == 1 for condition in (precondition, *met_before)):
                sizes = changed
                break
    return sizes


def _preconditions(trace: Trace) -> list[Term]:
    clauses = [clause.holds for clause in trace.contract.requires]
    return [conjunct for condition in (*clauses, *trace.requirements) for conjunct in terms.conjuncts(condition)]


def _single_changes(sizes: LaunchSizes, condition: Term, fixed_names: Collection[str]) -> Iterator[LaunchSizes]:
    """Sizes in which one symbol of a condition has another value. Lengths are changed before integers."""
    landmarks = _numbers_in(condition, sizes)
    symbols = sorted(argument_symbols(condition), key=lambda symbol: (symbol.op is not Op.LENGTH, name_of(symbol)))
    for symbol in symbols:
        if name_of(symbol) not in fixed_names:
            for value in _values_to_try(sizes.value_of(symbol), landmarks):
                yield sizes.with_numbers({name_of(symbol): value})


def _numbers_in(condition: Term, sizes: LaunchSizes) -> set[int]:
    """The magnitudes of a condition's subterms and coefficients. A size that meets it is likely to be near one."""
    subterms = list(terms.subterms(condition))
    values = {abs(value) for term in subterms if (value := sizes.evaluate(term))}
    sums = [term for term in subterms if term.op is Op.SUM]
    values |= {abs(coefficient) for term in sums for _, coefficient in terms.monomials(term)}
    return values


def _values_to_try(current: int, landmarks: Collection[int]) -> list[int]:
    """The nearest come first, and 0 and 1 last, since those often leave a kernel nothing to do."""
    values: set[int] = set()
    for landmark in landmarks:
        next_multiple = current + -current % landmark
        values.update((landmark, landmark + 1, landmark - 1, current + landmark, next_multiple))
    allowed = [value for value in values if value <= MAX_DEFAULT_ELEMENTS]
    return sorted(allowed, key=lambda value: (value < 2, abs(value - current)))
