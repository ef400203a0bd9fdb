"""One of each back end, and the steps that follow whichever has answered."""

import asyncio
import logging
import time
from dataclasses import replace

from oxide_analyzers.diagnostics import Severity
from oxide_analyzers.model.program import Crate
from oxide_analyzers.ptx import architecture, listing
from oxide_lsp.compile import nvidia, policy
from oxide_lsp.compile.backend import Backend, BackendKind
from oxide_lsp.compile.cargo.inquiry import Inquiry
from oxide_lsp.compile.cargo_oxide.build import CargoOxide
from oxide_lsp.compile.cuda_cpp.backend import CudaCpp
from oxide_lsp.compile.embedded.backend import Embedded
from oxide_lsp.compile.measure import Measurer, TargetArchitecture
from oxide_lsp.compile.memo import Memo
from oxide_lsp.compile.resource_history import ResourceHistory
from oxide_lsp.compile.result import Compilation, Request
from oxide_lsp.compile.rust_cuda import RustCudaOutput
from oxide_lsp.compile.toolchain import Toolchains
from oxide_lsp.workspace.project import Project

log = logging.getLogger(__name__)

_OLD_DRIVER = "Your driver supports CUDA {}.{} and will not load this PTX, which needs {}.{}. Update the driver"


class Compilers:
    def __init__(self, is_interactive: bool = False) -> None:
        self._toolchains = Toolchains()
        self._embedded = Embedded(self._toolchains, standby=is_interactive)
        self.cargo = Inquiry(self._toolchains)
        self.cargo_oxide = CargoOxide()
        self.cuda_cpp = CudaCpp()
        self._backends: dict[BackendKind, Backend] = {
            BackendKind.EMBEDDED: self._embedded,
            BackendKind.CUDA_CPP: self.cuda_cpp,
            BackendKind.CARGO_OXIDE: self.cargo_oxide,
            BackendKind.RUST_CUDA_OUTPUT: RustCudaOutput(),
        }
        self._measurer = Measurer()
        self._history = ResourceHistory()
        self._gpu = Memo[nvidia.Gpu | None](1, survives_cancel=True)

    async def close(self) -> None:
        parts = (self.cargo, self._toolchains, self._gpu)
        await asyncio.gather(*(part.close() for part in parts), *(part.close() for part in self._backends.values()))

    async def fetch(self, project: Project) -> None:
        """`cargo fetch`."""
        try:
            await self.cargo.fetch(project)
        finally:
            self._embedded.linker.forget_failures()

    async def gpu(self) -> nvidia.Gpu | None:
        return await self._gpu.get((), nvidia.local_gpu)

    async def target(self, project: Project, arch: str | None = None) -> TargetArchitecture:
        if chosen := arch or project.settings.compile.arch:
            return TargetArchitecture(chosen, Severity.ERROR, "the chosen architecture")
        if project.build.arch:
            return TargetArchitecture(project.build.arch, Severity.ERROR, "the project's architecture")
        if gpu := await self.gpu():
            return TargetArchitecture(gpu.arch, Severity.WARNING, "the architecture of your GPU")
        return TargetArchitecture(architecture.DEFAULT, Severity.HINT, "the default architecture")

    async def preview(self, request: Request) -> Compilation:
        """Each crate by the back end for its language."""
        crates_by_kind: dict[BackendKind, list[Crate]] = {}
        for crate in request.crates:
            crates_by_kind.setdefault(policy.previewer(request.project, crate), []).append(crate)
        whole = Compilation()
        for kind, crates in crates_by_kind.items():
            whole.add(await self._compile(kind, replace(request, crates=tuple(crates))))
        return whole

    async def build(self, kind: BackendKind, request: Request) -> Compilation:
        """By one back end for Rust. C++ files are no part of that."""
        project = request.project
        crates = [crate for crate in request.crates if policy.previewer(project, crate) is BackendKind.EMBEDDED]
        return await self._compile(kind, replace(request, crates=tuple(crates)))

    async def _compile(self, kind: BackendKind, request: Request) -> Compilation:
        began = time.perf_counter()
        compilation = await self._backends[kind].compile(request)
        seconds = time.perf_counter() - began
        log.info(
            "%s: %d kernels have PTX for %s, in %.2f s", kind.name, len(compilation.entries), request.arch, seconds
        )
        for key, reason in compilation.failures.items():
            log.debug("%s: %s has no PTX: %s", kind.name, key, reason)
        return compilation

    async def measured(self, request: Request, compilation: Compilation, target: TargetArchitecture) -> Compilation:
        """With each entry's resources, and a notice if the driver is too old for any."""
        measured = self._history.noted(await self._measurer.measured(request, compilation, target))
        gpu = await self.gpu()
        if gpu is None or gpu.cuda is None:
            return measured
        versions = (listing.version(entry.ptx) for entries in measured.entries.values() for entry in entries)
        needed = max(map(architecture.cuda_for, versions), default=gpu.cuda)
        if gpu.cuda < needed:
            return replace(measured, notices=[*measured.notices, _OLD_DRIVER.format(*gpu.cuda, *needed)])
        return measured
