"""Find and read a project's `oxide-lsp.toml`."""

import contextlib
import tomllib
from pathlib import Path

from oxide_analyzers.text import Source
from oxide_lsp.workspace import settings
from oxide_lsp.workspace.files import Files, Problem, key, problem
from oxide_lsp.workspace.settings import SettingError, Settings
from oxide_lsp.workspace.tables import table_in

BAD_SETTINGS = "invalid-settings"


def _nearest(folder: Path, files: Files) -> str | None:
    """The path of the one that holds for a folder."""
    paths = (key(candidate / settings.FILE_NAME) for candidate in (folder, *folder.parents))
    return next((path for path in paths if files.source(path) is not None), None)


def settings_of(folder: Path, files: Files, base: Settings) -> tuple[Settings, Problem | None]:
    """The settings of a folder's file, over the editor's. A file with a fault is ignored."""
    path = _nearest(folder, files)
    if path is None:
        return base, None
    table = files.toml(path, BAD_SETTINGS)
    source = files.source(path)
    if not isinstance(table, dict) or not isinstance(source, Source):
        return base, table if isinstance(table, Problem) else None
    try:
        return settings.from_file(base, table), None
    except SettingError as error:
        message = f"{str(error).rstrip('.')}. This file is ignored until that is fixed"
        return base, problem(source, BAD_SETTINGS, message, _line_of(source, error.name))


def _line_of(source: Source, name: str) -> int:
    """A parsed table has no places. A setting is on the last line that has its key and comes before it is set."""
    section, _, key_in_section = name.partition(".")
    own_key = key_in_section or section
    lines = source.data.decode("utf-8-sig").split("\n")
    for number in reversed(range(len(lines))):
        if own_key not in lines[number]:
            continue
        with contextlib.suppress(tomllib.TOMLDecodeError):
            before = tomllib.loads("\n".join([*lines[:number], ""]))
            if own_key not in (table_in(before, section) if key_in_section else before):
                return number
    return 0


def choosing_features(folder: Path, files: Files) -> str | None:
    """The path of a folder's settings file, if that says which features are on."""
    path = _nearest(folder, files)
    section = table_in(files.toml(path, BAD_SETTINGS), "compile") if path else {}
    return path if "features" in section or "default_features" in section else None
