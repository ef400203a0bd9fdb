"""Run Python work beside the event loop, so that it can be cancelled."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import TypeVar

Returned = TypeVar("Returned")


_threads_may_work = threading.Event()
_threads_may_work.set()


@contextmanager
def others_paused() -> Iterator[None]:
    """Holds the working threads at their next checkpoint, while the event loop makes many quick system calls.

    Each such call gives up the interpreter's lock, and a busy thread then keeps it for a whole switch interval.
    """
    _threads_may_work.clear()
    try:
        yield
    finally:
        _threads_may_work.set()


class Abandoned(BaseException):
    """Ends work whose result nobody waits for. It is no `Exception`, so no handler of faults stops it."""


class Cancellation:
    """Shared by a task and the threads that work for it."""

    def __init__(self) -> None:
        self._is_cancelled = threading.Event()

    def cancel(self) -> None:
        self._is_cancelled.set()

    def checkpoint(self) -> None:
        """Long work calls this often."""
        if not _threads_may_work.is_set():
            _threads_may_work.wait()
        if self._is_cancelled.is_set():
            raise Abandoned

    async def run(self, work: Callable[[], Returned], executor: Executor | None = None) -> Returned:
        """Cancelling the caller stops the work at its next checkpoint."""
        try:
            return await asyncio.get_running_loop().run_in_executor(executor, work)
        except asyncio.CancelledError:
            self.cancel()
            raise
