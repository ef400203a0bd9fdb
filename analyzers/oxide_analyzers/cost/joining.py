"""Which accesses to shared memory ptxas joins into one.

Within a basic block, it makes one vector access of neighbouring ones, if it can tell that they are aligned.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from oxide_analyzers.cost.outline import Outline
from oxide_analyzers.ptx import effects
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.ptx.operands import Immediate, Operand, Register, Symbol
from oxide_analyzers.ptx.syntax import Instruction, PtxModule

_WIDEST = 16
_VECTOR_SIZES = (16, 8)
_MIN_JOINED_SIZE = 4


@dataclass(frozen=True, slots=True)
class JoinedAccess:
    shift: int
    """From the instruction's own address to the start of the vector, in bytes."""
    size: int
    """Zero if another instruction makes the access."""


class _LowBits(NamedTuple):
    """A value is `remainder` more than a multiple of `modulus`, which is a power of two."""

    modulus: int
    remainder: int


_UNKNOWN = _LowBits(1, 0)


def _low_bits(modulus: int, remainder: int) -> _LowBits:
    modulus = min(_WIDEST, modulus & -modulus or _WIDEST)
    return _LowBits(modulus, remainder % modulus)


def _sum(a: _LowBits, b: _LowBits) -> _LowBits:
    return _low_bits(min(a.modulus, b.modulus), a.remainder + b.remainder)


def _product(a: _LowBits, b: _LowBits) -> _LowBits:
    unknown_terms = a.modulus * b.modulus | a.modulus * b.remainder | b.modulus * a.remainder
    return _low_bits(unknown_terms, a.remainder * b.remainder)


def _either(a: _LowBits, b: _LowBits) -> _LowBits:
    return _low_bits(a.modulus | b.modulus | abs(a.remainder - b.remainder), a.remainder)


def _masked(a: _LowBits, b: _LowBits) -> _LowBits:
    may_be_set = (a.remainder | -a.modulus) & (b.remainder | -b.modulus)
    return _low_bits(may_be_set & ~(a.remainder & b.remainder), a.remainder & b.remainder)


def _result_bits(instruction: Instruction, sources: list[_LowBits]) -> _LowBits:
    mnemonic = instruction.mnemonic
    if "hi" in mnemonic.flags or any(datatype.is_float for datatype in mnemonic.types):
        return _UNKNOWN
    match mnemonic.opcode, sources, instruction.effect.sources:
        case "mov" | "cvt" | "cvta", [a], _:
            return a
        case "add", [a, b], _:
            return _sum(a, b)
        case "sub", [a, b], _:
            return _sum(a, _LowBits(b.modulus, -b.remainder))
        case "mul", [a, b], _:
            return _product(a, b)
        case "mad", [a, b, c], _:
            return _sum(_product(a, b), c)
        case "shl", [a, _], (_, Immediate(amount)):
            return _product(a, _low_bits(0, 1 << min(amount, _WIDEST)))
        case "and", [a, b], _:
            return _masked(a, b)
        case "or", [a, b], _:
            return _low_bits(min(a.modulus, b.modulus), a.remainder | b.remainder)
        case "xor", [a, b], _:
            return _low_bits(min(a.modulus, b.modulus), a.remainder ^ b.remainder)
        case "selp", [a, b, _], _:
            return _either(a, b)
    return _UNKNOWN


def shared_layout(module: PtxModule) -> dict[str, int]:
    """Where each shared variable starts. The dynamic shared memory is aligned for any vector."""
    offsets = {}
    end = 0
    for variable in module.all_variables:
        if variable.space is StateSpace.SHARED and variable.count:
            offsets[variable.name] = end + -end % variable.align
            end = offsets[variable.name] + variable.size
        elif variable.space is StateSpace.SHARED:
            offsets[variable.name] = 0
    return offsets


class _Addresses:
    """What is known of the addresses in a function before it runs."""

    def __init__(self, outline: Outline, layout: Mapping[str, int], bases: list[Register]) -> None:
        self._outline = outline
        self._layout = layout
        self._bits: dict[Register, _LowBits] = {}
        computing = [outline.instructions[index] for index in sorted(outline.computing(bases))]
        while sum(self._update(instruction) for instruction in computing):
            pass

    def _update(self, instruction: Instruction) -> bool:
        """Whether anything changed. What is known only ever shrinks, so this comes to an end."""
        sources = instruction.effect.sources
        if any(isinstance(source, Register) and self._is_pending(source) for source in sources):
            return False
        bits = _result_bits(instruction, [self.low_bits(source) for source in sources])
        has_changed = False
        for register in instruction.registers_written:
            merged = _either(self._bits.get(register, bits), bits)
            has_changed |= merged != self._bits.get(register)
            self._bits[register] = merged
        return has_changed

    def _is_pending(self, register: Register) -> bool:
        return register not in self._bits and register in self._outline.definitions

    def low_bits(self, operand: Operand) -> _LowBits:
        match operand:
            case Immediate(value):
                return _low_bits(0, value)
            case Symbol(name, offset) if name in self._layout:
                return _low_bits(0, self._layout[name] + offset)
            case Register():
                return self._bits.get(operand, _UNKNOWN)
        return _UNKNOWN

    def base_and_offset(self, access: effects.MemoryOperand) -> tuple[Operand, int]:
        """Constants that were added to the register count as part of the offset."""
        base, offset = access.address.base, access.address.offset
        while isinstance(base, Register) and len(self._outline.definitions.get(base, ())) == 1:
            definition = self._outline.instructions[self._outline.definitions[base][0]]
            match definition.mnemonic.opcode, definition.effect.sources:
                case "add", (earlier, Immediate(constant)) if earlier != base and definition.guard is None:
                    base, offset = earlier, offset + constant
                case _:
                    break
        return base, offset


def _is_plain_shared_access(instruction: Instruction) -> bool:
    effect = instruction.effect
    if not isinstance(effect, (effects.MemoryLoad, effects.MemoryStore)) or instruction.guard is not None:
        return False
    access = effect.access
    return access.space is StateSpace.SHARED and not access.is_strong and access.size >= _MIN_JOINED_SIZE


def joined_accesses(outline: Outline, layout: Mapping[str, int]) -> dict[int, JoinedAccess]:
    """By the index of each instruction that is joined with others."""
    plain = {
        index: each.effect.accesses[0]
        for index, each in enumerate(outline.instructions)
        if _is_plain_shared_access(each)
    }
    bases = [access.address.base for access in plain.values() if isinstance(access.address.base, Register)]
    addresses = _Addresses(outline, layout, bases)
    neighbours: dict[tuple[int, bool, Operand], dict[int, range]] = defaultdict(dict)
    for basic_block in outline.basic_blocks:
        since = basic_block.start
        for index in basic_block:
            instruction = outline.instructions[index]
            if index in plain:
                access = plain[index]
                base, offset = addresses.base_and_offset(access)
                neighbours[since, access.writes, base][index] = range(offset, offset + access.size)
            elif isinstance(instruction.effect, (effects.BlockBarrier, effects.WarpBarrier, effects.Fence)):
                since = index
    joined: dict[int, JoinedAccess] = {}
    for (_, writes, base), spans in neighbours.items():
        joined |= _joined(spans, addresses.low_bits(base), writes)
    return joined


def _joined(spans: Mapping[int, range], base: _LowBits, writes: bool) -> dict[int, JoinedAccess]:
    """`spans` has the bytes of each instruction, counted from one base. A load may take more than is used."""
    joined: dict[int, JoinedAccess] = {}
    for size in (size for size in _VECTOR_SIZES if size <= base.modulus):
        by_vector = defaultdict(list)
        for index, span in spans.items():
            if index not in joined and len(span) < size:
                by_vector[span.start - (span.start + base.remainder) % size].append(index)
        for start, members in by_vector.items():
            used = len({byte for index in members for byte in spans[index]})
            if used == size or (not writes and used > size // 2):
                joined |= dict.fromkeys(members, JoinedAccess(0, 0))
                joined[members[0]] = JoinedAccess(start - spans[members[0]].start, size)
    return joined
