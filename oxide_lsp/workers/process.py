"""Run a program to its end, under a time limit."""

import asyncio
import contextlib
import os
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from oxide_lsp.errors import ToolError

RETRIES = 3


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


class InterruptionError(ToolError):
    """It says nothing of the input, so it is not a result to remember."""


class TimedOutError(InterruptionError):
    pass


def was_killed(status: int | None) -> bool:
    """A program's own faults raise other signals."""
    return status is not None and status < 0 and signal.Signals(-status).name in ("SIGKILL", "SIGTERM")


def ending(status: int | None) -> str:
    if status is not None and status < 0:
        return f"killed by {signal.Signals(-status).name}"
    return f"exit status {status}"


async def run(
    command: Sequence[str | Path],
    *,
    timeout: float,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    heard: Callable[[str], None] | None = None,
) -> Finished:
    """`env` is added to ours. Cancelling the call kills the program and its children.

    A program that something else kills is run again.
    """
    name = Path(command[0]).name
    for _ in range(RETRIES + 1):
        done = await finish(await start(command, cwd, env), name, timeout, heard=heard)
        if not was_killed(done.status):
            return done
    raise InterruptionError(f"{name} was {ending(done.status)}, again and again; the machine may be short of memory")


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
    process: asyncio.subprocess.Process,
    name: str,
    timeout: float,
    given: bytes | None = None,
    heard: Callable[[str], None] | None = None,
) -> Finished:
    """`heard` is told each line of its standard error as it comes."""
    try:
        async with asyncio.timeout(timeout):
            stdout, stderr = await (_listen(process, heard) if heard else process.communicate(given))
    except TimeoutError:
        raise TimedOutError(f"{name} did not finish in {timeout:g} s and was stopped") from None
    finally:
        await kill(process)
    return Finished(process.returncode or 0, stdout.decode(errors="replace"), stderr.decode(errors="replace"))


async def _listen(process: asyncio.subprocess.Process, heard: Callable[[str], None]) -> tuple[bytes, bytes]:
    async def lines(stream: asyncio.StreamReader) -> bytes:
        data, told = bytearray(), 0
        while chunk := await stream.read(2**16):
            data += chunk
            end = data.rfind(b"\n", told) + 1 or told
            for line in data[told:end].decode(errors="replace").splitlines():
                heard(line)
            told = end
        return bytes(data)

    assert process.stdout and process.stderr
    stdout, stderr, _ = await asyncio.gather(process.stdout.read(), lines(process.stderr), process.wait())
    return stdout, stderr


async def kill(process: asyncio.subprocess.Process) -> None:
    """Ends a process that leads its own session, and whatever it has started."""
    if process.returncode is None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                process.kill()
            else:
                os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
