import pytest

from oxide_analyzers.model.dialect import Generation
from tests.markup import SYNC, finding, kernel, launch, verdicts

STORE = f"static mut T: SharedArray<ThreadIndex, 256> = SharedArray::UNINIT; T[tid] = thread::index_1d(); {SYNC}"


def write_at(index):
    return f"*out.get_mut({index}).unwrap() = 1.0;"


def test_one_forged_index_for_all_threads():
    text = kernel(write_at("core::mem::transmute(n)"))
    assert finding(text) == (
        "error disjoint-forged-index: this `ThreadIndex` is forged, and every thread gets the same element"
    )
    assert verdicts(text + launch(1, 1, length="1")) == ["warning disjoint-forged-index"]


def test_a_forged_index_that_may_be_the_threads_own():
    assert verdicts(kernel(write_at("core::mem::transmute(i)"))) == ["warning disjoint-forged-index"]


@pytest.mark.parametrize(
    ("slot", "expected"),
    [("tid", []), ("0", ["error disjoint-forged-index"]), ("tid / 2", ["warning disjoint-forged-index"])],
)
def test_an_index_that_is_passed_through_shared_memory(slot, expected):
    assert verdicts(kernel(STORE + write_at(f"T[{slot}]")), Generation.V0_1) == expected


def test_an_array_whose_name_only_starts_like_that_of_the_one_stored_to():
    other = "static mut T2: SharedArray<ThreadIndex, 256> = SharedArray::UNINIT;"
    assert verdicts(kernel(STORE + other + write_at("T2[0]")), Generation.V0_1) == []


@pytest.mark.parametrize("index", ["thread::index_1d()", "elsewhere::index()"])
def test_a_real_index_and_one_from_code_that_is_not_followed(index):
    assert verdicts(kernel(write_at(index))) == []
