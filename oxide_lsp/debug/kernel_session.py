"""Debug one kernel, with no host program: assemble it with debug information, and store its launch for cuda-gdb."""

import posixpath
import re
import string
import uuid
from dataclasses import replace
from pathlib import Path

from oxide_analyzers.ptx import listing
from oxide_lsp.debug.cuda_gdb import CudaGdb, DebugSession, InitialBreakpoint
from oxide_lsp.executors.gpu import GpuExecutor
from oxide_lsp.launch import storage
from oxide_lsp.launch.prepared import PreparedLaunch
from oxide_lsp.workspace import cache

_FILE_DIRECTIVE = re.compile(r'(?m)^(?P<start>\s*\.file\s+(?P<number>\d+)\s+)".*')
_UNPRINTABLE_OR_ESCAPED = re.compile(rb'[^ -~]|["\\]')


def new_folder() -> Path:
    """One in the cache, for what a debugger's process is to load."""
    return cache.entry("debug", uuid.uuid4().hex[:12])


async def create(
    gdb: CudaGdb, gpu: GpuExecutor, launch: PreparedLaunch, stop: InitialBreakpoint, folder: Path, timeout: float
) -> DebugSession:
    """The launch is stored in `folder`, which must last for as long as the session does."""
    cubin = await debug_cubin(gpu, launch.ptx, timeout)
    storage.save(replace(launch, cubin=cubin), folder)
    return DebugSession(gdb, gpu.launch_command(folder), folder, stop, launch.description.entry_name)


async def debug_cubin(gpu: GpuExecutor, ptx: str, timeout: float) -> bytes:
    """Assembles PTX with debug information that has the real paths of the sources.

    ptxas takes only plain ASCII in a path, and reads no escapes. So it is given stand-ins of the same lengths, and the
    real paths are put back into its cubin.
    """
    real_paths = {number: path.encode() for number, path in listing.files(ptx).items()}
    stand_ins = {number: _UNPRINTABLE_OR_ESCAPED.sub(_as_letter, path) for number, path in real_paths.items()}

    def with_stand_in(directive: re.Match[str]) -> str:
        stand_in = stand_ins[int(directive["number"])].decode()
        return f'{directive["start"]}"{stand_in}"'

    cubin = await gpu.assemble(_FILE_DIRECTIVE.sub(with_stand_in, ptx), ["-g"], timeout)
    for number, real_path in real_paths.items():
        # A cubin has the folder and the file's name as two strings.
        for stand_in, real in zip(posixpath.split(stand_ins[number]), posixpath.split(real_path), strict=True):
            cubin = cubin.replace(stand_in + b"\0", real + b"\0")
    return cubin


def _as_letter(match: re.Match[bytes]) -> bytes:
    """It depends on the byte, so that two paths are unlikely to get one stand-in."""
    byte = ord(match[0])
    return string.ascii_lowercase[byte % len(string.ascii_lowercase)].encode()
