import pytest

from oxide_analyzers.ptx import async_effects, effects
from oxide_analyzers.ptx.effects import UnknownEffect
from oxide_analyzers.ptx.instruction_table import formula_of
from oxide_analyzers.ptx.modifiers import parse_mnemonic
from tests.analyzers.ptx.programs import instruction

# An instruction, its effect, the registers that it writes, and those that it reads.
ROWS = [
    ("@!%p1 mad.wide.s32 %rd1, %r1, 4, %rd2", effects.Arithmetic, "%rd1", "%p1 %r1 %rd2"),
    ("mov.b64 {%r1, _}, %rd1", effects.Arithmetic, "%r1", "%rd1"),
    ("setp.lt.u32 %p1|%p2, %r1, %r2", effects.OpaqueResults, "%p1 %p2", "%r1 %r2"),
    ("prmt.b32.f4e %r1, %r2, %r3, %r4", effects.OpaqueResults, "%r1", "%r2 %r3 %r4"),
    ("madc.hi.cc.u32 %r1, %r2, %r3, %r4", effects.CarryArithmetic, "%r1", "%r2 %r3 %r4"),
    ("cvta.to.shared.u64 %rd1, %rd2", effects.AddressConversion, "%rd1", "%rd2"),
    ("ld.global.nc.L2::128B.v2.u32 {%r1, %r2}, [%rd1+8]", effects.MemoryLoad, "%r1 %r2", "%rd1"),
    ("st.shared.u32 [%r1], %r2", effects.MemoryStore, "", "%r2 %r1"),
    ("atom.cas.b32 %r1, [%rd1], %r2, %r3", effects.AtomicUpdate, "%r1", "%r2 %r3 %rd1"),
    ("red.global.add.u32 [%rd1], %r2", effects.AtomicUpdate, "", "%r2 %rd1"),
    ("cp.async.cg.shared.global [%r1], [%rd1], 16", effects.AsyncCopy, "", "%rd1 %r1"),
    ("cp.async.wait_group 1", effects.AsyncCopyGroup, "", ""),
    (
        "cp.async.ca.shared.global.L2::cache_hint [%r1], [%rd1], 8, %r2, %rd2",
        effects.AsyncCopy,
        "",
        "%r2 %rd2 %rd1 %r1",
    ),
    ("cp.async.bulk.global.shared::cta.bulk_group [%rd1], [%r1], %r2", async_effects.BulkCopy, "", "%r2 %r1 %rd1"),
    (
        "cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [%r1], [%rd1, {%r2}], [%r3]",
        async_effects.BulkCopy,
        "",
        "%rd1 %r2 %r1 %r3",
    ),
    ("cp.async.bulk.wait_group.read 1", async_effects.AsyncGroup, "", ""),
    ("cp.async.mbarrier.arrive.noinc.shared.b64 [%r1]", async_effects.AsyncCopyArrival, "", "%r1"),
    ("ldmatrix.sync.aligned.m8n8.x2.trans.b16 {%r1, %r2}, [%rd1]", async_effects.MatrixLoad, "%r1 %r2", "%rd1"),
    ("stmatrix.sync.aligned.m8n8.x1.shared.b16 [%r1], {%r2}", async_effects.MatrixStore, "", "%r2 %r1"),
    (
        "mma.sync.aligned.m8n8k16.row.col.s32.u8.s8.s32 {%r1, %r2}, {%r3}, {%r4}, {%r2, 0}",
        async_effects.MatrixProduct,
        "%r1 %r2",
        "%r3 %r4 %r2",
    ),
    (
        "wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16 {%r1, %r2}, %rd1, %rd2, %p1, 1, 1, 0, 0",
        async_effects.WarpgroupProduct,
        "%r1 %r2",
        "%r1 %r2 %rd1 %rd2 %p1",
    ),
    ("mapa.shared::cluster.u32 %r1, %r2, %r3", async_effects.ClusterAddress, "%r1", "%r2 %r3"),
    ("elect.sync _|%p1, %r1", effects.WarpElection, "%p1", "%r1"),
    ("membar.gl", effects.Fence, "", ""),
    ("bar.sync %r1", effects.BlockBarrier, "", "%r1"),
    ("barrier.cta.red.popc.aligned.u32 %r1, 0, !%p1", effects.BlockBarrier, "%r1", "%p1"),
    ("barrier.cluster.wait.aligned", effects.ClusterBarrier, "", ""),
    ("mbarrier.try_wait.parity.shared.b64 %p1, [%r1], %r2", effects.MbarrierOperation, "%p1", "%r2 %r1"),
    ("bar.warp.sync %r1", effects.WarpBarrier, "", "%r1"),
    ("shfl.sync.up.b32 %r1|%p1, %r2, 1, 0, %r3", effects.WarpCollective, "%r1 %p1", "%r2 %r3"),
    ("redux.sync.min.f32 %r1, %r2, -1", effects.OpaqueResults, "%r1", "%r2"),
    ("activemask.b32 %r1", effects.ActiveMask, "%r1", ""),
    ("@%p1 bra.uni away", effects.DirectBranch, "", "%p1"),
    ("brx.idx %r1, table", effects.IndirectBranch, "", "%r1"),
    ("call (result), %rd1, (argument), prototype", effects.FunctionCall, "", "%rd1"),
    ("call.uni helper", effects.FunctionCall, "", ""),
    ("nanosleep.u32 %r1", effects.NoEffect, "", "%r1"),
    ("novel.u32 %r1, [%rd1]", UnknownEffect, "", "%r1 %rd1"),
]


@pytest.mark.parametrize(("text", "effect", "written", "read"), ROWS)
def test_the_registers_that_an_instruction_writes_and_reads(text, effect, written, read):
    parsed = instruction(text)
    assert type(parsed.effect) is effect
    assert [register.name for register in parsed.registers_written] == written.split()
    assert [register.name for register in parsed.registers_read] == read.split()


def test_volatile_is_strong_but_not_atomic():
    orders = ("", ".volatile", ".relaxed.gpu")
    accesses = [instruction(f"ld{order}.u32 %r1, [%rd1]").effect.access for order in orders]
    assert [(access.is_strong, access.is_atomic) for access in accesses] == [
        (False, False),
        (True, False),
        (True, True),
    ]


def summary(access):
    verbs = [verb for verb in ("reads", "writes") if getattr(access, verb)]
    return f"{' and '.join(verbs)} {access.size} {access.space or 'generic'} {access.order}"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ld.param::entry.u8 %r1, [a]", ["reads 1 param weak"]),
        ("ld.volatile.v2.f64 {%rd1, %rd2}, [%rd3]", ["reads 16 generic volatile"]),
        ("st.release.gpu.global.u16 [%rd1], 1", ["writes 2 global release"]),
        ("atom.shared::cta.exch.b64 %rd1, [%r1], 0", ["reads and writes 8 shared relaxed"]),
        ("cp.async.ca.shared.global [%r1], [%rd1], 8", ["reads 8 global weak", "writes 8 shared weak"]),
        ("mbarrier.init.shared.b64 [%r1], 32", ["writes 8 shared release"]),
        ("mbarrier.arrive.relaxed.cta.b64 _, [%rd1]", ["reads and writes 8 generic relaxed"]),
        ("mbarrier.test_wait.shared.b64 %p1, [%r1], %rd1", ["reads 8 shared acquire"]),
    ],
)
def test_the_memory_that_an_instruction_accesses(text, expected):
    assert [summary(access) for access in instruction(text).effect.accesses] == expected


@pytest.mark.parametrize(
    ("text", "facts"),
    [
        ("fence.gpu", {"order": "acq_rel", "scope": "gpu"}),
        ("membar.cta", {"order": "sc", "scope": "cta"}),
        ("bar.sync 0", {"waits": True, "thread_count": None, "reduction": None}),
        ("bar.arrive 1, 64", {"waits": False, "thread_count": "64", "id": "1"}),
        ("bar.red.or.pred %p1, 2, 64, %p2", {"reduction": "or", "thread_count": "64", "id": "2"}),
        ("barrier.cluster.arrive", {"waits": False, "order": "release"}),
        ("barrier.cluster.arrive.relaxed", {"order": "relaxed"}),
        ("mbarrier.arrive.expect_tx.shared.b64 _, [%r1], 16", {"action": "arrive.expect_tx"}),
        ("vote.sync.any.pred %p1, %p2, 15", {"mask": "15", "mode": "any"}),
    ],
)
def test_what_an_instruction_orders(text, facts):
    effect = instruction(text).effect
    assert {name: str(getattr(effect, name)) for name in facts} == {name: str(value) for name, value in facts.items()}


@pytest.mark.parametrize(
    "text",
    [
        "ld.novel.u32 %r1, [%rd1]",
        "ld.v2.u32 %r1, [%rd1]",
        "ld.u32 %r1, %rd1",
        "ld.u32 %r1",
        "st.bulk.weak [%rd1], 64, 0",
        "st.u32 [%rd1]",
        "atom.nand.b32 %r1, [%rd1], 1",
        "red.add.u32 %rd1, 1",
        "addc.f32 %r1, %r2, %r3",
        "cvta.u64 %rd1, %rd2",
        "bar.novel 0",
        "barrier.cluster.novel",
        "bra %r1",
        "call",
        "cp.async.bulk.global.shared::cta.bulk_group.cp_mask [%rd1], [%r1], 64, 3",
        "wmma.store.d.sync.aligned.row.m16n16k16.f32 [%rd1], {%r1}",
    ],
)
def test_a_form_that_no_row_covers_may_do_anything(text):
    effect = instruction(text).effect
    assert isinstance(effect, UnknownEffect) and effect.may_write_global


@pytest.mark.parametrize(
    "text",
    [
        "stmatrix.sync.aligned.m16n8.x1.trans.shared.b8 [%r1], {%r2}",
        "tcgen05.wait::ld.sync.aligned",
        "mbarrier.pending_count.b64 %r1, %rd1",
    ],
)
def test_some_unknown_instructions_are_known_to_spare_global_memory(text):
    effect = instruction(text).effect
    assert isinstance(effect, UnknownEffect) and not effect.may_write_global


@pytest.mark.parametrize(
    "name",
    [
        "add.novel.u32",
        "selp.novel.b32",
        "mul24.hi.u32",
        "shf.novel.b32",
        "dp4a.u32",
        "testp.normal.f32",
        "cvt.rna.f32.f32",
        "add.global.u32",
        "add.rn.u32",
        "add.b128",
        "add.rz.f16",
        "add",
    ],
)
def test_no_modifier_of_an_arithmetic_instruction_is_ignored(name):
    assert formula_of(parse_mnemonic(name)) is None
    assert isinstance(instruction(f"{name} %r1, %r2, %r3").effect, effects.OpaqueResults)
