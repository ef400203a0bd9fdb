"""Keep the snapshots of open files up to date, in the background."""

from __future__ import annotations

import asyncio
import contextlib
import gc
import logging
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from oxide_analyzers.analysis import Analyzer
from oxide_analyzers.model.dialect import Toolchain
from oxide_analyzers.text import Source
from oxide_lsp.compile.result import Compilation
from oxide_lsp.engine import builds, views
from oxide_lsp.engine.builds import Build, Builds
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.engine.views import Shown, View
from oxide_lsp.errors import ToolError
from oxide_lsp.workspace.files import Files, Stamps, have_changed
from oxide_lsp.workspace.project import load_project
from oxide_lsp.workspace.settings import Settings

if TYPE_CHECKING:
    from oxide_lsp.engine.tools import Tools

log = logging.getLogger(__name__)

# Old snapshots are cycles. They are collected in a pause, so that typing does not wait for it.
_IDLE_SECONDS = 1.0
_PAUSE_BEFORE_PROVING = 0.7
UNTRUSTED = "this workspace is not trusted, so nothing is compiled or run; trust it in your editor"
DISABLED = "compiling is switched off by `compile.enable`"


class Host(Protocol):
    """What the engine needs from whoever runs it."""

    async def trusts(self, folder: Path) -> bool: ...

    def updated(self, snapshot: Snapshot) -> None: ...

    def dropped(self, project: str) -> None: ...

    def compiling(self, task: asyncio.Task[None]) -> None: ...

    def building(self, build: Build) -> None: ...

    def say_once(self, message: str) -> None: ...


class _OutdatedError(Exception):
    pass


@dataclass(eq=False)
class _Tracked:
    snapshot: Snapshot
    stamps: Stamps
    compiling: asyncio.Task[None] | None = None
    proving: asyncio.Task[None] | None = None
    answered: asyncio.Event = field(default_factory=asyncio.Event)
    """The compiler has answered, or never will for this snapshot."""

    @property
    def tasks(self) -> list[asyncio.Task[None]]:
        return [task for task in (self.compiling, self.proving) if task]

    def cancel(self) -> None:
        for task in self.tasks:
            task.cancel()


class Engine:
    def __init__(self, host: Host) -> None:
        self.documents: dict[str, Source] = {}
        self._host = host
        self.settings = Settings()
        self._builds = Builds(lambda: self.tools, self._built, host.say_once)
        self._projects: dict[str, _Tracked] = {}
        self._project_of: dict[str, str] = {}
        self._dirty: dict[str, None] = {}
        self._revision = 0
        self._pump: asyncio.Task[None] | None = None
        self._collection: asyncio.TimerHandle | None = None
        # These belong to the analysis thread.
        self._thread = ThreadPoolExecutor(1, "analysis")
        self._files = Files()
        self._analyzers: dict[str, Analyzer] = {}

    @cached_property
    def tools(self) -> Tools:
        from oxide_lsp.engine.tools import Tools  # the first diagnostics should not wait for the compilers to load

        return Tools(interactive=True)

    # What has changed

    def set_document(self, path: str, source: Source | None) -> None:
        """The editor's text of a file, or None once it is closed."""
        if not path.endswith((".rs", ".cu", ".toml", ".ptx", ".sass")):  # a compiler reads a C++ header from the disk
            return
        if source is None:
            self.documents.pop(path, None)
            self._project_of.pop(path, None)
            self._dirty.pop(path, None)
        else:
            self.documents[path] = source
        if not path.endswith((".rs", ".cu", ".toml")):
            return
        touched = {key for key, tracked in self._projects.items() if path in tracked.stamps}
        self._invalidate([path, *(other for other, key in self._project_of.items() if key in touched)])

    async def saved(self, path: str) -> None:
        """Has cargo-oxide build the projects that a file may be part of."""
        for opened in list(self._project_of) + list(self._dirty):
            await self.snapshot(opened)
        for tracked in list(self._projects.values()):
            snapshot, project = tracked.snapshot, tracked.snapshot.project
            is_own = path in tracked.stamps or Path(path).is_relative_to(project.folder)
            is_wanted = project.settings.compile.enable and project.settings.compile.compiler != "embedded"
            if is_own and is_wanted and snapshot.uses(Toolchain.CUDA_OXIDE) and await self._host.trusts(project.folder):
                self._builds.forget(project.key)
                self._built(project.key)
                if builds.is_saved(project):
                    self._host.building(self._builds.start(snapshot))

    def configure(self, settings: Settings) -> None:
        self.settings = settings
        self.refresh()

    def refresh(self) -> None:
        """Files on disk, or trust, may have changed."""
        self._invalidate(list(self.documents))

    # Questions

    async def snapshot(self, path: str) -> Snapshot | None:
        """The current snapshot of an open file's project; None if it can have no kernels."""
        tracked = self._tracked(path)
        if tracked is not None and path not in self._dirty and have_changed(tracked.stamps):
            self._invalidate([path])
        while path in self._dirty and self._pump is not None:
            await asyncio.shield(self._pump)
        return self.latest(path)

    @property
    def snapshots(self) -> list[Snapshot]:
        return [tracked.snapshot for tracked in self._projects.values()]

    @property
    def is_busy(self) -> bool:
        waiting = (tracked.snapshot.compilation is None for tracked in self._projects.values())
        return bool(self._dirty) or any(waiting) or self._builds.is_busy

    def latest(self, path: str) -> Snapshot | None:
        """The same without waiting, so it may be of an earlier text."""
        tracked = self._tracked(path)
        return tracked.snapshot if tracked else None

    async def compiled(self, path: str, timeout: float, measured: bool = False) -> Snapshot | None:
        """The same once the compiler has answered, and perhaps ptxas too, or when the time is up."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while await self.snapshot(path) and (tracked := self._tracked(path)) and tracked.compiling:
                    if tracked.snapshot.compilation is not None and (tracked.compiling.done() or not measured):
                        break
                    await (asyncio.wait([tracked.compiling]) if measured else tracked.answered.wait())
                    await asyncio.sleep(0)
        return await self.snapshot(path)

    async def kernels(self, path: str) -> Snapshot:
        snapshot = await self.snapshot(path)
        if snapshot is None:
            raise ToolError(f"{path} is not an open file with kernels")
        return snapshot

    async def trusted(self, path: str) -> Snapshot:
        snapshot = await self.kernels(path)
        if not await self._host.trusts(snapshot.project.folder):
            raise ToolError(UNTRUSTED)
        return snapshot

    def observed(self, snapshot: Snapshot) -> None:
        """A run has added to a snapshot's diagnostics. They are dropped if it has been edited since."""
        key = snapshot.project.key
        is_edited = any(self._project_of.get(path) == key for path in self._dirty)
        if not is_edited and key in self._projects and self._projects[key].snapshot is snapshot:
            self._host.updated(snapshot)

    async def shown(self, view: View) -> Shown:
        """A view of the current text, once that is compiled."""
        while True:
            snapshot = await self.trusted(view.path)
            await self.compiled(view.path, snapshot.project.settings.compile.build_timeout, measured=True)
            built = snapshot.built
            found = (
                await views.render(self.tools, snapshot, view) if snapshot is await self.snapshot(view.path) else None
            )
            if found is not None and snapshot is await self.snapshot(view.path) and built is snapshot.built:
                return found

    async def saved_text(self, view: View) -> str:
        """The same view of the files on disk."""
        settings = (await self.trusted(view.path)).project.settings

        def load() -> Snapshot | None:
            project = load_project(Path(view.path), Files(), settings)
            return Snapshot(project, Analyzer().analyse(project.program, project.arch)) if project else None

        if (snapshot := await asyncio.get_running_loop().run_in_executor(self._thread, load)) is None:
            raise ToolError(f"{view.path} has no kernels as it is saved")
        snapshot.built = self._builds.result(snapshot.project) if (await self.kernels(view.path)).built else None
        return (await views.render(self.tools, snapshot, view)).document.text

    async def close(self) -> None:
        self._dirty.clear()
        tasks = [self._pump] if self._pump else []
        tasks += (task for tracked in self._projects.values() for task in tracked.tasks)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._builds.close()
        if "tools" in vars(self):
            await self.tools.close()

    # The work

    def _tracked(self, path: str) -> _Tracked | None:
        return self._projects.get(self._project_of.get(path, ""))

    def _built(self, key: str) -> None:
        if tracked := self._projects.get(key):
            result = self._builds.result(tracked.snapshot.project)
            if result is not tracked.snapshot.built:
                tracked.snapshot.built = result
                if not any(self._project_of.get(path) == key for path in self._dirty):
                    self._host.updated(tracked.snapshot)

    def _invalidate(self, paths: list[str]) -> None:
        self._revision += 1
        if self._collection is not None:
            self._collection.cancel()
        for path in paths:
            if tracked := self._tracked(path):
                tracked.cancel()
            if path in self.documents and path.endswith((".rs", ".cu")):
                self._dirty[path] = None
        if self._pump is None or self._pump.done():
            self._pump = asyncio.ensure_future(self._work())

    async def _work(self) -> None:
        while self._dirty:
            path, revision = next(iter(self._dirty)), self._revision
            arguments = (path, dict(self.documents), self.settings, revision)
            try:
                found = await asyncio.get_running_loop().run_in_executor(self._thread, self._analyse, *arguments)
            except _OutdatedError:
                continue
            except Exception:  # it costs this version of this file
                log.exception("analysing %s failed", path)
                found = None
            if revision == self._revision:
                self._install(path, found)
        for key in self._projects.keys() - self._project_of.values():
            self._projects.pop(key).cancel()
            self._analyzers.pop(key, None)
            self._builds.forget(key)
            self._host.dropped(key)
        self._collection = asyncio.get_running_loop().call_later(_IDLE_SECONDS, gc.collect)

    def _analyse(
        self, path: str, documents: Mapping[str, Source], settings: Settings, revision: int
    ) -> _Tracked | None:
        def checkpoint() -> None:
            if revision != self._revision:
                raise _OutdatedError

        self._files.open, self._files.stamps = documents, {}
        project = load_project(Path(path), self._files, settings)
        if project is None:
            return None
        analysis = self._analyzers.setdefault(project.key, Analyzer()).analyse(
            project.program, project.arch, checkpoint
        )
        return _Tracked(Snapshot(project, analysis), self._files.stamps)

    def _install(self, path: str, tracked: _Tracked | None) -> None:
        self._dirty.pop(path, None)
        if tracked is None:
            self._project_of.pop(path, None)
            return
        snapshot, key = tracked.snapshot, tracked.snapshot.project.key
        self._project_of[path] = key
        for other in [p for p in self._dirty if self._project_of.get(p) == key and snapshot.project.source(p)]:
            del self._dirty[other]
        if before := self._projects.get(key):
            before.cancel()
            old = before.snapshot
            is_same = old.observed and old.project.program.sources == snapshot.project.program.sources
            snapshot.observed = old.observed if is_same else {}
            snapshot.earlier = old.compilation.entries if old.compilation else old.earlier
        snapshot.built = self._builds.result(snapshot.project)
        self._projects[key] = tracked
        if snapshot.crates_to_compile():
            tracked.compiling = asyncio.ensure_future(self._compile(snapshot, tracked.answered))
            tracked.compiling.add_done_callback(lambda _: tracked.answered.set())
            tracked.proving = asyncio.ensure_future(self._prove(snapshot, tracked.compiling))
            self._host.compiling(tracked.compiling)
        else:
            snapshot.compilation = Compilation()
        self._host.updated(snapshot)

    async def _compile(self, snapshot: Snapshot, answered: asyncio.Event) -> None:
        def refused(reason: str) -> Compilation:
            return Compilation(failures={kernel.key: reason for kernel in snapshot.analysis.kernels})

        def early(compilation: Compilation) -> None:
            if snapshot.earlier:  # the first PTX of a file comes complete
                snapshot.compilation = compilation
                answered.set()
                self._host.updated(snapshot)

        if not snapshot.project.settings.compile.enable:
            snapshot.compilation = refused(DISABLED)
        elif not await self._host.trusts(snapshot.project.folder):
            snapshot.compilation = refused(UNTRUSTED)
        else:
            try:
                snapshot.compilation = await self.tools.compile(snapshot, early=early)
                if snapshot.uses(Toolchain.RUST_CUDA) and builds.is_saved(snapshot.project):
                    snapshot.built = await self.tools.left_by_build(snapshot)
            except Exception:
                log.exception("compiling %s failed", snapshot.project.key)
                snapshot.compilation = refused("oxide-lsp hit an internal error; its log has the details")
        self._host.updated(snapshot)

    async def _prove(self, snapshot: Snapshot, compiling: asyncio.Task[None]) -> None:
        await asyncio.wait([compiling])
        if not (snapshot.project.settings.prove.enable and snapshot.compilation and snapshot.compilation.entries):
            return
        await asyncio.sleep(_PAUSE_BEFORE_PROVING)
        from oxide_lsp.engine import proving

        compiled = [kernel for kernel in snapshot.analysis.kernels if kernel.key in snapshot.compilation.entries]
        for kernel in (kernel for kernel in compiled if kernel.name_span.path in self.documents):
            try:
                await proving.record(self.tools, snapshot, kernel)
            except Exception:  # it costs this kernel its verdict
                log.exception("proving %s failed", kernel.name)
            self._host.updated(snapshot)
