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


def _statements(chance, depth):
    return "\n".join(_statement(chance, depth) for _ in range(chance.randint(2, 4)))


def _statement(chance, depth):
    kind = chance.choice(["plain", "plain", "if", "loop"]) if depth else "plain"
    if kind == "if":
        test = f"and.b32 %r3, %r1, {chance.choice([1, 4, 32])}; setp.eq.u32 %p2, %r3, 0;"
        return f"{{ {test} @%p2 bra end;\n{_statements(chance, depth - 1)}\nend: }}"
    if kind == "loop":
        start = f".reg .b32 left; and.b32 left, {chance.choice(['%thread', '%block', '1'])}, 1;"
        repeat = "setp.ne.u32 %p3, left, 0; sub.u32 left, left, 1; @%p3 bra again;"
        return f"{{ {start} again:\n{_statements(chance, depth - 1)}\n{repeat} }}"
    return chance.choice(STATEMENTS)


def random_launch(chance):
    start = "mov.u32 %r1, %index; mov.u32 %r9, TILE; mad.lo.u32 %r9, %thread, 4, %r9;"
    ptx = kernel(f"{start}\n{_statements(chance, 2)}\nst.global.u32 [%cell], %r1;", DECLARATIONS)
    return launch(ptx, threads=40, blocks=2, only_blocks=chance.choice([None, [0, 1]]))
