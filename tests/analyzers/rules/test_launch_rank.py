import pytest

from oxide_analyzers.model.dialect import Generation
from tests.analyzers.rules.matrices import fill
from tests.markup import CLEAR, check, finding, kernel, launch, verdicts

CLEAR_2D = "if let Some(cell) = thread::index_2d::<64>().and_then(|at| out.get_mut(at)) { *cell = 0.0; }"
GRID_2D = kernel(CLEAR_2D, "a: &[f32], n: usize, mut out: DisjointSlice<f32, Index2D<64>>")
FLAT = "LaunchConfig { grid_dim: (16, 1, 1), block_dim: (16, 16, 1), shared_mem_bytes: 0 }"


@pytest.mark.parametrize(
    ("generation", "consequence"),
    [
        (Generation.V0_1, "threads (0, 0) and (0, 1) of block 0 both write `out[0]`"),
        (Generation.V0_2, "both write `out[0]`"),
        (Generation.LATEST, "its writes silently vanish"),
    ],
)
def test_the_consequence_is_the_generations_own(generation, consequence):
    report = finding(kernel(CLEAR) + launch(16, (16, 16, 1)), generation)
    assert report.startswith("error launch-rank") and consequence in report


@pytest.mark.parametrize(
    "call",
    [
        "cuda_launch! { kernel: kernels::k, stream: s, module: m, config: CONFIG, args: [slice(a), n, slice_mut(o)] }",
        "cuda_launch_async! { kernel: kernels::k, module: m, config: CONFIG, args: [slice(a), n, slice_mut(o)], }",
        "module.k(&stream, CONFIG, &a, n, &mut o)",
        "module.k_async(CONFIG, &a, n, &mut o)",
        "module.k_async_owned(CONFIG, a, n, o)",
        "kernels::load(&context)?.k(&stream, CONFIG, &a, n, &mut o)",
        "module.k(&stream, helper(16), &a, n, &mut o)",
        "{ let mut c = LaunchConfig::for_num_elems(256); c.block_dim.1 = 2; module.k(&stream, c, &a, n, &mut o) }",
        "start(&module, CONFIG)",
    ],
)
def test_every_form_of_launch(call):
    host = f"""
        const CONFIG: LaunchConfig = {FLAT};
        fn helper(side: u32) -> LaunchConfig {{ LaunchConfig {{ block_dim: (side, side, 1), ..CONFIG }} }}
        fn start(m: &kernels::LoadedModule, c: LaunchConfig) -> Result<(), E> {{ m.k(&stream, c, &a, n, &mut o) }}
        fn main() -> Result<(), E> {{ unsafe {{ {call} }}?; Ok(()) }}
    """
    assert verdicts(kernel(CLEAR) + host) == ["error launch-rank"]


def test_the_configuration_is_underlined():
    check(f"""
        #[kernel]
        fn k(mut out: DisjointSlice<f32>) {{ {CLEAR} }}
        fn main() {{
            let config = {FLAT};
            cuda_launch! {{ kernel: k, config: config, args: [slice_mut(out)] }}.unwrap();
            //                                ^^^^^^ error launch-rank: this launch is 2-D (grid 16, block 16×16)
        }}
    """)


def test_launches_that_fit():
    assert verdicts(kernel(CLEAR) + launch(16, 256)) == []
    assert verdicts(GRID_2D + launch((4, 4, 1), (16, 16, 1))) == []
    assert verdicts(kernel(CLEAR) + launch("blocks()", ("x()", "y()", 1))) == []


def test_a_guard_on_the_extra_axis_is_right_where_the_index_stays_valid():
    text = kernel(f"if thread::threadIdx_y() == 0 {{ {CLEAR} }}") + launch(256, (16, 16, 1))
    assert verdicts(text, Generation.V0_2) == []
    assert verdicts(text, Generation.LATEST) == ["error launch-rank"]


def test_a_hand_made_index_that_ignores_an_axis():
    body = kernel("if i < out.len() { *out.get_unchecked_mut(i) = a[i]; }")
    assert verdicts(body + launch((16, 2, 1), 256)) == ["error launch-rank"]


def test_a_2d_index_under_other_ranks():
    assert verdicts(GRID_2D + launch((4, 4, 2), (16, 16, 1))) == ["error launch-rank"]
    assert verdicts(GRID_2D + launch(16, 256)) == ["error launch-rank"]
    assert verdicts(GRID_2D + launch(1, 64, length="64")) == []
    assert verdicts(GRID_2D + launch(16, 256, length="read()")) == ["warning launch-rank"]


def test_launch_text_in_strings_and_other_methods_are_no_launches():
    host = f"""
        struct Other; impl Other {{ fn k(&self, a: u8, b: LaunchConfig, c: u8, d: u8, e: u8) {{}} }}
        fn main() {{ let text = "module.k(&stream, {FLAT}, &a, n, &mut o)"; Other.k(0, {FLAT}, 0, 0, 0); }}
    """
    assert verdicts(kernel(CLEAR) + host) == []


def test_a_buffer_that_is_given_as_one_row():
    text = kernel(fill("n"), "n: usize, mut out: DisjointSlice<f32>")
    assert verdicts(text + launch("(n as u32).div_ceil(64)", 64, "n, &mut out", length="size()")) == []


def test_a_kernel_that_keeps_to_row_0_itself():
    text = kernel(f"if thread::index_2d_row() == 0 {{ {fill('64')} }}")
    assert verdicts(text + launch(1, 64)) == []
