"""Tell the variables in a function's frame apart. PTX declares the whole frame as one array of bytes."""

import itertools

from oxide_analyzers.ptx.operands import Immediate, Register
from oxide_analyzers.ptx.syntax import Instruction, PtxFunction

FRAME_PREFIX = "__local_depot"
_STACK_POINTERS = ("%SP", "%SPL")


def start_of_variable(instruction: Instruction) -> int | None:
    """Its offset in the frame, if this takes a variable's address. LLVM and NVVM write that `add.u64 r, %SP, 16`."""
    match instruction.operands:
        case (_, Register(name=name), Immediate(value=int(offset))) if name in _STACK_POINTERS:
            return offset if str(instruction.mnemonic) == "add.u64" else None
    return None


def variables_in_frame(function: PtxFunction, frame_size: int) -> dict[int, range]:
    """By its start, the bytes that each may have: all up to the next one."""
    starts = {start for instruction in function.instructions if (start := start_of_variable(instruction)) is not None}
    edges = sorted({start for start in starts if 0 <= start < frame_size} | {frame_size})
    return {start: range(start, end) for start, end in itertools.pairwise(edges)}
