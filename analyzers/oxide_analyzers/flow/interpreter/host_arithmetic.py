"""Where the host's integers need more care than a kernel's, since a proof takes its facts from them."""

from collections.abc import Mapping

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.terms import ONE, ZERO, Term
from oxide_analyzers.model import primitives
from oxide_analyzers.syntax.nodes import INTEGER_TYPES

# No buffer is as long as two to this power.
_MAX_EXPONENT = 44
_MAY_LEAVE_THE_RANGE = ("wrapping_add", "wrapping_sub", "wrapping_mul", "wrapping_shl")


def method(value: Term, name: str, arguments: list[Term]) -> Term | None:
    """None for one that means the same as in a kernel."""
    if all(operand.value is not None for operand in (value, *arguments)):
        return None
    if name in _MAY_LEAVE_THE_RANGE:  # whoever writes this expects it to wrap, and we lack the type
        return terms.opaque(name, value, *arguments)
    if name == "is_power_of_two":
        return any_of(value, [terms.const(1 << bit) for bit in range(primitives.bits_of("u64"))])
    if name == "next_power_of_two":
        return _next_power_of_two(value)
    return None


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


def with_sign_lost(value: Term, target_type: str, types: Mapping[Term, str]) -> Term:
    """A value as a cast to an unsigned type leaves it, if it comes from an unknown of a signed one."""
    if target_type not in INTEGER_TYPES or primitives.is_signed(target_type) or value.is_boolean:
        return value
    if not any(primitives.is_signed(types.get(unknown, "")) for unknown in terms.leaves(value)):
        return value
    return terms.if_then_else(terms.less(value, ZERO), value + (1 << primitives.bits_of(target_type)), value)
