import re
import subprocess
from dataclasses import replace

import pytest

from oxide_analyzers.diagnostics import Thread
from oxide_lsp.debug import cuda_gdb, kernel_session
from oxide_lsp.engine.tools import Tools
from oxide_lsp.features.actions import first_line
from tests.conftest import EXAMPLES
from tests.gpu import cases, dap
from tests.gpu.cases import CASES

pytestmark = pytest.mark.gpu
REDUCTION = (EXAMPLES / "reduction.rs").read_text()


def line_of(text):
    return REDUCTION.count("\n", 0, REDUCTION.index(text)) + 1


@pytest.fixture
def session(gpu, prepared, tmp_path):
    """The source is moved to a path with spaces and both quotes."""

    async def start(name, line=None, thread=None):
        launch = prepared(f"debug_{name}")
        file = tmp_path / 'it\'s a "földer"' / CASES[name].file.name
        file.parent.mkdir()
        file.write_text(CASES[name].file.read_text())
        named = "".join(f"\\{byte:03o}" for byte in bytes(file))
        launch = replace(launch, ptx=re.sub(rf'"[^"]*/examples/[^"]*{file.name}"', lambda _: f'"{named}"', launch.ptx))
        actions = cases.actions(Tools(), CASES[name])
        stop = cuda_gdb.InitialBreakpoint(str(file), line or first_line(actions.snapshot, actions.kernel) + 1, thread)
        return await kernel_session.create(await cuda_gdb.probe(""), gpu, launch, stop, file.parent / "launch", 60)

    return start


def in_terminal(session, script):
    command = session.terminal_command()
    done = subprocess.run(command, input=script, capture_output=True, text=True, timeout=120, check=False)
    print(done.stdout, done.stderr)
    return done.stdout


@pytest.mark.parametrize(
    ("name", "question", "answer"),
    [
        ("vector_add", "print left.length", "= 1000"),
        ("scale", "print factor", "= 2.5"),
        ("stencil", "print height", "= 60"),
        ("matmul", "print n", "= 72"),
        ("rust_cuda", "print input.length", "= 1000"),
        ("baracuda", "print share", "= 0.25"),
        ("reduction", "print sums", "= 4 × f32"),
    ],
)
async def test_it_stops_on_the_first_rust_line(session, name, question, answer):
    started = await session(name)
    printed = in_terminal(started, f"{question}\ncontinue\nquit\n")
    assert re.search(
        rf"reakpoint 1[.\d]*, .*{CASES[name].kernel}.* at .*{CASES[name].file.name}:{started.stop.line}\b",
        printed,
        re.S,
    )
    assert f"$1 {answer}" in printed and "exited normally" in printed and "oxide-lsp:" not in printed


@pytest.mark.parametrize(("thread", "expected"), [(37, "$1 = 549"), (200, "oxide-lsp: that thread never reached")])
async def test_it_stops_for_one_thread(session, thread, expected):
    started = await session("reduction", line_of("+= PARTIAL"), Thread((2, 0, 0), (thread, 0, 0)))
    assert expected in in_terminal(started, "print i\nquit\n")


async def test_a_dap_client_stops_reads_switches_steps_and_exits(session):
    started = await session("reduction")
    line = line_of("let mut half")
    async with dap.connected(started.adapter_command()) as client:
        await client.start(started.launch_configuration(), {started.stop.file: [line], "/nowhere/host.rs": [3]})
        thread = (await client.event("stopped"))["threadId"]
        assert (await client.top(thread))["line"] == started.stop.line
        await client.ask("continue", threadId=thread)
        assert (await client.event("stopped"))["reason"] == "breakpoint"
        frame = await client.top(thread)
        assert (frame["source"]["path"], frame["line"]) == (started.stop.file, line)
        variables = await client.locals(frame)
        assert int(variables["i"]["value"]) == int(variables["block"]["value"]) * 256 + int(variables["own"]["value"])
        assert (await client.variables(variables["input"]["variablesReference"]))["[107]"]["value"] == "7"

        block = int(variables["block"]["value"])
        lane = int(variables["own"]["value"]) + 5
        switch = f"cuda block ({block},0,0) thread ({lane},0,0)"
        await client.ask("evaluate", expression=switch, context="repl", frameId=frame["id"])
        await client.event("stopped")
        assert (await client.ask("threads"))["threads"] == [
            {"id": thread, "name": f"block ({block},0,0), thread ({lane},0,0)"}
        ]
        assert (await client.locals(await client.top(thread)))["i"]["value"] == str(block * 256 + lane)

        await client.ask("setBreakpoints", source={"path": started.stop.file}, breakpoints=[])
        await client.ask("next", threadId=thread)
        await client.event("stopped")
        frame = await client.top(thread)
        variables = await client.locals(frame)
        assert (frame["line"], variables["half"]["value"], variables["own"]["value"]) == (line + 1, "128", str(lane))
        await client.ask("continue", threadId=thread)
        assert (await client.event("exited"))["exitCode"] == 0
        assert "the breakpoint at /nowhere/host.rs:3 never bound: it is not in `block_sum`" in client.output
        assert client.output.count("oxide-lsp:") == 1
