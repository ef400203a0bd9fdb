"""Find the source of the `cuda-device` that a package depends on, its generation, and where it is pinned."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from oxide_analyzers.model.dialect import Generation
from oxide_analyzers.text import Source, Span
from oxide_lsp.workspace import folders, manifests
from oxide_lsp.workspace.cargo import MANIFEST, Dependency, Package
from oxide_lsp.workspace.files import Files, key
from oxide_lsp.workspace.tables import Table

PACKAGE = "cuda-device"
_GENERATIONS_OF_TAGS = {"v0.1.0": Generation.V0_1, "v0.2.0": Generation.V0_2, "v0.2.1": Generation.V0_2}
_PLACES_IN_CHECKOUT = ("crates/cuda-device", "cuda-oxide/crates/cuda-device")
_COMMIT = re.compile(r"#([0-9a-f]{7,})$")


@dataclass(frozen=True, slots=True)
class Pin:
    """The place in a manifest that picks the revision."""

    manifest: Source
    span: Span


@dataclass(frozen=True, slots=True)
class DeviceCrate:
    folder: Path | None = None
    """None if Cargo has not fetched it."""
    generation: Generation | None = None
    revision: str | None = None
    """The commit or tag of a git dependency."""
    pin: Pin | None = None
    can_be_fetched: bool = False


def find(package: Package, lock_owner: Package, files: Files) -> DeviceCrate:
    """`lock_owner` is the package that is being built. Its workspace's lock file holds for all of its dependencies."""
    dependency = next((entry for entry in package.dependencies if entry.package == PACKAGE), None)
    if dependency is None:
        return DeviceCrate()
    if dependency.folder is not None:
        generation = _generation(dependency.folder, files)
        return DeviceCrate(dependency.folder if generation else None, generation)
    locked = [entry for entry in manifests.locked(lock_owner, files) if entry.get("name") == PACKAGE]
    revision = dependency.source_key("tag") or _locked_commit(locked) or dependency.source_key("rev")
    pin = _pin(package, dependency, files)
    candidates = [dependency.resolved.folder] if dependency.resolved else _fetched(locked, files)
    for folder in candidates:
        if generation := _generation(folder, files):
            return DeviceCrate(folder, generation, revision, pin)
    return DeviceCrate(None, _GENERATIONS_OF_TAGS.get(revision or ""), revision, pin, can_be_fetched=True)


def _locked_commit(locked: list[Table]) -> str | None:
    commits = (_COMMIT.search(str(entry.get("source", ""))) for entry in locked)
    return next((commit[1] for commit in commits if commit), None)


def _fetched(locked: list[Table], files: Files) -> Iterator[Path]:
    """Where Cargo unpacks what the lock file names."""
    home = folders.cargo_home()
    for entry in locked:
        commit = _locked_commit([entry])
        if commit is None:
            for registry in files.listing(home / "registry/src"):
                yield registry / f"{PACKAGE}-{Path(str(entry.get('version'))).name}"
            continue
        for repository in files.listing(home / "git/checkouts"):
            for checkout in files.listing(repository):
                if checkout.name.startswith(commit[:7]):
                    yield from (checkout / place for place in _PLACES_IN_CHECKOUT)


def _generation(folder: Path, files: Files) -> Generation | None:
    """None if the crate is not there."""
    thread_module = files.source(key(folder / "src/thread.rs"))
    if not isinstance(thread_module, Source):
        return None
    if b"pub fn index_2d(" in thread_module.data:
        return Generation.V0_1
    return Generation.LATEST if b"pub fn is_valid(" in thread_module.data else Generation.V0_2


def _pin(package: Package, dependency: Dependency, files: Files) -> Pin | None:
    """The line that names the dependency's source: in the package's manifest, or else in the workspace's."""
    alias = re.escape(dependency.alias).encode()
    as_table = rb"\[[^\]\n]*\.[\"']?%s[\"']?\][^\[]*?^[ \t]*((?:rev|tag|branch)\b.*?)\s*$" % alias
    as_entry = rb"^[ \t]*([\"']?%s[\"']?[ \t]*(?:\.(?!workspace)|=(?![^\n]*\bworkspace\b)).*?)\s*$" % alias
    as_heading = rb"(\[[^\]\n]*\.[\"']?%s[\"']?\])(?![^\[]*\bworkspace\b)" % alias
    any_mention = rb"(%s)" % alias
    for pattern in (as_entry, as_table, as_heading, any_mention):
        for folder in (package.folder, package.workspace):
            manifest = files.source(key(folder / MANIFEST))
            if isinstance(manifest, Source) and (match := re.search(pattern, manifest.data, re.MULTILINE)):
                return Pin(manifest, manifest.span(*match.span(1)))
    return None
