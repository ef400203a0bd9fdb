"""A project's own `cuda-device`, with real procedural macros, built by Cargo."""

import shutil

import pytest

from oxide_lsp.compile.embedded.library import RUST

# Like the real one: it renames and exports the function, and names `cuda_host`.
MACROS = """
    use proc_macro::{Ident, TokenStream, TokenTree};

    #[proc_macro_attribute]
    pub fn kernel(_: TokenStream, item: TokenStream) -> TokenStream {
        let mut out: TokenStream = "const _: Option<&dyn Fn() -> u128> = Some(&cuda_host::type_id_u128::<u8>); #[no_mangle]".parse().unwrap();
        let mut is_name = false;
        out.extend(item.into_iter().map(|token| {
            let was_name = std::mem::replace(&mut is_name, token.to_string() == "fn");
            if was_name { TokenTree::Ident(Ident::new(&format!("renamed_{token}"), token.span())) } else { token }
        }));
        out
    }
"""  # noqa: E501
ADDED = """
    pub use cuda_macros::kernel;
    pub fn only_here(x: u32) -> u32 { x * 12345 }
    #[inline(never)] pub fn unknown_stub<T>(_: T) -> u32 { unreachable!() }
"""
KERNELS = """
    use cuda_device::*;
    #[kernel] pub unsafe fn fine(to: *mut u32) { *to = only_here(thread::threadIdx_x()); }
    #[kernel] pub unsafe fn stubbed(to: *mut u32) { *to = unknown_stub(1u8); }
    #[kernel] pub unsafe fn typo(to: *mut u32) { *to = thread::threadIdx_w(); }
"""


def manifest(name, more=""):
    return f'[package]\nname = "{name}"\nversion = "0.2.1"\nedition = "2021"\n{more}'


@pytest.fixture
def files(tmp_path):
    shutil.copytree(RUST / "device", tmp_path / "device/src")
    with (tmp_path / "device/src/lib.rs").open("a") as root:
        root.write(ADDED)
    return {
        "app/Cargo.toml": manifest("app", '[dependencies]\ncuda-device = { path = "../device" }'),
        "device/Cargo.toml": manifest("cuda-device", '[dependencies]\ncuda-macros = { path = "../macros" }'),
        "device/build.rs": r'fn main() { println!("cargo:rustc-cfg=generation=\"latest\""); }',
        "macros/Cargo.toml": manifest("cuda-macros", "[lib]\nproc-macro = true"),
        "macros/src/lib.rs": MACROS,
    }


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
