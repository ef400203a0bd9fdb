"""Lay out a file and its headers in a scratch folder, so that a compiler reads our text and not the disk's."""

import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from oxide_analyzers.ptx import listing
from oxide_analyzers.text import Source

_FILE_DIRECTIVE = re.compile(r'^(\s*\.file\s+(\d+)\s+)".*', re.MULTILINE)


@dataclass(frozen=True, slots=True)
class CudaJob:
    """One run of a compiler. The text need not be saved, and nothing is written beside it."""

    source: Source
    arch: str
    options: tuple[str, ...]
    folder: Path | None = None
    """Where relative paths in the options start."""
    include_folders: tuple[Path, ...] = ()
    headers: tuple[Source, ...] = ()


class Stage:
    """Folders are given to the compiler as links with plain names, because nvcc passes its arguments to a shell.

    Headers are read where they are, unless one of them differs from its file. Then all are copied, to keep the
    paths between them.
    """

    def __init__(self, scratch: Path, job: CudaJob, adapted: Callable[[bytes], bytes] = bytes) -> None:
        """`adapted` gives the text that this compiler needs for a file's text."""
        self._scratch = scratch
        self._real_folders: dict[str, Path] = {}
        self.file = scratch / "kernel.cu"
        _write(self.file, job.source.path, adapted(job.source.data))
        home = Path(job.source.path).parent
        self.folders_beside = [self._link(home, home)]
        self.include_folders = [self._link(folder, folder) for folder in job.include_folders]
        texts = {header.path: adapted(header.data) for header in job.headers}
        if not all(_is_on_disk(path, text) for path, text in texts.items()):
            for path, text in texts.items():
                _write(self._copy_of(Path(path)), path, text)
            self.folders_beside.insert(0, self._link_to_copy(home))
            self.include_folders[:0] = map(self._link_to_copy, job.include_folders)

    def _copy_of(self, path: Path) -> Path:
        return self._scratch / "copies" / path.relative_to(path.anchor)

    def _link_to_copy(self, folder: Path) -> Path:
        self._copy_of(folder).mkdir(parents=True, exist_ok=True)
        return self._link(self._copy_of(folder), folder)

    def _link(self, target: Path, real_folder: Path) -> Path:
        link = self._scratch / f"folder{len(self._real_folders)}"
        link.symlink_to(target, target_is_directory=True)
        self._real_folders[f"{link.as_posix()}/"] = real_folder
        return link

    def with_real_paths(self, printed: str) -> str:
        for link, folder in self._real_folders.items():
            printed = printed.replace(link, f"{folder.as_posix()}/")
        return printed

    def with_real_line_tables(self, ptx: str) -> str:
        paths = listing.files(ptx)

        def rewritten(directive: re.Match[str]) -> str:
            path = os.path.normpath(self.with_real_paths(paths[int(directive[2])]))
            return f'{directive[1]}"{_escaped(Path(path).as_posix())}"'

        return _FILE_DIRECTIVE.sub(rewritten, ptx)


def _write(copy: Path, real_path: str, text: bytes) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    copy.write_bytes(f"#line 1 {json.dumps(real_path, ensure_ascii=False)}\n".encode() + text)


def _is_on_disk(path: str, text: bytes) -> bool:
    try:
        return Path(path).read_bytes().splitlines() == text.splitlines()
    except OSError:
        return False


def _escaped(path: str) -> str:
    """As a string of PTX, which is ASCII."""
    return re.sub(rb'[^ -~]|["\\]', lambda byte: b"\\%03o" % ord(byte[0]), path.encode()).decode()
