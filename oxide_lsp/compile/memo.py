"""Remember the results of the latest asynchronous jobs."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Memo(Generic[T]):
    """A job that fails or is cancelled is not remembered."""

    def __init__(self, size: int, survives_cancel: bool = False) -> None:
        """With `survives_cancel` a job runs on when its caller gives up, and the next caller joins it."""
        self._size = size
        self._survives_cancel = survives_cancel
        self._jobs: dict[Hashable, asyncio.Future[T]] = {}

    def start(self, key: Hashable, job: Callable[[], Awaitable[T]]) -> asyncio.Future[T]:
        future = self._jobs.pop(key, None)
        is_usable = future is not None and (_succeeded(future) or (self._survives_cancel and not future.done()))
        if future is None or not is_usable:
            future = asyncio.ensure_future(job())
            future.add_done_callback(_succeeded)  # a failure that nobody waits for is no news
        self._jobs[key] = future
        if len(self._jobs) > self._size:
            del self._jobs[next(iter(self._jobs))]
        return future

    async def get(self, key: Hashable, job: Callable[[], Awaitable[T]]) -> T:
        future = self.start(key, job)
        return await (asyncio.shield(future) if self._survives_cancel else future)

    def forget(self, key: Hashable) -> None:
        self._jobs.pop(key, None)

    async def close(self) -> None:
        for future in self._jobs.values():
            future.cancel()
        await asyncio.gather(*self._jobs.values(), return_exceptions=True)


def _succeeded(future: asyncio.Future[T]) -> bool:
    return future.done() and not future.cancelled() and future.exception() is None
