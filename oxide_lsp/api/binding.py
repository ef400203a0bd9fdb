"""Match the Python values of a call with a kernel's parameters. Whatever does not fit is a `TypeError`."""

import dataclasses
import enum
import itertools
import numbers
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from oxide_analyzers.ptx.datatypes import Array
from oxide_analyzers.rules.wording import count
from oxide_lsp.api import buffers, tensor_maps
from oxide_lsp.api.buffers import HostBuffer
from oxide_lsp.api.tensor_maps import TensorMap
from oxide_lsp.compile.result import Kind, Parameter, Part, Signature
from oxide_lsp.launch import arguments, arrays
from oxide_lsp.launch.prepared import constant_parts_of, parts_of
from oxide_lsp.launch.tensor_maps import can_be_one, is_declared_one


def by_name(
    kernel: str, names: Sequence[str], positional: Sequence[object], named: Mapping[str, object]
) -> dict[str, object]:
    """One value for each parameter, as Python itself would assign them."""
    takes = f"`{kernel}` takes {count(len(names), 'argument')} ({', '.join(names)})"
    if len(positional) > len(names):
        raise TypeError(f"{takes}, but got {len(positional) + len(named)}")
    given = dict(zip(names, positional, strict=False))
    for name, value in named.items():
        if name not in names:
            raise TypeError(f"{takes}, and none is called `{name}`")
        if name in given:
            raise TypeError(f"`{kernel}` got two values for `{name}`")
        given[name] = value
    if missing := [name for name in names if name not in given]:
        raise TypeError(f"{takes}, but got {len(given)}: nothing for {', '.join(missing)}")
    return given


class BoundArguments:
    """The value of each part of a launch, and the caller's objects behind its buffers."""

    def __init__(self, kernel: str, signature: Signature, given: Mapping[str, object], constants: Mapping[str, object]):
        """`given` has a value for each parameter. `constants` may have some that this kernel does not read."""
        self._kernel = kernel
        self._parts = {part.name: part for part in (*parts_of(signature), *constant_parts_of(signature))}
        self.values: dict[str, Array] = {}
        self.buffers: dict[str, HostBuffer] = {}
        self.texts: dict[str, str] = {}
        """The fields of its tensor maps."""
        for parameter in signature.parameters:
            value = given[parameter.name]
            if is_declared_one(parameter) or (can_be_one(parameter) and isinstance(value, TensorMap)):
                self._bind_tensor_map(parameter.name, value)
            elif parameter.parts:
                self._bind(parameter.name, value, parameter)
        for constant in signature.constants:
            if constant.name in constants and constant.name not in given and constant.parts:
                self._bind(constant.name, constants[constant.name], constant)
        self._refuse_aliases([name for name, part in self._parts.items() if part.is_output])

    def _bind(self, name: str, value: object, parameter: Parameter) -> None:
        part = self._parts.get(name)
        try:
            if part is None:
                self._bind_fields(name, value, parameter)
            elif part.variants:
                self._bind_variant(part, value, parameter)
            elif part.kind is Kind.SCALAR:
                self.values[name] = _scalar(value, arrays.dtype(part.element))
            else:
                self._bind_array(part, value)
        except ValueError as error:
            wanted = _type_of(part) if part else "a struct"
            if name == parameter.name and (part is None or part.variants or part.element.fields[1:]):
                wanted = f"`{parameter.type}`"
            raise TypeError(f"`{name}` of `{self._kernel}` is {wanted}, but {error}") from None

    def _bind_tensor_map(self, name: str, value: object) -> None:
        try:
            if not isinstance(value, TensorMap):
                raise ValueError(f"got a `{type(value).__name__}`; give `oxide_lsp.TensorMap(array, box)`")
            type_name, dtype = tensor_maps.element_of(value)
            self.buffers[name] = buffers.host_buffer(value.data, dtype)
        except ValueError as error:
            raise TypeError(f"`{name}` of `{self._kernel}` is a tensor map, but {error}") from None
        self.values[name] = self.buffers[name].elements
        self.texts |= {f"{name}.{field}": text for field, text in tensor_maps.fields_of(value, type_name).items()}

    def _field_names(self, name: str) -> list[str]:
        inner = [other.removeprefix(f"{name}.") for other in self._parts if other.startswith(f"{name}.")]
        return list(dict.fromkeys(path.partition(".")[0] for path in inner))

    def _bind_fields(self, name: str, value: object, parameter: Parameter) -> None:
        wanted = self._field_names(name)
        fields = _fields_of(value, wanted)
        if fields.keys() != set(wanted):
            raise ValueError(f"got the fields {', '.join(fields) or 'none'}, and it has {', '.join(wanted)}")
        for field, field_value in fields.items():
            self._bind(f"{name}.{field}", field_value, parameter)

    def _bind_variant(self, part: Part, value: object, parameter: Parameter) -> None:
        names = [name for name, _ in part.variants]
        variant, contents = _variant_of(value, names)
        self.values[part.name] = np.array(names.index(variant))
        inner = f"{part.name}.{variant}"
        field_names = self._field_names(inner)
        if field_names == ["0"] and contents is not None:
            self._bind(f"{inner}.0", contents, parameter)
        elif field_names and contents is None:
            raise ValueError(f"got `{variant}` without its fields; give {{{variant!r}: ...}}")
        elif contents is not None:
            self._bind(inner, contents, parameter)

    def _bind_array(self, part: Part, value: object) -> None:
        is_one_struct = part.count == 1 and isinstance(value, Mapping)
        buffer = buffers.host_buffer([value] if is_one_struct else value, arrays.dtype(part.element))
        elements = buffer.elements
        is_too_long = part.kind is Kind.AGGREGATE and elements.size > part.count
        if elements.size < part.count or is_too_long:
            raise ValueError(f"got {count(elements.size, 'element')}, and it has {part.count}")
        if part.kind is Kind.MATRIX and elements.ndim < 2:
            raise ValueError("got a flat array; reshape it, so that its last axis is a row")
        if part.is_output and part.kind is not Kind.POINTER and buffer.fill is None:
            raise ValueError(f"got a `{type(value).__name__}` that cannot be filled in place; give a writable array")
        self.values[part.name] = elements
        if part.is_buffer:
            self.buffers[part.name] = buffer

    def _refuse_aliases(self, written: Collection[str]) -> None:
        """Each buffer is copied to the device, so a kernel would not see through one what it wrote to the other."""
        for (name, buffer), (other_name, other) in itertools.combinations(self.buffers.items(), 2):
            if (name in written or other_name in written) and buffer.overlaps(other):
                raise TypeError(f"`{name}` and `{other_name}` of `{self._kernel}` share memory; pass a copy for one")

    def fill(self, outputs: Mapping[str, Array]) -> None:
        """Copies what the kernel wrote into the caller's objects. If one cannot take that, none is changed."""
        self._refuse_aliases(outputs)
        changed = {}
        for name, output in outputs.items():
            buffer = self.buffers[name]
            if np.array_equal(arrays.as_bytes(output), arrays.as_bytes(buffer.elements)):
                continue
            if buffer.fill is None:
                raise TypeError(f"`{self._kernel}` wrote to `{name}`, which cannot be filled; give a writable array")
            changed[name] = buffer.fill
        for name, fill in changed.items():
            fill(outputs[name])


def _type_of(part: Part) -> str:
    if part.variants:
        return "an enum"
    element = "structs" if part.element.fields[1:] else f"`{part.element.fields[0].type}`"
    if part.kind is Kind.SCALAR:
        return element
    return f"a buffer of {element}" if part.is_buffer else f"an array of {element}"


def _scalar(value: Any, dtype: np.dtype[Any]) -> Array:
    """Any number will do for a float. An integer must be one, and fit."""
    if getattr(value, "ndim", None) == 0:  # a NumPy scalar, or an array or a tensor with no axes
        value = value.item()
    if isinstance(value, str) and len(value) == 1 and dtype == np.uint32:  # a `char`
        value = ord(value)
    if not isinstance(value, numbers.Real if dtype.kind == "f" else numbers.Integral):
        shown = repr(value) if isinstance(value, numbers.Number | str | None) else f"a `{type(value).__name__}`"
        raise ValueError(f"got {shown}")
    try:
        return arguments.as_elements(np.array(value, object), dtype)
    except (ValueError, OverflowError):
        raise ValueError(f"got {value}, which does not fit") from None


def _fields_of(value: Any, names: Sequence[str]) -> dict[str, object]:
    """A struct is a dict, a dataclass or a named tuple. A tuple, or a struct like one, may be a tuple too."""
    if isinstance(value, Mapping):
        return {str(name): field for name, field in value.items()}
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    are_positions = all(name.isdigit() for name in names)
    if are_positions and isinstance(value, tuple | list):
        return {str(position): field for position, field in enumerate(value)}
    if are_positions and len(names) == 1:  # a newtype
        return {names[0]: value}
    if hasattr(value, "_asdict"):
        return dict(value._asdict())
    raise ValueError(f"got a `{type(value).__name__}`; give a dict with {', '.join(names)}")


def _variant_of(value: object, names: Sequence[str]) -> tuple[str, object]:
    """The variant's name, and what it holds or None. An `Option` is `None` or its contents."""
    if isinstance(value, enum.Enum):
        value = value.name
    if isinstance(value, str) and value in names:
        return value, None
    if isinstance(value, Mapping) and len(value) == 1 and next(iter(value)) in names:
        ((name, contents),) = value.items()
        return name, contents
    if set(names) == {"None", "Some"}:
        return "None" if value is None else "Some", value
    raise ValueError(f"got {value!r}; give one of {', '.join(map(repr, names))}")
