"""The PTX parser, and what is built on it, against random programs."""

import random

import pytest

from oxide_analyzers.ptx import glossary, graph, listing, parser

HEADER = ".version 8.0\n.target sm_80\n.address_size 64\n"


def program(chance):
    count = chance.randint(1, 25)
    forms = ["add.s32 %r1, %r1, 1", "@%p1 bra L{}", "@!%p1 bra.uni L{}", "bra L{}", "ret", "@%p1 trap"]
    forms += ["ld.global.v2.u32 {{%r1, %r2}}, [%rd1 + 8]"]
    return [chance.choice(forms).format(chance.randrange(count)) for _ in range(count)]


def written(chance, statements):
    def gap():
        return chance.choice(["", " ", "\n", "\r\n\t", " // } ; {\n", " /* a; \n b: */ ", "\n.loc 1 2 3\n"])

    body = "".join(f"{gap()}L{index}:{gap()}{text};" for index, text in enumerate(statements))
    return f"{HEADER}.visible .entry k(.param .u64 .ptr .align 1 a)\n.maxntid 4, 2, 1\n{{{body}{gap()}}}"


@pytest.mark.parametrize("seed", range(10))
def test_layout_changes_nothing_and_loops_are_those_that_a_walk_finds(seed):
    chance = random.Random(seed)
    for _ in range(30):
        statements = program(chance)
        text = written(chance, statements)
        function = parser.parse(text).functions["k"]
        plain = [parser.instruction(statement) for statement in statements]
        assert [(i.name, i.operands, i.guard, i.is_negated) for i in function.instructions] == [
            (i.name, i.operands, i.guard, i.is_negated) for i in plain
        ]
        assert all(one.name in text.split("\n")[one.line] for one in function.instructions)
        assert function.directives == {"maxntid": (4, 2, 1)} and function.parameters[0].align == 8

        def beyond(index, function=function):
            found = graph.successors(function, index)
            for one in found:
                found += [other for other in graph.successors(function, one) if other not in found]
            return found

        assert graph.in_loops(function) == {index for index in (0, *beyond(0)) if index in beyond(index)}


@pytest.mark.parametrize("seed", range(5))
def test_broken_text_is_refused_and_nothing_else_is_raised(seed):
    chance = random.Random(seed)
    for _ in range(200):
        text = written(chance, program(chance))
        start = chance.randrange(len(text))
        broken = (
            text[:start] + chance.choice(["", "}", "{", ";", '"', "(", ".func "]) + text[start + chance.randrange(9) :]
        )
        try:
            parser.parse(broken)
        except parser.PtxError as error:
            assert "line" in str(error)
        for line in broken.splitlines()[:5]:
            assert all(meaning for _, meaning in glossary.explain(line, chance.randrange(len(line) + 1)))


def test_names_of_inner_blocks_are_kept_apart():
    block = "{ .reg .pred p; .reg .b32 %t<2>; again: setp.eq.u32 p, %t1, %r1; @p bra again; }"
    function = parser.parse(f"{HEADER}.entry k() {{ {block} {block} }}").functions["k"]
    first, second = function.instructions[:2], function.instructions[2:]
    assert first[0].operands[2] == second[0].operands[2] == "%r1" and first[0].operands[1] != second[0].operands[1]
    assert first[1].guard == first[0].operands[0] != second[1].guard
    assert [function.labels[pair[1].operands[0]] for pair in (first, second)] == [0, 2]


def test_one_entry_is_cut_from_a_module_with_its_inlined_lines():
    text = (
        f"{HEADER}.func used()\n;\n.func unused()\n;\n.shared .b8 tile[4];\n.shared .b8 other[4];\n"
        ".func used()\n{\n\t.loc 2 90 1\n\tst.shared.u8 [tile], 1;\n}\n.func unused()\n{\n\tret;\n}\n"
        ".visible .entry a()\n{\n\t.loc 1 7 5\n\t.loc 2 40 2, function_name $L, inlined_at 1 7 5\n"
        "\t.loc 2 50 3, function_name $L, inlined_at 2 40 2\n\tcall used;\n}\n"
        '.visible .entry b()\n{\n\tcall unused;\n}\n.file 1 "/my w\\303\\266rk" "src/a.rs"\n.file 2 "lib.rs"\n'
    )
    whole = listing.without_line_tables(text)
    own = listing.only(whole, parser.parse(whole.text), "a")
    assert "tile[4]" in own.text and not any(word in own.text for word in ("unused", "other", "entry b"))
    assert dict(zip(own.text.splitlines(), own.places, strict=True))["\tcall used;"] == ((2, 50), (2, 40), (1, 7))
    assert listing.files(text) == {1: "/my wörk/src/a.rs", 2: "lib.rs"}
