"""The operators of terms, on the values of many threads at once.

Values are float64, which holds every index exactly and has NaN for *unknown*. Conditions are 1, 0 or NaN.
"""

from collections.abc import Callable
from functools import reduce

import numpy as np

from oxide_analyzers.flow.sampled_threads import ThreadValues
from oxide_analyzers.flow.terms import Op

UNKNOWN = np.float64("nan")
MAX_EXACT = 2.0**53
"""Every integer below this is a float64."""
MAX_UNWRAPPED = 2.0**32
"""Terms have no width, so from here on, and below 0, the real code may have wrapped."""

_MAX_SHIFT = 32


def unless_wrapped(values: ThreadValues) -> ThreadValues:
    """The values, with unknown for those that the real code may have wrapped."""
    if values.min() >= 0 and values.max() < MAX_UNWRAPPED:
        return values
    return np.where((values >= 0) & (values < MAX_UNWRAPPED), values, UNKNOWN)


def conjunction(left: ThreadValues, right: ThreadValues) -> ThreadValues:
    """It is false where either side is, even if the other is unknown."""
    product = left * right
    has_unknown = np.isnan(product.sum())
    return np.where((left == 0) | (right == 0), 0.0, product) if has_unknown else product


def _conjunction_of_all(*conditions: ThreadValues) -> ThreadValues:
    return reduce(conjunction, conditions)


def select(condition: ThreadValues, then: ThreadValues, otherwise: ThreadValues) -> ThreadValues:
    """Where the condition is unknown, the result is known only if both sides agree."""
    unless_true = np.where((condition == 0) | (then == otherwise), otherwise, UNKNOWN)
    return np.where(condition == 1, then, unless_true)


def _divide(dividend: ThreadValues, divisor: ThreadValues) -> ThreadValues:
    if not divisor.all():
        divisor = np.where(divisor == 0, UNKNOWN, divisor)
    return np.floor(dividend / divisor)


def _power_of_two(shift: ThreadValues) -> ThreadValues:
    return np.where(shift < _MAX_SHIFT, 2 ** np.minimum(shift, _MAX_SHIFT), UNKNOWN)


def _bitwise(function: np.ufunc) -> Callable[[ThreadValues, ThreadValues], ThreadValues]:
    def apply(left: ThreadValues, right: ThreadValues) -> ThreadValues:
        is_known = (left < MAX_EXACT) & (right < MAX_EXACT)
        left_bits = np.where(is_known, left, 0).astype(np.int64)
        right_bits = np.where(is_known, right, 0).astype(np.int64)
        return np.where(is_known, function(left_bits, right_bits), UNKNOWN)

    return apply


def _comparison(function: np.ufunc) -> Callable[[ThreadValues, ThreadValues], ThreadValues]:
    def apply(left: ThreadValues, right: ThreadValues) -> ThreadValues:
        zero_or_unknown = (left - right) * 0
        result: ThreadValues = function(left, right) + zero_or_unknown
        return result

    return apply


ON_INTEGERS: dict[Op, Callable[[ThreadValues, ThreadValues], ThreadValues]] = {
    Op.DIV: _divide,
    Op.REM: lambda dividend, divisor: dividend - _divide(dividend, divisor) * divisor,
    Op.SHL: lambda value, shift: value * _power_of_two(shift),
    Op.SHR: lambda value, shift: np.floor(value / _power_of_two(shift)),
    Op.AND: _bitwise(np.bitwise_and),
    Op.OR: _bitwise(np.bitwise_or),
    Op.XOR: _bitwise(np.bitwise_xor),
    Op.MIN: np.minimum,
    Op.MAX: np.maximum,
    Op.LESS: _comparison(np.less),
    Op.EQUAL: _comparison(np.equal),
}
"""These are right only for operands that have not wrapped."""

ON_CONDITIONS: dict[Op, Callable[..., ThreadValues]] = {
    Op.NOT: lambda condition: 1 - condition,
    Op.ALL: _conjunction_of_all,
}
