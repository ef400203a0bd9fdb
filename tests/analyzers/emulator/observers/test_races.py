import itertools
import random

import pytest

from oxide_analyzers.emulator.findings import DataRace
from oxide_analyzers.emulator.observers import shadow_memory
from tests.analyzers.emulator.kernels import findings, names, threads

WRITE = "add.u32 %r1, %index, 1; st.global.u32 [%cell], %r1;"
HALF_WARP_BARRIER = "and.b32 %r5, %thread, 16; shl.b32 %r5, 0xFFFF, %r5; bar.warp.sync %r5;"


def neighbour(distance):
    """Reads the element of the thread whose index differs in those bits."""
    return f"xor.b32 %r2, %index, {distance}; mad.wide.u32 %rd1, %r2, 4, %out; ld.global.u32 %r3, [%rd1];"


def test_a_race_names_both_accesses_and_both_threads():
    (race,) = findings(WRITE + neighbour(1))
    assert isinstance(race, DataRace) and (race.writes, race.other_writes) == (False, True)
    assert names(race) == ["ld.global.u32", "st.global.u32"] and threads(race) == [(0, 0), (0, 1)]
    assert (race.location.buffer, race.location.index) == ("out", 1)


@pytest.mark.parametrize("most_deferred", [0, 200, 2**22])
def test_reads_that_come_long_before_a_buffers_first_write_are_not_lost(most_deferred, monkeypatch):
    monkeypatch.setattr(shadow_memory, "_MAX_DEFERRED_READS", most_deferred)
    body = f"""setp.eq.u32 %p1, %block, 0; @%p1 ld.global.u32 %r1, [%out+36];
        {"ld.global.u32 %r1, [%cell];" * 5}
        setp.eq.u32 %p2, %block, 2; @%p2 st.global.u32 [%cell], 1;"""
    (race,) = findings(body, blocks=3, only_blocks=[0, 1, 2])
    assert (race.writes, race.other_writes, race.location.index) == (True, False, 9)
    assert [block for block, _ in threads(race)] == [2, 0]


@pytest.mark.parametrize(
    ("between", "distance", "races"),
    [
        ("bar.sync 0;", 32, False),
        ("bar.sync 0;", 64, True),
        ("bar.warp.sync -1;", 1, False),
        ("bar.warp.sync -1;", 32, True),
        ("membar.gl;", 64, True),
        ("atom.global.add.u32 %r4, [flag], 1;", 64, True),
        ("membar.gl; atom.global.add.u32 %r4, [flag], 1;", 64, True),
        ("st.release.gpu.u32 [flag], 1; ld.acquire.gpu.u32 %r4, [flag];", 64, True),
        ("shfl.sync.bfly.b32 %r4, %thread, 1, 31, -1;", 1, True),
        ("vote.sync.ballot.b32 %r4, %p1, -1;", 1, True),
        (HALF_WARP_BARRIER, 8, False),
        (HALF_WARP_BARRIER, 16, True),
        (f"bar.warp.sync -1; {HALF_WARP_BARRIER}", 16, False),
    ],
)
def test_what_orders_two_accesses(between, distance, races):
    assert bool(findings(WRITE + between + neighbour(distance), ".global .u32 flag;", threads=64, blocks=2)) == races


def test_an_mbarrier_orders_only_once_its_wait_has_succeeded():
    start = f"""setp.eq.u32 %p1, %thread, 0; @%p1 mbarrier.init.shared.b64 [gate], 64; bar.sync 0; {WRITE}
        mbarrier.arrive.shared.b64 %rd2, [gate];"""
    wait = "wait: mbarrier.test_wait.shared.b64 %p2, [gate], %rd2; @!%p2 bra wait;"
    assert not findings(start + wait + neighbour(32), ".shared .b64 gate;", threads=64)
    assert findings(start + neighbour(32), ".shared .b64 gate;", threads=64)


@pytest.mark.parametrize(
    ("body", "races"),
    [
        ("st.global.u32 [%out], %thread;", True),
        ("st.global.u32 [%out], 5;", False),
        ("red.global.add.u32 [%out], 1; red.global.add.u32 [%out], 1;", False),
        ("red.global.add.u32 [%out], 1; ld.global.u32 %r1, [%out];", True),
        (f"{neighbour(1)} st.global.u32 [%cell], 0;", False),
        ("cvt.u64.u32 %rd1, %thread; add.u64 %rd1, %rd1, %out; st.global.u8 [%rd1], %thread;", False),
        (".local .b32 mine; st.local.u32 [mine], %thread;", False),
    ],
)
def test_writes_of_one_value_atomics_and_separate_bytes_are_no_race(body, races):
    assert bool(findings(body)) == races


@pytest.mark.parametrize(
    ("body", "within_block", "across_blocks"),
    [
        ("red.cta.add.u32 [%out], 1;", False, True),
        ("red.gpu.add.u32 [%out], 1; ld.relaxed.cta.u32 %r1, [%out];", False, True),
        ("@%p1 st.relaxed.cta.u32 [%out], 1; ld.relaxed.gpu.u32 %r1, [%out];", False, True),
        ("red.gpu.add.u32 [%out], 1; red.sys.add.u32 [%out], 1;", False, False),
        ("red.add.u32 [%out], 1; ld.volatile.u32 %r1, [%out];", False, False),
        ("@%p1 st.volatile.u32 [%out], 1; ld.volatile.u32 %r1, [%out];", True, True),
        ("st.relaxed.gpu.u32 [%out], %index;", False, False),
    ],
)
def test_strong_accesses_race_outside_their_scope_and_if_both_are_only_volatile(body, within_block, across_blocks):
    body = f"setp.eq.u32 %p1, %index, 0; {body}"
    assert bool(findings(body)) == within_block
    assert bool(findings(body, blocks=2, threads=1)) == across_blocks
    assert bool(findings(body, blocks=2, threads=1, only_blocks=[0, 1])) == across_blocks


def test_a_few_blocks_of_a_vast_grid_keep_their_ids():
    body = "st.global.u32 [%out], %block;"
    (race,) = findings(body, threads=1024, blocks=2**30, out=[0], only_blocks=[5, 2**30 - 1])
    assert [block for block, _ in threads(race)] == [2**30 - 1, 5]


def random_accesses(chance):
    """Steps of four threads: None for a barrier, or whether it writes, and the element of each thread that runs it."""
    steps = []
    for _ in range(chance.randint(2, 6)):
        active = chance.sample(range(4), chance.randint(1, 3))
        access = (chance.random() < 0.3, {thread: chance.randrange(6) for thread in active})
        steps.append(None if chance.random() < 0.2 else access)
    return steps


def as_ptx(steps):
    """Every store has a value of its own, so none is harmless."""
    lines = []
    for number, step in enumerate(steps):
        if step is None:
            lines.append("bar.sync 0;")
            continue
        writes, elements = step
        lines.append("mov.u32 %r1, 99;")
        for thread, element in elements.items():
            lines.append(f"setp.eq.u32 %p1, %thread, {thread}; @%p1 mov.u32 %r1, {element};")
        lines.append(
            f"setp.ne.u32 %p1, %r1, 99; mad.wide.u32 %rd1, %r1, 4, %out; add.u32 %r2, %thread, {4 * number + 1};"
        )
        lines.append("@%p1 st.global.u32 [%rd1], %r2;" if writes else "@%p1 ld.global.u32 %r3, [%rd1];")
    return "\n".join(lines)


def has_race(steps):
    """By comparing every pair of accesses."""
    accesses = []
    for number, step in enumerate(steps):
        if step is not None:
            barriers = steps[:number].count(None)
            accesses += [((barriers, element), thread, step[0]) for thread, element in step[1].items()]
    pairs = itertools.combinations(accesses, 2)
    return any(a[0] == b[0] and a[1] != b[1] and (a[2] or b[2]) for a, b in pairs)


@pytest.mark.parametrize("seed", range(3))
def test_a_race_is_reported_exactly_when_some_pair_of_accesses_has_one(seed):
    chance = random.Random(seed)
    seen = set()
    for _ in range(60):
        steps = random_accesses(chance)
        assert bool(findings(as_ptx(steps), out=[0] * 6)) == has_race(steps), steps
        seen.add(has_race(steps))
    assert seen == {True, False}
