"""Values for the host's unknowns that are near a guess, and that the host can have at a launch."""

import math
from collections.abc import Iterator, Mapping, Sequence

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.evaluation import Evaluation
from oxide_analyzers.flow.terms import Op, Term

_MAX_CANDIDATES = 48


def nearest_allowed(guess: Mapping[Term, int], conditions: Sequence[Term]) -> dict[Term, int] | None:
    """Meets each condition in turn by changing one unknown. None if no such change keeps the earlier ones too."""
    sample = dict(guess)
    for index, condition in enumerate(conditions):
        if _all_hold(sample, [condition]):
            continue
        so_far = conditions[: index + 1]
        changes = _single_changes(sample, condition, conditions)
        changed = next((change for change in changes if _all_hold(change, so_far)), None)
        if changed is None:
            return None
        sample = changed
    return sample


def _all_hold(sample: Mapping[Term, int], conditions: Sequence[Term]) -> bool:
    host = Evaluation.on_host(sample.items())
    results = (float(host.value(condition)) for condition in reversed(conditions))
    return all(result != 0 and not math.isnan(result) for result in results)


def _single_changes(sample: dict[Term, int], broken: Term, conditions: Sequence[Term]) -> Iterator[dict[Term, int]]:
    """The latest unknown is changed first, since a loop's counter depends on the sizes, and not they on it."""
    unknowns = [term for term in terms.subterms(broken) if term in sample]
    unknowns.sort(key=lambda unknown: (unknown.label is terms.OpaqueKind.ITERATION, unknown.serial), reverse=True)
    for unknown in unknowns:
        about_it = [condition for condition in conditions if unknown in terms.subterms(condition)]
        for value in _values_to_try(sample[unknown], _landmarks(sample, about_it)):
            yield sample | {unknown: value}


def _landmarks(sample: Mapping[Term, int], conditions: Sequence[Term]) -> set[int]:
    """The numbers in some conditions, and their quotients. A value that meets them is likely to be near one."""
    host = Evaluation.on_host(sample.items())
    numbers = set()
    coefficients = {1}
    for term in terms.subterms(*conditions):
        value = float(host.value(term))
        if math.isfinite(value):
            numbers.add(abs(int(value)))
        if term.op is Op.SUM:
            coefficients.update(abs(coefficient) for _, coefficient in terms.monomials(term))
    return {number // coefficient for number in numbers | coefficients for coefficient in coefficients} - {0}


def _values_to_try(current: int, landmarks: set[int]) -> list[int]:
    """The nearest come first, and 1 and 0 last."""
    values: set[int] = set()
    for landmark in landmarks:
        next_multiple = current + -current % landmark
        values.update((landmark - 1, landmark, landmark + 1, next_multiple, next_multiple - landmark))
    nearest = sorted(values - {0, 1, current}, key=lambda value: (abs(value - current), value))
    return [*nearest[:_MAX_CANDIDATES], 1, 0]
