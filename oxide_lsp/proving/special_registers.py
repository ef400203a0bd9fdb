"""Which ids a kernel's PTX reads. That tells along which axes its grid and its blocks are meant to extend."""

from collections.abc import Set

from oxide_analyzers.prover.problem import Extents
from oxide_analyzers.ptx.operands import SpecialRegister, flattened
from oxide_lsp.launch import packing


def read_by(ptx: str) -> set[SpecialRegister]:
    """In any function of the module."""
    registers = set()
    for instruction in packing.module_of(ptx).instructions:
        for operand in flattened(instruction.operands):
            if isinstance(operand, SpecialRegister):
                registers.add(operand)
    return registers


def thread_axes(registers: Set[SpecialRegister]) -> list[int]:
    """The axes of `threadIdx` that are among the registers."""
    return [axis for axis in range(3) if SpecialRegister("%tid", axis) in registers]


def any_grid(registers: Set[SpecialRegister]) -> Extents:
    """Any extent along the axes of `blockIdx` that are among the registers, and one block along the others."""
    x, y, z = (None if SpecialRegister("%ctaid", axis) in registers else 1 for axis in range(3))
    return x, y, z
