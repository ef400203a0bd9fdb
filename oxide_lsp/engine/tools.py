"""The compilers and the GPU worker that one session or one command shares."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from types import TracebackType

from oxide_analyzers.diagnostics import Severity
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.ptx import architecture, listing
from oxide_lsp.compile import nvidia, rust_cuda
from oxide_lsp.compile.cargo.inquiry import Inquiry
from oxide_lsp.compile.cargo_oxide.build import CargoOxide, Progress
from oxide_lsp.compile.cuda_cpp.backend import CudaCpp
from oxide_lsp.compile.embedded.backend import Embedded
from oxide_lsp.compile.measure import Measurer, Target
from oxide_lsp.compile.memo import Memo
from oxide_lsp.compile.resource_history import ResourceHistory
from oxide_lsp.compile.result import Compilation, Request
from oxide_lsp.compile.toolchain import Toolchains
from oxide_lsp.engine import costs
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.executors.pool import ExecutorPool
from oxide_lsp.launch.sizes import LaunchSizes
from oxide_lsp.proving.worker import ProverWorker
from oxide_lsp.workspace import cache, cargo
from oxide_lsp.workspace.project import Project

_OLD_DRIVER = "Your driver supports CUDA {}.{} and will not load this PTX, which needs {}.{}. Update the driver"


class Tools:
    def __init__(self, interactive: bool = False) -> None:
        self._toolchains = Toolchains()
        self.inquiry = Inquiry(self._toolchains)
        self.embedded = Embedded(self._toolchains, standby=interactive)
        self._cargo_oxide = CargoOxide()
        self.cpp = CudaCpp()
        self._measurer = Measurer()
        self._history = ResourceHistory()
        self.executors, self.prover = ExecutorPool(), ProverWorker()
        self.dry_runs = Memo[LaunchSizes](64)
        self._gpu = Memo[nvidia.Gpu | None](1, survives_cancel=True)

    async def __aenter__(self) -> "Tools":
        return self

    async def __aexit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        await self.close()

    async def close(self) -> None:
        await asyncio.gather(
            self.inquiry.close(),
            self._toolchains.close(),
            self.embedded.close(),
            self._cargo_oxide.close(),
            self.cpp.close(),
            self.executors.close(),
            self.prover.close(),
            self._gpu.close(),
        )

    async def fetch(self, project: Project) -> None:
        """`cargo fetch`."""
        try:
            await self.inquiry.fetch(project)
        finally:
            self.embedded.linker.forget_failures()

    async def gpu(self) -> nvidia.Gpu | None:
        return await self._gpu.get((), nvidia.local_gpu)

    async def target(self, snapshot: Snapshot, arch: str | None = None) -> Target:
        project = snapshot.project
        if arch or project.settings.compile.arch:
            return Target(arch or project.settings.compile.arch, Severity.ERROR, "the chosen architecture")
        if project.build.arch:
            return Target(project.build.arch, Severity.ERROR, "the project's architecture")
        if gpu := await self.gpu():
            return Target(gpu.arch, Severity.WARNING, "the architecture of your GPU")
        return Target(architecture.DEFAULT, Severity.HINT, "the default architecture")

    async def compile(
        self,
        snapshot: Snapshot,
        arch: str | None = None,
        early: Callable[[Compilation], None] | None = None,
        only: Kernel | None = None,
    ) -> Compilation:
        """The preview of every kernel, or of one. `early` gets the PTX before ptxas has measured it."""
        target = await self.target(snapshot, arch)
        request = Request(
            snapshot.project,
            snapshot.analysis,
            snapshot.crates_to_compile(only),
            target.arch,
            only=only.key if only else None,
            instances=snapshot.asked_instances,
            is_arch_chosen=target.severity is Severity.ERROR,
        )
        found = await self.preview(request)
        if only is not None:
            found.entries = {key: entries for key, entries in found.entries.items() if key == only.key}
        if early is not None:
            early(found)
        found = await self._finished(request, found, target, found)
        if cache.is_due():
            await asyncio.to_thread(cache.trim, snapshot.project.settings.compile.cache_megabytes)
        return found

    async def preview(self, request: Request) -> Compilation:
        """Each crate by the back end for its language."""
        others = tuple(crate for crate in request.crates if crate.spec.root in request.project.cuda)
        found = await self.embedded.compile(
            replace(request, crates=tuple(c for c in request.crates if c not in others))
        )
        await self.cpp.compile(replace(request, crates=others), found)
        return found

    async def left_by_build(self, snapshot: Snapshot) -> Compilation | None:
        """The PTX of a Rust-CUDA project's own last build, if that was of the files on disk."""
        target = await self.target(snapshot)
        request = Request(snapshot.project, snapshot.analysis, snapshot.crates_to_compile(), target.arch)
        found = await asyncio.to_thread(rust_cuda.built, request)
        return found and await self._finished(request, found, target, snapshot.compilation or Compilation())

    async def build(
        self, snapshot: Snapshot, arch: str | None = None, progress: Progress = lambda step: None
    ) -> Compilation:
        """What cargo-oxide makes of the files on disk. A fault of the set-up is raised."""
        target, limit = await self.target(snapshot, arch), snapshot.project.settings.compile.cache_megabytes
        request = Request(snapshot.project, snapshot.analysis, snapshot.crates_to_compile(), target.arch)
        found = await self._cargo_oxide.compile(request, target.severity is Severity.ERROR, progress)
        found = await self._finished(request, found, target, snapshot.compilation or Compilation())
        if (await asyncio.to_thread(cache.trim, limit)) and not any(cache.entries("builds")):
            found.notices.append(
                f"A build takes over {limit:g} MB, so each save starts afresh. Raise `compile.cache_megabytes`"
            )
        return found

    async def debug_build(self, snapshot: Snapshot, binary: cargo.Target, progress: Progress) -> Path:
        target = await self.target(snapshot)
        request = Request(snapshot.project, snapshot.analysis, snapshot.crates_to_compile(), target.arch)
        return await self._cargo_oxide.for_debugger(request, binary, target.severity is Severity.ERROR, progress)

    async def _finished(
        self, request: Request, found: Compilation, target: Target, preview: Compilation
    ) -> Compilation:
        found = self._history.noted(await self._measurer.measured(request, found, target))
        found.hints = await asyncio.to_thread(costs.hints, request.project, request.analysis, found, preview)
        if (gpu := await self.gpu()) and gpu.cuda:
            versions = (listing.version(entry.ptx) for some in found.entries.values() for entry in some)
            if gpu.cuda < (needed := max(map(architecture.cuda_for, versions), default=gpu.cuda)):
                found.notices = [*found.notices, _OLD_DRIVER.format(*gpu.cuda, *needed)]
        return found
