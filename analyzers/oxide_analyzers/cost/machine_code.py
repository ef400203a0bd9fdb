"""Roughly what ptxas makes of each instruction of PTX: how much work it is, and how long its result takes."""

from dataclasses import dataclass, replace

from oxide_analyzers.cost.counters import BANK_BYTES, BANKS, Work
from oxide_analyzers.ptx import async_effects, effects
from oxide_analyzers.ptx.architecture import WARP
from oxide_analyzers.ptx.datatypes import DataType
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.ptx.operands import Immediate
from oxide_analyzers.ptx.syntax import Instruction

_ARITHMETIC_CYCLES = 5
_FLOPS = {"fma": 2, "mad": 2} | dict.fromkeys(("add", "sub", "mul", "div", "rcp", "sqrt", "rsqrt", "ex2", "lg2"), 1)
_SPECIAL_FUNCTIONS = ("rcp", "sqrt", "rsqrt", "ex2", "lg2", "sin", "cos", "tanh", "div")
_BIT_COUNTS = ("popc", "clz", "brev", "bfind")


@dataclass(frozen=True, slots=True)
class MachineCode:
    work: Work
    cycles: float
    """Until its result can be used. For a load, that of shared memory."""
    flops: float = 0
    """In one lane."""
    has_slow_path: bool = False
    """It branches for rare operands, and ptxas moves nothing across that branch."""


_FREE = MachineCode(Work(), 0)
_ACCESS = MachineCode(Work(issued=1), 30)


def _integer(count: float, special: float = 0) -> MachineCode:
    return MachineCode(
        Work(count + special, integer=count, special=special), _ARITHMETIC_CYCLES * count**0.8 + 18 * special
    )


def machine_code_of(instruction: Instruction) -> MachineCode:
    match effect := instruction.effect:
        case effects.MemoryLoad() | effects.MemoryStore() if effect.access.space in (
            StateSpace.PARAM,
            StateSpace.CONST,
        ):
            return MachineCode(Work(issued=0.5), 0)
        case async_effects.MatrixProduct() | async_effects.WarpgroupProduct():
            return _matrix_product(effect)
        case effects.WarpCollective():
            return MachineCode(Work(issued=1, shuffles=1), 26)
        case effects.AddressConversion():
            return _FREE
        case effects.DirectBranch() if instruction.guard is None:
            return MachineCode(Work(issued=0.3), 0)
        case _ if effect.accesses:
            return _ACCESS
        case effects.Arithmetic() | effects.OpaqueResults() if instruction.mnemonic.types:
            return _arithmetic(instruction)
    return MachineCode(Work(issued=1), _ARITHMETIC_CYCLES)


def _matrix_product(effect: async_effects.MatrixProduct | async_effects.WarpgroupProduct) -> MachineCode:
    """Narrower elements are multiplied faster, in proportion."""
    form = effect.form
    flops = 2 * form.m * form.n * form.k / effect.width
    scaled_flops = flops * WARP * form.a_type.bits / 16
    if isinstance(effect, async_effects.MatrixProduct):
        return MachineCode(Work(issued=1, tensor_flops=scaled_flops), 33, flops)
    rows_in_shared = form.n + (0 if effect.a else form.m)
    wavefronts = rows_in_shared * form.k * form.a_type.bits / 8 / (BANKS * BANK_BYTES)
    work = Work(issued=1, warpgroup_flops=scaled_flops, operand_wavefronts=wavefronts * WARP / effect.width)
    return MachineCode(work, form.n / 2, flops)


def _arithmetic(instruction: Instruction) -> MachineCode:
    mnemonic = instruction.mnemonic
    if mnemonic.opcode == "mov":
        return MachineCode(Work(issued=0.15), 0)
    if mnemonic.opcode == "cvt":
        return _conversion(mnemonic.types[0], mnemonic.type)
    if mnemonic.type.is_float:
        flops = _FLOPS.get(mnemonic.opcode, 0) * mnemonic.type.size // mnemonic.type.unpacked.size
        return replace(_float_arithmetic(instruction), flops=flops)
    return _integer_arithmetic(instruction)


def _conversion(result: DataType, source: DataType) -> MachineCode:
    if not (result.is_float or source.is_float):
        return MachineCode(Work(issued=0.2, integer=0.2), 1)
    is_quick = result.is_float and max(result.bits, source.bits) <= DataType.F32.bits and result is not source
    return _integer(1) if is_quick else MachineCode(Work(issued=1, special=1), 18)


def _float_arithmetic(instruction: Instruction) -> MachineCode:
    mnemonic = instruction.mnemonic
    is_special = mnemonic.opcode in _SPECIAL_FUNCTIONS
    is_rounded = is_special and not {"approx", "full"} & set(mnemonic.flags)
    if mnemonic.opcode in ("neg", "abs"):
        return _FREE
    if mnemonic.type is DataType.F64:
        if is_rounded:
            return MachineCode(Work(issued=16, double=8, special=1), 110, has_slow_path=True)
        return MachineCode(Work(issued=1, double=1), 8)
    if is_rounded:
        return MachineCode(Work(issued=10, integer=2, special=1.5), 60, has_slow_path=True)
    if is_special:
        return MachineCode(Work(issued=2.5, special=1), 24)
    if mnemonic.opcode in ("setp", "selp", "min", "max"):
        return _integer(1)
    return MachineCode(Work(issued=1), 4)


def _integer_arithmetic(instruction: Instruction) -> MachineCode:
    mnemonic = instruction.mnemonic
    is_wide = mnemonic.type.bits == 64
    has_constant = isinstance(instruction.operands[-1], Immediate)
    match mnemonic.opcode:
        case "div" | "rem" if has_constant:
            return _integer(10 if is_wide else 4)
        case "div" | "rem":
            return _integer(60, special=3) if is_wide else _integer(14, special=2)
        case opcode if opcode in _BIT_COUNTS:
            return _integer(0.5, special=1 + is_wide)
        case "mul" | "mad":
            count = 1 if not is_wide else 6 if "hi" in mnemonic.flags else 3
            return MachineCode(Work(issued=count, integer=count / 2), _ARITHMETIC_CYCLES * count**0.8)
        case "shl" if has_constant:  # it is mostly folded into an addition
            return _integer(0.6 if is_wide else 0.5)
        case _ if mnemonic.type is DataType.PRED:
            return _integer(0.4)
        case "min" | "max" if is_wide:
            return _integer(4)
    return _integer(1.8 if is_wide else 0.9)
