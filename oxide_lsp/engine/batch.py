"""Check many files at once, over all the cores."""

import asyncio
import contextlib
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from oxide_analyzers.analysis import Analyzer, Unchecked
from oxide_analyzers.diagnostics import Diagnostic
from oxide_analyzers.text import Source, Span
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.errors import ToolError
from oxide_lsp.workspace.cargo import MANIFEST
from oxide_lsp.workspace.files import Files, key
from oxide_lsp.workspace.project import load_project
from oxide_lsp.workspace.settings import Settings

if TYPE_CHECKING:
    from oxide_lsp.engine.tools import Tools

# Below this, starting more processes costs more than it saves.
_BYTES_FOR_A_PROCESS = 200_000
SUFFIXES = (".rs", ".cu")


@dataclass(slots=True)
class Report:
    diagnostics: list[Diagnostic] = field(default_factory=list)
    notes: list[Unchecked] = field(default_factory=list)
    """What was not checked or not compiled, and why."""
    notices: list[str] = field(default_factory=list)
    troubles: list[str] = field(default_factory=list)
    sources: dict[str, Source] = field(default_factory=dict)
    kernels: int = 0
    launched: set[Span] = field(default_factory=set)
    presumed: dict[Diagnostic, Span] = field(default_factory=dict)


def absolute(path: Path) -> Path:
    if not path.exists():
        raise ToolError(f"{path} does not exist")
    return Path(os.path.abspath(path))  # noqa: PTH100  (`resolve` would rename a linked file)


def snapshot_of(path: Path, files: Files | None = None, overrides: object = None) -> Snapshot | None:
    project = load_project(path, files or Files(), Settings(), overrides)
    return Snapshot(project, Analyzer().analyse(project.program, project.arch)) if project else None


def walk(top: Path) -> Iterator[Path]:
    """The files under a folder, without hidden folders and those that builds make."""
    for folder, subfolders, names in os.walk(top):
        is_build = "CACHEDIR.TAG" in names
        subfolders[:] = [] if is_build else sorted(n for n in subfolders if n[0] != "." and n != "node_modules")
        yield from (Path(folder, name) for name in sorted(names) if not is_build)


def rust_files(path: Path) -> Iterator[Path]:
    if path.name == MANIFEST or path.is_dir():
        yield from (file for file in walk(path if path.is_dir() else path.parent) if file.suffix in SUFFIXES)
    elif path.suffix in SUFFIXES:
        yield path
    else:
        raise ToolError(f"{path} is not a Rust file; give a folder, a crate or a `.rs` file")


def check(paths: Sequence[Path], compile_: bool) -> Report:
    wanted = list(dict.fromkeys(file for path in paths for file in rust_files(absolute(path))))
    shards, run = _shards(wanted), partial(_check_shard, shown=frozenset(map(key, wanted)), compile_=compile_)
    if len(shards) > 1:
        with ProcessPoolExecutor(len(shards)) as pool:
            parts = list(pool.map(run, shards))
    else:
        parts = [run(wanted)]
    # A library's kernel is judged again with each package that launches it, and that verdict stands.
    launched = {span for part in parts for span in part.launched}
    found = {one for part in parts for one in part.diagnostics if part.presumed.get(one) not in launched}
    return Report(
        sorted(found, key=lambda one: (one.span, one.code, one.message)),
        sorted({one for part in parts for one in part.notes}, key=lambda one: (one.span, one.message)),
        list(dict.fromkeys(one for part in parts for one in part.notices)),
        list(dict.fromkeys(one for part in parts for one in part.troubles)),
        {path: source for part in parts for path, source in part.sources.items()},
        sum(part.kernels for part in parts),
    )


def _shards(files: list[Path]) -> list[list[Path]]:
    """Even shares of the work, each of whole packages."""
    groups: dict[Path, list[Path]] = defaultdict(list)
    for file in files:
        groups[next((folder for folder in file.parents if (folder / MANIFEST).is_file()), file.parent)].append(file)
    sizes = {folder: sum(file.stat().st_size for file in group if file.exists()) for folder, group in groups.items()}
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    count = max(1, min(cores, len(groups), sum(sizes.values()) // _BYTES_FOR_A_PROCESS))
    shards: list[list[Path]] = [[] for _ in range(count)]
    loads = [0] * count
    for folder in sorted(groups, key=lambda folder: -sizes[folder]):
        lightest = loads.index(min(loads))
        shards[lightest] += groups[folder]
        loads[lightest] += sizes[folder]
    return shards


def _check_shard(files: list[Path], shown: frozenset[str], compile_: bool) -> Report:
    return asyncio.run(_check(files, shown, compile_))


def _tools() -> "Tools":
    from oxide_lsp.engine.tools import Tools  # a check that does not compile should not wait for these to load

    return Tools()


async def _check(paths: list[Path], shown: frozenset[str], compile_: bool) -> Report:
    report, waiting = Report(), dict.fromkeys(map(key, paths))
    files = Files()
    async with contextlib.AsyncExitStack() as stack:
        tools = await stack.enter_async_context(_tools()) if compile_ else None
        while waiting:
            path = next(iter(waiting))
            snapshot = snapshot_of(Path(path), files)
            covered = {path, *(own for own in snapshot.project.own_paths() if own in waiting)} if snapshot else {path}
            files.forget_trees(covered)  # those of its dependencies stay, for the next package that shares them
            for done in covered:
                del waiting[done]
            if snapshot is not None:
                snapshot.project.wanted |= covered
                if tools and snapshot.project.settings.compile.enable:
                    snapshot.compilation = await tools.compile(snapshot)
                _add(report, snapshot, covered, shown)
    return report


def _add(report: Report, snapshot: Snapshot, covered: set[str], shown: frozenset[str]) -> None:
    project, compilation = snapshot.project, snapshot.compilation
    kernels = [kernel for path in covered for kernel in snapshot.kernels_in(path)]
    found = [one for one in snapshot.diagnostics if one.span.path in shown or one.span.path.endswith(".toml")]
    notes = [note for note in snapshot.analysis.unchecked if note.span.path in covered]
    if compilation is not None:
        report.notices += compilation.notices
        report.troubles += filter(None, [compilation.trouble])
        failed = [
            (k, reason) for k in kernels if (reason := compilation.failures.get(k.key)) and not compilation.trouble
        ]
        notes += [Unchecked(kernel.name_span, f"`{kernel.name}` has no PTX: {reason}") for kernel, reason in failed]
    spans = [one.span for one in found] + [note.span for note in notes]
    spans += [related.span for one in found for related in one.related]
    spans += [span for one in found if one.fix for span, _ in one.fix.edits]
    launched = {k.name_span for k in snapshot.analysis.kernels if snapshot.analysis.launches.get(k.key)}
    report.launched |= launched
    presumed = {(one.span, one.code): name for one, name in snapshot.analysis.presumed.items() if name not in launched}
    report.presumed |= {one: presumed[one.span, one.code] for one in found if (one.span, one.code) in presumed}
    report.sources |= {span.path: source for span in spans if (source := project.source(span.path))}
    report.diagnostics += found
    report.notes += notes
    report.kernels += len(kernels)
