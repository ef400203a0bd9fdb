"""The build for checks keeps what the optimised build may remove."""

import re
from dataclasses import replace

import pytest

from oxide_analyzers.prover.problem import SafetyProperty
from oxide_lsp.compile.result import BuildPurpose
from oxide_lsp.engine import proving
from oxide_lsp.engine.preparing import build_for_checks
from oxide_lsp.engine.service import Service
from oxide_lsp.features.actions import Actions
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.workspace.loading import LoadContext
from oxide_lsp.workspace.settings import Compile, Settings

KERNELS = """
use cuda_device::*;

#[kernel]
pub unsafe fn one_too_far(w: &[u32], out: *mut u32) {
    let mut sum = 0;
    for j in 0..=w.len() { sum += *w.get_unchecked(j); }
    *out = sum;
}

#[kernel]
pub unsafe fn forwarded(x: u32, out: *mut u32) {
    static mut SCRATCH: SharedArray<u32, 1> = SharedArray::UNINIT;
    SCRATCH[0] = x;
    *out = SCRATCH[0];
}

#[kernel]
pub unsafe fn overwritten(out: *mut u32) {
    *out = 1;
    *out = 2;
}

#[kernel]
pub unsafe fn unused(x: &[u32], raw: *const u32) {
    let _first = *x.get_unchecked(0);
    let _again = *x.get_unchecked(0);
    let _other = *raw;
}

#[kernel]
pub unsafe fn both_arms(x: *const u32, y: *const u32, out: *mut u32) {
    *out = if thread::threadIdx_x() < 4 {
        thread::sync_threads();
        *x
    } else {
        thread::sync_threads();
        *y
    };
}

#[kernel]
pub unsafe fn promised(n: u32, out: *mut u32) {
    core::hint::assert_unchecked(n < 4);
    if n > 8 { *out = 1; }
}

#[kernel]
pub unsafe fn never_reached(n: u32, out: *mut u32) {
    if n > 8 {
        *out = 1;
        core::hint::unreachable_unchecked();
    }
}

#[kernel]
pub unsafe fn never_wraps(n: u32, out: *mut u32) {
    if n.unchecked_add(1) == 0 { *out = 1; }
}

#[kernel]
pub unsafe fn unset(out: *mut u32) {
    let flag = core::mem::MaybeUninit::<u32>::uninit().assume_init();
    if flag == 3 { *out = 1; } else { *out.add(1) = 2; }
}

#[kernel]
pub unsafe fn past_local_array(n: usize, x: u32) {
    let mut window = [x, x];
    let mut other = [x, x, x];
    *window.get_unchecked_mut(2) = 7;
    other[n] = 1;
}

#[kernel]
pub unsafe fn in_registers(x: u32, out: *mut u32) {
    #[inline(never)]
    fn bump(pair: &mut [u32; 2]) { pair[1] += pair[0]; }
    let mut pair = [x, 3];
    for _ in 0..=x { bump(&mut pair); }
    *out = pair[1];
}

#[kernel]
pub unsafe fn partly_volatile(flag: *mut u32, out: *mut u32) {
    *out = flag.read_volatile();
}

#[kernel]
pub unsafe fn fused(x: f32, out: *mut f32) {
    *out = x * x;
    *out -= 1.0;
}

mod first { pub static TABLE: [u32; 2] = [1, 2]; }
mod second { pub static TABLE: [u32; 2] = [5, 6]; }

#[kernel]
pub unsafe fn namesakes(n: usize, out: *mut u32) {
    if first::TABLE[n] != second::TABLE[n] { *out = thread::threadIdx_x(); }
}

#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Quad([f32; 4]);

#[kernel]
pub unsafe fn aligned_copy(from: *const Quad, to: *mut Quad) {
    *to = *from;
}
"""

FIELDS_AND_TABLES = """
#[repr(C, align(8))]
pub struct Pair { x: u32, y: u32 }

#[kernel]
pub unsafe fn misaligned_fields(data: *const u32, out: *mut u32) {
    let pair = &*data.add(1).cast::<Pair>();
    *out = pair.x + pair.y;
}

#[kernel]
pub unsafe fn aligned_fields(data: *const u32, out: *mut u32) {
    let pair = &*data.add(2).cast::<Pair>();
    *out = pair.x + pair.y;
}

static PRIMES: [u32; 3] = [2, 3, 5];
const SLOTS: [usize; 4] = [3, 0, 2, 1];

#[kernel]
pub unsafe fn past_constant(out: *mut u32) {
    *out = *PRIMES.as_ptr().add(3);
}

#[kernel]
pub unsafe fn past_copied_table(out: *mut usize) {
    for k in 0..5 { *out = *SLOTS.get_unchecked(k); }
}

#[kernel]
pub unsafe fn inside_by_table(x: u32) {
    static mut TILE: SharedArray<u32, 4> = SharedArray::UNINIT;
    for k in 0..4 { TILE[SLOTS[k]] = x; }
}

#[kernel]
pub unsafe fn outside_by_table(x: u32) {
    static mut TILE: SharedArray<u32, 3> = SharedArray::UNINIT;
    for k in 0..4 { TILE[SLOTS[k]] = x; }
}

#[kernel]
pub unsafe fn outside_by_changed_table(x: u32) {
    static mut TILE: SharedArray<u32, 4> = SharedArray::UNINIT;
    let mut slots = SLOTS;
    slots[x as usize % 4] = 4;
    for k in 0..4 { TILE[slots[k]] = x; }
}
"""

ACCESSES = {
    "one_too_far": ["ld", "st"],
    "forwarded": ["st", "ld", "st"],
    "overwritten": ["st", "st"],
    "unused": ["ld", "ld", "ld"],
    "both_arms": ["ld", "ld", "st"],
    "promised": ["st"],
    "never_reached": ["st"],
    "never_wraps": ["st"],
    "unset": ["st", "st"],
    "past_local_array": ["st"] * 7,
    "in_registers": ["st"],
    "partly_volatile": ["ld.volatile", "st"],
    "fused": ["st", "ld", "st"],
    "namesakes": ["ld", "ld", "st"],
    "aligned_copy": ["ld.v4", "st.v4"],
}


def accesses(entry):
    return re.findall(r"^\s*((?:ld|st)(?:\.volatile)?(?:\.v4)?)\.[bfu]\d", entry.ptx.replace(".global", ""), re.M)


def by_name(compilation):
    assert not compilation.failures
    return {entry.signature.entry: entry for entries in compilation.entries.values() for entry in entries}


async def analysed(service, folder, llvm="toolchain"):
    (folder / "main.rs").write_text(KERNELS)
    return await service.analyse(folder / "main.rs", LoadContext(Settings(Compile(llvm=llvm))))


@pytest.mark.parametrize("llvm", ["toolchain", "llvmlite"])
async def test_each_access_of_the_source_is_one_instruction(tmp_path, llvm):
    async with Service() as service:
        snapshot = await analysed(service, tmp_path, llvm)
        request = replace(snapshot.request("sm_80", True), purpose=BuildPurpose.CHECKS)
        entries = by_name(await service.tools.compilers.preview(request))

    assert {name: accesses(entry) for name, entry in entries.items()} == ACCESSES
    assert re.findall(r"\.local .* (\w+)_\d\[(\d+)\]", entries["past_local_array"].ptx) == [
        ("other", "12"),
        ("window", "8"),
    ]
    both_arms = entries["both_arms"]
    lines = zip(both_arms.ptx.splitlines(), both_arms.origins, strict=True)
    sources = [KERNELS.splitlines()[origin[0][1]].strip() for text, origin in lines if re.search(r"bar\.|ld\.b", text)]
    assert sorted(sources) == ["*x", "*y", "thread::sync_threads();", "thread::sync_threads();"]
    stacks = {
        tuple(KERNELS.splitlines()[line].split()[0] for _, line in lines) for lines in entries["in_registers"].origins
    }
    assert ("fn", "for") in stacks  # a helper's line, and then its call


async def test_the_prover_sees_what_the_optimised_build_has_lost(tmp_path):
    async with Service() as service:
        snapshot = await service.compiled(await analysed(service, tmp_path))
        optimised = by_name(snapshot.compilation)
        kernels = [snapshot.kernel(str(tmp_path / "main.rs"), name) for name in ("one_too_far", "namesakes")]
        await build_for_checks(service.tools, snapshot, kernels)
        (overrun,), (race,) = [await proving.prove(service.tools, snapshot, kernel) for kernel in kernels]

    assert accesses(optimised["one_too_far"]) == []
    assert overrun.verdicts[SafetyProperty.BOUNDS].status == "violated"
    assert race.verdicts[SafetyProperty.RACES].status == "violated"
    assert accesses(optimised["aligned_copy"]) == ["ld.v4", "st.v4"]


async def test_bounds_of_aligned_fields_and_of_tables(tmp_path):
    expected = {
        "misaligned_fields": "violated",
        "aligned_fields": "proved",
        "past_constant": "violated",
        "past_copied_table": "violated",
        "inside_by_table": "proved",
        "outside_by_table": "violated",
        "outside_by_changed_table": "violated",
    }
    (tmp_path / "main.rs").write_text("use cuda_device::*;" + FIELDS_AND_TABLES)
    async with Service() as service:
        snapshot = await service.compiled(await service.analyse(tmp_path / "main.rs", LoadContext(Settings())))
        kernels = [snapshot.kernel(str(tmp_path / "main.rs"), name) for name in expected]
        await build_for_checks(service.tools, snapshot, kernels)
        proofs = [await proving.prove(service.tools, snapshot, kernel) for kernel in kernels]

    statuses = [proof.verdicts[SafetyProperty.BOUNDS].status for (proof,) in proofs]
    assert dict(zip(expected, statuses, strict=True)) == expected


async def test_a_run_has_the_findings_of_one_build_and_the_outputs_of_the_other(tmp_path):
    async def run(kernel, threads, **arguments):
        actions = Actions(service.tools, snapshot, str(tmp_path / "main.rs"), kernel)
        options = LaunchOptions((1, 1, 1), (threads, 1, 1), arguments=arguments)
        result = await actions.run(options, warn=print, on="cpu")
        findings = result.outcome.findings
        places = [result.launch.description.source_of(finding.lines[0]) for finding in findings]
        sources = [KERNELS.splitlines()[line] for _, line in places]
        return [finding.code for finding in findings], sources, result.outcome.outputs

    async with Service() as service:
        snapshot = await service.compiled(await analysed(service, tmp_path))
        codes, sources, _ = await run("one_too_far", 1, w="zeros:3", out="zeros:1")
        assert codes == ["bounds-exceeded"]
        assert "get_unchecked" in sources[0]
        # The optimised build keeps the product in a register, where it is not rounded before the sum.
        codes, _, outputs = await run("fused", 1, x=str(1 + 2**-12), out="zeros:1")
        assert (codes, outputs["out"].tolist()) == ([], [2**-11 + 2**-24])
