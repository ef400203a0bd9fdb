"""PTX's scalar types, and the NumPy arrays that hold a value of one for each thread."""

import re
from enum import StrEnum, auto
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@cache
def type_bytes(name: str) -> int:
    """The size of a type such as `u32` or `f16x2`. One with no width, such as `pred`, takes a byte."""
    match = re.fullmatch(r"[a-z]+(?P<bits>\d+)(?P<is_packed>x2)?", name)
    if match is None:
        return 1
    size = int(match["bits"]) // 8
    return 2 * size if match["is_packed"] else size


class DataType(StrEnum):
    PRED = auto()
    B8 = auto()
    B16 = auto()
    B32 = auto()
    B64 = auto()
    B128 = auto()
    U8 = auto()
    U16 = auto()
    U32 = auto()
    U64 = auto()
    S8 = auto()
    S16 = auto()
    S32 = auto()
    S64 = auto()
    F16 = auto()
    BF16 = auto()
    F32 = auto()
    F64 = auto()
    F16X2 = auto()
    BF16X2 = auto()

    @cached_property
    def size(self) -> int:
        """In bytes."""
        return type_bytes(self.value)

    @cached_property
    def bits(self) -> int:
        return 1 if self is DataType.PRED else 8 * self.size

    @cached_property
    def is_float(self) -> bool:
        return self.startswith(("f", "bf"))

    @cached_property
    def is_integer(self) -> bool:
        """Untyped bits count as unsigned integers."""
        return self is not DataType.PRED and not self.is_float

    @cached_property
    def is_signed(self) -> bool:
        return self.startswith("s")

    @cached_property
    def unpacked(self) -> "DataType":
        """`f16` for `f16x2`. Any other type is itself."""
        return DataType(self.removesuffix("x2"))

    @property
    def has_dtype(self) -> bool:
        """Whether NumPy has an integer that is wide enough."""
        return self is not DataType.B128

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """What holds its values in an array. A float is held as its bits."""
        if self is DataType.PRED:
            return np.dtype(bool)
        return np.dtype(f"i{self.size}" if self.is_signed else f"u{self.size}")

    def resized(self, bits: int) -> "DataType":
        """The integer of the same signedness with that many bits."""
        return DataType(f"s{bits}" if self.is_signed else f"u{bits}")
