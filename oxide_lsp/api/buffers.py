"""Turn arrays, tensors and lists into the elements of a buffer, and copy what a kernel wrote back into them.

A number that has a dtype is never converted, since a test with `float64` data would then test something else.
A bad value is a `ValueError` here, whose text goes on from "NAME is TYPE, but".
"""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from oxide_analyzers.ptx.datatypes import Array
from oxide_lsp.launch import arguments, arrays


@dataclass(frozen=True, slots=True)
class HostBuffer:
    """What the caller gave for one buffer."""

    elements: Array
    """Contiguous, and with the kernel's layout."""
    memory: Array | None = None
    """The caller's own array, if that is in the host's memory."""
    device_addresses: range = range(0)
    """Those of its bytes, if it is a contiguous tensor on a GPU."""
    fill: Callable[[Array], None] | None = None
    """Copies such elements into the caller's object. None if that cannot be written."""

    def overlaps(self, other: "HostBuffer") -> bool:
        if self.memory is not None and other.memory is not None:
            return bool(np.shares_memory(self.memory, other.memory))
        addresses, others = self.device_addresses, other.device_addresses
        return max(addresses.start, others.start) < min(addresses.stop, others.stop)


def host_buffer(given: object, dtype: np.dtype[Any]) -> HostBuffer:
    if isinstance(given, list | tuple | range):
        return HostBuffer(np.ascontiguousarray(_from_list(given, dtype)))
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(given, torch.Tensor):
        return _from_tensor(torch, given.detach(), dtype)
    memory = as_array(given)
    elements = _as_elements(memory, dtype)
    # An object that makes a new array each time would not see what is written to one.
    is_own_memory = isinstance(given, np.ndarray) or not memory.size or np.may_share_memory(memory, as_array(given))
    can_write = memory.flags.writeable and is_own_memory
    return HostBuffer(elements, memory, fill=partial(_fill_array, memory) if can_write else None)


def as_array(given: Any) -> Array:
    """Without a copy, where the object allows that."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(given, torch.Tensor):
        return _numpy_of(torch, given.detach())
    if isinstance(given, bytes):
        return np.frombuffer(given, np.uint8)
    try:
        has_only_dlpack = hasattr(given, "__dlpack__") and not hasattr(given, "__array__")
        array = np.from_dlpack(given) if has_only_dlpack else np.asarray(given)
    except (TypeError, RuntimeError, BufferError) as error:
        raise ValueError(f"got a `{type(given).__name__}`, which NumPy cannot read ({error})") from None
    if array.dtype.kind in "OUS" or (array.ndim == 0 and not isinstance(given, np.ndarray)):
        raise ValueError(f"got a `{type(given).__name__}` that is no array of numbers")
    return array


def as_numbers(given: Any) -> Array:
    """For a comparison: a number or a list will do too, and `bfloat16` is its value and not its bits."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(given, torch.Tensor):
        tensor = given.detach().cpu()
        return np.asarray((tensor.float() if _is_unknown_to_numpy(torch, tensor) else tensor).numpy())
    array = np.asarray(given) if np.isscalar(given) else as_array(given)
    return array.astype(np.float32) if _is_foreign_float(array.dtype) else array


def _from_list(given: Any, dtype: np.dtype[Any]) -> Array:
    """Python's numbers have no dtype, so they get the kernel's. A struct is a dict, or the list of its numbers."""
    if dtype.names and given and all(isinstance(element, Mapping) for element in given):
        given = [_numbers_of(element, dtype.names) for element in given]
    numbers = np.array(given, object)
    if not all(isinstance(number, int | float | np.number | np.bool_) for number in numbers.flat):
        raise ValueError("got a list that is not made of numbers, in rows of one length")
    if not numbers.size:
        return np.zeros(0, dtype)
    try:
        return arguments.as_elements(numbers, dtype)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"got a list that is not: {error}") from None


def _numbers_of(element: Mapping[str, Any], names: tuple[str, ...]) -> list[object]:
    by_name = dict(_named_numbers("", element))
    if by_name.keys() != set(names):
        raise ValueError(f"an element has the fields {', '.join(names)}, and one in the list has {', '.join(by_name)}")
    return [by_name[name] for name in names]


def _named_numbers(path: str, value: object) -> list[tuple[str, object]]:
    """With names such as `position.x` and `taps[1]`, as the fields of an element have."""
    if isinstance(value, Mapping):
        members = {f"{path}.{key}".lstrip("."): member for key, member in value.items()}
    elif isinstance(value, list | tuple | np.ndarray):
        members = {f"{path}[{index}]": member for index, member in enumerate(value)}
    else:
        return [(path, value)]
    return [pair for name, member in members.items() for pair in _named_numbers(name, member)]


# NumPy


def _as_elements(given: Array, dtype: np.dtype[Any]) -> Array:
    if dtype.names is None:
        if given.dtype != dtype and not _is_held_as_bits(given.dtype, dtype):
            raise ValueError(f"got an array of {given.dtype}; convert it, as with `.astype(np.{dtype})`")
        return np.ascontiguousarray(given).view(dtype)
    fields = _fields_of(given, dtype.names)
    elements = np.zeros(np.shape(fields[0]) or 1, dtype)
    for name, field in zip(dtype.names, fields, strict=True):
        if field.dtype != dtype[name]:
            raise ValueError(f"got {field.dtype} for the field `{name}`, which is {dtype[name]}")
        elements[name] = field
    return elements


def _is_held_as_bits(given: np.dtype[Any], wanted: np.dtype[Any]) -> bool:
    """Kernels take `bfloat16` and 8-bit floats as unsigned integers."""
    return _is_foreign_float(given) and wanted.kind == "u" and given.itemsize == wanted.itemsize


def _is_foreign_float(dtype: np.dtype[Any]) -> bool:
    """One that a library such as ml_dtypes has added to NumPy."""
    return dtype.isbuiltin == 2 and "float" in dtype.name


def _fields_of(given: Array, names: tuple[str, ...]) -> list[Array]:
    """A view of each number of a struct. They are found by name, or else lie along the last axis."""
    if given.dtype.names is None:
        if given.shape[-1:] != (len(names),):
            wanted = f"a structured array, or one whose last axis has the {len(names)} fields {', '.join(names)}"
            raise ValueError(f"got an array of shape {given.shape}; give {wanted}")
        return [given[..., index] for index in range(len(names))]
    by_name = dict(_named_views("", given, given.ndim))
    if by_name.keys() != set(names):
        raise ValueError(f"an element has the fields {', '.join(names)}, and the array has {', '.join(by_name)}")
    return [by_name[name] for name in names]


def _named_views(path: str, view: Array, axes: int) -> list[tuple[str, Array]]:
    """Through nested structs and arrays. Any axis after the first `axes` is inside the element."""
    if view.ndim > axes:
        items = view.reshape(*view.shape[:axes], -1)
        members = {f"{path}[{index}]": items[..., index] for index in range(items.shape[-1])}
    elif view.dtype.names:
        members = {f"{path}.{name}".lstrip("."): view[name] for name in view.dtype.names}
    else:
        return [(path, view)]
    return [pair for name, member in members.items() for pair in _named_views(name, member, axes)]


def _fill_array(memory: Array, elements: Array) -> None:
    if elements.dtype.names is None:
        memory[...] = elements.view(memory.dtype).reshape(memory.shape)
        return
    for target, field in zip(_fields_of(memory, elements.dtype.names), arrays.field_views(elements), strict=True):
        target[...] = field.reshape(target.shape)


# PyTorch. It is never imported here: whoever has a tensor has done that.


def _from_tensor(torch: Any, tensor: Any, dtype: np.dtype[Any]) -> HostBuffer:
    """A tensor on a GPU is copied through the host."""
    on_host = _numpy_of(torch, tensor)

    def fill(elements: Array) -> None:
        filled = on_host.copy()
        _fill_array(filled, elements)
        tensor.copy_(torch.from_numpy(filled).view(tensor.dtype))

    elements = _as_elements(on_host, dtype)
    if tensor.device.type == "cpu":
        return HostBuffer(elements, on_host, fill=fill)
    size = on_host.nbytes if tensor.is_contiguous() else 0
    return HostBuffer(elements, None, range(tensor.data_ptr(), tensor.data_ptr() + size), fill)


def _numpy_of(torch: Any, tensor: Any) -> Array:
    """A float that NumPy lacks becomes its bits."""
    tensor = tensor.cpu()
    if _is_unknown_to_numpy(torch, tensor):
        size = tensor.element_size()
        bits = tensor.view(torch.int16 if size == 2 else torch.int8)
        return np.asarray(bits.numpy()).view(f"u{size}")
    return np.asarray(tensor.numpy())


def _is_unknown_to_numpy(torch: Any, tensor: Any) -> bool:
    return tensor.dtype.is_floating_point and tensor.dtype not in (torch.float16, torch.float32, torch.float64)
