"""Run a program to its end, under a time limit. Stopping it stops whatever it has started too."""

import asyncio
import contextlib
import logging
import os
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from oxide_lsp.errors import ToolError
from oxide_lsp.workers.reaper import Reaper

log = logging.getLogger(__name__)

RETRIES = 3
"""How often work is started again when something outside kills it."""
MAX_SUMMARY_LENGTH = 300
_READ_BYTES = 2**16

LineListener = Callable[[str], None]

_reaper = Reaper()
stop_idle_reaper = _reaper.stop_if_idle


@dataclass(frozen=True, slots=True)
class Finished:
    """A program that has ended."""

    status: int
    """Its exit status, or minus the number of the signal that ended it."""
    stdout: str
    stderr: str

    @property
    def error_summary(self) -> str:
        """The line that best says why it failed: the first that mentions an error, or else the last."""
        output = self.stderr or self.stdout
        lines = [line.strip() for line in output.splitlines() if line.strip()]
        if not lines:
            return describe_exit(self.status)
        summary = next((line for line in lines if "error" in line.lower()), lines[-1])
        return summary[:MAX_SUMMARY_LENGTH]


class InterruptionError(ToolError):
    """The work was stopped before its end. That says nothing of its input, so it is not a result to remember."""


class TimedOutError(InterruptionError):
    pass


def was_killed(status: int | None) -> bool:
    """Whether something outside ended a process, such as the out-of-memory killer. A crash raises other signals."""
    return _signal_name(status) in ("SIGKILL", "SIGTERM")


def describe_exit(status: int | None) -> str:
    if name := _signal_name(status):
        return f"killed by {name}"
    return f"exit status {status}"


def _signal_name(status: int | None) -> str | None:
    if status is None or status >= 0:
        return None
    return signal.Signals(-status).name


async def run(
    command: Sequence[str | Path],
    *,
    timeout: float,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    on_stderr_line: LineListener | None = None,
) -> Finished:
    """Starts a program and waits for it. `env` is added to ours. Cancelling the call kills the program.

    A program that something else kills is run again.
    """
    name = Path(command[0]).name
    for _ in range(RETRIES + 1):
        process = await start(command, cwd, env)
        finished = await finish(process, name, timeout, on_stderr_line=on_stderr_line)
        if not was_killed(finished.status):
            return finished
    raise InterruptionError(
        f"{name} was {describe_exit(finished.status)}, again and again; the machine may be short of memory"
    )


async def start(
    command: Sequence[str | Path], cwd: Path | None, env: Mapping[str, str] | None, piped: bool = False
) -> asyncio.subprocess.Process:
    """Starts a program in a session of its own. With `piped`, it waits for its standard input from us."""
    environment = None if env is None else {**os.environ, **env}
    try:
        process = await asyncio.create_subprocess_exec(
            *command,
            cwd=cwd,
            env=environment,
            stdin=asyncio.subprocess.PIPE if piped else asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            start_new_session=True,
        )
    except OSError as error:
        raise ToolError(f"{command[0]} could not be started ({error.strerror}); check that it is installed") from None
    if sys.platform != "win32":
        _reaper.watch(process.pid)
    log.debug("process %d is %s, in %s", process.pid, list(map(str, command)), cwd or "our folder")
    return process


async def finish(
    process: asyncio.subprocess.Process,
    name: str,
    timeout: float,
    stdin: bytes | None = None,
    on_stderr_line: LineListener | None = None,
) -> Finished:
    """Waits for a started program, and collects its output. It is dead afterwards, whatever happens."""
    try:
        async with asyncio.timeout(timeout):
            if on_stderr_line is None:
                stdout, stderr = await process.communicate(stdin)
            else:
                assert process.stdout and process.stderr
                reading_stderr = _read_lines(process.stderr, on_stderr_line)
                stdout, stderr, _ = await asyncio.gather(process.stdout.read(), reading_stderr, process.wait())
    except TimeoutError:
        raise TimedOutError(f"{name} did not finish in {timeout:g} s and was stopped") from None
    finally:
        await kill(process)
    finished = Finished(process.returncode or 0, stdout.decode(errors="replace"), stderr.decode(errors="replace"))
    outcome = finished.error_summary if finished.status else "no error"
    log.debug("process %d, %s, ended with %s: %s", process.pid, name, describe_exit(finished.status), outcome)
    return finished


async def _read_lines(stream: asyncio.StreamReader, listener: LineListener) -> bytes:
    """Reads a stream to its end, and passes on each line once it is whole. Unlike `readline`, it takes any length."""
    data = bytearray()
    passed_on = 0
    while chunk := await stream.read(_READ_BYTES):
        data += chunk
        last_newline = data.rfind(b"\n", passed_on)
        if last_newline >= 0:
            for line in data[passed_on : last_newline + 1].decode(errors="replace").splitlines():
                listener(line)
            passed_on = last_newline + 1
    return bytes(data)


async def kill(process: asyncio.subprocess.Process) -> None:
    """Ends a process that leads its own session, and whatever it has started."""
    _reaper.forget(process.pid)
    if process.returncode is not None:
        return
    with contextlib.suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
    await process.wait()
