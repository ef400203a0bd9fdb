import pytest

from oxide_analyzers.model import revisions
from oxide_analyzers.model.dialect import Generation
from oxide_analyzers.model.generation import generations
from tests.markup import ROOT, program

V0_1, V0_2, LATEST = Generation


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("", (LATEST, V0_2, V0_1)),
        ("thread::index_2d /* the stride: */ (n);", (V0_1,)),
        ("/* index_2d(n) */ thread::index_2d::<8>();", (LATEST, V0_2)),
        ("thread::index_2d_runtime(n); out.get_mut_indexed();", (V0_2, LATEST)),
        ("thread::index_2d_runtime(n); RowWidth::new(out, n);", (LATEST,)),
        ("thread::index_2d(n); RowWidth::new(out, n);", (V0_1,)),
        ("cuda_launch! {};", (V0_1, V0_2, LATEST)),
        ("unsafe { cuda_launch! {} };", (LATEST, V0_2, V0_1)),
    ],
)
def test_the_code_shows_which_generations_fit(code, expected):
    loaded = program({ROOT: f"fn f() {{ {code} }}"})
    assert generations(loaded.crates[0]) == expected


def test_the_dependency_overrules_the_code():
    loaded = program({ROOT: "fn f() { thread::index_2d(n); }"}, V0_2)
    assert generations(loaded.crates[0]) == (V0_2,)


def test_a_listed_revision_says_whether_it_fuses_and_else_the_generation_does():
    assert not revisions.fuses("v0.1.0", LATEST)
    assert revisions.fuses("81CF422", V0_2)
    assert revisions.fuses(None, LATEST) and not revisions.fuses("0123abc", V0_2)
