"""The words for an index that overflows, and for the limits within which none does."""

from collections.abc import Iterable

from oxide_analyzers.prover.verdicts import (
    CounterLimit,
    ExpressionLimit,
    NaturalInput,
    OverflowLimit,
    SizeLimit,
    SizeTerm,
    Wraparound,
)

_MAX_LIMITS_IN_LENS = 2
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


def describe_limit(limit: OverflowLimit) -> str:
    """A clause that can follow "while"."""
    match limit:
        case SizeLimit():
            total = " + ".join(map(_product, limit.terms))
            return f"`{total}` < {_power_of_two(limit.bits)}"
        case NaturalInput():
            return f"`{limit.name}` ≥ 0"
        case ExpressionLimit(expression=None):
            return f"each index is below {_power_of_two(limit.bits)}"
        case ExpressionLimit():
            return f"`{limit.expression}` < {_power_of_two(limit.bits)}"
        case CounterLimit():
            counter = f"`{limit.name}`" if limit.name else "dynamic shared memory"
            return f"the counter in {counter} is below {_power_of_two(limit.bits)}"


def limits_in_lens(limits: Iterable[OverflowLimit]) -> str:
    """What follows "proved". Hover has them all."""
    clauses = list(dict.fromkeys(describe_limit(limit).replace("`", "") for limit in limits))
    if not clauses:
        return ""
    text = f" while {' and '.join(clauses[:_MAX_LIMITS_IN_LENS])}"
    return text if len(clauses) <= _MAX_LIMITS_IN_LENS else f"{text} and …"


def describe_wraparound(wraparound: Wraparound) -> str:
    """What overflows, and the cure."""
    wider_bits = 2 * wraparound.bits
    culprit = " or ".join(f"`{expression}`" for expression in wraparound.expressions)
    if not culprit or wraparound.is_signed is None:
        overflow = f"{culprit or 'the index'} reaches {wraparound.true_value}, which overflows {wraparound.bits} bits"
        wider_type = f"`u{wider_bits}` or `i{wider_bits}`" if culprit else f"{wider_bits} bits"
        return f"{overflow}: compute it in {wider_type}"
    letter = "i" if wraparound.is_signed else "u"
    overflow = f"{culprit} overflows `{letter}{wraparound.bits}`"
    return f"{overflow}, by reaching {wraparound.true_value}: compute it in `{letter}{wider_bits}`"


def _product(term: SizeTerm) -> str:
    factors = list(term.sizes)
    if term.coefficient != 1 or not factors:
        factors.append(str(term.coefficient))
    return " * ".join(factors)


def _power_of_two(exponent: int) -> str:
    return "2" + str(exponent).translate(_SUPERSCRIPTS)
