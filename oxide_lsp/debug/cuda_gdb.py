"""Find cuda-gdb, and make the commands that start it on a program: in a terminal, or as a debug adapter (DAP)."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from oxide_analyzers.diagnostics import Thread
from oxide_lsp.compile import nvidia
from oxide_lsp.errors import ToolError
from oxide_lsp.workers import process

_EXTENSION = Path(__file__).with_name("gdb_extension.py")
_PROBE_SECONDS = 30.0


@dataclass(frozen=True, slots=True)
class CudaGdb:
    path: Path
    has_python: bool
    """Without it there is no DAP mode, and our extension cannot load."""


def locate(setting: str) -> Path:
    """The cuda-gdb that the setting `debug.gdb` names, else the one on PATH, else the CUDA toolkit's."""
    if setting:
        chosen = shutil.which(Path(setting).expanduser())
        if chosen is None:
            raise ToolError(f"`debug.gdb` is {setting!r}, which is not a program; correct or remove it")
        return Path(chosen).absolute()
    path = installed()
    if path is None:
        raise ToolError(
            "cuda-gdb was not found. It comes with the CUDA toolkit (https://developer.nvidia.com/cuda-downloads); "
            "put it on PATH, or set `debug.gdb`"
        )
    return path


def installed() -> Path | None:
    path = shutil.which("cuda-gdb") or nvidia.program("cuda-gdb")
    return None if path is None else Path(path).absolute()


async def probe(setting: str) -> CudaGdb:
    """Locates cuda-gdb, and starts it once to see whether it has Python."""
    path = locate(setting)
    finished = await process.run([path, "-nx", "-batch", "-ex", "python import gdb.dap"], timeout=_PROBE_SECONDS)
    return CudaGdb(path, has_python=finished.status == 0)


@dataclass(frozen=True, slots=True)
class InitialBreakpoint:
    """Where a session first stops."""

    file: str
    line: int
    """From 1."""
    thread: Thread | None = None
    """The only thread that stops there."""

    @property
    def gdb_command(self) -> str:
        command = f"tbreak -source {_quoted(self.file)} -line {self.line}"
        if self.thread is not None:
            command += f" if {_thread_condition(self.thread)}"
        return command


def _quoted(path: str) -> str:
    """The longest end of a path that can be quoted. gdb has no escapes there, but it does match the end of a path."""
    components = path.split("/")
    for start in range(len(components)):
        tail = "/".join(components[start:])
        for quote in ("'", '"'):
            if quote not in tail and "\n" not in tail:
                return f"{quote}{tail}{quote}"
    raise ToolError("cuda-gdb cannot name a file whose name has both kinds of quote; rename it")


def _thread_condition(thread: Thread) -> str:
    tests = []
    for variable, indices in (("blockIdx", thread.block), ("threadIdx", thread.thread)):
        tests += [f"{variable}.{axis} == {index}" for axis, index in zip("xyz", indices, strict=True)]
    return " && ".join(tests)


class KernelLines(NamedTuple):
    """Where a kernel is in the source, by lines from 1."""

    file: str
    first: int
    last: int


@dataclass(frozen=True, slots=True)
class DebugSession:
    """All that is needed to start cuda-gdb, on one kernel's launch or on a whole program."""

    gdb: CudaGdb
    program: tuple[str, ...]
    """The command to debug."""
    folder: Path
    """Where that is run."""
    stop: InitialBreakpoint | None = None
    kernel: str | None = None
    """For a launch, the only kernel that is loaded."""
    device_code: tuple[KernelLines, ...] = ()
    """For a whole program, all its kernels."""
    source_root: Path | None = None
    """For a whole program, the Cargo workspace. The paths in cuda-oxide's line tables are relative to it."""

    def terminal_command(self, gdb_commands: Sequence[str] = ()) -> list[str]:
        """Starts the program at once. `gdb_commands` are run when it first stops."""
        return [*self._start_up(), *_execute("run", *gdb_commands), "--args", *self.program]

    def adapter_command(self) -> list[str] | None:
        """Starts cuda-gdb as a debug adapter, if it can be one."""
        return [*self._start_up(), "-i=dap"] if self.gdb.has_python else None

    def launch_configuration(self) -> dict[str, Any]:
        """The arguments of DAP's `launch`. cuda-gdb 13.0 splits the program's path at spaces, so `env` runs it."""
        return {"program": "/usr/bin/env", "args": list(self.program), "cwd": str(self.folder)}

    def _start_up(self) -> list[str]:
        command = [str(self.gdb.path), "-q"]
        if self.source_root is not None:
            command += ["-d", str(self.source_root)]
        if self.gdb.has_python:
            device_code = [tuple(lines) for lines in self.device_code]
            command += ["-x", str(_EXTENSION), *_execute(f"python start({self.kernel!a}, {device_code!a})")]
        command += _execute("set breakpoint pending on", "set print thread-events off")
        if self.stop is not None:
            command += _execute(self.stop.gdb_command)
        return command


def _execute(*gdb_commands: str) -> list[str]:
    """The options that make gdb run these commands."""
    return [option for gdb_command in gdb_commands for option in ("-ex", gdb_command)]
