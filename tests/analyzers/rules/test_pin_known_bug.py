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
    ],
)
def test_each_bug_is_tied_to_the_first_code_that_it_affects(revision, body, fixed_in, affected):
    assert bugs(revision, body) == [(fixed_in, affected)]


def test_a_helper_counts():
    helper = "fn is_bad(x: f32) -> bool { x.is_nan() }"
    assert bugs("v0.1.0", "is_bad(1.0);", helper) == [("f9eeee8", "x.is_nan")]
    assert bugs("v0.1.0", "", helper) == []


@pytest.mark.parametrize("body", ["a.get(i);", "y != z;", "y == y;", "&p.field[0];", "&p.field[1..];", "&p.field;"])
def test_code_that_only_looks_alike(body):
    assert bugs("v0.1.0", body) == bugs("v0.2.1", body) == []


@pytest.mark.parametrize("revision", ["v0.2.0", "ab99b5a", "0123abc", None])
def test_revisions_before_a_bug_and_after_it_and_unknown_ones(revision):
    assert bugs(revision, "let x = a[i];") == []
