import pytest

from oxide_analyzers import emulator
from oxide_analyzers.emulator.progress import ProgressMeter
from tests.analyzers.emulator.kernels import kernel, launch

INNER = "mov.u32 %r2, 0; inner: add.u32 %r2, %r2, 1; setp.lt.u32 %p2, %r2, 900; @%p2 bra inner;"
WAIT = ".func wait() { .reg .b32 %r2; .reg .pred %p2; " + INNER.replace("900", "9") + " }"
COUNT = "add.u32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, 1000; @%p1 bra again;"


def progress_after(steps, body, **settings):
    """A step counts as a second, and the meter looks at every twentieth."""
    emulation = emulator.Emulation(launch(kernel(body, WAIT), **settings))
    meter = ProgressMeter()
    for seconds in range(1, steps + 1):
        emulation.step()
        if seconds % 20 == 0:
            progress = meter.look(emulation.next_step, seconds)
    return progress


@pytest.mark.parametrize(
    ("body", "total_steps"),
    [
        (f"again: {COUNT}", 3000),
        ("mov.u64 %rd1, -2000; again: add.s64 %rd1, %rd1, 2; setp.ne.s64 %p1, %rd1, 0; @%p1 bra again;", 3000),
        (f"again: call wait; {COUNT}", 32000),
        ("again: add.u32 %r1, %r1, 1; setp.eq.u32 %p1, %r1, 1000; @%p1 ret; bra again;", 4000),
    ],
)
def test_a_counted_loop_is_advancing(body, total_steps):
    progress = progress_after(400, body)
    assert progress.seconds + progress.seconds_left == pytest.approx(total_steps, rel=0.15)


@pytest.mark.parametrize(
    "body",
    [
        "again: add.u32 %r1, %r1, 1; bra again;",
        f"again: {INNER} bra again;",
        "again: add.u32 %r1, %r1, %thread; setp.lt.u32 %p1, %r1, 1000; @%p1 bra again;",
        "mov.u32 %r1, 5; again: add.u32 %r1, %r1, 1; setp.ne.u32 %p1, %r1, 2; @%p1 bra again;",
        "again: add.u32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, 1000; @%p1 bra again; trap;",
        "again: mad.lo.u32 %r1, %r1, 69069, 2; setp.ne.u32 %p1, %r1, 1; @%p1 bra again;",
    ],
)
def test_a_loop_that_nears_no_end_is_not(body):
    assert progress_after(400, body).seconds_left is None


def test_finished_blocks_show_progress_until_one_takes_far_longer():
    body = "setp.eq.u32 %p1, %block, 50; again: @%p1 bra again;"
    early = progress_after(200, body, blocks=100, only_blocks=range(100))
    assert (early.finished_blocks, early.block_count, early.seconds_left) == (22, 100, pytest.approx(702, abs=9))
    assert progress_after(600, body, blocks=100, only_blocks=range(100)).seconds_left is None
