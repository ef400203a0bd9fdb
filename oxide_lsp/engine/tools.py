"""The compilers and the GPU worker that one session or one command shares."""

import asyncio
from collections.abc import Callable
from types import TracebackType

from oxide_lsp.compile.embedded.backend import Embedded
from oxide_lsp.compile.measure import Measurer
from oxide_lsp.compile.result import Backend, Compilation, Request
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.run.runner import Runner


class Tools:
    def __init__(self, interactive: bool = False) -> None:
        self.backend: Backend = Embedded(standby=interactive)
        self.measurer = Measurer()
        self.runner = Runner()

    async def __aenter__(self) -> "Tools":
        return self

    async def __aexit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        await self.close()

    async def close(self) -> None:
        await asyncio.gather(self.backend.close(), self.runner.close())

    async def compile(
        self, snapshot: Snapshot, arch: str | None = None, early: Callable[[Compilation], None] | None = None
    ) -> Compilation:
        """Compiles every crate that has kernels. `early` gets the PTX before ptxas has measured it."""
        merged, settings = Compilation(), snapshot.project.settings.compile
        for crate in snapshot.crates_to_compile():
            result = await self.backend.compile(
                Request(snapshot.project, snapshot.analysis, crate, arch or settings.target)
            )
            merged.entries |= result.entries
            merged.failures |= result.failures
            merged.diagnostics += [one for one in result.diagnostics if one not in merged.diagnostics]
            merged.notices += [one for one in result.notices if one not in merged.notices]
            merged.trouble = merged.trouble or result.trouble
        if early is not None:
            early(merged)
        return await self.measurer.measured(merged, settings.timeout)
