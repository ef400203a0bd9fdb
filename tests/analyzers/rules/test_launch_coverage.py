import pytest

from tests.analyzers.rules.matrices import launch_for_matrix, matrix
from tests.markup import CLEAR, PRELUDE, finding, fixed, kernel, launch, verdicts

ELEMENTWISE = kernel(CLEAR)


def test_a_division_that_rounds_down():
    text = ELEMENTWISE + launch("n as u32 / 256", 256, length="1000")
    assert finding(text) == (
        "error launch-coverage: this launch has 768 threads along x, so none writes `out[768]`: "
        "the division rounds down"
    )
    assert "grid_dim: ((n as u32 + 256 - 1) / 256, 1, 1)" in fixed(PRELUDE + text)


def test_a_division_that_rounds_down_for_some_sizes():
    assert verdicts(ELEMENTWISE + launch("n as u32 / 256", 256, length="size()")) == ["warning launch-coverage"]


@pytest.mark.parametrize("grid", ["(n as u32 + 255) / 256", "(n as u32).div_ceil(256)", "n as u32 / 256 + 1"])
@pytest.mark.parametrize("length", ["1000", "size()"])
def test_a_grid_that_is_rounded_up(grid, length):
    assert verdicts(ELEMENTWISE + launch(grid, 256, length=length)) == []


def test_a_buffer_that_is_merely_longer_than_the_grid():
    assert verdicts(ELEMENTWISE + launch(4, 256)) == ["warning launch-coverage"]


def test_a_count_that_is_larger_than_the_grid():
    assert verdicts(kernel(f"if i < n {{ {CLEAR} }}") + launch(4, 256)) == ["error launch-coverage"]


def test_a_raw_pointer_is_judged_only_by_the_kernels_own_test():
    host = launch(4, 256, "n, pointer")
    assert verdicts(kernel("if i < n { *out.add(i) = 1.0; }", "n: usize, out: *mut f32") + host) == [
        "error launch-coverage"
    ]
    assert verdicts(kernel("*out.add(i) = 1.0;", "n: usize, out: *mut f32") + host) == []


def test_a_kernel_that_strides_the_grid():
    stride = "(thread::gridDim_x() * thread::blockDim_x()) as usize"
    body = f"let mut j = i; while j < out.len() {{ *out.get_unchecked_mut(j) = 0.0; j += {stride}; }}"
    assert verdicts(kernel(body) + launch(2, 256)) == []


def test_swapped_axes():
    assert verdicts(matrix("col < w") + launch_for_matrix((4, 2), 60, 32)) == []
    assert verdicts(matrix("col < w") + launch_for_matrix((2, 4), 60, 32)) == ["error launch-coverage"]
