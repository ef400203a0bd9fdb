"""The user's errors are underlined. What the preview cannot do is a status."""

import stat

import pytest

from tests.conftest import EXAMPLES

USE = "use cuda_device::{DisjointSlice, kernel, thread};\n"
GOOD = "#[kernel] pub fn good(mut out: DisjointSlice<u32>) { *out.get_mut(thread::index_1d()).unwrap() = 1; }\n"
MANIFEST = """
    [package]
    name = "my-kernels"
    edition = "2021"
    [dependencies]
    half = "2"
    gpu = { package = "cuda-device", git = "https://github.com/NVIDIA/cuda-rust", optional = true }
    [features]
    cuda = ["dep:gpu"]
"""


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ('let größe: u32 = "é";', ("E0308", '"é"')),
        ("let x = missing + 1;", ("E0425", "missing")),
        ("let features = 1u32; features = 2;", ("E0384", "features = 2")),
        ("let x = 1.0f32.sqrtt();", ("E0599", "sqrtt")),
        ("let x = warp::lane_id();", ("E0433", "warp")),
        ("static mut A: u32 = 0; let x: bool = 1;", ("E0308", "1")),
        ("let x = 1 let y = ;", ("rustc", "let")),
    ],
)
async def test_an_error_is_at_its_place_and_spares_the_other_kernels(compile_, body, error):
    result = await compile_(f"{USE}#[kernel] pub fn bad() {{ {body} }}\n{GOOD}")
    assert result.errors == [error]
    assert list(result.entries) == ["good"] and "does not compile" in result.failures["bad"]


@pytest.mark.parametrize(
    ("items", "body", "status"),
    [
        ("use cuda_device::tma::{A, B, C, D, E, F, G};", "let _ = (A, B, C, D, E, F, G);", "lacks `cuda_device::tma"),
        ("", "thread::brand_new();", "lacks `cuda_device::thread::brand_new`"),
        ("", "thread::index_1d().brand_new();", "may lack this"),
        ("use cuda_device::gpu_printf;", 'gpu_printf!("{:s}", "x");', "cannot print"),
        ("use cuda_device::ptx_asm;", 'ptx_asm!("exit;");', "ptx_asm"),
        ("use half::f16;", "let _ = f16::ONE;", "does not link `half`"),
        ("use num_traits::Float;", "let _ = 1.0f32.integer_decode();", "may need `num_traits::Float`"),
        ("use other::*;", "helper();", "may come from `other`"),
        ("", "use other::helper; helper();", "other"),
        ("", 'let _ = include_bytes!("table.bin");', "couldn't read"),
    ],
)
async def test_a_limit_of_the_preview_is_never_an_underline(compile_, items, body, status):
    result = await compile_(f"{USE}{items}\n#[kernel] pub fn limited() {{ {body} }}\n{GOOD}")
    assert result.errors == []
    assert list(result.entries) == ["good"] and status in result.failures["limited"]


async def test_host_code_does_not_matter(compile_):
    host = """
        use cuda_core::{CudaContext, simt::LaunchConfig};
        use anyhow::Result;
        struct Timer(CudaContext);
        impl Drop for Timer { fn drop(&mut self) { nonsense(); } }
        fn out(context: &CudaContext) -> Result<()> { nonsense() }
        fn main() { let x: u32 = "broken"; let y = ; }
        #[cfg(test)] mod tests { use super::*; #[test] fn runs() { out(&unknown()); } }
    """
    assert (await compile_(USE + GOOD + host)).only


async def test_traits_methods_enums_and_macros_come_along(compile_):
    text = """
        use Mode::*;
        enum Mode { Once, Twice }
        trait Double { fn double(self) -> u32; }
        macro_rules! doubles {
            ($($t:ty),*) => { $(impl Double for $t { fn double(self) -> u32 { twice(self as u32) } })* }
        }
        doubles!(u8, u32);
        fn twice(x: u32) -> u32 { 2 * x }
        struct Step(u32);
        impl Step {
            const ONE: Self = Step(1);
            fn get(&self) -> u32 { self.0 }
            fn upload(&self, _: cuda_core::CudaStream) {}
        }
        #[kernel] pub unsafe fn k(to: *mut u32) {
            *to = match if *to > 0 { Once } else { Twice } { Once => Step::ONE.get(), Twice => (*to).double() + 9 };
        }
    """
    assert "st.global" in (await compile_(USE + text)).only.ptx


async def test_a_crate_of_several_files_with_a_renamed_optional_dependency(compile_, tmp_path):
    files = {
        "Cargo.toml": MANIFEST,
        "src/kernels/mod.rs": 'mod inner; include!("more.rs");',
        "src/kernels/more.rs": "pub const SEVEN: u32 = 7;",
        "src/kernels/inner.rs": "#[gpu::kernel]\r\npub unsafe fn k(to: *mut u32) {\r\n\t*to = crate::util::f();\r\n}",
        "elsewhere/u.rs": "\ufeffpub fn f() -> u32 { crate::kernels::SEVEN }",
    }
    root = '#[cfg(feature = "cuda")] mod kernels; #[path = "../elsewhere/u.rs"] mod util;'
    entry = (await compile_(root, files, root="src/lib.rs")).only
    assert (f"{tmp_path}/src/kernels/inner.rs", 2) in {line for chain in entry.origins for line in chain}
    written = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*") if path.is_file()}
    assert written == {*files, "src/lib.rs"}


async def test_kernels_that_are_switched_off_or_generic_say_so(compile_):
    result = await compile_(f"{USE}#[cfg(any())] #[kernel] fn off() {{}} #[kernel] fn any<T>(_: T) {{}}\n{GOOD}")
    assert "switched off" in result.failures["off"] and "generic" in result.failures["any"]
    assert list(result.entries) == ["good"]


def fake_rustc(folder, on_compile):
    """A rustc that misbehaves when it compiles the user's code."""
    path = folder / "rustc"
    path.write_text(f'#!/bin/sh\ncase "$*" in *--error-format=json*) {on_compile};; esac\nexec rustc "$@"\n')
    path.chmod(path.stat().st_mode | stat.S_IXUSR)
    return str(path)


@pytest.mark.parametrize(
    ("behaviour", "trouble"),
    [
        ("kill -SEGV $$", "rustc crashed (killed by SIGSEGV)"),
        ("echo 'error: internal compiler error' >&2; exit 101", "rustc crashed (error: internal compiler error)"),
        ("sleep 600", "rustc did not finish in 8 s"),
    ],
)
async def test_a_compiler_that_breaks_down(compile_, tmp_path, behaviour, trouble):
    result = await compile_(EXAMPLES / "scale.rs", rustc=fake_rustc(tmp_path, behaviour), timeout=8.0)
    assert trouble in result.trouble and result.failures == {"scale": result.trouble} and not result.errors


async def test_a_pinned_toolchain_is_never_downloaded_or_taken_from_a_path(compile_):
    for pin in ('channel = "nightly-1999-01-01"', 'path = "./evil"'):
        assert (await compile_(USE + GOOD, {"rust-toolchain.toml": f"[toolchain]\n{pin}"})).only


async def test_a_trait_that_is_only_used_through_its_method_is_kept(compile_):
    items = "trait Mix { fn mixed(self) -> u32; } impl Mix for u32 { fn mixed(self) -> u32 { self * 4321 } }"
    assert (
        "4321" in (await compile_(f"{USE}{items} #[kernel] unsafe fn k(x: *mut u32) {{ *x = (*x).mixed(); }}")).only.ptx
    )


async def test_the_kernels_of_a_crate_share_the_constant_memory(compile_):
    def with_table(name, words):
        return f"""
            #[cuda_std::address_space(constant)] static {name}: [u32; {words}] = [0; {words}];
            #[cuda_std::kernel] pub unsafe fn read_{name}(n: usize, out: *mut u32) {{ *out = {name}[n]; }}
        """

    compiled = await compile_(with_table("A", 8192) + with_table("B", 8192) + with_table("C", 1) + with_table("D", 1))
    assert compiled.errors == [("launch-limits", "read_C")]
