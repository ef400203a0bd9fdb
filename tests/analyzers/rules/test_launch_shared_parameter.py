import pytest

from tests.markup import finding, kernel, verdicts

ITEMS = "type Tile = SharedArray<f32, 8>; type Gate = *mut Barrier; mod own { pub struct Barrier(u64); }"


@pytest.mark.parametrize(
    ("written", "pointee"),
    [
        ("*mut Barrier", "Barrier"),
        ("&cuda_device::barrier::Barrier", "Barrier"),
        ("Gate", "Barrier"),
        ("&mut Tile", "SharedArray"),
    ],
)
def test_a_pointer_to_shared_memory(written, pointee):
    expected = f"error launch-shared-parameter: `p` points to a `{pointee}`, which is in shared memory"
    assert finding(kernel("", f"p: {written}", items=ITEMS)).startswith(expected)


def test_a_namesake_and_a_helper_are_right():
    assert verdicts(kernel("", "p: *mut own::Barrier", items=ITEMS + "fn wait(gate: Gate) {}")) == []
