"""Read the matrix that a descriptor of `wgmma` names in shared memory."""

from dataclasses import dataclass

import numpy as np

from oxide_analyzers.emulator.address_space import WINDOWS
from oxide_analyzers.emulator.device import EmulatedDevice
from oxide_analyzers.emulator.events import ExecutionStep
from oxide_analyzers.emulator.shared_layout import DESCRIPTOR_REACH
from oxide_analyzers.emulator.tensor_maps import CHUNK_BYTES, swizzled
from oxide_analyzers.ptx.architecture import WARP
from oxide_analyzers.ptx.async_effects import WarpgroupProduct
from oxide_analyzers.ptx.datatypes import Array, DataType
from oxide_analyzers.ptx.effects import MemoryOperand
from oxide_analyzers.ptx.fragments import TILE_ROWS, WARPGROUP
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.ptx.operands import Address

_SWIZZLES = (0, 128, 64, 32)


@dataclass(frozen=True, slots=True)
class MatrixDescriptor:
    """All but the base offset are in bytes."""

    start: int
    leading_offset: int
    stride_offset: int
    base_offset: int
    """The row of 128 bytes at which the swizzle's pattern starts."""
    swizzle: int

    @staticmethod
    def of(bits: int) -> "MatrixDescriptor":
        start, leading, stride = ((bits >> shift) * CHUNK_BYTES % DESCRIPTOR_REACH for shift in (0, 16, 32))
        return MatrixDescriptor(start, leading, stride, bits >> 49 & 7, _SWIZZLES[bits >> 62])

    def chunk_addresses(self, row_count: int, row_bytes: int, is_transposed: bool) -> Array:
        """Of each chunk of 16 bytes, row by row. A row runs along K, or across it if the matrix is transposed."""
        rows = np.arange(row_count)[:, None]
        width = self.swizzle or CHUNK_BYTES
        columns, in_column = np.divmod(np.arange(0, row_bytes, CHUNK_BYTES), width)
        next_rows, next_column = self.stride_offset, self.leading_offset
        if is_transposed and not self.swizzle:
            next_rows, next_column = next_column, next_rows
        offsets = rows // TILE_ROWS * next_rows + rows % TILE_ROWS * width + columns * next_column + in_column
        return swizzled((self.start + offsets) % DESCRIPTOR_REACH, self.swizzle, self.base_offset)


def load(device: EmulatedDevice, step: ExecutionStep, effect: WarpgroupProduct, is_a: bool) -> Array:
    """For each warpgroup, A or B as rows of words that run along K.

    Each warp's first lane is taken to read its own rows of A, and the warpgroup's first all of B.
    """
    form = effect.form
    descriptor = effect.a_descriptor if is_a else effect.b_descriptor
    assert descriptor is not None
    shape = (form.m if is_a else form.n, form.k)
    is_transposed = effect.transposes_a if is_a else effect.transposes_b
    row_count, row_length = shape[::-1] if is_transposed else shape
    leaders = step.lanes[::WARPGROUP]
    distinct, which = np.unique(step.frame.read_each(descriptor, DataType.U64, leaders), return_inverse=True)
    row_bytes = row_length * form.a_type.bits // 8
    tables = [
        MatrixDescriptor.of(bits).chunk_addresses(row_count, row_bytes, is_transposed) for bits in distinct.tolist()
    ]
    chunks = np.stack(tables)[which]
    if is_transposed:
        chunks = chunks.swapaxes(1, 2)  # so that they are in the order of M or N, and so of the lanes

    readers = step.lanes[::WARP] if is_a else leaders
    reading = ExecutionStep(step.instruction, step.frame, np.repeat(readers, chunks.size // len(readers)))
    access = MemoryOperand(
        address=Address(descriptor), space=StateSpace.SHARED, type=DataType.B32, count=4, reads=True, is_async=True
    )
    addresses = chunks.ravel().astype(np.uint64) + np.uint64(WINDOWS[StateSpace.SHARED])
    words = np.stack(device.memory.load(reading, access, addresses), axis=1)
    if is_transposed:  # only elements of 16 bits can be
        halves = words.view(np.uint16).reshape(len(leaders), -1, shape[1], TILE_ROWS)
        words = np.ascontiguousarray(halves.swapaxes(2, 3)).view(np.uint32)
    return words.reshape(len(leaders), shape[0], -1)
