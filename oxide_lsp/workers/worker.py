"""A warm Python process for work that can abort or hang: LLVM, and the GPU."""

import asyncio
import contextlib
import pickle
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, ParamSpec, TypeVar, cast

from oxide_lsp.errors import ToolError
from oxide_lsp.workers.child import HEADER, framed
from oxide_lsp.workers.process import RETRIES, InterruptionError, TimedOutError, ending, kill, was_killed

P = ParamSpec("P")
R = TypeVar("R")
_BUFFER_BYTES = 2**24


class WorkerDiedError(ToolError):
    pass


class WorkerKilledError(InterruptionError):
    """Something outside ended it, so the work is not to blame."""


class Worker:
    """Runs module-level functions, one at a time. It starts when first needed, and again after it dies."""

    def __init__(self, name: str, *, kill_on_cancel: bool) -> None:
        """Without `kill_on_cancel` a cancelled call runs on unheard, which is cheaper than a restart."""
        self.name = name
        self._kill_on_cancel = kill_on_cancel
        self._process: asyncio.subprocess.Process | None = None
        self._log: IO[bytes] | None = None
        self._lock = asyncio.Lock()

    async def call(self, timeout: float, function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        request = framed((function, args, kwargs))
        await self._lock.acquire()
        exchange = asyncio.ensure_future(self._exchange(request, timeout))
        exchange.add_done_callback(self._finished)
        result = await (exchange if self._kill_on_cancel else asyncio.shield(exchange))
        if isinstance(result, Exception):
            raise result
        return cast(R, result)

    async def insist(self, timeout: float, function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """For work that can be done again, if the worker is killed from outside."""
        for _ in range(RETRIES):
            with contextlib.suppress(WorkerKilledError):
                return await self.call(timeout, function, *args, **kwargs)
        return await self.call(timeout, function, *args, **kwargs)

    async def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            await kill(process)

    def _finished(self, exchange: asyncio.Future[object]) -> None:
        self._lock.release()

    async def _exchange(self, request: list[memoryview], timeout: float) -> object:
        try:
            process = await self._started()
            assert process.stdin and process.stdout
            async with asyncio.timeout(timeout):
                for piece in request:
                    process.stdin.write(piece)
                    await process.stdin.drain()
                (size,) = HEADER.unpack(await process.stdout.readexactly(HEADER.size))
                return pickle.loads(await process.stdout.readexactly(size))
        except TimeoutError:
            await self.stop()
            return TimedOutError(f"{self.name} did not finish in {timeout:g} s and was stopped")
        except (asyncio.IncompleteReadError, ConnectionError):
            status, words = await self._last_words()
            return (WorkerKilledError if was_killed(status) else WorkerDiedError)(f"{self.name} stopped ({words})")
        except asyncio.CancelledError:
            await self.stop()
            raise

    async def _started(self) -> asyncio.subprocess.Process:
        if self._process is None or self._process.returncode is not None:
            if self._log is not None:
                self._log.close()
            self._log = tempfile.TemporaryFile()  # noqa: SIM115  (it lives as long as the process)
            # -P and the working folder keep a workspace's own Python files from being imported.
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "oxide_lsp.workers.child"),
                cwd=Path(__file__).parent,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=self._log,
                start_new_session=True,
                limit=_BUFFER_BYTES,
            )
        return self._process

    async def _last_words(self) -> tuple[int | None, str]:
        process, self._process = self._process, None
        status = await process.wait() if process else None
        assert self._log is not None
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").splitlines()
        return status, next((line[:300] for line in reversed(lines) if "error" in line.lower()), ending(status))
