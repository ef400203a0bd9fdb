"""The service, on an event loop in a thread of its own.

The caller's thread may be running a loop already, as a notebook's is, so it only waits. All callers share one service,
and with it the compiler's results and the warm workers.
"""

import asyncio
import atexit
import os
import threading
import weakref
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from oxide_lsp.engine.service import Service
from oxide_lsp.workers import process

Returned = TypeVar("Returned")


class _ServiceThread:
    def __init__(self) -> None:
        self.service = Service()
        self._loop = asyncio.new_event_loop()
        # Python waits for any other kind of thread before it calls what `atexit` has, which is what ends this one.
        self._thread = threading.Thread(target=self._loop.run_forever, name="oxide-lsp", daemon=True)
        self._thread.start()

    def wait_for(self, work: Coroutine[Any, Any, Returned]) -> Returned:
        """Ctrl-C cancels the work, which kills the process that is doing it."""
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()

    def close(self) -> None:
        self.wait_for(self._stop_work())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        process.stop_idle_reaper()

    async def _stop_work(self) -> None:
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await self.service.close()


class SharedService:
    """It starts when it is first needed, and stops when the last of its users says so, or else with Python."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: _ServiceThread | None = None
        self._users: weakref.WeakSet[object] = weakref.WeakSet()
        self._inherited: list[_ServiceThread | None] = []

    def call(self, user: object, work: Callable[[Service], Coroutine[Any, Any, Returned]]) -> Returned:
        with self._lock:
            self._users.add(user)
            running = self._running = self._running or _ServiceThread()
        return running.wait_for(work(running.service))

    def release(self, user: object) -> None:
        with self._lock:
            self._users.discard(user)
            if not self._users:
                self._stop()

    def stop(self) -> None:
        with self._lock:
            self._stop()

    def _stop(self) -> None:
        running = self._running
        self._running = None
        if running is not None:
            running.close()

    def leave_to_parent(self) -> None:
        """A forked child lacks the thread. It keeps the object, since freeing that kills the parent's workers."""
        self._inherited.append(self._running)
        self._running = None
        self._lock = threading.Lock()


shared = SharedService()
atexit.register(shared.stop)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=shared.leave_to_parent)
