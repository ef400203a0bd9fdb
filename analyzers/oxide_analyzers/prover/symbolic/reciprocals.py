"""Recognise a division by a constant, which a compiler writes as a multiplication by its reciprocal and a shift."""

from typing import NamedTuple

from oxide_analyzers.prover.smt.arithmetic import floor_divide, modulo
from oxide_analyzers.prover.smt.expressions import Expr, FloorDivExpr


class ScaledProduct(NamedTuple):
    """`value * multiplier >> shift`, with no bits lost at the top."""

    value: Expr
    multiplier: int
    shift: int

    def shifted(self, count: int) -> "ScaledProduct":
        return self._replace(shift=self.shift + count)

    def as_quotient(self) -> Expr | None:
        """None unless the reciprocal's error is too small to change the result for any of the values."""
        scale = 1 << self.shift
        divisor = -(-scale // self.multiplier)
        error = self.multiplier * divisor - scale
        low, high = self.value.range
        if error == 0 or low < 0 or error * high >= scale:
            return None
        return floor_divide(self.value, divisor)


def with_remainders(value: Expr) -> Expr:
    """Writes `x - x / 3 * 3` as `x % 3`, whose range is plain. A power of two is never compiled that way."""
    for monomial, coefficient in value.summands:
        match monomial:
            case (FloorDivExpr(dividend=dividend, divisor=divisor) as quotient,):
                if coefficient % divisor or divisor.bit_count() == 1:
                    continue
                multiple = dividend - modulo(dividend, divisor)
                rewritten = value + (multiple - quotient * divisor) * (coefficient // divisor)
                if _term_count(rewritten) < _term_count(value):
                    return rewritten
    return value


def _term_count(value: Expr) -> int:
    return sum(1 for monomial, _ in value.summands if monomial)
