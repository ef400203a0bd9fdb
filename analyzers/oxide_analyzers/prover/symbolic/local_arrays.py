"""Tell the variables in a function's frame apart. PTX declares the whole frame as one array of bytes."""

import itertools

from oxide_analyzers.ptx.operands import Immediate, Register, Symbol
from oxide_analyzers.ptx.syntax import Instruction, PtxFunction

FRAME_PREFIX = "__local_depot"
ANGLE_TABLE = "__cudart_i2opi"
"""The start of the name of libdevice's table of the bits of 2/π."""
_STACK_POINTERS = ("%SP", "%SPL")


def start_of_variable(instruction: Instruction) -> int | None:
    """Its offset in the frame, if this takes a variable's address. LLVM and NVVM write that `add.u64 r, %SP, 16`."""
    match instruction.operands:
        case (_, Register(name=name), Immediate(value=int(offset))) if name in _STACK_POINTERS:
            return offset if str(instruction.mnemonic) == "add.u64" else None
    return None


def _has_math_library_scratch(function: PtxFunction) -> bool:
    """libdevice's sine and cosine index a table and an array by a float's exponent, which the prover cannot follow."""
    operands = (operand for instruction in function.instructions for operand in instruction.operands)
    return any(isinstance(operand, Symbol) and operand.name.startswith(ANGLE_TABLE) for operand in operands)


def variables_in_frame(function: PtxFunction, frame_size: int) -> dict[int, range]:
    """By its start, the bytes of each: all up to the next one. A frame with libdevice's scratch has none."""
    if _has_math_library_scratch(function):
        return {}
    starts = {start for instruction in function.instructions if (start := start_of_variable(instruction)) is not None}
    edges = sorted({start for start in starts if 0 <= start < frame_size} | {frame_size})
    return {start: range(start, end) for start, end in itertools.pairwise(edges)}
