"""Find the headers that a CUDA C++ file includes, and the folders to look for them in."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from oxide_analyzers.syntax import cpp
from oxide_analyzers.syntax.cpp import IncludeLine
from oxide_analyzers.text import Source, Span
from oxide_lsp.workspace.cargo import MANIFEST
from oxide_lsp.workspace.files import Files, Stamp, disk_stamp, key
from oxide_lsp.workspace.forge import CudaBuild

HEADER_SUFFIXES = (".cuh", ".h", ".hpp")
USUAL_FOLDERS = ("include", "inc", "src", "common")

_FOLDER_FLAGS = ("-I", "--include-path")
_MAX_LEVELS_UP = 4
_MAX_SEARCHED_FOLDERS = 1000
_MAX_GUESSES = 16


@dataclass(frozen=True, slots=True)
class Headers:
    """The headers that a file reaches in its include folders. The toolkit's and the system's are not among them."""

    folders: tuple[Path, ...]
    sources: tuple[Source, ...]
    unreadable: tuple[tuple[str, Stamp], ...]
    """Those that only a compiler can read, such as one that is not UTF-8."""
    entrances: dict[str, Span] = field(compare=False)
    """For each header, the `#include` of the file itself that leads to it."""
    unresolved: tuple[IncludeLine, ...] = field(compare=False)


def split_flags(build: CudaBuild) -> tuple[list[Path], list[str]]:
    """Its include folders, and its other flags."""
    folders = []
    others = []
    flags = iter(build.flags)
    for flag in flags:
        prefix = next((prefix for prefix in _FOLDER_FLAGS if flag.startswith(prefix)), None)
        if prefix is None:
            others.append(flag)
        else:
            folder = flag.removeprefix(prefix).lstrip("= ") or next(flags, "")
            folders.append(Path(os.path.normpath(build.folder / folder)))
    return folders, others


def headers_of(source: Source, build: CudaBuild, files: Files) -> Headers:
    """Where flags may be missing, a header that is not found is looked for nearby, and its folder is added."""
    folders, _ = split_flags(build)
    headers = _reached(source, folders, files)
    if build.is_exact:
        return headers
    for _ in range(_MAX_GUESSES):
        guesses = (_likely_folder(line, Path(source.path), build.folder, files) for line in headers.unresolved)
        folder = next(filter(None, guesses), None)
        if folder is None:
            break
        headers = _reached(source, [*headers.folders, folder], files)
    return headers


def _reached(source: Source, folders: Sequence[Path], files: Files) -> Headers:
    sources = [source]
    unreadable = []
    entrances: dict[str, Span] = {}
    unresolved = []
    for includer in sources:
        for line in cpp.includes(includer):
            path = _resolved(line, folders, files)
            if path is None:
                unresolved.append(line)
            elif path != source.path and path not in entrances:
                entrances[path] = entrances.get(includer.path, line.span)
                header = files.source(path)
                if isinstance(header, Source):
                    sources.append(header)
                else:
                    unreadable.append((path, files.stamp(path)))
    return Headers(tuple(folders), tuple(sources[1:]), tuple(unreadable), entrances, tuple(unresolved))


def _joined(folder: Path | str, name: str) -> str:
    return os.path.normpath(f"{folder}/{name}" if not Path(name).is_absolute() else name).replace(os.sep, "/")


def _resolved(line: IncludeLine, folders: Sequence[Path], files: Files) -> str | None:
    beside = [line.span.path.rpartition("/")[0]] if line.is_quoted else []
    searched: list[Path | str] = [*beside, *folders]
    candidates = (_joined(folder, line.name) for folder in searched)
    return next((path for path in candidates if files.stamp(path) is not None), None)


def _likely_folder(line: IncludeLine, file: Path, home: Path, files: Files) -> Path | None:
    """The nearest folder that has a header: around the file, or else anywhere in its package.

    A plain name in angle brackets, such as `<math.h>`, is the system's.
    """
    if not line.is_quoted and "/" not in line.name and not line.name.endswith(".cuh"):
        return None
    for folder in _folders_around(file, home):
        if files.stamp(_joined(folder, line.name)) is not None:
            return folder
    is_in_package = files.stamp(key(home / MANIFEST)) is not None
    others = folders_below(home, files) if is_in_package else []
    return next((folder for folder in others if disk_stamp(_joined(folder, line.name))), None)


def _folders_around(file: Path, home: Path) -> Iterator[Path]:
    """Its own folder and those above, each with its usual subfolders."""
    for level, folder in enumerate(file.parents):
        if folder == folder.parent or (level > _MAX_LEVELS_UP and not folder.is_relative_to(home)):
            break
        yield folder
        yield from (folder / name for name in USUAL_FOLDERS)
        if (folder / ".git").exists():
            break


def folders_below(top: Path, files: Files) -> list[Path]:
    """It and its subfolders, the shallow ones first, without hidden ones and those that builds make."""

    def search() -> list[Path]:
        folders = [top]
        for folder in folders:
            entries = files.listing(folder)
            if len(folders) < _MAX_SEARCHED_FOLDERS and folder / "CACHEDIR.TAG" not in entries:
                folders += filter(_is_searched, entries)
        return folders

    return files.remembered(("folders below", top), search)


def _is_searched(entry: Path) -> bool:
    is_left_out = entry.name.startswith(".") or entry.name in ("node_modules", "target")
    return not is_left_out and entry.is_dir() and not entry.is_symlink()
