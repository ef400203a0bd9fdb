import pytest

from oxide_analyzers.model.dialect import Generation
from tests.analyzers.rules.matrices import fill, launch_for_matrix, matrix
from tests.markup import check, kernel, launch, verdicts


def test_a_stride_that_varies_is_underlined_with_a_witness():
    analysis = check("""
        #[kernel]
        fn k(mut out: DisjointSlice<f32>) {
            let stride = if thread::threadIdx_x() < 4 { 4 } else { 8 };
            let Some(at) = thread::index_2d(stride) else { return };
            //                              ^^^^^^ error stride-varies: uses 4 and thread (4, 0) of block (0, 0) uses 8
            if let Some(cell) = out.get_mut(at) { *cell = 1.0; }
        }
    """)
    (diagnostic,) = analysis.diagnostics
    assert "both write `out[4]`" in diagnostic.message
    assert [analysis.program.line(note.span)[1] for note in diagnostic.related] == [3]


@pytest.mark.parametrize("call", ["thread::index_2d", "thread::index_2d_runtime", "index_2d"])
@pytest.mark.parametrize(
    "stride",
    [
        "n + tid",
        "n + (tid & 1)",
        "n + thread::index_2d_row()",
        "n + bid",
        "n + warp::lane_id() as usize",
        "match tid { 0 => n, _ => n + 1 }",
        "{ let mut s = n; if tid > 3 { s += 1; } s }",
        "(n, n + tid).1",
        "wider(n)",
        "(|extra| n + extra)(tid)",
    ],
)
def test_ways_to_vary(call, stride):
    helper = "#[device] fn wider(n: usize) -> usize { n + thread::threadIdx_y() as usize }"
    space = ", Runtime2DIndex" if call.endswith("runtime") else ""
    parameters = f"n: usize, mut out: DisjointSlice<f32{space}>"
    assert verdicts(kernel(fill(stride, call), parameters, items=helper)) == ["error stride-varies"]


@pytest.mark.parametrize(
    "stride",
    [
        "n",
        "n + tid - tid",
        "thread::blockDim_x() as usize * thread::gridDim_x() as usize",
        "if n > 8 { n } else { 8 }",
        "a[0] as usize",
        "a.len()",
        "{ let mut s = n + tid; s = n; s }",
        "n + tid / 1024",
        "unknown::stride(tid)",
        "warp::shuffle(tid as u32, 0) as usize",
    ],
)
def test_uniform_or_unknown_strides_are_quiet(stride):
    assert verdicts(kernel(fill(stride))) == []


def test_a_stride_read_at_the_threads_own_index_is_a_warning():
    assert verdicts(kernel(fill("a[tid] as usize"))) == ["warning stride-varies"]


def test_a_known_launch_can_make_a_stride_uniform():
    body = kernel(fill("16 + bid"))
    assert verdicts(body + launch(1, (16, 16, 1), length="256")) == []
    assert verdicts(body + launch(2, (16, 16, 1), length="256")) == ["error stride-varies"]


def test_the_latest_api_takes_the_width_from_the_slice():
    parameters = "mut out: DisjointSlice<f32, Runtime2DIndex>"
    assert verdicts(kernel(fill("&out", "thread::index_2d_runtime"), parameters), Generation.LATEST) == []


def test_a_function_of_the_same_name_is_not_the_api():
    namesake = "fn index_2d(stride: usize) -> Option<usize> { Some(stride) }"
    assert verdicts(kernel("let _ = index_2d(tid);", items=namesake)) == []


def test_a_renamed_import_is_the_api():
    assert verdicts(kernel(fill("n + tid", "t::index_2d"), items="use cuda_device::thread as t;")) == [
        "error stride-varies"
    ]


def test_a_hand_made_index_counts_only_where_threads_race():
    varying = matrix("col < w", "row * (w - tid % 2) + col")
    assert verdicts(varying + launch_for_matrix((4, 2), 64, 32)) == ["error stride-varies"]
    assert verdicts(matrix("col <= row", "row * (row + 1) + col")) == []
