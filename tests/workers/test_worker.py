"""A worker cannot import the tests, so it is given functions of the standard library."""

import asyncio
import os
import time

import pytest

from oxide_lsp.workers import reports
from oxide_lsp.workers.process import TimedOutError
from oxide_lsp.workers.worker import Worker, WorkerDiedError, WorkerKilledError


@pytest.fixture
async def worker(cold_starts):
    worker = Worker("the worker", kill_on_cancel=True)
    yield worker
    await worker.stop()


async def test_it_stays_warm_through_printing_large_results_and_bugs(worker):
    first = await worker.call(60, os.getpid)
    await worker.call(60, print, "noise", flush=True)
    assert await worker.call(60, bytes.upper, b"a" * 3_000_000) == b"A" * 3_000_000
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        await worker.call(60, divmod, 1, 0)
    assert await worker.call(60, os.getpid) == first != os.getpid()


async def test_it_starts_again_after_a_timeout_and_a_crash(worker):
    with pytest.raises(TimedOutError, match="the worker did not finish"):
        await worker.call(0.1, time.sleep, 600)
    with pytest.raises(WorkerDiedError, match=r"the worker stopped \(LLVM ERROR: no\)"):
        await worker.call(60, exec, "import os; os.write(2, b'LLVM ERROR: no\\nmore'); os._exit(1)")
    assert await worker.call(60, abs, -1) == 1


async def test_work_is_done_again_only_if_that_is_asked_for(worker, tmp_path):
    killed_once = "import os\nif not os.path.exists(mark):\n open(mark, 'w'); os.kill(os.getpid(), 9)"
    with pytest.raises(WorkerKilledError, match="killed by SIGKILL"):
        await worker.call(60, exec, killed_once, {"mark": tmp_path / "first"})
    await worker.call_with_retries(60, exec, killed_once, {"mark": tmp_path / "second"})
    with pytest.raises(WorkerKilledError):
        await worker.call_with_retries(60, exec, "import os; os.kill(os.getpid(), 9)")


@pytest.mark.parametrize("kill_on_cancel", [True, False])
async def test_cancelling_kills_it_only_if_it_was_made_that_way(kill_on_cancel, tmp_path):
    worker = Worker("the worker", kill_on_cancel=kill_on_cancel)
    first = await worker.call(60, os.getpid)
    started = tmp_path / "started"
    released = tmp_path / "released"
    work = "import time\nstarted.touch()\nwhile not released.exists(): time.sleep(0.01)"
    call = asyncio.ensure_future(worker.call(60, exec, work, {"started": started, "released": released}))
    while not started.exists():
        await asyncio.sleep(0.01)
    call.cancel()
    await asyncio.wait([call])
    released.touch()
    assert (await worker.call(60, os.getpid) != first) == kill_on_cancel
    await worker.stop()


async def test_reports_reach_the_listener_of_their_call_and_then_end(worker):
    heard = []
    with reports.heard_by(heard.append):
        assert await worker.call(60, abs, -1) == 1
        await worker.call(60, reports.send, "half-way")
    await worker.call(60, reports.send, "to nobody")
    assert heard == ["half-way", None]
