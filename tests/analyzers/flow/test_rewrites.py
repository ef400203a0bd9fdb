"""Rewriting a kernel without changing its meaning changes no verdict. A failure names its seed."""

import functools
import random
import re

import pytest

from oxide_analyzers.rules import RULES
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.parse import parse
from oxide_analyzers.text import Source
from tests.conftest import GOOD_EXAMPLES
from tests.markup import analyse

SUBJECTS = {f"{name}-{kind}": rule.example(kind) for name, rule in RULES.items() for kind in ("bad", "good")}
SUBJECTS |= {path.stem: path.read_text() for path in GOOD_EXAMPLES}
_ARITHMETIC = ("+", "-", "*", "/", "%", "^")


def tree(text):
    return parse(Source("/a.rs", text.encode())).tree.root_node


def replaced(text, edits):
    data = text.encode()
    for node, new in sorted(edits, key=lambda edit: -edit[0].start_byte):
        data = data[: node.start_byte] + new.encode() + data[node.end_byte :]
    return data.decode()


def rename(rng, text):
    name = rng.choice(re.findall(r"(?:let (?:mut )?|pub (?:unsafe )?fn )([a-z]\w*)", text))
    return re.sub(
        rf"(?<![\w:])(?<!index\.){name}\b(?!: (?:{name}|kernels))|(?<=kernels::){name}\b|(?<=prepare_){name}\b",
        f"{name}_größe",
        text,
    )


def reformat(rng, text):
    tokens = [node for node in nodes.descendants(tree(text)) if node.type in ("identifier", "integer_literal")]
    gaps = [" ", "\t", "\r\n", " /* (é */ ", " // }\n"]
    return replaced(
        text, [(node, nodes.text(node) + rng.choice(gaps)) for node in rng.sample(tokens, len(tokens) // 3)]
    )


def sums(text):
    """Integer arithmetic in function bodies."""
    operations = [node for node in nodes.descendants(tree(text)) if node.type == "binary_expression"]
    return [node for node in operations if nodes.field(node, "operator").type in _ARITHMETIC]


def add_let(rng, text):
    if not (candidates := sums(text)):
        return text
    left = nodes.field(rng.choice(candidates), "left")
    return replaced(text, [(left, f"({{ let extra = {nodes.text(left)}; extra }})")])


def move_to_helper(rng, text):
    if not (candidates := sums(text)):
        return text
    node = rng.choice(candidates)
    left, operator, right = (nodes.text(nodes.field(node, label)) for label in ("left", "operator", "right"))
    name = f"moved_{len(text)}"
    helper = f"fn {name}(a: usize, b: usize) -> usize {{ a {operator} b }}"
    return replaced(text, [(node, f"crate::{name}({left}, {right})")]) + helper


@functools.cache
def verdict(text):
    analysis = analyse(text)
    assert analysis.kernels and not analysis.unchecked, text
    return sorted((diagnostic.severity, diagnostic.code) for diagnostic in analysis.diagnostics)


@pytest.mark.parametrize("rewrite", [rename, reformat, add_let, move_to_helper])
@pytest.mark.parametrize("seed", range(3))
def test_rewrites(rewrite, seed):
    rng = random.Random(seed)
    changed = 0
    for name, text in SUBJECTS.items():
        rewritten = rewrite(rng, rewrite(rng, text))
        changed += rewritten != text
        assert verdict(rewritten) == verdict(text), (name, rewritten)
    assert changed > len(SUBJECTS) / 3
