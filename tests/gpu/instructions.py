"""A kernel for every form of every instruction that the emulator knows, on seeded edge values.

`python -m tests.gpu.instructions`, on a GPU, prints instructions.txt: a digest of what each exact form gave.
"""

import asyncio
import hashlib
import itertools
import random
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from oxide_analyzers import emulator
from oxide_analyzers.ptx import atomic_arithmetic, float_arithmetic, floats, instruction_table, parser
from oxide_analyzers.ptx.datatypes import DataType, type_bytes
from oxide_analyzers.ptx.modifiers import parse_mnemonic
from oxide_lsp.compile import nvidia
from oxide_lsp.executors import driver
from oxide_lsp.executors.driver import check

RECORDED = Path(__file__).with_suffix(".txt")
SEED, LANES, BLOCK = 5, 2048, 256
INTEGERS = [f"{sign}{bits}" for sign in "us" for bits in (16, 32, 64)]
FLOATS = ["f16", "bf16", "f32", "f64", "f16x2", "bf16x2"]
TYPES = [*INTEGERS, "b16", "b32", "b64", "pred", *FLOATS]
ROUNDINGS = "|rn|rz|rm|rp"
TESTS = "eq|ne|lt|le|gt|ge|lo|ls|hi|hs|equ|neu|ltu|leu|gtu|geu|num|nan"
# The choices for each of an opcode's modifiers. ptxas decides which combinations exist.
MODIFIERS = {
    **dict.fromkeys(("add", "sub", "fma"), (ROUNDINGS, "|ftz", "|sat|relu")),
    **dict.fromkeys(("mul", "mad"), (f"{ROUNDINGS}|lo|hi|wide", "|ftz", "|sat")),
    **dict.fromkeys(("div", "rcp", "sqrt"), (f"{ROUNDINGS}|approx|full", "|ftz")),
    **dict.fromkeys(float_arithmetic.APPROXIMATED, ("approx", "|ftz")),
    **dict.fromkeys(("neg", "abs"), ("|ftz",)),
    **dict.fromkeys(("min", "max"), ("|ftz", "|NaN", "|xorsign.abs")),
    **dict.fromkeys(("dp4a", "dp2a"), ("|lo|hi", "u32|s32")),
    **dict.fromkeys(("mul24", "mad24"), ("lo",)),
    "bfind": ("|shiftamt",),
    "shf": ("l|r", "wrap|clamp"),
    "setp": (f"{TESTS}|lt.and|lt.or|lt.xor", "|ftz"),
    "testp": ("finite|infinite|notanumber",),
    "cvt": (f"{ROUNDINGS}|rni|rzi|rmi|rpi", "|ftz", "|sat|relu", "|".join(["u8", "s8", *INTEGERS, *FLOATS])),
}


@dataclass(frozen=True)
class Form:
    name: str
    text: str
    """It reads %a, %b, %c and %d, and writes %r, each with its type's size after it."""
    sources: tuple[str, ...]
    result: str

    @property
    def is_approximate(self):
        return ".approx" in self.name or ".full" in self.name


def register_bits(kind):
    return 1 if kind == "pred" else max(16, type_bytes(kind) * 8)


def operands(sources):
    return ", ".join(f"%{letter}{register_bits(kind)}" for letter, kind in zip("abcd", sources, strict=False))


def arithmetic_forms():
    for opcode in sorted(instruction_table.FORMULA_OPCODES):
        kinds = [*TYPES, "u8", "s8"] if opcode == "cvt" else TYPES
        modifiers = [choices.split("|") for choices in MODIFIERS.get(opcode, ())]
        for words in itertools.product([opcode], *modifiers, kinds):
            name = ".".join(filter(None, words))
            if formula := instruction_table.formula_of(parse_mnemonic(name)):
                sources = tuple(map(str, formula.source_types))
                result = str(formula.result_type)
                given = operands(sources[:3]) + ", 0xCA" if opcode == "lop3" else operands(sources)
                yield Form(name, f"{name} %r{register_bits(result)}, {given};", sources, result)


def carry_forms():
    """Each sets the carry, takes it in, and adds the next carry to the result."""
    pairs = [("add", "addc", 2), ("sub", "subc", 2), ("mad.lo", "madc.lo", 3), ("mad.hi", "madc.hi", 3)]
    for kind, (first, second, arity) in itertools.product(("u32", "s32", "u64", "s64"), pairs):
        result = f"%r{register_bits(kind)}"
        given = f"{result}, {operands([kind] * arity)}"
        text = f"{first}.cc.{kind} {given}; {second}.cc.{kind} {given}; addc.{kind} {result}, {result}, 0;"
        yield Form(f"{first}.cc.{kind}", text, (kind,) * 3, kind)


def memory_forms():
    for space, operation, kind in itertools.product(
        ("global", "shared"), atomic_arithmetic.OPERATORS, TYPES[:9] + FLOATS
    ):
        bits = register_bits(kind)
        name = f"{space}.{operation}.noftz.{kind}" if "f16" in kind else f"{space}.{operation}.{kind}"
        store = f"st.{space}.b{bits} [%{space}], %a{bits};"
        load = f"ld.{space}.b{bits} %r{bits}, [%{space}];"
        given = f"[%{space}], %b{bits}"
        if operation == "cas":
            given += f", %c{bits}"
        yield Form(f"atom.{name}", f"{store} atom.{name} %d{bits}, {given}; {load}", (kind,) * 3, kind)
        yield Form(f"atom.{name}/found", f"{store} atom.{name} %r{bits}, {given};", (kind,) * 3, kind)
        yield Form(f"red.{name}", f"{store} red.{name} {given}; {load}", (kind,) * 3, kind)
    for kind, bits in itertools.product(("u8", "s8", *INTEGERS), (32, 64)):
        text = f"st.global.b64 [%global], %a64; ld.global.{kind} %r{bits}, [%global];"
        yield Form(f"ld.{kind}/{bits}", text, ("u64",), f"u{bits}")
    yield Form("mov/parts", "mov.b64 {%c32, %d32}, %a64; mov.b64 %r64, {%d32, %c32};", ("u64",), "u64")


def warp_forms():
    for mode, (part, result) in itertools.product(("up", "down", "bfly", "idx"), (("", "u32"), ("/inside", "pred"))):
        text = f"shfl.sync.{mode}.b32 %r32|%r1, %a32, %b32, %c32, -1;"
        yield Form(f"shfl.{mode}{part}", text, ("u32",) * 3, result)
    # In half of the warps, this gives every lane the same value.
    same = "shr.u32 %c32, %tid, 6; and.b32 %c32, %c32, 1; mul.lo.u32 %a32, %a32, %c32; setp.eq.u32 %a1, %a32, 0;"
    for mode, result in (("all.pred", "pred"), ("any.pred", "pred"), ("uni.pred", "pred"), ("ballot.b32", "u32")):
        yield Form(f"vote.{mode}", f"{same} vote.sync.{mode} %r{register_bits(result)}, %a1, -1;", ("u32",), result)
    for mode, bits in itertools.product(("any", "all"), (32, 64)):
        text = f"{same} cvt.u64.u32 %a64, %a32; match.{mode}.sync.b{bits} %r32, %a{bits}, -1;"
        yield Form(f"match.{mode}.b{bits}", text, ("u32",), "u32")
    for mode, kind in itertools.product(("add", "min", "max", "and", "or", "xor"), ("u32", "s32", "b32")):
        yield Form(f"redux.{mode}.{kind}", f"redux.sync.{mode}.{kind} %r32, %a32, -1;", (kind,), kind)
    yield Form("activemask", "activemask.b32 %r32;", (), "u32")
    for name in ("laneid", *(f"lanemask_{test}" for test in ("eq", "lt", "le", "gt", "ge"))):
        yield Form(f"%{name}", f"mov.u32 %r32, %{name};", (), "u32")


def ptx(forms):
    """A kernel with a line for each form. Each has four rows of `inputs` and one of `outputs`."""
    registers = ""
    for bits, register_type in ((1, "pred"), (16, "b16"), (32, "b32"), (64, "b64")):
        names = ", ".join(f"%{letter}{bits}" for letter in "abcdr")
        registers += f".reg .{register_type} {names}; "
    lines = [
        ".version 8.0\n.target sm_90\n.address_size 64",
        ".visible .entry forms(.param .u64 inputs, .param .u64 outputs) {",
        f"{registers} .reg .b32 %me; .reg .b64 %in, %out, %at, %global, %shared; .shared .b64 cells[{BLOCK}];",
        "mov.u32 %me, %tid.x; mov.u64 %shared, cells; mad.wide.u32 %shared, %me, 8, %shared;",
        f"mov.u32 %a32, %ctaid.x; mad.lo.u32 %a32, %a32, {BLOCK}, %me; mul.wide.u32 %at, %a32, 8;",
        "ld.param.u64 %in, [inputs]; add.u64 %in, %in, %at; ld.param.u64 %out, [outputs]; add.u64 %out, %out, %at;",
    ]
    lines += [line_of(index, form) for index, form in enumerate(forms)]
    return "\n".join([*lines, "ret;\n}\n"])


def line_of(index, form):
    """Loads a form's operands, runs it, and stores its result. A predicate passes through 16 bits."""
    statements = [f"add.u64 %global, %out, {index * LANES * 8};"]
    for row, (letter, kind) in enumerate(zip("abcd", form.sources, strict=False)):
        bits = max(register_bits(kind), 16)
        statements.append(f"ld.global.b{bits} %{letter}{bits}, [%in+{(index * 4 + row) * LANES * 8}];")
        if kind == "pred":
            statements.append(f"setp.ne.b16 %{letter}1, %{letter}16, 0;")
    statements.append(form.text.replace("%tid", "%me"))
    if form.result == "pred":
        statements.append("selp.b16 %r16, 1, 0, %r1;")
    bits = max(register_bits(form.result), 16)
    stored_bits = 8 if form.result in ("u8", "s8") else bits
    statements.append(f"st.global.b{stored_bits} [%global], %r{bits};")
    return " ".join(statements)


async def accepted(forms):
    """Those that ptxas takes."""
    while True:
        text = ptx(forms)
        try:
            await nvidia.assemble(text, "sm_90", ["-O0"], 300)
        except nvidia.PtxasRejectedError as error:
            first = text.count("\n") - 2 - len(forms)
            wrong = {line - first for line, _ in error.complaints if line is not None}
            assert wrong and min(wrong) >= 0, error
            forms = [form for index, form in enumerate(forms) if index not in wrong]
        else:
            return forms


def candidates():
    return [*arithmetic_forms(), *carry_forms(), *memory_forms(), *warp_forms()]


@cache
def edges(kind):
    bits = type_bytes(kind) * 8
    if kind == "pred":
        return [0, 1]
    if DataType(kind).is_integer:
        small = [0, 1, 2, 3, 7, 8, 15, 16, 31, 32, 33, 63, 64, 255, 256]
        near = [*small, 2**24 + 1, 2**53 + 1, 2 ** (bits - 1), -1, -2, -7]
        return list(dict.fromkeys(value % 2**bits for value in (*near, 2 ** (bits - 1) - 1, 2 ** (bits - 1) + 1)))
    if kind.endswith("x2"):
        halves = edges(kind[:-2])
        return [a << 16 | b for a, b in zip(halves, halves[7:] + halves[:7], strict=True)]
    form = floats.FORMATS[kind]
    fraction = 2 ** (form.precision - 1)
    unity = form.max_exponent * fraction
    infinity = (2 * form.max_exponent + 1) * fraction
    plain = floats.encode(
        floats.rounded(np.array([0.5, 1.5, 2.5, 1 / 3, 255.5, 2.0**31, 2.0**64]), DataType(kind), "rz"), DataType(kind)
    )
    tiny = [0, 1, fraction - 1, fraction, fraction + 1]
    values = [*tiny, unity - 2, unity - 1, unity, unity + 1, infinity - 1, infinity, *plain.tolist()]
    return list(dict.fromkeys([*values, *(value + 2 ** (bits - 1) for value in values), infinity + fraction // 2 + 1]))


@cache
def inputs(sources):
    """Every pair of edges for the first two operands, and then random bits, and floats near one."""
    chance = random.Random(f"{SEED} {sources}")
    rows = np.zeros((4, LANES), np.uint64)
    pairs = list(itertools.product(*map(edges, sources[:2])))
    for row, kind in enumerate(sources):
        bits = 1 if kind == "pred" else type_bytes(kind) * 8
        form = floats.FORMATS.get(kind)
        values = [pair[row] if row < 2 else chance.choice(edges(kind)) for pair in pairs][:LANES]
        while len(values) < LANES:
            value = chance.getrandbits(bits)
            if form and len(values) % 3:
                fraction = 2 ** (form.precision - 1)
                value = (
                    value & (2 ** (bits - 1) + fraction - 1) | (form.max_exponent + chance.randint(-6, 6)) * fraction
                )
            values.append(value if form or len(values) % 3 else value >> chance.randrange(bits))
        rows[row] = values
    return rows


def batches(forms, count=64):
    return [forms[start : start + count] for start in range(0, len(forms), count)]


def on_emulator(forms):
    given = np.stack([inputs(form.sources) for form in forms])
    blank = bytes(len(forms) * LANES * 8)
    buffers = [emulator.GlobalBuffer("inputs", given.tobytes(), 8), emulator.GlobalBuffer("outputs", blank, 8)]
    launch = emulator.EmulatedLaunch(parser.parse(ptx(forms)), "forms", (LANES // BLOCK, 1, 1), (BLOCK, 1, 1), buffers)
    result = emulator.run(launch)
    assert not result.findings
    return result.buffers["outputs"].view(np.uint64).reshape(len(forms), LANES)


def on_gpu(forms):
    cuda = driver.bindings()
    given = np.stack([inputs(form.sources) for form in forms])
    results = np.zeros((len(forms), LANES), np.uint64)
    with driver.GpuResources() as held:
        addresses = np.array([held.allocate(array.nbytes) for array in (given, results)], np.uint64)
        for address, array in zip(addresses.tolist(), (given, results), strict=True):
            check(cuda.cuMemcpyHtoD(address, array.ctypes.data, array.nbytes))
        function = check(cuda.cuModuleGetFunction(held.load_module(ptx(forms).encode()), b"forms"))
        table = np.array([addresses.ctypes.data, addresses.ctypes.data + 8], np.uint64)
        check(cuda.cuLaunchKernel(function, LANES // BLOCK, 1, 1, BLOCK, 1, 1, 0, 0, table.ctypes.data, 0))
        check(cuda.cuMemcpyDtoH(results.ctypes.data, int(addresses[1]), results.nbytes))
    return results


def is_near(form, results, exact):
    """For each lane, whether an approximate form is within the error that the PTX manual allows."""
    kind = DataType(form.result).unpacked
    opcode = form.name.partition(".")[0]
    limits = floats.FORMATS[kind]
    with np.errstate(all="ignore"):
        columns = (results, exact, *inputs(form.sources)[:2])
        results, exact, a, b = (floats.decode(bits.astype(kind.dtype), kind) for bits in columns)
        relative = 2.0 ** {"f16": -9.9, "bf16": -7, "f32": -11 if opcode == "tanh" else -22, "f64": -19}[kind]
        absolute = {"sin": 2**-14.7, "cos": 2**-14.7, "lg2": 2**-22}.get(opcode, relative * limits.smallest_normal)
        is_free = (opcode in ("sin", "cos")) & (np.abs(a) > 100 * np.pi)
        is_free |= form.name.startswith("div.approx") & (np.abs(b) > 2.0**126)
        return is_free | np.isclose(results, exact, relative, absolute, equal_nan=True)


def normalised(form, bits):
    """PTX does not say which NaN a double or a conversion gives."""
    if form.result != "f64" and not (form.name.startswith("cvt") and form.result in floats.FORMATS):
        return bits
    kind = DataType(form.result)
    with np.errstate(all="ignore"):
        return np.where(np.isnan(floats.decode(bits.astype(kind.dtype), kind)), ~np.uint64(0), bits)


def digest(form, bits):
    return "approximate" if form.is_approximate else hashlib.sha256(normalised(form, bits)).hexdigest()[:12]


def recorded():
    return dict(re.findall(r"(?m)^([^#\s]+) (\w+)$", RECORDED.read_text()))


async def gpu_results():
    for batch in batches(await accepted(candidates())):
        for compared in zip(batch, on_gpu(batch), on_emulator(batch), strict=True):
            yield compared


async def main():
    print(f"# What {driver.use(0).name} gave for each form. Made by `python -m tests.gpu.instructions`.")
    async for form, bits, _ in gpu_results():
        print(form.name, digest(form, bits))


if __name__ == "__main__":
    asyncio.run(main())
