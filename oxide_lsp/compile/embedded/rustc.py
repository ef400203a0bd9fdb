"""Run rustc on a device view, in a scratch folder."""

import asyncio
import contextlib
import json
import posixpath
import re
import sys
import tempfile
from asyncio.subprocess import Process
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import Any

from oxide_analyzers.text import Source
from oxide_lsp.compile.embedded.library import COMMON_FLAGS
from oxide_lsp.compile.toolchain import OFFLINE, Toolchain
from oxide_lsp.errors import ToolError
from oxide_lsp.workers import process
from oxide_lsp.workspace import folders

PREVIEW = ("-Copt-level=3", "-Cdebuginfo=line-tables-only", "-Zfewer-names=yes")
DEBUG = ("-Copt-level=0", "-Cdebuginfo=2")
_ALWAYS = (
    "--crate-type=lib",
    "--emit=llvm-ir=-",
    "--error-format=json",
    "-Cno-prepopulate-passes",
    "-Ccodegen-units=1",
)
_ENVIRONMENT = {**OFFLINE, "RUSTC_ICE": "0"}
_SUMMARY = re.compile(r"aborting due to|Some errors have detailed|For more information about")

Point = tuple[int, int]
"""A line and a byte column, both from 0."""


@dataclass(frozen=True, slots=True)
class Label:
    path: str
    start: Point
    end: Point
    text: str


@dataclass(frozen=True, slots=True)
class Error:
    code: str | None
    message: str
    place: Label | None
    others: tuple[Label, ...]
    notes: tuple[str, ...]
    has_suggestion: bool


@dataclass(frozen=True, slots=True)
class Output:
    ir: str | None
    errors: tuple[Error, ...]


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

    async def run(
        self, toolchain: Toolchain, files: Mapping[str, bytes], root: str, flags: Sequence[str], timeout: float
    ) -> Output:
        with tempfile.TemporaryDirectory(prefix="oxide-lsp-") as scratch:
            for path, data in files.items():
                copy = _mirror(scratch, path)
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(data)
            places = [f"--remap-path-prefix={scratch}={PurePath(root).anchor}", f"--out-dir={scratch}"]
            arguments = [str(_mirror(scratch, root)), *_ALWAYS, *COMMON_FLAGS, *flags, *places]
            try:
                return _output(await self._finished(toolchain, arguments, timeout), files)
            except process.TimedOutError as error:
                raise ToolError(f"{error}; look for an endless constant or macro, or raise `compile.timeout`") from None

    async def _finished(self, toolchain: Toolchain, arguments: list[str], timeout: float) -> process.Finished:
        rustc = toolchain.rustc
        # A wrapper may want to see its arguments, and a line break cannot be written in a file of them.
        if not self._standby or rustc.parent != toolchain.sysroot / "bin" or "\n" in "".join(arguments):
            return await process.run([rustc, *arguments], timeout=timeout, cwd=folders.cache(), env=_ENVIRONMENT)
        start = partial(process.start, [rustc, "@/dev/stdin"], folders.cache(), _ENVIRONMENT, piped=True)
        if self._waiting is not None and self._waiting[0] != rustc:
            await self.close()
        waiting, self._waiting = self._waiting, None
        started = await (waiting[1] if waiting else start())
        try:
            started = started if started.returncode is None else await start()
            return await process.finish(started, rustc.name, timeout, "\n".join(arguments).encode())
        finally:
            self._waiting = self._waiting or (rustc, asyncio.ensure_future(start()))


def _output(done: process.Finished, files: Mapping[str, bytes]) -> Output:
    if done.status == 0:
        return Output(done.stdout, ())
    errors = tuple(_errors(done.stderr, {path: Source(path, data) for path, data in files.items()}))
    if done.status != 1 or not errors:
        raise ToolError(f"rustc crashed ({done.last_words}); try another toolchain with `compile.rustc`")
    return Output(None, errors)


def _mirror(scratch: str, path: str) -> Path:
    return Path(scratch, *PurePath(path).parts[1:])


def _errors(printed: str, sources: Mapping[str, Source]) -> Iterator[Error]:
    for line in printed.splitlines():
        message = json.loads(line) if line.startswith('{"$message_type"') else {}
        if message.get("level") != "error" or _SUMMARY.match(message["message"]):
            continue
        spans = sorted(message["spans"], key=lambda span: not span["is_primary"])
        helps = [child for child in message["children"] if child["level"] in ("help", "note")]
        labels = [label for span in spans if (label := _label(span, sources))]
        # An error inside a library's generic code is placed where the user's code asked for it.
        labels = labels or [label for child in helps for span in child["spans"] if (label := _label(span, sources))]
        yield Error(
            (message["code"] or {}).get("code"),
            message["message"],
            labels[0] if labels else None,
            tuple(label for label in labels[1:] if label.text),
            tuple(_note(child) for child in helps if child["level"] == "help"),
            any(span["suggested_replacement"] for child in helps for span in child["spans"]),
        )


def _note(child: Mapping[str, Any]) -> str:
    suggestions = [text.strip() for span in child["spans"] if (text := span["suggested_replacement"])]
    return f"help: {child['message']}" + (f": `{suggestions[0]}`" if len(suggestions) == 1 else "")


def _label(span: Mapping[str, Any], sources: Mapping[str, Source]) -> Label | None:
    """A span in the user's files: itself, or the macro call that it was expanded from."""
    text = span["label"] or ""
    while (source := sources.get(_normal(span["file_name"]))) is None:
        if not span["expansion"]:
            return None
        span = span["expansion"]["span"]

    def point(offset: int) -> Point:
        line = source.line_of(offset)
        return line, offset - source.line_starts[line]

    return Label(source.path, point(span["byte_start"]), point(span["byte_end"]), text)


def _normal(name: str) -> str:
    return posixpath.normpath(name.replace("\\", "/"))
