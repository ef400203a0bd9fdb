"""Start cuda-gdb on a prepared launch, stopped at a Rust line."""

import re
import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from oxide_lsp.compile import nvidia
from oxide_lsp.errors import ToolError
from oxide_lsp.run.gpu import Device
from oxide_lsp.run.prepared import Prepared


@dataclass(frozen=True, slots=True)
class Session:
    """What a client needs to start the debugger, in a terminal or through an adapter."""

    gdb: Path
    program: tuple[str, ...]
    folder: Path
    file: str
    line: int
    """From 1."""

    @property
    def command(self) -> list[str]:
        quote = next((mark for mark in "'\"" if mark not in self.file), None)
        if quote is None or "\n" in self.file:
            raise ToolError("cuda-gdb cannot name a file whose path has both kinds of quote; rename it")
        script = ["set breakpoint pending on", f"break -source {quote}{self.file}{quote} -line {self.line}", "run"]
        return [str(self.gdb), "-q", *(word for line in script for word in ("-ex", line)), "--args", *self.program]


def find_gdb(setting: str) -> Path:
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


async def session(
    gdb: Path, prepared: Prepared, device: Device, folder: Path, stop: tuple[str, int], timeout: float
) -> Session:
    """Assembles a debug build for the device, and saves its launch in `folder`."""
    is_special = bool(re.search(r"(?m)^\.target sm_\d+a", prepared.ptx))
    cubin, _ = await nvidia.assemble(prepared.ptx, f"sm_{device.capability}" + "a" * is_special, ["-g"], timeout)
    replace(prepared, cubin=cubin).save(folder)
    return Session(gdb, (sys.executable, "-P", "-m", "oxide_lsp.run.launcher", str(folder)), folder, *stop)
