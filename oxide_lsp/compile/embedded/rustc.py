"""Run rustc on a device view, in a scratch folder."""

import asyncio
import contextlib
import json
import posixpath
import sys
import tempfile
from asyncio.subprocess import Process
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath

from oxide_analyzers.text import Source
from oxide_lsp.compile import messages
from oxide_lsp.compile.embedded.library import COMMON_FLAGS
from oxide_lsp.compile.messages import Error
from oxide_lsp.compile.result import BuildPurpose
from oxide_lsp.compile.toolchain import OFFLINE, Toolchain
from oxide_lsp.errors import ToolError
from oxide_lsp.workers import process
from oxide_lsp.workspace import folders

_DEBUG = ("-Copt-level=0", "-Cdebuginfo=2")
FLAGS = {
    BuildPurpose.OPTIMISED: ("-Copt-level=3", "-Cdebuginfo=line-tables-only", "-Zfewer-names=yes"),
    # Of rustc's own optimisations only inlining is left, which deletes no access. The names are those of local arrays.
    BuildPurpose.CHECKS: (
        "-Copt-level=3",
        "-Cdebuginfo=line-tables-only",
        "-Zfewer-names=no",
        "-Zmir-opt-level=0",
        "-Zinline-mir=yes",
    ),
    BuildPurpose.SIGNATURE: _DEBUG,
    BuildPurpose.DEBUGGER: _DEBUG,
}
_ALWAYS = (
    "--crate-type=lib",
    "--emit=llvm-ir=-",
    "--error-format=json",
    "-Cno-prepopulate-passes",
    "-Ccodegen-units=1",
)
_ENVIRONMENT = {**OFFLINE, "RUSTC_ICE": "0"}


@dataclass(frozen=True, slots=True)
class LocalCrate:
    """One of the project's crates that was compiled before."""

    file_stem: str
    names: tuple[str, ...]
    """Those that the crate being compiled has for it."""
    metadata: bytes


@dataclass(frozen=True, slots=True)
class Call:
    """One run of rustc, with all that its output depends on."""

    root: str
    files: tuple[tuple[str, bytes], ...]
    flags: tuple[str, ...]
    crates: tuple[LocalCrate, ...] = ()
    is_dependency: bool = False
    environment: tuple[tuple[str, str], ...] = ()
    data_stamps: tuple[object, ...] = ()
    """Of the files that it includes from outside the view."""


@dataclass(frozen=True, slots=True)
class Output:
    ir: str | None
    errors: tuple[Error, ...]
    metadata: bytes = b""


class Rustc:
    """A third of a small compile is rustc's own start. With `standby`, the next one starts ahead of
    time, and waits to read its arguments from standard input."""

    def __init__(self, standby: bool) -> None:
        self._standby = standby and sys.platform != "win32"
        self._waiting: tuple[Path, asyncio.Future[Process]] | None = None

    async def close(self) -> None:
        waiting, self._waiting = self._waiting, None
        if waiting is not None:
            with contextlib.suppress(ToolError):
                await process.kill(await waiting[1])

    async def run(self, toolchain: Toolchain, call: Call, timeout: float) -> Output:
        with tempfile.TemporaryDirectory(prefix="oxide-lsp-") as scratch:
            metadata = Path(scratch, "own.rmeta")
            arguments = _set_out(call, scratch, metadata)
            try:
                done = await self._finished(toolchain, arguments, dict(call.environment), timeout)
            except process.TimedOutError as error:
                raise ToolError(f"{error}; look for an endless constant or macro, or raise `compile.timeout`") from None
            if done.status == 0:
                return Output(done.stdout, (), metadata.read_bytes() if call.is_dependency else b"")
        return Output(None, _errors(done, {path: Source(path, data) for path, data in call.files}))

    async def _finished(
        self, toolchain: Toolchain, arguments: list[str], environment: dict[str, str], timeout: float
    ) -> process.Finished:
        rustc = toolchain.rustc
        variables = environment | _ENVIRONMENT
        afresh = partial(process.run, [rustc, *arguments], timeout=timeout, cwd=folders.cache(), env=variables)
        # A wrapper may want to see its arguments, and a line break cannot be written in a file of them.
        is_wrapper = rustc.parent != toolchain.sysroot / "bin"
        if not self._standby or environment or is_wrapper or "\n" in "".join(arguments):
            return await afresh()
        start = partial(process.start, [rustc, "@/dev/stdin"], folders.cache(), _ENVIRONMENT, piped=True)
        if self._waiting is not None and self._waiting[0] != rustc:
            await self.close()
        waiting, self._waiting = self._waiting, None
        started = await (waiting[1] if waiting else start())
        try:
            given = "\n".join(arguments).encode() if started.returncode is None else None
            done = await process.finish(started, rustc.name, timeout, given)
            return await afresh() if given is None or process.was_killed(done.status) else done
        finally:
            self._waiting = self._waiting or (rustc, asyncio.ensure_future(start()))


def _set_out(call: Call, scratch: str, metadata: Path) -> list[str]:
    """Writes a call's files to a folder, and gives rustc's arguments."""
    for path, data in call.files:
        copy = _mirror(scratch, path)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(data)
    arguments = [str(_mirror(scratch, call.root)), *_ALWAYS, *COMMON_FLAGS, *call.flags, f"--out-dir={scratch}"]
    arguments += [f"--remap-path-prefix={scratch}={PurePath(call.root).anchor}", f"-Ldependency={scratch}"]
    for crate in call.crates:
        linked = Path(scratch, f"lib{crate.file_stem}.rmeta")
        linked.write_bytes(crate.metadata)
        arguments += [f"--extern={name}={linked}" for name in crate.names]
    if call.is_dependency:
        arguments += [f"--emit=metadata={metadata}", f"-Cmetadata={call.root}"]
    return arguments


def _mirror(scratch: str, path: str) -> Path:
    return Path(scratch, *PurePath(path).parts[1:])


def _errors(done: process.Finished, sources: Mapping[str, Source]) -> tuple[Error, ...]:
    def find(name: str) -> Source | None:
        return sources.get(posixpath.normpath(PurePath(name).as_posix()))

    printed = (json.loads(line) for line in done.stderr.splitlines() if line.startswith('{"$message_type"'))
    errors = tuple(error for message in printed if (error := messages.error(message, find)))
    if done.status != 1 or not errors:
        raise ToolError(f"rustc crashed ({done.error_summary}); try another toolchain with `compile.rustc`")
    return errors
