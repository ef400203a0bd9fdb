"""A project's own `cuda-device`, with real procedural macros, built by Cargo."""

import pytest

ADDED = """
    pub fn only_here(x: u32) -> u32 { x * 12345 }
    #[inline(never)] pub fn unknown_stub<T>(_: T) -> u32 { unreachable!() }
"""
KERNELS = """
    use cuda_device::*;
    #[kernel] pub unsafe fn fine(to: *mut u32) { *to = only_here(thread::threadIdx_x()); }
    #[kernel] pub unsafe fn stubbed(to: *mut u32) { *to = unknown_stub(1u8); }
    #[kernel] pub unsafe fn typo(to: *mut u32) { *to = thread::threadIdx_w(); }
"""


@pytest.fixture
def files(own_library):
    return own_library(ADDED)


async def test_the_projects_own_crate_is_linked(compile_, files, tmp_path):
    result = await compile_(KERNELS, files, root="app/src/main.rs")
    assert "the project's cuda-device" in result.entries["fine"].compiler and "12345" in result.entries["fine"].ptx
    assert result.failures["stubbed"] == "it calls `cuda_device::unknown_stub`, which is not supported by the preview"
    assert result.errors == [("E0425", "threadIdx_w")]
    assert not [*tmp_path.rglob("target"), *tmp_path.rglob("Cargo.lock")]


async def test_one_that_cargo_has_not_fetched_falls_back_with_a_notice(compile_, files):
    files["macros/Cargo.toml"] += '\n[dependencies]\nnever-fetched = "1"'
    result = await compile_("#[cuda_device::kernel] pub fn k() {}", files, root="app/src/main.rs")
    assert "built-in" in result.only.compiler and "cargo fetch" in result.notices[0]
