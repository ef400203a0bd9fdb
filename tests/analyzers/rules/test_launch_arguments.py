import pytest

from oxide_analyzers.model.dialect import Generation
from tests.markup import MACRO_ARGUMENTS, finding, kernel, launch, macro_launch, verdicts

EMPTY = kernel("")
ERROR = "error launch-arguments: "
WARNING = "warning launch-arguments: "


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (
            "slice(a), slice_mut(out)",
            ERROR + "these are 4 values, but `k` takes 5: `a`, `n`, `out`, where a slice is two",
        ),
        ("slice(a), 4096u32, slice_mut(out)", ERROR + "this is a `u32`, but `n` of `k` is a `usize`"),
        ("slice(a), 1.5f64, slice_mut(out)", ERROR + "this is a `f64`, but `n` of `k` is a `usize`"),
        ("4096usize, slice(a), slice_mut(out)", ERROR + "this is a slice's pointer, but `a` of `k` is a slice, whose"),
        ("slice(a), slice_mut(out), n", ERROR + "this is a slice's length, but `out` of `k` is a slice"),
        ("slice(bytes), n, slice_mut(out)", WARNING + "this buffer holds `u8`, but `a` reads it as `f32`"),
        ("slice(a), n, slice(out)", WARNING + "`k` may write `out`; pass it with `slice_mut`"),
    ],
)
def test_arguments_of_the_macro_that_do_not_fit(arguments, expected):
    assert finding(EMPTY + macro_launch(arguments)).startswith(expected)


@pytest.mark.parametrize(
    "arguments",
    [MACRO_ARGUMENTS, "slice(a), n, slice_mut(out)", "address, count, n, slice_mut(out)", "slice(a), |x| x"],
)
def test_arguments_that_fit_or_may(arguments):
    assert verdicts(EMPTY + macro_launch(arguments)) == []


def test_a_parameter_that_we_cannot_count_the_values_of():
    assert verdicts(kernel("", "shape: Shape, n: usize") + macro_launch("n")) == []


RAMP = "struct Ramp { start: f32, step: f32 } struct Marker<T>(PhantomData<T>);"
VALUE = "Ramp { start: 1.0, step: 0.5 }"
ON_HOST = WARNING + f"`&{VALUE}` is an address on the host, which a GPU can read only on a system with HMM"


@pytest.mark.parametrize(
    ("parameters", "arguments", "expected"),
    [
        ("ramp: &Ramp, n: usize", f"&{VALUE}, n", ON_HOST),
        ("ramp: *const Ramp, n: usize", f"&{VALUE}, n", ON_HOST),
        ("ramp: Ramp, n: usize", f"&{VALUE}, n", ERROR + "this is an address on the host, but `k` takes `ramp` by"),
        ("ramp: &Ramp, n: usize", "n", ERROR + "this is 1 value, but `k` takes 2"),
        ("ramp: Ramp, n: usize", VALUE, ERROR + "this is 1 value, but `k` takes 2"),
        ("ramp: Ramp, n: usize", f"{VALUE}, 1.5f32", ERROR + "this is a `f32`, but `n` of `k` is a `usize`"),
    ],
)
def test_arguments_beside_a_struct(parameters, arguments, expected):
    assert finding(kernel("", parameters, items=RAMP) + macro_launch(arguments)).startswith(expected)


@pytest.mark.parametrize(
    ("parameters", "arguments"),
    [
        ("ramp: Ramp, n: usize", f"{VALUE}, n"),
        ("ramp: &Ramp, n: usize", "&managed(), n"),
        ("marker: Marker<f32>, n: usize", "n"),
    ],
)
def test_arguments_beside_a_struct_that_fit_or_may(parameters, arguments):
    assert verdicts(kernel("", parameters, items=RAMP) + macro_launch(arguments)) == []


def test_only_the_first_generation_takes_a_struct_field_by_field():
    text = kernel("", "ramp: Ramp, n: usize", items=RAMP) + macro_launch("1.0f32, 0.5f32, n")
    assert verdicts(text, Generation.V0_1) == []
    assert verdicts(text, Generation.V0_2) == ["error launch-arguments"]


def test_a_typed_launch_passes_a_host_address_too():
    assert finding(kernel("", "ramp: &Ramp", items=RAMP) + launch(1, 1, f"&{VALUE}")).startswith(ON_HOST)
    assert verdicts(kernel("", "#[grid_constant] ramp: &Ramp", items=RAMP) + launch(1, 1, f"&{VALUE}")) == []


def test_a_grid_constant_is_passed_as_its_value():
    text = kernel("", "#[grid_constant] scale: &f32")
    assert verdicts(text + macro_launch("2.0f32")) == []
    assert verdicts(text + macro_launch("2u8")) == ["error launch-arguments"]


def test_only_the_latest_generation_passes_a_row_width_with_the_slice():
    text = kernel("", "mut out: DisjointSlice<f32, Runtime2DIndex>") + macro_launch("slice_mut(out)")
    assert verdicts(text, Generation.LATEST) == ["error launch-arguments"]
    assert verdicts(text, Generation.V0_2) == []
    assert verdicts(text) == []


def test_the_projects_own_macro_of_the_same_name():
    own_macro = "macro_rules! cuda_launch { ($($t:tt)*) => { driver($($t)*) } }"
    assert verdicts(EMPTY + own_macro + macro_launch("slice(a)")) == ["error launch-arguments"]


def by_name(arguments, parameters="input: &[f32], count: u32, out: *mut f32"):
    return f"""
        #[cuda_std::kernel] pub unsafe fn k({parameters}) {{}}
        fn main() {{
            let x = cust::memory::DeviceBuffer::<f32>::zeroed(64).unwrap();
            cust::launch!(module.k<<<1, 64, 0, stream>>>({arguments})).unwrap();
        }}
    """


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("x.as_device_ptr(), 64, 64u32, x.as_device_ptr()", "`i32`, but `input` of `k` is a slice, whose length goes"),
        ("x.len(), x.as_device_ptr(), 64u32, x.as_device_ptr()", "a `usize`, but `input` of `k` is a slice"),
        ("x.as_device_ptr(), x.len(), x.as_device_ptr(), 64u32", "a pointer, but `count` of `k` is a `u32`"),
        ("x.as_device_ptr(), x.len(), 64u32, 0.5", "a `f64`, but `out` of `k` is a pointer"),
    ],
)
def test_values_of_a_launch_by_name_that_do_not_fit(arguments, expected):
    message = finding(by_name(arguments))
    assert message.startswith(ERROR) and expected in message


def test_a_wider_integer_in_a_launch_by_name_is_right_if_it_fits():
    assert verdicts(by_name("x.as_device_ptr(), x.len(), 64u32, x.as_device_ptr()")) == []
    assert finding(by_name("x.as_device_ptr(), x.len(), x.len(), x.as_device_ptr()")) == (
        WARNING + "this is a `usize`, but `count` of `k` is a `u32`; that is right only if it fits"
    )


def test_in_a_launch_by_name_a_struct_is_one_value():
    assert verdicts(by_name("shape, 1u32", "shape: Shape, count: u32")) == []
    assert verdicts(by_name("shape", "shape: Shape, count: u32")) == ["error launch-arguments"]
