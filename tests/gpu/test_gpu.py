import asyncio
from dataclasses import replace

import numpy as np
import pytest

from oxide_analyzers.ptx import listing
from oxide_lsp.compile import nvidia
from oxide_lsp.errors import ToolError
from oxide_lsp.executors import driver
from oxide_lsp.executors.findings import SanitizerTool
from oxide_lsp.executors.sanitizer import SanitizerExecutor
from oxide_lsp.render import run_text
from oxide_lsp.render.run_findings import describe_finding
from tests.gpu import agreement, cases, instructions, occupancy
from tests.gpu.cases import CASES, marked

pytestmark = pytest.mark.gpu


def message_of(finding, launch):
    return describe_finding(finding, launch.description.grid, launch.description.block)


async def assert_it_adds(gpu, launch):
    """`launch` is the case `vector_add_given`."""
    assert (await gpu.run(launch, 60)).outputs["sum"].tolist() == [1.5, 0, 12]


async def test_each_kernel_matches_numpy_and_the_emulator(executors, gpu, prepared):
    for name, case in CASES.items():
        if case.expect is not None:
            launch = prepared(name)
            outcome = await gpu.run(launch, 60)
            print(run_text.headline(launch.description, outcome))
            cases.check(name, launch, outcome)
            assert len(outcome.milliseconds) >= 3 and min(outcome.milliseconds) > 0
            assert outcome.unwritten.keys() == outcome.outputs.keys() or not case.marks_stores, name
            for emulator in (executors.cpu, agreement.MachineCode()):
                assert agreement.verdict(launch, outcome, await emulator.run(launch, 60)) != "differs", name


async def test_each_instruction_is_the_emulators(gpu):
    driver.use(0)
    async for form, on_gpu, emulated in instructions.gpu_results():
        if form.is_approximate:
            assert instructions.is_near(form, on_gpu, emulated).all(), form.name
        else:
            assert np.array_equal(*(instructions.normalised(form, bits) for bits in (on_gpu, emulated))), form.name


async def test_occupancy_is_the_drivers(gpu, prepared):
    for name in (name for name, case in CASES.items() if not case.debug):
        compared, wrong = await occupancy.compare(prepared(name).ptx)
        assert compared and not wrong, name


async def test_the_local_gpu_is_the_drivers(gpu):
    local = await nvidia.local_gpu()
    assert (local.arch, local.cuda) == (f"sm_{gpu.device.compute_capability}", gpu.device.cuda_version)
    assert 1e11 < gpu.device.peak_bandwidth < 1e14


async def test_text_is_printed_once_and_a_written_zero_is_written(gpu, prepared):
    outcome = await gpu.run(prepared("speaks"), 60)
    assert outcome.printed == "thread 2 has 1.50\n"
    assert np.nonzero(outcome.unwritten["out"])[0].tolist() == [3, 7]


async def test_rust_cuda_prints_with_rusts_formats(gpu, prepared):
    assert (await gpu.run(prepared("prints"), 60)).printed == cases.PRINTED


async def test_each_fault_is_named_and_the_next_run_works(gpu, prepared):
    for name, code, words in [
        ("short", "trap", "the kernel trapped"),
        ("asserts", "trap", "the kernel trapped"),
        ("wild", "bounds-invalid-address", "outside its buffers"),
        ("overrun", "bounds-exceeded", "wrote `out[1024]`, but `out` has 1024 elements"),
        ("endless", "timeout", "did not finish in 3 s"),
    ]:
        launch = prepared(name)
        (finding,) = (await gpu.run(launch, 3)).findings
        assert words in message_of(finding, launch) and finding.code == code, name
        await assert_it_adds(gpu, prepared("vector_add_given"))


async def test_an_endless_kernel_holds_up_no_other_and_can_be_stopped(executors, gpu, prepared):
    stop = asyncio.Event()
    endless = asyncio.ensure_future(gpu.run(prepared("endless"), 600, stop))
    while not gpu.workers.busy_workers:
        await asyncio.sleep(0.01)
    beside = await (await executors.choose("auto", 0)).run(prepared("vector_add_given"), 60)
    assert beside.outputs["sum"].tolist() == [1.5, 0, 12] and beside.median_ms is None and not endless.done()
    stop.set()
    assert (await endless).was_stopped
    assert (await gpu.run(prepared("vector_add_given"), 60)).median_ms > 0


async def test_too_little_memory(gpu, prepared):
    launch = prepared("vector_add_given")
    large = replace(launch, values=dict.fromkeys(launch.values, np.zeros(2**26, np.float32)))
    await gpu.run(launch, 60)
    driver.use(0)
    with driver.GpuResources() as resources, pytest.raises(ToolError, match="too little free memory"):
        free_bytes = driver.check(driver.bindings().cuMemGetInfo())
        resources.allocate(free_bytes - 2**29)
        await gpu.run(large, 60)
    await assert_it_adds(gpu, launch)


async def test_a_gpu_that_is_not_there(executors, gpu):
    with pytest.raises(ToolError, match=f"set `run.device` to one of: 0 .{gpu.device.name}"):
        await executors.choose("auto", gpu.device.count)


async def test_an_old_driver(gpu, prepared):
    launch = prepared("vector_add_given")
    newer = replace(launch, ptx=listing.retargeted(launch.ptx, "sm_80", "8.7"))
    await assert_it_adds(replace(gpu, device=replace(gpu.device, cuda_version=(12, 0))), newer)
    with pytest.raises(ToolError, match="update the driver"):
        await replace(gpu, device=replace(gpu.device, cuda_version=(11, 8))).run(newer, 60)


@pytest.mark.parametrize(
    ("name", "tool", "code", "words"),
    [
        ("overrun", "memcheck", "memcheck", "thread 255 of block 3: invalid global write of size 4"),
        ("unsynchronised", "racecheck", "racecheck", "shared memory that thread"),
        ("masked", "synccheck", "synccheck", "barrier error"),
        ("accumulates", "initcheck", "initcheck", "only if the host fills the buffer first"),
        ("asserts", "memcheck", "trap", "thread 5 of block 0 trapped"),
    ],
)
async def test_the_sanitizer_names_the_rust_line(gpu, prepared, name, tool, code, words):
    launch = prepared(name)
    outcome = await SanitizerExecutor(gpu, [SanitizerTool(tool)]).run(launch, 30)
    print(*run_text.finding_lines(launch.description, outcome.findings), sep="\n")
    finding = outcome.findings[0]
    lines = {launch.description.source_of(line)[1] for line in finding.lines}
    assert finding.code == code and words in message_of(finding, launch) and finding.threads
    assert lines == marked(name)


@pytest.mark.parametrize("name", ["reduction", "matmul"])
async def test_the_sanitizer_finds_nothing_in_a_right_kernel(gpu, prepared, name):
    sanitizer = SanitizerExecutor(gpu)
    assert list(sanitizer.tools) == ["memcheck", "racecheck", "synccheck", "initcheck"]
    assert not (await sanitizer.run(prepared(name), 120)).findings
