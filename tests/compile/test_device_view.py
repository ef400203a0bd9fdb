"""A kernel depends on all that it reaches, and on nothing else."""

import pytest

from oxide_lsp.compile.embedded import rustc
from tests.compile import host_noise
from tests.compile.projects import manifest

USE = "use cuda_device::*;\n"


def kernel(value, name="k"):
    return f"#[kernel] pub unsafe fn {name}(to: *mut u32, x: u32) {{ *to = {value}; }}\n"


@pytest.fixture
def rustc_calls(monkeypatch):
    """Every run of rustc on a view."""
    calls = []
    run = rustc.Rustc.run

    async def counted(self, toolchain, call, timeout):
        calls.append(call)
        return await run(self, toolchain, call, timeout)

    monkeypatch.setattr(rustc.Rustc, "run", counted)
    return calls


async def test_generated_host_code_leaves_the_ptx_the_same(tmp_path):
    assert await host_noise.failures(range(1, 7), tmp_path) == {}


# In each, a view that lacked something would compile too, and give another number.
SILENT = {
    "a method that hides a trait's": (
        "struct A(u32); trait T { fn get(&self) -> u32 { 1 } } impl T for A {}"
        "impl A { fn get(&self) -> u32 { if false { let _ = Vec::<u8>::new(); } 70001 } }",
        "A(x).get()",
    ),
    "a constant as a pattern": ("const SEVEN: u32 = 7;", "match 8 { SEVEN => 1, _ => 70001 }"),
    "a pattern from a macro call": (
        "macro_rules! constant { ($name:ident) => { const $name: u32 = 7; } } constant!(SEVEN);",
        "match 8 { SEVEN => 1, _ => 70001 }",
    ),
    "a destructor": (
        "struct A(*mut u32); impl Drop for A { fn drop(&mut self) { unsafe { *self.0.add(1) = 70001 } } }",
        "{ let _a = A(to); x }",
    ),
    "a destructor from a macro": (
        "struct A(*mut u32); macro_rules! d { ($t:ty) => { impl Drop for $t { fn drop(&mut self) { set(self.0) } } } }"
        "d!(A); fn set(to: *mut u32) { unsafe { *to.add(1) = 70001 } }",
        "{ let _a = A(to); x }",
    ),
    "an overridden default method": (
        "struct A; impl Iterator for A { type Item = u32; fn next(&mut self) -> Option<u32> { None }"
        "fn count(self) -> usize { 70001 } }",
        "A.count() as u32",
    ),
    "a function that hides a glob's": (
        "mod a { pub fn f() -> u32 { 1 } pub fn g() -> u32 { f() } } use a::*; fn f() -> u32 { 70000 }",
        "f() + g()",
    ),
    "a private function that a glob does not bring": (
        "mod a { fn f() -> u32 { 1 } } mod b { pub fn f() -> u32 { 70001 } } use a::*; use b::*;",
        "f()",
    ),
    "an import under cfg": (
        "#[cfg(windows)] const N: u32 = 1; #[cfg(not(windows))] use a::N; mod a { pub const N: u32 = 70001; }",
        "N",
    ),
}


@pytest.mark.parametrize(("items", "value"), SILENT.values(), ids=SILENT)
async def test_what_changes_a_kernels_meaning_comes_along(compile_, items, value):
    assert "70001" in (await compile_(f"{USE}{items}\n{kernel(value)}")).only.ptx


FORMS = {
    "a chain of methods that look like the host's": (
        "struct A; impl A {"
        + "".join(f"fn m{i}(&self) -> u32 {{ let _: Option<String> = None; self.m{i + 1}() }}" for i in range(3))
        + "fn m3(&self) -> u32 { 70001 } }",
        "A.m0()",
    ),
    "a method that never returns": (
        "struct A; impl A { fn len(&self) -> ! { let _ = String::new(); loop {} } }",
        "{ let _a = A; [70001].len() as u32 * 70001 }",
    ),
    "impl Trait and const fn": (
        "struct A; impl A { const fn n() -> u32 { 70000 } fn all(&self) -> impl Iterator<Item = u32> { 1..2 } }"
        "const N: u32 = A::n();",
        "N + A.all().sum::<u32>()",
    ),
    "imports in a body": (
        "mod a { pub trait T { fn t(self) -> u32; } impl T for u32 { fn t(self) -> u32 { 70000 } }"
        "pub mod b { pub const ONE: u32 = 1; } }",
        "{ use a::*; use a::b as c; x.t() + c::ONE }",
    ),
    "a trait by another name, through two globs": (
        "mod a { pub trait T { fn t(&self) -> u32 { 70001 } } impl<U> T for U {} } mod b { pub use crate::a::T as _; }"
        "mod c { pub use crate::b::*; } use c::*;",
        "x.t()",
    ),
    "an impl on an alias, in another module": (
        "pub struct V<T>(T); type W = V<u32>; mod far { impl super::W { pub fn w(&self) -> u32 { 70001 } } }",
        "V(x).w()",
    ),
    "a qualified path and an associated type": (
        "trait T { type Out; const N: u32; fn host(&self, s: cuda_core::CudaStream); } struct A;"
        "impl T for A { type Out = u32; const N: u32 = 70001; fn host(&self, s: cuda_core::CudaStream) {} }",
        "{ let n: <A as T>::Out = <A as T>::N; n }",
    ),
    "a trait object": (
        "trait T { fn t(&self) -> u32; } struct A; impl T for A { fn t(&self) -> u32 { 70001 } }",
        "(&A as &dyn T).t()",
    ),
    "a type from a macro, with an impl outside it": (
        "macro_rules! unit { ($n:ident) => { struct $n; } } unit!(A); impl A { fn a(&self) -> u32 { 70001 } }",
        "A.a()",
    ),
    "methods from a macro in an impl": (
        "macro_rules! get { ($n:ident) => { fn $n(&self) -> u32 { N } } } struct A; impl A { get!(a); }"
        "const N: u32 = 70001;",
        "A.a()",
    ),
    "a macro that a module exports, with a rule for the host": (
        "mod m { macro_rules! pick { (host) => { cuda_core::CudaContext::new(0) }; (device) => { crate::N } }"
        "pub(crate) use pick; } const N: u32 = 70001;",
        "m::pick!(device)",
    ),
    "a statement for the host only": (
        "fn report() { cuda_core::missing() }",
        '{ #[cfg(feature = "log")] report(); #[cfg(test)] let x = log::info(); 70001 }',
    ),
    "a variant with the name of a host type": (
        "struct Gpu(cuda_core::CudaContext); enum Kind { Gpu, Cpu } struct N(std::Missing);"
        "fn size<const N: u32>() -> u32 { N }",
        "size::<70000>() + Kind::Cpu as u32",
    ),
    "an extern block with the host's functions too": (
        'unsafe extern "C" { fn create(handle: *mut cuda_core::Handle); fn __nv_abs(x: i32) -> i32; }',
        "70001 * (__nv_abs as usize != 0) as u32",
    ),
    "a bound that only the host checks": (
        "use cuda_core::DeviceCopy; #[derive(Clone, Copy)] struct A; unsafe impl DeviceCopy for A {}"
        "unsafe impl cuda_device::DeviceRepr for A {} fn f<T: DeviceCopy>(_: T) -> u32 { 70001 }",
        "f(A)",
    ),
    "a constant of a host type": (
        "#[derive(Debug)] struct Trainer { stream: cuda_core::CudaStream }"
        "impl Drop for Trainer { fn drop(&mut self) { self.stream.sync() } } impl Trainer { const TILE: u32 = 70000;"
        "const fn more() -> u32 { Self::TILE + 1 } }",
        "Trainer::more()",
    ),
}


@pytest.mark.parametrize(("items", "value"), FORMS.values(), ids=FORMS)
async def test_ways_to_reach_code(compile_, items, value):
    assert "70001" in (await compile_(f"{USE}{items}\n{kernel(value)}")).only.ptx


async def test_an_error_in_a_method_counts_only_for_the_kernels_that_call_it(compile_):
    items = 'struct A; impl A { fn len(&self) -> u32 { "no" } fn get(&self) -> Option<u8, u8> { None } }\n'
    quiet = kernel("{ let _a = A; *[x].get(0).unwrap() + [x].len() as u32 }", "quiet")
    assert (await compile_(USE + items + quiet)).only
    result = await compile_(USE + items + quiet + kernel("A.len()", "body") + kernel("{ A.get(); x }", "head"))
    assert list(result.entries) == ["quiet"]
    assert sorted(result.errors) == [("E0107", "Option"), ("E0308", '"no"')]
    assert "`len` (main.rs:2)" in result.failures["body"] and "`get` (main.rs:2)" in result.failures["head"]


async def test_host_code_that_a_kernel_calls_is_named_with_its_cure(compile_):
    items = "struct A; impl A {\nfn upload(&self) -> u32 { cuda_core::CudaContext::new(0); 1 } }\n"
    result = await compile_(USE + items + kernel("A.upload()"))
    assert not result.errors
    assert "`upload` (main.rs:3), which uses `cuda_core::CudaContext::new`" in result.failures["k"]
    assert "keep it out of what the kernel calls" in result.failures["k"]


async def test_a_struct_without_its_host_fields_never_passes_for_the_real_one(compile_):
    items = """struct Trainer { stream: cuda_core::CudaStream, steps: u32 }
        impl Trainer { const TILE: u32 = 70001; const BYTES: usize = size_of::<Self>(); }
    """
    uses = {"tile": "Trainer::TILE", "own_size": "Trainer::BYTES as u32", "size": "size_of::<&Trainer>() as u32"}
    result = await compile_(USE + items + "".join(kernel(value, name) for name, value in uses.items()))
    assert list(result.entries) == ["tile"] and not result.errors
    for name in ("own_size", "size"):
        assert "`Trainer` (main.rs:2), which uses `cuda_core::CudaStream`" in result.failures[name]


async def test_an_error_in_an_included_file_spares_other_kernels(compile_):
    source = USE + kernel('include!("value.rs")', "bad") + kernel("x", "good")
    result = await compile_(source, {"value.rs": "absent_name + 1"})
    assert list(result.entries) == ["good"] and "absent_name" in result.failures["bad"]


async def test_an_error_in_a_macro_belongs_to_the_call(compile_):
    macro = "macro_rules! twice { ($v:expr) => { $v.wrapping_mul(2) } }\n"
    result = await compile_(USE + macro + kernel("twice!(x)", "good") + kernel("twice!(1.0f32)", "bad"))
    assert list(result.entries) == ["good"] and result.errors == [("E0599", "wrapping_mul")]


async def test_a_kernel_that_a_brace_closes_early_has_no_ptx(compile_):
    text = "#[kernel] pub unsafe fn k(to: *mut u32) {\n if *to > 0 { *to = 1; } }\n *to = 2;\n}\n"
    result = await compile_(USE + text + kernel("x", "other"))
    assert list(result.entries) == ["other"] and result.errors == [("rustc", "}")]


async def test_a_kernel_too_broken_to_find_still_gets_its_error(compile_):
    result = await compile_(f"{USE}{kernel('x')}#[kernel] pub fn (x: u32 {{ }}")
    assert list(result.entries) == ["k"] and [code for code, _ in result.errors] == ["rustc"]


async def test_data_files_and_cargos_variables(compile_, tmp_path):
    files = {"Cargo.toml": manifest("app"), "data/table.bin": "\x01\x02", "src/values.rs": "[5, SEVEN]"}
    value = 'include_bytes!("../data/table.bin")[1] as u32 * 10000 + env!("CARGO_PKG_NAME").len() as u32 * 10'
    source = f'{USE}const SEVEN: u32 = 7;{kernel(value + """ + include!("values.rs")[1]""")}'
    assert "20037" in (await compile_(source, files, root="src/main.rs")).only.ptx
    files["data/table.bin"] = "\x01\x03\x00"
    assert "30037" in (await compile_(source, files, root="src/main.rs")).only.ptx


async def test_macros_of_a_local_crate(compile_):
    files = {
        "app/Cargo.toml": manifest("app", '[dependencies]\nhelp = { path = "../help" }').replace("2021", "2018"),
        "help/Cargo.toml": manifest("help"),
        "help/src/lib.rs": "mod m { #[macro_export] macro_rules! big { () => { $crate::N } } }"
        "pub const N: u32 = 70001;",
    }
    for imports in ("#[macro_use] extern crate help;", "use help::*;", "use help::big;"):
        assert "70001" in (await compile_(USE + imports + kernel("big!()"), files, root="app/src/main.rs")).only.ptx


async def test_an_edit_costs_only_the_kernels_that_reach_it(compile_, rustc_calls):
    def text(helper="1", host=""):
        helpers = f"struct A; impl A {{ fn a(&self) -> u32 {{ {helper} }} {host} }}\n"
        return f"{USE}{host and 'use std::fs::File;'}\n{helpers}{kernel('A.a()', 'uses')}{kernel('x', 'other')}"

    await compile_(text())
    rustc_calls.clear()
    moved = await compile_(text(host="\n\nfn host(&self, _: cuda_core::CudaStream) {}"))
    assert not rustc_calls
    assert {line for chain in moved.entries["other"].origins for _, line in chain} == {6}
    assert "4242" in (await compile_(text(helper="4242"))).entries["uses"].ptx
    (call,) = rustc_calls
    assert b"fn uses" in dict(call.files)[call.root] and b"fn other" not in dict(call.files)[call.root]


async def test_what_rustc_has_shown_is_remembered_between_edits(compile_, rustc_calls):
    items = """
        struct A;
        impl A {
            fn len(&self) -> u32 { "no" }
            fn min(&self) -> Absent {}
            fn called(&self) -> u32 { let _: Option<String> = None; 3 }
        }
    """
    assert (await compile_(USE + items + kernel("A.called().min([x].len() as u32)"))).only
    assert len(rustc_calls) > 1
    rustc_calls.clear()
    assert (await compile_(USE + items + kernel("A.called().min([x].len() as u32) + 1"))).only
    assert len(rustc_calls) == 1
