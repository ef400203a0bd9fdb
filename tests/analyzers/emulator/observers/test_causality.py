import random
from collections import defaultdict

import pytest

from oxide_analyzers.emulator.findings import DataRace
from oxide_analyzers.emulator.observers import sync_history
from tests.analyzers.emulator.kernels import findings, kernel, names, output, run

FLAGS = ".global .u32 flag; .global .u32 other; .shared .u32 ticket;"


def races(body, **settings):
    reported = findings(body, FLAGS, max_jumps=10**5, **settings)
    assert all(isinstance(finding, DataRace) for finding in reported)
    return reported


def message(send, poll, after="", read="ld.u32"):
    """Thread 0 writes `out[0]` and sends. Thread 1 of the grid polls until `%r1` is not zero, and reads it."""
    return f"""setp.eq.u32 %p1, %index, 0; @%p1 bra sender;
        wait: {poll}; setp.eq.u32 %p2, %r1, 0; @%p2 bra wait;
        {after} {read} %r2, [%out]; ret;
        sender: st.u32 [%out], 7; {send};"""


RELEASE = "st.release.gpu.u32 [flag], 1"
ACQUIRE = "ld.acquire.gpu.u32 %r1, [flag]"
RELAXED_STORE = "st.relaxed.gpu.u32 [flag], 1"
RELAXED_LOAD = "ld.relaxed.gpu.u32 %r1, [flag]"
VOLATILE_STORE = "st.volatile.u32 [flag], 1"
VOLATILE_LOAD = "ld.volatile.u32 %r1, [flag]"
MESSAGES = {
    "release and acquire": (message(RELEASE, ACQUIRE), "anywhere"),
    "two fences": (message(f"membar.gl; {RELAXED_STORE}", RELAXED_LOAD, "fence.acq_rel.gpu;"), "anywhere"),
    "two fences and volatile": (message(f"membar.gl; {VOLATILE_STORE}", VOLATILE_LOAD, "membar.gl;"), "anywhere"),
    "a volatile reader": (message(f"membar.gl; {VOLATILE_STORE}", VOLATILE_LOAD, read="ld.volatile.u32"), "anywhere"),
    "a later store to the flag": (message(f"st.release.gpu.u32 [flag], 0; {RELAXED_STORE}", ACQUIRE), "anywhere"),
    "the reader resets the flag": (message(f"membar.gl; {RELAXED_STORE}", ACQUIRE, "st.u32 [flag], 0;"), "anywhere"),
    "a narrow fence": (message(f"membar.cta; {RELAXED_STORE}", ACQUIRE), "in a block"),
    "a narrow second fence": (message(RELEASE, RELAXED_LOAD, "membar.cta;"), "in a block"),
    "no release": (message(RELAXED_STORE, ACQUIRE), "nowhere"),
    "no acquire": (message(RELEASE, RELAXED_LOAD), "nowhere"),
    "only volatile": (message(VOLATILE_STORE, VOLATILE_LOAD), "nowhere"),
    "a fence after the flag": (message(f"{RELAXED_STORE}; membar.gl", ACQUIRE), "nowhere"),
    "a write after the fence": (message(f"membar.gl; st.u32 [%out], 8; {RELAXED_STORE}", ACQUIRE), "nowhere"),
    "a release of another flag": (message(f"st.release.gpu.u32 [other], 1; {RELAXED_STORE}", ACQUIRE), "nowhere"),
    "an acquire of another flag": (message(RELEASE, RELAXED_LOAD, "ld.acquire.gpu.u32 %r3, [other];"), "nowhere"),
    "a fence between proxies": (message(f"fence.proxy.async; {RELAXED_STORE}", ACQUIRE), "nowhere"),
}


@pytest.mark.parametrize("name", MESSAGES)
def test_where_a_flag_orders_a_message(name):
    body, where = MESSAGES[name]
    assert (not races(body, threads=2)) == (where != "nowhere")
    assert (not races(body, threads=1, blocks=2)) == (where == "anywhere")
    assert (not races(body, threads=1, blocks=2, only_blocks=[0, 1])) == (where == "anywhere")


def last_block(fence, blocks, winner=None):
    """Each thread writes its cell. The block that draws the winning ticket reads those of block 0, and resets."""
    winner = blocks - 1 if winner is None else winner
    return f"""st.u32 [%cell], 1; {fence} bar.sync 0;
        setp.eq.u32 %p1, %thread, 0; @%p1 atom.add.u32 %r1, [flag], 1; @%p1 st.shared.u32 [ticket], %r1; bar.sync 0;
        ld.shared.u32 %r1, [ticket]; setp.ne.u32 %p2, %r1, {winner}; @%p2 ret;
        mad.wide.u32 %rd1, %thread, 4, %out; ld.u32 %r2, [%rd1]; ld.u32 %r2, [%rd1+{4 * 64 * (blocks - 1)}];"""


@pytest.mark.parametrize("blocks", [3, 600])
def test_the_last_block_may_read_what_the_others_fenced(blocks):
    assert not races(last_block("membar.gl;", blocks), threads=64, blocks=blocks)
    assert races(last_block("", blocks), threads=64, blocks=blocks)
    assert races(last_block("membar.cta;", blocks), threads=64, blocks=blocks)


def test_a_block_that_is_not_the_last_may_not():
    assert races(last_block("membar.gl;", 3, winner=1), threads=64, blocks=3)


def locked(lock, unlock):
    return f"""spin: {lock} %r1, [flag], 0, 1; setp.ne.u32 %p1, %r1, 0; @%p1 bra spin;
        AFTER ld.u32 %r2, [%out]; add.u32 %r2, %r2, 1; st.u32 [%out], %r2; {unlock}, 0;"""


@pytest.mark.parametrize(
    ("lock", "after", "unlock", "is_right"),
    [
        ("atom.acquire.gpu.cas.b32", "", "st.release.gpu.u32 [flag]", True),
        ("atom.cas.b32", "membar.gl;", "membar.gl; atom.exch.b32 %r3, [flag]", True),
        ("atom.cas.b32", "membar.gl;", "membar.gl; st.volatile.u32 [flag]", True),
        ("atom.cas.b32", "", "membar.gl; atom.exch.b32 %r3, [flag]", False),
        ("atom.cas.b32", "membar.gl;", "atom.exch.b32 %r3, [flag]", False),
        ("atom.acquire.cta.cas.b32", "", "st.release.cta.u32 [flag]", False),
    ],
)
def test_a_spin_lock_needs_both_its_acquire_and_its_release(lock, after, unlock, is_right):
    assert (not races(locked(lock, unlock).replace("AFTER", after), threads=4, blocks=3)) == is_right


def test_each_block_has_its_own_lock_in_shared_memory():
    body = """mad.wide.u32 %rd1, %block, 4, %out; st.shared.u32 [ticket], 0; bar.sync 0;
        spin: atom.acquire.cta.exch.b32 %r1, [ticket], 1; setp.ne.u32 %p1, %r1, 0; @%p1 bra spin;
        ld.u32 %r2, [%rd1]; add.u32 %r2, %r2, 1; st.u32 [%rd1], %r2; st.release.cta.u32 [ticket], 0;"""
    assert output(run(kernel(body, FLAGS), blocks=3, out=[0] * 3)) == [4] * 3


GRID_BARRIER = """bar.sync 0; add.u32 %r9, %r9, 3; setp.ne.u32 %p1, %thread, 0; @%p1 bra pastN;
    red.release.gpu.add.u32 [flag], 1;
    waitN: ld.acquire.gpu.u32 %r1, [flag]; setp.lt.u32 %p2, %r1, %r9; @%p2 bra waitN;
    pastN: bar.sync 0;"""
FROM_NEXT_BLOCK = "add.u32 %r2, %index, 40; rem.u32 %r2, %r2, 120; mad.wide.u32 %rd1, %r2, 4, %out; ld.u32 %r3, [%rd1];"


def rotation(second_barrier=GRID_BARRIER):
    first = GRID_BARRIER.replace("N", "1")
    second = second_barrier.replace("N", "2")
    return f"st.u32 [%cell], %index; {first} {FROM_NEXT_BLOCK} {second} st.u32 [%cell], %r3;"


def test_a_grid_barrier_orders_reads_and_writes():
    assert output(run(kernel(rotation(), FLAGS), threads=40, blocks=3)) == [*range(40, 120), *range(40)]
    without_first_block_barrier = GRID_BARRIER.removeprefix("bar.sync 0;")
    (race,) = races(rotation(without_first_block_barrier), threads=40, blocks=3)
    assert names(race) == ["st.u32", "ld.u32"]


def test_what_the_history_has_forgotten_is_no_race(monkeypatch):
    monkeypatch.setattr(sync_history, "_CAPACITY", 20)
    assert not races(rotation(), threads=40, blocks=3)


def test_a_wait_on_one_mbarrier_does_not_order_the_arrivals_at_another():
    def waits_on(gate):
        return f"""setp.eq.u32 %p1, %thread, 0;
            @%p1 mbarrier.init.shared.b64 [gates], 1; @%p1 mbarrier.init.shared.b64 [gates+8], 1; bar.sync 0;
            @%p1 st.u32 [%out], 1; @%p1 mbarrier.arrive.shared.b64 %rd2, [gates];
            @!%p1 mbarrier.arrive.shared.b64 %rd2, [gates+8];
            wait: mbarrier.test_wait.shared.b64 %p2, [{gate}], %rd2; @!%p2 bra wait; ld.u32 %r1, [%out];"""

    assert not findings(waits_on("gates"), ".shared .b64 gates[2];", threads=2)
    assert findings(waits_on("gates+8"), ".shared .b64 gates[2];", threads=2)


# Random chains, against a model that follows the news of one write forwards


BLOCK = 3
THREADS = range(2 * BLOCK)


def random_step(chance):
    """An operation, its threads, and for some a scope, an order and a flag."""
    operation = chance.choice(["bar.sync", "bar.warp.sync", "fence", "fence", "st", "ld", "atom", "atom"])
    threads = sorted(chance.sample(THREADS, chance.randint(1, 4)))
    if operation == "bar.warp.sync":
        first = chance.choice([0, BLOCK])
        threads = sorted(chance.sample(range(first, first + BLOCK), 2))
    order = chance.choice(
        {"st": ["relaxed", "release"], "ld": ["relaxed", "acquire"]}.get(operation, ["relaxed", "acq_rel"])
    )
    return operation, threads, chance.choice(["cta", "gpu", "gpu"]), order, chance.choice(["flag", "flag", "ticket"])


def as_ptx(operation, threads, scope, order, flag):
    if operation == "bar.sync":
        return "bar.sync 0;"
    instruction = {
        "bar.warp.sync": f"bar.warp.sync {sum(1 << thread % BLOCK for thread in threads)}",
        "fence": f"fence.acq_rel.{scope}",
        "st": f"st.{order}.gpu.u32 [{flag}], 0",
        "ld": f"ld.{order}.gpu.u32 %r2, [{flag}]",
        "atom": f"atom.{order}.gpu.or.b32 %r2, [{flag}], 0",
    }[operation]
    chosen = sum(1 << thread for thread in threads)
    return f"shr.u32 %r1, {chosen}, %index; and.b32 %r1, %r1, 1; setp.ne.u32 %p1, %r1, 0; @%p1 {instruction};"


class News:
    """Who knows of a write by thread 0. A scope is a block's number, or `grid`."""

    def __init__(self):
        self.known = {0}
        self.fenced = defaultdict(set)  # by thread: the scopes in which its strong writes pass the news on
        self.heard = defaultdict(set)  # by thread: the scopes in which a fence would make it know
        self.released = defaultdict(set)  # by thread and flag: like `fenced`
        self.flags = defaultdict(set)

    def follow(self, operation, threads, scope, order, flag):
        if operation == "bar.sync":
            self.meet(THREADS[:BLOCK])
            self.meet(THREADS[BLOCK:])
        elif operation == "bar.warp.sync":
            self.meet(threads)
        else:
            for thread in threads:
                if operation == "fence":
                    self.fence(thread, {thread // BLOCK, "grid"} if scope == "gpu" else {thread // BLOCK})
                else:
                    self.access(thread, operation, order, flag)

    def meet(self, threads):
        if self.known.intersection(threads):
            self.known.update(threads)
        for table in (self.fenced, self.heard):
            scopes = set().union(*(table[thread] for thread in threads))
            table.update({thread: set(scopes) for thread in threads})

    def fence(self, thread, scopes):
        if self.heard[thread] & scopes:
            self.known.add(thread)
        if thread in self.known:
            self.fenced[thread] |= scopes

    def access(self, thread, operation, order, flag):
        scopes = {thread // BLOCK, "grid"}
        if flag == "ticket":  # it is in shared memory
            flag = (flag, thread // BLOCK)
        if operation != "st":
            self.heard[thread] |= self.flags[flag] & scopes
            if order != "relaxed" and self.flags[flag] & scopes:
                self.known.add(thread)
        if operation == "st":
            self.flags[flag] = set(self.released[thread, flag])
        if operation != "ld":
            if order != "relaxed" and thread in self.known:
                self.released[thread, flag] = scopes
                self.flags[flag] |= scopes
            self.flags[flag] |= self.fenced[thread]


@pytest.mark.parametrize("seed", range(3))
def test_a_read_races_exactly_when_no_chain_leads_to_it(seed):
    chance = random.Random(seed)
    seen = set()
    for _ in range(60):
        steps = [random_step(chance) for _ in range(chance.randint(2, 12))]
        reader = chance.choice(THREADS[1:])
        news = News()
        for step in steps:
            news.follow(*step)
        lines = ["st.relaxed.cta.u32 [ticket], 0; setp.eq.u32 %p1, %index, 0; @%p1 st.u32 [%out], 1;"]
        lines += [as_ptx(*step) for step in steps]
        lines.append(f"setp.eq.u32 %p1, %index, {reader}; @%p1 ld.u32 %r2, [%out];")
        is_ordered = not races("\n".join(lines), threads=BLOCK, blocks=2)
        assert is_ordered == (reader in news.known), (steps, reader)
        seen.add((is_ordered, reader // BLOCK))
    assert len(seen) == 4
