import pytest

from oxide_analyzers.model.dialect import KernelToolchain
from oxide_analyzers.model.kernels import KernelFinder
from tests.markup import ROOT, program


def kernels_in(text):
    return KernelFinder().find(program({ROOT: text}))


@pytest.mark.parametrize(
    ("text", "toolchain"),
    [
        ("use cuda_device::kernel as entry; #[entry] fn k() {}", KernelToolchain.CUDA_OXIDE),
        ("#[kernel] fn k() {}", KernelToolchain.CUDA_OXIDE),
        ("use cuda_std::prelude::*; #[kernel] fn k() {}", KernelToolchain.RUST_CUDA),
        ("#[macro_use] extern crate cuda_std; #[kernel] fn k() {}", KernelToolchain.RUST_CUDA),
    ],
)
def test_the_attribute_says_what_builds_a_kernel(text, toolchain):
    (kernel,) = kernels_in(text)
    assert (kernel.toolchain, kernel.is_switched_off) == (toolchain, False)
    assert kernel.is_launched_by_name is (toolchain is KernelToolchain.RUST_CUDA)


@pytest.mark.parametrize("text", ["use other::kernel; #[kernel] fn k() {}", "impl S { #[kernel] fn k() {} }"])
def test_functions_that_are_no_kernels(text):
    assert kernels_in(text) == []


@pytest.mark.parametrize(
    "text",
    [
        '#[cfg(feature = "off")] mod gpu { #[cuda_device::kernel] fn k() {} }',
        '#[cfg_attr(feature = "off", cuda_device::kernel)] fn k() {}',
        '#[cfg(feature = "off")] use cuda_device::kernel; #[kernel] fn k() {}',
    ],
)
def test_a_kernel_that_a_cfg_switches_off_is_still_found(text):
    (kernel,) = kernels_in(text)
    assert kernel.is_switched_off


def test_the_names_of_a_kernel():
    (kernel,) = kernels_in("#[cuda_module] mod gpu { mod inner { #[kernel(f32, unchecked_indexing)] fn k<T>() {} } }")
    assert kernel.names == ["k", "gpu::inner::k", "k_f32"]
    assert kernel.typed and kernel.is_unchecked
