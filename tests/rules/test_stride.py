import pytest

from oxide_analyzers.model.dialect import Generation
from tests.markup import check, kernel, launch, verdicts


def fill(stride, call="thread::index_2d"):
    return f"if let Some(at) = {call}({stride}) {{ if let Some(cell) = out.get_mut(at) {{ *cell = 1.0; }} }}"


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
    (found,) = analysis.diagnostics
    assert "both write `out[4]`" in found.message
    assert [analysis.program.sources[r.span.path].line_of(r.span.start) for r in found.related] == [3]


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
    space = ", Runtime2DIndex" * call.endswith("runtime")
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
    own = "fn index_2d(stride: usize) -> Option<usize> { Some(stride) }"
    assert verdicts(kernel("let _ = index_2d(tid);", items=own)) == []


def test_a_renamed_import_is_the_api():
    assert verdicts(kernel(fill("n + tid", "t::index_2d"), items="use cuda_device::thread as t;")) == [
        "error stride-varies"
    ]


def test_two_strides_on_one_slice():
    check("""
        #[kernel]
        fn k(mut out: DisjointSlice<f32>) {
            if let Some(at) = thread::index_2d(4) { *out.get_mut(at).unwrap() = 1.0; }
            if let Some(at) = thread::index_2d(8) { *out.get_mut(at).unwrap() = 2.0; }
            //                                 ^ error stride-mismatch: stride 8 here and 4 before
        }
    """)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("n", "n + 1", ["error stride-mismatch"]),
        ("n", "2 * n", ["error stride-mismatch"]),
        ("n", "m", ["warning stride-mismatch"]),
        ("n * 2", "2 * n", []),
        ("n + n", "n << 1", []),
        ("n as u32 as usize", "n", []),
    ],
)
def test_strides_are_compared_by_value(first, second, expected):
    assert verdicts(kernel(fill(first) + fill(second), "n: usize, m: usize, mut out: DisjointSlice<f32>")) == expected


def test_launches_decide_between_two_parameters():
    body = kernel(fill("n") + fill("m"), "n: usize, m: usize, mut out: DisjointSlice<f32>")
    grid, block = (4, 4, 1), (16, 16, 1)
    assert verdicts(body + launch(grid, block, "64, 64, &mut out")) == []
    assert verdicts(body + launch(grid, block, "w, w, &mut out", before="let w = read_width();")) == []
    assert verdicts(body + launch(grid, block, "64, 32, &mut out")) == ["error stride-mismatch"]


def test_strides_of_different_slices_or_exclusive_branches_are_quiet():
    two = "mut out: DisjointSlice<f32>, mut other: DisjointSlice<f32>"
    assert verdicts(kernel(fill("4") + fill("8").replace("out.", "other."), two)) == []
    assert verdicts(kernel(f"if n > 100 {{ {fill('4')} }} else {{ {fill('8')} }}")) == []
    assert verdicts(kernel(f"if tid < 4 {{ {fill('4')} }} else {{ {fill('8')} }}")) == ["error stride-mismatch"]


def matrix(guard, index="row * w + col"):
    position = "let (row, col) = (thread::index_2d_row(), thread::index_2d_col());"
    body = f"{position} if {guard} && {index} < out.len() {{ *out.get_unchecked_mut({index}) = 1.0; }}"
    return kernel(body, "w: usize, h: usize, mut out: DisjointSlice<f32>")


def on(blocks, width, height):
    return launch((*blocks, 1), (16, 16, 1), f"{width}, {height}, &mut out", length=f"{width} * {height}")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (matrix("col < w"), []),
        (matrix("(col < w) & (row < h)", "col * h + row"), []),
        (matrix("col < h"), []),
        (matrix("true"), ["warning stride-row-overlap"]),
        (matrix("true") + on((4, 2), 64, 32), []),
        (matrix("true") + on((4, 2), 60, 32), ["error stride-row-overlap"]),
        (matrix("col < w") + on((4, 2), 60, 32), []),
        (matrix("col < w") + on((2, 4), 60, 32), ["error launch-coverage"]),
        (matrix("col < w", "row * (w - tid % 2) + col") + on((4, 2), 64, 32), ["error stride-varies"]),
        (matrix("col <= row", "row * (row + 1) / 2 + col"), []),
        (matrix("col < w", "row * 0 + col"), ["error stride-zero"]),
        (
            matrix("col < w") + launch((4, 2, 1), (16, 16, 1), "60, 32, &mut out", length="1900"),
            ["warning stride-buffer"],
        ),
    ],
)
def test_hand_made_indices(text, expected):
    assert verdicts(text) == expected
