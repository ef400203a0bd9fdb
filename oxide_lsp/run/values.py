"""Kernel arguments as users write them: `2.5`, `[1,2,3]`, `zeros:1024`, `@data.npy`."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from oxide_lsp.compile.result import Kind, Parameter
from oxide_lsp.errors import ToolError
from oxide_lsp.run.prepared import Array

MAX_ELEMENTS = 2**28
_SPECIAL = {"bool": "bool", "usize": "uint64", "isize": "int64", "char": "uint32"}
_PREFIXES = {"u": "uint", "i": "int", "f": "float"}
_FILLS: dict[str, Callable[[int], Array]] = {"zeros": np.zeros, "ones": np.ones, "range": np.arange}


def dtype(parameter: Parameter) -> np.dtype[Any]:
    element = parameter.element
    if element is None or element.endswith("128"):
        raise ToolError(
            f"`{parameter.name}` is a `{parameter.type}`, and only numbers, and slices of and pointers to "
            "numbers, can be passed; run this kernel from a host program"
        )
    return np.dtype(_SPECIAL.get(element) or _PREFIXES[element[0]] + element[1:])


def parse(parameter: Parameter, text: str) -> Array:
    kind, is_scalar = dtype(parameter), parameter.kind is Kind.SCALAR
    wanted = f"a `{parameter.element}`" if is_scalar else "`[1,2,3]`, `zeros:N`, `ones:N`, `range:N` or `@file.npy`"
    try:
        value = _read(text.strip(), kind)
        if (value.ndim == 0) != is_scalar:
            raise ValueError(f"its type is `{parameter.type}`")
        with np.errstate(all="ignore"):
            converted = value.astype(kind)
        if kind.kind != "f" and not np.array_equal(converted.astype(value.dtype), value):
            raise ValueError(f"it does not fit `{parameter.element}`")
        if kind.kind == "u" and (value < 0).any():
            raise ValueError(f"it does not fit `{parameter.element}`")
    except (ValueError, TypeError, OverflowError, OSError, EOFError) as error:
        reason = "it is not a number or a list" if isinstance(error, json.JSONDecodeError) else error
        raise ToolError(f"`{parameter.name}` cannot be {text[:80]!r} ({reason}); give {wanted}") from None
    return converted if is_scalar else np.ascontiguousarray(converted)


def _read(text: str, kind: np.dtype[Any]) -> Array:
    if text.startswith("@"):
        return np.asarray(np.load(Path(text[1:]).expanduser(), allow_pickle=False))
    if fill := re.fullmatch(r"(zeros|ones|range):(\d+)", text):
        if int(fill[2]) > MAX_ELEMENTS:
            raise ValueError(f"a buffer may have {MAX_ELEMENTS} elements at most")
        return _FILLS[fill[1]](int(fill[2])).astype(kind)
    value = np.array(json.loads(text))
    if value.dtype.kind not in "biuf":
        raise ValueError("it is not made of numbers")
    return value
