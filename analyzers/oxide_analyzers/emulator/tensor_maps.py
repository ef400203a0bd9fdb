"""Tensor maps: how TMA sees a buffer as a tensor, and where the elements of a box are.

The driver's 128 bytes are opaque. Ours start with the tensor's address, so that a kernel may copy them about.
"""

import math
import struct
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oxide_analyzers.ptx.datatypes import Array, DataType

TENSOR_MAP_BYTES = 128
MAX_RANK = 5
SWIZZLES = (0, 32, 64, 128)
ELEMENT_TYPES = tuple(map(DataType, ("u8", "u16", "u32", "s32", "u64", "s64", "f16", "f32", "f64", "bf16")))
"""In the order of the driver's `CUtensorMapDataType`."""
CHUNK_BYTES = 16
"""Bulk copies and swizzles move no less."""
_MAX_BOX = 256
_SIGNATURE = b"TMAP"
_ENCODING = struct.Struct(f"<Q4sBBB?{MAX_RANK}Q{MAX_RANK}Q{MAX_RANK}H")


class TensorMapError(ValueError):
    """The driver would refuse this tensor map. The message says why."""


class BoxPieces(NamedTuple):
    """Some boxes, cut into pieces of one size. Both arrays have a row for each box, in the order of its pieces."""

    offsets: Array
    """In bytes, from the start of the tensor."""
    is_inside: Array
    size: int


@dataclass(frozen=True)
class TensorMap:
    """What `cuTensorMapEncodeTiled` takes. As there, the innermost dimension comes first."""

    element: DataType
    shape: tuple[int, ...]
    box: tuple[int, ...]
    """How many elements one copy moves, along each dimension."""
    swizzle: int = 0
    """In bytes, or 0 for none."""
    strides: tuple[int, ...] = ()
    """In bytes, of each dimension but the innermost. Without them the tensor is dense."""
    fills_nan: bool = False
    """Whether a load gives NaN outside the tensor, and not zero."""

    @property
    def all_strides(self) -> tuple[int, ...]:
        """In bytes, of every dimension."""
        dense = (self.element.size * math.prod(self.shape[:axis]) for axis in range(1, len(self.shape)))
        return (self.element.size, *(self.strides or dense))

    @property
    def tensor_bytes(self) -> int:
        """How long its buffer must be."""
        last = sum((length - 1) * stride for length, stride in zip(self.shape, self.all_strides, strict=True))
        return last + self.element.size

    @property
    def row_bytes(self) -> int:
        """Of the box."""
        return self.box[0] * self.element.size

    @property
    def box_bytes(self) -> int:
        """What an mbarrier is told of for one load, however much of the box is outside the tensor."""
        return math.prod(self.box) * self.element.size

    def check(self) -> None:
        """Raises `TensorMapError` where the driver would refuse it."""
        rank = len(self.shape)
        if self.element not in ELEMENT_TYPES:
            raise TensorMapError(f"its elements are {self.element}, and must be one of {', '.join(ELEMENT_TYPES)}")
        if not 1 <= rank <= MAX_RANK or not all(1 <= length <= 2**32 for length in self.shape):
            raise TensorMapError(f"its shape must have 1 to {MAX_RANK} dimensions, each of 1 to 2^32 elements")
        if len(self.box) != rank or not all(1 <= length <= _MAX_BOX for length in self.box):
            raise TensorMapError(f"its box must have as many dimensions as its shape, each of 1 to {_MAX_BOX} elements")
        if len(self.all_strides) != rank:
            raise TensorMapError("it must have a stride for each dimension but the innermost")
        for stride in self.all_strides[1:]:
            if stride % CHUNK_BYTES or not 0 <= stride < 2**40:
                raise TensorMapError(f"its rows are {stride} bytes apart, which must be a multiple of {CHUNK_BYTES}")
        if self.row_bytes % CHUNK_BYTES:
            raise TensorMapError(f"a row of its box is {self.row_bytes} bytes, and must be a multiple of {CHUNK_BYTES}")
        if self.swizzle not in SWIZZLES:
            raise TensorMapError("its swizzle must be 0, 32, 64 or 128 bytes")
        if 0 < self.swizzle < self.row_bytes:
            raise TensorMapError(
                f"a row of its box is {self.row_bytes} bytes, wider than its swizzle of {self.swizzle}"
            )
        if self.fills_nan and not self.element.is_float:
            raise TensorMapError("only a tensor of floats can be filled with NaN")

    def encoded(self) -> bytes:
        """Its bytes on the emulator, with zeros where the address goes."""
        rank = len(self.shape)
        unused = (0,) * (MAX_RANK - rank)
        header = (0, _SIGNATURE, rank, ELEMENT_TYPES.index(self.element), self.swizzle, self.fills_nan)
        encoded = _ENCODING.pack(*header, *self.shape, *unused, *self.all_strides, *unused, *self.box, *unused)
        return encoded.ljust(TENSOR_MAP_BYTES, b"\0")

    def pieces(self, corners: Array, is_stored: bool) -> BoxPieces:
        """`corners` has a row for each box, with the coordinates of its first element.

        An H100 stores whole chunks, so it overwrites what follows a row that ends inside one.
        """
        width = self.shape[0] * self.element.size
        if is_stored:
            width += -width % CHUNK_BYTES
        size = math.gcd(DataType.B32.size, width)
        across = corners[:, :1] * self.element.size + np.arange(0, self.row_bytes, size)
        offsets = across
        is_inside = (across >= 0) & (across < width)
        for axis in range(1, len(self.shape)):
            indices = (corners[:, axis, None] + np.arange(self.box[axis]))[:, :, None]
            is_in_range = (indices >= 0) & (indices < self.shape[axis])
            offsets = (indices * self.all_strides[axis] + offsets[:, None, :]).reshape(len(corners), -1)
            is_inside = (is_in_range & is_inside[:, None, :]).reshape(len(corners), -1)
        return BoxPieces(offsets, is_inside, size)

    def shared_offsets(self) -> Array:
        """Of each word of a box in shared memory, before the swizzle. A row takes at least the swizzle's width."""
        rows = np.arange(math.prod(self.box[1:]))[:, None]
        offsets = rows * max(self.swizzle, self.row_bytes) + np.arange(0, self.row_bytes, DataType.B32.size)
        return np.asarray(offsets.ravel())


def decoded(data: bytes) -> tuple[TensorMap, int] | None:
    """A tensor map and its tensor's address. None if the emulator did not make these bytes."""
    address, signature, rank, element, swizzle, fills_nan, *numbers = _ENCODING.unpack_from(data)
    if signature != _SIGNATURE:
        return None
    shape, strides, box = (tuple(numbers[start : start + rank]) for start in range(0, 3 * MAX_RANK, MAX_RANK))
    return TensorMap(ELEMENT_TYPES[element], shape, box, swizzle, strides[1:], fills_nan), address


def swizzled(addresses: Array, swizzle: int, first_row: int = 0) -> Array:
    """Where bytes of shared memory go under a swizzle: the number of a row of 128 bytes permutes its chunks."""
    if swizzle == 0:
        return addresses
    rows = (addresses >> 7) - first_row
    return np.asarray(addresses ^ rows % (swizzle // CHUNK_BYTES) * CHUNK_BYTES)
