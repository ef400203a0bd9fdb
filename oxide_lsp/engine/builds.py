"""cargo-oxide's builds: one at a time for each project, and each true of only the text that it was made from."""

import asyncio
import logging
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from oxide_analyzers.text import Source
from oxide_lsp.compile.result import Compilation
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.errors import NotInstalledError, ToolError
from oxide_lsp.workspace import runs
from oxide_lsp.workspace.files import Files
from oxide_lsp.workspace.project import Project

if TYPE_CHECKING:
    from oxide_lsp.engine.tools import Tools

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Build:
    """One that is running."""

    task: asyncio.Task[None] = field(init=False)
    _listener: Callable[[str], None] | None = None
    _last_step: str | None = None

    def listen(self, listener: Callable[[str], None]) -> None:
        """The listener hears of the step that is under way, and of each one after it."""
        self._listener = listener
        if self._last_step is not None:
            listener(self._last_step)

    def report(self, step: str) -> None:
        self._last_step = step
        if self._listener is not None:
            self._listener(step)


def _inputs(project: Project) -> Hashable:
    """All that a build of a project depends on."""
    paths = (path for path in project.stamps if isinstance(path, str) and _is_read_by_cargo(path))
    manifests = [(path, project.stamps[path]) for path in sorted(paths) if project.stamps[path]]
    sources = sorted((path, source.data) for path, source in project.program.sources.items())
    return (*sources, *manifests, project.settings.compile, project.features, *project.build.env.items())


def _is_read_by_cargo(path: str) -> bool:
    return path.endswith((".toml", ".lock")) and not path.endswith(runs.FILE_NAME)


def is_saved(project: Project) -> bool:
    """Whether Cargo would read the text that we have. An editor may keep other line ends than the disk."""
    disk = Files()
    for path, ours in project.program.sources.items():
        saved = disk.source(path)
        if not isinstance(saved, Source) or saved.data.splitlines() != ours.data.splitlines():
            return False
    return True


class Builds:
    def __init__(
        self, tools: Callable[[], "Tools"], finished: Callable[[str], None], warn: Callable[[str], None]
    ) -> None:
        self._tools = tools
        self._finished = finished
        self._warn = warn
        self._running: dict[str, Build] = {}
        self._results: dict[str, tuple[Hashable, Compilation]] = {}

    @property
    def is_busy(self) -> bool:
        return any(not build.task.done() for build in self._running.values())

    def result(self, project: Project) -> Compilation | None:
        inputs, result = self._results.get(project.key, (None, None))
        return result if result is not None and inputs == _inputs(project) else None

    def start(self, snapshot: Snapshot) -> Build:
        """An edit does not stop it, since most of a long build is dependencies. The next save does."""
        self.forget(snapshot.project.key)
        build = self._running[snapshot.project.key] = Build()
        build.task = asyncio.ensure_future(self._run(snapshot, build))
        return build

    def forget(self, key: str) -> None:
        self._results.pop(key, None)
        if build := self._running.pop(key, None):
            build.task.cancel()

    async def close(self) -> None:
        tasks = [build.task for build in self._running.values()]
        for key in list(self._running):
            self.forget(key)
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _run(self, snapshot: Snapshot, build: Build) -> None:
        project = snapshot.project
        try:
            result = await self._tools().build(snapshot, progress=build.report)
        except (ToolError, OSError) as error:
            if not isinstance(error, NotInstalledError) or project.settings.compile.compiler == "cargo-oxide":
                self._warn(f"cargo-oxide cannot build {project.folder.name}: {error}. The preview carries on")
        except Exception:
            log.exception("building %s failed", project.key)
        else:
            if result is not None and is_saved(project):  # else the files changed under the build
                self._results[project.key] = (_inputs(project), result)
                self._finished(project.key)
