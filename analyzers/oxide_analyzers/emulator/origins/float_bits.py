"""What the bits of a register or an immediate are as a float."""

import numpy as np

from oxide_analyzers.ptx import floats
from oxide_analyzers.ptx.datatypes import Array, DataType
from oxide_analyzers.ptx.operands import Immediate, Operand

_FLOAT_OF_SIZE = {4: DataType.F32, 8: DataType.F64}


def numbers_in(bits: Array, datatype: DataType) -> Array:
    """As doubles. Of a pair of halves it is the one that is further from finite."""
    if datatype.unpacked is datatype:
        return floats.decode(bits, datatype)
    low = floats.decode(bits.astype(np.uint16), datatype.unpacked)
    high = floats.decode((bits >> 16).astype(np.uint16), datatype.unpacked)
    return np.where(np.isnan(high) | (np.isinf(high) & np.isfinite(low)), high, low)


def as_float_type(datatype: DataType) -> DataType | None:
    """The float that untyped bits may be. Sixteen of them could be either of two."""
    return datatype if datatype.is_float else _FLOAT_OF_SIZE.get(datatype.size)


def constant_in(operand: Operand, datatype: DataType) -> float | None:
    """The value of an immediate whose bits are those of a NaN or an infinity."""
    float_type = as_float_type(datatype)
    if not isinstance(operand, Immediate) or float_type is None:
        return None
    bits = np.array([operand.bits(datatype)], np.uint64).astype(float_type.dtype)
    number = float(numbers_in(bits, float_type)[0])
    return None if np.isfinite(number) else number
