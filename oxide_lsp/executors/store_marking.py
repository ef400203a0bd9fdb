"""A copy of a kernel that also marks each address in its buffers that it writes.

The values that a GPU leaves cannot tell which elements were written, because a store may change nothing.
"""

import re
from dataclasses import dataclass

from oxide_analyzers.ptx import async_effects, effects
from oxide_analyzers.ptx.effects import MemoryOperand
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.ptx.operands import Operand, Symbol
from oxide_analyzers.ptx.syntax import PtxModule

SETTINGS = "oxide_watch"
"""A constant that the host fills with three u64s: where the buffers start, their size together, and the marks."""

_LARGEST_GRAIN = 16


@dataclass(frozen=True, slots=True)
class MarkedKernel:
    ptx: str
    grain: int
    """The bytes that one mark stands for."""


def with_marks(ptx: str, module: PtxModule) -> MarkedKernel | None:
    """`module` is the parsed PTX. None if it may write global memory in a way that cannot be marked."""
    writes = []
    for instruction in sorted(module.instructions, key=lambda instruction: instruction.start):
        effect = instruction.effect
        if isinstance(effect, effects.UnknownEffect) and effect.may_write_global:
            return None
        if isinstance(effect, async_effects.BulkCopy) and effect.writes_global:
            return None
        if isinstance(effect, async_effects.FragmentAccess) and _may_write_buffer(effect.access):
            return None
        writes += [(instruction, access) for access in effect.accesses if _may_write_buffer(access)]
    grain = min([_LARGEST_GRAIN, *(access.size for _, access in writes)])

    pieces = []
    copied = 0
    for instruction, access in writes:
        pieces += [ptx[copied : instruction.start], _marking(access, instruction.guard, grain)]
        copied = instruction.start
    marked = "".join([*pieces, ptx[copied:]])
    declaration = f".visible .const .align 8 .b64 {SETTINGS}[3];"
    return MarkedKernel(re.sub(r"(?m)^\.address_size.*", rf"\g<0>\n{declaration}", marked, count=1), grain)


def _may_write_buffer(access: MemoryOperand) -> bool:
    """A variable that is addressed by its name is no buffer."""
    may_be_global = access.space in (StateSpace.GLOBAL, None)
    return access.writes and may_be_global and not isinstance(access.address.base, Symbol)


def _marking(access: MemoryOperand, guard: Operand | None, grain: int) -> str:
    """PTX, on one line, that sets the marks of a write if its address is among the buffers."""
    test = "setp.lt.u64 %oxide_is_inside, %oxide_offset, %oxide_setting"
    if guard is not None:
        test = f"setp.lt.and.u64 %oxide_is_inside, %oxide_offset, %oxide_setting, {guard}"
    statements = [
        ".reg .b64 %oxide_offset, %oxide_setting",
        ".reg .pred %oxide_is_inside",
        f"add.s64 %oxide_offset, {access.address.base}, {access.address.offset}",
        f"ld.const.u64 %oxide_setting, [{SETTINGS}]",
        "sub.s64 %oxide_offset, %oxide_offset, %oxide_setting",
        f"ld.const.u64 %oxide_setting, [{SETTINGS}+8]",
        test,
        f"shr.u64 %oxide_offset, %oxide_offset, {grain.bit_length() - 1}",
        f"ld.const.u64 %oxide_setting, [{SETTINGS}+16]",
        "add.s64 %oxide_offset, %oxide_offset, %oxide_setting",
    ]
    statements += [f"@%oxide_is_inside st.global.u8 [%oxide_offset+{mark}], 1" for mark in range(access.size // grain)]
    return f"{{ {'; '.join(statements)}; }} "
