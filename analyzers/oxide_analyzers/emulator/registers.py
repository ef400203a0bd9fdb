"""Where the registers of one call are kept. Each holds 64 bits: for every lane of the batch, or once for them all."""

from collections.abc import Sequence

import numpy as np

from oxide_analyzers.ptx.datatypes import Array, DataType

_NEVER_WRITTEN = np.zeros(1, np.uint64)


class Registers:
    def __init__(self, lane_count: int, values: dict[str, Array] | None = None) -> None:
        self.lane_count = lane_count
        self.values = values or {}
        """By name."""

    def read(self, name: str, datatype: DataType, lanes: Array) -> Array:
        return select_lanes(self.values.get(name, _NEVER_WRITTEN), datatype, lanes)

    def write(self, name: str, lanes: Array, values: Array) -> None:
        """A signed value fills the 64 bits with its sign."""
        if len(lanes) == self.lane_count:
            self.values[name] = values.astype(np.uint64)
            return
        held = self.values.get(name, _NEVER_WRITTEN)
        if len(held) != self.lane_count:
            held = self.values[name] = np.full(self.lane_count, held[0])
        held[lanes] = values.astype(np.uint64)


def select_lanes(values: Array, datatype: DataType, lanes: Array) -> Array:
    """`values` has one for each lane of the batch, or one for all."""
    if len(values) > 1 and len(lanes) != len(values):
        values = values[lanes]
    return values.astype(datatype.dtype, copy=False)


def join_parts(parts: Sequence[Array], datatype: DataType) -> Array:
    """The value of an operand such as `{a, b}`, whose lowest part comes first."""
    if len(parts) == 1:
        return parts[0].astype(datatype.dtype, copy=False)
    part_bytes = datatype.size // len(parts)
    packed = np.zeros(1, datatype.dtype)
    for position, part in enumerate(parts):
        bits = part.astype(f"u{part_bytes}", copy=False).astype(datatype.dtype)
        packed = packed | bits << datatype.dtype.type(8 * part_bytes * position)
    return packed


def split_parts(packed: Array, count: int) -> list[Array]:
    """The opposite of `join_parts`."""
    if count == 1:
        return [packed]
    part_bytes = packed.dtype.itemsize // count
    shifted = (packed >> packed.dtype.type(8 * part_bytes * position) for position in range(count))
    return [part.astype(f"u{part_bytes}") for part in shifted]
