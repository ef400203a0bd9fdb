import asyncio
import threading

import pytest

from oxide_lsp.workers.threads import Abandoned, Cancellation


async def test_cancelling_the_caller_stops_the_work_at_its_next_checkpoint():
    cancellation = Cancellation()
    assert await cancellation.run(cancellation.checkpoint) is None

    released = threading.Event()
    task = asyncio.ensure_future(cancellation.run(released.wait))
    await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    released.set()
    with pytest.raises(Abandoned):
        cancellation.checkpoint()
