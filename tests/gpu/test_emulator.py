"""The launches of the GPU tests, with no GPU."""

import numpy as np
import pytest

from oxide_analyzers.ptx import instruction_table
from oxide_lsp.compile import nvidia
from oxide_lsp.debug import cuda_gdb
from oxide_lsp.engine.tools import Tools
from oxide_lsp.errors import ToolError
from oxide_lsp.executors import cpu, store_marking
from oxide_lsp.executors.outcome import CPU, Device
from oxide_lsp.launch import packing
from oxide_lsp.launch.plan import LaunchOptions
from tests.gpu import cases, instructions
from tests.gpu.cases import CASES, marked


async def test_every_case_assembles_and_so_does_its_marking(prepared):
    for name, case in CASES.items():
        launch = prepared(name)
        cubin, _ = await nvidia.assemble(launch.ptx, "sm_90", ["-g"] * case.debug, 60)
        assert (b".debug_info" in cubin) == case.debug, name
        if not case.debug:
            await nvidia.assemble(
                store_marking.with_marks(launch.ptx, packing.module_of(launch.ptx)).ptx, "sm_90", [], 60
            )


async def test_debug_information_has_the_real_path(tmp_path):
    file = tmp_path / 'it\'s a "földer"' / "größe.rs"
    file.parent.mkdir()
    file.write_text(CASES["scale"].file.read_text())
    async with Tools() as tools:
        launch = await cases.actions(tools, cases.Case(file, "scale", None)).preparer.prepare(
            LaunchOptions(), purpose="debug"
        )
    cubin = await cuda_gdb.assembled(launch.ptx, Device("", 90), 60)
    assert b"%s\0" % bytes(file.parent) in cubin and "größe.rs\0".encode() in cubin


def test_each_kernel_matches_numpy(prepared):
    for name, case in CASES.items():
        if case.expect is not None and not case.needs_gpu:
            outcome = cpu.launch(prepared(name))
            cases.check(name, prepared(name), outcome)
            assert outcome.device.name.startswith("CPU") and not outcome.milliseconds


def test_a_default_launch_writes_all_its_outputs(prepared):
    for name in ("vector_add", "stencil", "matmul", "reduction", "product", "window", "row_sums", "block_maxima"):
        assert not any(mask.any() for mask in cpu.launch(prepared(name)).unwritten.values()), name


def test_text_is_printed_and_a_written_zero_is_written(prepared):
    outcome = cpu.launch(prepared("speaks"))
    assert outcome.printed == "thread 2 has 1.50\n" and np.nonzero(outcome.unwritten["out"])[0].tolist() == [3, 7]


def test_rust_cuda_prints_with_rusts_formats(prepared):
    assert cpu.launch(prepared("prints")).printed == cases.PRINTED


def test_each_fault_has_its_line_and_threads(prepared):
    for name, code, message in [
        ("overrun", "bounds-exceeded", "thread 255 of block 3 writes `out[1024]`, which has 1024 elements"),
        ("unsynchronised", "race-observed", "thread 0 of block 0 reads `TILE[33]` and thread 33 of block 0"),
        ("contended", "race-observed", "thread 0 of block 1"),
        ("unwritten", "race-unwritten-shared", "thread 0 of block 0 reads `TILE[63]`, which no thread has"),
        ("parted", "sync-divergent-barrier", "thread 0 of block 0 waits at this barrier, and thread 16 of block 0"),
        ("masked", "sync-divergent-warp", "thread 16 of block 0 takes part in this, but the mask leaves its lane out"),
        ("wild", "bounds-invalid-address", "thread 0 of block 0 writes the illegal address 0x1000, which is in none"),
        ("short", "trap", "thread 3 of block 0 trapped"),
        ("asserts", "trap", "thread 5 of block 0 trapped"),
    ]:
        launch = prepared(name)
        found = cpu.launch(launch).reports[0]
        lines = {launch.description.source_of(line)[1] for line in found.lines}
        assert (found.code, found.is_error) == (code, True) and message in found.message, (name, found)
        assert lines == marked(name) or (name == "parted" and lines < marked(name)), name


async def test_an_unknown_instruction_and_an_endless_kernel_leave_it_working(runner, prepared):
    with pytest.raises(ToolError, match=r"the emulator does not know the \w+ `.*`, at api.rs:\d+; run it on a GPU"):
        await runner.run(prepared("neighbours"), CPU, 60)
    assert "did not finish in 1 s" in (await runner.run(prepared("endless"), CPU, 1)).reports[0].message
    assert (await runner.run(prepared("vector_add_given"), CPU, 60)).outputs["sum"].tolist() == [1.5, 0, 12]


async def test_each_instruction_gives_what_a_gpu_gave():
    recorded, forms = instructions.recorded(), await instructions.accepted(instructions.candidates())
    assert {form.name.partition(".")[0] for form in forms} >= instruction_table.FORMULA_OPCODES
    found = {
        form.name: instructions.digest(form, bits)
        for batch in instructions.batches(forms)
        for form, bits in zip(batch, instructions.on_emulator(batch), strict=True)
    }
    assert found == recorded
