"""The cases of `mma`, `wmma`, `wgmma`, `ldmatrix`, `stmatrix` and `movmatrix`."""

import itertools
import re

import numpy as np

from oxide_analyzers.ptx.fragments import ElementType
from oxide_analyzers.ptx.matrix_rows import product_form
from oxide_analyzers.ptx.modifiers import parse_mnemonic
from tests.gpu.asynchronous.case import Case, chance_for, dump_tile, fill_tile

STYLES = 8
EXPONENT_BITS = {"f64": 11, "f32": 8, "tf32": 8, "bf16": 8, "f16": 5, "e5m2": 5, "e4m3": 4}
FP8_PAIRS = [f"{a}.{b}" for a, b in itertools.product(("e4m3", "e5m2"), repeat=2)]
SWIZZLE_CODES = {0: 0, 128: 1, 64: 2, 32: 3}


def floats(chance, element, count, style):
    """The bits of some floats: near one, far apart, tiny, huge, mostly zero, on edges, or with infinities and NaNs."""
    exponent_bits = EXPONENT_BITS[element]
    fraction_bits = element.bits - 1 - exponent_bits
    top, bias = 2**exponent_bits - 1, 2 ** (exponent_bits - 1) - 1
    spread = min(bias, 14)
    ranges = [
        (bias - 2, bias + 2),
        (bias - spread, bias + spread // 2),
        (0, 3),
        (bias + bias // 2 - 2, bias + bias // 2 + 1),
    ]
    exponents = chance.randint(*ranges[style if style < len(ranges) else 0], count).astype(np.uint64)
    fractions = chance.randint(0, 2**fraction_bits, count, np.uint64)
    if style == 2:
        exponents = np.where(chance.rand(count) < 0.3, bias // 2 + exponents - min(6, bias // 2), exponents)
    if style == 4:
        exponents, fractions = np.array([exponents * (chance.rand(count) < 0.7), fractions]) * (
            chance.rand(count) < 0.2
        )
    if style == 5:
        exponents = chance.choice([0, 0, 1, bias, bias, bias - 1, bias + 1], count).astype(np.uint64)
        fractions = chance.choice([0, 1, 2**fraction_bits - 1], count).astype(np.uint64)
    if style == 6:
        exponents[chance.rand(count) < 0.03] = top - 1
    if style == 7:
        is_special = chance.rand(count) < 0.02
        exponents[is_special] = top
        fractions[is_special] = chance.choice([0, 0, 0, 1, 2**fraction_bits - 1], is_special.sum())
    signs = chance.randint(0, 2, count).astype(np.uint64)
    return ((signs << exponent_bits | exponents) << fraction_bits | fractions).astype(f"u{element.bits // 8}").tobytes()


def elements(chance, element, size, style):
    """`size` bytes of them. Some sums of integers start near the ends of their range."""
    if element.is_float:
        return floats(chance, element, size * 8 // element.bits, style)
    if element is ElementType.S32 and style % 2:
        return (2**31 + chance.randint(-(8**style) // 8 - 9, 8**style // 8 + 9, size // 4)).astype(np.uint32).tobytes()
    return chance.bytes(size)


def listed(prefix, first, count):
    return "{" + ", ".join(f"{prefix}{first + index}" for index in range(count)) + "}"


def moves(opcode, prefix, first, count, offset, threads):
    """Loads or stores registers, of which each has its own array with an item for each thread."""
    size = 8 if prefix == "%rd" else 4
    base = "%in" if opcode == "ld" else "%out"
    lines = [f"mad.wide.u32 %rd23, %index, {size}, {base};"]
    for index in range(count):
        operands = [f"{prefix}{first + index}", f"[%rd23+{offset + index * threads * size}]"]
        lines.append(f"{opcode}.global.b{8 * size} {', '.join(operands if opcode == 'ld' else operands[::-1])};")
    return "\n".join(lines)


def fragments(chance, element, count, threads):
    """The data of some registers. Each eighth of the threads has its own style."""
    size = max(4, element.bits // 8) * threads // STYLES
    return b"".join(elements(chance, element, size, style) for _ in range(count) for style in range(STYLES))


def product_names():
    """Every `mma` that `cuda-device` offers and an H100 has, and some more."""
    for shape, types in itertools.product(
        ("m16n8k8", "m16n8k16"), ("f16.f16.f16.f16", "f32.f16.f16.f32", "f32.bf16.bf16.f32")
    ):
        yield "mma", shape, types
    yield from (("mma", shape, "f32.tf32.tf32.f32") for shape in ("m16n8k4", "m16n8k8"))
    yield from (("mma", shape, "f64.f64.f64.f64") for shape in ("m8n8k4", "m16n8k4", "m16n8k8", "m16n8k16"))
    for shape, sums, pair in itertools.product(("m16n8k16", "m16n8k32"), ("f16", "f32"), FP8_PAIRS):
        yield "mma", shape, f"{sums}.{pair}.{sums}"
    for bits, a, b, saturation in itertools.product((8, 4), "su", "su", ("", "satfinite.")):
        types, k = f"{saturation}s32.{a}{bits}.{b}{bits}.s32", 128 // bits
        yield from (("mma", shape, types) for shape in (f"m8n8k{k}", f"m16n8k{k}", f"m16n8k{2 * k}"))
        for opcode, columns in itertools.product(("mma.sp", "mma.sp::ordered_metadata"), (2 * k, 4 * k)):
            yield opcode, f"m16n8k{columns}", types
    for shape, operator in itertools.product(("m8n8k128", "m16n8k128", "m16n8k256"), ("and", "xor")):
        yield "mma", shape, f"s32.b1.b1.s32.{operator}.popc"
    for shape, types in itertools.product(
        ("m16n8k16", "m16n8k32"), ("f16.f16.f16.f16", "f32.f16.f16.f32", "f32.bf16.bf16.f32")
    ):
        yield "mma.sp::ordered_metadata", shape, types
    yield from (("mma.sp::ordered_metadata", shape, "f32.tf32.tf32.f32") for shape in ("m16n8k8", "m16n8k16"))
    yield from (("mma.sp::ordered_metadata", "m16n8k64", f"f32.{pair}.f32") for pair in FP8_PAIRS)


def product(opcode, shape, types):
    mnemonic = f"{opcode}.sync.aligned.{shape}.row.col.{types}"
    form = product_form(parse_mnemonic(mnemonic))
    chance = chance_for(mnemonic)
    blocks = STYLES * (4 if form.a_type.is_float else 1)
    threads = 32 * blocks
    prefix = "%rd" if form.a_type is ElementType.F64 else "%r"
    given, lines, operands, first = b"", [], [], 0
    for layout, element in ((form.c_layout, form.c_type), (form.a_layout, form.a_type), (form.b_layout, form.b_type)):
        lines.append(moves("ld", prefix, first, layout.register_count, len(given), threads))
        given += fragments(chance, element, layout.register_count, threads)
        operands.append(listed(prefix, first, layout.register_count))
        first += layout.register_count
    operands.append(operands[0])
    if form.is_sparse:
        choices = [0b0100, 0b1110] if form.a_type is ElementType.TF32 else [4, 8, 9, 12, 13, 14]
        fields = chance.choice(choices, (threads * 4, 2))
        lines.append(moves("ld", "%r", 30, 1, len(given), threads))
        given += (fields[:, 0] << 4 | fields[:, 1]).astype(np.uint8).tobytes()
        givers = form.a_layout.register_count // (1 if form.a_type.bits <= 8 else 2)
        operands += ["%r30", str(chance.randint(4 // givers))]
    count = form.d_layout.register_count
    lines += [f"{mnemonic} {', '.join(operands)};", moves("st", prefix, 0, count, 0, threads)]
    out = bytes(count * threads * (8 if prefix == "%rd" else 4))
    return Case(f"{opcode}.{shape}.{types}", "\n".join(lines), given, out, blocks=blocks)


def opaque_product(shape, sums, factors, orders):
    """A `wmma`, from memory to memory. `orders` are those of A, B, C and D, whose rows have 32 elements."""
    name = f"wmma.{shape}.{sums}.{factors}/{orders}"
    chance = chance_for(name)
    m, n, k = map(int, re.findall(r"\d+", shape))
    prefix = "%rd" if sums == "f64" else "%r"
    given, lines, fragment, first = b"", [], {}, 0
    order = dict(zip("abcd", orders.split("."), strict=True))
    for matrix, type_name, count in (("a", factors, m * k), ("b", factors, k * n), ("c", sums, m * n)):
        element = ElementType(type_name)
        register_count = 8 if type_name == "f16" and matrix != "c" else count // 32 // element.per_register
        fragment[matrix] = listed(prefix, first, register_count)
        first += register_count
        size = 32 * 32 * element.bits // 8
        load = f"wmma.load.{matrix}.sync.aligned.{order[matrix]}.{shape}.global.{type_name}"
        lines.append(f"mad.wide.u32 %rd23, %block, {size}, %in; {load} {fragment[matrix]}, [%rd23+{len(given)}], 32;")
        given += b"".join(elements(chance, element, size, style) for style in range(STYLES))
    types = f"{sums}.{sums}" if factors == "f16" else f"{sums}.{factors}.{factors}.{sums}"
    operands = ", ".join(fragment[matrix] for matrix in "cabc")
    lines += [
        f"wmma.mma.sync.aligned.{order['a']}.{order['b']}.{shape}.{types} {operands};",
        f"mad.wide.u32 %rd23, %block, {size}, %out;",
        f"wmma.store.d.sync.aligned.{order['d']}.{shape}.global.{sums} [%rd23], {fragment['c']}, 32;",
    ]
    return Case(name, "\n".join(lines), given, bytes(size * STYLES), blocks=STYLES)


def opaque_products():
    types = (("f32", "f16"), ("f16", "f16"), ("f32", "bf16"), ("s32", "s8"), ("s32", "u8"))
    forms = [(shape, *pair) for shape in ("m16n16k16", "m8n32k16", "m32n8k16") for pair in types]
    for form in [*forms, ("m16n16k8", "f32", "tf32"), ("m8n8k4", "f64", "f64")]:
        yield opaque_product(*form, "row.col.row.col")
        yield opaque_product(*form, "col.row.col.row")


def warpgroup_product(shape, types, options, swizzle=128, start=0, base=0, a_in_registers=False, blocks=STYLES):
    """`options` are the operands after the descriptors. The tile is all elements, so that any layout finds some."""
    mnemonic = f"wgmma.mma_async.sync.aligned.{shape}.{types}"
    name = (
        f"wgmma.{shape}.{types}/{options.replace(' ', '')}/{swizzle}/{start}/{base}/{'r' if a_in_registers else 's'}s"
    )
    form = product_form(parse_mnemonic(mnemonic))
    chance = chance_for(name)
    size, threads = 32 * 1024 if form.n > 64 or blocks == 1 else 10 * 1024, 128 * blocks
    given = b"".join(elements(chance, form.a_type, size, style) for style in range(blocks))
    count = form.d_layout.register_count
    lines = [fill_tile(size, 128)]
    for first, registers, element in ((0, count, form.c_type), (140, 4, form.a_type)):
        lines.append(moves("ld", "%r", first, registers, len(given), threads))
        given += (
            fragments(chance, element, registers, threads)
            if blocks > 1
            else elements(chance, element, 512 * registers, 0)
        )
    leading, stride = (2048, 8 * swizzle or 144) if form.n <= 64 else (128, 8 * swizzle or 256)
    for register, offset in (("%rd1", start), ("%rd2", start + (1024 if form.n <= 64 else 0))):
        fields = SWIZZLE_CODES[swizzle] << 62 | base << 49 | stride >> 4 << 32 | leading >> 4 << 16
        lines.append(f"add.u32 %r149, %tile, {offset}; bfe.u32 %r149, %r149, 4, 14; cvt.u64.u32 {register}, %r149;")
        lines.append(f"or.b64 {register}, {register}, {fields:#x};")
    a = listed("%r", 140, 4) if a_in_registers else "%rd1"
    lines += [
        f"wgmma.fence.sync.aligned; {mnemonic} {listed('%r', 0, count)}, {a}, %rd2, {options};",
        "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;",
        moves("st", "%r", 0, count, 0, threads),
    ]
    return Case(name, "\n".join(lines), given, bytes(4 * count * threads), threads=128, blocks=blocks)


def warpgroup_products():
    for types in ("f32.f16.f16", "f16.f16.f16", "f32.bf16.bf16"):
        yield warpgroup_product("m64n16k16", types, "1, 1, 1, 0, 0")
        yield warpgroup_product("m64n8k16", types, "0, -1, 1, 0", a_in_registers=True)
    yield warpgroup_product("m64n16k8", "f32.tf32.tf32", "1, 1, -1")
    yield warpgroup_product("m64n8k8", "f32.tf32.tf32", "1, -1, -1", a_in_registers=True)
    for sums, pair in itertools.product(("f32", "f16"), FP8_PAIRS):
        yield warpgroup_product("m64n8k32", f"{sums}.{pair}", "1, 1, 1", a_in_registers=pair == "e5m2.e4m3")
    for types in ("s32.s8.s8", "s32.u8.s8", "satfinite.s32.u8.u8", "satfinite.s32.s8.u8"):
        yield warpgroup_product("m64n8k32", types, "1")
    yield warpgroup_product("m64n8k256", "s32.b1.b1.and.popc", "1")
    for swizzle in SWIZZLE_CODES:
        for transposes in ("0, 0", "1, 0", "0, 1", "1, 1"):
            yield warpgroup_product("m64n64k16", "f32.bf16.bf16", f"1, 1, 1, {transposes}", swizzle, blocks=1)
        yield warpgroup_product("m64n24k16", "f32.f16.f16", "1, 1, 1, 1", swizzle, a_in_registers=True, blocks=1)
        yield warpgroup_product("m64n256k16", "f16.f16.f16", "1, 1, 1, 0, 0", swizzle, blocks=1)
        for start, base in ((32, 0), (112, 0), (384, 0), (384, 3), (0, 5)):
            yield warpgroup_product("m64n8k16", "f32.f16.f16", "1, 1, 1, 0, 0", swizzle, start, base, blocks=1)


def matrix_moves():
    """Each lane's row is at a place of its own."""
    row = "mul.lo.u32 %r9, %thread, 11; and.b32 %r9, %r9, 63; mad.lo.u32 %r9, %r9, 16, %tile;"
    for count, transposed in itertools.product((1, 2, 4), ("", ".trans")):
        form, registers = f"sync.aligned.m8n8.x{count}{transposed}.shared.b16", listed("%r", 0, count)
        given = chance_for(form).bytes(2048)
        load = f"ldmatrix.{form} {registers}, [%r9]; {moves('st', '%r', 0, count, 0, 64)}"
        yield Case(f"ldmatrix.{form}", f"{fill_tile(1024, 64)} {row} {load}", given, bytes(1024), threads=64)
        store = f"{moves('ld', '%r', 0, count, 1024, 64)} stmatrix.{form} [%r9], {registers}; {dump_tile(1024, 64)}"
        yield Case(f"stmatrix.{form}", f"{fill_tile(1024, 64)} {row} {store}", given, bytes(1024), threads=64)
    transpose = "movmatrix.sync.aligned.m8n8.trans.b16 %r1, %r0;"
    body = f"{moves('ld', '%r', 0, 1, 0, 32)} {transpose} {moves('st', '%r', 1, 1, 0, 32)}"
    yield Case("movmatrix", body, chance_for("movmatrix").bytes(128), bytes(128))


def conversions():
    modes = ("rna", "rna.satfinite", "rn", "rz", "rn.relu", "rz.relu")
    forms = {f"{mode}.tf32.f32": "%r2, %r0" for mode in modes}
    for pair, relu in itertools.product(("e4m3x2", "e5m2x2"), ("", ".relu")):
        forms[f"rn.satfinite{relu}.{pair}.f32"] = "%half, %r0, %r1; cvt.u32.u16 %r2, %half"
        forms[f"rn.satfinite{relu}.{pair}.f16x2"] = "%half, %r0; cvt.u32.u16 %r2, %half"
        forms[f"rn{relu}.f16x2.{pair}"] = "%r2, %half"
    edges = [0x7F7F_FFFF, 0xFF7F_F000, 0x7F80_0000, 0xFF80_0001, 0xFFFF_FFFF, 0x8000_0000]
    for form, operands in forms.items():
        chance = chance_for(form)
        words = np.frombuffer(fragments(chance, ElementType.F32, 2, 2048), np.uint32).copy()
        words[::3] &= np.uint32(0xFFFF_F000)  # so that many are ties
        words[::5] &= np.uint32(0xFFF8_0000)
        words[1::64] = chance.choice(edges, 64)
        given = chance.bytes(words.nbytes) if "f16x2" in form else words.tobytes()
        body = f"""{moves("ld", "%r", 0, 2, 0, 2048)} .reg .b16 %half; cvt.u16.u32 %half, %r0;
        cvt.{form} {operands}; {moves("st", "%r", 2, 1, 0, 2048)}"""
        yield Case(f"cvt.{form}", body, given, bytes(4 * 2048), threads=256, blocks=8)


def cases():
    yield from conversions()
    yield from itertools.starmap(product, product_names())
    yield from opaque_products()
    yield from warpgroup_products()
    yield from matrix_moves()
