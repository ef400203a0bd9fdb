import os
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from oxide_analyzers.ptx import listing
from oxide_analyzers.ptx.symbols import demangle
from oxide_lsp.compile import nvidia
from oxide_lsp.compile.embedded import llvm
from oxide_lsp.compile.result import BuildPurpose, Kind
from oxide_lsp.errors import ToolError
from oxide_lsp.render import documents
from tests.conftest import EXAMPLES, GOOD_EXAMPLES, ROOT

USE = "use cuda_device::*;\n"
V0_1 = """
    use cuda_device::{DisjointSlice, kernel, thread};
    #[kernel]
    pub fn copy(a: &[f32], mut out: DisjointSlice<f32>) {
        let index = thread::index_1d();
        if let Some(cell) = out.get_mut(index) { *cell = a[index.get()] * 3.0 + 1.0; }
    }
"""


@pytest.mark.parametrize("choice", ["llvmlite", "toolchain"])
async def test_ptxas_accepts_every_example_through_each_llvm(compile_, choice):
    for path in [*GOOD_EXAMPLES, ROOT / "tests/gpu/api.rs"]:
        result = await compile_(path, llvm=choice, arch="" if path in GOOD_EXAMPLES else "sm_90")
        assert result.entries and not result.failures and not result.errors, (path, result.failures)
        for entry in result.entries.values():
            assert choice in entry.compiler and entry.resources.registers > 0


def test_an_llvmlite_that_is_too_old_makes_way_for_the_toolchains_llvm(tmp_path):
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", tmp_path, "llvmlite==0.45.1"]
    subprocess.run(install, check=True)

    (tmp_path / "oxide-lsp.toml").write_text('[compile]\nllvm = "llvmlite"')

    def ptx(**environment):
        command = [sys.executable, "-m", "oxide_lsp", "ptx", shutil.copy(EXAMPLES / "reduction.rs", tmp_path)]
        return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=True).stdout

    old = ptx(PYTHONPATH=str(tmp_path))
    assert "of the toolchain" in old.splitlines()[0] and "1024 bytes shared memory" in old
    rustc = subprocess.run(["rustc", "-vV"], capture_output=True, text=True, check=True).stdout
    from llvmlite.binding import llvm_version_info

    can_read = llvm_version_info[0] >= int(re.search(r"LLVM version: (\d+)", rustc)[1])
    assert ("of llvmlite" in ptx().splitlines()[0]) == can_read


def test_a_toolchain_without_an_llvm_library_makes_way_for_llvmlite(tmp_path):
    def emit(rustc_llvm):
        options = llvm.Options("sm_80", BuildPurpose.OPTIMISED, "toolchain", tmp_path, rustc_llvm, None)
        return llvm.emit("define ptx_kernel void @k() { ret void }", (), options)

    assert "llvmlite" in emit(15).llvm and ".entry k" in emit(15).listing.text
    with pytest.raises(ToolError, match="Upgrade llvmlite"):
        emit(99)


async def test_each_generation_compiles_its_own_api(compile_):
    two = "#[kernel] pub fn k(n: usize, mut out: DisjointSlice<f32, Runtime2DIndex>) { if let Some(at) = INDEX { *out.get_mut(at).unwrap() = 1.0; } }"  # noqa: E501
    for text, generation, parameters in [
        (V0_1, "v0.1", 4),
        (USE + two.replace(", Runtime2DIndex", "").replace("INDEX", "thread::index_2d(n)"), "v0.1", 3),
        (USE + two.replace("INDEX", "unsafe { thread::index_2d_runtime(n) }"), "v0.2", 3),
        (USE + two.replace("INDEX", "thread::index_2d_runtime(&out)"), "latest", 4),
    ]:
        entry = (await compile_(text)).only
        assert f"({generation} API)" in entry.compiler
        assert entry.ptx.count("\t.param ") == parameters


async def test_only_the_latest_generation_fuses_multiply_and_add(compile_):
    assert "fma." not in (await compile_(V0_1)).only.ptx
    assert "fma.rn.f32" in (await compile_(V0_1.replace("index.get()", "0"))).only.ptx


async def test_the_signature_and_the_parameter_layout(compile_):
    text = """
        #[derive(Clone, Copy, cuda_core::DeviceCopy)] pub struct Big { a: [u64; 4], b: u8 }
        unsafe impl cuda_core::HostOnly for Big {}
        #[kernel] pub unsafe fn k(flag: bool, _: (), big: Big, to: *mut u64, table: &[[u8; 3]]) {
            if flag { *to = big.a[3] + u64::from(big.b + table[0][2]); }
        }
    """
    entry = (await compile_(USE + text)).only
    kinds = [(p.name, p.kind, p.size, p.is_output) for p in entry.signature.parameters]
    assert kinds == [
        ("flag", Kind.SCALAR, 1, False),
        ("arg1", Kind.EMPTY, 0, False),
        ("big", Kind.AGGREGATE, 40, False),
        ("to", Kind.POINTER, 8, True),
        ("table", Kind.SLICE, 16, False),
    ]
    assert ".param .u8 k_param_0" in entry.ptx and ".param .align 8 .b8 k_param_1[40]" in entry.ptx


async def test_shared_memory_has_the_size_of_its_type_arguments(compile_):
    text = """
        const N: usize = 3;
        type Tile = SharedArray<(u8, f64), { N * (N + 1) }, 64>;
        macro_rules! scratch { ($name:ident) => { static mut $name: SharedArray<u16, 32> = SharedArray::UNINIT; } }
        unsafe fn put(tile: &mut Tile, at: usize) { tile[at].1 = 1.0; }
        #[kernel] pub unsafe fn k(out: *mut f64) {
            static mut TILE: Tile = Tile::UNINIT;
            scratch!(SMALL);
            let own = thread::threadIdx_x() as usize;
            put(&mut TILE, own);
            SMALL[own] = own as u16;
            thread::sync_threads();
            *out.add(own) = TILE[own ^ 1].1 + f64::from(SMALL[own ^ 1]);
        }
    """
    entry = (await compile_(USE + text)).only
    assert entry.resources.shared_bytes == 12 * 16 + 64
    assert ".shared .align 64 .b8 TILE_0[192]" in entry.ptx and "ld.shared" in entry.ptx


async def test_a_write_through_a_cast_input_is_not_optimised_away(compile_):
    entry = (await compile_(USE + "#[kernel] pub unsafe fn k(a: &[u32]) { *(a.as_ptr() as *mut u32) = 7; }")).only
    assert "st.global" in entry.ptx


async def test_bounds_and_contracts_become_directives(compile_):
    assert (
        ".maxntid 64, 1, 1\n.minnctapersm 2"
        in (await compile_(USE + "const B: u32 = 64; #[kernel] #[launch_bounds(B, 2)] pub fn k() {}")).only.ptx
    )
    assert ".reqntid 128, 1, 1" in (await compile_(EXAMPLES / "scale.rs")).only.ptx


async def test_inlined_code_belongs_to_the_users_lines(compile_, tmp_path):
    path = Path(shutil.copy(EXAMPLES / "matmul.rs", tmp_path / "back\\slash.rs"))
    entry, lines = (await compile_(path)).only, path.read_text().splitlines()
    origins = {
        text.split()[0]: chain for text, chain in zip(entry.ptx.splitlines(), entry.origins, strict=True) if chain
    }
    assert {file for chain in entry.origins for file, _ in chain} == {path.as_posix()}
    assert "sync_threads" in lines[origins["bar.sync"][0][1]]
    assert "total +=" in lines[origins["fma.rn.f32"][0][1]]
    assert "matrix[row * n + col]" in lines[origins["ld.global.b32"][0][1]]


async def test_without_nvidias_wheels_there_is_still_ptx(compile_, monkeypatch):
    monkeypatch.setattr(nvidia, "assemblers", list)
    monkeypatch.setattr(nvidia, "libdevice", lambda: None)
    entry = (await compile_(ROOT / "tests/gpu/api.rs")).entries["maths"]
    assert entry.resources is None and "ptxas is not installed" in entry.remark
    assert "__nv_sinf" in listing.external_functions(entry.ptx)


async def test_joined_modules_assemble(compile_):
    text = """
        static TABLE: [u32; 4] = [3, 1, 4, 1];
        static mut COUNT: u32 = 0;
        #[inline(never)] fn pick(at: u32) -> u32 { TABLE[at as usize % 4] }
        #[kernel] pub unsafe fn a(at: u32) { COUNT = pick(at); *DynamicSharedArray::<u32>::get() = at; }
        #[kernel] pub fn c() { gpu_printf!("c"); }
        #[kernel] pub fn d() { gpu_printf!("{}", cluster::block_rank()); }
        #[kernel] pub unsafe fn b(at: u32) { COUNT += pick(at); *DynamicSharedArray::<u32, 64>::get() = at; }
    """
    result = await compile_(USE + text)
    joined = documents.of(["ü"], documents.ptx_rows(list(result.entries.values())), result.snapshot.project)
    _, printed = await nvidia.assemble(joined.text, "sm_90", ["-v"], 60)
    assert printed.count("Compiling entry function") == 4


def random_type(rng, depth):
    if depth == 0:
        return rng.choice(["u8", "f32", "bool", "i64", "Größe", "()"])
    a, b = random_type(rng, depth - 1), random_type(rng, rng.randrange(depth))
    number = rng.randrange(40)
    return rng.choice(
        [f"&[{a}]", f"*mut {a}", f"[{a}; {number}]", f"({a}, {b})", f"Option<{a}>", f"Of<{a}, {number - 9}>"]
    )


def test_demangling_gives_back_the_types_that_rustc_mangled(tmp_path):
    rng = random.Random(1)
    types = {random_type(rng, rng.randrange(4)) for _ in range(200)}
    calls = "".join(f"mark::<{name}>();" for name in types)
    source = f"pub struct Größe; pub struct Of<T, const N: i32>(T); pub fn mark<T>() {{}} pub fn all() {{ {calls} }}"
    command = ["rustc", "-", "--crate-type=lib", "--emit=llvm-ir=-", "-Csymbol-mangling-version=v0"]
    ir = subprocess.run(command, input=source, capture_output=True, text=True, check=True, cwd=tmp_path).stdout
    names = [demangle(symbol) for symbol in re.findall(r"^define .*@(\w+)", ir, re.MULTILINE)]
    assert {str(name.arguments[0]) for name in names if name.last == "mark"} == types


async def test_a_kernel_is_compiled_again_only_when_something_that_it_needs_changes(compile_):
    text = (
        USE
        + """
        const STEP: u32 = 1001;
        fn step() -> u32 { STEP + 1 }
        #[kernel] pub unsafe fn first(to: *mut u32) { *to = 5; }
        #[kernel] pub unsafe fn second(to: *mut u32) {
            *to += step();
        }
    """
    )

    async def second(text):
        entry = (await compile_(text)).entries["second"]
        (line,) = [
            chain[0][1] for code, chain in zip(entry.ptx.splitlines(), entry.origins, strict=True) if "st." in code
        ]
        assert "*to += step()" in text.splitlines()[line]
        return entry.ptx

    before = await second(text)
    assert await second(text.replace("*to = 5;", "\n\n*to = 6;")) is before
    assert "1003" in await second(text.replace("STEP + 1", "STEP + 2"))
    assert "2002" in await second(text.replace("1001", "2001"))


def test_line_tables_as_llvm_23_writes_them():
    ptx = (
        ".entry k()\n{\n\t.loc\t1 4 0, function_name $L__info_string0, inlined_at 1 1 0\n\tret;\n$L__func_end0:\n}\n"
        '\t.file\t1 "k.rs"\n\t.section\t.debug_str\n\t{\n$L__info_string0:\n.b8 0\n\t}\n'
        "\t.section\t.debug_macinfo\t{\t}\n"
    )
    assert listing.without_line_tables(ptx) == listing.PtxListing(
        ".entry k()\n{\n\tret;\n}\n", ((), (), ((1, 4), (1, 1)), ())
    )
