"""The one service behind the command line and the server: from a file to a snapshot, and on to its PTX."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING

from oxide_analyzers.analysis import Analysis, Analyzer
from oxide_analyzers.model.kernels import Kernel
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.errors import ToolError
from oxide_lsp.workers.threads import Cancellation
from oxide_lsp.workspace.loading import LoadContext, ProjectLoader
from oxide_lsp.workspace.project import Project

if TYPE_CHECKING:
    from oxide_lsp.engine.tools import Tools

log = logging.getLogger(__name__)

# An answer may raise another question, as when a build script generates code that needs another's.
_MAX_INQUIRIES = 8


class Service:
    """Loading and analysis have a thread of their own, and keep what an edit did not touch."""

    def __init__(self, is_interactive: bool = False, tools: Tools | None = None) -> None:
        """`tools` are another service's, for this one to borrow."""
        self._is_interactive = is_interactive
        self._tools = tools
        self._owns_tools = tools is None
        self._thread = ThreadPoolExecutor(1, "analysis")
        # These two belong to that thread.
        self._loader = ProjectLoader()
        self._analyzers: dict[str, Analyzer] = {}

    async def __aenter__(self) -> Service:
        return self

    async def __aexit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        await self.close()

    async def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)
        if self._tools is not None and self._owns_tools:
            await self._tools.close()

    @property
    def tools(self) -> Tools:
        if self._tools is None:
            from oxide_lsp.engine.tools import Tools  # reading the source should not wait for the compilers to load

            self._tools = Tools(self._is_interactive)
        return self._tools

    # Reading. None of this runs a program.

    async def analyse(self, path: Path, context: LoadContext, is_quick: bool = False) -> Snapshot | None:
        """The snapshot of a file's project, by what tools have answered so far. None if it can have no kernels.

        With `is_quick`, a file with kernels gets their own findings without waiting for much host code to be traced.
        """
        cancellation = Cancellation()
        if self._tools is not None:
            compilers = self._tools.compilers
            context = replace(context, answers=compilers.cargo.answers, cuda_answers=compilers.cuda_cpp.answers)

        def work() -> Snapshot | None:
            began = time.perf_counter()
            project = self._loader.load(path, context)
            if project is None:
                return None
            analyzer = self._analyzers.setdefault(project.key, Analyzer())
            focus = (path.as_posix(), *context.open_files) if is_quick else None
            analysis = analyzer.analyse(project.program, project.arch, cancellation.checkpoint, focus)
            has_own_kernels = any(kernel.name_span.path == path.as_posix() for kernel in analysis.kernels)
            if not analysis.is_complete and not has_own_kernels:
                analysis = analyzer.analyse(project.program, project.arch, cancellation.checkpoint)
            _log_reading(project, analysis, time.perf_counter() - began)
            return Snapshot(project, analysis, path, context)

        return await cancellation.run(work, self._thread)

    async def complete(self, snapshot: Snapshot) -> Analysis:
        """The whole analysis of a snapshot that has a quick one."""
        cancellation = Cancellation()
        project = snapshot.project

        def work() -> Analysis:
            analyzer = self._analyzers.setdefault(project.key, Analyzer())
            return analyzer.analyse(project.program, project.arch, cancellation.checkpoint)

        return await cancellation.run(work, self._thread)

    def keep_only(self, project_keys: Collection[str], unneeded_files: Collection[str] = ()) -> None:
        """Frees what was kept for all other projects."""

        def work() -> None:
            self._loader.keep_only(project_keys)
            self._loader.files.forget_trees(unneeded_files)
            self._analyzers = {key: analyzer for key, analyzer in self._analyzers.items() if key in project_keys}

        self._thread.submit(work)

    # Running what the project names. It must be trusted.

    async def ask_tools(self, snapshot: Snapshot) -> bool:
        """Gets the answers that a snapshot, or its compilation, is waiting for. Tells whether to load it again."""
        awaited_scripts = snapshot.compilation.awaited_scripts if snapshot.compilation else ()
        questions = [*snapshot.project.open_questions, *awaited_scripts]
        if questions and await self.tools.compilers.cargo.ask(snapshot.project, questions):
            return True  # the flags of C++ files depend on the features, so those files wait
        cuda_questions = snapshot.project.open_cuda_questions
        for question in cuda_questions:
            target = await self.tools.compilers.target(snapshot.project)
            await self.tools.compilers.cuda_cpp.ask(question, target.arch)
        return bool(cuda_questions)

    async def as_tools_read_it(self, snapshot: Snapshot) -> Snapshot:
        """With the answers of Cargo, of build scripts, and of the C++ compiler."""
        for _ in range(_MAX_INQUIRIES):
            if not await self.ask_tools(snapshot):
                break
            reloaded = await self.analyse(snapshot.path, snapshot.context)
            if reloaded is None:
                raise ToolError(f"{snapshot.path} has no kernels any more")
            snapshot = replace(reloaded, asked_instances=snapshot.asked_instances)
        return snapshot

    async def compiled(self, snapshot: Snapshot, arch: str | None = None, only: Kernel | None = None) -> Snapshot:
        """With the preview of every kernel, or of one, after the build scripts that those need."""
        for _ in range(_MAX_INQUIRIES):
            snapshot = await self.as_tools_read_it(snapshot)
            kernel = only and next((other for other in snapshot.analysis.kernels if other.key == only.key), None)
            compilation = await self.tools.compile(snapshot, arch, only=kernel)
            snapshot = replace(snapshot, compilation=compilation)
            if not compilation.awaited_scripts:
                break
        return snapshot

    async def proved(self, snapshot: Snapshot, paths: Collection[str]) -> Snapshot:
        """A compiled snapshot, with what the prover finds in the kernels of some files."""
        if not snapshot.project.settings.prove.enable:
            return snapshot
        from oxide_lsp.engine import proving  # like the compilers, it must not delay the first diagnostics

        return await proving.with_findings_in(self.tools, snapshot, paths)

    async def proved_and_estimated(self, snapshot: Snapshot, paths: Collection[str]) -> Snapshot:
        """The same with the hints of those kernels too. The prover and the cost model work side by side."""
        from oxide_lsp.engine import hinting

        proved, costs = await asyncio.gather(
            self.proved(snapshot, paths), hinting.of_files(self.tools, snapshot, paths)
        )
        return replace(proved, costs=costs)


def _log_reading(project: Project, analysis: Analysis, seconds: float) -> None:
    log.info(
        "%s: %d kernels, %d findings, in %.3f s", project.key, len(analysis.kernels), len(analysis.diagnostics), seconds
    )
    if not log.isEnabledFor(logging.DEBUG):
        return
    log.debug("%s: %s, %s", project.key, project.features, project.settings)
    for crate in project.program.crates:
        origin = project.origin(crate)
        device = origin.device.folder or origin.device.revision
        log.debug("crate %s: features %s, cuda-device %s", crate.spec.root, sorted(origin.features), device)
