"""All that is needed to debug a launch on the emulator. It is plain data, which another process can load."""

import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cattrs

from oxide_analyzers.model.program import Crate, Program
from oxide_lsp.compile.result import Line
from oxide_lsp.debug import kernel_session
from oxide_lsp.debug.cuda_gdb import InitialBreakpoint
from oxide_lsp.errors import ToolError
from oxide_lsp.launch import storage
from oxide_lsp.launch.prepared import PreparedLaunch

_JOB_FILE = "debugging.json"


@dataclass(frozen=True, slots=True)
class BufferElement:
    buffer: str
    index: int
    """A flat one."""


@dataclass(frozen=True, slots=True)
class EmulatorDebugJob:
    launch: PreparedLaunch
    """Of the build for the debugger."""
    sources: Mapping[str, str]
    """The text of each of the user's files, as it was compiled."""
    stop: InitialBreakpoint | None = None
    """None if the user has chosen neither a line nor a thread."""
    last_store: BufferElement | None = None
    """It is to stop where this element is last written."""


@dataclass(frozen=True, slots=True)
class _StoredJob:
    """What a stored launch lacks."""

    sources: dict[str, str]
    stop: InitialBreakpoint | None
    last_store: BufferElement | None
    panics: list[tuple[Line, str]]


@dataclass(frozen=True, slots=True)
class SavedDebugJob:
    """It starts a session in the ways that a `DebugSession` does."""

    folder: Path
    stop: InitialBreakpoint | None

    def terminal_command(self) -> list[str]:
        return [sys.executable, "-P", "-m", "oxide_lsp.cli.debug_terminal", str(self.folder)]

    def adapter_command(self) -> list[str]:
        return [sys.executable, "-P", "-m", "oxide_lsp.adapter"]

    def launch_configuration(self) -> dict[str, Any]:
        return {"job": str(self.folder)}


def texts_of(program: Program, crate: Crate) -> dict[str, str]:
    """The files of a kernel's crate and of its local dependencies."""
    paths = [path for each in program.with_dependencies(crate) for path in each.sources]
    return {path: program.sources[path].data.decode(errors="replace") for path in paths}


def save(job: EmulatorDebugJob) -> SavedDebugJob:
    folder = kernel_session.new_folder()
    storage.save(job.launch, folder)
    stored = _StoredJob(dict(job.sources), job.stop, job.last_store, list(job.launch.description.panics.items()))
    (folder / _JOB_FILE).write_text(json.dumps(cattrs.unstructure(stored)), encoding="utf-8")
    return SavedDebugJob(folder, job.stop)


def load(folder: Path) -> EmulatorDebugJob:
    try:
        stored = cattrs.structure(json.loads((folder / _JOB_FILE).read_bytes()), _StoredJob)
    except (OSError, ValueError, TypeError, cattrs.BaseValidationError):
        raise ToolError(f"{folder} no longer has a launch to debug; start again from the Debug lens") from None
    launch = storage.load(folder)
    description = replace(launch.description, panics=dict(stored.panics))
    return EmulatorDebugJob(replace(launch, description=description), stored.sources, stored.stop, stored.last_store)


def changed_files(job: EmulatorDebugJob, folder: Path) -> list[Path]:
    """Those that were saved with another text after the job was. An editor's Restart loads the same job again."""
    saved_at = (folder / _JOB_FILE).stat().st_mtime_ns
    changed = []
    for name, compiled_text in job.sources.items():
        file = Path(name)
        if file.is_file() and file.stat().st_mtime_ns > saved_at:
            text = file.read_text(encoding="utf-8-sig", errors="replace")
            if text.splitlines() != compiled_text.removeprefix("\ufeff").splitlines():
                changed.append(file)
    return changed
