"""Random kernels with branches, loops, calls, barriers, atomics and faults."""

from tests.analyzers.emulator.kernels import kernel, launch

DECLARATIONS = """
.shared .b32 TILE[40];
.func (.param .b32 result) tripled(.param .b32 value) {
    .reg .b32 %v;
    ld.param.b32 %v, [value]; mul.lo.u32 %v, %v, 3; st.param.b32 [result], %v;
}
"""
CALL = """{ .param .b32 value; .param .b32 result;
    st.param.b32 [value], %r1; call (result), tripled, (value); ld.param.b32 %r1, [result]; }"""
STATEMENTS = [
    "mad.lo.u32 %r1, %r1, 5, %index;",
    "st.global.u32 [%cell], %r1;",
    "st.global.u32 [%cell+4], %r1;",
    "ld.global.u32 %r2, [%cell+8]; add.u32 %r1, %r1, %r2;",
    "st.shared.u32 [%r9], %r1;",
    "ld.shared.u32 %r2, [%r9+4]; xor.b32 %r1, %r1, %r2;",
    "atom.global.add.u32 %r1, [%out], %r1;",
    "bar.sync 0;",
    "shfl.sync.bfly.b32 %r1, %r1, 1, 31, -1;",
    "membar.gl;",
    CALL,
    "setp.eq.u32 %p1, %r1, 7; @%p1 exit;",
    "setp.eq.u32 %p1, %r1, 78; @%p1 trap;",
]
# In these, %rd5 is the address of 16 bytes of the thread's own, and %r7 that of its cell in `WIDE`.
HARMLESS = [
    "mad.lo.u32 %r1, %r1, 5, %index;",
    "add.u32 %r5, %r5, 3; xor.b32 %r1, %r1, %r5;",
    "setp.lt.u32 %p4, %thread, 17; @!%p4 add.u32 %r5, %r5, 1; @%p4 st.global.u32 [%rd5], %r5;",
    "st.global.v2.u32 [%rd5+8], {%r1, %r5};",
    "ld.global.v4.u32 {%r2, _, %r3, %r6}, [%rd5]; add.u32 %r1, %r2, %r3; xor.b32 %r1, %r1, %r6;",
    "mov.b64 %rd6, {%r1, %r5}; st.u64 [%rd5], %rd6;",
    "st.global.u32 [%cell], %r1;",
    "st.shared.u32 [%r7], %r1;",
    "ld.shared.u32 %r2, [%r7]; add.u32 %r1, %r1, %r2;",
    "st.local.u32 [own+4], %r1; ld.local.s8 %r1, [own+5];",
    "shfl.sync.up.b32 %r1|%p5, %r1, 3, 0, -1; @%p5 add.u32 %r1, %r1, 1;",
    "bar.sync 0;",
    CALL,
]
RISKY = [
    *STATEMENTS,
    "ld.global.u32 %r2, [%out+8]; add.u32 %r1, %r1, %r2;",
    "ld.shared.u32 %r2, [WIDE+12]; add.u32 %r1, %r1, %r2;",
    "xor.b32 %r8, %r7, 20; ld.shared.u32 %r2, [%r8]; add.u32 %r1, %r1, %r2;",
    "and.b32 %r8, %r7, -8; st.shared.u32 [%r8], %r1;",
    "st.shared.u32 [WIDE], %r5;",
    "st.global.u8 [%rd5+17], %r1;",
    "ld.global.v2.u32 {%r2, %r1}, [%rd5+16];",
    "st.global.v2.u32 [%cell], {%r1, %r1};",
    "st.shared.u32 [%r7+8], %r1;",
    "bar.warp.sync -1;",
]


def _statements(chance, depth, plain):
    return "\n".join(_statement(chance, depth, plain) for _ in range(chance.randint(2, 4)))


def _statement(chance, depth, plain):
    kind = chance.choice(["plain", "plain", "if", "loop"]) if depth else "plain"
    if kind == "if":
        test = f"and.b32 %r3, %r1, {chance.choice([1, 4, 32])}; setp.eq.u32 %p2, %r3, 0;"
        return f"{{ {test} @%p2 bra end;\n{_statements(chance, depth - 1, plain)}\nend: }}"
    if kind == "loop":
        start = f".reg .b32 left; and.b32 left, {chance.choice(['%thread', '%block', '1'])}, 1;"
        repeat = "setp.ne.u32 %p3, left, 0; sub.u32 left, left, 1; @%p3 bra again;"
        return f"{{ {start} again:\n{_statements(chance, depth - 1, plain)}\n{repeat} }}"
    return chance.choice(plain)


def random_launch(chance):
    start = "mov.u32 %r1, %index; mov.u32 %r9, TILE; mad.lo.u32 %r9, %thread, 4, %r9;"
    ptx = kernel(f"{start}\n{_statements(chance, 2, STATEMENTS)}\nst.global.u32 [%cell], %r1;", DECLARATIONS)
    return launch(ptx, threads=40, blocks=2, only_blocks=chance.choice([None, [0, 1]]))


def random_loops(chance):
    """Most of its statements are harmless, so that a fault comes late or not at all."""
    threads = chance.choice([5, 32, 40, 64])
    blocks = chance.choice([1, 3])
    start = f"""
        .local .b32 own[2]; mov.u32 %r1, %index; mov.u32 %r9, TILE; mad.lo.u32 %r9, %thread, 4, %r9;
        mad.wide.u32 %rd5, %index, 16, %out; add.u64 %rd5, %rd5, {4 * 64 * blocks};
        mov.u32 %r7, WIDE; mad.lo.u32 %r7, %thread, 4, %r7; {chance.choice(["", *["st.shared.u32 [%r7], 1;"] * 4])}
    """
    statements = HARMLESS + chance.sample(RISKY, chance.randrange(5)) * 2
    body = "\n".join(_statements(chance, depth, statements) for depth in (0, 2, 1))
    ptx = kernel(f"{start}\n{body}\nst.global.u32 [%cell], %r1;", f"{DECLARATIONS} .shared .b32 WIDE[64];")
    only_blocks = chance.choice([None, range(blocks)])
    return launch(ptx, threads, blocks, out=range(5 * 64 * blocks), only_blocks=only_blocks)


# Which of its block's cells a thread takes, into %r2. Those of the first kind give no two threads the same.
OWN_CELLS = [
    "mov.u32 %r2, %thread;",
    "xor.b32 %r2, %thread, 1;",
    "xor.b32 %r2, %thread, 32;",
    "sub.u32 %r2, 127, %thread;",
]
COMMON_CELLS = ["mov.u32 %r2, 3;", "shr.u32 %r2, %thread, 3;", "and.b32 %r2, %thread, 5;", "and.b32 %r2, %r1, 63;"]
# The bytes, the type and the operand of an access.
WIDTHS = [
    (1, "u8", "%r1"),
    (2, "s16", "%r1"),
    (4, "u32", "%r1"),
    (8, "u64", "%rd1"),
    (8, "v2.u32", "{%r1, %r5}"),
    (16, "v4.u32", "{%r1, %r5, %r6, %r4}"),
]
# The space, and the register that has the address of the block's cells. %rd9 is the same in all blocks.
MEMORIES = [(".shared", "%rd6"), (".shared", "%rd6"), ("", "%rd7"), (".global", "%rd8"), ("", "%rd8")]
GUARDS = ["", "", "", "", "@%p5", "@!%p6", "@%p7", "@%p8"]
WEAKER_THAN_A_BARRIER = ["", "", "bar.warp.sync -1;", "membar.gl;", "@%p7 bar.sync 0;", "@!%p8 exit; bar.sync 0;"]
CELLS, CELL_BYTES = 128, 16
STORING_CALL = """{ .param .b64 address; .param .b32 value; st.param.b64 [address], %rd2; st.param.b32 [value], %r1;
    call store, (address, value); }"""
PHASE_DECLARATIONS = f"""
.shared .align 16 .b8 CELLS[{CELLS * CELL_BYTES}];
.func store(.param .b64 address, .param .b32 value) {{
    .reg .b32 %v; .reg .b64 %a;
    ld.param.b64 %a, [address]; ld.param.b32 %v, [value]; st.u32 [%a], %v;
}}
"""


def _phase(chance, widths):
    """Reads of any cells, or accesses to each thread's own. It has no race, unless blocks meet at %rd9."""
    space, base = chance.choice([*MEMORIES * 10, (".global", "%rd9")])
    size, kind, operand = chance.choice(widths)
    own_cell = chance.choice([None, *OWN_CELLS[:1], chance.choice(OWN_CELLS)])
    accesses = [f"ld{space}.{kind} {operand}, [%rd2];"] * 4 + [f"ld.volatile{space}.{kind} {operand}, [%rd2];"]
    if own_cell:
        accesses += [f"st{space}.{kind} [%rd2], {operand};"] * 8
    if own_cell and size >= 4:
        accesses.append(f"red{space}.add.u32 [%rd2], 1;" if space else STORING_CALL)
    statements = []
    for _ in range(chance.randint(1, 3)):
        access = chance.choice(accesses)
        guard = "" if access == STORING_CALL else chance.choice(GUARDS)
        statements += [own_cell or chance.choice(OWN_CELLS + COMMON_CELLS), f"mad.wide.u32 %rd2, %r2, {size}, {base};"]
        statements += [f"{guard} {access}", "mad.lo.u32 %r1, %r1, 5, %index; mad.wide.u32 %rd1, %r1, 77, %rd1;"]
    return " ".join(statements)


def random_phases(chance):
    """A loop over phases of accesses of any width and pattern. A barrier ends most, so races are few and far apart."""
    threads = chance.choice([8, 32, 36, 64, 96])
    blocks = chance.choice([1, 2, 3])
    widths = chance.choice([WIDTHS, WIDTHS[2:], WIDTHS[2:3]])
    start = f"""
        mov.u32 %r1, %index; mov.u64 %rd6, CELLS; cvta.shared.u64 %rd7, %rd6;
        mov.u64 %rd9, %out; mad.wide.u32 %rd8, %block, {CELLS * CELL_BYTES}, %out;
        setp.lt.u32 %p5, %thread, 16; setp.eq.u32 %p6, %thread, 7;
        setp.eq.u32 %p7, %block, 0; setp.lt.u32 %p8, %thread, 35;
        mov.u32 %r2, %thread;
        clear: mad.wide.u32 %rd2, %r2, {CELL_BYTES}, %rd6; st.shared.v4.u32 [%rd2], {{%r2, %r1, 0, 1}};
        add.u32 %r2, %r2, {threads}; setp.lt.u32 %p1, %r2, {chance.choice([*[CELLS] * 9, 40])}; @%p1 bra clear;
        bar.sync 0;
    """
    ends = ["bar.sync 0;"] * 20 + WEAKER_THAN_A_BARRIER
    phases = "\n".join(f"{_phase(chance, widths)} {chance.choice(ends)}" for _ in range(chance.randint(2, 6)))
    repeat = "add.u32 %r9, %r9, 1; setp.lt.u32 %p1, %r9, 2; @%p1 bra again;"
    end = chance.choice(["", _phase(chance, widths)])
    ptx = kernel(f"{start}\nagain: {phases}\n{repeat}\n{end}", PHASE_DECLARATIONS)
    only_blocks = chance.choice([None, range(blocks)])
    return launch(ptx, threads, blocks, out=range(blocks * CELLS * CELL_BYTES // 4), only_blocks=only_blocks)


GENERATORS = (random_launch, random_loops, random_phases)
