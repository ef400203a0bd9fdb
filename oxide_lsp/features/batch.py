"""Check many files at once, over all the cores."""

import asyncio
import os
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from oxide_analyzers.analysis import Analyzer, Unchecked
from oxide_analyzers.diagnostics import Diagnostic, Related
from oxide_analyzers.rules import pin_known_bug
from oxide_analyzers.rules.wording import count
from oxide_analyzers.text import Source, Span
from oxide_lsp.engine.service import Service
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.errors import ToolError
from oxide_lsp.render import feature_summary
from oxide_lsp.workspace.cargo import MANIFEST
from oxide_lsp.workspace.files import key
from oxide_lsp.workspace.loading import LoadContext, load_project

SUFFIXES = (".rs", ".cu")

# Below this, starting more processes costs more than it saves.
_BYTES_FOR_A_PROCESS = 200_000


@dataclass(slots=True)
class Report:
    diagnostics: list[Diagnostic] = field(default_factory=list)
    notes: list[Unchecked] = field(default_factory=list)
    """What was not checked or not compiled, and why."""
    notices: list[str] = field(default_factory=list)
    troubles: list[str] = field(default_factory=list)
    sources: dict[str, Source] = field(default_factory=dict)
    kernels: int = 0
    unread_kernels: int = 0
    """Those of a toolchain that we do not read."""
    may_lack_kernels: bool = False
    launched: set[Span] = field(default_factory=set)
    """The names of the kernels that have a launch."""
    presumed: dict[Diagnostic, Span] = field(default_factory=dict)
    """The warnings that were made without any launch of their kernel, and that kernel's name."""

    @property
    def kernel_count(self) -> str:
        """It never says "0 kernels" of code that we did not see into."""
        parts = []
        if self.kernels or not (self.unread_kernels or self.may_lack_kernels):
            parts.append(count(self.kernels, "kernel"))
        if self.unread_kernels:
            parts.append(f"{count(self.unread_kernels, 'cuTile kernel')} not read")
        if self.may_lack_kernels:
            parts.append("more may be missing" if parts else "kernels may be missing")
        return ", ".join(parts)


def absolute(path: Path) -> Path:
    if not path.exists():
        raise ToolError(f"{path} does not exist")
    return Path(os.path.abspath(path))  # noqa: PTH100  (`resolve` would rename a linked file)


def snapshot_of(path: Path, overrides: object = None) -> Snapshot | None:
    """The analysis of one file's project, made at once. It runs nothing, so it goes by our own reading of Cargo."""
    context = LoadContext(overrides=overrides)
    project = load_project(path, context)
    return Snapshot(project, Analyzer().analyse(project.program, project.arch), path, context) if project else None


def walk(top: Path) -> Iterator[Path]:
    """The files under a folder, without hidden folders and those that builds make."""
    for folder, subfolders, names in os.walk(top):
        if "CACHEDIR.TAG" in names:
            subfolders.clear()
            continue
        subfolders[:] = sorted(name for name in subfolders if not name.startswith(".") and name != "node_modules")
        yield from (Path(folder, name) for name in sorted(names))


def rust_files(path: Path) -> Iterator[Path]:
    if path.name == MANIFEST or path.is_dir():
        yield from (file for file in walk(path if path.is_dir() else path.parent) if file.suffix in SUFFIXES)
    elif path.suffix in SUFFIXES:
        yield path
    else:
        raise ToolError(f"{path} is not a Rust file; give a folder, a crate, or a `.rs` or `.cu` file")


async def projects_of(
    service: Service, paths: Sequence[Path], overrides: object = None
) -> AsyncIterator[tuple[Snapshot, set[str]]]:
    """The snapshot of each project that some files belong to, with those of the files that are its own."""
    waiting = dict.fromkeys(map(key, paths))
    context = LoadContext(overrides=overrides, wanted=frozenset(waiting))
    while waiting:
        path = next(iter(waiting))
        snapshot = await service.analyse(Path(path), context)
        covered = {path}
        if snapshot is not None:
            covered |= snapshot.project.own_paths() & waiting.keys()
            yield snapshot, covered
        for done in covered:
            del waiting[done]
        service.keep_only((), covered)  # the trees of its dependencies stay, for the next package that shares them


def check(paths: Sequence[Path], compile_: bool, overrides: object = None) -> Report:
    """`overrides` are settings that go before all others."""
    files = list(dict.fromkeys(file for path in paths for file in rust_files(absolute(path))))
    shards = _shards(files)
    check_shard = partial(_check_shard, shown=frozenset(map(key, files)), compile_=compile_, overrides=overrides)
    if len(shards) == 1:
        return _joined([check_shard(files)])
    with ProcessPoolExecutor(len(shards)) as pool:
        return _joined(list(pool.map(check_shard, shards)))


def _joined(parts: Sequence[Report]) -> Report:
    whole = Report()
    for part in parts:
        whole.launched |= part.launched
        whole.sources |= part.sources
        whole.kernels += part.kernels
        whole.unread_kernels += part.unread_kernels
        whole.may_lack_kernels |= part.may_lack_kernels
    # A library's kernel is judged again with each package that launches it, and that verdict stands.
    diagnostics: set[Diagnostic] = set()
    for part in parts:
        diagnostics.update(each for each in part.diagnostics if part.presumed.get(each) not in whole.launched)
    whole.diagnostics = sorted(_one_for_each_bug(diagnostics), key=lambda each: (each.span, each.code, each.message))
    notes = {note for part in parts for note in part.notes}
    whole.notes = sorted(notes, key=lambda note: (note.span, note.message))
    whole.notices = list(dict.fromkeys(notice for part in parts for notice in part.notices))
    whole.troubles = list(dict.fromkeys(trouble for part in parts for trouble in part.troubles))
    return whole


def _one_for_each_bug(diagnostics: Iterable[Diagnostic]) -> Iterator[Diagnostic]:
    """The packages of a workspace may share one pin."""
    by_bug: dict[Diagnostic, set[Related]] = defaultdict(set)
    for diagnostic in diagnostics:
        if diagnostic.code == pin_known_bug.NAME:
            by_bug[replace(diagnostic, related=())].update(diagnostic.related)
        else:
            yield diagnostic
    for diagnostic, places in by_bug.items():
        yield replace(diagnostic, related=tuple(sorted(places, key=lambda place: (place.span, place.message))))


def _shards(files: list[Path]) -> list[list[Path]]:
    """Even shares of the work, each of whole packages."""
    by_package: dict[Path, list[Path]] = defaultdict(list)
    sizes: dict[Path, int] = defaultdict(int)
    for file in files:
        package = next((folder for folder in file.parents if (folder / MANIFEST).is_file()), file.parent)
        by_package[package].append(file)
        sizes[package] += file.stat().st_size if file.exists() else 0
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    shard_count = max(1, min(cores, len(by_package), sum(sizes.values()) // _BYTES_FOR_A_PROCESS))
    shards: list[list[Path]] = [[] for _ in range(shard_count)]
    loads = [0] * shard_count
    for package in sorted(by_package, key=lambda folder: -sizes[folder]):
        lightest = loads.index(min(loads))
        shards[lightest] += by_package[package]
        loads[lightest] += sizes[package]
    return shards


def _check_shard(files: list[Path], shown: frozenset[str], compile_: bool, overrides: object) -> Report:
    async def work() -> Report:
        report = Report()
        async with Service() as service:
            async for snapshot, covered in projects_of(service, files, overrides):
                if compile_ and snapshot.project.settings.compile.enable:
                    snapshot = await service.compiled(snapshot)
                    snapshot = await service.proved_and_estimated(snapshot, covered)
                _add(report, snapshot, covered, shown)
        return report

    return asyncio.run(work())


def _add(report: Report, snapshot: Snapshot, covered: set[str], shown: frozenset[str]) -> None:
    """`covered` are the files that this snapshot answers for, and `shown` all that the user has named."""
    analysis = snapshot.analysis
    kernels = list(dict.fromkeys(kernel for path in covered for kernel in snapshot.kernels_in(path)))
    headers = {header for path in covered for header in snapshot.project.headers_of(path)}
    diagnostics = list(_shown_diagnostics(snapshot, shown | headers))
    unread = [note for note in analysis.unread_kernels if note.span.path in covered]
    missing = list(filter(None, map(snapshot.missing_kernels, covered)))
    notes = [*(note for note in analysis.unchecked if note.span.path in covered), *unread, *missing]
    if kernels:
        report.notices += feature_summary.notices(snapshot.project)
    if (compilation := snapshot.compilation) is not None:
        report.notices += compilation.notices
        if compilation.trouble:
            report.troubles.append(compilation.trouble)
        for kernel in () if compilation.trouble else kernels:
            if reason := compilation.failures.get(kernel.key):
                notes.append(Unchecked(kernel.name_span, f"`{kernel.name}` has no PTX: {reason}"))
    report.launched |= {kernel.name_span for kernel in analysis.kernels if analysis.launches.get(kernel.key)}
    presumed = {(diagnostic.span, diagnostic.code): name for diagnostic, name in analysis.presumed.items()}
    for diagnostic in diagnostics:
        if name := presumed.get((diagnostic.span, diagnostic.code)):
            report.presumed[diagnostic] = name
    for span in (*(note.span for note in notes), *(span for each in diagnostics for span in _spans_of(each))):
        if source := snapshot.project.source(span.path):
            report.sources[span.path] = source
    report.diagnostics += diagnostics
    report.notes += notes
    report.kernels += len(kernels)
    report.unread_kernels += len(unread)
    report.may_lack_kernels |= bool(missing)


def _shown_diagnostics(snapshot: Snapshot, shown: frozenset[str]) -> Iterator[Diagnostic]:
    for diagnostic in snapshot.diagnostics:
        if diagnostic.code == pin_known_bug.NAME:
            if places := tuple(place for place in diagnostic.related if place.span.path in shown):
                yield replace(diagnostic, related=places)
        elif diagnostic.span.path in shown or diagnostic.span.path.endswith(".toml"):
            yield diagnostic


def _spans_of(diagnostic: Diagnostic) -> Iterator[Span]:
    yield diagnostic.span
    yield from (related.span for related in diagnostic.related)
    if diagnostic.fix is not None:
        yield from (span for span, _ in diagnostic.fix.edits)
