"""Where the host's integers need more care than a kernel's, since a proof takes its facts from them."""

import math
from collections.abc import Mapping

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.interpreter import arithmetic
from oxide_analyzers.flow.terms import ONE, ZERO, Op, Term
from oxide_analyzers.flow.values import OptionValue
from oxide_analyzers.model import primitives
from oxide_analyzers.syntax.nodes import INTEGER_TYPES

# No buffer is as long as two to this power.
_MAX_EXPONENT = 44
_WIDE_BITS = 32
_MAY_LEAVE_THE_RANGE = ("wrapping_add", "wrapping_sub", "wrapping_mul", "wrapping_shl")


def method(value: Term, name: str, arguments: list[Term], types: Mapping[Term, str]) -> Term | None:
    """None for one that means the same as in a kernel."""
    if all(operand.value is not None for operand in (value, *arguments)):
        return None
    if name in ("rem_euclid", "div_euclid") and isinstance(result := arithmetic.method(value, name, arguments), Term):
        return rounded_down(result, types)
    if name in _MAY_LEAVE_THE_RANGE:  # whoever writes this expects it to wrap, and we lack the type
        return terms.opaque(name, value, *arguments)
    if name == "is_power_of_two":
        return any_of(value, [terms.const(1 << bit) for bit in range(primitives.bits_of("u64"))])
    if name == "next_power_of_two":
        return _next_power_of_two(value)
    return None


def rounded_down(result: Term, types: Mapping[Term, str]) -> Term:
    """A quotient or a remainder that rounds down, as `>>` and `&` do. A plain one may round a negative number up."""
    if result.op not in (Op.DIV, Op.REM) or not _may_be_negative(result.inputs[0], types):
        return result
    dividend, divisor = result.inputs
    remainder = terms.binary(Op.REM, terms.binary(Op.REM, dividend, divisor) + divisor, divisor)
    return remainder if result.op is Op.REM else terms.binary(Op.DIV, dividend - remainder, divisor)


def try_from(value: Term, target_type: str) -> OptionValue:
    """No size is too large for a type of 32 bits or more, which the proofs of a launch list as an assumption."""
    least, greatest = primitives.range_of(target_type)
    fits = terms.negate(terms.less(value, terms.const(least)))
    if value.value is not None or primitives.bits_of(target_type) < _WIDE_BITS:
        fits = terms.both(fits, terms.less(value, terms.const(greatest + 1)))
    return OptionValue(fits, value)


def any_of(value: Term, options: list[Term]) -> Term:
    """Whether a number is one of these."""
    is_none = terms.both(*[terms.negate(terms.equal(value, option)) for option in options])
    return terms.negate(is_none)


def _next_power_of_two(value: Term) -> Term:
    """It starts at 1, and doubles for each power of two that is less than the value."""
    result = ONE
    for bit in range(_MAX_EXPONENT):
        power = terms.const(1 << bit)
        result += terms.less(power, value) * power
    return result


def cast(value: Term, target_type: str, types: Mapping[Term, str]) -> Term:
    """`value as target_type`. It wraps wherever the source shows a sign or a large number that the type cannot hold."""
    if target_type not in INTEGER_TYPES or value.is_boolean or value.value is not None:
        return arithmetic.cast(value, target_type)
    least, greatest = primitives.range_of(target_type)
    modulus = greatest - least + 1
    if value.op is Op.IF and all(arm.value is not None for arm in value.inputs[1:]):
        condition, then, otherwise = value.inputs
        return terms.if_then_else(condition, cast(then, target_type, types), cast(otherwise, target_type, types))
    if least == 0 and _may_be_negative(value, types):
        value = terms.if_then_else(terms.less(value, ZERO), value + modulus, value)
    elif _written_magnitude(value, {}) > greatest:
        return terms.binary(Op.REM, value - least, terms.const(modulus)) + least
    return arithmetic.cast(value, target_type)


def _may_be_negative(value: Term, types: Mapping[Term, str]) -> bool:
    """Whether it comes from an unknown of a signed type, or is a choice with a negative arm."""
    if value.op is Op.IF and any(arm.value is not None and arm.value < 0 for arm in value.inputs[1:]):
        return True
    return any(primitives.is_signed(types.get(unknown, "")) for unknown in terms.leaves(value))


def _written_magnitude(term: Term, known: dict[Term, int]) -> int:
    """How large its constants alone can make it, with 1 for each unknown."""
    if term.value is not None:
        return abs(term.value)
    if term in known:
        return known[term]
    magnitude = 1
    if term.op is Op.SUM:
        magnitude = 0
        for factors, coefficient in terms.monomials(term):
            if not any(factor.is_boolean for factor in factors):  # such a summand depends on how large an unknown is
                magnitude += abs(coefficient) * math.prod(_written_magnitude(factor, known) for factor in factors)
    elif term.op is Op.IF:
        magnitude = max(_written_magnitude(arm, known) for arm in term.inputs[1:])
    elif term.op is Op.CARRIED:
        magnitude = _written_magnitude(term.loop.initial[term], known)
    known[term] = magnitude
    return magnitude
