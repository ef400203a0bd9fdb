"""End a run at the user's wish. Unlike cancelling it, that leaves it the time to say where it was."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from oxide_lsp.errors import ToolError

Returned = TypeVar("Returned")


class RunStoppedError(ToolError):
    def __init__(self) -> None:
        super().__init__("it was stopped before it had a result")


async def unless_stopped(work: Awaitable[Returned], stop: asyncio.Event | None, patience: float = 0) -> Returned:
    """Once `stop` is set, the work has `patience` seconds to end by itself. Then it is cancelled, and this raises."""
    if stop is None:
        return await work
    working = asyncio.ensure_future(work)
    stopping = asyncio.ensure_future(stop.wait())
    try:
        await asyncio.wait([working, stopping], return_when=asyncio.FIRST_COMPLETED)
        await asyncio.wait([working], timeout=patience)
    finally:
        stopping.cancel()
        working.cancel()
        await asyncio.wait([working])
    if working.cancelled() and stop.is_set():
        raise RunStoppedError
    return working.result()
