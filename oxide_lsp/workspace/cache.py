"""The cache: folders that can be made again. It is kept under a size by removing those used longest ago."""

import contextlib
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from oxide_lsp.workspace import folders

_KINDS = ("libraries", "builds", "debug", "ptx", "runs", "profiles")
# This file's time is that of the last trimming, by any of our processes.
_TRIMMED_STAMP = "trimmed"
_SECONDS_BETWEEN_TRIMS = 60.0


def entry(kind: str, name: str) -> Path:
    """A folder that is removed whole, or not at all. Asking for it counts as using it."""
    assert kind in _KINDS
    folder = folders.cache() / kind / name
    folder.mkdir(parents=True, exist_ok=True)
    os.utime(folder)
    return folder


def entries(kind: str) -> Iterator[Path]:
    return (folders.cache() / kind).glob("*")


def is_due() -> bool:
    """Whether it is time to trim again. That walks every file, so it is not done after each compilation."""
    stamp = folders.cache() / _TRIMMED_STAMP
    return not stamp.exists() or abs(time.time() - stamp.stat().st_mtime) > _SECONDS_BETWEEN_TRIMS


def trim(megabytes: float) -> list[Path]:
    """Removes the entries that were used longest ago, until the rest fit. Returns those that it removed."""
    (folders.cache() / _TRIMMED_STAMP).touch()
    sizes = {folder: size(folder) for kind in _KINDS for folder in entries(kind)}
    excess = sum(sizes.values()) - megabytes * 2**20
    removed = []
    for folder in sorted(sizes, key=_last_used):
        if excess <= 0:
            break
        shutil.rmtree(folder, ignore_errors=True)
        excess -= sizes[folder]
        removed.append(folder)
    return removed


def size(folder: Path) -> int:
    """In bytes. A file with several hard links, as Cargo makes them, counts once."""
    size_by_inode = {}
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):
                status = Path(parent, name).lstat()
                size_by_inode[status.st_ino] = status.st_size
    return sum(size_by_inode.values())


def _last_used(folder: Path) -> float:
    try:
        return folder.stat().st_mtime
    except OSError:  # another process has just removed it
        return 0.0
