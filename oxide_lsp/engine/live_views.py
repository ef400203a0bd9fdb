"""Render a view of each new version of its source, and tell for how long each rendering holds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from oxide_analyzers.text import Source
from oxide_lsp.engine import instances, views
from oxide_lsp.engine.engine import Engine
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.engine.views import Shown, View
from oxide_lsp.errors import ToolError
from oxide_lsp.workspace.files import Stamps, disk_stamp, have_changed


@dataclass(frozen=True, slots=True)
class Rendering:
    """What one version of the source gives for a view."""

    result: Shown | ToolError
    is_current: Callable[[], bool]
    """Whether its inputs are still the same."""
    editable_inputs: tuple[str, ...] = ()
    """The files whose text in the editor it depends on."""


@dataclass(frozen=True, slots=True)
class LastSeen:
    """A file's kernels when a view's own was last among them."""

    own_name: str
    other_names: tuple[str, ...]


class LiveView:
    """A view that follows its kernel through edits and renames. The engine must have its file."""

    def __init__(self, engine: Engine, view: View, last_seen: LastSeen | None = None) -> None:
        self.view = view
        self.last_seen = last_seen
        self._engine = engine

    async def render(self) -> Rendering:
        """The inputs of a rendering were the same before and after it was made."""
        while True:
            current = await self._engine.complete(self.view.path)
            if current is not None and not self._engine.is_current(current):
                await self._engine.next_change()
                continue
            if current is None:
                rendering = self._without_source()
            elif self.view.is_saved:
                rendering = await self._of_saved_files(current)
            else:
                rendering = await self._of_open_files(current)
            await self._engine.snapshot(self.view.path)  # this checks the disk
            if rendering.is_current():
                return rendering

    def _without_source(self) -> Rendering:
        path = self.view.path
        exists = self._exists(path)
        reason = "has no kernels" if exists else "has been moved or deleted"

        def is_current() -> bool:
            return self._engine.latest(path) is None and self._exists(path) == exists

        return Rendering(ToolError(f"{Path(path).name} {reason}"), is_current)

    def _exists(self, path: str) -> bool:
        return path in self._engine.documents or disk_stamp(path) is not None

    async def _of_open_files(self, current: Snapshot) -> Rendering:
        self._follow_renaming(current)
        view = self.view

        def is_current() -> bool:
            latest = self._engine.latest(view.path)
            return latest is not None and self._engine.is_current(current) and latest.built is current.built

        result: Shown | ToolError
        try:
            compiled = await self._engine.with_preview(view.path, view.kernel)
            result = await views.render(self._engine.tools, compiled, view)
        except ToolError as error:
            result = error
        opened = [path for path, stamp in current.project.stamps.items() if isinstance(stamp, Source)]
        inputs = {*current.project.program.sources, *map(str, opened)}
        return Rendering(result, is_current, tuple(sorted(inputs)))

    async def _of_saved_files(self, current: Snapshot) -> Rendering:
        path = self.view.path
        stamps: Stamps = {path: disk_stamp(path)}

        def is_current() -> bool:
            latest = self._engine.latest(path)
            if latest is None or latest.project.settings != current.project.settings:
                return False
            return latest.built is current.built and not have_changed(stamps)

        try:
            trusted = await self._with_own_instance(current)
            saved = await self._engine.as_saved(trusted, path)
            if saved is None:
                raise ToolError(f"{Path(path).name} has no kernels as it is saved")
            stamps |= saved.project.stamps
            self._follow_renaming(saved)
            view = self.view
            compiled = await self._engine.saved_preview(trusted, saved, saved.kernel(path, view.kernel), view.arch)
            return Rendering(await views.render(self._engine.tools, compiled, view), is_current)
        except ToolError as error:
            return Rendering(error, is_current)

    async def _with_own_instance(self, current: Snapshot) -> Snapshot:
        """The saved text gets the instances of the current one, and at first the kernel's name there too."""
        view = self.view
        if self.last_seen is None:
            self._follow_renaming(current)
        snapshot = await self._engine.trusted(view.path)
        if view.kernel and instances.split(view.kernel)[1] is not None and self._finds_kernel(snapshot):
            return snapshot.asking_for(view.path, view.kernel)
        return snapshot

    def _finds_kernel(self, snapshot: Snapshot) -> bool:
        try:
            snapshot.kernel(self.view.path, self.view.kernel)
        except ToolError:
            return False
        return True

    def _follow_renaming(self, snapshot: Snapshot) -> None:
        """If the kernel is gone and exactly one other has come, that is the same kernel by a new name."""
        path, asked_name = self.view.path, self.view.kernel
        if asked_name is None:
            return
        names = {kernel.name for kernel in snapshot.kernels_in(path)}
        before = self.last_seen
        if before is not None and before.own_name not in names:
            newcomers = names - set(before.other_names)
            if len(newcomers) == 1:
                self.view = replace(self.view, kernel=_renamed(asked_name, before.own_name, newcomers.pop()))
        if self._finds_kernel(snapshot):
            own_name = snapshot.kernel(path, self.view.kernel).name
            self.last_seen = LastSeen(own_name, tuple(sorted(names - {own_name})))


def _renamed(asked_name: str, old_name: str, new_name: str) -> str:
    """Such as `tiles::gemm::<8>` or `gemm_8`, with a new name for `gemm`."""
    qualified_name, bracket, generics = asked_name.partition("<")
    modules, separator, name = qualified_name.rstrip(": ").rpartition("::")
    renamed = f"{modules}{separator}{name.replace(old_name, new_name, 1)}"
    return f"{renamed}::<{generics}" if bracket else renamed
