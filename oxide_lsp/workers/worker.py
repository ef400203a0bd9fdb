"""A warm Python process for work that can abort or hang: LLVM, the GPU, the emulator and the prover."""

import asyncio
import contextlib
import pickle
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, ParamSpec, TypeVar, cast

from oxide_lsp.errors import ToolError
from oxide_lsp.workers import reports
from oxide_lsp.workers.framing import INTERRUPTION, LENGTH, frame
from oxide_lsp.workers.process import (
    MAX_SUMMARY_LENGTH,
    RETRIES,
    InterruptionError,
    TimedOutError,
    describe_exit,
    kill,
    was_killed,
)

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")

# With -P, and in a folder of ours, it cannot import a workspace's own Python files.
_COMMAND = (sys.executable, "-P", "-m", "oxide_lsp.workers.child")
_WORKING_FOLDER = Path(__file__).parent
_READ_BUFFER_BYTES = 2**24


class WorkerDiedError(ToolError):
    """The work crashed its process."""


class WorkerKilledError(InterruptionError):
    """Something outside ended the process, so the work is not to blame."""


class Worker:
    """Runs module-level functions, one at a time. It starts when first needed, and again after it dies."""

    def __init__(self, name: str, *, kill_on_cancel: bool) -> None:
        """Without `kill_on_cancel` a cancelled call runs on and its result is dropped, which saves a restart."""
        self.name = name
        self._kill_on_cancel = kill_on_cancel
        self._process: asyncio.subprocess.Process | None = None
        self._stderr: IO[bytes] | None = None
        self._lock = asyncio.Lock()

    async def call(
        self,
        timeout: float,
        function: Callable[Parameters, Returned],
        *args: Parameters.args,
        **kwargs: Parameters.kwargs,
    ) -> Returned:
        """Calls a function in the process, with arguments and a result that can be pickled."""
        return await self.call_until(None, timeout, function, *args, **kwargs)

    async def call_until(
        self,
        interrupt: asyncio.Event | None,
        timeout: float,
        function: Callable[Parameters, Returned],
        *args: Parameters.args,
        **kwargs: Parameters.kwargs,
    ) -> Returned:
        """Like `call`. Once `interrupt` is set, the function sees that in `interruption.requested`."""
        request = frame((function, args, kwargs))
        await self._lock.acquire()
        exchange = asyncio.ensure_future(self._exchange(request, timeout, interrupt))
        exchange.add_done_callback(lambda _: self._lock.release())  # the exchange may outlive a cancelled call
        result = await (exchange if self._kill_on_cancel else asyncio.shield(exchange))
        if isinstance(result, Exception):
            raise result
        return cast(Returned, result)

    async def call_with_retries(
        self,
        timeout: float,
        function: Callable[Parameters, Returned],
        *args: Parameters.args,
        **kwargs: Parameters.kwargs,
    ) -> Returned:
        """Like `call`, for work that can be done again if the process is killed from outside."""
        for _ in range(RETRIES):
            with contextlib.suppress(WorkerKilledError):
                return await self.call(timeout, function, *args, **kwargs)
        return await self.call(timeout, function, *args, **kwargs)

    async def stop(self) -> None:
        """Kills the process. The next call starts another."""
        process = self._process
        self._process = None
        if process is not None:
            await kill(process)

    async def _exchange(self, request: list[memoryview], timeout: float, interrupt: asyncio.Event | None) -> object:
        """Sends a request and reads its reply. An error is returned, since its caller may have stopped waiting."""
        try:
            process = await self._running_process()
            assert process.stdin and process.stdout
            async with asyncio.timeout(timeout):
                for piece in request:
                    process.stdin.write(piece)
                    await process.stdin.drain()
                with _passing_on(interrupt, process.stdin):
                    return await _read_result(process.stdout)
        except TimeoutError:
            await self.stop()
            return TimedOutError(f"{self.name} did not finish in {timeout:g} s and was stopped")
        except (asyncio.IncompleteReadError, ConnectionError):
            return await self._cause_of_death()
        except asyncio.CancelledError:
            await self.stop()
            raise

    async def _running_process(self) -> asyncio.subprocess.Process:
        if self._process is not None and self._process.returncode is None:
            return self._process
        if self._stderr is not None:
            self._stderr.close()
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115  (it lives as long as the process)
        weakref.finalize(self, self._stderr.close)
        self._process = await asyncio.create_subprocess_exec(
            *_COMMAND,
            cwd=_WORKING_FOLDER,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=self._stderr,
            start_new_session=True,
            limit=_READ_BUFFER_BYTES,
        )
        return self._process

    async def _cause_of_death(self) -> ToolError:
        """It has the last error that the process printed, or else its exit status."""
        process = self._process
        self._process = None
        status = await process.wait() if process else None
        assert self._stderr is not None
        self._stderr.seek(0)
        lines = self._stderr.read().decode(errors="replace").splitlines()
        errors = [line for line in lines if "error" in line.lower()]
        reason = errors[-1][:MAX_SUMMARY_LENGTH] if errors else describe_exit(status)
        message = f"{self.name} stopped ({reason})"
        return WorkerKilledError(message) if was_killed(status) else WorkerDiedError(message)


async def _read_result(pipe: asyncio.StreamReader) -> object:
    """Passes on the reports that come before it."""
    has_reported = False
    try:
        while True:
            (length,) = LENGTH.unpack(await pipe.readexactly(LENGTH.size))
            message = pickle.loads(await pipe.readexactly(length))
            if not isinstance(message, reports.Report):
                return message
            has_reported = True
            reports.send(message.content)
    finally:
        if has_reported:
            reports.send(None)


@contextlib.contextmanager
def _passing_on(interrupt: asyncio.Event | None, pipe: asyncio.StreamWriter) -> Iterator[None]:
    """Tells the worker if `interrupt` is set during the `with` block."""

    async def pass_on() -> None:
        if interrupt is not None:
            await interrupt.wait()
            pipe.write(INTERRUPTION)

    waiting = asyncio.ensure_future(pass_on())
    try:
        yield
    finally:
        waiting.cancel()
