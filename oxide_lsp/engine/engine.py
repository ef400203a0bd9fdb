"""Keep the snapshots of open files up to date, in the background."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from oxide_analyzers.diagnostics import Diagnostic
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.text import Source
from oxide_lsp.compile import policy
from oxide_lsp.compile.result import Compilation
from oxide_lsp.engine import builds, instances
from oxide_lsp.engine.builds import Build, Builds
from oxide_lsp.engine.garbage import GarbageCollection
from oxide_lsp.engine.kernel_costs import KernelCosts
from oxide_lsp.engine.service import Service
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.errors import ToolError
from oxide_lsp.proving.proofs import Proof
from oxide_lsp.workers.threads import others_paused
from oxide_lsp.workspace.cuda_headers import HEADER_SUFFIXES
from oxide_lsp.workspace.files import Stamps, disk_stamp, have_changed
from oxide_lsp.workspace.loading import LoadContext
from oxide_lsp.workspace.questions import ScriptQuestion
from oxide_lsp.workspace.settings import Settings

if TYPE_CHECKING:
    from oxide_lsp.engine.tools import Tools

log = logging.getLogger(__name__)

UNTRUSTED = "this workspace is not trusted, so nothing is compiled or run; trust it in your editor"
DISABLED = "compiling is switched off by `compile.enable`"

_SOURCE_SUFFIXES = (".rs", ".cu", *HEADER_SUFFIXES)
_FIRST_TURN_SECONDS = 1.0
"""How long a file is analysed while another waits. It doubles, so that every analysis ends."""
_PAUSE_BEFORE_PROVING = 0.7
_PAUSE_BEFORE_ESTIMATING = 0.1
_PATIENCE_WITH_SCRIPTS = 3.0
_MAX_ASKED_INSTANCES = 16


class Host(Protocol):
    """What the engine needs from whoever runs it."""

    async def trusts(self, folder: Path) -> bool: ...

    def updated(self, snapshot: Snapshot) -> None: ...

    def dropped(self, project: str) -> None: ...

    def busy(self, title: str, task: asyncio.Future[Any]) -> None: ...

    def building(self, build: Build) -> None: ...

    def say_once(self, message: str) -> None: ...


@dataclass(eq=False)
class _Tracked:
    """One version of a project's text, with the latest snapshot of it and the work that is adding to that."""

    snapshot: Snapshot
    tasks: list[asyncio.Task[None]] = field(default_factory=list)
    is_measured: bool = False
    """Compiling has ended, and ptxas has had its turn."""
    is_outdated: bool = False
    proving: asyncio.Task[None] | None = None
    estimating: asyncio.Task[None] | None = None

    def cancel(self) -> None:
        self.is_outdated = True
        for task in self.tasks:
            task.cancel()


class Engine:
    def __init__(self, host: Host) -> None:
        self.documents: dict[str, Source] = {}
        self.settings = Settings()
        self._host = host
        self._service = Service(is_interactive=True)
        self._builds = Builds(lambda: self.tools, self._on_built, host.say_once)
        self._projects: dict[str, _Tracked] = {}
        self._followed: Counter[str] = Counter()
        """The files that count as open for as long as a view shows something of them."""
        self._without_project: dict[str, Stamps] = {}
        """The open files that belong to no project, each as it was when that was found."""
        self._project_of: dict[str, str] = {}
        """The key of each open file's project."""
        self._dirty: dict[str, None] = {}
        """The open files whose snapshots are out of date, in the order of their turns: the last edited first."""
        self._pump: asyncio.Task[None] | None = None
        self._analysing: asyncio.Task[None] | None = None
        self._progress = asyncio.Event()
        """It is set, and replaced, whenever any snapshot changes."""
        self._garbage = GarbageCollection()

    @property
    def tools(self) -> Tools:
        return self._service.tools

    # What has changed

    def set_document(self, path: str, source: Source | None) -> None:
        """The editor's text of a file, or None once it is closed."""
        if not path.endswith((*_SOURCE_SUFFIXES, ".toml", ".ptx", ".sass")):
            return
        if source is None:
            self.documents.pop(path, None)
            self._forget_if_unwanted(path)
        else:
            self.documents[path] = source
        if path.endswith((*_SOURCE_SUFFIXES, ".toml")):
            touched = {key for key, tracked in self._projects.items() if path in tracked.snapshot.project.stamps}
            self._invalidate([path, *(other for other, key in self._project_of.items() if key in touched)])

    def follow(self, path: str) -> None:
        """Keep a file's project up to date until `unfollow`, from the disk while the file is closed."""
        is_new = not self._is_wanted(path)
        self._followed[path] += 1
        if is_new:
            self._invalidate([path])

    def unfollow(self, path: str) -> None:
        self._followed -= Counter([path])
        if not self._is_wanted(path):
            self._forget_if_unwanted(path)
            self._invalidate([])

    def check_disk(self) -> None:
        """Notice what has changed on disk. No client's watcher reports all of it: a renamed folder, for one."""
        with others_paused():
            current = [tracked for tracked in self._projects.values() if not tracked.is_outdated]
            changed_projects = [tracked for tracked in current if have_changed(tracked.snapshot.project.stamps)]
            changed_paths = [path for path, stamps in self._without_project.items() if have_changed(stamps)]
        for tracked in changed_projects:
            self._invalidate_project(tracked)
        if changed_paths:
            self._invalidate(changed_paths)
        self._wake_waiters()

    async def saved(self, path: str) -> None:
        """Has cargo-oxide build the projects that a file may be part of."""
        for opened in [*self._project_of, *self._dirty]:
            await self.snapshot(opened)
        for key in list(self._projects):
            snapshot = await self._ready_to_build(key, path)
            if snapshot is not None:
                self._builds.forget(key)
                self._on_built(key)
                if builds.is_saved(snapshot.project):
                    self._host.building(self._builds.start(snapshot))

    async def _ready_to_build(self, key: str, saved_path: str) -> Snapshot | None:
        """A project's snapshot as Cargo reads it, if the saved file calls for a build of it."""
        opened = next((path for path, project in self._project_of.items() if project == key), None)
        snapshot = await self.snapshot(opened) if opened else None
        if opened is None or snapshot is None:
            return None
        project = snapshot.project
        builder = policy.wanted_builder(project, snapshot.analysis)
        if builder is None or not builder.starts_a_build or not project.settings.compile.enable:
            return None
        is_own = saved_path in project.stamps or Path(saved_path).is_relative_to(project.folder)
        return await self.trusted(opened) if is_own and await self._host.trusts(project.folder) else None

    def configure(self, settings: Settings) -> None:
        self.settings = settings
        self.refresh()

    def refresh(self) -> None:
        """Files on disk, or trust, may have changed."""
        self._invalidate([*self.documents, *self._followed])

    def observe(self, snapshot: Snapshot, kernel: Kernel, tool: str, diagnostics: Sequence[Diagnostic]) -> None:
        """Adds what a run has found. It is dropped if the text has been edited since."""
        if tracked := self._tracking(snapshot):
            self._update(tracked, observed={**tracked.snapshot.observed, (kernel.key, tool): diagnostics})

    async def fetch(self, path: str) -> None:
        snapshot = await self.trusted(path)
        try:
            await self.tools.compilers.fetch(snapshot.project)
        finally:
            self.refresh()

    # Questions

    @property
    def snapshots(self) -> list[Snapshot]:
        return [tracked.snapshot for tracked in self._projects.values()]

    @property
    def is_busy(self) -> bool:
        is_compiling = any(snapshot.compilation is None for snapshot in self.snapshots)
        return bool(self._dirty) or is_compiling or self._builds.is_busy

    def is_current(self, snapshot: Snapshot) -> bool:
        """Whether nothing that its project was made from has changed, as far as has been noticed."""
        return self._tracking(snapshot) is not None

    async def next_change(self) -> None:
        """Wait until any snapshot changes or is outdated, or the disk has been checked."""
        await self._progress.wait()

    def latest(self, path: str) -> Snapshot | None:
        """The snapshot of an open file's project without waiting, so it may be of an earlier text."""
        tracked = self._tracked(path)
        return tracked.snapshot if tracked else None

    async def snapshot(self, path: str) -> Snapshot | None:
        """That of the current text; None if the file can have no kernels. Its launches may be yet to come."""
        tracked = self._tracked(path)
        if tracked is not None and path not in self._dirty:
            with others_paused():
                is_outdated = have_changed(tracked.snapshot.project.stamps)
            if is_outdated:
                self._invalidate_project(tracked)
        while path in self._dirty:
            await self._progress.wait()
        return self.latest(path)

    async def complete(self, path: str) -> Snapshot | None:
        """The same with all launches."""
        while (snapshot := await self.snapshot(path)) and not snapshot.analysis.is_complete:
            await self._progress.wait()
        return snapshot

    async def compiled(self, path: str, timeout: float, measured: bool = False) -> Snapshot | None:
        """The same once the compiler has answered, and perhaps ptxas too, or when the time is up."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while (snapshot := await self.complete(path)) and (tracked := self._tracked(path)):
                    if tracked.is_measured or (snapshot.compilation is not None and not measured):
                        break
                    await self._progress.wait()
        return await self.snapshot(path)

    async def kernels(self, path: str) -> Snapshot:
        snapshot = await self.complete(path)
        if snapshot is None:
            raise ToolError(f"{path} is not an open file with kernels")
        return snapshot

    async def trusted(self, path: str) -> Snapshot:
        """A snapshot to compile or run from: as Cargo reads the project, which must be trusted."""
        snapshot = await self.kernels(path)
        if not await self._host.trusts(snapshot.project.folder):
            raise ToolError(UNTRUSTED)
        while await self._service.ask_tools(snapshot):
            if tracked := self._tracking(snapshot):
                self._invalidate_project(tracked)
            snapshot = await self.kernels(path)
        return snapshot

    async def with_preview(self, path: str, kernel_name: str | None) -> Snapshot:
        """A trusted snapshot whose preview has answered, also for the instance that the name may spell out."""
        snapshot = await self.trusted(path)
        asking = snapshot.asking_for(path, kernel_name)
        if asking is not snapshot:
            await self._add_instance(snapshot, asking, path, kernel_name)
        if not snapshot.project.settings.compile.enable:
            return await self._service.compiled(asking, only=snapshot.kernel(path, kernel_name))
        await self.compiled(path, snapshot.project.settings.compile.build_timeout, measured=True)
        return await self.kernels(path)

    async def _add_instance(self, before: Snapshot, asking: Snapshot, path: str, name: str | None) -> None:
        """It is followed from now on, unless it does not compile."""
        kernel = asking.kernel(path, name)
        instances.required(kernel, await self.tools.compile(asking, only=kernel), name)
        if tracked := self._projects.get(before.project.key):
            asked = asking.asked_instances[-_MAX_ASKED_INSTANCES:]
            tracked.snapshot = replace(tracked.snapshot, asked_instances=asked)
            self._invalidate_project(tracked)

    async def as_saved(self, current: Snapshot, path: str) -> Snapshot | None:
        """The same project as it is on disk, not yet compiled. None if the file has no kernels there."""
        async with Service(tools=self.tools) as from_disk:
            snapshot = await from_disk.analyse(Path(path), LoadContext(current.project.settings))
        return snapshot and replace(snapshot, asked_instances=current.asked_instances)

    async def saved_preview(self, current: Snapshot, saved: Snapshot, kernel: Kernel, arch: str | None) -> Snapshot:
        """A snapshot from `as_saved`, with the PTX of one kernel."""
        async with Service(tools=self.tools) as from_disk:
            snapshot = await from_disk.compiled(saved, arch, kernel)
        return replace(snapshot, built=self._builds.result(snapshot.project) if current.built else None)

    async def proofs(self, snapshot: Snapshot, kernel: Kernel) -> list[Proof]:
        """They are made once for each text."""
        from oxide_lsp.engine import proving  # like the compilers, it must not delay the first diagnostics

        if kernel.key in snapshot.proofs:
            return snapshot.proofs[kernel.key].instances
        proved = await proving.with_findings(self.tools, snapshot, kernel)
        if tracked := self._tracking(snapshot):
            self._update(tracked, proofs={**tracked.snapshot.proofs, kernel.key: proved})
        return proved.instances

    async def close(self) -> None:
        self._dirty.clear()
        tasks = [task for task in (self._pump, self._analysing) if task]
        tasks += [task for tracked in self._projects.values() for task in tracked.tasks]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        self._wake_waiters()
        await self._builds.close()
        await self._service.close()

    # Keeping track

    def _is_wanted(self, path: str) -> bool:
        return path in self.documents or path in self._followed

    def _forget_if_unwanted(self, path: str) -> None:
        if not self._is_wanted(path):
            self._project_of.pop(path, None)
            self._without_project.pop(path, None)
            self._dirty.pop(path, None)

    def _tracked(self, path: str) -> _Tracked | None:
        return self._projects.get(self._project_of.get(path, ""))

    def _tracking(self, snapshot: Snapshot) -> _Tracked | None:
        """None if the snapshot's text is no longer the current one."""
        tracked = self._projects.get(snapshot.project.key)
        is_current = tracked is not None and tracked.snapshot.project is snapshot.project and not tracked.is_outdated
        return tracked if is_current else None

    def _update(self, tracked: _Tracked, **results: Any) -> None:
        tracked.snapshot = replace(tracked.snapshot, **results)
        if not tracked.is_outdated:
            self._host.updated(tracked.snapshot)
        self._wake_waiters()

    def _wake_waiters(self) -> None:
        self._progress.set()
        self._progress = asyncio.Event()

    def _on_built(self, key: str) -> None:
        if tracked := self._projects.get(key):
            built = self._builds.result(tracked.snapshot.project)
            if built is not tracked.snapshot.built:
                self._update(tracked, built=built)
                if built is not None and tracked.estimating is not None and not tracked.is_outdated:
                    self._start_estimating(tracked)

    def _invalidate_project(self, tracked: _Tracked) -> None:
        key = tracked.snapshot.project.key
        paths = [path for path, project in self._project_of.items() if project == key]
        # The file that it was loaded for goes first again, since that file has a say in the choice of features.
        self._invalidate(sorted(paths, key=lambda path: Path(path) != tracked.snapshot.path))

    def _invalidate(self, paths: list[str]) -> None:
        self._garbage.postpone()
        if self._analysing is not None:
            self._analysing.cancel()
        waiting = self._dirty
        self._dirty = {}
        for path in paths:
            if tracked := self._tracked(path):
                tracked.cancel()
            if self._is_wanted(path) and path.endswith(_SOURCE_SUFFIXES):
                self._without_project.pop(path, None)
                self._dirty[path] = None
        self._dirty |= waiting
        self._wake_waiters()
        if self._pump is None or self._pump.done():
            self._pump = asyncio.ensure_future(self._work())
            self._host.busy("Analysing kernels", self._pump)

    # Analysis

    async def _work(self) -> None:
        """Each edited file gets its own findings before any project's host code is traced."""
        turn_seconds = _FIRST_TURN_SECONDS
        while True:
            self._drop_closed_projects()
            incomplete = [tracked for tracked in self._projects.values() if not tracked.snapshot.analysis.is_complete]
            if self._dirty:
                path = next(iter(self._dirty))
                self._analysing = asyncio.ensure_future(self._analyse(path))
                await asyncio.wait([self._analysing], timeout=turn_seconds)
                if not self._analysing.done() and self._let_others_go_first(path):
                    self._analysing.cancel()
                    turn_seconds *= 2
            elif incomplete:
                self._analysing = asyncio.ensure_future(self._complete(incomplete[0]))
            else:
                break
            await asyncio.wait([self._analysing])
        self._garbage.schedule()

    def _let_others_go_first(self, path: str) -> bool:
        """Moves a file's project to the end of the queue, unless no other is waiting. Its finished work is kept."""
        project = self._project_of.get(path, path)
        same_project = [other for other in self._dirty if self._project_of.get(other, other) == project]
        if len(same_project) == len(self._dirty):
            return False
        for other in same_project:
            self._dirty[other] = self._dirty.pop(other)
        return True

    def _drop_closed_projects(self) -> None:
        closed = self._projects.keys() - self._project_of.values()
        if not closed or self._dirty:
            return
        for key in closed:
            self._projects.pop(key).cancel()
            self._builds.forget(key)
            self._host.dropped(key)
        self._service.keep_only(set(self._projects))

    async def _analyse(self, path: str) -> None:
        context = LoadContext(self.settings, open_files=dict(self.documents))
        stamps: Stamps = {path: self.documents.get(path) or disk_stamp(path)}
        try:
            snapshot = await self._service.analyse(Path(path), context, is_quick=True)
        except Exception:  # it costs this version of this file
            log.exception("analysing %s failed", path)
            snapshot = None
        del self._dirty[path]
        if snapshot is None:
            self._project_of.pop(path, None)
            self._without_project[path] = stamps
        else:
            self._install(path, snapshot)
        self._wake_waiters()

    async def _complete(self, tracked: _Tracked) -> None:
        try:
            analysis = await self._service.complete(tracked.snapshot)
        except Exception:  # it costs this version its launches
            log.exception("tracing the host code of %s failed", tracked.snapshot.project.key)
            analysis = replace(tracked.snapshot.analysis, is_complete=True)
        self._update(tracked, analysis=analysis)

    def _install(self, path: str, snapshot: Snapshot) -> None:
        project = snapshot.project
        self._project_of[path] = project.key
        for other in list(self._dirty):
            if self._project_of.get(other) == project.key and project.source(other):
                del self._dirty[other]
        if before := self._projects.get(project.key):
            before.cancel()
            snapshot = _following(before.snapshot, snapshot)
        tracked = self._projects[project.key] = _Tracked(replace(snapshot, built=self._builds.result(project)))
        may_get_kernels = any(isinstance(question, ScriptQuestion) for question in project.open_questions)
        if not snapshot.crates_to_compile() and not may_get_kernels:
            tracked.is_measured = True
            self._update(tracked, compilation=Compilation())
            return
        compiling = asyncio.ensure_future(self._compile(tracked))
        tracked.proving = asyncio.ensure_future(self._prove(tracked, compiling))
        tracked.tasks += [compiling, tracked.proving]
        self._start_estimating(tracked)
        self._host.busy("Compiling kernels", compiling)
        self._update(tracked)

    async def _wait_for_launches(self, tracked: _Tracked) -> None:
        while not tracked.snapshot.analysis.is_complete:
            await self._progress.wait()

    # Compiling and proving

    async def _compile(self, tracked: _Tracked) -> None:
        project = tracked.snapshot.project
        refusal = None
        if not project.settings.compile.enable:
            refusal = DISABLED
        elif not await self._host.trusts(project.folder):
            refusal = UNTRUSTED
        else:
            try:
                await self._compile_trusted(tracked)
            except (ToolError, OSError) as error:
                refusal = str(error)
                self._host.say_once(refusal)
            except Exception:
                log.exception("compiling %s failed", project.key)
                refusal = "oxide-lsp hit an internal error; its log has the details"
        if refusal is not None:
            tracked.is_measured = True
            failures = {kernel.key: refusal for kernel in tracked.snapshot.analysis.kernels}
            self._update(tracked, compilation=Compilation(failures=failures))

    async def _compile_trusted(self, tracked: _Tracked) -> None:
        def show_early(compilation: Compilation) -> None:
            if tracked.snapshot.earlier and not compilation.awaited_scripts:  # the first PTX of a file comes complete
                self._update(tracked, compilation=compilation)

        if await self._service.ask_tools(tracked.snapshot):
            self._invalidate_project(tracked)
            return
        if tracked.snapshot.project.settings.cost.enable and not tracked.snapshot.earlier:
            tracked.tasks.append(asyncio.ensure_future(self.tools.estimator.warm_up()))
        if policy.depends_on_launches(tracked.snapshot.project, tracked.snapshot.analysis):
            await self._wait_for_launches(tracked)
        compilation = await self.tools.compile(tracked.snapshot, early=show_early)
        built = tracked.snapshot.built
        builder = policy.wanted_builder(tracked.snapshot.project, tracked.snapshot.analysis)
        if builder is not None and not builder.starts_a_build and builds.is_saved(tracked.snapshot.project):
            built = await self.tools.build(replace(tracked.snapshot, compilation=compilation))
        if compilation.awaited_scripts:
            await self._run_build_scripts(tracked, compilation)
            return
        tracked.is_measured = True
        self._update(tracked, compilation=compilation, built=built)

    async def _run_build_scripts(self, tracked: _Tracked, compilation: Compilation) -> None:
        """A slow script must not keep the other kernels' PTX back."""
        asking = asyncio.ensure_future(self._service.ask_tools(replace(tracked.snapshot, compilation=compilation)))
        self._host.busy("Running a build script", asking)
        try:
            await asyncio.wait([asking], timeout=_PATIENCE_WITH_SCRIPTS)
            if not asking.done():
                self._update(tracked, compilation=compilation)
            await asking
        finally:
            asking.cancel()
        self._invalidate_project(tracked)

    async def _prove(self, tracked: _Tracked, compiling: asyncio.Task[None]) -> None:
        await asyncio.wait([compiling])
        compilation = tracked.snapshot.compilation
        if not (tracked.snapshot.project.settings.prove.enable and compilation and compilation.entries):
            return
        await self._wait_for_launches(tracked)
        await asyncio.sleep(_PAUSE_BEFORE_PROVING)
        from oxide_lsp.engine.preparing import build_for_checks  # it must not delay the first diagnostics

        compiled = (kernel for kernel in tracked.snapshot.analysis.kernels if kernel.key in compilation.entries)
        shown = [kernel for kernel in compiled if tracked.snapshot.is_shown_in(kernel, self.documents)]
        await build_for_checks(self.tools, tracked.snapshot, shown)
        for kernel in shown:
            try:
                await self.proofs(tracked.snapshot, kernel)
            except Exception:  # it costs this kernel its verdict
                log.exception("proving %s failed", kernel.name)
        for kernel in shown:
            try:
                await self._find_missing_barrier(tracked, kernel)
            except Exception:  # it costs this kernel its quick fix
                log.exception("looking for a missing barrier in %s failed", kernel.name)

    async def _find_missing_barrier(self, tracked: _Tracked, kernel: Kernel) -> None:
        from oxide_lsp.engine import barrier_fix  # it must not delay the first diagnostics

        proved = tracked.snapshot.proofs.get(kernel.key)
        if proved and (fix := await barrier_fix.find(self.tools, tracked.snapshot, kernel, proved.instances)):
            self._update(tracked, proofs={**tracked.snapshot.proofs, kernel.key: replace(proved, missing_barrier=fix)})

    # Estimating

    def _start_estimating(self, tracked: _Tracked) -> None:
        if tracked.estimating is not None:
            tracked.estimating.cancel()
        tracked.estimating = asyncio.ensure_future(self._estimate(tracked))
        tracked.tasks.append(tracked.estimating)

    async def _estimate(self, tracked: _Tracked) -> None:
        while not (tracked.is_measured and tracked.snapshot.analysis.is_complete):
            await self._progress.wait()
        compilation = tracked.snapshot.compilation
        if not (compilation and compilation.entries) and tracked.snapshot.built is None:
            return
        await asyncio.sleep(_PAUSE_BEFORE_ESTIMATING)
        from oxide_lsp.engine import hinting, speed_fixes  # they must not delay the first diagnostics

        async for costs in hinting.in_turn(self.tools, tracked.snapshot, set(self.documents)):
            self._update(tracked, costs={**tracked.snapshot.costs, **costs})
        if tracked.proving is not None:  # trying a fix takes the prover, and a verdict matters more
            await asyncio.wait([tracked.proving])
        async for costs in speed_fixes.in_turn(self.tools, tracked.snapshot):
            self._update(tracked, costs={**tracked.snapshot.costs, **costs})


def _following(before: Snapshot, fresh: Snapshot) -> Snapshot:
    """A new snapshot with what it takes over from the last one of its project."""
    has_same_text = bool(before.observed) and before.project.program.sources == fresh.project.program.sources
    return replace(
        fresh,
        asked_instances=before.asked_instances,
        earlier=before.compilation.entries if before.compilation else before.earlier,
        earlier_costs=_latest_costs(before, fresh),
        observed=before.observed if has_same_text else {},
    )


def _latest_costs(before: Snapshot, fresh: Snapshot) -> dict[str, KernelCosts]:
    """The last estimate of each kernel, however many texts without one have come since."""
    latest = dict(before.earlier_costs)
    latest |= {key: costs for key, costs in before.costs.items() if costs.instances}
    if not fresh.analysis.is_complete or any(crate.broken for crate in fresh.project.program.crates):
        return latest
    return {kernel.key: latest[kernel.key] for kernel in fresh.analysis.kernels if kernel.key in latest}
