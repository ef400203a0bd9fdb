"""Parse kernel arguments as users write them: `2.5`, `[1,2,3]`, `random:64x64`, `@data.npy`.

Inside this module a bad value is a `ValueError` that holds only the reason. `parse` adds the name and the cure.
"""

import json
import math
import tokenize
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy_format

from oxide_analyzers.ptx.datatypes import Array
from oxide_lsp.compile.result import Element, Kind, Part
from oxide_lsp.errors import ToolError
from oxide_lsp.launch import arrays, literals

_MAX_NUMBERS = 2**28
_MAX_QUOTED = 80
_BUFFER_FORMS = (
    "`[1,2,3]`, `zeros:N`, `ones:N`, `fill:N:VALUE`, `range:N`, `range:A..B`, `cycle:N`, `random:N` or `@file.npy`"
)
# A pattern is written `NAME:SHAPE:OPTION:...`. This is how many options each may have.
_PATTERN_OPTIONS = {"zeros": (0,), "ones": (0,), "fill": (1,), "range": (0,), "cycle": (0,), "random": (0, 1, 2)}
_CYCLE_LENGTH = 100
_RANDOM_INTEGER_LIMIT = 100
_BAD_VALUE_ERRORS = (ValueError, TypeError, OverflowError, OSError, EOFError, RecursionError, MemoryError)


def flatten(arguments: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    """Turns arguments from JSON or TOML into text. The fields of a struct get dotted names, as `config.scale`."""
    texts = {}
    for name, value in arguments.items():
        if isinstance(value, str) and value.lstrip().startswith("{"):
            value = _parse_struct(name, value)
        if isinstance(value, Mapping):
            texts.update(flatten(value, f"{prefix}{name}."))
        elif isinstance(value, str):
            texts[prefix + name] = value
        else:
            texts[prefix + name] = json.dumps(value, default=str)
    return texts


def _parse_struct(name: str, text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise ToolError(f'`{name}` is not JSON ({error}); write it as {{"field": 1}}') from None


def file_named_by(text: str, folder: Path) -> Path | None:
    """The file of an `@file.npy` argument, whose relative path starts from `folder`. None for other arguments."""
    if not text.startswith("@"):
        return None
    return folder / Path(text[1:]).expanduser()


def parse(part: Part, text: str, folder: Path) -> Array:
    """The value of one argument. A scalar is an array with no dimensions, and an enum is the index of its variant."""
    if part.variants:
        return _parse_variant(part, text)
    try:
        value = _read(text.strip(), part.element, folder)
        _check_shape(part, value)
    except _BAD_VALUE_ERRORS as error:
        raise _bad_value(part, text, str(error)) from None
    return value if part.kind is Kind.SCALAR else np.ascontiguousarray(value)


def _parse_variant(part: Part, text: str) -> Array:
    names = [name for name, _ in part.variants]
    if text.strip() not in names:
        raise ToolError(f"`{part.name}` cannot be {text[:_MAX_QUOTED]!r}; give one of: {', '.join(names)}")
    return np.array(names.index(text.strip()))


def _bad_value(part: Part, text: str, reason: str) -> ToolError:
    wanted = f"a `{part.element.fields[0].type}`" if part.kind is Kind.SCALAR else _BUFFER_FORMS
    return ToolError(f"`{part.name}` cannot be {text[:_MAX_QUOTED]!r} ({reason}); give {wanted}")


def _check_shape(part: Part, value: Array) -> None:
    if part.kind is Kind.SCALAR and value.ndim > 0:
        raise ValueError("it is one number")
    if part.kind is not Kind.SCALAR and value.ndim == 0:
        raise ValueError("it is not one number")
    is_too_long = part.kind is Kind.AGGREGATE and value.size > part.count
    if value.size < part.count or is_too_long:
        raise ValueError(f"it has {part.count} elements")


def _read(text: str, element: Element, folder: Path) -> Array:
    dtype = arrays.dtype(element)
    if file := file_named_by(text, folder):
        return _as_elements(_load(file), dtype)
    pattern, *words = text.split(":")
    if len(words) - 1 in _PATTERN_OPTIONS.get(pattern, ()):
        return _generate(pattern, words[0], words[1:], element)
    return _as_elements(literals.array(text), dtype)


def _load(file: Path) -> Array:
    with file.open("rb") as stream:
        if stream.read(len(npy_format.MAGIC_PREFIX)) != npy_format.MAGIC_PREFIX:
            raise ValueError("it is not a `.npy` file; `numpy.save` writes one")
        stream.seek(0)
        try:
            return np.asarray(np.load(stream, allow_pickle=False))
        except (ValueError, EOFError, tokenize.TokenError):
            raise ValueError("it is cut short, or holds Python objects and not numbers") from None


# Numbers and lists


def _as_elements(given: Array, dtype: np.dtype[Any]) -> Array:
    """Converts to the elements' dtype. The fields of a struct may be given by name, or along the last axis."""
    if dtype.names and given.ndim and not given.dtype.names:
        fields = list(np.moveaxis(given, -1, 0))
    else:
        fields = arrays.field_views(given)

    names = dtype.names or ()
    field_count = len(names) or 1
    if len(fields) != field_count:
        raise ValueError(f"an element has {field_count} fields: {', '.join(names)}")
    if not names:
        return _convert(fields[0], dtype)
    elements = np.zeros(fields[0].shape, dtype)
    for name, field in zip(names, fields, strict=True):
        elements[name] = _convert(field, dtype[name])
    return elements


def _convert(numbers: Array, dtype: np.dtype[Any]) -> Array:
    """Floats are rounded to a float dtype. An integer or `bool` dtype must hold each number exactly."""
    if numbers.dtype.kind not in "biufO":
        raise ValueError("it is not made of real numbers")
    if dtype.kind != "f" and numbers.size and numbers.dtype != dtype and not _fits_exactly(numbers, dtype):
        raise ValueError(f"it does not fit {dtype}")
    with np.errstate(all="ignore"):
        return numbers.astype(dtype, copy=False)


def _fits_exactly(numbers: Array, dtype: np.dtype[Any]) -> bool:
    lowest, highest = 0, 1
    if dtype.kind != "b":
        limits = np.iinfo(dtype)
        lowest, highest = limits.min, limits.max
    return bool(lowest <= np.min(numbers) and np.max(numbers) <= highest and np.all(numbers % 1 == 0))


# Patterns


def _generate(pattern: str, shape_text: str, options: list[str], element: Element) -> Array:
    start, shape = _parse_extent(pattern, shape_text)
    if math.prod(shape) * len(element.fields) > _MAX_NUMBERS:
        raise ValueError(f"a buffer may have {_MAX_NUMBERS} numbers at most")
    buffer = np.zeros(shape, arrays.dtype(element))
    generator = _random_generator(options) if pattern == "random" else None
    for field, view in zip(element.fields, arrays.field_views(buffer), strict=True):
        if pattern == "fill":
            view[...] = _convert(literals.array(options[0]), view.dtype)
        elif field.fixed is not None:
            view[...] = field.fixed
        elif generator is not None:
            view[...] = _random_like(view, generator, options[1:])
        elif pattern == "range":
            view[...] = np.arange(start, start + view.size).reshape(shape)
        elif pattern == "cycle":
            view[...] = _cycle_like(view)
        elif pattern == "ones":
            view[...] = 1
    return buffer


def _parse_extent(pattern: str, text: str) -> tuple[int, tuple[int, ...]]:
    """The number that a range starts at, and the shape, from `64x64` or a range's `A..B`."""
    first, dots, end = text.partition("..")
    if dots and pattern == "range":
        start = int(first)
        return start, (int(end) - start,)
    return 0, tuple(int(extent) for extent in text.split("x"))


def _cycle_like(view: Array) -> Array:
    period = 2 if view.dtype == bool else _CYCLE_LENGTH
    cycle = (np.arange(_CYCLE_LENGTH) % period).astype(view.dtype)
    repeated = np.tile(cycle, view.size // _CYCLE_LENGTH + 1)
    return repeated[: view.size].reshape(view.shape)


def _random_generator(options: list[str]) -> "np.random.Generator":
    seed = int(options[0]) if options else 0
    return np.random.default_rng(seed)


def _random_like(view: Array, generator: "np.random.Generator", limits: list[str]) -> Array:
    """Made from the generator's raw bits. NumPy promises that only those stay the same, and saved runs rely on it."""
    low: float = 0
    high: float = {"f": 1, "b": 2}.get(view.dtype.kind, _RANDOM_INTEGER_LIMIT)
    if limits:
        low, high = map(float, limits[0].split(".."))
    top_53_bits = generator.bit_generator.random_raw(view.size) >> np.uint64(11)
    fractions = top_53_bits.reshape(view.shape) * 2.0**-53
    numbers = low + fractions * (high - low)
    if view.dtype.kind != "f":
        numbers = np.floor(numbers)
    return _convert(numbers, view.dtype)
