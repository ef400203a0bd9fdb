import pytest

from oxide_analyzers.model.dialect import Generation
from tests.markup import PRELUDE, analyse, check, kernel, launch, verdicts

CLEAR = "if let Some(cell) = out.get_mut(thread::index_1d()) { *cell = 0.0; }"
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
    (found,) = analyse(PRELUDE + kernel(CLEAR) + launch(16, (16, 16, 1)), generation).diagnostics
    assert (found.code, found.severity) == ("launch-rank", "error")
    assert consequence in found.message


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


def contracted(clauses, call, attributes=""):
    host = f"""
        fn main() -> Result<(), E> {{
            let module = kernels::load(&context)?;
            let a = DeviceBuffer::from_host(&stream, &[0.0f32; 1024])?;
            let mut out = DeviceBuffer::<f32>::zeroed(&stream, 1024)?;
            {call}
            Ok(())
        }}
    """
    return kernel(CLEAR, attributes=f"#[launch_contract({clauses})] {attributes}") + host


def prepared(config, n=1024):
    return f"let p = module.prepare_k({config})?; module.k(&stream, &p, &a, {n}, &mut out)?;"


@pytest.mark.parametrize(
    ("clauses", "good", "bad", "message"),
    [
        ("block = (128, 1, 1)", "8, 128, 0", "4, 256, 0", "block is 256, but the contract of `k` requires exactly 128"),
        ("block = (128, 1, 1)", "8, 128, 0", "8, 128, 16", "16 bytes of dynamic shared memory"),
        ("block = (128, 1, 1), dynamic_shared = 512", "8, 128, 512", "8, 128, 0", "requires exactly 512"),
        ("block = (128, 1, 1), dynamic_shared_range = (8, 64)", "8, 128, 64", "8, 128, 65", "requires 8 to 64"),
        ("block = (128, 1, 1), coordinates = u32", "1 << 25, 128, 0", "1 << 26, 128, 0", "`coordinates = u32`"),
    ],
)
def test_each_clause(clauses, good, bad, message):
    assert verdicts(contracted(f"domain = 1, {clauses}", prepared(f"LaunchConfig1D::new({good})"))) == []
    (found,) = analyse(
        PRELUDE + contracted(f"domain = 1, {clauses}", prepared(f"LaunchConfig1D::new({bad})"))
    ).diagnostics
    assert (found.code, found.severity) == ("launch-contract", "error")
    assert message in found.message


def test_the_domain_on_an_unchecked_launch():
    call = f"module.k_unchecked(&stream, {FLAT}, &a, 1024, &mut out)?;"
    assert verdicts(contracted("domain = 1", call, "#[launch_bounds(256)]")) == ["error launch-contract"]


def test_requires():
    clauses = "domain = 1, block = (128, 1, 1), requires = (n >= 1, a.len() >= 2 * n)"
    config = "LaunchConfig1D::new(8, 128, 0)"
    assert verdicts(contracted(clauses, prepared(config, 512))) == []
    assert verdicts(contracted(clauses, prepared(config, "read()"))) == []
    (found,) = analyse(PRELUDE + contracted(clauses, prepared(config, 513))).diagnostics
    assert "requires `a.len() >= 2 * n`, but this launch has `a.len()` = 1024, `n` = 513" in found.message


@pytest.mark.parametrize(
    ("use", "is_mistake"),
    [
        ("CALL.unwrap_err();", False),
        ("assert!(CALL.is_err());", False),
        ("let result = CALL; assert!(matches!(result, Err(_)));", False),
        ("match CALL { Ok(_) => panic!(), Err(e) => println!() }", False),
        ("if let Ok(_) = CALL { std::process::exit(1); }", False),
        ('CALL.expect("launch");', True),
        ("CALL.map_err(|e| e.to_string())?;", True),
        ("if let Err(e) = CALL { std::process::exit(1); }", True),
        ("let p = match CALL { Ok(p) => p, Err(e) => return Err(e) };", True),
    ],
)
def test_a_launch_that_is_meant_to_fail_is_no_mistake(use, is_mistake):
    call = use.replace("CALL", "module.prepare_k(LaunchConfig1D::new(4, 256, 0))")
    assert verdicts(contracted("domain = 1, block = (128, 1, 1)", call)) == ["error launch-contract"] * is_mistake
