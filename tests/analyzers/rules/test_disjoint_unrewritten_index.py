import pytest

from oxide_analyzers.model.dialect import Generation
from tests.markup import PRELUDE, finding, fixed, has_fix, kernel, verdicts

HELPER = "fn own() { thread::index_1d(); }"


@pytest.mark.parametrize(
    ("body", "items", "reason"),
    [
        ("own();", HELPER, "its function has no `#[device]`"),
        ("own();", "use thread::index_1d as own;", "it goes by another name"),
        ("assert!(thread::index_1d().get() < n);", "", "it is inside another macro"),
    ],
)
def test_calls_that_the_macros_do_not_see(body, items, reason):
    assert finding(kernel(body, items=items)) == (
        f"error disjoint-unrewritten-index: the kernel macros do not rewrite this call, because {reason}, so it panics"
    )


@pytest.mark.parametrize(
    ("body", "items"),
    [
        ("own();", f"#[device] {HELPER}"),
        ("let own = || thread::index_1d(); own();", ""),
        (f"{HELPER} own();", ""),
        ("own(context);", "fn own(context: Context) { thread::index_1d_u32(context); }"),
    ],
)
def test_calls_that_they_see_or_need_not(body, items):
    assert verdicts(kernel(body, items=items)) == []


def test_v0_1_has_nothing_to_rewrite():
    assert verdicts(kernel("own();", items=HELPER), Generation.V0_1) == []


def test_the_fix_marks_a_free_function_but_no_method():
    assert f"#[cuda_device::device]\n{HELPER}" in fixed(PRELUDE + kernel("own();", items=f"\n{HELPER}"))
    assert not has_fix(kernel("Ids::own();", items=f"struct Ids; impl Ids {{ {HELPER} }}"))
