"""Kernel arguments and outputs as NumPy arrays. An element that is a Rust struct has a structured dtype."""

import math
from functools import cache
from typing import Any

import numpy as np
from numpy.lib import recfunctions

from oxide_analyzers.ptx.datatypes import Array
from oxide_lsp.compile.result import Element

_IRREGULAR_TYPES = {"bool": "bool", "usize": "uint64", "isize": "int64", "char": "uint32"}
_NUMPY_PREFIXES = {"u": "uint", "i": "int", "f": "float"}


@cache
def dtype(element: Element) -> np.dtype[Any]:
    """The dtype with an element's memory layout. A struct that holds just one number counts as that number."""
    formats = [_primitive_dtype(field.type) for field in element.fields]
    if formats[0].itemsize == element.size:
        return formats[0]
    names = [field.name for field in element.fields]
    offsets = [field.offset for field in element.fields]
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": element.size})


def _primitive_dtype(rust_type: str) -> np.dtype[Any]:
    if rust_type in _IRREGULAR_TYPES:
        return np.dtype(_IRREGULAR_TYPES[rust_type])
    return np.dtype(_NUMPY_PREFIXES[rust_type[0]] + rust_type[1:])  # `u32` is `uint32`


def field_views(array: Array) -> list[Array]:
    """A view of each field of an array of structs. An array of numbers is its own only field."""
    if not array.dtype.names:
        return [array]
    return [array[name] for name in array.dtype.names]


def unstructured(array: Array) -> Array:
    """An array of plain numbers, in which the fields of a struct lie along a new last axis."""
    if not array.dtype.names:
        return array
    return np.asarray(recfunctions.structured_to_unstructured(array))  # type: ignore[no-untyped-call,unused-ignore]


def packed(array: Array) -> Array:
    """A copy that a `.npy` file can hold: Rust may reorder a struct's fields in memory, and that format may not."""
    if not array.dtype.names:
        return array
    return array.astype([(name, array.dtype[name]) for name in array.dtype.names])


def unfilled(shape: tuple[int, ...], element_dtype: np.dtype[Any]) -> Array:
    """An array that stands for a large buffer by its shape, and takes no memory."""
    return np.broadcast_to(np.zeros((), element_dtype), shape)


def is_unfilled(array: Array) -> bool:
    return array.size > 1 and not any(array.strides)


def as_bytes(array: Array) -> Array:
    """A flat view of an array's memory."""
    if is_unfilled(array):
        return unfilled((array.nbytes,), np.dtype(np.uint8))
    return array.reshape(-1).view(np.uint8)


def as_list(array: Array) -> list[Any]:
    """A flat array as a list for JSON or TOML. NaN and infinity become strings, and a struct a list of its fields."""
    if array.dtype.names:
        fields = [as_list(field) for field in field_views(array)]
        return [list(element) for element in zip(*fields, strict=True)]
    numbers: list[Any] = array.tolist()
    if np.isfinite(array).all():
        return numbers
    return [number if math.isfinite(number) else str(number) for number in numbers]


def distance(first: Array, second: Array) -> Array:
    """The absolute difference of each pair of numbers, as floats."""
    if first.dtype == second.dtype and first.dtype.itemsize == 8 and first.dtype.kind in "iu":
        # As floats, two large ones that are close would be equal.
        return np.asarray((np.maximum(first, second) - np.minimum(first, second)).view(np.uint64), float)
    with np.errstate(all="ignore"):
        return np.asarray(np.abs(first.astype(float) - second.astype(float)))


def differing(actual: Array, expected: Array, rtol: float = 0, atol: float = 0) -> Array:
    """A flat mask of the elements that differ. NaN equals NaN, and the tolerances apply only to floats."""
    differs = np.zeros(actual.size, bool)
    for actual_field, expected_field in zip(field_views(actual.ravel()), field_views(expected.ravel()), strict=True):
        if np.array_equal(actual_field, expected_field):
            continue
        if actual_field.dtype.kind == "f":
            with np.errstate(all="ignore"):
                differs |= ~np.isclose(actual_field, expected_field, rtol, atol, equal_nan=True)
        else:
            differs |= actual_field != expected_field
    return differs
