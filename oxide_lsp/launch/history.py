"""Compare a run with the last one like it, which the cache keeps, to show what an edit has changed."""

import contextlib
import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from oxide_analyzers.ptx.datatypes import Array
from oxide_lsp.errors import ToolError
from oxide_lsp.launch import arrays
from oxide_lsp.launch.outputs import save_outputs
from oxide_lsp.launch.prepared import LaunchDescription
from oxide_lsp.workspace import cache

_TIME_FILE = "last.json"
_MAX_KEPT_BYTES = 2**27


@dataclass(frozen=True, slots=True)
class TimeChanged:
    before_ms: float
    after_ms: float


@dataclass(frozen=True, slots=True)
class OutputUnchanged:
    name: str


@dataclass(frozen=True, slots=True)
class OutputIncomparable:
    """It has another type or length than before."""

    name: str


@dataclass(frozen=True, slots=True)
class OutputChanged:
    name: str
    elements: int
    largest_difference: float


RunChange = TimeChanged | OutputUnchanged | OutputIncomparable | OutputChanged


@dataclass(frozen=True, slots=True)
class RunRecord:
    """What is kept of a run that reached its end. Two are alike if their file, kernel, device and arguments are."""

    source_path: str
    device_name: str
    description: LaunchDescription
    outputs: Mapping[str, Array]
    milliseconds: float | None


def compare_and_keep(run: RunRecord) -> list[RunChange]:
    """What has changed since the last run like this one, which it then replaces.

    The cache is only a convenience, so what cannot be read or written there is left out without an error.
    """
    is_small = sum(output.nbytes for output in run.outputs.values()) <= _MAX_KEPT_BYTES
    outputs = run.outputs if is_small else {}
    changes: list[RunChange] = []
    with contextlib.suppress(OSError, ToolError):
        folder = _folder_of(run)
        changes += _changes(folder, outputs, run.milliseconds)
        save_outputs(run.description, outputs, folder)
        (folder / _TIME_FILE).write_text(json.dumps(run.milliseconds), encoding="utf-8")
    return changes


def _folder_of(run: RunRecord) -> Path:
    identity = repr((run.source_path, run.description.entry_name, run.device_name, run.description.arguments))
    return cache.entry("runs", hashlib.sha256(identity.encode()).hexdigest()[:16])


def _changes(folder: Path, outputs: Mapping[str, Array], milliseconds: float | None) -> Iterator[RunChange]:
    with contextlib.suppress(OSError, ValueError, EOFError):  # there was no such run, or its files are damaged
        milliseconds_before = json.loads((folder / _TIME_FILE).read_bytes())
        if milliseconds and milliseconds_before:
            yield TimeChanged(milliseconds_before, milliseconds)
        for name, output in outputs.items():
            yield _output_change(name, np.load(folder / f"{name}.npy"), output)


def _output_change(name: str, before: Array, after: Array) -> RunChange:
    stored_dtype = arrays.packed(after[:0]).dtype
    if before.size != after.size or before.dtype != stored_dtype:
        return OutputIncomparable(name)
    differs = arrays.differing(after, before)
    if not differs.any():
        return OutputUnchanged(name)
    field_pairs = zip(arrays.field_views(before.ravel()), arrays.field_views(after.ravel()), strict=True)
    differences = [arrays.distance(old[differs], new[differs]).max() for old, new in field_pairs]
    return OutputChanged(name, int(differs.sum()), float(np.max(differences)))
