"""The geometry and the arguments that the interpreter finds for a launch."""

import pytest

from oxide_analyzers.flow.trace import LaunchStyle
from tests.analyzers.flow.interpreter.tracing import geometry_of, launches_of
from tests.markup import config, kernel

KERNEL = kernel("", "a: &[f32]")


def length_of_buffer(statements):
    """That of the buffer `a`, at a launch after some statements."""
    (launch,) = launches_of(f"{KERNEL} fn main() {{ {statements} module.k(&stream, config, &a).unwrap(); }}")
    return launch.arguments[0].value.length.value


@pytest.mark.parametrize(
    ("host_data", "length"),
    [
        ("let data = vec![0.0; 8 * 8];", 64),
        ("let data = [1.0, 2.0, 3.0];", 3),
        ("let data = [0.0f32; 100];", 100),
        ("let data: Vec<f32> = (0..40).map(|x| x as f32).collect();", 40),
        ("let all = vec![0.0; 64]; let data = &all[4..];", 60),
        ("let mut data = vec![0.0; 64]; data.fill(1.0); for k in 0..64 { data[k] = 2.0; }", 64),
        ("let data = std::sync::Arc::new(vec![0.0; 5]);", 5),
        ("let data = std::cell::LazyCell::new(|| vec![0.0; 6]);", 6),
        ("let mut data = vec![0.0; 64]; data.push(1.0);", None),
        ("let mut data = vec![0.0; 64]; for k in 0..3 { data.push(1.0); }", None),
        ("let mut size = 1; for k in 0..3 { size *= 2; } let data = vec![0.0; size];", None),
        ("let mut data = vec![0.0; 64]; for k in [1] { data[k] = 2.0; }", 64),
        ("let mut data = vec![0.0; 64]; for k in [1] { data = other; }", None),
        ("let mut size = 1; for k in [1] { size *= 2; } let data = vec![0.0; size];", None),
        ("let mut size = 1; let mut grow = || size += 1; for k in [1] { grow(); } let data = vec![0; size];", None),
        ("let data = vec![0.0; 64]; for k in [1] { assert!(data[k] == 0.0); }", 64),
        ("let data: HashSet<u32> = (0..40).collect();", None),
        ("let data = read_file();", None),
    ],
)
def test_the_length_of_a_buffer_from_the_host(host_data, length):
    assert length_of_buffer(f"{host_data} let a = DeviceBuffer::from_host(&stream, &data)?;") == length


@pytest.mark.parametrize(
    ("configuration", "expected"),
    [
        ("LaunchConfig::for_num_elems(1000)", ((4, 1, 1), (256, 1, 1), 0)),
        ("LaunchConfig3D::new((2, 3, 4), (8, 8, 2), 64)", ((2, 3, 4), (8, 8, 2), 64)),
        (config("blocks()", (16, 16, 1)), ((None, 1, 1), (16, 16, 1), 0)),
        ("elsewhere::config()", ((None,) * 3, (None,) * 3, None)),
    ],
)
def test_configurations(configuration, expected):
    (launch,) = launches_of(f"{KERNEL} fn main() {{ module.k(&stream, {configuration}, &a).unwrap(); }}")
    assert geometry_of(launch) == expected


def test_a_loop_that_calls_a_closure_which_launches_is_not_skipped():
    host = "fn main() { let run = || module.k(&stream, config, &a); for _ in [1] { run(); } }"
    assert len(launches_of(KERNEL + host)) == 1


def test_a_loaded_module_tells_two_kernels_of_one_name_apart():
    second = KERNEL.replace("mod kernels", "mod others")
    host = "fn main() { LOADED.k(&stream, config, &a); }"
    for loaded, module in [("kernels::load(&c)?", "kernels"), ("others::LoadedModule::load(&c)?", "others")]:
        (launch,) = launches_of(KERNEL + second + host.replace("LOADED", loaded))
        assert f"::{module}#" in launch.kernel
    assert launches_of(KERNEL + second + host.replace("LOADED", "module")) == []


@pytest.mark.parametrize(
    "call",
    [
        "module.k(&stream, config)",
        "module.k()",
        "cuda_launch! { kernel: kernels::k, args: [] }",
        "cuda_launch! { kernel: main, config: config, args: [kernels::k] }",
        "cuda_launch! { kernel: || kernels::k, config: config }",
        "cuda_launch! { kernel kernels::k }",
    ],
)
def test_calls_that_are_no_launch(call):
    assert launches_of(f"{KERNEL} fn main() {{ {call}; }}") == []


def by_name(statement):
    return launches_of(f"#[cuda_std::kernel] pub unsafe fn k(a: &[f32], n: u32) {{}} fn main() {{ {statement}; }}")


BUILDER = 'module.get_function("k")?.launch()'


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("cust::launch!(module.k<<<4, (8, 8), 16, stream>>>())", ((4, 1, 1), (8, 8, 1), 16)),
        (
            'let f = module.get_function("k")?; cust::launch!(f<<<cust::function::GridSize::xy(2, 3), 32, 0, s>>>())',
            ((2, 3, 1), (32, 1, 1), 0),
        ),
        (f"{BUILDER}.block(64u32).shared_mem_bytes(8).stream(&stream).launch()", ((1, 1, 1), (64, 1, 1), 8)),
        (f"{BUILDER}.grid(shape()).block(size() as u32).launch()", ((None,) * 3, (None, 1, 1), 0)),
    ],
)
def test_launches_by_name(statement, expected):
    (launch,) = by_name(statement)
    assert (launch.style, geometry_of(launch)) == (LaunchStyle.BY_NAME, expected)


@pytest.mark.parametrize("address", ["vec![0.0f32; 9].as_slice().as_dbuf()?.as_device_ptr()", "elsewhere()"])
def test_a_slice_in_a_launch_by_name_has_the_length_that_is_passed(address):
    (launch,) = by_name(f"{BUILDER}.arg(&{address}).arg(&5usize).arg(&7u32).launch()")
    slice_, count = launch.arguments
    assert (slice_.value.length.value, count.value.value, len(launch.raw_arguments)) == (5, 7, 3)


@pytest.mark.parametrize(
    "statement",
    [
        'let k = "k"; module.get_function(name())?.launch().launch()',
        'let k = "k"; module.get_function("other")?.launch().launch()',
        f"{BUILDER}.unknown_setting(1).launch()",
        "cust::launch!(module.k<<<1, 32>>>())",
        "cust::launch!(module.k())",
        "cust::launch!(module.k)",
        f"{BUILDER}.grid(1, 2).launch()",
        "cust::launch!(k<<<1, 32, 0, stream>>>())",
    ],
)
def test_launches_by_name_that_are_not_followed(statement):
    assert by_name(statement) == []
