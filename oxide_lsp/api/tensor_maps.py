"""A tensor map as an argument from Python."""

import json
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np

from oxide_analyzers.ptx.datatypes import Array
from oxide_lsp.api import buffers
from oxide_lsp.launch import tensor_maps


@dataclass(frozen=True)
class TensorMap:
    """What a `*const TmaDescriptor` or a `CUtensorMap` takes. What the kernel stores through it is filled into `data`.

    Dimensions are in NumPy's order, with the innermost last.
    """

    data: object
    """An array or a tensor."""
    box: Sequence[int]
    """How many elements one copy moves, along each dimension."""
    _: KW_ONLY
    swizzle: Literal[0, 32, 64, 128] = 0
    """In bytes."""
    shape: Sequence[int] | None = None
    """If the tensor is only a corner of `data`, or `data` is flat."""
    type: str | None = None
    """As Rust has it, if the dtype does not tell: `bf16` for bits in a `uint16` array."""
    fill: Literal["zero", "nan"] = "zero"
    """What a load gives outside the tensor."""


def element_of(tensor_map: TensorMap) -> tuple[str, np.dtype[np.generic]]:
    """The name of its elements' type, and the dtype that holds them. A bad one is a `ValueError`."""
    array: Array = buffers.as_array(tensor_map.data)
    is_bfloat = "bfloat16" in str(getattr(tensor_map.data, "dtype", ""))
    name = tensor_map.type or ("bf16" if is_bfloat else tensor_maps.type_of(array.dtype))
    if name is None or name not in tensor_maps.ELEMENT_TYPES:
        raise ValueError(f"got elements of {name or array.dtype}; give one of {', '.join(tensor_maps.ELEMENT_TYPES)}")
    return name, np.dtype("u2" if name == "bf16" else f"{name[0]}{int(name[1:]) // 8}")


def fields_of(tensor_map: TensorMap, type_name: str) -> dict[str, str]:
    """As the command line has them."""
    fields = {"type": type_name, "box": _listed(tensor_map.box), "swizzle": str(tensor_map.swizzle)}
    if tensor_map.shape is not None:
        fields["shape"] = _listed(tensor_map.shape)
    return fields | {"fill": tensor_map.fill}


def _listed(extents: Sequence[int]) -> str:
    return json.dumps(np.atleast_1d(extents).tolist())
