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
_MAX_FILLED_ELEMENTS = 2**21
_MAX_UNFILLED_BYTES = 2**39
_MAX_QUOTED = 80
_BUFFER_FORMS = (
    "`[1,2,3]`, `zeros:N`, `ones:N`, `fill:N:VALUE`, `range:N`, `range:A..B`, `cycle:N`, `random:N` or `@file.npy`"
)
# A pattern is written `NAME:SHAPE:OPTION:...`. This is how many options each may have.
_PATTERN_OPTIONS = {"zeros": (0,), "ones": (0,), "fill": (1,), "range": (0,), "cycle": (0,), "random": (0, 1, 2)}
_CYCLE_LENGTH = 100
_RANDOM_INTEGER_LIMIT = 100
_BAD_VALUE_ERRORS = (ValueError, TypeError, OverflowError, OSError, EOFError, RecursionError, MemoryError)
BAD_FILE_ERRORS = (*_BAD_VALUE_ERRORS, tokenize.TokenError)
"""What NumPy may raise for a `.npy` file."""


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


def parse_unfilled(part: Part, text: str, folder: Path) -> Array:
    """Like `parse`, but a long pattern takes no memory and has only its shape. `window` gives its elements."""
    pattern, *words = text.strip().split(":")
    if not part.is_buffer or len(words) - 1 not in _PATTERN_OPTIONS.get(pattern, ()):
        return parse(part, text, folder)
    try:
        _, shape = _parse_extent(pattern, words[0])
        if math.prod(shape) <= _MAX_FILLED_ELEMENTS:
            return parse(part, text, folder)
        if math.prod(shape) * part.element.size > _MAX_UNFILLED_BYTES:
            raise ValueError("no GPU has that much memory")
        return arrays.unfilled(shape, window(part.element, text, range(1)).dtype)
    except _BAD_VALUE_ERRORS as error:
        raise _bad_value(part, text, str(error)) from None


def window(element: Element, text: str, indices: range) -> Array:
    """Some consecutive elements of a pattern such as `random:N`, just as the whole buffer has them."""
    pattern, shape_text, *options = text.strip().split(":")
    start, shape = _parse_extent(pattern, shape_text)
    elements = np.zeros(len(indices), arrays.dtype(element))
    drawn = 0
    for field, view in zip(element.fields, arrays.field_views(elements), strict=True):
        if pattern == "fill":
            view[...] = _convert(literals.array(options[0]), view.dtype)
        elif field.fixed is not None:
            view[...] = field.fixed
        elif pattern == "random":
            view[...] = _random_like(view, _random_bits(options, drawn + indices.start), options[1:])
            drawn += math.prod(shape)
        elif pattern == "range":
            view[...] = np.arange(start + indices.start, start + indices.stop)
        elif pattern == "cycle":
            view[...] = _cycle_like(view, indices.start)
        elif pattern == "ones":
            view[...] = 1
    return elements


def describe(part: Part, value: Array) -> str:
    """What stands for a value that was not given as text. Of an array that is only its shape."""
    if part.variants:
        name, _ = part.variants[int(value)]
        return name
    if value.ndim == 0:
        return str(value[()]).lower()
    return f"<{'x'.join(map(str, value.shape))} elements>"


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
        return as_elements(_load(file), dtype)
    pattern, *words = text.split(":")
    if len(words) - 1 in _PATTERN_OPTIONS.get(pattern, ()):
        return _generate(text, element)
    return as_elements(literals.array(text), dtype)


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


def as_elements(given: Array, dtype: np.dtype[Any]) -> Array:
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


def _generate(text: str, element: Element) -> Array:
    pattern, shape_text, *_ = text.split(":")
    _, shape = _parse_extent(pattern, shape_text)
    if math.prod(shape) * len(element.fields) > _MAX_NUMBERS:
        raise ValueError(f"a buffer may have {_MAX_NUMBERS} numbers at most")
    if min(shape) < 0:
        raise ValueError("its length is negative")
    return window(element, text, range(math.prod(shape))).reshape(shape)


def _parse_extent(pattern: str, text: str) -> tuple[int, tuple[int, ...]]:
    """The number that a range starts at, and the shape, from `64x64` or a range's `A..B`."""
    first, dots, end = text.partition("..")
    if dots and pattern == "range":
        start = int(first)
        return start, (int(end) - start,)
    return 0, tuple(int(extent) for extent in text.split("x"))


def _cycle_like(view: Array, first: int) -> Array:
    period = 2 if view.dtype == bool else _CYCLE_LENGTH
    cycle = (np.arange(first, first + _CYCLE_LENGTH) % period).astype(view.dtype)
    repeated = np.tile(cycle, view.size // _CYCLE_LENGTH + 1)
    return repeated[: view.size]


def _random_bits(options: list[str], skipped: int) -> "np.random.PCG64":
    seed = int(options[0]) if options else 0
    return np.random.PCG64(seed).advance(skipped)


def _random_like(view: Array, generator: "np.random.PCG64", limits: list[str]) -> Array:
    """Made from the generator's raw bits. NumPy promises that only those stay the same, and saved runs rely on it."""
    low: float = 0
    high: float = {"f": 1, "b": 2}.get(view.dtype.kind, _RANDOM_INTEGER_LIMIT)
    if limits:
        low, high = map(float, limits[0].split(".."))
    top_53_bits = generator.random_raw(view.size) >> np.uint64(11)
    fractions = top_53_bits * 2.0**-53
    numbers = low + fractions * (high - low)
    if view.dtype.kind != "f":
        numbers = np.floor(numbers)
    return _convert(numbers, view.dtype)
