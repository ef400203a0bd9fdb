"""The likeliest sizes of a kernel, from its source alone."""

import numpy as np
import pytest

from oxide_lsp.features import batch
from oxide_lsp.launch import buffer_shapes, default_sizes
from oxide_lsp.launch.assumptions import GeometrySource
from oxide_lsp.launch.default_sizes import SizeConstraints
from tests.conftest import EXAMPLES

MATMUL = (EXAMPLES / "matmul.rs").read_text().partition("const SIDE")[0].replace("TILE: usize = 16", "TILE: usize = 8")
STORE = "if let Some((cell, _)) = out.get_mut_indexed() { *cell = 1; }"


def kernel(body, parameters="", attributes=""):
    return (
        f"use cuda_device::*; #[kernel] {attributes} pub fn k(mut out: DisjointSlice<u32>, {parameters}) {{ {body} }}"
    )


@pytest.fixture
def analyse(tmp_path):
    def trace_and_launches(source):
        (tmp_path / "kernel.rs").write_text(source)
        analysis = batch.snapshot_of(tmp_path / "kernel.rs").analysis
        key = analysis.kernels[0].key
        return analysis.traces[key], analysis.launches.get(key, [])

    return trace_and_launches


@pytest.fixture
def likeliest(analyse):
    def first_candidate(source, grid=None, max_threads=2**20, **values):
        return default_sizes.candidates(*analyse(source), SizeConstraints(grid, None, values, max_threads))[0]

    return first_candidate


def test_a_kernel_that_reads_no_id_may_still_need_whole_warps(analyse):
    source = kernel("unsafe { *out.get_unchecked_mut(0) = wmma::movmatrix_trans_b16(1) };")
    proposals = default_sizes.propose(*analyse(source), SizeConstraints(None, None, {}, 2**20))
    blocks = [sizes.block for sizes in (*proposals.likely, *proposals.variations)]
    assert list(dict.fromkeys(blocks)) == [(1, 1, 1), (32, 1, 1), (128, 1, 1)]


def test_a_launch_in_the_source_is_used_unless_it_is_too_large_or_a_size_is_given(analyse, likeliest):
    source = (EXAMPLES / "stencil.rs").read_text()
    sizes = likeliest(source)
    assert (sizes.source, sizes.grid, sizes.block) == (GeometrySource.HOST_LAUNCH, (7, 4, 1), (16, 16, 1))
    assert (sizes.numbers["height"], sizes.numbers["image"]) == (60, 6000)
    trace, _ = analyse(source)
    assert buffer_shapes.row_strides(trace, sizes)["blurred"] == 100
    assert likeliest(source, max_threads=1000).source is GeometrySource.INDEXING
    assert likeliest(source, height=np.array(8)).source is GeometrySource.INDEXING


@pytest.mark.parametrize(
    ("given", "side"),
    [
        ({}, 64),
        ({"n": np.array(20)}, 20),
        ({"left": np.ones((40, 40))}, 40),
        ({"left": np.ones(900)}, 30),
        ({"left": np.ones(144), "n": np.array(12)}, 12),
        ({"grid": (3, 3, 1)}, 24),
    ],
)
def test_the_grid_covers_the_problem(likeliest, given, side):
    sizes = likeliest(MATMUL, **given)
    blocks = -(-side // 8)
    assert (sizes.grid, sizes.block) == ((blocks, blocks, 1), (8, 8, 1))
    assert (sizes.numbers.get("n", sizes.side), sizes.length) == (side, side * side)


@pytest.mark.parametrize(
    ("length", "attributes", "threads"),
    [(128, "", 128), (100, "", 64), (100, "#[launch_bounds(96)]", 96), (4096, "", 1024), (8, "", 256)],
)
def test_a_block_is_as_large_as_the_shared_tile_that_its_threads_index(analyse, likeliest, length, attributes, threads):
    body = f"""static mut TILE: SharedArray<u32, {length}> = SharedArray::UNINIT;
        unsafe {{ TILE[thread::threadIdx_x() as usize] = 1 }};"""
    source = kernel(body, attributes=attributes)
    assert likeliest(source).block == (threads, 1, 1)
    trace, _ = analyse(source)
    assert buffer_shapes.shared_lengths(trace) == {"TILE": length}


def test_a_grid_is_made_of_whole_clusters(likeliest):
    sizes = likeliest(kernel(STORE, attributes="#[cluster_launch(3, 1, 1)]"))
    assert sizes.grid == (6, 1, 1)


def test_shorter_buffers_and_small_integers_are_tried_later(analyse):
    given = SizeConstraints(None, None, {"x": np.ones(100), "weights": np.ones(9)}, 2**20)
    candidates = default_sizes.candidates(*analyse(kernel(STORE, "x: &[u32], weights: &[u32]")), given)
    expected = [(100, 100), (9, 9), (10, 100), (32, 100), (4, 100), (1, 100)]
    assert [(sizes.side, sizes.length) for sizes in candidates] == expected


def test_one_size_is_changed_to_meet_each_assertion_but_never_the_users(likeliest):
    source = kernel(f"assert!(n % 100 == 0); assert!(x.len() > 2 * n); {STORE}", "n: usize, x: &[u32]")
    assert likeliest(source).numbers == {"n": 1100, "x": 2201}
    assert likeliest(source, n=np.array(7)).numbers["n"] == 7


def test_a_raw_pointer_gets_the_length_of_the_buffer_that_the_host_passes():
    analysis = batch.snapshot_of(EXAMPLES / "rust_cuda/kernels/src/lib.rs").analysis
    (key,) = (kernel.key for kernel in analysis.kernels if kernel.name == "block_totals")
    nothing_given = SizeConstraints(None, None, {}, 2**20)
    sizes = default_sizes.candidates(analysis.traces[key], analysis.launches[key], nothing_given)[0]
    assert sizes.numbers == {"input": 1000, "totals": 8}
