"""Which ids a kernel's PTX reads. That tells along which axes its grid and its blocks are meant to extend."""

from collections.abc import Set

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.prover.problem import Extents
from oxide_analyzers.ptx.operands import SpecialRegister, flattened
from oxide_lsp.launch import packing

_BLOCKS_BY_RANK = {0: (1, 1, 1), 1: (256, 1, 1), 2: (16, 16, 1), 3: (8, 8, 4)}


def read_by(ptx: str) -> set[SpecialRegister]:
    """In any function of the module."""
    registers = set()
    for instruction in packing.module_of(ptx).instructions:
        for operand in flattened(instruction.operands):
            if isinstance(operand, SpecialRegister):
                registers.add(operand)
    return registers


def usual_block(registers: Set[SpecialRegister]) -> Dim3:
    """One that people would launch, for the axes of `threadIdx` that are among the registers."""
    ranks = [axis + 1 for axis in range(3) if SpecialRegister("%tid", axis) in registers]
    return _BLOCKS_BY_RANK[max(ranks, default=1 if SpecialRegister("%laneid") in registers else 0)]


def open_along_used_axes(meant: Extents) -> Extents:
    """Any extent along x, and along the other axes on which these extents are not 1."""
    _, y, z = (1 if extent == 1 else None for extent in meant)
    return None, y, z


def any_grid(registers: Set[SpecialRegister]) -> Extents:
    """Any extent along the axes of `blockIdx` that are among the registers, and one block along the others."""
    x, y, z = (None if SpecialRegister("%ctaid", axis) in registers else 1 for axis in range(3))
    return x, y, z
