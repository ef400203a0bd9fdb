import pytest

from tests.markup import finding, kernel, launch, verdicts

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
    expected = f"warning launch-shared-parameter: `p` points to a `{pointee}`, which is in shared memory"
    assert finding(kernel("", f"p: {written}", items=ITEMS)).startswith(expected)


def test_it_is_an_error_once_the_kernel_is_launched():
    assert verdicts(kernel("", "p: *mut Barrier") + launch(1, 32, "pointer")) == ["error launch-shared-parameter"]


def test_a_namesake_and_a_helper_are_right():
    assert verdicts(kernel("", "p: *mut own::Barrier", items=ITEMS + "fn wait(gate: Gate) {}")) == []
