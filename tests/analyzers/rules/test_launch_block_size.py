import pytest

from tests.markup import finding, kernel, launch, verdicts

FOR_256 = "let at = bid * 256 + tid; if at < out.len() { *out.get_unchecked_mut(at) = 1.0; }"


@pytest.mark.parametrize(("block", "consequence"), [(512, "repeated"), (128, "skipped")])
def test_another_block_than_the_index_assumes(block, consequence):
    assert finding(kernel(FOR_256) + launch(16, block)) == (
        f"error launch-block-size: this launch's block is {block} along x, but `k` assumes 256, "
        f"so elements of `out` are {consequence}"
    )


def test_the_block_that_it_assumes():
    assert verdicts(kernel(FOR_256) + launch(16, 256)) == []


@pytest.mark.parametrize("width", ["16", "thread::blockDim_x() as usize"])
def test_the_factor_may_be_the_size_of_a_whole_block_of_rows(width):
    by_rows = kernel(FOR_256.replace("+ tid", f"+ thread::threadIdx_y() as usize * ({width}) + tid"))
    assert verdicts(by_rows + launch(16, (16, 16, 1))) == []


def test_rows_of_another_width_than_the_index_assumes():
    by_rows = kernel(FOR_256.replace("+ tid", "+ thread::threadIdx_y() as usize * 16 + tid"))
    assert "block is 32 along x, but `k` assumes 16" in finding(by_rows + launch(16, (32, 8, 1)))


def test_in_one_block_the_factor_does_not_matter():
    assert verdicts(kernel(FOR_256) + launch(1, 64, length="64")) == []


@pytest.mark.parametrize("guard", ["tid < 256", "a[tid] > 0.0"])
def test_a_guard_may_leave_the_surplus_threads_out(guard):
    assert verdicts(kernel(f"if {guard} {{ {FOR_256} }}") + launch(16, 512)) == []


def test_each_thread_may_take_several_elements():
    write = FOR_256.replace("bid * 256 + tid", "bid * 1024 + k * 256 + tid")
    in_a_loop = f"for k in 0..4 {{ {write} }}"
    unrolled = "".join(f"let k = {k}; {write}" for k in range(4))
    assert verdicts(kernel(in_a_loop) + launch(4, 256)) == []
    assert verdicts(kernel(unrolled) + launch(4, 256)) == []
