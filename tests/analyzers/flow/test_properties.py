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
    left_text, left = expression(rng, depth - 1)
    right_text, right = expression(rng, depth - 1)
    kind = rng.choice([*OPERATORS, "+", "*", "if", "min"])
    if kind == "if":
        then_text, then = expression(rng, depth - 1)
        text = f"(if ({left_text}) < ({right_text}) {{ {then_text} }} else {{ {left_text} }})"
        return text, lambda ids: then(ids) if left(ids) < right(ids) else left(ids)
    if kind == "min":
        return f"usize::min({left_text}, {right_text})", lambda ids: min(left(ids), right(ids))
    if kind in ("/", "%", "<<", ">>"):
        number = rng.randrange(1, 6)
        return f"({left_text} {kind} {number})", lambda ids: OPERATORS[kind](left(ids), number) % 2**64
    return f"({left_text} {kind} {right_text})", lambda ids: OPERATORS[kind](left(ids), right(ids)) % 2**64


@pytest.mark.parametrize("seed", range(8))
def test_a_known_value_is_the_one_that_the_hardware_computes(seed):
    rng = random.Random(seed)
    known = 0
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
def test_a_reported_race_is_real_and_few_are_missed(seed):
    rng = random.Random(seed)
    real = 0
    reported = 0
    for _ in range(40):
        index_text, index = expression(rng, 2)
        left_text, left = expression(rng, 2)
        right_text, right = expression(rng, 2)
        body = f"if ({left_text}) <= ({right_text}) {{ *out.get_unchecked_mut({index_text}) = a[i]; }}"
        diagnostics = analyse(PRELUDE + kernel(body) + launch(GRID, BLOCK)).diagnostics
        is_reported = any(diagnostic.code == "disjoint-shared-index" for diagnostic in diagnostics)
        elements = [index(ids) for ids in THREADS if left(ids) <= right(ids)]
        has_race = len(set(elements)) < len(elements)
        assert has_race or not is_reported, body
        real += has_race
        reported += is_reported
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
    analyzer = Analyzer()
    parsed = None
    from_fresh_start = {}
    for text in edits(random.Random(example.name), example.read_text(), 25):
        parsed = parse(Source(ROOT, text.encode()), parsed)
        if text not in from_fresh_start:
            fresh_tree = str(parse(parsed.source).tree.root_node)
            from_fresh_start[text] = (fresh_tree, Analyzer().analyse(program({ROOT: text})).diagnostics)
        after_edit = (str(parsed.tree.root_node), analyzer.analyse(program({ROOT: text})).diagnostics)
        assert after_edit == from_fresh_start[text], text
    assert not caplog.records


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.rs")), ids=lambda path: path.stem)
def test_typing_a_correct_file_from_the_top_shows_no_error(example):
    text = example.read_text()
    for end in range(0, len(text), 23):
        severities = {diagnostic.severity for diagnostic in analyse(text[:end]).diagnostics}
        assert "error" not in severities, text[:end]
