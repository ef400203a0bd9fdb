"""Generic kernels are compiled once for each instance that the host launches."""

import pytest

KERNELS = """
use cuda_core::{DeviceBuffer, LaunchConfig};
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn scale<T: Copy + core::ops::Mul<Output = T>>(factor: T, mut data: DisjointSlice<T>) {
        if let Some(cell) = data.get_mut(thread::index_1d()) { *cell = *cell * factor; }
    }

    #[kernel]
    fn fill<const N: u32>(mut data: DisjointSlice<u32>) {
        if let Some(cell) = data.get_mut(thread::index_1d()) { *cell = N; }
    }

    #[kernel]
    pub fn map<T: Copy, F: Fn(T) -> T>(f: F, mut data: DisjointSlice<T>) {
        if let Some(cell) = data.get_mut(thread::index_1d()) { *cell = f(*cell); }
    }
}
"""
HOST = """
fn main() -> Result<(), Error> {
    let module = kernels::load(&context)?;
    let mut floats = DeviceBuffer::<f32>::zeroed(&stream, 64)?;
    let mut ints = DeviceBuffer::from_host(&stream, &[1u32, 2])?;
    let config = LaunchConfig::for_num_elems(64);
%s
}
"""


def program(launches, more=""):
    return KERNELS + more + HOST % launches


def sizes(entry):
    return [parameter.size for parameter in entry.signature.parameters]


async def test_types_and_constants_from_turbofish_buffers_and_helpers(compile_):
    more = """
        const WIDE: u32 = 77;
        fn run<T>(module: &kernels::LoadedModule, data: &mut DeviceBuffer<T>, factor: T) {
            module.scale::<T>(&stream, config(), factor, data);
        }
    """
    launches = """
        module.scale(&stream, config, 2.0, &mut floats)?;
        module.scale::<f32>(&stream, config, 3.0, &mut floats)?;
        run::<i64>(&module, &mut other, 3);
        const LOCAL: u32 = 5;
        module.fill::<{ WIDE + LOCAL }>(&stream, config, &mut ints)?;
        cuda_host::cuda_launch! { kernel: kernels::fill::<9>, config: config, args: [slice_mut(ints)] };
    """
    result = await compile_(program(launches, more))
    assert sorted(result.entries) == ["fill_9", "fill_WIDE_LOCAL", "scale_f32", "scale_i64"] and not result.errors
    assert "mul.lo.s64" in result.entries["scale_i64"].ptx and ", 82;" in result.entries["fill_WIDE_LOCAL"].ptx
    assert "no launch shows an instance" in result.failures["map"]


@pytest.mark.parametrize(
    ("before", "closure", "size"),
    [
        ("", "|x| x * 2.0", 0),
        ("let a = 2.0; let a = a * 3.0f32;", "move |x| x * a", 4),
        ("let (a, b) = (1u8, 2.0f64);", "move |x| x + a as f32 + b as f32", 16),
        ("let a: f32 = read()?;", "|x| x * a", 8),
        ("let n = floats.len(); let x = ints.host()?;", "move |x: f32| x + n as f32", 8),
        ("#[derive(Copy, Clone, DeviceCopy)] struct P([f32; 3]); let p = P([1.0; 3]);", "move |x| x * p.0[1]", 12),
        ("let a = 3i16; let twice = move |x: f32| x * a as f32;", "twice", 2),
        ("fn half(x: f32) -> f32 { x / 2.0 }", "half", 0),
    ],
)  # fmt: skip
async def test_a_closure_is_rebuilt_with_what_it_captures(compile_, before, closure, size):
    result = await compile_(program(f"{before}\nmodule.map(&stream, config, {closure}, &mut floats)?;"))
    assert not result.errors and "map" not in result.failures, result.failures
    assert sizes(result.entries["map_f32"]) == [size, 16]


async def test_each_closure_is_an_instance_and_keeps_its_lines(compile_):
    launches = """
        macro_rules! both { ($f:expr) => { module.map::<u32, _>(&stream, config, $f, &mut ints)?; } }
        for step in [3u32, 4] {
            both!(move |x| x * 1111 + step);
        }
        both!(|x| {
            x ^ 2222
        });
    """
    source = program(launches)
    result = await compile_(source)
    for name, constant in (("map_u32", "1111"), ("map_u32_2", "2222")):
        entry = result.entries[name]
        (origin,) = (o for text, o in zip(entry.ptx.splitlines(), entry.origins, strict=True) if constant in text)
        assert constant in source.splitlines()[origin[0][1]]
    edited = await compile_("\n" + source.replace("2222", "3333"))
    assert "3333" in edited.entries["map_u32_2"].ptx


async def test_an_instance_that_cannot_be_rebuilt_leaves_the_others_and_is_no_error(compile_):
    launches = """
        let unknown = floats.first_on_host()?;
        module.map(&stream, config, move |x| x * unknown, &mut floats)?;
        module.map(&stream, config, |x| x + 1, &mut ints)?;
    """
    result = await compile_(program(launches))
    assert list(result.entries) == ["map_u32"] and not result.errors
    assert result.failures["map"].startswith("as `map_f32`, ")
