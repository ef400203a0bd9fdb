"""Values for the host's unknowns that are near a guess, and that the host can have at a launch."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.evaluation import Evaluation
from oxide_analyzers.flow.terms import Op, Term

_MAX_CANDIDATES = 512
_CACHED_SAMPLES = 256


def nearest_allowed(guess: Mapping[Term, int], conditions: Sequence[Term]) -> dict[Term, int] | None:
    """Meets each condition in turn by changing one unknown. None if no such change keeps the earlier ones too."""
    if not conditions:
        return dict(guess)
    in_conditions = set(terms.subterms(*conditions))
    limited = tuple((unknown, value) for unknown, value in guess.items() if unknown in in_conditions)
    sample = _nearest_allowed(limited, tuple(conditions))
    return None if sample is None else {**guess, **sample}


@lru_cache(maxsize=_CACHED_SAMPLES)  # the launches of one function have much the same conditions
def _nearest_allowed(guess: tuple[tuple[Term, int], ...], conditions: tuple[Term, ...]) -> Mapping[Term, int] | None:
    sample = dict(guess)
    host = Evaluation.on_host(guess)
    for index, condition in enumerate(conditions):
        if _holds(host, condition):
            continue
        change = _single_change(sample, host, conditions[: index + 1], conditions)
        if change is None:
            return None
        unknown, value = change
        sample[unknown] = value
        host = Evaluation.on_host(sample.items())
    return sample


def _holds(host: Evaluation, condition: Term) -> NDArray[np.bool_]:
    values = host.value(condition)
    return np.asarray((values != 0) & ~np.isnan(values))


def _single_change(
    sample: Mapping[Term, int], host: Evaluation, to_meet: Sequence[Term], conditions: Sequence[Term]
) -> tuple[Term, int] | None:
    """The last condition to meet is broken. A loop's counter is changed before the sizes that it depends on."""
    unknowns = [term for term in terms.subterms(to_meet[-1]) if term in sample]
    unknowns.sort(key=lambda unknown: (unknown.label is terms.OpaqueKind.ITERATION, unknown.serial), reverse=True)
    landmarks = _landmarks(host, conditions)
    for unknown in unknowns:
        candidates = _values_to_try(sample[unknown], landmarks)
        with_candidates = Evaluation.on_host(sample.items())
        with_candidates.try_all(unknown, candidates)
        are_allowed = np.ones(len(candidates), np.bool_)
        for condition in reversed(to_meet):
            if are_allowed.any():
                are_allowed &= _holds(with_candidates, condition)
        if are_allowed.any():
            return unknown, candidates[are_allowed.argmax()]
    return None


def _landmarks(host: Evaluation, conditions: Sequence[Term]) -> set[int]:
    """The numbers in some conditions, and their quotients. A value that meets them is likely to be near one."""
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
