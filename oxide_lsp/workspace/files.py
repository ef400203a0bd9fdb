"""The text of files: the editor's where one is open, else the disk's."""

import os
import re
import stat
import tomllib
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from oxide_analyzers.diagnostics import Diagnostic, Severity
from oxide_analyzers.syntax.parse import Parsed, RefusedError, check_size, parse
from oxide_analyzers.text import Source, Span

UNREADABLE = "unreadable-file"
_MAX_REMEMBERED = 2048
_TOML_PLACE = re.compile(r"\(at line (\d+), column \d+\)")


def key(path: Path) -> str:
    """The name that a file goes by everywhere inside oxide-lsp."""
    return path.as_posix()


@dataclass(frozen=True, slots=True)
class Problem:
    """A file that cannot be used, and the text to show the message on."""

    source: Source
    diagnostic: Diagnostic


def problem(source: Source, code: str, message: str, line: int = 0) -> Problem:
    start = source.line_starts[min(line, len(source.line_starts) - 1)]
    end = start + len(source.line(source.line_of(start))[:200].encode())
    return Problem(source, Diagnostic(Span(source.path, start, end), Severity.ERROR, code, message))


class OnDisk(NamedTuple):
    """A file or a folder as a program that we run sees it, whatever the editor holds."""

    path: str


Stamp = tuple[int, int] | Source | None
"""A file's time and size, or its open text, or None if it is missing."""
Stamps = dict[str | OnDisk, Stamp]
"""The files that a result was made from."""

Result = TypeVar("Result")


def disk_stamp(path: str | OnDisk) -> tuple[int, int] | None:
    try:
        status = os.stat(path.path if isinstance(path, OnDisk) else path)  # noqa: PTH116  (it runs very often)
    except (OSError, ValueError):
        return None
    if stat.S_ISREG(status.st_mode) or isinstance(path, OnDisk):
        return status.st_mtime_ns, status.st_size
    return None


def have_changed(stamps: Stamps) -> bool:
    """Whether any of the files that came from the disk is different now."""
    return any(not isinstance(stamp, Source) and disk_stamp(path) != stamp for path, stamp in stamps.items())


class Files:
    """Reads and parses each version of a file once. Use it from one thread."""

    def __init__(self) -> None:
        self.open: Mapping[str, Source] = {}
        self.stamps: Stamps = {}
        """All that was looked at since `start`."""
        self._current_stamps: Stamps = {}
        self._disk: dict[str, tuple[tuple[int, int], Source | Problem]] = {}
        self._parsed: dict[str, Parsed] = {}
        self._tables: dict[str, tuple[Source, dict[str, Any]]] = {}
        self._results: dict[Hashable, tuple[Stamps, Any]] = {}

    def start(self, open_files: Mapping[str, Source]) -> None:
        """Begins a new look at the files. Within one, a file counts as unchanged."""
        self.open = open_files
        self.stamps = {}
        self._current_stamps = {}

    def stamp(self, path: str | OnDisk) -> Stamp:
        if path not in self._current_stamps:
            opened = self.open.get(path) if isinstance(path, str) else None
            self._current_stamps[path] = opened or disk_stamp(path)
        stamp = self.stamps[path] = self._current_stamps[path]
        return stamp

    def remembered(self, name: Hashable, compute: Callable[[], Result]) -> Result:
        """The result of `compute`, which runs again only when a file that it looked at has changed."""
        outer = self.stamps
        self.stamps = {}
        try:
            earlier = self._results.pop(name, None)
            if earlier is None or any(self.stamp(path) != stamp for path, stamp in earlier[0].items()):
                self.stamps = {}
                earlier = (self.stamps, compute())
            self._results[name] = earlier
            if len(self._results) > _MAX_REMEMBERED:
                del self._results[next(iter(self._results))]
            result: Result = earlier[1]
            return result
        finally:
            outer.update(self.stamps)
            self.stamps = outer

    def listing(self, folder: Path) -> list[Path]:
        """What is in a folder; nothing if it is missing."""
        if self.stamp(OnDisk(key(folder))) is None:
            return []
        try:
            return sorted(folder.iterdir())
        except OSError:
            return []

    def exists(self, path: Path) -> bool:
        """Whether it is a file. Unlike reading it, this does not make a result depend on its text."""
        return key(path) in self.open or path in self.listing(path.parent)

    def is_saved(self, path: str) -> bool:
        """Whether a program that reads the disk gets our text. An editor may keep other line ends than the disk."""
        opened = self.open.get(path)
        if opened is None:
            return True
        stamp = self.stamp(OnDisk(path))
        saved = _read(path, stamp[1]) if isinstance(stamp, tuple) else None
        return isinstance(saved, Source) and saved.data.splitlines() == opened.data.splitlines()

    def source(self, path: str) -> Source | Problem | None:
        stamp = self.stamp(path)
        if not isinstance(stamp, tuple):
            return stamp
        if path not in self._disk or self._disk[path][0] != stamp:
            self._disk[path] = (stamp, _read(path, stamp[1]))
        return self._disk[path][1]

    def rust(self, path: str) -> Parsed | Problem | None:
        source = self.source(path)
        previous = self._parsed.get(path)
        if not isinstance(source, Source):
            return source
        if previous is None or previous.source != source:
            try:
                self._parsed[path] = parse(source, previous)
            except RefusedError as error:
                return problem(Source(path, source.data[:200].decode(errors="ignore").encode()), UNREADABLE, str(error))
        return self._parsed[path]

    def forget_trees(self, paths: Iterable[str]) -> None:
        for path in paths:
            self._parsed.pop(path, None)

    def toml(self, path: str, code: str) -> dict[str, Any] | Problem | None:
        source = self.source(path)
        if not isinstance(source, Source):
            return source
        if self._tables.get(path, (None,))[0] != source:
            try:
                self._tables[path] = (source, tomllib.loads(source.data.decode("utf-8-sig")))
            except (tomllib.TOMLDecodeError, RecursionError) as error:
                place = _TOML_PLACE.search(str(error))
                message = f"{Path(path).name} is not valid TOML: {error}. It is ignored until that is fixed"
                return problem(source, code, message, int(place[1]) - 1 if place else 0)
        return self._tables[path][1]


def _read(path: str, size: int) -> Source | Problem:
    try:
        path.encode()
        check_size(size)
        data = Path(path).read_bytes()
        return Source(path, data.decode("utf-8-sig").encode())
    except RefusedError as error:
        return problem(Source(path, b""), UNREADABLE, str(error))
    except OSError as error:
        return problem(Source(path, b""), UNREADABLE, f"this file cannot be read: {error.strerror}")
    except UnicodeEncodeError:
        message = "this file's path is not valid UTF-8, which rustc and Cargo require; rename the file or its folder"
        return problem(Source(path, b""), UNREADABLE, message)
    except UnicodeDecodeError as error:
        shown = Source(path, error.object.decode(errors="replace").encode())
        message = f"this file is not valid UTF-8 (byte 0x{error.object[error.start]:02x}); save it as UTF-8"
        return problem(shown, UNREADABLE, message, error.object.count(b"\n", 0, error.start))
