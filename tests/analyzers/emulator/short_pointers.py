"""Kernels with 32-bit addresses outside global memory, as llc emits with `--nvptx-short-ptr`.

Each leaves 10, 11, 12 and 13 in `out` when four threads run it.
"""

from tests.analyzers.emulator.kernels import kernel

TABLE = ".const .align 4 .b32 table[4] = {10, 11, 12, 13};"
STORE = "st.global.u32 [%cell], %r9;"
FILL_FRAME = """
    .local .align 16 .b8 depot[16];
    mov.u32 %r1, depot;
    st.local.v4.u32 [%r1], {10, 11, 12, 13};
"""
CALLEES = """
.func (.param .b32 loaded) load_generic(.param .b64 pointer) {
    .reg .b32 %r<2>; .reg .b64 %rd<3>;
    ld.param.u64 %rd1, [pointer];
    cvta.to.local.u64 %rd2, %rd1;
    cvt.u32.u64 %r1, %rd2;
    ld.local.u32 %r1, [%r1];
    st.param.b32 [loaded], %r1;
    ret;
}
.func (.param .b32 sum) add_ten(.param .align 4 .b8 pair[8]) {
    .local .align 4 .b8 callee_depot[4];
    .reg .b32 %r<4>;
    mov.b32 %r1, pair;
    ld.local.u32 %r2, [%r1+4];
    mov.b32 %r3, callee_depot;
    st.local.u32 [%r3], 10;
    ld.local.u32 %r3, [%r3];
    add.u32 %r2, %r2, %r3;
    st.param.b32 [sum], %r2;
    ret;
}
"""

KERNELS = {
    "a truncated stack pointer": kernel(f"""
        .local .align 16 .b8 depot[16];
        mov.b64 %rd1, depot;
        cvt.u32.u64 %r1, %rd1;
        st.local.v4.u32 [%r1], {{10, 11, 12, 13}};
        mad.lo.u32 %r2, %thread, 4, %r1;
        ld.local.u32 %r9, [%r2];
        {STORE}"""),
    "a local address made generic": kernel(f"""{FILL_FRAME}
        mad.lo.u32 %r2, %thread, 4, %r1;
        cvt.u64.u32 %rd1, %r2;
        cvta.local.u64 %rd2, %rd1;
        ld.u32 %r9, [%rd2];
        {STORE}"""),
    "a constant": kernel(
        f"mov.u32 %r1, table; mad.lo.s32 %r2, %thread, 4, %r1; ld.const.u32 %r9, [%r2]; {STORE}", TABLE
    ),
    "a constant at an offset that wraps": kernel(
        f"""mov.u32 %r1, table;
        add.u32 %r1, %r1, 0x7FFFFFFC;
        add.u32 %r2, %thread, 0x20000001;
        mad.lo.u32 %r2, %r2, 4, %r1;
        ld.const.u32 %r9, [%r2];
        {STORE}""",
        TABLE,
    ),
    "a constant address made generic": kernel(
        f"""mov.u32 %r1, table;
        cvt.u64.u32 %rd1, %r1;
        cvta.const.u64 %rd2, %rd1;
        mad.wide.u32 %rd3, %thread, 4, %rd2;
        ld.u32 %r9, [%rd3];
        {STORE}""",
        TABLE,
    ),
    "a shared address, there and back": kernel(f"""
        .shared .align 4 .b32 tile[4];
        mov.u32 %r1, tile;
        cvt.u64.u32 %rd1, %r1;
        cvta.shared.u64 %rd2, %rd1;
        mad.wide.u32 %rd3, %thread, 4, %rd2;
        add.u32 %r2, %thread, 10;
        st.u32 [%rd3], %r2;
        cvta.to.shared.u64 %rd4, %rd3;
        cvt.u32.u64 %r3, %rd4;
        ld.shared.u32 %r9, [%r3];
        {STORE}"""),
    "a kernel's parameter": kernel("""
        mov.b32 %r1, out_param;
        ld.param.u64 %rd1, [%r1];
        mad.wide.u32 %rd2, %thread, 4, %rd1;
        add.u32 %r2, %thread, 10;
        st.global.u32 [%rd2], %r2;"""),
    "the caller's frame": kernel(
        f"""{FILL_FRAME}
        mad.lo.u32 %r2, %thread, 4, %r1;
        cvt.u64.u32 %rd1, %r2;
        cvta.local.u64 %rd2, %rd1;
        {{ .param .b64 argument; .param .b32 result;
        st.param.b64 [argument], %rd2;
        call.uni (result), load_generic, (argument);
        ld.param.b32 %r9, [result]; }}
        {STORE}""",
        CALLEES,
    ),
    "the callee's frame and parameter": kernel(
        f"""{{ .param .align 4 .b8 argument[8]; .param .b32 result;
        st.param.b32 [argument+4], %thread;
        call.uni (result), add_ten, (argument);
        ld.param.b32 %r9, [result]; }}
        {STORE}""",
        CALLEES,
    ),
}
