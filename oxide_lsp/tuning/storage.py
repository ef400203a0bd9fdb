"""A sweep as a folder, which `oxide-lsp tune --prepare` writes, and which a machine with a GPU and no Rust can time.

Each variant that was not rejected has a prepared launch in a subfolder. Only the first of those holds buffers, and only
those that came from files: one such as `random:N` is made again, so the folder is small enough to carry.
"""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import cattrs
import numpy as np

from oxide_lsp.errors import ToolError
from oxide_lsp.launch import arguments, storage, validation
from oxide_lsp.launch.prepared import PreparedLaunch
from oxide_lsp.tuning.problems import counterparts
from oxide_lsp.tuning.results import TuningResult
from oxide_lsp.tuning.sweep import Tolerance

_FORMAT_VERSION = 1
_SWEEP_FILE = "sweep.json"


@dataclass(frozen=True, slots=True)
class PreparedSweep:
    result: TuningResult
    """With the proofs, and with estimates for times."""
    tolerance: Tolerance
    launches: Mapping[int, PreparedLaunch]
    """By the place of their variants in the result."""


def save(sweep: PreparedSweep, folder: Path) -> None:
    launches = sorted(sweep.launches.items())
    buffer_texts = _buffer_texts(launches[0][1]) if launches else {}
    stored = {
        "version": _FORMAT_VERSION,
        "result": cattrs.unstructure(sweep.result),
        "tolerance": cattrs.unstructure(sweep.tolerance),
        "buffer_texts": buffer_texts,
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _SWEEP_FILE).unlink(missing_ok=True)  # an earlier sweep's proofs must not stand beside these launches
        for position, (index, launch) in enumerate(launches):
            left_out = [part.name for part in launch.description.buffers] if position else buffer_texts
            storage.save(_without_buffers(launch, left_out), _folder_of(folder, index))
        (folder / _SWEEP_FILE).write_text(json.dumps(stored), encoding="utf-8")
    except OSError as error:
        raise ToolError(f"{folder} cannot be written ({error.strerror}); name another folder") from None


def load(folder: Path) -> PreparedSweep:
    try:
        stored = json.loads((folder / _SWEEP_FILE).read_bytes())
        if stored["version"] != _FORMAT_VERSION:
            raise ToolError(f"{folder} was prepared by a later oxide-lsp; upgrade this one")
        result = cattrs.structure(stored["result"], TuningResult)
        tolerance = cattrs.structure(stored["tolerance"], Tolerance)
        buffer_texts = cattrs.structure(stored["buffer_texts"], dict[str, str])
    except (OSError, ValueError, LookupError, TypeError, cattrs.BaseValidationError) as error:
        raise ToolError(
            f"{folder} is not a prepared sweep ({error}); make one with `oxide-lsp tune --prepare`"
        ) from None
    launches: dict[int, PreparedLaunch] = {}
    for index, variant in enumerate(result.variants):
        if variant.rejection is None:
            launch = storage.load(_folder_of(folder, index))
            first = next(iter(launches.values()), None)
            launches[index] = _with_buffers_of(first, launch) if first else _with_buffers_made(launch, buffer_texts)
            validation.validate(launches[index])
    return PreparedSweep(result, tolerance, launches)


def _folder_of(folder: Path, index: int) -> Path:
    return folder / f"variant-{index + 1}"


def _buffer_texts(launch: PreparedLaunch) -> dict[str, str]:
    """Of the buffers that can be made again from their text."""
    texts = {}
    for part in launch.description.buffers:
        text = launch.description.arguments[part.name]
        if text != arguments.describe(part, launch.values[part.name]):
            texts[part.name] = text
    return texts


def _without_buffers(launch: PreparedLaunch, names: Collection[str]) -> PreparedLaunch:
    emptied = {name: np.empty(0, launch.values[name].dtype) for name in names}
    return replace(launch, values=launch.values | emptied)


def _with_buffers_made(launch: PreparedLaunch, texts: Mapping[str, str]) -> PreparedLaunch:
    parts = [part for part in launch.description.buffers if part.name in texts]
    made = {part.name: arguments.parse(part, texts[part.name], Path()) for part in parts}
    return replace(launch, values=launch.values | made)


def _with_buffers_of(first: PreparedLaunch, launch: PreparedLaunch) -> PreparedLaunch:
    sources = counterparts(launch.description.parts, first.description.parts)
    buffers = {part.name: first.values[sources[part.name]] for part in launch.description.buffers}
    return replace(launch, values=launch.values | buffers)
