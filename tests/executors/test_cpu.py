"""The launches of the GPU tests, on the emulator."""

import numpy as np
import pytest

from oxide_analyzers.ptx import instruction_table
from oxide_lsp.compile import nvidia
from oxide_lsp.errors import ToolError
from oxide_lsp.executors import cpu, store_marking
from oxide_lsp.launch import packing
from oxide_lsp.render import run_text
from oxide_lsp.render.run_findings import describe_finding
from tests.gpu import cases, instructions
from tests.gpu.cases import CASES, marked
from tests.launch.launches import with_one_buffer

SHARED = ".shared .align 4 .b8 tile[16]; mov.u32 %r1, tile; mad.lo.u32 %r1, %thread, 4, %r1;"
# For each code that the emulator reports: a kernel with that fault, and one that is just like it and right.
FAULTY_AND_RIGHT = {
    "bounds-exceeded": ("st.u32 [%cell+4], 1;", "st.u32 [%cell], 1;"),
    "bounds-invalid-address": ("mov.u64 %rd1, 16; ld.u32 %r1, [%rd1];", "mov.u64 %rd1, %out; ld.u32 %r1, [%rd1];"),
    "bounds-misaligned": ("ld.u32 %r1, [%out+2];", "ld.u16 %h1, [%out+2];"),
    "race-observed": ("st.u32 [%out], %thread;", "red.add.u32 [%out], %thread;"),
    "race-unwritten-shared": (
        f"{SHARED} ld.shared.u32 %r2, [%r1];",
        f"{SHARED} st.shared.u32 [%r1], 1; ld.shared.u32 %r2, [%r1];",
    ),
    "sync-divergent-barrier": (
        "setp.eq.u32 %p1, %thread, 1; @%p1 exit; bar.sync 0;",
        "setp.eq.u32 %p1, %thread, 1; bar.sync 0; @%p1 exit;",
    ),
    "sync-divergent-warp": ("bar.warp.sync 14;", "bar.warp.sync 15;"),
    "trap": ("setp.eq.u32 %p1, %thread, 3; @%p1 trap;", "setp.eq.u32 %p1, %thread, 4; @%p1 trap;"),
}


def codes(outcome):
    return [finding.code for finding in outcome.findings]


@pytest.mark.parametrize("code", FAULTY_AND_RIGHT)
def test_each_code_is_reported_for_its_fault_and_not_for_the_mended_kernel(code):
    faulty, right = FAULTY_AND_RIGHT[code]
    assert codes(cpu.run_in_process(with_one_buffer(faulty))) == [code]
    assert codes(cpu.run_in_process(with_one_buffer(right))) == []


async def test_only_an_infinite_loop_is_a_timeout_and_the_next_run_works(executors, prepared):
    stopped = await executors.cpu.run(prepared("endless"), 1)
    assert codes(stopped) == ["timeout"] and not stopped.is_complete
    (line,) = run_text.finding_lines(prepared("endless").description, stopped.findings)
    assert "api.rs:120: the kernel did not finish" in line and "with thread 0 of block 0 still in this loop" in line
    finished = await executors.cpu.run(prepared("vector_add_given"), 60)
    assert codes(finished) == [] and finished.outputs["sum"].tolist() == [1.5, 0, 12]


def test_a_run_that_is_stopped_keeps_its_findings_and_counts_the_threads_in_the_loop():
    launch = with_one_buffer("st.u32 [%out], %thread; setp.ne.u32 %p1, %thread, 0; again: @%p1 bra again;")
    outcome = cpu.run_in_process(launch, timeout=0)
    assert codes(outcome) == ["race-observed", "timeout"]
    assert "thread 1 of block 0 and 2 others still" in run_text.finding_lines(launch.description, outcome.findings)[1]


async def test_an_unknown_instruction_is_named_with_its_line(executors, prepared):
    with pytest.raises(ToolError, match=r"the emulator does not know the \w+ `.*`, at api.rs:\d+; run it on a GPU"):
        await executors.cpu.run(prepared("timed"), 60)
    assert (await executors.cpu.run(prepared("vector_add_given"), 60)).is_complete


async def test_every_case_assembles_and_so_does_its_marked_copy(prepared):
    for name, case in CASES.items():
        ptx = prepared(name).ptx
        cubin, _ = await nvidia.assemble(ptx, "sm_90a", ["-g"] if case.debug else [], 60)
        assert (b".debug_info" in cubin) == case.debug, name
        if case.marks_stores and not case.debug:
            await nvidia.assemble(store_marking.with_marks(ptx, packing.module_of(ptx)).ptx, "sm_90a", [], 60)


def test_each_kernel_matches_numpy(prepared):
    for name, case in CASES.items():
        if case.expect is not None:
            outcome = cpu.run_in_process(prepared(name))
            cases.check(name, prepared(name), outcome)
            assert outcome.device.name.startswith("CPU") and not outcome.milliseconds


def test_a_default_launch_writes_all_its_outputs(prepared):
    for name in ("vector_add", "stencil", "matmul", "reduction", "product", "window", "row_sums", "block_maxima"):
        assert not any(mask.any() for mask in cpu.run_in_process(prepared(name)).unwritten.values()), name


def test_text_is_printed_and_a_written_zero_is_written(prepared):
    outcome = cpu.run_in_process(prepared("speaks"))
    assert outcome.printed == "thread 2 has 1.50\n" and np.nonzero(outcome.unwritten["out"])[0].tolist() == [3, 7]


def test_rust_cuda_prints_with_rusts_formats(prepared):
    assert cpu.run_in_process(prepared("prints")).printed == cases.PRINTED


def test_each_fault_has_its_line_and_threads(prepared):
    for name, code, words in [
        ("overrun", "bounds-exceeded", "thread 255 of block 3 writes `out[1024]`, which has 1024 elements"),
        ("unsynchronised", "race-observed", "on `TILE[33]`: thread 0 of block 0 reads it and thread 33 of block 0"),
        ("contended", "race-observed", "thread 0 of block 1"),
        ("unwritten", "race-unwritten-shared", "thread 0 of block 0 reads `TILE[63]`, which no thread has"),
        ("parted", "sync-divergent-barrier", "thread 0 of block 0 waits at this barrier, and thread 16 of block 0"),
        ("masked", "sync-divergent-warp", "thread 16 of block 0 takes part in this, but the mask leaves its lane out"),
        ("wild", "bounds-invalid-address", "thread 0 of block 0 writes the illegal address 0x1000, which is in none"),
        ("short", "trap", "thread 3 of block 0 trapped"),
        ("asserts", "trap", "thread 5 of block 0 trapped"),
    ]:
        launch = prepared(name)
        description = launch.description
        finding = cpu.run_in_process(launch).findings[0]
        assert (finding.code, finding.is_error) == (code, True), name
        assert words in describe_finding(finding, description.grid, description.block), name
        lines = {description.source_of(line)[1] for line in finding.lines}
        assert lines == marked(name) or (name == "parted" and lines < marked(name)), name


def test_the_launches_that_are_compared_with_the_sanitizer_have_just_their_faults(prepared):
    for name, (_, faults) in cases.COMPARED.items():
        findings = cpu.run_in_process(prepared(f"compared_{name}")).findings
        assert {finding.code for finding in findings if finding.is_error} == set(faults), name


async def test_each_instruction_gives_what_a_gpu_gave():
    forms = await instructions.accepted(instructions.candidates())
    assert {form.name.partition(".")[0] for form in forms} >= instruction_table.FORMULA_OPCODES
    digests = {
        form.name: instructions.digest(form, bits)
        for batch in instructions.batches(forms)
        for form, bits in zip(batch, instructions.on_emulator(batch), strict=True)
    }
    assert digests == instructions.recorded()
