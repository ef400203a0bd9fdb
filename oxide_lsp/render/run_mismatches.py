"""How an output differs from the expected one, as sentences and as JSON."""

import math
from typing import Any

import numpy as np

from oxide_analyzers.rules.wording import count
from oxide_lsp.launch import mismatch_patterns as patterns
from oxide_lsp.launch.expectations import LargestError, LengthMismatch, OutputMismatch, ValueMismatch, WrongElement
from oxide_lsp.launch.mismatch_patterns import Diagonal, IndexSet, Place, Relation

_DIAGONALS = {
    Diagonal.ON: "on the diagonal",
    Diagonal.ABOVE: "above the diagonal",
    Diagonal.BELOW: "below the diagonal",
    Diagonal.ON_OR_ABOVE: "on or above the diagonal",
    Diagonal.ON_OR_BELOW: "on or below the diagonal",
}


def describe_mismatch(mismatch: OutputMismatch) -> str:
    return "; ".join(clauses(mismatch))


def clauses(mismatch: OutputMismatch) -> list[str]:
    """The first wrong element and the count, any pattern, and the largest errors."""
    if isinstance(mismatch, LengthMismatch):
        return [f"`{mismatch.name}` has {count(mismatch.length, 'element')}, not {mismatch.expected_length}"]
    first = mismatch.first
    sentences = [
        f"`{mismatch.name}[{first.index}]` is {first.value!s}, not {first.expected!s}",
        f"{mismatch.wrong_elements} of {math.prod(mismatch.shape)} differ",
        *pattern_clauses(mismatch),
    ]
    absolute, relative = mismatch.largest_absolute, mismatch.largest_relative
    if absolute and relative and absolute.element.index == relative.element.index:
        errors = f"{absolute.error:.3g} ({relative.error:.3g} relative)"
        sentences.append(f"the largest error is {errors}, at {_located(absolute.element, mismatch)}")
    else:
        for kind, largest in (("absolute", absolute), ("relative", relative)):
            if largest:
                sentences.append(
                    f"the largest {kind} error is {largest.error:.3g}, at {_located(largest.element, mismatch)}"
                )
    if absolute and mismatch.non_finite_elements:
        sentences.append(f"that leaves out {mismatch.non_finite_elements} with a NaN or an infinity")
    elif not absolute and len(mismatch.shape) > 1:
        sentences.append(f"the first is at {describe_position(first.index, mismatch.shape)}")
    return sentences


def _located(element: WrongElement, mismatch: ValueMismatch) -> str:
    position = describe_position(element.index, mismatch.shape)
    if mismatch.wrong_elements == 1:
        return position
    return f"{position} ({element.value!s}, not {element.expected!s})"


def describe_position(index: int, shape: tuple[int, ...]) -> str:
    position = _position(index, shape)
    if len(shape) == 2:
        return f"row {position[0]}, column {position[1]}"
    return f"index {index if len(shape) < 2 else position}"


def _position(index: int, shape: tuple[int, ...]) -> list[int]:
    return [int(coordinate) for coordinate in np.unravel_index(index, shape)]


# Patterns


def pattern_clauses(mismatch: ValueMismatch) -> list[str]:
    sentences = []
    if mismatch.place is not None and not isinstance(mismatch.relation, patterns.Transposed):
        sentences.append(f"they are all {_describe_place(mismatch.place)}")
    if mismatch.relation is not None:
        sentences.append(_describe_relation(mismatch.relation, mismatch))
    return sentences


def _describe_place(place: Place) -> str:
    match place:
        case patterns.InElements():
            return f"in {_describe_indices(place.elements, 'element')}"
        case patterns.InRowsAndColumns():
            axes = ((place.rows, "row"), (place.columns, "column"))
            return "in " + ", and in ".join(_describe_indices(indices, noun) for indices, noun in axes if indices)
        case patterns.OutsideRectangle():
            return f"outside rows {_span(place.rows)} and columns {_span(place.columns)}"
        case Diagonal():
            return _DIAGONALS[place]


def _describe_indices(indices: IndexSet, noun: str) -> str:
    match indices:
        case patterns.Consecutive(span, extent):
            several = noun if len(span) == 1 else f"{len(span)} {noun}s"
            exactly = f"{noun} {span.start}" if len(span) == 1 else f"{noun}s {_span(span)}"
            if span.stop == extent:
                return f"the last {several} (from {span.start})" if len(span) > 1 else f"the last {noun}"
            return f"the first {several}" if span.start == 0 else exactly
        case patterns.Periodic(first, 1, period):
            return f"every {_ordinal(period)} {noun}, from {first}"
        case patterns.Periodic(first, length, period):
            if first + length <= period:
                return f"{noun}s {_span(range(first, first + length))} of every {period}"
            return f"the last {period - first} and the first {first + length - period} of every {period} {noun}s"
        case patterns.Listed():
            return f"{noun}s {', '.join(map(str, indices.indices))}"


def _span(indices: range) -> str:
    return f"{indices.start} to {indices.stop - 1}"


def _ordinal(number: int) -> str:
    is_teen = number % 100 in (11, 12, 13)
    ending = "th" if is_teen else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{ending}"


def _describe_relation(relation: Relation, mismatch: ValueMismatch) -> str:
    match relation:
        case patterns.NeverWritten():
            return f"no thread wrote {'it' if mismatch.wrong_elements == 1 else 'them'}"
        case patterns.Transposed():
            return "it is the transpose of what is expected"
        case patterns.Shifted(distance):
            is_row = len(mismatch.shape) > 1 and abs(distance) == mismatch.shape[-1]
            how_far = "a row" if is_row else count(abs(distance), "element")
            return f"each value comes {how_far} too {'late' if distance > 0 else 'early'}"
        case patterns.AllEqual(value):
            return f"each of them is {value!s}"
        case patterns.Scaled(factor):
            return f"each of them is {factor:.5g} times what is expected"
        case patterns.Offset(excess):
            return f"each of them is too {'large' if excess > 0 else 'small'} by {abs(excess):.5g}"


# JSON


def as_json(mismatch: ValueMismatch) -> dict[str, Any]:
    def largest(error: LargestError | None) -> dict[str, Any] | None:
        if error is None:
            return None
        return {"error": error.error, "at": _position(error.element.index, mismatch.shape)}

    return {
        "wrong": mismatch.wrong_elements,
        "first": _position(mismatch.first.index, mismatch.shape),
        "largest_absolute": largest(mismatch.largest_absolute),
        "largest_relative": largest(mismatch.largest_relative),
        "patterns": pattern_clauses(mismatch),
    }
