import asyncio
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from oxide_lsp.compile import nvidia
from oxide_lsp.engine.actions import first_line
from oxide_lsp.engine.tools import Tools
from oxide_lsp.errors import ToolError
from oxide_lsp.run import debugger, report
from oxide_lsp.run.prepared import Prepared
from oxide_lsp.run.runner import Runner
from tests.gpu import cases, occupancy
from tests.gpu.cases import CASES


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = os.environ.get("OXIDE_LSP_PREPARED")
    if folder is None:
        folder = tmp_path_factory.mktemp("prepared")
        asyncio.run(cases.prepare_all(folder))
    return lambda name: Prepared.load(Path(folder, name))


@pytest.fixture
async def runner():
    runner = Runner()
    try:
        await runner.device()
    except ToolError as error:
        pytest.skip(str(error).partition(".")[0])
    yield runner
    await runner.close()


async def test_every_case_is_prepared_and_assembles(prepared):
    """This much needs no GPU."""
    for name, case in CASES.items():
        launch = prepared(name)
        cubin, _ = await nvidia.assemble(launch.ptx, "sm_90", ["-g"] * case.debug, 60)
        assert (b".debug_info" in cubin) == case.debug, name
        assert list(launch.values) == [one.name for one in launch.description.signature.parameters if one.size]


@pytest.mark.gpu
async def test_each_kernel_matches_numpy(runner, prepared):
    for name, case in CASES.items():
        if case.expect is not None:
            launch = prepared(name)
            outcome, expected = await runner.run(launch, 60), case.expect(**launch.values)
            print(report.headline(launch.description, outcome))
            assert outcome.outputs.keys() == expected.keys(), name
            assert outcome.milliseconds > 0
            for output, value in outcome.outputs.items():
                tolerance = {"float32": 1e-5, "float64": 1e-12}.get(value.dtype.name, 0)
                np.testing.assert_allclose(value, expected[output], rtol=tolerance, err_msg=name)


@pytest.mark.gpu
async def test_occupancy_is_the_drivers(runner, prepared):
    for name in (name for name, case in CASES.items() if not case.debug):
        compared, wrong = await occupancy.compare(prepared(name).ptx)
        assert compared and not wrong, name


@pytest.mark.gpu
async def test_the_local_gpu_is_the_drivers(runner):
    found = await nvidia.local_gpu()
    assert found.arch == f"sm_{(await runner.device()).capability}" and found.cuda >= (12, 0)


@pytest.mark.gpu
@pytest.mark.parametrize(("name", "message"), [("trap", "the kernel trapped"), ("endless", "did not finish in 3 s")])
async def test_a_fault_is_named_and_the_next_run_works(runner, prepared, name, message):
    with pytest.raises(ToolError, match=message):
        await runner.run(prepared(name), 3)
    outcome = await runner.run(prepared("vector_add_given"), 60)
    assert outcome.outputs["sum"].tolist() == [1.5, 0, 12]


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("name", "question", "answer"),
    [
        ("vector_add", "print left.length", "= 1000"),
        ("scale", "print factor", "= 2.5"),
        ("stencil", "print height", "= 60"),
        ("matmul", "print n", "= 72"),
        ("reduction", "print input.data_ptr[7]", "= 7"),
    ],
)
async def test_debug_stops_on_the_first_rust_line(runner, prepared, tmp_path, name, question, answer):
    launch, kernel = prepared(f"debug_{name}"), cases.actions(Tools(), CASES[name]).kernel
    # The launch may have been prepared in a checkout at another path.
    (file,) = {path for path in re.findall(r'\.file\s+\d+ "(.*)"', launch.ptx) if path.endswith(f"/{name}.rs")}
    line = first_line(kernel) + 1
    folder = tmp_path / "a folder's name"
    session = await debugger.session(debugger.find_gdb(""), launch, await runner.device(), folder, (file, line), 60)
    script = f"{question}\ndelete\ncontinue\nquit\n"
    done = subprocess.run(session.command, input=script, capture_output=True, text=True, timeout=120, check=False)
    print(done.stdout, done.stderr)
    assert re.search(rf"Breakpoint 1[.\d]*, .*{kernel.name}.* at .*{name}\.rs:{line}\b", done.stdout, re.DOTALL)
    assert f"$1 {answer}" in done.stdout
    assert "exited normally" in done.stdout
