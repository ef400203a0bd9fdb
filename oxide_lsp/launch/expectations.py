"""Compare the outputs of a run with those that a saved run expects."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from oxide_analyzers.ptx.datatypes import Array
from oxide_lsp.errors import ToolError
from oxide_lsp.launch import arguments, arrays
from oxide_lsp.launch.prepared import PreparedLaunch
from oxide_lsp.workspace.runs import SavedRun


@dataclass(frozen=True, slots=True)
class LengthMismatch:
    name: str
    length: int
    expected_length: int


@dataclass(frozen=True, slots=True)
class ValueMismatch:
    name: str
    length: int
    wrong_elements: int
    first_index: int
    first_value: np.generic
    first_expected: np.generic


OutputMismatch = LengthMismatch | ValueMismatch


def mismatches(saved: SavedRun, launch: PreparedLaunch, outputs: Mapping[str, Array]) -> list[OutputMismatch]:
    """One for each buffer that is not as expected. A buffer that the kernel left alone still has its input."""
    buffers = {part.name: part for part in launch.description.buffers}
    wrong: list[OutputMismatch] = []
    for name, text in arguments.flatten(saved.expect).items():
        if name not in buffers:
            raise ToolError(f"`{name}` is not a buffer of `{saved.kernel}`; expect one of: {', '.join(buffers)}")
        expected = arguments.parse(buffers[name], text, saved.folder).ravel()
        actual = outputs.get(name, launch.values[name]).ravel()
        if actual.size != expected.size:
            wrong.append(LengthMismatch(name, actual.size, expected.size))
            continue
        differs = arrays.differing(actual, expected, saved.rtol, saved.atol)
        if differs.any():
            first = int(differs.argmax())
            wrong.append(ValueMismatch(name, actual.size, int(differs.sum()), first, actual[first], expected[first]))
    return wrong
