"""Limit the time that is spent on one function, and let that work be cancelled."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

SECONDS = 10.0
"""Of the thread's own processor time: for tracing a function, and again for all the rules on it."""
_STEPS_BETWEEN_CHECKS = 128


class BudgetSpent(BaseException):
    """It is no `Exception`, so no handler of faults stops it."""


@dataclass(slots=True)
class _Meter:
    checkpoint: Callable[[], None]
    deadline: float
    steps: int = 0


_meter: ContextVar[_Meter | None] = ContextVar("meter", default=None)


@contextmanager
def limited(checkpoint: Callable[[], None]) -> Iterator[None]:
    """Gives the work inside it a fresh budget. `checkpoint` is called often, and cancels that work by raising."""
    token = _meter.set(_Meter(checkpoint, time.thread_time() + SECONDS))
    try:
        yield
    finally:
        _meter.reset(token)


def step() -> None:
    """All long work passes through here, as it evaluates syntax, makes terms or computes their values."""
    meter = _meter.get()
    if meter is None:
        return
    meter.steps += 1
    if meter.steps % _STEPS_BETWEEN_CHECKS == 0:
        meter.checkpoint()
        if time.thread_time() > meter.deadline:
            raise BudgetSpent
