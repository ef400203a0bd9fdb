"""Find the source of the `cuda-device` that a package depends on, and tell its generation."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oxide_analyzers.model.dialect import Generation
from oxide_analyzers.text import Source
from oxide_lsp.workspace import cargo, folders
from oxide_lsp.workspace.cargo import Package
from oxide_lsp.workspace.files import Files, key

PACKAGE = "cuda-device"
_TAGS = {"v0.1.0": Generation.V0_1, "v0.2.0": Generation.V0_2, "v0.2.1": Generation.V0_2}
_PLACES = ("crates/cuda-device", "cuda-oxide/crates/cuda-device")


@dataclass(frozen=True, slots=True)
class DeviceCrate:
    folder: Path | None
    """None if Cargo has not fetched it."""
    generation: Generation | None
    revision: str | None = None
    """The commit or tag of a git dependency."""


def find(package: Package, files: Files) -> DeviceCrate:
    dependency = next((d for d in package.dependencies.values() if d.package == PACKAGE), None)
    if dependency is None:
        return DeviceCrate(None, None)
    locked = [] if dependency.folder else cargo.locked(package, PACKAGE, files)
    commits = (match[1] for entry in locked if (match := re.search(r"#([0-9a-f]{7,})$", str(entry.get("source", "")))))
    revision = dependency.source.get("tag") or next(commits, None) or dependency.source.get("rev")
    for folder in [dependency.folder] if dependency.folder else _fetched(locked):
        source = files.source(key(folder / "src/thread.rs"))
        if isinstance(source, Source):
            return DeviceCrate(folder, _generation(source.data), revision)
    return DeviceCrate(None, _TAGS.get(revision or ""), revision)


def _fetched(locked: list[dict[str, Any]]) -> Iterator[Path]:
    home = folders.cargo_home()
    for entry in locked:
        revision = re.search(r"#([0-9a-f]{7})[0-9a-f]*$", str(entry.get("source", "")))
        if revision:
            checkouts = sorted(home.glob(f"git/checkouts/*/{revision[1]}*"))
            yield from (checkout / place for checkout in checkouts for place in _PLACES)
        elif re.fullmatch(r"[\w.+-]+", version := str(entry.get("version", ""))):
            yield from sorted(home.glob(f"registry/src/*/{PACKAGE}-{version}"))


def _generation(thread_module: bytes) -> Generation:
    if b"pub fn index_2d(" in thread_module:
        return Generation.V0_1
    return Generation.LATEST if b"pub fn is_valid(" in thread_module else Generation.V0_2
