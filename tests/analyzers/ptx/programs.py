"""Random PTX, together with what it should parse to."""

from oxide_analyzers.ptx import operands, parser
from oxide_analyzers.ptx.datatypes import DataType

HEADER = ".version 8.0\n.target sm_80\n.address_size 64\n"
REGISTERS = ".reg .pred %p<4>; .reg .b32 %r<10>, plain; .reg .b64 %rd<10>;"
GAPS = ["", " ", "\n", "\r\n\t", " // } ; {\n", " /* a; \n b: größe */ ", "\n.loc 1 2 3\n"]
STATEMENTS = [
    "add.s32 %r1, %r1, 1",
    "@%p1 bra L{}",
    "@!%p1 bra.uni L{}",
    "bra L{}",
    "ret",
    "@%p1 trap",
    "ld.global.v2.u32 {{%r1, %r2}}, [%rd1 + 8]",
]


def function(body):
    return parser.parse(f"{HEADER}.entry k() {{ {REGISTERS} {body} }}").functions["k"]


def instruction(text):
    (only,) = function(f"{text};").instructions
    return only


def statements(chance):
    count = chance.randint(1, 25)
    return [chance.choice(STATEMENTS).format(chance.randrange(count)) for _ in range(count)]


def laid_out(chance, texts):
    """A module with these statements, each with a label, and with comments and white space between them."""
    body = "".join(f"{chance.choice(GAPS)}L{index}:{chance.choice(GAPS)}{text};" for index, text in enumerate(texts))
    header = ".visible .entry k(.param .u64 .ptr .align 1 a)\n.maxntid 4, 2, 1"
    return f"{HEADER}{header}\n{{{REGISTERS}{body}{chance.choice(GAPS)}}}"


def register(name, datatype=DataType.B32):
    return operands.Register(name, datatype, name)


def scalar(chance):
    """The text of an operand, in one of its spellings, and the operand."""
    number = chance.getrandbits(chance.choice([3, 16, 63]))
    index = chance.randrange(10)
    return chance.choice(
        [
            (f"%r{index}", register(f"%r{index}")),
            (f"%rd{index}", register(f"%rd{index}", DataType.B64)),
            ("plain", register("plain")),
            ("%tid.y", operands.SpecialRegister("%tid", 1)),
            ("%clock64", operands.SpecialRegister("%clock64")),
            ("table$1", operands.Symbol("table$1")),
            (chance.choice(["{}", "0x{:x}", "0X{:X}U", "0{:o}", "0b{:b}"]).format(number), operands.Immediate(number)),
            (f"-{number}", operands.Immediate(-number)),
            (f"0d{number:016X}", operands.Immediate(number, is_double=True)),
        ]
    )


def operand(chance):
    """Like `scalar`, for all kinds of operand."""
    texts, parts = zip(*(scalar(chance) for _ in range(chance.randint(1, 4))), strict=True)
    listed = chance.choice([",", ", ", " ,\n\t"]).join(texts)
    offset = chance.randint(1, 300)
    base = register("%rd1", DataType.B64)
    predicate = register("%p1", DataType.PRED)
    return chance.choice(
        [
            (texts[0], parts[0]),
            (f"{{ {listed} }}", operands.VectorOperand(parts)),
            (f"({listed})", operands.ParameterList(parts)),
            (f"[{texts[0]}]", operands.Address(parts[0])),
            (f"[%rd1 + {offset:#x}]", operands.Address(base, offset)),
            (f"[%rd1{chance.choice(['-', '+-', ' + -'])}{offset}]", operands.Address(base, -offset)),
            (f"[table+{offset}]", operands.Address(operands.Symbol("table"), offset)),
            (f"[%rd1, {{{listed}}}]", operands.Address(base, 0, (operands.VectorOperand(parts),))),
            (f"table + {offset}", operands.Symbol("table", offset)),
            ("!%p1", operands.Negation(predicate)),
            ("_ | %p1", operands.ResultPair((operands.Sink(), predicate))),
        ]
    )
