"""Run an emulation until its time is up or it is stopped, and report its progress on the way."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from oxide_analyzers.emulator import Emulation
from oxide_analyzers.emulator.progress import LaunchProgress, ProgressMeter
from oxide_lsp.workers import interruption, reports

_SECONDS_BETWEEN_LOOKS = 0.5
_MIN_LOOKS = 10
"""Before even a short time is up."""
_MAX_OVERTIME_SECONDS = 1.0
_QUIET_SECONDS = 1.0
"""A run that ends sooner shows no progress, which would only flicker."""


@dataclass(frozen=True, slots=True)
class RunProgress:
    """What `workers.reports` carries during a run on the emulator."""

    launch: LaunchProgress
    pass_number: int = 1
    pass_count: int = 1
    """A run may launch two builds of its kernel, one after the other."""


def run_for(emulation: Emulation, timeout: float) -> LaunchProgress | None:
    """How far it has come. None if it has ended."""
    meter = ProgressMeter()
    interval = min(_SECONDS_BETWEEN_LOOKS, timeout / _MIN_LOOKS)
    start = time.monotonic()
    next_look = interval
    while True:
        emulation.advance()
        step = emulation.next_step
        if step is None:
            return None
        seconds = time.monotonic() - start
        if interruption.requested.is_set():
            return meter.look(step, seconds)
        if seconds > timeout:
            return _last_look(emulation, meter, start, min(_MAX_OVERTIME_SECONDS, timeout / 4))
        if seconds > next_look:
            next_look = seconds + interval
            progress = meter.look(step, seconds)
            if seconds > _QUIET_SECONDS:
                reports.send(RunProgress(progress))


def _last_look(emulation: Emulation, meter: ProgressMeter, start: float, overtime: float) -> LaunchProgress | None:
    """Threads that have only just come to a loop get some overtime, to show that they near its end."""
    next_look = time.monotonic()
    deadline = next_look + overtime
    while (step := emulation.next_step) is not None:
        now = time.monotonic()
        if now >= next_look:
            next_look = now + overtime / _MIN_LOOKS
            progress = meter.look(step, now - start)
            if progress.seconds_left is not None or now >= deadline:
                return progress
        emulation.advance()
    return None


@contextlib.contextmanager
def as_pass(number: int, count: int) -> Iterator[None]:
    """Marks the progress of the launch in the `with` block."""
    listener = reports.listener.get()

    def pass_on(report: object) -> None:
        listener(replace(report, pass_number=number, pass_count=count) if isinstance(report, RunProgress) else report)

    with reports.heard_by(pass_on):
        yield
