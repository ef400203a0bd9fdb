"""Run a program to its end, under a time limit."""

import asyncio
import contextlib
import os
import signal
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from oxide_lsp.errors import ToolError


@dataclass(frozen=True, slots=True)
class Finished:
    status: int
    stdout: str
    stderr: str

    @property
    def last_words(self) -> str:
        """The line of its output that best says why it failed."""
        lines = [line.strip() for line in (self.stderr or self.stdout).splitlines() if line.strip()]
        reason = next((line for line in lines if "error" in line.lower()), lines[-1] if lines else "")
        return reason[:300] or ending(self.status)


class TimedOutError(ToolError):
    pass


def ending(status: int | None) -> str:
    if status is not None and status < 0:
        return f"killed by {signal.Signals(-status).name}"
    return f"exit status {status}"


async def run(
    command: Sequence[str | Path], *, timeout: float, cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> Finished:
    """`env` is added to ours. Cancelling the call kills the program and its children."""
    return await finish(await start(command, cwd, env), Path(command[0]).name, timeout)


async def start(
    command: Sequence[str | Path], cwd: Path | None, env: Mapping[str, str] | None, piped: bool = False
) -> asyncio.subprocess.Process:
    try:
        return await asyncio.create_subprocess_exec(
            *command,
            cwd=cwd,
            env=None if env is None else {**os.environ, **env},
            stdin=asyncio.subprocess.PIPE if piped else asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            start_new_session=True,
        )
    except OSError as error:
        raise ToolError(f"{command[0]} could not be started ({error.strerror}); check that it is installed") from None


async def finish(
    process: asyncio.subprocess.Process, name: str, timeout: float, given: bytes | None = None
) -> Finished:
    try:
        async with asyncio.timeout(timeout):
            stdout, stderr = await process.communicate(given)
    except TimeoutError:
        raise TimedOutError(f"{name} did not finish in {timeout:g} s and was stopped") from None
    finally:
        await kill(process)
    return Finished(process.returncode or 0, stdout.decode(errors="replace"), stderr.decode(errors="replace"))


async def kill(process: asyncio.subprocess.Process) -> None:
    """Ends a process that leads its own session, and whatever it has started."""
    if process.returncode is None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                process.kill()
            else:
                os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
