"""A warp produces and a warp consumes, through a ring of two stages, for any number of iterations."""

import pytest

from oxide_analyzers.prover.verdicts import ProofCaveat
from tests.analyzers.prover.kernels import BARRIERS, RACES, SECONDS, kernel, verifier

SHARED = ".shared .align 8 .b8 full[16]; .shared .align 8 .b8 empty[16]; .shared .align 4 .b8 stages[256];"
# `%r1` counts the iterations, `%r2` is the stage, and `%r3` the parity of the lap.
RING = """
mov.u32 %r10, full; mov.u32 %r11, empty; mov.u32 %r12, stages;
setp.ge.u32 %p1, %thread, 2; @%p1 bra READY;
mad.lo.u32 %r4, %thread, 8, %r10; mbarrier.init.shared.b64 [%r4], 32;
mad.lo.u32 %r5, %thread, 8, %r11; mbarrier.init.shared.b64 [%r5], 32;
READY: bar.sync 0;
mov.u32 %r1, 0; mov.u32 %r2, 0; mov.u32 %r3, 0; and.b32 %r6, %thread, 31; mad.lo.u32 %r12, %r6, 4, %r12;
setp.ge.u32 %p1, %thread, 32; @%p1 bra CONSUME;
PRODUCE: setp.ge.u32 %p2, %r1, %n; @%p2 bra END; ADDRESSES xor.b32 %r8, %r3, 1;
WAIT_EMPTY: mbarrier.try_wait.parity.shared.b64 %p3, [%r5], %r8; @!%p3 bra WAIT_EMPTY;
GO: add.u32 %r9, %r1, 1; st.shared.u32 [%r7], %r9; mbarrier.arrive.shared.b64 %rd1, [%r4];
ADVANCE bra PRODUCE;
CONSUME: setp.ge.u32 %p4, %r1, %n; @%p4 bra END; ADDRESSES
WAIT_FULL: mbarrier.try_wait.parity.shared.b64 %p5, [%r4], %r3; @!%p5 bra WAIT_FULL;
ld.shared.u32 %r9, [%r7]; mbarrier.arrive.shared.b64 %rd2, [%r5];
ADVANCE bra CONSUME;
END:
"""
ADDRESSES = "mad.lo.u32 %r4, %r2, 8, %r10; mad.lo.u32 %r5, %r2, 8, %r11; mad.lo.u32 %r7, %r2, 128, %r12;"
ADVANCE = "add.u32 %r1, %r1, 1; xor.b32 %r3, %r3, %r2; xor.b32 %r2, %r2, 1;"
STORE = "st.shared.u32 [%r7], %r9;"
LOAD = "ld.shared.u32 %r9, [%r7];"
FILLED = "mbarrier.arrive.shared.b64 %rd1, [%r4];"
EMPTIED = "mbarrier.arrive.shared.b64 %rd2, [%r5];"
COPY = "cp.async.ca.shared.global [%r7], [%cell], 4;"


def verdict(safety_property, old="END:", new="END:", seeks_counterexample=True):
    assert RING.count(old) == 1
    body = RING.replace(old, new).replace("ADDRESSES", ADDRESSES).replace("ADVANCE", ADVANCE)
    return verifier(kernel(body, SHARED)).decide(safety_property, SECONDS, seeks_counterexample)


def test_a_ring_is_proved_but_for_the_end_of_its_waits():
    assert verdict(RACES).status == "proved"
    assert verdict(BARRIERS).remarks == (ProofCaveat.MBARRIER_WAITS_MAY_HANG,)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (f"{STORE} {FILLED}", f"{COPY} cp.async.mbarrier.arrive.noinc.shared.b64 [%r4];", "proved"),
        ("WAIT_EMPTY: ", "setp.lt.u32 %p6, %r1, 2; @%p6 bra GO; WAIT_EMPTY: ", "proved"),
        (STORE, COPY, "violated"),
        (f"{STORE} {FILLED}", f"{FILLED} {STORE}", "violated"),
        (f"{LOAD} {EMPTIED}", f"{EMPTIED} {LOAD}", "violated"),
    ],
)
def test_what_a_ring_orders(old, new, expected):
    assert verdict(RACES, old, new).status == expected


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("[%r5], 32", "[%r5], 16"),
        ("%thread, 2;", "%thread, 1;"),
        ("READY: bar.sync 0;", "READY:"),
        ("[%r4], %r3", "[%r4], 0"),
        ("@!%p5 bra WAIT_FULL;", ""),
        (EMPTIED, "mbarrier.arrive.shared.b64 %rd2, [%r11];"),
        (FILLED, "mbarrier.arrive.relaxed.cta.shared.b64 %rd1, [%r4];"),
        (FILLED, "mbarrier.arrive.shared.b64 %rd1, [%r4], 2;"),
        ("@!%p3 bra WAIT_EMPTY;", "setp.eq.and.u32 %p6, %n, 7, !%p3; @%p6 bra WAIT_EMPTY;"),
        ("READY: bar.sync 0;", "READY: bar.sync 0; mbarrier.inval.shared.b64 [%r10]; bar.sync 0;"),
    ],
)
def test_an_array_that_breaks_a_premise_orders_nothing(old, new):
    assert verdict(RACES, old, new, seeks_counterexample=False).status == "unknown"


@pytest.mark.parametrize(("old", "new"), [("[%r5], 32", "[%r5], 64"), ("setp.ge.u32 %p4", "setp.gt.u32 %p4")])
def test_a_deadlock_is_looked_for(old, new):
    assert verdict(BARRIERS, old, new).counterexample.finding.code == "sync-deadlock"
