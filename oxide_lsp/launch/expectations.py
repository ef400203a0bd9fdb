"""Compare the outputs of a run with those that are expected, and measure how they differ."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from oxide_analyzers.ptx.datatypes import Array
from oxide_lsp.errors import ToolError
from oxide_lsp.launch import arguments, arrays, mismatch_patterns
from oxide_lsp.launch.mismatch_patterns import Comparison, Place, Relation
from oxide_lsp.launch.prepared import PreparedLaunch
from oxide_lsp.workspace.runs import SavedRun


@dataclass(frozen=True, slots=True)
class LengthMismatch:
    name: str
    length: int
    expected_length: int


@dataclass(frozen=True, slots=True)
class WrongElement:
    index: int
    """A flat one."""
    value: np.generic
    expected: np.generic


@dataclass(frozen=True, slots=True)
class LargestError:
    error: float
    element: WrongElement


@dataclass(frozen=True, slots=True)
class ValueMismatch:
    name: str
    shape: tuple[int, ...]
    wrong_elements: int
    first: WrongElement
    largest_absolute: LargestError | None
    """Among the wrong elements that are finite and should be. None if there is no such element."""
    largest_relative: LargestError | None
    """The same, among those that should not be zero."""
    non_finite_elements: int
    """The wrong elements that those two leave out, because one side is a NaN or an infinity."""
    place: Place | None
    relation: Relation | None
    errors: Array = field(compare=False, repr=False)
    """The absolute error of each wrong element, and zero for the others. It has the output's shape."""


OutputMismatch = LengthMismatch | ValueMismatch


def mismatches(
    saved: SavedRun, launch: PreparedLaunch, outputs: Mapping[str, Array], unwritten: Mapping[str, Array]
) -> list[OutputMismatch]:
    """One for each buffer that is not as expected. A buffer that the kernel left alone still has its input."""
    buffers = {part.name: part for part in launch.description.buffers}
    wrong: list[OutputMismatch] = []
    for name, text in arguments.flatten(saved.expect).items():
        if name not in buffers:
            raise ToolError(f"`{name}` is not a buffer of `{saved.kernel}`; expect one of: {', '.join(buffers)}")
        expected = arguments.parse(buffers[name], text, saved.folder)
        actual = outputs.get(name, launch.values[name])
        if actual.size != expected.size:
            wrong.append(LengthMismatch(name, actual.size, expected.size))
            continue
        shape = launch.description.shape_of(name, actual)
        if len(shape) < 2:
            shape = expected.shape
        mismatch = compare(name, actual.reshape(shape), expected, saved.rtol, saved.atol, unwritten.get(name))
        if mismatch is not None:
            wrong.append(mismatch)
    return wrong


def compare(
    name: str, actual: Array, expected: Array, rtol: float, atol: float, is_unwritten: Array | None = None
) -> ValueMismatch | None:
    """Of two arrays of one size. None if they agree."""
    expected = expected.reshape(actual.shape)
    is_wrong = arrays.differing(actual, expected, rtol, atol).reshape(actual.shape)
    indices = np.flatnonzero(is_wrong)
    if not len(indices):
        return None
    absolute, relative = _errors(actual[is_wrong], expected[is_wrong])
    errors = np.zeros(actual.shape)
    errors[is_wrong] = absolute

    def element(position: int) -> WrongElement:
        index = int(indices[position])
        return WrongElement(index, actual.flat[index], expected.flat[index])

    def largest(numbers: Array) -> LargestError | None:
        is_finite = np.isfinite(numbers)
        position = int(np.where(is_finite, numbers, -1).argmax())
        return LargestError(float(numbers[position]), element(position)) if is_finite.any() else None

    return ValueMismatch(
        name=name,
        shape=actual.shape,
        wrong_elements=len(indices),
        first=element(0),
        largest_absolute=largest(absolute),
        largest_relative=largest(relative),
        non_finite_elements=int(np.count_nonzero(~np.isfinite(absolute))),
        place=mismatch_patterns.place_of(is_wrong),
        relation=mismatch_patterns.relation_of(Comparison(actual, expected, is_wrong, rtol, atol), is_unwritten),
        errors=errors,
    )


def _errors(actual: Array, expected: Array) -> tuple[Array, Array]:
    """The absolute and the relative error of each element. Those of a struct are the largest of its fields'."""
    absolute = np.zeros(actual.shape)
    relative = np.zeros(actual.shape)
    for actual_field, expected_field in zip(arrays.field_views(actual), arrays.field_views(expected), strict=True):
        distances = np.where(
            arrays.differing(actual_field, expected_field), arrays.distance(actual_field, expected_field), 0
        )
        with np.errstate(all="ignore"):
            shares = np.where(distances == 0, 0, distances / np.abs(expected_field.astype(float)))
        absolute = np.maximum(absolute, distances)
        relative = np.maximum(relative, shares)
    return absolute, relative
