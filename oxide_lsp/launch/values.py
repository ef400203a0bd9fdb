"""Kernel arguments as users write them: `2.5`, `[1,2,3]`, `random:64x64`, `@data.npy`."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import recfunctions

from oxide_analyzers.ptx.datatypes import Array
from oxide_lsp.compile.result import Element, Field, Kind, Part
from oxide_lsp.errors import ToolError

MAX_ELEMENTS = 2**28
FORMS = "`[1,2,3]`, `zeros:N`, `ones:N`, `fill:N:VALUE`, `range:N`, `range:A..B`, `cycle:N`, `random:N` or `@file.npy`"
WIDTH = Element(4, (Field("", "u32"),))
_SPECIAL = {"bool": "bool", "usize": "uint64", "isize": "int64", "char": "uint32"}
_PREFIXES = {"u": "uint", "i": "int", "f": "float"}
_CYCLE = 100
# For each way to fill a buffer, how many words may follow its shape.
_FILLS = {"zeros": (0,), "ones": (0,), "fill": (1,), "range": (0,), "cycle": (0,), "random": (0, 1, 2)}


@cache
def dtype(element: Element) -> np.dtype[Any]:
    """A struct with one number in it is that number."""
    kinds = [np.dtype(_SPECIAL.get(one.type) or _PREFIXES[one.type[0]] + one.type[1:]) for one in element.fields]
    if kinds[0].itemsize == element.size:
        return kinds[0]
    names, offsets = [one.name for one in element.fields], [one.offset for one in element.fields]
    return np.dtype({"names": names, "formats": kinds, "offsets": offsets, "itemsize": element.size})


def columns(value: Array) -> list[Array]:
    """Each field of its elements."""
    return [value[name] for name in value.dtype.names] if value.dtype.names else [value]


def spelled(given: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Arguments from JSON or TOML as text, with the fields of a struct under dotted names."""
    for name, value in given.items():
        if isinstance(value, str) and value.lstrip().startswith("{"):
            try:
                value = json.loads(value)
            except ValueError as error:
                raise ToolError(f'`{name}` is not JSON ({error}); write it as {{"field": 1}}') from None
        if isinstance(value, Mapping):
            yield from spelled(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value if isinstance(value, str) else json.dumps(value, default=str)


def parse(part: Part, text: str, folder: Path) -> Array:
    """An enum's value is the number of its variant. `folder` is where the names of files start from."""
    names, is_scalar = [name for name, _ in part.variants], part.kind is Kind.SCALAR
    if names:
        if text.strip() not in names:
            raise ToolError(f"`{part.name}` cannot be {text[:80]!r}; give one of: {', '.join(names)}")
        return np.array(names.index(text.strip()))
    try:
        value = _read(text.strip(), part.element, folder)
        if (value.ndim == 0) != is_scalar:
            raise ValueError("it is one number" if is_scalar else "it is not one number")
        if value.size < part.count or (part.kind is Kind.AGGREGATE and value.size > part.count):
            raise ValueError(f"it has {part.count} elements")
    except (ValueError, TypeError, OverflowError, OSError, EOFError, RecursionError, MemoryError) as error:
        reason = "it is not a number or a list" if isinstance(error, json.JSONDecodeError) else error
        wanted = f"a `{part.element.fields[0].type}`" if is_scalar else FORMS
        raise ToolError(f"`{part.name}` cannot be {text[:80]!r} ({reason}); give {wanted}") from None
    return value if is_scalar else np.ascontiguousarray(value)


def _read(text: str, element: Element, folder: Path) -> Array:
    kind, (fill, *words) = dtype(element), text.split(":")
    if text.startswith("@"):
        value = np.asarray(np.load(folder / Path(text[1:]).expanduser(), allow_pickle=False))
    elif fill in _FILLS and len(words) - 1 in _FILLS[fill]:
        return _filled(fill, words, element)
    else:
        value = _numbers(text)
    if value.dtype.names:
        return _joined(columns(value), kind)
    return _joined(list(np.moveaxis(value, -1, 0)) if kind.names and value.ndim else [value], kind)


def _numbers(text: str) -> Array:
    """Python's integers are kept, as NumPy would round a mix of large and small ones."""
    special = {"nan": "NaN", "inf": "Infinity"}
    text = re.sub(r'"?(-?)\b(nan|inf)\b"?', lambda match: match[1] * (match[2] == "inf") + special[match[2]], text)
    value = np.array(json.loads(re.sub(r"0x[\da-fA-F]+", lambda match: str(int(match[0], 16)), text)), object)
    if not all(isinstance(number, int | float) for number in value.flat):
        raise ValueError("it is not made of numbers, in rows of one length")
    return value


def _joined(fields: list[Array], kind: np.dtype[Any]) -> Array:
    if len(fields) != len(kind.names or (0,)):
        raise ValueError(f"an element has {len(kind.names or (0,))} fields: {', '.join(kind.names or ())}")
    if not kind.names:
        return _converted(fields[0], kind)
    result = np.zeros(fields[0].shape, kind)
    for name, field in zip(kind.names, fields, strict=True):
        result[name] = _converted(field, kind[name])
    return result


def _converted(value: Array, kind: np.dtype[Any]) -> Array:
    if value.dtype.kind not in "biufO":
        raise ValueError("it is not made of real numbers")
    if kind.kind != "f" and value.size and value.dtype != kind:
        low, high = (0, 1) if kind.kind == "b" else (np.iinfo(kind).min, np.iinfo(kind).max)
        if not (low <= np.min(value) and np.max(value) <= high and np.all(value % 1 == 0)):
            raise ValueError(f"it does not fit {kind}")
    with np.errstate(all="ignore"):
        return value.astype(kind, copy=False)


def _filled(fill: str, words: list[str], element: Element) -> Array:
    first, dots, last = words[0].partition("..")
    start = int(first) if dots and fill == "range" else 0
    shape = (int(last) - start,) if dots and fill == "range" else tuple(map(int, words[0].split("x")))
    if math.prod(shape) * len(element.fields) > MAX_ELEMENTS:
        raise ValueError(f"a buffer may have {MAX_ELEMENTS} numbers at most")
    result = np.zeros(shape, dtype(element))
    chance = np.random.default_rng(int(words[1]) if words[1:] else 0) if fill == "random" else None
    for field, column in zip(element.fields, columns(result), strict=True):
        if field.fixed is not None and fill != "fill":
            column[...] = field.fixed
        elif chance is not None:
            column[...] = _random(chance, words[2:], column)
        elif fill == "range":
            column[...] = np.arange(start, start + result.size).reshape(shape)
        elif fill == "cycle":
            once = (np.arange(_CYCLE) % (2 if column.dtype == bool else _CYCLE)).astype(column.dtype)
            column[...] = np.tile(once, result.size // _CYCLE + 1)[: result.size].reshape(shape)
        elif fill != "zeros":
            column[...] = _converted(_numbers(words[1]), column.dtype) if fill == "fill" else 1
    return result


def _random(chance: "np.random.Generator", limits: list[str], like: Array) -> Array:
    """NumPy promises that only its raw bits stay the same in later versions, and saved runs rely on that."""
    low, high = map(float, limits[0].split("..")) if limits else (0, {"f": 1, "b": 2}.get(like.dtype.kind, _CYCLE))
    fractions = (chance.bit_generator.random_raw(like.size) >> np.uint64(11)).reshape(like.shape) * 2.0**-53
    spread = low + fractions * (high - low)
    return _converted(spread if like.dtype.kind == "f" else np.floor(spread), like.dtype)


def numbers(value: Array) -> Array:
    """With the fields of an element along a last axis."""
    return np.asarray(recfunctions.structured_to_unstructured(value)) if value.dtype.names else value  # type: ignore[no-untyped-call,unused-ignore]


def packed(value: Array) -> Array:
    """A `.npy` file cannot hold fields that are out of order, as Rust's may be."""
    return value.astype([(name, value.dtype[name]) for name in value.dtype.names]) if value.dtype.names else value
