import pytest

from tests.markup import kernel, verdicts

ERROR = ["error sync-divergent-warp"]


def test_whole_warps_may_skip_it():
    assert verdicts(kernel("if tid >> 5 == 0 { warp::shuffle_down(1, 16); }")) == []
    assert verdicts(kernel("if warp::warp_id() == 0 { warp::shuffle_down(1, 16); }")) == []


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("ballot(true)", ERROR),
        ("ballot_sync(!0, true)", ERROR),
        ("ballot_sync(u32::MAX, true)", ERROR),
        ("ballot_sync(0xffff, true)", []),
        ("ballot_sync(warp::active_mask(), true)", []),
    ],
)
def test_half_a_warp_is_right_only_with_its_own_mask(call, expected):
    assert verdicts(kernel(f"if tid % 32 < 16 {{ warp::{call}; }}")) == expected


@pytest.mark.parametrize(
    ("shuffle", "expected"),
    [
        ("shuffle_xor(1, 1)", []),
        ("shuffle_xor(1, 4)", ERROR),
        ("shuffle(1, 3)", []),
        ("shuffle(1, 4)", ERROR),
        ("shuffle_up(1, 1)", []),
        ("shuffle_down(1, 1)", ERROR),
    ],
)
def test_lanes_that_have_returned_count_only_if_they_are_read_from(shuffle, expected):
    assert verdicts(kernel(f"if tid >= 4 {{ return; }} warp::{shuffle};")) == expected


def test_a_shuffle_under_another_name_is_still_that_shuffle():
    text = kernel("if tid >= 4 { return; } swap(1, 1);", items="use warp::shuffle_xor as swap;")
    assert verdicts(text) == []


@pytest.mark.parametrize(
    ("body", "errors"),
    [
        ("if tid % 32 < 16 { warp::shuffle_xor(1, 16); } else { warp::shuffle_xor_sync(!0, 2, 16); }", 0),
        ("if a[i] > 0.0 { warp::ballot(true); } else { warp::ballot(false); }", 0),
        ("if tid % 2 == 0 { warp::shuffle_xor(1, 1); return; } warp::shuffle_xor(2, 1);", 0),
        ("if tid % 32 < 16 { warp::shuffle_xor(1, 16); } else { warp::shuffle_up(2, 16); }", 2),
        ("if tid % 32 < 16 { warp::shuffle_xor(1, 16); } warp::shuffle_xor(2, 16);", 1),
        ("if tid % 2 == 0 { warp::ballot(true); } thread::sync_threads(); if tid % 2 == 1 { warp::ballot(true); }", 2),
        ("if tid >= 4 { return; } warp::shuffle_down(1, 2); warp::shuffle_down(1, 1);", 2),
    ],
)
def test_lanes_may_meet_at_different_operations_of_one_kind(body, errors):
    assert verdicts(kernel(body)) == ERROR * errors


def test_a_warp_barrier_does_not_wait_for_lanes_that_have_returned():
    assert verdicts(kernel("if tid >= 4 { return; } warp::sync_mask(!0);")) == ["warning sync-divergent-warp"]
    assert verdicts(kernel("if tid >= 4 { return; } warp::reduce_sum_f32(1.0);")) == ERROR
