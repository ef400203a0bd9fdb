import pickle
import random

import pytest

from oxide_analyzers.ptx import glossary, operands, parser
from oxide_analyzers.ptx.datatypes import DataType
from oxide_analyzers.ptx.modifiers import MemoryOrder, StateSpace, ThreadScope, parse_mnemonic
from tests.analyzers.ptx import programs
from tests.analyzers.ptx.programs import HEADER


@pytest.mark.parametrize("seed", range(5))
def test_layout_changes_nothing(seed):
    chance = random.Random(seed)
    for _ in range(30):
        statements = programs.statements(chance)
        text = programs.laid_out(chance, statements)
        function = parser.parse(text).functions["k"]
        for parsed, statement in zip(function.instructions, statements, strict=True):
            alone = programs.instruction(statement)
            assert (parsed.mnemonic, parsed.operands, parsed.guard) == (alone.mnemonic, alone.operands, alone.guard)
            assert statement in text.split("\n")[parsed.line]
            assert text.startswith(statement, parsed.start)
        assert function.directives == {"maxntid": (4, 2, 1)} and function.parameters[0].align == 8


@pytest.mark.parametrize("seed", range(5))
def test_operands_parse_to_what_was_written_and_print_as_that_again(seed):
    chance = random.Random(seed)
    for _ in range(100):
        texts, expected = zip(*(programs.operand(chance) for _ in range(chance.randint(1, 4))), strict=True)
        assert programs.instruction(f"any {', '.join(texts)}").operands == expected
        assert programs.instruction(f"any {', '.join(map(str, expected))}").operands == expected


@pytest.mark.parametrize("seed", range(5))
def test_broken_text_is_refused_and_nothing_else_is_raised(seed):
    chance = random.Random(seed)
    for _ in range(200):
        text = programs.laid_out(chance, programs.statements(chance))
        start = chance.randrange(len(text))
        inserted = chance.choice(["", "}", "{", ";", '"', "(", "[", "|", "!", ",", ".func "])
        broken = text[:start] + inserted + text[start + chance.randrange(9) :]
        try:
            assert all(instruction.effect for instruction in parser.parse(broken).instructions)
        except parser.PtxError as error:
            assert "line" in str(error)
        for line in broken.splitlines()[:12]:
            assert all(meaning for _, meaning in glossary.explain(line, chance.randrange(len(line) + 1)))


@pytest.mark.parametrize("text", ["4*2", "%r1.x", "%r1+4", "table[2]", "09", "[]"])
def test_other_operands_are_kept_as_text(text):
    (parsed,) = programs.instruction(f"any {text}").operands
    assert parsed == operands.UnparsedOperand(text) and str(parsed) == text


def test_deep_nesting_is_an_error_or_text_and_never_overflows_the_stack():
    assert programs.instruction(f"any {'!' * 5000}%p1").registers_read == []
    with pytest.raises(parser.PtxError, match="line 4"):
        programs.function("{" * 5000 + "}" * 5000)


@pytest.mark.parametrize(
    ("text", "datatype", "bits"),
    [
        ("-1", DataType.S32, 2**64 - 1),
        ("0f3FC00000", DataType.F32, 0x3FC00000),
        ("0d3FF8000000000000", DataType.F32, 0x3FC00000),
        ("1.5", DataType.F64, 0x3FF8000000000000),
        ("-1.5e300", DataType.F32, 0xFF800000),
    ],
)
def test_the_bits_of_a_number(text, datatype, bits):
    assert programs.instruction(f"any {text}").operands[0].bits(datatype) == bits


def test_modifiers_are_sorted_by_kind():
    mnemonic = parse_mnemonic("ld.acquire.cta.shared::cta.L1::evict_last.v4.f16x2")
    assert (mnemonic.order, mnemonic.scope) == (MemoryOrder.ACQUIRE, ThreadScope.BLOCK)
    assert (mnemonic.space, mnemonic.vector_length, mnemonic.type.size) == (StateSpace.SHARED, 4, 4)
    assert mnemonic.flags == ("L1::evict_last",)


def test_names_of_inner_blocks_are_kept_apart():
    block = "{ .reg .pred p; .reg .b32 %t<2>; @p bra end; again: setp.eq.u32 p, %t1, %r1; @p bra again; end: }"
    function = programs.function(f"{block} {block} ret;")
    first = function.instructions[:3]
    second = function.instructions[3:6]
    assert first[1].operands[2] == second[1].operands[2] and first[1].operands[1] != second[1].operands[1]
    assert first[2].guard == first[1].operands[0] != second[2].guard
    assert str(first[2].guard) == "p"
    branches = (first[0], first[2], second[0], second[2])
    assert [function.labels[branch.effect.label] for branch in branches] == [3, 1, 6, 4]


def test_a_branch_table_of_an_inner_block_names_that_blocks_labels():
    function = programs.function("{ table: .branchtargets inner, outer; brx.idx %r1, table; inner: exit; } outer: ret;")
    labels = function.branch_tables[function.instructions[0].effect.table]
    assert [function.labels[label] for label in labels] == [1, 2]


def test_variables():
    module = parser.parse(f"""{HEADER}
        .extern .shared .align 16 .b8 dynamic[];
        .const .v2 .f32 pairs[2][3], pair;
        .global .u64 mixed[4] = {{7, generic(pairs)+8, 0xFF00(pair), 1*1}};""")
    sizes = {name: (variable.space, variable.size, variable.align) for name, variable in module.variables.items()}
    assert sizes == {
        "dynamic": ("shared", 0, 16),
        "pairs": ("const", 48, 4),
        "pair": ("const", 8, 4),
        "mixed": ("global", 32, 8),
    }
    assert module.variables["mixed"].initial_values == (
        operands.Immediate(7),
        operands.InitialAddress(operands.Symbol("pairs", 8), is_generic=True, byte=None),
        operands.InitialAddress(operands.Symbol("pair"), is_generic=False, byte=1),
        operands.UnparsedOperand("1*1"),
    )


def test_an_instruction_can_be_sent_to_another_process():
    instruction = programs.instruction("mov.u32 %r1, 1")
    assert instruction.registers_written
    assert pickle.loads(pickle.dumps(instruction)) == instruction
