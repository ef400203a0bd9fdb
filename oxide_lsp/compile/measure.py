"""Have ptxas judge and measure compiled kernels, whichever back end made them."""

import asyncio
import os
from dataclasses import replace
from functools import partial

from oxide_lsp.compile import nvidia
from oxide_lsp.compile.memo import Memo
from oxide_lsp.compile.result import Compilation, Entry, Resources
from oxide_lsp.errors import ToolError
from oxide_lsp.workers.process import TimedOutError


class Measurer:
    def __init__(self) -> None:
        self._results = Memo[Resources | str](1024)
        self._running = asyncio.Semaphore(os.cpu_count() or 1)

    async def measured(self, compilation: Compilation, timeout: float) -> Compilation:
        """The same with each entry's resources. A kernel whose PTX ptxas rejects becomes a failure."""
        result = replace(compilation, entries={}, failures=dict(compilation.failures))
        listed = [(key, entry) for key, entries in compilation.entries.items() for entry in entries]
        judged = await asyncio.gather(*(self._entry(entry, timeout) for _, entry in listed))
        for (key, _), entry in zip(listed, judged, strict=True):
            if isinstance(entry, str):
                result.failures[key] = entry
            else:
                result.entries.setdefault(key, []).append(entry)
        return result

    async def _entry(self, entry: Entry, timeout: float) -> Entry | str:
        if nvidia.ptxas() is None:
            return replace(entry, remark=nvidia.NO_PTXAS)
        try:
            found = await self._results.get(entry.ptx, partial(self._resources, entry, timeout))
        except TimedOutError as error:
            return replace(entry, remark=str(error))
        return replace(entry, resources=found) if isinstance(found, Resources) else found

    async def _resources(self, entry: Entry, timeout: float) -> Resources | str:
        async with self._running:
            try:
                return await nvidia.resources(entry.ptx, entry.arch, timeout)
            except TimedOutError:
                raise
            except ToolError as error:
                return str(error)
