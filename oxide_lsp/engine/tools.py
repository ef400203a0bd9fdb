"""The compilers, executors and prover that one session or one command shares, applied to snapshots."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from types import TracebackType

from oxide_analyzers.model.kernels import Kernel
from oxide_lsp.compile import policy
from oxide_lsp.compile.compilers import Compilers
from oxide_lsp.compile.memo import Memo
from oxide_lsp.compile.result import Compilation, Progress, ignore_step
from oxide_lsp.engine.kernel_costs import InstanceCost, NoEstimate
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.estimating.estimator import Estimator
from oxide_lsp.executors.pool import ExecutorPool
from oxide_lsp.launch.sizes import LaunchSizes
from oxide_lsp.proving.worker import ProverWorker
from oxide_lsp.workspace import cache, cargo

_CACHE_TOO_SMALL = "A build takes over {:g} MB, so each save starts afresh. Raise `compile.cache_megabytes`"


class Tools:
    def __init__(self, is_interactive: bool = False) -> None:
        self.compilers = Compilers(is_interactive)
        self.executors = ExecutorPool()
        self.prover = ProverWorker()
        self.estimator = Estimator()
        self.dry_runs = Memo[LaunchSizes](64)
        self.estimates = Memo[InstanceCost | NoEstimate](256)
        self.fix_verdicts = Memo[bool](64)
        """Whether a quick fix has passed its trial."""

    async def __aenter__(self) -> "Tools":
        return self

    async def __aexit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        await self.close()

    async def close(self) -> None:
        await asyncio.gather(
            self.compilers.close(), self.executors.close(), self.prover.close(), self.estimator.close()
        )

    async def compile(
        self,
        snapshot: Snapshot,
        arch: str | None = None,
        early: Callable[[Compilation], None] | None = None,
        only: Kernel | None = None,
    ) -> Compilation:
        """The preview of every kernel, or of one. `early` gets the PTX before ptxas has measured it."""
        target = await self.compilers.target(snapshot.project, arch)
        request = snapshot.request(target.arch, target.is_chosen, only)
        preview = await self.compilers.preview(request)
        if early is not None:
            early(preview)
        measured = await self.compilers.measured(request, preview, target)
        if cache.is_due():
            await asyncio.to_thread(cache.trim, snapshot.project.settings.compile.cache_megabytes)
        return measured

    async def build(
        self, snapshot: Snapshot, arch: str | None = None, progress: Progress = ignore_step
    ) -> Compilation | None:
        """What the project's own toolchain makes of the files on disk. A fault of the set-up is raised.

        None if the project has no such build, if the settings refuse it, or if it has nothing to show.
        """
        kind = policy.wanted_builder(snapshot.project, snapshot.analysis)
        if kind is None:
            return None
        target = await self.compilers.target(snapshot.project, arch)
        request = replace(snapshot.request(target.arch, target.is_chosen), progress=progress)
        built = await self.compilers.build(kind, request)
        if not built.entries and not kind.starts_a_build:
            return None
        built = await self.compilers.measured(request, built, target)
        limit = snapshot.project.settings.compile.cache_megabytes
        if kind.starts_a_build:
            removed = await asyncio.to_thread(cache.trim, limit)
            if removed and not any(cache.entries("builds")):
                built.notices.append(_CACHE_TOO_SMALL.format(limit))
        return built

    async def debug_build(self, snapshot: Snapshot, binary: cargo.Target, progress: Progress) -> Path:
        target = await self.compilers.target(snapshot.project)
        request = replace(snapshot.request(target.arch, target.is_chosen), progress=progress)
        return await self.compilers.cargo_oxide.for_debugger(request, binary)
