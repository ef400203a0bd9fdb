"""How to start cuda-gdb on a program, stopped at a Rust line: in a terminal, or as a debug adapter."""

import posixpath
import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from oxide_analyzers.diagnostics import Thread
from oxide_analyzers.ptx import listing
from oxide_lsp.compile import nvidia
from oxide_lsp.errors import ToolError
from oxide_lsp.executors import launcher, runner
from oxide_lsp.executors.outcome import Device
from oxide_lsp.launch.prepared import PreparedLaunch
from oxide_lsp.workers import process

_SCRIPT = Path(__file__).with_name("gdb_extension.py")
_PROBE_SECONDS = 30.0


@dataclass(frozen=True, slots=True)
class Gdb:
    path: Path
    has_python: bool
    """Without it there is no DAP mode, and our extension cannot load."""


@dataclass(frozen=True, slots=True)
class Stop:
    file: str
    line: int
    """From 1."""
    thread: Thread | None = None

    @property
    def command(self) -> str:
        """gdb has no escapes in a quoted name, but it matches the end of a path."""
        parts = self.file.split("/")
        for tail in ("/".join(parts[start:]) for start in range(len(parts))):
            for quote in (mark for mark in "'\"" if mark not in tail and "\n" not in tail):
                return f"tbreak -source {quote}{tail}{quote} -line {self.line}{self._condition}"
        raise ToolError("cuda-gdb cannot name a file whose name has both kinds of quote; rename it")

    @property
    def _condition(self) -> str:
        ids = (("blockIdx", self.thread.block), ("threadIdx", self.thread.thread)) if self.thread else ()
        tests = [f"{name}.{axis} == {value}" for name, values in ids for axis, value in zip("xyz", values, strict=True)]
        return f" if {' && '.join(tests)}" if tests else ""


@dataclass(frozen=True, slots=True)
class Session:
    gdb: Gdb
    program: tuple[str, ...]
    folder: Path
    stop: Stop | None
    kernel: str | None
    """None for a whole program."""
    device_code: tuple[tuple[str, int, int], ...] = ()
    """For a whole program, the file and the first and last line of each kernel."""
    workspace: Path | None = None
    """For a whole program. cuda-oxide's line tables have paths that are relative to it."""

    @property
    def _start(self) -> list[str]:
        script = [
            "set breakpoint pending on",
            "set print thread-events off",
            *([self.stop.command] if self.stop else []),
        ]
        extension = [
            "-x",
            str(_SCRIPT),
            "-ex",
            f"python start({self.kernel!a}, {list(self.device_code)!a})",
        ] * self.gdb.has_python
        sources = ["-d", str(self.workspace)] * bool(self.workspace)
        return [str(self.gdb.path), "-q", *sources, *extension, *(word for line in script for word in ("-ex", line))]

    @property
    def command(self) -> list[str]:
        return [*self._start, "-ex", "run", "--args", *self.program]

    @property
    def adapter(self) -> list[str] | None:
        return [*self._start, "-i=dap"] if self.gdb.has_python else None

    @property
    def configuration(self) -> dict[str, Any]:
        """The arguments of DAP's `launch`. cuda-gdb 13.0 splits the program's path at spaces, so `env` runs it."""
        return {"program": "/usr/bin/env", "args": list(self.program), "cwd": str(self.folder)}


def locate(setting: str) -> Path:
    found = (
        shutil.which(Path(setting).expanduser()) if setting else shutil.which("cuda-gdb") or nvidia.program("cuda-gdb")
    )
    if found is None and setting:
        raise ToolError(f"`debug.gdb` is {setting!r}, which is not a program; correct or remove it")
    if found is None:
        raise ToolError(
            "cuda-gdb was not found. It comes with the CUDA toolkit (https://developer.nvidia.com/cuda-downloads); "
            "put it on PATH, or set `debug.gdb`"
        )
    return Path(found).absolute()


async def find(setting: str) -> Gdb:
    path = locate(setting)
    done = await process.run([path, "-nx", "-batch", "-ex", "python import gdb.dap"], timeout=_PROBE_SECONDS)
    return Gdb(path, done.status == 0)


async def assembled(ptx: str, device: Device, timeout: float) -> bytes:
    """ptxas takes only plain ASCII in a path, and reads no escapes.

    So it is given other names of the same lengths, and the real ones are put back into its cubin.
    """
    paths = {number: path.encode() for number, path in listing.files(ptx).items()}
    plain = {n: re.sub(rb'[^ -~]|["\\]', lambda odd: b"%c" % (97 + odd[0][0] % 26), path) for n, path in paths.items()}
    ptx = re.sub(r'(?m)^(\s*\.file\s+(\d+)\s+)".*', lambda line: f'{line[1]}"{plain[int(line[2])].decode()}"', ptx)
    cubin = await runner.assembled(ptx, device, ["-g"], timeout)
    for number, path in paths.items():
        for given, real in zip(posixpath.split(plain[number]), posixpath.split(path), strict=True):
            cubin = cubin.replace(given + b"\0", real + b"\0")
    return cubin


async def session(
    gdb: Gdb, prepared: PreparedLaunch, device: Device, folder: Path, stop: Stop, timeout: float
) -> Session:
    """Assembles a debug build for the device, and saves its launch in `folder`."""
    replace(prepared, cubin=await assembled(prepared.ptx, device, timeout)).save(folder)
    return Session(gdb, launcher.command(folder, device.index), folder, stop, prepared.description.signature.entry)
