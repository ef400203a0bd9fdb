import asyncio
import contextlib
import signal
import subprocess
import sys
import time

import psutil
import pytest

from oxide_lsp.errors import ToolError
from oxide_lsp.workers import process
from oxide_lsp.workers.process import Finished


def python(script):
    return [sys.executable, "-S", "-c", script]


async def test_output_status_and_environment():
    script = "import os, sys; print(os.environ['GIVEN']); sys.exit('it broke')"
    assert await process.run(python(script), timeout=60, env={"GIVEN": "a b"}) == Finished(1, "a b\n", "it broke\n")


async def test_lines_are_passed_on_whole_however_long():
    lines = []
    script = "import sys; sys.stderr.write('x' * 200_000 + '\\nlast\\n')"
    finished = await process.run(python(script), timeout=60, on_stderr_line=lines.append)
    assert lines == ["x" * 200_000, "last"] == finished.stderr.splitlines()


@pytest.mark.parametrize(
    ("finished", "summary"),
    [
        (Finished(1, "out", "note\n Error: first\nerror: second\n"), "Error: first"),
        (Finished(1, "first\nlast\n\n", ""), "last"),
        (Finished(3, "", ""), "exit status 3"),
        (Finished(-11, "", ""), "killed by SIGSEGV"),
    ],
)
def test_why_a_program_failed(finished, summary):
    assert finished.error_summary == summary


async def test_a_missing_program_and_one_that_never_ends():
    with pytest.raises(ToolError, match="check that it is installed"):
        await process.run(["/no/such/program"], timeout=60)
    with pytest.raises(process.TimedOutError, match=r"did not finish in 0\.1 s"):
        await process.run(python("import time; time.sleep(600)"), timeout=0.1)


async def test_a_program_that_is_killed_is_run_again_but_not_for_ever():
    starts = []
    script = "import os; os.write(2, b'started\\n'); os.kill(os.getpid(), 9)"
    with pytest.raises(process.InterruptionError, match="killed by SIGKILL, again and again"):
        await process.run(python(script), timeout=60, on_stderr_line=starts.append)
    assert len(starts) == process.RETRIES + 1


async def test_cancelling_kills_what_the_program_started_too():
    script = "import os, time; child = os.fork(); child and os.write(2, b'%d\\n' % child); time.sleep(600)"
    lines = asyncio.Queue()
    running = asyncio.ensure_future(process.run(python(script), timeout=600, on_stderr_line=lines.put_nowait))
    child = psutil.Process(int(await lines.get()))
    running.cancel()
    await asyncio.wait([running])  # this ends only once nothing holds the program's pipes
    assert running.cancelled()
    async with asyncio.timeout(60):
        while is_alive(child):
            await asyncio.sleep(0.01)


def is_alive(child):
    try:
        return child.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_program_ends_with_us(ending):
    script = (
        "import asyncio, signal, time; from oxide_lsp.workers import process\n"
        "signal.signal(signal.SIGHUP, signal.SIG_DFL)\n"  # under `nohup` it would be ignored
        "async def main():\n"
        "    print((await process.start(['sleep', '600'], None, None)).pid, flush=True)\n"
        "    time.sleep(600)\n"
        "asyncio.run(main())"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        program = psutil.Process(int(parent.stdout.readline()))
        parent.send_signal(ending)
    with contextlib.suppress(psutil.NoSuchProcess):
        for _ in range(600):
            if program.status() == psutil.STATUS_ZOMBIE:
                break
            time.sleep(0.05)
        assert program.status() == psutil.STATUS_ZOMBIE
