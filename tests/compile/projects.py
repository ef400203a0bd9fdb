"""Cargo projects for the tests."""

import shutil
import textwrap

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


def manifest(name, more=""):
    return f'[package]\nname = "{name}"\nversion = "0.2.1"\nedition = "2021"\n{textwrap.dedent(more)}'


def with_own_library(folder, added):
    """The files of a package `app`, whose `cuda-device` is the built-in one with a real `#[kernel]` and more."""
    shutil.copytree(RUST / "device", folder / "device/src")
    with (folder / "device/src/lib.rs").open("a") as root:
        root.write(f"pub use cuda_macros::kernel;\n{added}")
    return {
        "app/Cargo.toml": manifest("app", '[dependencies]\ncuda-device = { path = "../device" }'),
        "device/Cargo.toml": manifest("cuda-device", '[dependencies]\ncuda-macros = { path = "../macros" }'),
        "device/build.rs": r'fn main() { println!("cargo:rustc-cfg=generation=\"latest\""); }',
        "macros/Cargo.toml": manifest("cuda-macros", "[lib]\nproc-macro = true"),
        "macros/src/lib.rs": MACROS,
    }


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(textwrap.dedent(text).encode())
