"""The instance of a generic kernel that a call means."""

import contextlib
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.syntax import nodes
from oxide_lsp.api import buffers
from oxide_lsp.engine.instances import Generics

# `T` in `T`, `&[T]`, `&mut [T; 4]`, `*const T` or `DisjointSlice<T, Index2D>`.
_ELEMENT = re.compile(r"(?:[\w:]*DisjointSlice\s*<(?:\s*'\w+\s*,)?|[&*\[\s]|'\w+|mut\b|const\b)*(\w+)\s*(?:[\];,>]|$)")


def spelled(argument: Any) -> str:
    """A generic argument as Rust writes it, from its text, a number or a NumPy type."""
    if isinstance(argument, bool | np.bool_):
        return str(argument).lower()
    if isinstance(argument, str | int | np.integer):
        return str(argument)
    is_numpy_type = isinstance(argument, type) and issubclass(argument, np.generic)
    if (is_numpy_type or isinstance(argument, np.dtype)) and (name := _rust_type(np.dtype(argument))):
        return name
    raise TypeError(f"{argument!r} is no generic argument; give Rust's text, an integer, or a type such as np.float32")


def inferred(kernel: Kernel, given: Mapping[str, object]) -> Generics | None:
    """Each type parameter from the dtype of the first argument that holds it. None if that leaves any open."""
    types: dict[str, str] = {}
    for name, parameter in zip(kernel.parameter_names, kernel.parameters, strict=True):
        element = _ELEMENT.match(nodes.text(nodes.field(parameter, "type")))
        rust_type = _rust_type_in(given[name])
        if element and rust_type:
            types.setdefault(element[1], rust_type)
    names = [
        nodes.text(parameter).partition(":")[0].strip() for parameter in nodes.generic_parameters(kernel.item.node)
    ]
    if not all(name in types for name in names):
        return None
    return tuple(types[name] for name in names)


def _rust_type_in(value: object) -> str | None:
    """Python's own numbers have no dtype, nor has a list of them."""
    if isinstance(value, np.generic):
        return _rust_type(value.dtype)
    if not isinstance(value, list | tuple | range):
        with contextlib.suppress(ValueError):
            return _rust_type(buffers.as_array(value).dtype)
    return None


def _rust_type(dtype: np.dtype[Any]) -> str | None:
    if dtype.kind == "b":
        return "bool"
    return f"{dtype.kind}{8 * dtype.itemsize}" if dtype.kind in "iuf" else None
