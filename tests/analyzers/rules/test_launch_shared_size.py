import pytest

from tests.markup import finding, kernel, launch, verdicts

TILE = "static mut T: SharedArray<f32, 128> = SharedArray::UNINIT;"
DYNAMIC = kernel("*DynamicSharedArray::<f32>::get().add(tid) = 1.0;")
ERROR = "error launch-shared-size: out of bounds: "


def test_a_block_that_is_larger_than_the_array():
    assert finding(kernel(f"{TILE} T[tid] = 1.0;") + launch(1, 256)) == (
        ERROR + "with a block of 256, thread 128 accesses `T[128]`, but `T` has 128 elements"
    )


def test_the_block_may_come_from_the_contract():
    text = kernel(f"{TILE} T[tid] = 1.0;", attributes="#[launch_contract(domain = 1, block = (256, 1, 1))]")
    assert verdicts(text) == ["error launch-shared-size"]


@pytest.mark.parametrize(
    "text",
    [
        kernel(f"{TILE} T[tid] = 1.0;") + launch(1, 128),
        kernel(f"{TILE} T[tid] = 1.0;"),
        kernel(f"{TILE} if tid < 128 {{ T[tid] = 1.0; }}") + launch(1, 256),
        kernel(f"{TILE} if tid < n {{ T[tid] = 1.0; }}") + launch(1, 256, "&a, size(), &mut out"),
    ],
    ids=["fits", "no launch", "guarded", "guarded by an unknown size"],
)
def test_indices_that_fit_or_may(text):
    assert verdicts(text) == []


def test_dynamic_shared_memory_that_is_sized_in_elements():
    assert finding(DYNAMIC + launch(1, 256, shared=256)) == (
        ERROR + "this launch has 256 bytes of dynamic shared memory, but thread 64 accesses `f32` number 64"
    )


@pytest.mark.parametrize("shared", ["256 * size_of::<f32>() as u32", "bytes()"])
def test_enough_dynamic_shared_memory_or_an_unknown_amount(shared):
    assert verdicts(DYNAMIC + launch(1, 256, shared=shared)) == []


def test_a_view_that_starts_further_in_has_less_room():
    text = kernel("*DynamicSharedArray::<f32>::offset(1024).add(tid) = 1.0;")
    assert verdicts(text + launch(1, 256, shared=2048)) == []
    assert verdicts(text + launch(1, 256, shared=1024)) == ["error launch-shared-size"]


def test_each_of_two_launches_that_differ_only_in_shared_memory():
    second = launch(1, 256, shared=256).replace("fn main", "fn other")
    assert verdicts(DYNAMIC + launch(1, 256, shared=1024) + second) == ["error launch-shared-size"]


def test_where_dynamic_shared_memory_starts_is_no_row_width():
    view = "let mut tile = DisjointSlice::from_raw_parts(DynamicSharedArray::<f32>::get(), 32);"
    text = kernel(f"{view} if let Some((cell, _)) = tile.get_mut_indexed() {{ *cell = 1.0; }}")
    assert verdicts(text + launch(1, 32, shared=128)) == []
