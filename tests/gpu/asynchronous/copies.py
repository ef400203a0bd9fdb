"""The cases of `cp.async`, bulk copies, TMA, barriers and clusters."""

import itertools

from oxide_analyzers.emulator import TensorMap
from oxide_analyzers.ptx.datatypes import DataType
from oxide_analyzers.ptx.fragments import ElementType
from tests.gpu.asynchronous.case import Case, chance_for, dump_tile, fill_tile
from tests.gpu.asynchronous.matrices import floats

SIZE = 4096
COMPLETION = "mbarrier::complete_tx::bytes"
CLUSTER_SYNC = "barrier.cluster.arrive; barrier.cluster.wait;"
WAIT = "wait: mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 %p0, [%bar], 0; @!%p0 bra wait;"
WAIT_FOR_STORE = "@%first cp.async.bulk.commit_group; @%first cp.async.bulk.wait_group 0;"
STORE_R0 = "mad.wide.u32 %rd0, %index, 4, %out; st.global.b32 [%rd0], %r0;"


def expect(size):
    return f"""@%first mbarrier.init.shared.b64 [%bar], 1; fence.proxy.async; {CLUSTER_SYNC}
    @%first mbarrier.arrive.expect_tx.shared.b64 _, [%bar], {size};"""


def into_tile(name, body, blocks=1, **settings):
    """The tile starts as random bytes, so that it shows which were not written."""
    body = f"{fill_tile(SIZE, 32)} {body} {dump_tile(SIZE, 32)} {CLUSTER_SYNC}"
    given = chance_for(name).bytes(8 * SIZE)
    return Case(name, body, given, bytes(SIZE * blocks), blocks=blocks, cluster=blocks, **settings)


def small_copies():
    places = "mad.lo.u32 %r1, %thread, 32, %tile; mad.wide.u32 %rd1, %thread, 48, %in; setp.gt.u32 %p1, %thread, 9;"
    for (cache, size), rest in itertools.product(
        (("ca", 4), ("ca", 8), ("ca", 16), ("cg", 16)), ("", ", %r2", ", %p1")
    ):
        copy = f"rem.u32 %r2, %thread, {size + 1}; cp.async.{cache}.shared.global [%r1], [%rd1+16], {size}{rest};"
        yield into_tile(f"cp.async.{cache}/{size}/{rest[3:]}", f"{places} {copy} cp.async.wait_all;")
    for arrival in (".noinc.shared.b64 [%bar];", ".shared.b64 [%bar]; mbarrier.arrive.shared.b64 _, [%bar];"):
        start = "@%first mbarrier.init.shared.b64 [%bar], 32; bar.sync 0; cp.async.cg.shared.global [%r1], [%rd1], 16;"
        yield into_tile(
            f"cp.async.mbarrier.arrive{arrival.split()[0]}",
            f"{places} {start} cp.async.mbarrier.arrive{arrival} {WAIT}",
        )


def bulk_copies():
    load = f"cp.async.bulk.shared::cluster.global.{COMPLETION}"
    yield into_tile("cp.async.bulk/load", f"{expect(208)} @%first {load} [%tile+48], [%in+4112], 208, [%bar]; {WAIT}")
    one = "setp.eq.u32 %p1, %index, 32;"
    multicast = f"{one} @%p1 {load}.multicast::cluster [%tile+16], [%in+64], 96, [%bar], 15;"
    yield into_tile("cp.async.bulk/multicast", f"{expect(96)} {multicast} {WAIT}", blocks=4)
    partner = (
        "xor.b32 %r1, %block, 1; mapa.shared::cluster.u32 %r2, %tile, %r1; mapa.shared::cluster.u32 %r3, %bar, %r1;"
    )
    across = f"@%first cp.async.bulk.shared::cluster.shared::cta.{COMPLETION} [%r2+1024], [%tile], 512, [%r3];"
    yield into_tile("cp.async.bulk/across", f"{expect(512)} {partner} {across} {WAIT}", blocks=2)
    store = f"""mad.lo.u32 %r2, %thread, 8, %r2;
    st.async.weak.shared::cluster.{COMPLETION}.v2.b32 [%r2], {{%index, %r1}}, [%r3];"""
    yield into_tile("st.async", f"{expect(256)} {partner} {store} {WAIT}", blocks=2)
    for reduction in ("add.u32", "min.s32", "inc.u32", "xor.b32"):
        update = f"red.async.relaxed.cluster.shared::cluster.{COMPLETION}.{reduction} [%r2], %index, [%r3];"
        place = "mad.lo.u32 %r2, %thread, 8, %r2;"
        yield into_tile(f"red.async.{reduction}", f"{expect(128)} {partner} {place} {update} {WAIT}", blocks=2)
    remote = """mad.lo.u32 %r2, %thread, 4, %r2; ld.shared::cluster.u32 %r4, [%r2];
    st.shared::cluster.u32 [%r2+128], %r4;
    red.shared::cluster.add.u32 [%r2+256], %index; getctarank.shared::cluster.u32 %r5, %r2;
    cvta.shared.u64 %rd1, tile; mapa.u64 %rd1, %rd1, %r1; mad.wide.u32 %rd1, %thread, 4, %rd1;
    st.u32 [%rd1+512], %r5;"""
    yield into_tile("mapa", f"{CLUSTER_SYNC} {partner} {remote} {CLUSTER_SYNC}", blocks=4)

    reductions = ["add.u32", "add.u64", "min.s32", "max.u64", "inc.u32", "dec.u32", "xor.b32", "and.b64", "add.f32"]
    for reduction in ["", *reductions, "add.f64", "add.noftz.f16", "add.noftz.bf16", "max.f16", "min.bf16"]:
        opcode = "cp.reduce.async.bulk" if reduction else "cp.async.bulk"
        name = f"{opcode}.global.shared::cta.bulk_group.{reduction}".rstrip(".")
        chance = chance_for(name)
        given, out = chance.bytes(SIZE), chance.bytes(SIZE)
        if "f" in reduction.rpartition(".")[2]:
            element = ElementType(reduction.rpartition(".")[2])
            given, out = (
                b"".join(floats(chance, element, SIZE // element.bits * 2, style) for style in (0, 2, 5, 6))
                for _ in "io"
            )
        body = f"{fill_tile(SIZE, 32)} @%first {name} [%out+32], [%tile+16], {SIZE - 64}; {WAIT_FOR_STORE}"
        yield Case(name, body, given, out)


def boxes():
    """Each is a tensor map, where its box starts, and how far into the tile it goes."""
    plain = TensorMap(DataType.F32, (20, 12), (8, 4))
    for corner in ((4, 3), (16, 10), (-4, -1), (40, 0), (1, 0)):
        yield plain, corner, 0
    yield plain, (0, 0), 16
    for element in map(DataType, ("f16", "bf16", "f32", "f64")):
        yield TensorMap(element, (24, 3), (16, 4), fills_nan=True), (16, 1), 0
    for swizzle, offset in itertools.product((32, 64, 128), (0, 384)):
        yield TensorMap(DataType.BF16, (80, 30), (swizzle // 2, 20), swizzle), (32, 12), offset
    for swizzle, row_bytes in ((32, 16), (64, 32), (128, 16), (128, 48), (128, 64)):
        yield TensorMap(DataType.U8, (128, 24), (row_bytes, 20), swizzle), (16, 2), 0
    yield TensorMap(DataType.U8, (37, 5), (32, 4), strides=(64,)), (16, 2), 0
    yield TensorMap(DataType.F16, (13, 5), (16, 4), strides=(48,)), (0, 2), 128
    yield TensorMap(DataType.F32, (9, 5), (8, 4), strides=(48,)), (4, 2), 128
    yield TensorMap(DataType.U32, (100,), (64,)), (48,), 0
    yield TensorMap(DataType.U64, (6, 5, 4), (4, 3, 2), 32), (4, 3, 1), 0
    yield TensorMap(DataType.U16, (16, 3, 4, 5), (8, 2, 3, 2)), (8, 2, 0, 4), 0
    yield TensorMap(DataType.S32, (8, 2, 3, 2, 4), (4, 2, 2, 2, 3)), (4, 1, 1, 0, 2), 0


def tensor_copies():
    for tensor_map, corner, offset in boxes():
        numbers = ("x".join(map(str, each)) for each in (tensor_map.shape, tensor_map.box, corner))
        name = "/".join(map(str, (tensor_map.element, *numbers, tensor_map.swizzle, offset)))
        opcode = f"cp.async.bulk.tensor.{len(corner)}d"
        box = f"[%map, {{{', '.join(map(str, corner))}}}]"
        load = f"@%first {opcode}.shared::cluster.global.tile.{COMPLETION} [%tile+{offset}], {box}, [%bar];"
        yield into_tile(f"tma.load/{name}", f"{expect(tensor_map.box_bytes)} {load} {WAIT}", tensor_map=tensor_map)
        if not tensor_map.fills_nan:
            store = f"{opcode}.global.shared::cta.tile.bulk_group {box}, [%tile+{offset}];"
            yield stored(f"tma.store/{name}", store, tensor_map)
    tensor_map = TensorMap(DataType.U32, (20, 12), (8, 4))
    reduce = "cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.tile.bulk_group [%map, {16, 2}], [%tile];"
    yield stored("tma.reduce", reduce, tensor_map)
    ragged = TensorMap(DataType.U32, (9, 5), (8, 4), strides=(48,))
    yield stored("tma.reduce/ragged", reduce.replace("{16, 2}", "{4, 2}"), ragged)
    store = "cp.async.bulk.tensor.1d.global.shared::cta.tile.bulk_group [%map, {16}], [%tile];"
    yield stored("tma.store/ragged-line", store, TensorMap(DataType.U8, (37,), (32,)))
    opcode = f"cp.async.bulk.tensor.2d.shared::cluster.global.tile.{COMPLETION}.multicast::cluster"
    load = f"setp.eq.u32 %p1, %index, 0; @%p1 {opcode} [%tile], [%map, {{4, 1}}], [%bar], 3;"
    yield into_tile("tma.multicast", f"{expect(128)} {load} {WAIT}", blocks=2, tensor_map=tensor_map)


def stored(name, instruction, tensor_map):
    chance = chance_for(name)
    body = f"{fill_tile(SIZE, 32)} @%first {instruction} {WAIT_FOR_STORE}"
    out = chance.bytes(tensor_map.tensor_bytes + 64)
    return Case(name, body, chance.bytes(SIZE), out, tensor_map=tensor_map, maps_output=True)


def phases(*steps):
    """One thread acts on an mbarrier of two arrivals, and notes after each step whether an odd phase is under way."""
    note = "mbarrier.test_wait.parity.shared.b64 %p1, [%bar], 0; selp.u32 %r1, 1, 0, %p1; mad.lo.u32 %r0, %r0, 2, %r1;"
    body = "mov.u32 %r0, 1; mbarrier.init.shared.b64 [%bar], 2;"
    for step in steps:
        action, _, operand = step.partition(" ")
        result = "_, " if action.startswith("arrive") else ""
        body += f"mbarrier.{action}.shared.b64 {result}[%bar], {operand}; {note}"
    return Case(f"mbarrier/{','.join(steps).replace(' ', '=')}", body + STORE_R0, bytes(4), bytes(4), threads=1)


def barriers():
    def result(name, body, threads=128, **settings):
        blocks = settings.get("blocks", 1)
        return Case(name, f"{body} {STORE_R0}", bytes(4), bytes(4 * threads * blocks), threads=threads, **settings)

    yield phases("arrive 1", "arrive 1", "arrive 2", "arrive 1")
    yield phases("arrive.expect_tx 48", "arrive 1", "complete_tx 16", "complete_tx 32", "arrive 2")
    yield phases("complete_tx 16", "arrive 2", "expect_tx 16", "expect_tx 32", "arrive 2", "complete_tx 48")
    yield phases("arrive_drop 1", "arrive 1", "arrive 1", "arrive 1")
    vote = "setp.lt.u32 %p1, %thread, 70; shr.u32 %r1, %thread, 6; add.u32 %r1, %r1, 1;"
    for operands in ("0", "%r1, 64"):
        name = operands.replace(" ", "")
        yield result(f"bar.red.popc/{name}", f"{vote} bar.red.popc.u32 %r0, {operands}, %p1;")
        for operator in ("and", "or"):
            body = f"{vote} bar.red.{operator}.pred %p2, {operands}, !%p1; selp.u32 %r0, 7, 3, %p2;"
            yield result(f"bar.red.{operator}/{name}", body)
    hand_over = """and.b32 %r1, %thread, 31; mad.lo.u32 %r1, %r1, 4, %tile; setp.ge.u32 %p1, %thread, 96;
    mov.u32 %r0, 0; @%p1 bra give; bar.sync 3, 128; ld.shared.u32 %r0, [%r1]; bra done;
    give: st.shared.u32 [%r1], %thread; bar.arrive 3, 128; done:"""
    yield result("bar.arrive", hand_over)
    yield result("bar.sync/partial-warp", "bar.sync 1, 64; mov.u32 %r0, 5;", threads=40)
    yield result("bar.sync/exited", "setp.ge.u32 %p1, %thread, 64; @%p1 exit; bar.sync 1, 128; mov.u32 %r0, 5;")
    yield result(
        "barrier.cluster/exited",
        f"setp.ge.u32 %p1, %index, 192; @%p1 exit; {CLUSTER_SYNC} mov.u32 %r0, 5;",
        blocks=2,
        cluster=2,
    )
    for mask in (-1, 0xFF0):
        elect = f"elect.sync %r0|%p2, {mask}; @%p2 add.u32 %r0, %r0, 100;"
        member = f"shr.u32 %r1, {mask}, %thread; and.b32 %r0, %r1, 1; setp.eq.u32 %p1, %r0, 0; @%p1 bra done;"
        yield result(f"elect/{mask}", f"{member} {elect} done:", threads=32)
    pointers = "cvta.shared.u64 %rd1, tile; xor.b32 %r1, %block, 1; mapa.u64 %rd2, %rd1, %r1; mov.u32 %r0, 0;"
    for space in ("global", "shared", "shared::cluster", "local"):
        tests = (
            f"isspacep.{space} %p1, {each}; @%p1 add.u32 %r0, %r0, {2**bit};"
            for bit, each in enumerate(("%in", "%rd1", "%rd2"))
        )
        yield result(f"isspacep.{space}", pointers + "".join(tests), threads=1, blocks=2, cluster=2)
    for name in (
        "cluster_ctarank",
        "cluster_nctarank",
        "cluster_ctaid.x",
        "cluster_nctaid.x",
        "clusterid.x",
        "nclusterid.x",
    ):
        yield result(f"%{name}", f"mov.u32 %r0, %{name};", threads=1, blocks=6, cluster=2)


def cases():
    return itertools.chain(small_copies(), bulk_copies(), tensor_copies(), barriers())
