"""The commands that start cuda-gdb. tests/gpu runs them."""

from pathlib import Path

import pytest

from oxide_analyzers.diagnostics import Thread
from oxide_lsp.debug import cuda_gdb, kernel_session
from oxide_lsp.debug.cuda_gdb import CudaGdb, DebugSession, InitialBreakpoint, KernelLines
from oxide_lsp.engine.tools import Tools
from oxide_lsp.errors import ToolError
from oxide_lsp.launch import storage
from tests.executors.test_pool import gpu_like
from tests.gpu import cases


@pytest.mark.parametrize(
    ("path", "quoted"),
    [
        ("/my src/k.rs", "'/my src/k.rs'"),
        ("/it's/k.rs", '"/it\'s/k.rs"'),
        ('/it\'s "a"/src/k.rs', "'src/k.rs'"),
        ("/two\nlines/k.rs", "'k.rs'"),
    ],
)
def test_a_breakpoint_names_as_much_of_the_path_as_can_be_quoted(path, quoted):
    assert InitialBreakpoint(path, 7).gdb_command == f"tbreak -source {quoted} -line 7"


def test_a_name_that_cannot_be_quoted():
    with pytest.raises(ToolError, match="rename it"):
        _ = InitialBreakpoint('/src/it\'s "k".rs', 7).gdb_command


def test_a_breakpoint_for_one_thread():
    _, _, condition = InitialBreakpoint("k.rs", 7, Thread((1, 2, 3), (4, 5, 6))).gdb_command.partition(" if ")
    block = "blockIdx.x == 1 && blockIdx.y == 2 && blockIdx.z == 3"
    assert condition == f"{block} && threadIdx.x == 4 && threadIdx.y == 5 && threadIdx.z == 6"


def test_the_extension_is_given_plain_python_values():
    kernels = (KernelLines("größe.rs", 3, 9),)
    session = DebugSession(CudaGdb(Path("gdb"), True), ("app",), Path(), device_code=kernels, source_root=Path("/src"))
    command = session.adapter_command()
    assert command[:5] == ["gdb", "-q", "-d", "/src", "-x"] and Path(command[5]).is_file() and command[-1] == "-i=dap"
    assert command[7] == r"python start(None, [('gr\xf6\xdfe.rs', 3, 9)])"


def test_without_python_there_is_only_a_terminal():
    session = DebugSession(CudaGdb(Path("gdb"), False), ("app", "--args"), Path(), InitialBreakpoint("k.rs", 7))
    command = session.terminal_command(["print x"])
    assert session.adapter_command() is None and "-x" not in command
    assert command[-8:] == ["tbreak -source 'k.rs' -line 7", "-ex", "run", "-ex", "print x", "--args", "app", "--args"]


async def test_the_setting_wins_over_path(programs):
    on_path = programs("cuda-gdb", "")
    chosen = programs("other-gdb", "raise SystemExit('Python scripting is not supported')")
    assert await cuda_gdb.probe("") == CudaGdb(on_path, has_python=True)
    assert await cuda_gdb.probe("other-gdb") == CudaGdb(chosen, has_python=False)
    with pytest.raises(ToolError, match="which is not a program"):
        cuda_gdb.locate("no-such-gdb")


async def test_a_kernels_session_has_debug_information_with_the_real_path(tmp_path):
    file = tmp_path / 'it\'s a "földer"' / "größe.rs"
    file.parent.mkdir()
    file.write_text(cases.CASES["scale"].file.read_text())
    async with Tools() as tools:
        launch = await cases.prepare(tools, cases.Case(file, "scale", None, debug=True))
    gdb = CudaGdb(Path("gdb"), True)
    session = await kernel_session.create(gdb, gpu_like(), launch, InitialBreakpoint(str(file), 1), tmp_path, 60)
    assert session.kernel == "scale" and session.launch_configuration()["args"][-2:] == [str(tmp_path), "0"]
    cubin = storage.load(tmp_path).cubin
    assert b"%s\0" % bytes(file.parent) in cubin and "größe.rs\0".encode() in cubin
