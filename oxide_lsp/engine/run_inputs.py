"""What a run was made from, so as to tell at any later time whether its result is out of date."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from oxide_analyzers.text import Source
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.executors.result import ChangedFile, ChangedInput, ChangedSavedRun, ChangedSettings
from oxide_lsp.launch import arguments
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.workspace import runs
from oxide_lsp.workspace.files import Files, OnDisk, Stamp, disk_stamp, key
from oxide_lsp.workspace.runs import SavedRun
from oxide_lsp.workspace.settings import Settings


class RunInputs:
    """It compares texts. So opening, saving or closing a file changes nothing, nor does an edit that is undone."""

    def __init__(self, snapshot: Snapshot, options: LaunchOptions, saved: SavedRun | None) -> None:
        """Make it before the launch is prepared, which is when the files among the arguments are read."""
        self._stamps = dict(snapshot.project.stamps)
        self._stamps.pop(key(snapshot.project.folder / runs.FILE_NAME), None)  # only `saved` matters there
        self._sources = snapshot.project.program.sources
        self._settings = _relevant(snapshot.context.settings)
        self._saved = saved
        self._argument_files = {}
        for text in arguments.flatten(options.arguments).values():
            if file := arguments.file_named_by(text, options.folder):
                self._argument_files[key(file)] = disk_stamp(key(file))
        self._files = Files()

    def first_change(self, open_files: Mapping[str, Source], settings: Settings) -> ChangedInput | None:
        """None if a run now would be made from the same. `settings` are the editor's."""
        self._files.start(open_files)
        for path, stamp in self._stamps.items():
            if self._has_changed(path, stamp):
                return ChangedFile(path.path if isinstance(path, OnDisk) else path)
        if _relevant(settings) != self._settings:
            return ChangedSettings()
        if self._saved is not None and not self._is_still_saved(self._saved):
            return ChangedSavedRun(self._saved.name)
        return self.changed_argument_file()

    def changed_argument_file(self) -> ChangedFile | None:
        changed = (path for path, stamp in self._argument_files.items() if disk_stamp(path) != stamp)
        return next(map(ChangedFile, changed), None)

    def _has_changed(self, path: str | OnDisk, stamp: Stamp) -> bool:
        if self._files.stamp(path) == stamp:
            return False
        if isinstance(path, OnDisk):  # a folder's stamp changes whenever anything is saved in it
            return not Path(path.path).is_dir()
        text_then = stamp if isinstance(stamp, Source) else self._sources.get(path)
        if text_then is None:  # we have not kept the text of a manifest, but it may only have been opened
            return disk_stamp(path) != stamp or not self._files.is_saved(path)
        text_now = self._files.source(path)
        return not isinstance(text_now, Source) or text_now.data.splitlines() != text_then.data.splitlines()

    def _is_still_saved(self, saved: SavedRun) -> bool:
        saved_now, _ = runs.read(saved.folder, self._files)
        texts_now = (repr(replace(other, line=saved.line)) for other in saved_now)
        return repr(saved) in texts_now  # a NaN among its values would equal nothing


def _relevant(settings: Settings) -> tuple[object, ...]:
    return settings.compile, settings.cuda, settings.rules
