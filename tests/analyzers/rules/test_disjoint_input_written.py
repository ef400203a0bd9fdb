import pytest

from tests.markup import finding, kernel, launch, verdicts


def test_a_write_through_a_cast_pointer():
    text = kernel("*(a.as_ptr() as *mut f32).add(i % a.len() / 1) = 1.0;") + launch(16, 256)
    assert finding(text) == (
        "warning disjoint-input-written: `a` is a shared reference, so writing it is undefined behaviour; "
        "make it a `DisjointSlice`"
    )


def test_several_atomics_get_one_finding_with_their_own_cure():
    add = "atomic::DeviceAtomicF32::from_ptr(a.as_ptr().cast_mut()).fetch_add(1.0, Relaxed);"
    assert finding(kernel(add + add)).endswith("make it a slice of atomics")


@pytest.mark.parametrize(
    "body",
    [
        "atomic::DeviceAtomicF32::from_ptr(out.as_mut_ptr()).fetch_add(1.0, Relaxed);",
        "let first = *(a.as_ptr() as *mut f32);",
    ],
)
def test_a_cast_output_and_a_cast_input_that_is_only_read(body):
    assert verdicts(kernel(body)) == []


def test_a_slice_of_atomics_is_made_to_be_written():
    assert verdicts(kernel("total[0].fetch_add(1, Relaxed);", "total: &[DeviceAtomicU32]")) == []
