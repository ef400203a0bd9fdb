"""What integer instructions mean on terms.

A register holds any term that is equal to it modulo its width, so sums and products are exact. It is brought
into range only where it is compared, divided or widened.
"""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from oxide_analyzers.prover import terms
from oxide_analyzers.prover.terms import ONE, ZERO, Range, Term, Trait
from oxide_analyzers.ptx.datatypes import type_bytes
from oxide_analyzers.ptx.formulas import Formula
from oxide_analyzers.ptx.integer_arithmetic import UNSIGNED_COMPARISONS
from oxide_analyzers.ptx.modifiers import Mnemonic, parse_mnemonic

_MAX_MONOMIALS, _MAX_DEGREE, _MAX_BITS_APART = 64, 5, 12


def bits_of(kind: str) -> int:
    return 1 if kind == "pred" else type_bytes(kind) * 8


def range_of(kind: str) -> Range:
    size = 2 ** bits_of(kind)
    return (-size // 2, size // 2 - 1) if kind[0] in "si" else (0, size - 1)


def flag(condition: Term) -> Term:
    return terms.choose(condition, ONE, ZERO)


def holds(value: Term) -> Term:
    return terms.negated(terms.equal(value, 0))


def reduced(value: Term, bits: int) -> Term:
    """With the smallest weights that are the same modulo the width."""
    half = 2 ** (bits - 1)
    if bits == 1 or all(-half <= weight < half for _, weight in terms.monomials(value)):
        return value
    return terms.total((factors, (weight + half) % (2 * half) - half) for factors, weight in terms.monomials(value))


def pointers_in(value: Term) -> list[Term]:
    found = (factors[0] for factors, weight in terms.monomials(value) if weight == 1 and len(factors) == 1)
    return [atom for atom in found if atom.traits & Trait.POINTER and atom.op in ("variable", "if")]


class Words:
    def __init__(self) -> None:
        self.assumes_no_overflow = False
        self._names = itertools.count()

    def unknown(self, leaves: frozenset[Term], kind: str, traits: int = 0) -> Term:
        """A value of which we know only what it depends on."""
        return terms.applied(f"unknown{next(self._names)}", terms.in_order(leaves), range_of(kind), traits=traits)

    def read(self, value: Term, kind: str) -> Term:
        """As a number of that type. A sum that overflows only when sizes are large is assumed not to."""
        (low, high), bits = range_of(kind), bits_of(kind)
        if low <= value.whole[0] and value.whole[1] <= high:
            return value
        value, size = reduced(value, bits), 1 << bits
        if value.whole[0] - low >> bits == value.whole[1] - low >> bits:
            return value - (value.whole[0] - low >> bits << bits)
        is_number = value.op != "sum"
        least, most = value.whole if is_number else value.small
        if least < low - size // 2 or most > high + size // 2 or (most > high and least < low):
            return terms.modulo(value - low, size) + low
        self.assumes_no_overflow |= not is_number and (
            value.whole[1] > high >= most or value.whole[0] < min(low, -size // 2)
        )
        if least < low or (low == 0 and value.whole[0] < 0):
            return value + flag(terms.less(value, low)) * size
        return value - flag(terms.less(high, value)) * size if most > high else value

    def compute(self, form: Mnemonic, formula: Formula, operands: Sequence[Term]) -> Term:
        """The result of an arithmetic instruction."""
        kind = formula.result_type
        if all(value.value is not None for value in operands) and not {"approx", "full"} & set(form.flags):
            pairs = zip(operands, formula.source_types, strict=True)
            given = (np.array([(v.value or 0) % 2**64], np.uint64).astype(k.dtype) for v, k in pairs)
            with np.errstate(all="ignore"):
                return terms.const(int(formula.compute(*given)[0]))
        is_exact = form.opcode in ("mov", "selp") or not any(datatype.is_float for datatype in form.types)
        found = _ROWS[form.opcode](self, form, *operands) if is_exact and form.opcode in _ROWS else None
        parts = terms.monomials(found) if found else ()
        if found and len(parts) <= _MAX_MONOMIALS and all(len(factors) <= _MAX_DEGREE for factors, _ in parts):
            return found if form.opcode == "cvt" else reduced(found, bits_of(kind))
        counted = {"popc": (0, 64), "clz": (0, 64)}.get(form.opcode)
        return self.opaque(str(form), operands, counted or range_of(kind), Trait.VAGUE * is_exact)

    def opaque(self, name: str, operands: Sequence[Term], whole: Range, traits: int = 0) -> Term:
        """A long chain of these is only its variables, which keeps formulas small."""
        inner = (one for operand in operands if operand.op == "apply" for one in operand.inputs if one.op == "apply")
        if any(deepest.op == "apply" for one in inner for deepest in one.inputs):
            leaves = frozenset[Term]().union(*(one.leaves for one in operands))
            traits |= sum({one.traits & Trait.DATA for one in operands}) | sum(
                {one.traits & Trait.VAGUE for one in operands}
            )
            return terms.applied(f"unknown{next(self._names)}", terms.in_order(leaves), whole, traits=traits)
        return terms.applied(name, operands, whole, traits=traits)

    def anded(self, a: Term, b: Term, kind: str) -> Term | None:
        bits = bits_of(kind)
        a, b = (b, a) if a.value is not None else (a, b)
        if b.value is not None:
            mask, result = b.value % 2**bits, ZERO
            edges = [at for at in range(bits + 1) if (mask >> at ^ mask << 1 >> at) & 1]
            for start, end in zip(edges[::2], edges[1::2], strict=True):
                # A mask of nearly all the bits only says that the number is not negative, and is not too large.
                is_loose = end >= 24 and a.small[0] >= 0 and a.small[1] < 2**end
                self.assumes_no_overflow |= is_loose and a.whole[1] >= 2**end
                top = a if end == bits or (is_loose and a.whole[0] >= 0) else terms.modulo(a, 2**end)
                result += terms.divided(top, 2**start) * 2**start
            return result
        for x, y in ((a, b), (b, a)):
            lowest = terms.content(x) & -terms.content(x)
            if y.whole[0] >= 0 and lowest > (y.small if lowest >= 2**24 else y.whole)[1]:
                self.assumes_no_overflow |= lowest <= y.whole[1]
                return ZERO
        narrow = min((one for one in (a, b) if one.whole[0] >= 0), key=lambda one: one.whole[1], default=None)
        if narrow is not None and narrow.whole[1] < 2**_MAX_BITS_APART:
            each = (
                [holds(terms.modulo(terms.divided(x, 2**at), 2)) for x in (a, b)]
                for at in range(narrow.whole[1].bit_length())
            )
            return sum((flag(terms.both(*pair)) * 2**at for at, pair in enumerate(each)), ZERO)
        for x, y in ((a, b), (b, a)):
            if (below := y + 1).op == "apply" and below.args[0][0] == _POWER:
                return terms.remainder(self.read(x, f"u{bits}"), below)
        x, y = terms.in_order(self.read(one, f"u{bits}") for one in (a, b))
        return terms.least(terms.applied(f"and{bits}", (x, y), (0, 2**bits - 1), traits=Trait.VAGUE), terms.least(x, y))


_POWER = "power"


def _power(by: Term, bits: int) -> Term:
    if by.whole[1] - by.whole[0] <= _MAX_BITS_APART and by.whole[0] >= 0 and by.whole[1] < bits:
        return sum((flag(terms.equal(by, n)) * 2**n for n in range(by.whole[0], by.whole[1] + 1)), ZERO)
    return terms.applied(_POWER, (by,), (1, 2 ** (bits - 1)), (1, 64), Trait.VAGUE)


def _multiply(w: Words, form: Mnemonic, a: Term, b: Term, c: Term = ZERO) -> Term:
    if "lo" in form.flags:
        return a * b + c
    product = w.read(a, form.type) * w.read(b, form.type)
    return (terms.divided(product, 2 ** bits_of(form.type)) if "hi" in form.flags else product) + c


def _divide(w: Words, form: Mnemonic, a: Term, b: Term) -> Term:
    a, b = w.read(a, form.type), w.read(b, form.type)
    (is_a_negative, x), (is_b_negative, y) = ((terms.less(one, 0), _magnitude(one)) for one in (a, b))
    found = (terms.quotient if form.opcode == "div" else terms.remainder)(x, y)
    found = terms.choose(is_a_negative, ZERO - found, found)
    return terms.choose(is_b_negative, ZERO - found, found) if form.opcode == "div" else found


def _magnitude(value: Term) -> Term:
    return ZERO - terms.least(terms.least(value, ZERO - value), ZERO) if value.whole[0] < 0 else value


def _shift(w: Words, form: Mnemonic, a: Term, by: Term) -> Term | None:
    bits, by = bits_of(form.type), w.read(by, "u32")
    if by.value is not None:
        count = min(by.value, bits)
        return a * 2**count if form.opcode == "shl" else terms.divided(w.read(a, form.type), 2**count)
    power, is_inside = _power(terms.least(by, terms.const(bits - 1)), bits), terms.less(by, bits)
    if form.opcode == "shl":
        return terms.choose(is_inside, a * power, ZERO)
    a = w.read(a, form.type)
    if a.whole[0] < 0:
        return terms.choose(
            terms.less(a, 0),
            w.opaque(f"shr.{form.type}", (a, by), (a.whole[0], -1), Trait.VAGUE),
            terms.choose(is_inside, terms.quotient(_magnitude(a), power), ZERO),
        )
    return terms.choose(is_inside, terms.quotient(a, power), ZERO)


def _logic(w: Words, form: Mnemonic, a: Term, b: Term) -> Term | None:
    if form.type == "pred" or (min(a.whole[0], b.whole[0]) >= 0 and max(a.whole[1], b.whole[1]) <= 1):
        x, y = holds(a), holds(b)
        every, some = terms.both(x, y), terms.either(x, y)
        return flag({"and": every, "or": some, "xor": terms.both(some, terms.negated(every))}[form.opcode])
    shared = w.anded(a, b, form.type)
    return shared and {"and": shared, "or": a + b - shared, "xor": a + b - shared * 2}[form.opcode]


def _compare(w: Words, form: Mnemonic, a: Term, b: Term, joined: Term | None = None) -> Term | None:
    name = UNSIGNED_COMPARISONS.get(form.flags[0], form.flags[0])
    size = 2 ** bits_of(form.type)
    if name in ("eq", "ne"):
        gap = reduced(a - b, bits_of(form.type))
        is_near = -size < gap.small[0] and gap.small[1] < size
        w.assumes_no_overflow |= is_near and not -size < gap.whole[0] <= gap.whole[1] < size
        test = terms.equal(gap if is_near else terms.modulo(gap, size), 0)
    else:
        a, b = w.read(a, form.type), w.read(b, form.type)
        test = terms.less(a, b) if name in ("lt", "ge") else terms.less(b, a)
    test = terms.negated(test) if name in ("ne", "ge", "le") else test
    return flag(test) if joined is None else _logic(w, parse_mnemonic(f"{form.flags[1]}.pred"), flag(test), joined)


def _convert(w: Words, form: Mnemonic, a: Term) -> Term | None:
    """To a narrower type it is left as it is, and the writer of a wider register reads it."""
    to, source = form.types
    if form.flags:
        return None
    bases = pointers_in(a) if bits_of(to) > bits_of(source) else None
    return (
        a
        if bases is None
        else bases[0] + w.read(a - bases[0], "s32")
        if bases and bases[0].whole[0] > 0
        else w.read(a, source)
    )


def _extreme(w: Words, form: Mnemonic, a: Term, b: Term) -> Term:
    a, b = w.read(a, form.type), w.read(b, form.type)
    return terms.least(a, b) if form.opcode == "min" else ZERO - terms.least(ZERO - a, ZERO - b)


def _field(form: Mnemonic, start: Term, length: Term) -> tuple[int, int] | None:
    """What its lowest bit is worth and how many values it has, if it is fixed and inside the word."""
    if (
        start.value is None
        or length.value is None
        or not 0 <= start.value < start.value + length.value <= bits_of(form.type)
    ):
        return None
    return 1 << start.value, 1 << length.value


def _extract(w: Words, form: Mnemonic, a: Term, start: Term, length: Term) -> Term | None:
    if (field := _field(form, start, length)) is None:
        return None
    (unit, size), half = field, field[1] // 2 * (form.type[0] == "s")
    return terms.modulo(terms.divided(a, unit) + half, size) - half


def _insert(w: Words, form: Mnemonic, a: Term, into: Term, start: Term, length: Term) -> Term | None:
    if (field := _field(form, start, length)) is None:
        return None
    unit, size = field
    return into + (terms.modulo(a, size) - terms.modulo(terms.divided(into, unit), size)) * unit


_ROWS: dict[str, Callable[..., Term | None]] = {
    "mov": lambda w, form, a: a,
    "add": lambda w, form, a, b: a + b,
    "sub": lambda w, form, a, b: a - b,
    "neg": lambda w, form, a: ZERO - a,
    "not": lambda w, form, a: flag(terms.equal(a, 0)) if form.type == "pred" else ZERO - a - 1,
    "abs": lambda w, form, a: _magnitude(w.read(a, form.type)),
    "selp": lambda w, form, a, b, chosen: terms.choose(holds(chosen), a, b),
    **dict.fromkeys(("mul", "mad"), _multiply),
    **dict.fromkeys(
        ("mul24", "mad24"),
        lambda w, form, a, b, c=ZERO: w.read(a, f"{form.type[0]}24") * w.read(b, f"{form.type[0]}24") + c,
    ),
    **dict.fromkeys(("div", "rem"), _divide),
    **dict.fromkeys(("shl", "shr"), _shift),
    **dict.fromkeys(("and", "or", "xor"), _logic),
    **dict.fromkeys(("min", "max"), _extreme),
    "setp": _compare,
    "cvt": _convert,
    "bfe": _extract,
    "bfi": _insert,
}
