"""The cache: folders that can be made again, kept under a size."""

import contextlib
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from oxide_lsp.workspace import folders

_KINDS = ("libraries", "builds", "debug", "ptx", "runs")
_STAMP = "trimmed"
_REST_SECONDS = 60.0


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
    stamp = folders.cache() / _STAMP
    return not stamp.exists() or abs(time.time() - stamp.stat().st_mtime) > _REST_SECONDS


def trim(megabytes: float) -> list[Path]:
    """Removes the entries that were used longest ago, until the rest fit. Returns them."""
    (folders.cache() / _STAMP).touch()
    found = sorted((_used(folder), folder, size(folder)) for kind in _KINDS for folder in entries(kind))
    total, removed = sum(taken for _, _, taken in found), []
    for _, folder, taken in found:
        if total > megabytes * 2**20:
            shutil.rmtree(folder, ignore_errors=True)
            total -= taken
            removed.append(folder)
    return removed


def size(folder: Path) -> int:
    """In bytes. Cargo links some files twice."""
    found = {}
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):
                status = Path(parent, name).lstat()
                found[status.st_ino] = status.st_size
    return sum(found.values())


def _used(folder: Path) -> float:
    try:
        return folder.stat().st_mtime
    except OSError:  # another process has just removed it
        return 0.0
