"""What kernels compute. Each arithmetic instruction is held against a GPU's bits in tests/gpu."""

import re

import numpy as np
import pytest

from oxide_analyzers import emulator
from oxide_analyzers.emulator.findings import InvalidAddress, KernelTrap, MisalignedAccess
from oxide_analyzers.ptx import parser
from tests.analyzers.emulator.kernels import findings, kernel, names, output, run, threads

STORE = "st.global.u32 [%cell], %r1;"
FACTORIAL = """
.func (.param .b32 product) factorial(.param .b32 n) {
    .reg .b32 %n, %rest; .reg .pred %is_zero;
    ld.param.b32 %n, [n]; setp.eq.u32 %is_zero, %n, 0; st.param.b32 [product], 1;
    @%is_zero ret;
    { .param .b32 inner; .param .b32 less;
    sub.u32 %rest, %n, 1; st.param.b32 [less], %rest; call (inner), factorial, (less); ld.param.b32 %rest, [inner]; }
    mul.lo.u32 %n, %n, %rest; st.param.b32 [product], %n;
}"""


def call_factorial(argument):
    call = f"st.param.b32 [n], {argument}; call (product), factorial, (n); ld.param.b32 %r1, [product];"
    return f"{{ .param .b32 n; .param .b32 product; {call} }}"


def test_threads_that_leave_a_loop_at_different_times_meet_again_at_a_label():
    body = "again: add.u32 %r2, %r2, 1; setp.le.u32 %p1, %r2, %thread; @%p1 bra again; end: activemask.b32 %r1;"
    assert output(run(kernel(body + STORE))) == [15] * 4


def test_a_recursive_function_has_a_frame_for_each_depth():
    assert output(run(kernel(call_factorial("%thread") + STORE, FACTORIAL), threads=6)) == [1, 1, 2, 6, 24, 120]


def test_a_finding_in_a_function_has_the_call_that_led_there():
    function = ".func clear(.param .b64 to) { .reg .b64 %to; ld.param.b64 %to, [to]; st.global.u32 [%to+16], 0; }"
    call = "{ .param .b64 to; st.param.b64 [to], %out; call clear, (to); }"
    ptx = kernel(call, function)
    (overrun,) = run(ptx).findings
    (store,) = overrun.instructions
    assert [ptx.splitlines()[each.line] for each in (store, *store.calls)] == [function, call]


def test_a_wait_for_the_timer_ends():
    body = """mov.u64 %rd1, %globaltimer; add.u64 %rd1, %rd1, 5000;
        again: add.u32 %r1, %r1, 1; mov.u64 %rd2, %globaltimer; setp.lt.u64 %p1, %rd2, %rd1; @%p1 bra again;"""
    assert output(run(kernel(body + STORE))) == [5] * 4


def test_each_block_has_the_shared_memory_that_a_driver_reserves():
    body = """mov.u32 %r2, %reserved_smem_offset_1; st.shared.u32 [%r2+284], %block; bar.sync 0;
        ld.shared.u32 %r1, [%r2+284];"""
    assert output(run(kernel(body + STORE), threads=1, blocks=3)) == [0, 1, 2]


def test_threads_that_spin_on_a_lock_let_its_holder_run():
    body = """take: atom.acquire.gpu.cas.b32 %r1, [lock], 0, 1; setp.ne.u32 %p1, %r1, 0; @%p1 bra take;
        ld.global.u32 %r2, [%out]; add.u32 %r2, %r2, 1; st.global.u32 [%out], %r2;
        st.release.gpu.u32 [lock], 0;"""
    assert output(run(kernel(body, ".global .u32 lock;"), blocks=2, out=[0], max_jumps=200)) == [8]


@pytest.mark.parametrize(
    ("update", "start", "end"),
    [
        ("add.u32 %r1, [%out], %thread", 10, 16),
        ("inc.u32 %r1, [%out], 2", 0, 1),
        ("add.f32 %r1, [%out], 0f3F800000", 0, 0x40800000),
        ("add.f32 %r1, [%out], 0f00000001", 0, 0),
    ],
)
def test_atomic_updates_of_one_address_all_count(update, start, end):
    assert output(run(kernel(f"atom.global.{update};"), out=[start])) == [end]


def test_each_thread_sees_the_atomic_updates_before_its_own():
    body = f"atom.global.add.u32 %r1, [counter], 2; {STORE}"
    assert output(run(kernel(body, ".global .u32 counter = 5;"))) == [5, 7, 9, 11]


def test_atomic_updates_of_several_addresses_with_a_result_that_is_dropped():
    body = "min.u32 %r1, %thread, 1; mad.wide.u32 %rd1, %r1, 4, %out; atom.global.inc.u32 _, [%rd1], 9;"
    assert output(run(kernel(body), out=[0, 0])) == [1, 3]


def test_an_mbarrier_starts_a_new_phase_each_time_that_all_have_arrived():
    arrive = "mbarrier.arrive.shared.b64 %rd1, [gate]; bar.sync 0;"
    body = f"""setp.eq.u32 %p1, %thread, 0; @%p1 mbarrier.init.shared.b64 [gate], 4; bar.sync 0; {arrive * 3}
        @%p1 mbarrier.inval.shared.b64 [gate]; cvt.u32.u64 %r1, %rd1; {STORE}"""
    assert output(run(kernel(body, ".shared .b64 gate;"))) == [2] * 4


def test_a_table_of_functions_does_not_keep_a_kernel_from_running():
    declarations = f"{FACTORIAL} .global .u64 table[2] = {{factorial, 5}};"
    assert output(run(kernel(f"ld.global.u32 %r1, [table+8]; {STORE}", declarations))) == [5] * 4


def test_one_generic_load_may_reach_several_state_spaces():
    body = f""".local .b32 mine; st.local.u32 [mine], 1; cvta.local.u64 %rd1, mine; cvta.const.u64 %rd2, fixed;
        setp.eq.u32 %p1, %thread, 1; selp.b64 %rd1, %rd2, %rd1, %p1;
        setp.eq.u32 %p1, %thread, 2; selp.b64 %rd1, %cell, %rd1, %p1;
        ld.u32 %r1, [%rd1]; {STORE}"""
    assert output(run(kernel(body, ".const .b32 fixed = 2;"), out=[3] * 4)) == [1, 2, 3, 1]


def test_thousands_of_local_variables_stay_apart():
    blocks = "".join(f"{{ .local .b32 v; st.local.u32 [v], {n}; ld.local.u32 %r1, [v]; }}" for n in (1, 2))
    body = f".local .b32 first; st.local.u32 [first], 7; {'{ .local .b32 v; }' * 3000} {blocks}"
    assert output(run(kernel(f"{body} ld.local.u32 %r2, [first]; add.u32 %r1, %r1, %r2; {STORE}"))) == [9] * 4


def test_an_asynchronous_copy_arrives():
    body = f""".shared .align 16 .b32 tile[4]; setp.eq.u32 %p1, %thread, 0;
        @%p1 cp.async.cg.shared.global [tile], [%out], 16; cp.async.wait_all; bar.sync 0;
        mov.u32 %r2, tile; mad.lo.s32 %r2, %thread, -4, %r2; ld.shared.u32 %r1, [%r2+12]; {STORE}"""
    assert output(run(kernel(body), out=[1, 2, 3, 4])) == [4, 3, 2, 1]


def test_the_ids_of_a_launch_in_three_dimensions():
    registers = ["%tid.x", "%tid.y", "%tid.z", "%ctaid.y", "%nctaid.y", "%warpid", "%laneid", "%dynamic_smem_size"]
    body = "".join(
        f"mov.u32 %r1, {name}; red.global.max.u32 [%out+{4 * index}], %r1;" for index, name in enumerate(registers)
    )
    out = emulator.GlobalBuffer("out", bytes(4 * len(registers)), 4)
    launch = emulator.EmulatedLaunch(parser.parse(kernel(body)), "kernel", (1, 3, 1), (5, 4, 2), [out], shared_bytes=12)
    assert output(emulator.run(launch)) == [4, 3, 1, 2, 3, 1, 31, 12]


def test_a_kernel_with_no_instructions_is_complete():
    launch = emulator.EmulatedLaunch(parser.parse(".entry empty() {}"), "empty", (2, 1, 1), (1, 1, 1), [])
    assert emulator.run(launch).is_complete


def test_a_trap_is_blamed_on_the_branch_that_leads_to_it():
    result = run(kernel(f"setp.eq.u32 %p1, %index, 5; @%p1 bra fail; {STORE} ret; fail: trap;"), blocks=2)
    (trap,) = result.findings
    assert isinstance(trap, KernelTrap) and names(trap) == ["bra"] and threads(trap) == [(1, 1)]
    assert not result.is_complete and not result.written


def test_an_index_past_a_branch_table_traps():
    (trap,) = findings("table: .branchtargets a, a; brx.idx %thread, table; a:")
    assert isinstance(trap, KernelTrap) and threads(trap) == [(0, 2)]


def test_an_illegal_address_ends_the_launch_after_what_was_found_before():
    body = "setp.eq.u32 %p1, %thread, 2; add.u64 %rd1, %cell, 8; selp.b64 %rd1, -16, %rd1, %p1; ld.u32 %r1, [%rd1];"
    overrun, illegal = findings(body)
    assert overrun.code == "bounds-exceeded" and threads(overrun) == [(0, 3)]
    assert isinstance(illegal, InvalidAddress) and illegal.address == 2**64 - 16 and threads(illegal) == [(0, 2)]


@pytest.mark.parametrize(
    ("access", "size"),
    [
        ("ld.global.v4.u32 {%r1, %r2, %r3, %r4}, [%out+8];", 16),
        ("st.global.v2.u32 [%out+4], {1, 2};", 8),
        (".shared .align 16 .b32 TILE[8]; cp.async.cg.shared.global [TILE+4], [%out], 16;", 16),
    ],
)
def test_a_vector_is_aligned_as_a_whole(access, size):
    (finding,) = findings(access, threads=1, out=[0] * 8)
    assert isinstance(finding, MisalignedAccess) and finding.size == size


def test_a_misaligned_address_ends_the_launch():
    (finding,) = findings("st.global.u64 [%cell], 1;")
    assert isinstance(finding, MisalignedAccess) and (finding.size, finding.location.offset) == (8, 4)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("novel.u32 %r1;", "does not know the instruction `novel.u32`"),
        ("tcgen05.wait::ld.sync.aligned;", "the instruction `tcgen05.wait::ld.sync.aligned`"),
        ("red.global.add.v2.f32 [%out], {%r1, %r2};", "the instruction `red.global.add.v2.f32`"),
        ("mov.u64 %rd1, %clock64;", "the operand `%clock64`"),
        ("mov.u32 %r1.x, 0;", "the operand `%r1.x`"),
        ("call %rd1, (), prototype;", "cannot call through a pointer"),
        ("call elsewhere;", "cannot call `elsewhere`"),
        ("call (%r1), factorial, (%r2);", "cannot pass `%r1`"),
        ("spin: bra spin;", "run out of steps"),
    ],
)
def test_what_the_emulator_lacks_is_refused_by_name(body, message):
    ptx = kernel(body, f".extern .func elsewhere(); {FACTORIAL}")
    with pytest.raises(emulator.CannotEmulateError, match=re.escape(message)) as refusal:
        run(ptx, max_jumps=50)
    assert "steps" in message or ptx.splitlines()[refusal.value.line] == body


def test_endless_recursion_and_a_vast_grid_are_refused():
    with pytest.raises(emulator.CannotEmulateError, match="100 deep"):
        run(kernel(call_factorial(-1), FACTORIAL))
    with pytest.raises(emulator.CannotEmulateError, match="at most"):
        run(kernel(""), threads=1024, blocks=2**20, out=np.zeros(1))
