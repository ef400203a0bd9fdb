"""`oxide-lsp test`: run the saved runs, and compare their outputs with those expected."""

import argparse
import asyncio
import json
import sys
from pathlib import Path

from oxide_lsp.cli import loading, progress
from oxide_lsp.cli.status import CLEAN, FAILED, FOUND
from oxide_lsp.engine.service import Service
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.errors import ToolError
from oxide_lsp.executors.result import RunResult, SavedRunResult, SavedRunStatus
from oxide_lsp.features import batch
from oxide_lsp.features.actions import Actions
from oxide_lsp.launch import saved_runs
from oxide_lsp.render import saved_run_results
from oxide_lsp.workspace import manifests, runs
from oxide_lsp.workspace.files import Files, key
from oxide_lsp.workspace.runs import SavedRun


@progress.shown()
def test(options: argparse.Namespace) -> int:
    chosen, errors = _find_runs(options.paths)
    if options.run:
        known_names = {saved.name for saved in chosen}
        errors += [f"there is no saved run `{name}`" for name in options.run if name not in known_names]
        chosen = [saved for saved in chosen if saved.name in options.run]
    for error in errors:
        print(f"error: {error}", file=sys.stderr)
    if not chosen and not errors:
        raise ToolError(f"no {runs.FILE_NAME} with a run was found; save one with `oxide-lsp run --save NAME --expect`")

    statuses = asyncio.run(_run_and_print(chosen, options))
    if SavedRunStatus.FAILED in statuses:
        return FOUND
    return FAILED if errors or SavedRunStatus.ERROR in statuses else CLEAN


def _find_runs(paths: list[Path]) -> tuple[list[SavedRun], list[str]]:
    """The runs under each path, and what is wrong in their files. A source file stands for the runs of its kernels."""
    files = Files()
    wanted = []
    errors = []
    for path in map(batch.absolute, paths):
        is_source = path.suffix in batch.SUFFIXES
        for folder in _folders_with_runs(path, files):
            in_folder, problems = runs.read(folder, files)
            errors += [f"{problem.source.path}: {problem.diagnostic.message}" for problem in problems]
            for saved in in_folder:
                is_under_path = not is_source or saved.path == key(path)
                if is_under_path and saved not in wanted:
                    wanted.append(saved)
    return wanted, errors


def _folders_with_runs(path: Path, files: Files) -> list[Path]:
    if path.is_dir():
        return [file.parent for file in batch.walk(path) if file.name == runs.FILE_NAME]
    if path.suffix in batch.SUFFIXES and (package := manifests.find_package(path, files)):
        return [package.folder]
    return [path.parent]


async def _run_and_print(chosen: list[SavedRun], options: argparse.Namespace) -> list[SavedRunStatus]:
    """Text is printed as each run ends, and JSON once they all have."""
    statuses = []
    json_results = []
    async with Service() as service:
        runner = _SavedRunRunner(service, options)
        for saved in chosen:
            tested = await runner.test(saved)
            statuses.append(tested.status)
            if options.format == "json":
                json_results.append(saved_run_results.as_json(tested))
            else:
                print(saved_run_results.as_text(tested), flush=True)
    if options.format == "json":
        print(json.dumps({"runs": json_results}))
    else:
        print(f"{statuses.count(SavedRunStatus.PASSED)} of {len(statuses)} passed")
    return statuses


class _SavedRunRunner:
    """Loads and builds each source file once, however many runs it has."""

    def __init__(self, service: Service, options: argparse.Namespace) -> None:
        self._service = service
        self._options = options
        self._snapshots: dict[str, Snapshot] = {}

    async def test(self, saved: SavedRun) -> SavedRunResult:
        try:
            return SavedRunResult(saved, await self._run(saved))
        except ToolError as error:
            return SavedRunResult(saved, error)

    async def _run(self, saved: SavedRun) -> RunResult:
        snapshot = await self._snapshot_of(saved.path)
        name = snapshot.canonical_name(saved.path, saved.kernel)
        snapshot = await loading.previewed(self._service, snapshot, saved.path, name, None)
        actions = Actions(self._service.tools, snapshot, saved.path, name)
        # The rules' diagnostics are among the result's messages, so they are not printed ahead of it.
        return await actions.run(saved_runs.options_of(saved), lambda diagnostic: None, saved=saved)

    async def _snapshot_of(self, path: str) -> Snapshot:
        if path not in self._snapshots:
            snapshot, _ = await loading.load(self._service, Path(path), self._options)
            self._snapshots[path] = await loading.built(self._service.tools, snapshot, None)
        return self._snapshots[path]
