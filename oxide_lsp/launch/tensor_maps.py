"""A tensor map as an argument: a buffer, and how TMA sees it.

For a parameter `a`, the argument `a` is the buffer, and `a.type`, `a.shape`, `a.box`, `a.swizzle` and `a.fill` describe
the map. Users write dimensions as NumPy does, with the innermost last. The driver and `TensorMap` have it first.
"""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from oxide_analyzers.emulator.tensor_maps import TENSOR_MAP_BYTES, TensorMap, TensorMapError
from oxide_analyzers.ptx import floats
from oxide_analyzers.ptx.datatypes import Array, DataType
from oxide_lsp.compile.embedded.layouts import number
from oxide_lsp.compile.result import Entry, Kind, Parameter, Part, Signature
from oxide_lsp.errors import ToolError
from oxide_lsp.launch import arguments, arrays, literals

FIELDS = ("type", "shape", "box", "swizzle", "fill")
DATA_FIELD = "data"
"""Another name for the buffer, where the argument is written as one table."""
ELEMENT_TYPES = {
    **{name: DataType(name) for name in ("f16", "bf16", "f32", "f64", "u8", "u16", "u32", "u64")},
    "i32": DataType.S32,
    "i64": DataType.S64,
}
"""By their names in Rust."""

_TYPE_NAME = re.compile(r"\b(?:TmaDescriptor|CUtensorMap(?:_st)?)\b")
_COPY_RANK = re.compile(r"\.tensor\.(\d)d\b")
_DEFAULT_SIDES = {1: 1024, 2: 64, 3: 16, 4: 8, 5: 8}
_DEFAULT_BOX_SIDE = 16
_FILLS = ("zero", "nan")


@dataclass(frozen=True, slots=True)
class TensorArgument:
    part: Part
    """Its buffer, which takes the place of the parameter's own parts."""
    value: Array
    tensor_map: TensorMap
    texts: dict[str, str]
    """Of the buffer and of the map's fields, by their arguments' names."""
    defaults: tuple[str, ...]
    """The names among those that were guessed."""


def can_be_one(parameter: Parameter) -> bool:
    """A kernel takes a map by its address, or whole as a grid constant. C++ has no type for the latter."""
    is_whole = parameter.kind is Kind.AGGREGATE and parameter.size == TENSOR_MAP_BYTES
    return is_whole or parameter.kind is Kind.POINTER


def is_declared_one(parameter: Parameter) -> bool:
    return can_be_one(parameter) and _TYPE_NAME.search(parameter.type) is not None


def parameters_among(signature: Signature, texts: Mapping[str, str]) -> list[Parameter]:
    """Those that are a tensor map by their type, or because the user has given them a box."""
    mapped = []
    for parameter in signature.parameters:
        box = f"{parameter.name}.box"
        has_such_field = any(part.name == box for part in parameter.parts or ())
        if is_declared_one(parameter) or (can_be_one(parameter) and box in texts and not has_such_field):
            mapped.append(parameter)
    return mapped


def with_buffers(signature: Signature, tensors: Mapping[str, TensorArgument]) -> Signature:
    """In which each tensor map has one part, its buffer."""
    parameters = list(signature.parameters)
    for index, parameter in enumerate(parameters):
        if parameter.name in tensors:
            parameters[index] = replace(parameter, parts=(tensors[parameter.name].part,), members=())
    return replace(signature, parameters=tuple(parameters))


def parse(
    entry: Entry,
    name: str,
    texts: Mapping[str, str],
    folder: Path,
    parse_buffer: Callable[[Part, str], Array],
    given_value: Array | None = None,
) -> TensorArgument:
    """`texts` are the arguments of this map alone. `given_value` is a buffer that needs no parsing."""
    fields = {key.removeprefix(name).removeprefix(".") or DATA_FIELD: text.strip() for key, text in texts.items()}
    for field in fields.keys() - {DATA_FIELD, *FIELDS}:
        raise ToolError(f"the tensor map `{name}` has no `{field}`; it has: {', '.join((DATA_FIELD, *FIELDS))}")
    given = _GivenFields(name, fields)

    type_name = given.choice("type", tuple(ELEMENT_TYPES)) or _type_of_file(fields.get(DATA_FIELD, ""), folder)
    guesses = {} if type_name else {"type": "f32"}
    type_name = type_name or "f32"
    part = Part(name, Kind.POINTER, number("u16" if type_name == "bf16" else type_name))
    if given_value is not None:
        value = given_value
        fields[DATA_FIELD] = arguments.describe(part, value)
    else:
        if DATA_FIELD not in fields:
            guesses[DATA_FIELD] = f"cycle:{_spelled(given.extents('shape') or _default_shape(entry, given))}"
        value = _buffer(part, type_name, (fields | guesses)[DATA_FIELD], folder, parse_buffer)

    shape = given.extents("shape") or value.shape
    box = given.extents("box") or tuple(min(extent, _DEFAULT_BOX_SIDE) for extent in shape)
    if "box" not in fields:
        guesses["box"] = _spelled(box)
    tensor_map = TensorMap(
        element=ELEMENT_TYPES[type_name],
        shape=shape[::-1],
        box=box[::-1],
        swizzle=int(given.choice("swizzle", ("0", "32", "64", "128")) or 0),
        strides=_strides(name, shape, value),
        fills_nan=given.choice("fill", _FILLS) == "nan",
    )
    try:
        tensor_map.check()
    except TensorMapError as error:
        described = f"{type_name}, shape {_spelled(shape)}, box {_spelled(box)}"
        raise ToolError(f"the driver would refuse the tensor map `{name}` ({described}): {error}") from None

    all_fields = {DATA_FIELD: "", "type": type_name, "box": "", "swizzle": "0"} | fields | guesses
    all_texts = {_argument_name(name, field): text for field, text in all_fields.items()}
    return TensorArgument(part, value, tensor_map, all_texts, tuple(_argument_name(name, field) for field in guesses))


def _argument_name(name: str, field: str) -> str:
    return name if field == DATA_FIELD else f"{name}.{field}"


@dataclass(frozen=True, slots=True)
class _GivenFields:
    name: str
    texts: Mapping[str, str]

    def choice(self, field: str, choices: tuple[str, ...]) -> str | None:
        text = self.texts.get(field)
        if text is not None and text.lower() not in choices:
            raise ToolError(f"`{self.name}.{field}` cannot be {text!r}; give one of: {', '.join(choices)}")
        return text and text.lower()

    def extents(self, field: str) -> tuple[int, ...] | None:
        if field not in self.texts:
            return None
        try:
            return tuple(literals.indices(re.sub("[x×]", ",", self.texts[field]).rstrip(",)")))
        except ValueError:
            wanted = "give the rows and then the columns, such as 64x32"
            raise ToolError(f"`{self.name}.{field}` cannot be {self.texts[field]!r}; {wanted}") from None


def _spelled(extents: tuple[int, ...]) -> str:
    return "x".join(map(str, extents))


def _default_shape(entry: Entry, given: _GivenFields) -> tuple[int, ...]:
    """With as many dimensions as the box has, or else the kernel's first copy."""
    first_copy = _COPY_RANK.search(entry.ptx)
    box = given.extents("box") or (1,) * (int(first_copy[1]) if first_copy else 2)
    return tuple(max(extent, _DEFAULT_SIDES.get(len(box), 1)) for extent in box)


def _strides(name: str, shape: tuple[int, ...], buffer: Array) -> tuple[int, ...]:
    """A shape within that of its buffer is the buffer's corner, as of padded rows. In any other buffer it is dense."""
    is_corner = len(shape) == buffer.ndim and all(
        part <= whole for part, whole in zip(shape, buffer.shape, strict=True)
    )
    if is_corner:
        return tuple(buffer.itemsize * math.prod(buffer.shape[axis:]) for axis in range(buffer.ndim - 1, 0, -1))
    if math.prod(shape) > buffer.size:
        raise ToolError(f"`{name}` has {buffer.size} elements, too few for the shape {_spelled(shape)}")
    return ()


# The buffer


def _stored_dtype(text: str, folder: Path) -> np.dtype[np.generic] | None:
    """That of an `@file.npy`. What is wrong with the file is said when it is parsed."""
    file = arguments.file_named_by(text, folder)
    try:
        return np.load(file, mmap_mode="r", allow_pickle=False).dtype if file else None
    except (*arguments.BAD_FILE_ERRORS, AttributeError):
        return None


def _type_of_file(text: str, folder: Path) -> str | None:
    dtype = _stored_dtype(text, folder)
    return None if dtype is None else type_of(dtype)


def type_of(dtype: np.dtype[np.generic]) -> str | None:
    name = f"{dtype.kind}{8 * dtype.itemsize}"
    return name if name in ELEMENT_TYPES else None


def _buffer(part: Part, type_name: str, text: str, folder: Path, parse_buffer: Callable[[Part, str], Array]) -> Array:
    """NumPy has no `bf16`, so that is held as its bits. Only a file of `uint16` has those already."""
    if type_name != "bf16" or _stored_dtype(text, folder) == np.uint16:
        return parse_buffer(part, text)
    numbers = parse_buffer(replace(part, element=number("f32")), text)
    if arrays.is_unfilled(numbers):
        return arrays.unfilled(numbers.shape, np.dtype(np.uint16))
    with np.errstate(all="ignore"):
        return floats.encode(floats.rounded(numbers.astype(float), DataType.BF16, "rn"), DataType.BF16)
