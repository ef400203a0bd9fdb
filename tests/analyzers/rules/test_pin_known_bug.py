import pytest

from oxide_analyzers.analysis import Analyzer
from oxide_analyzers.model.program import CrateSpec
from tests.markup import PRELUDE, ROOT, kernel, program, text_at


def bugs(revision, body, items=""):
    """The commit that fixes each bug that affects a kernel, with the code that it affects."""
    files = {ROOT: PRELUDE + kernel(body, items=items)}
    analysis = Analyzer().analyse(program(files, crates=[CrateSpec("main", ROOT, revision=revision)]))
    return [(bug.fixed, text_at(analysis, span)) for known in analysis.known_bugs.values() for bug, span in known]


@pytest.mark.parametrize(
    ("revision", "body", "fixed_in", "affected"),
    [
        ("v0.2.1", "let x = a[i] + a[0];", "ab99b5a", "a[i]"),
        ("v0.1.0", "let x = 1.0f32.is_nan();", "f9eeee8", "1.0f32.is_nan"),
        ("v0.1.0", "let x = y != y;", "f9eeee8", "y != y"),
        ("v0.1.0", "let x = n.overflowing_mul(2);", "790b08a", "n.overflowing_mul"),
        ("v0.1.0", "let x = &p.field[i];", "6941d09", "&p.field[i]"),
        ("v0.1.0", "ptr::copy_nonoverlapping(p, q, 1);", "3697238", "ptr::copy_nonoverlapping(p, q, 1)"),
        ("v0.2.1", "a.get(i).unwrap_or(&1.0);", "ff78a20", "a.get(i).unwrap_or(&1.0)"),
        ("v0.2.0", "if order == Ordering::Less {}", "1e22c88", "Ordering::Less"),
        ("ab99b5a", "a.get(i).unwrap();", "6300b8d", "a.get(i).unwrap"),
        ("ab99b5a", "assert!(n > 0);", "6300b8d", "assert!(n > 0)"),
    ],
)
def test_each_bug_is_tied_to_the_first_code_that_it_affects(revision, body, fixed_in, affected):
    assert bugs(revision, body) == [(fixed_in, affected)]


@pytest.mark.parametrize(
    ("items", "fixed_in"),
    [
        ("enum X { A = 1, B }", ["1e22c88"]),
        ("enum Sign { Minus = -1 } struct X { sign: Sign }", ["1e22c88"]),
        ("enum X { A = 0, B, C = 2 }", []),
        ("#[repr(u32)] enum X { A, B }", ["1215bba"]),
        ("#[repr(u8)] enum X { A, B }", []),
        ("#[repr(C)] struct X { tag: u8, value: u32 }", ["c49850f"]),
        ("enum Shape { Dot, Line(u32) } struct X { shape: Shape, n: u64 }", ["c49850f"]),
        ("struct X { tag: u8, value: u32 }", []),
        ("const X: [(u8, u64); 1] = [(1, 2)];", ["124595d"]),
        ("struct Pair { tag: u8, value: u32 } const X: Pair = Pair { tag: 1, value: 2 };", ["124595d"]),
        ("const X: (u64, u8) = (1, 2);", []),
    ],
)
def test_a_bug_that_comes_with_a_type_or_a_constant(items, fixed_in):
    use = "X;" if "const X" in items else "let x: X;"
    assert bugs("v0.2.0", use, items) == [(commit, "X") for commit in fixed_in]
    assert bugs("v0.2.0", "", items) == bugs("124595d", use, items) == []


def test_a_helper_counts():
    helper = "fn is_bad(x: f32) -> bool { x.is_nan() }"
    assert bugs("v0.1.0", "is_bad(1.0);", helper) == [("f9eeee8", "x.is_nan")]
    assert bugs("v0.1.0", "", helper) == []


@pytest.mark.parametrize(
    "body", ["a.get(i);", "y != z;", "y == y;", "&p.field[0];", "&p.field[1..];", "&p.field;", "Ordering::Relaxed;"]
)
def test_code_that_only_looks_alike(body):
    assert bugs("v0.1.0", body) == bugs("v0.2.1", body) == []


@pytest.mark.parametrize("revision", ["v0.2.0", "ab99b5a", "0123abc", None])
def test_revisions_before_a_bug_and_after_it_and_unknown_ones(revision):
    assert bugs(revision, "let x = a[i];") == []
