"""Seeded property tests. A failure names its seed."""

import operator
import random

import numpy as np
import pytest

from oxide_analyzers.analysis import Analyzer
from oxide_analyzers.flow.evaluation import Evaluation, Trial
from oxide_analyzers.syntax.parse import parse
from oxide_analyzers.text import Source
from tests.conftest import EXAMPLES
from tests.markup import PRELUDE, ROOT, analyse, kernel, launch, program

OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.floordiv,
    "%": operator.mod,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": operator.lshift,
    ">>": operator.rshift,
}
GRID, BLOCK = 3, 8
THREADS = [{"tid": t, "bid": b, "i": b * BLOCK + t} for b in range(GRID) for t in range(BLOCK)]


def expression(rng, depth):
    """Rust for a `usize`, and a function that works it out as the hardware would."""
    if depth == 0 or rng.random() < 0.2:
        leaf = rng.choice(["tid", "bid", "i", "i", rng.randrange(9)])
        return str(leaf), lambda ids: ids.get(leaf, leaf)
    (a, f), (b, g) = expression(rng, depth - 1), expression(rng, depth - 1)
    kind = rng.choice([*OPERATORS, "+", "*", "if", "min"])
    if kind == "if":
        c, h = expression(rng, depth - 1)
        return f"(if ({a}) < ({b}) {{ {c} }} else {{ {a} }})", lambda ids: h(ids) if f(ids) < g(ids) else f(ids)
    if kind == "min":
        return f"usize::min({a}, {b})", lambda ids: min(f(ids), g(ids))
    if kind in ("/", "%", "<<", ">>"):
        number = rng.randrange(1, 6)
        b, g = str(number), lambda ids: number
    return f"({a} {kind} {b})", lambda ids: OPERATORS[kind](f(ids), g(ids)) % 2**64


@pytest.mark.parametrize("seed", range(8))
def test_a_known_value_is_the_one_that_the_hardware_computes(seed):
    rng, known = random.Random(seed), 0
    for _ in range(40):
        text, truth = expression(rng, 3)
        (trace,) = analyse(PRELUDE + kernel(f"*out.get_unchecked_mut({text}) = 0.0;")).traces.values()
        values = Evaluation(Trial((GRID, 1, 1), (BLOCK, 1, 1))).array(trace.accesses[0].pointer.offset)
        for value, ids in zip(values, THREADS, strict=True):
            if not np.isnan(value):
                known += 1
                assert int(value) % 2**64 == truth(ids), (text, ids)
    assert known > 0.8 * 40 * len(THREADS)


@pytest.mark.parametrize("seed", range(8))
def test_a_reported_collision_is_real_and_few_are_missed(seed):
    rng, real, reported = random.Random(seed), 0, 0
    for _ in range(40):
        (index, where), (left, f), (right, g) = (expression(rng, 2) for _ in range(3))
        body = f"if ({left}) <= ({right}) {{ *out.get_unchecked_mut({index}) = a[i]; }}"
        found = analyse(PRELUDE + kernel(body) + launch(GRID, BLOCK)).diagnostics
        is_reported = any(one.code == "disjoint-shared-index" for one in found)
        elements = [where(ids) for ids in THREADS if f(ids) <= g(ids)]
        collides = len(set(elements)) < len(elements)
        assert collides or not is_reported, body
        real, reported = real + collides, reported + is_reported
    assert reported >= 0.8 * real > 0


def edits(rng, text, count):
    """Versions of a text as someone might type them: mostly broken."""
    for _ in range(count):
        start = rng.randrange(len(text))
        piece = rng.choice(["", "", "0", "{", "}", ")", ";", ".", " / 2", "let ", '"', "//", "é", "\n"])
        yield text[:start] + piece + text[start + rng.choice([0, 1, 1, 5, 40]) :]
        yield text


@pytest.mark.parametrize("example", sorted(EXAMPLES.rglob("*.rs")), ids=lambda path: path.stem)
def test_editing_gives_what_a_fresh_start_gives_and_nothing_raises(example, caplog):
    rng, analyzer, parsed = random.Random(example.name), Analyzer(), None
    for text in edits(rng, example.read_text(), 25):
        parsed = parse(Source(ROOT, text.encode()), parsed)
        assert str(parsed.tree.root_node) == str(parse(parsed.source).tree.root_node)
        assert (
            analyzer.analyse(program({ROOT: text})).diagnostics == Analyzer().analyse(program({ROOT: text})).diagnostics
        ), text
    assert not caplog.records


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.rs")), ids=lambda path: path.stem)
def test_typing_a_correct_file_from_the_top_shows_no_error(example):
    text = example.read_text()
    for end in range(0, len(text), 23):
        assert [one for one in analyse(text[:end]).diagnostics if one.severity == "error"] == [], text[:end]
