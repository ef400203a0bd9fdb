"""The prover's meaning of each integer instruction, against the emulator's."""

import math
import operator
import random

import numpy as np

from oxide_analyzers.prover import terms, words
from oxide_analyzers.ptx import instruction_table
from oxide_analyzers.ptx.modifiers import parse_mnemonic

SIGNED = [f"{sign}{bits}" for sign in "su" for bits in (16, 32, 64)]
BITS = ["b16", "b32", "b64"]
NAMES = [
    *(f"{op}.{kind}" for op in "add sub mul.lo mul.hi mad.lo div rem shr min max".split() for kind in SIGNED),
    *(f"{op}.{kind}" for op in ("mul.wide", "mad.wide") for kind in ("s16", "u16", "s32", "u32")),
    *(f"{op}.{kind}" for op in ("mul24.lo", "mad24.lo", "bfe") for kind in ("s32", "u32")),
    *(f"{op}.{kind}" for op in ("neg", "abs") for kind in SIGNED[:3]),
    *(f"{op}.{kind}" for op in "and or xor not shl selp".split() for kind in BITS),
    *(f"{op}.pred" for op in ("and", "or", "xor", "not")),
    *(f"setp.{test}.{kind}" for test in "eq ne lt le gt ge lt.and eq.or".split() for kind in SIGNED),
    *(f"cvt.{to}.{source}" for to in SIGNED for source in SIGNED),
    "bfi.b32",
    "bfi.b64",
]
PLAIN = {
    "div": operator.floordiv,
    "mod": operator.mod,
    "quotient": operator.floordiv,
    "remainder": operator.mod,
    "min": min,
    "le": lambda excess: excess <= 0,
    "eq": lambda gap: gap == 0,
    "not": operator.not_,
    "all": lambda *parts: all(parts),
    "if": lambda test, a, b: a if test else b,
}
FUNCTIONS = {"and": operator.and_, "pow": lambda by: 2**by}


class OpaqueError(Exception):
    pass


def evaluated(root, values):
    for term in terms.subterms(root):
        given = [values[one] if isinstance(one, terms.Term) else one for one in term.args if term.op != "sum"]
        if term.op == "sum":
            values[term] = sum(weight * math.prod(values[f] for f in fs) for fs, weight in term.args)
        elif term.op == "apply":
            if given[0][0][:3] not in FUNCTIONS:
                raise OpaqueError
            values[term] = FUNCTIONS[given[0][0][:3]](*given[1:])
        elif term.op != "variable":
            values[term] = int(PLAIN[term.op](*given))
        assert term.whole[0] <= values[term] <= term.whole[1], term.op
    return values[root]


def operand(rng, kind, values):
    """A constant, or a multiple of a variable with a range of its own. A register may hold more than its width."""
    bits = words.bits_of(kind)
    edges = [0, 1, 2, 3, 7, 8, 31, 32, 255, -1, -2, 2 ** (bits - 1), 2 ** (bits - 1) - 1, rng.getrandbits(bits)]
    low, value, high = (0, rng.randrange(2), 1) if kind == "pred" else sorted(rng.choices(edges, k=3))
    if rng.random() < 0.3:
        return terms.const(value)
    values[made := terms.variable((low, high))] = value
    return made if kind == "pred" or rng.random() < 0.6 else made * rng.choice([2, 3, -1, 2**16]) + rng.choice(edges)


def test_each_row_gives_what_the_emulator_does():
    rng = random.Random(7)
    for name in NAMES:
        form, exact = parse_mnemonic(name), 0
        formula = instruction_table.formula_of(form)
        for _ in range(60):
            values, own = {}, words.Words()
            given = [operand(rng, kind, values) for kind in formula.source_types]
            if form.opcode in ("bfe", "bfi"):
                given[-2:] = terms.const(rng.randrange(20)), terms.const(rng.randrange(20))
            numbers = [evaluated(term, values) for term in given]
            if form.opcode in ("div", "rem") and numbers[1] % 2 ** words.bits_of(form.type) == 0:
                continue
            lanes = (
                np.array([n % 2**64], np.uint64).astype(kind.dtype)
                for n, kind in zip(numbers, formula.source_types, strict=True)
            )
            with np.errstate(all="ignore"):
                expected = int(formula.compute(*lanes)[0])
            try:
                found = evaluated(own.compute(form, formula, given), values)
            except OpaqueError:
                continue
            if own.assumes_no_overflow:
                continue
            assert (found - expected) % 2 ** words.bits_of(formula.result_type) == 0, (name, numbers)
            exact += 1
        assert exact >= 20, name
