"""Outputs against those that were expected, and against those of the last run."""

import contextlib
import hashlib
import json
import statistics
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from oxide_analyzers.ptx.datatypes import Array
from oxide_analyzers.rules.wording import count
from oxide_lsp.errors import ToolError
from oxide_lsp.executors.outcome import RunOutcome
from oxide_lsp.launch import values
from oxide_lsp.launch.prepared import PreparedLaunch
from oxide_lsp.render import report
from oxide_lsp.workspace import cache
from oxide_lsp.workspace.runs import SavedRun

_RECORD = "last.json"
_MAX_KEPT_BYTES = 2**27


def _differing(found: Array, wanted: Array, rtol: float = 0, atol: float = 0) -> Array:
    """For each element. NaN equals NaN, and integers must be equal."""
    differs = np.zeros(found.size, bool)
    for a, b in zip(values.columns(found.ravel()), values.columns(wanted.ravel()), strict=True):
        if not np.array_equal(a, b):
            with np.errstate(all="ignore"):
                differs |= ~np.isclose(a, b, rtol, atol, equal_nan=True) if a.dtype.kind == "f" else a != b
    return differs


def mismatches(run: SavedRun, prepared: PreparedLaunch, outcome: RunOutcome) -> Iterator[str]:
    buffers = {part.name: part for part in prepared.description.parts if part.is_buffer}
    for name, text in values.spelled(run.expect):
        if name not in buffers:
            raise ToolError(f"`{name}` is not a buffer of `{run.kernel}`; expect one of: {', '.join(buffers)}")
        wanted, found = values.parse(buffers[name], text, run.folder), outcome.outputs.get(name, prepared.values[name])
        if found.size != wanted.size:
            yield f"`{name}` has {count(found.size, 'element')}, not {wanted.size}"
        elif (differs := _differing(found, wanted, run.rtol, run.atol)).any():
            at, total = int(differs.argmax()), int(differs.sum())
            yield f"`{name}[{at}]` is {found.ravel()[at]!s}, not {wanted.ravel()[at]!s}; {total} of {found.size} differ"


def save(prepared: PreparedLaunch, outputs: Mapping[str, Array], folder: Path, prefix: str = "") -> dict[str, Path]:
    files = {name: folder / f"{prefix}{name}.npy" for name in outputs}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, value in outputs.items():
            np.save(files[name], values.packed(value).reshape(report.shape_of(prepared.description, name, value)))
    except OSError as error:
        raise ToolError(f"{folder} cannot be written ({error.strerror}); name another folder") from None
    return files


def since_last(identity: str, prepared: PreparedLaunch, outcome: RunOutcome) -> list[str]:
    """What has changed since a run of the same identity, sizes and device. This one is kept for the next."""
    about, time = prepared.description, outcome.milliseconds and statistics.median(outcome.milliseconds)
    if not outcome.is_complete:
        return []
    kind = repr((identity, about.signature.entry, outcome.device.name, about.arguments))
    is_small = sum(value.nbytes for value in outcome.outputs.values()) <= _MAX_KEPT_BYTES
    changes = []
    with contextlib.suppress(OSError, ToolError):  # the cache is a convenience
        folder = cache.entry("runs", hashlib.sha256(kind.encode()).hexdigest()[:16])
        with contextlib.suppress(OSError, ValueError, EOFError):
            before = json.loads((folder / _RECORD).read_bytes())
            changes += (
                [f"time {report.duration(before)} → {report.duration(time)} ({time / before - 1:+.0%})"]
                if time and before
                else []
            )
            changes += _output_changes(outcome.outputs, folder) if is_small else ()
        save(prepared, outcome.outputs if is_small else {}, folder)
        (folder / _RECORD).write_text(json.dumps(time), encoding="utf-8")
    return changes


def _output_changes(outputs: Mapping[str, Array], folder: Path) -> Iterator[str]:
    for name, value in outputs.items():
        before = np.load(folder / f"{name}.npy")
        if (before.size, before.dtype) != (value.size, values.packed(value[:0]).dtype):
            yield f"{name} has another type or length"
        elif (differs := _differing(value, before)).any():
            old, new = (values.numbers(one.ravel()[differs]).astype(float) for one in (before, value))
            with np.errstate(all="ignore"):
                most = np.abs(new - old).max()
            yield f"{count(int(differs.sum()), 'element')} of {name} changed, by up to {most:.3g}"
        else:
            yield f"{name} is the same"
