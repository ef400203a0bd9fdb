"""The prover's meaning of each integer instruction, against the emulator's."""

import random

import numpy as np
import pytest

from oxide_analyzers.prover.smt.arithmetic import modulo
from oxide_analyzers.prover.smt.expressions import Taint, VariableRole, constant, subexpressions, variable
from oxide_analyzers.prover.smt.ranges import IntRange
from oxide_analyzers.prover.symbolic.integer_instructions import compute
from oxide_analyzers.prover.symbolic.machine_integers import U32, WrappingModel
from oxide_analyzers.ptx import instruction_table
from oxide_analyzers.ptx.datatypes import DataType
from oxide_analyzers.ptx.modifiers import parse_mnemonic
from tests.analyzers.prover.evaluation import UninterpretedError, evaluate

INTEGERS = [f"{sign}{bits}" for sign in "su" for bits in (16, 32, 64)]
TYPES_OF_OPCODES = {
    "add sub mul.lo mul.hi mad.lo div rem shr min max": INTEGERS,
    "mul.wide mad.wide": ["s16", "u16", "s32", "u32"],
    "mul24.lo mad24.lo bfe": ["s32", "u32"],
    "neg abs": ["s16", "s32", "s64"],
    "and or xor not shl selp": ["b16", "b32", "b64"],
    "and or xor not": ["pred"],
    "setp.eq setp.ne setp.lt setp.le setp.gt setp.ge setp.lt.and setp.eq.or": INTEGERS,
    "cvt.s16 cvt.s32 cvt.s64 cvt.u16 cvt.u32 cvt.u64": INTEGERS,
    "bfi": ["b32", "b64"],
}
NAMES = [
    f"{opcode}.{datatype}"
    for opcodes, datatypes in TYPES_OF_OPCODES.items()
    for opcode in opcodes.split()
    for datatype in datatypes
]


def random_operand(rng, datatype, values):
    """A constant, or a multiple of a variable with a range of its own. A register may hold more than its width."""
    bits = datatype.bits
    edges = [0, 1, 2, 3, 7, 8, 31, 32, 255, -1, -2, 2 ** (bits - 1), 2 ** (bits - 1) - 1, rng.getrandbits(bits)]
    low, value, high = (0, rng.randrange(2), 1) if datatype is DataType.PRED else sorted(rng.choices(edges, k=3))
    if rng.random() < 0.3:
        return constant(value)
    unknown = variable(VariableRole.UNIFORM, IntRange(low, high))
    values[unknown] = value
    if datatype is DataType.PRED or rng.random() < 0.6:
        return unknown
    return unknown * rng.choice([2, 3, -1, 2**16]) + rng.choice(edges)


def emulated(formula, numbers):
    typed_numbers = zip(numbers, formula.source_types, strict=True)
    lanes = [np.array([number % 2**64], np.uint64).astype(datatype.dtype) for number, datatype in typed_numbers]
    with np.errstate(all="ignore"):
        return int(formula.compute(*lanes)[0])


def result_of(name, *operands, wrapping=None):
    mnemonic = parse_mnemonic(name)
    return compute(wrapping or WrappingModel(), mnemonic, instruction_table.formula_of(mnemonic), operands)


def test_each_row_gives_what_the_emulator_does():
    rng = random.Random(7)
    for name in NAMES:
        mnemonic = parse_mnemonic(name)
        formula = instruction_table.formula_of(mnemonic)
        exact_count = 0
        for _ in range(60):
            values = {}
            operands = [random_operand(rng, datatype, values) for datatype in formula.source_types]
            if mnemonic.opcode in ("bfe", "bfi"):
                operands[-2:] = [constant(rng.randrange(20)), constant(rng.randrange(20))]
            numbers = [evaluate(operand, values) for operand in operands]
            if mnemonic.opcode in ("div", "rem") and numbers[1] % 2**mnemonic.type.bits == 0:
                continue
            try:
                result = evaluate(compute(WrappingModel(), mnemonic, formula, operands), values)
            except UninterpretedError:
                continue
            assert (result - emulated(formula, numbers)) % 2**formula.result_type.bits == 0, (name, numbers)
            exact_count += 1
        assert exact_count >= 20, name


def test_a_product_with_a_reciprocal_is_a_quotient_only_where_that_is_exact():
    rng = random.Random(3)
    recognised_count = 0
    for _ in range(400):
        divisor, shift, highest = rng.randrange(3, 50), rng.randrange(4), 2 ** rng.randrange(20, 33) - 1
        multiplier = (2 ** (32 + shift) // divisor + rng.choice([0, 1, 1, 1, 2])) % 2**32
        number = variable(VariableRole.UNIFORM, IntRange(0, highest))
        wrapping = WrappingModel()
        high_half = result_of("mul.hi.u32", number, constant(multiplier), wrapping=wrapping)
        quotient = result_of("shr.u32", high_half, constant(shift), wrapping=wrapping)
        rest = result_of("mad.lo.s32", quotient, constant(-divisor), number, wrapping=wrapping)
        recognised_count += rest is modulo(number, divisor)
        for value in [0, divisor, *range(highest - divisor, highest + 1)]:
            assert evaluate(rest, {number: value}) == value - (value * multiplier >> 32 + shift) * divisor
    assert recognised_count > 100


def size():
    """A 32-bit input, which is small unless the launch is large."""
    return variable(VariableRole.UNIFORM, U32.range, IntRange(0, 64))


def assuming_model():
    wrapping = WrappingModel()
    wrapping.is_exact = False
    return wrapping


def test_a_result_is_right_whenever_what_was_assumed_for_it_is_true():
    rng = random.Random(11)
    edges = [0, 1, 5, 64, 2**16, 2**24, 2**31 - 1, 2**31, 2**32 - 1]
    assumed_count = 0
    for name in [name for name in NAMES if name.startswith(("cvt", "setp", "min", "and.b", "or.b", "xor.b"))]:
        mnemonic = parse_mnemonic(name)
        formula = instruction_table.formula_of(mnemonic)
        if DataType.PRED in formula.source_types:
            continue
        for _ in range(20):
            first, second = size(), size()
            values = {first: rng.choice(edges), second: rng.choice(edges)}
            shapes = [first * second, first + second, first - second, first * 2**24, first - 1, constant(2**32 - 1)]
            operands = rng.sample(shapes, len(formula.source_types))
            wrapping = assuming_model()
            result = compute(wrapping, mnemonic, formula, operands)
            assumed_count += bool(wrapping.assumed)
            if all(low <= evaluate(value, values) <= high for value, (low, high) in wrapping.assumed):
                expected = emulated(formula, [evaluate(operand, values) for operand in operands])
                assert (evaluate(result, values) - expected) % 2**formula.result_type.bits == 0, (name, values)
    assert assumed_count > 100


@pytest.mark.parametrize("bits", [16, 24, 31])
def test_a_mask_is_exact_however_wide(bits):
    wrapping = assuming_model()
    index = size()
    assert evaluate(result_of("and.b32", index, constant(2**bits - 1), wrapping=wrapping), {index: 2**bits + 3}) == 3
    assert not wrapping.assumed


def test_what_wraps_at_small_sizes_is_exact():
    wrapping = assuming_model()
    count = size()
    assert evaluate(wrapping.interpret(count - 1, U32), {count: 0}) == 2**32 - 1
    assert not wrapping.assumed


def test_a_mask_below_a_shifted_one_is_a_remainder():
    value = size()
    mask = result_of("shl.b32", constant(1), variable(VariableRole.UNIFORM, IntRange(0, 31))) - 1
    (exponent,) = (mask + 1).children
    assert evaluate(result_of("and.b32", value, mask), {value: 0b110101, exponent: 3}) == 0b101


@pytest.mark.parametrize("name", ["popc.b32", "cvt.sat.u8.u32", "bfe.u32"])
def test_what_is_not_modelled_is_marked_as_approximate(name):
    operands = [size() for _ in instruction_table.formula_of(parse_mnemonic(name)).source_types]
    assert Taint.APPROXIMATE in result_of(name, *operands).taints


def test_a_long_chain_of_floating_point_stays_small():
    thread = variable(VariableRole.THREAD_INDEX, IntRange(0, 255))
    value = thread
    for _ in range(100):
        value = result_of("add.f32", value, thread)
    assert len(list(subexpressions(value))) < 10
    assert value.varying == {thread}
