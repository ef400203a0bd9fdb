"""`#[grid_constant]` and `#[verify]`."""

import pytest

from oxide_lsp.compile.result import Kind
from tests.markup import check

KERNEL = """
    use cuda_device::*;
    #[repr(C, align(16))] pub struct Table { rows: [u32; 5] }
    #[kernel]
    pub unsafe fn k(x: &[u32], #[grid_constant] /* by value */ table: &Table, other: &Table, to: *mut u32) {
        *to = core::hint::black_box(table).rows[x[0] as usize % 5] + other.rows[0];
    }
"""
# Like the real one, it takes the attribute off the parameter.
STRIPS_THE_ATTRIBUTE = """
    let item: TokenStream = item.to_string().replace("#[grid_constant]", "").parse().unwrap();
    let mut is_name"""


def assert_passed_by_value(entry):
    kinds = [(parameter.kind, parameter.size) for parameter in entry.signature.parameters]
    assert kinds == [(Kind.SLICE, 16), (Kind.AGGREGATE, 32), (Kind.POINTER, 8), (Kind.POINTER, 8)]
    assert ".param .align 16 .b8 k_param_2[32]" in entry.ptx
    assert "cvta.param" in entry.ptx  # its address is that of the parameter, and not of a copy


@pytest.mark.parametrize("choice", ["llvmlite", "toolchain"])
async def test_a_grid_constant_is_one_parameter_of_bytes(compile_, choice):
    assert_passed_by_value((await compile_(KERNEL, llvm=choice)).only)


async def test_a_grid_constant_with_the_projects_own_macro(compile_, own_library):
    files = own_library("")
    files["macros/src/lib.rs"] = files["macros/src/lib.rs"].replace("let mut is_name", STRIPS_THE_ATTRIBUTE)
    assert_passed_by_value((await compile_(KERNEL, files, root="app/src/main.rs")).only)


async def test_a_grid_constant_that_cuda_oxide_refuses_has_no_ptx(compile_):
    kernels = {"slice": "&[u32]", "mutable": "&mut u32", "empty": "&()"}
    source = "".join(f"#[kernel] pub fn {name}(#[grid_constant] p: {kind}) {{}}" for name, kind in kernels.items())
    result = await compile_(f"use cuda_device::*; {source}")
    assert result.failures.keys() == kernels.keys()
    assert all("`p` is a `#[grid_constant]`" in reason for reason in result.failures.values())


def test_a_launch_passes_a_grid_constant_as_its_value():
    check("""
        #[kernel]
        pub fn k(#[grid_constant] taps: &[f32; 2], #[grid_constant] n: &u32, mut out: DisjointSlice<f32>) {
            if let Some(cell) = out.get_mut(thread::index_1d()) { *cell = taps[0] * *n as f32; }
        }
        unsafe fn run(taps: [f32; 2], stream: &CudaStream) {
            let mut out = DeviceBuffer::<f32>::zeroed(stream, 256).unwrap();
            let config = LaunchConfig::for_num_elems(256);
            cuda_launch! { kernel: k, stream: s, module: m, config: config, args: [taps, 1u32, slice_mut(out)] };
            cuda_launch! { kernel: k, stream: s, module: m, config: config, args: [taps, 1f32, slice_mut(out)] };
            //                                                                           ^^^^ error launch-arguments
        }
    """)


def test_the_fields_of_a_grid_constant_are_known_from_its_launch():
    check("""
        #[derive(Clone, Copy)] pub struct Shape { step: usize }
        #[cuda_module]
        mod kernels {
            use super::*;
            #[kernel]
            pub fn k(#[grid_constant] shape: &Shape, mut out: DisjointSlice<f32>) {
                let at = thread::index_1d().get() / shape.step;
                unsafe { *out.get_unchecked_mut(at) = thread::threadIdx_x() as f32; }
                //                              ^^ error disjoint-shared-index: threads 0 and 1
            }
        }
        unsafe fn run(module: &kernels::LoadedModule, stream: &CudaStream) {
            let mut out = DeviceBuffer::<f32>::zeroed(stream, 256).unwrap();
            module.k(stream, LaunchConfig::for_num_elems(256), Shape { step: 2 }, &mut out);
        }
    """)


def test_an_index_space_that_we_do_not_know_may_take_a_width():
    check("""
        #[kernel] pub fn k(mut out: DisjointSlice<f32, cuda_device::Unheard>) {}
        unsafe fn run(mut out: DeviceBuffer<f32>, config: LaunchConfig) {
            cuda_launch! { kernel: k, stream: s, module: m, config: config, args: [slice_mut(out), 8u32] };
        }
    """)


async def test_a_verified_kernel_uses_shared_memory_without_unsafe(compile_):
    source = """
        use cuda_device::{DisjointSlice, SharedArray, kernel, thread, verify};
        #[kernel]
        #[verify(no_oob_idx(TILE), no_data_race(TILE), uniform_barriers)]
        pub fn k(mut out: DisjointSlice<u32>) {
            static mut TILE: SharedArray<u32, 64> = SharedArray::UNINIT;
            let own = thread::threadIdx_x() as usize % 64;
            TILE[own] = own as u32;
            thread::sync_threads();
            if let Some(cell) = out.get_mut(thread::index_1d()) { *cell = TILE[63 - own] }
        }
    """
    assert (await compile_(source)).only.resources.shared_bytes == 256
