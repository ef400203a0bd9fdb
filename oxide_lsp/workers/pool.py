"""Workers of one kind, so that a long call does not hold up the next."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from typing import ParamSpec, TypeVar

from oxide_lsp.workers.worker import Worker

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")

_MAX_WORKERS = 8


class WorkerPool:
    """One worker stays warm. Any other lasts only while it is needed."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._idle: Worker | None = None
        self._busy: set[Worker] = set()
        self._places = asyncio.Semaphore(_MAX_WORKERS)

    @property
    def busy_workers(self) -> int:
        return len(self._busy)

    @contextlib.asynccontextmanager
    async def borrow(self) -> AsyncIterator[Worker]:
        """A worker that nobody else uses until the `with` block ends."""
        async with self._places:
            worker = self._idle or Worker(self._name, kill_on_cancel=True)
            self._idle = None
            self._busy.add(worker)
            try:
                yield worker
            finally:
                self._busy.remove(worker)
                if self._idle is None:
                    self._idle = worker
                else:
                    await worker.stop()

    async def call(
        self,
        timeout: float,
        function: Callable[Parameters, Returned],
        *args: Parameters.args,
        **kwargs: Parameters.kwargs,
    ) -> Returned:
        """As `Worker.call`, in any worker that is free."""
        async with self.borrow() as worker:
            return await worker.call(timeout, function, *args, **kwargs)

    async def stop(self) -> None:
        for worker in filter(None, [self._idle, *self._busy]):
            await worker.stop()
