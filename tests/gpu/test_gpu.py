from dataclasses import replace

import numpy as np
import pytest

from oxide_analyzers.ptx import listing
from oxide_lsp.compile import nvidia
from oxide_lsp.errors import ToolError
from oxide_lsp.executors import driver, sanitizer
from oxide_lsp.executors.outcome import CPU
from oxide_lsp.render import report
from tests.gpu import agreement, cases, instructions, occupancy
from tests.gpu.cases import CASES, marked

pytestmark = pytest.mark.gpu


async def test_each_kernel_matches_numpy_and_the_emulator(runner, gpu, prepared):
    for name, case in CASES.items():
        if case.expect is not None:
            launch = prepared(name)
            outcome = await runner.run(launch, gpu, 60)
            print(report.headline(launch.description, outcome))
            cases.check(name, launch, outcome)
            assert len(outcome.milliseconds) >= 3 and min(outcome.milliseconds) > 0
            assert outcome.unwritten.keys() == outcome.outputs.keys(), name
            if not case.needs_gpu:
                assert agreement.verdict(launch, outcome, await runner.run(launch, CPU, 60)) != "differs", name


async def test_each_instruction_is_the_emulators(gpu):
    driver.use(0)
    async for form, found, emulated in instructions.gpu_results():
        if form.is_approximate:
            assert instructions.is_near(form, found, emulated).all(), form.name
        else:
            assert np.array_equal(*(instructions.normalised(form, bits) for bits in (found, emulated))), form.name


async def test_occupancy_is_the_drivers(gpu, prepared):
    for name in (name for name, case in CASES.items() if not case.debug):
        compared, wrong = await occupancy.compare(prepared(name).ptx)
        assert compared and not wrong, name


async def test_the_local_gpu_is_the_drivers(gpu):
    found = await nvidia.local_gpu()
    assert (found.arch, found.cuda) == (f"sm_{gpu.capability}", gpu.cuda) and 1e11 < gpu.peak < 1e14


async def test_text_is_printed_once_and_a_written_zero_is_written(runner, gpu, prepared):
    outcome = await runner.run(prepared("speaks"), gpu, 60)
    assert outcome.printed == "thread 2 has 1.50\n"
    assert np.nonzero(outcome.unwritten["out"])[0].tolist() == [3, 7]


async def test_rust_cuda_prints_with_rusts_formats(runner, gpu, prepared):
    assert (await runner.run(prepared("prints"), gpu, 60)).printed == cases.PRINTED


async def test_each_fault_is_named_and_the_next_run_works(runner, gpu, prepared):
    for name, message in [
        ("short", "the kernel trapped"),
        ("asserts", "the kernel trapped"),
        ("wild", "outside its buffers"),
        ("overrun", "wrote `out[1024]`, but `out` has 1024 elements"),
        ("endless", "did not finish in 3 s"),
    ]:
        (found,) = (await runner.run(prepared(name), gpu, 3)).reports
        assert message in found.message, name
        assert (await runner.run(prepared("vector_add_given"), gpu, 60)).outputs["sum"].tolist() == [1.5, 0, 12]


async def test_too_little_memory_another_gpu_and_an_old_driver(runner, gpu, prepared):
    cuda, launch = driver.bindings(), prepared("vector_add_given")
    large = replace(launch, values=dict.fromkeys(launch.values, np.zeros(2**26, np.float32)))
    await runner.run(launch, gpu, 60)
    driver.use(0)
    with driver.Resources() as held, pytest.raises(ToolError, match="too little free memory"):
        held.memory(driver.ok(cuda.cuMemGetInfo()) - 2**29)
        await runner.run(large, gpu, 60)
    with pytest.raises(ToolError, match=f"set `run.device` to one of: 0 .{gpu.name}"):
        await runner.device("auto", gpu.count)
    newer = replace(launch, ptx=listing.retargeted(launch.ptx, "sm_80", "8.7"))
    assert (await runner.run(newer, replace(gpu, cuda=(12, 0)), 60)).outputs["sum"].tolist() == [1.5, 0, 12]
    with pytest.raises(ToolError, match="update the driver"):
        await runner.run(newer, replace(gpu, cuda=(11, 8)), 60)


@pytest.mark.parametrize(
    ("name", "code", "words"),
    [
        ("overrun", "memcheck", "thread 255 of block 3: invalid global write of size 4"),
        ("unsynchronised", "racecheck", "shared memory that thread"),
        ("masked", "synccheck", "barrier error"),
        ("accumulates", "initcheck", "only if the host fills the buffer first"),
        ("asserts", "trap", "thread 5 of block 0 trapped"),
    ],
)
async def test_the_sanitizer_names_the_rust_line(gpu, prepared, name, code, words):
    launch = prepared(name)
    outcome = await sanitizer.sanitize(launch, gpu, ["memcheck" if code == "trap" else code], 30)
    print(*report.sanitized(launch.description, outcome), sep="\n")
    found = outcome.reports[0]
    lines = {launch.description.source_of(line)[1] for line in found.lines}
    assert found.code == code and words in found.message and found.threads
    assert lines == marked(name)


async def test_the_sanitizer_finds_nothing_in_a_right_kernel(gpu, prepared):
    for name in ("reduction", "matmul"):
        assert not (await sanitizer.sanitize(prepared(name), gpu, list(sanitizer.TOOLS), 120)).reports
