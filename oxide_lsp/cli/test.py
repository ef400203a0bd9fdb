"""`oxide-lsp test`: the saved runs."""

import argparse
import asyncio
import json
import sys
from pathlib import Path
from typing import Any

from oxide_lsp.cli import loading
from oxide_lsp.cli.status import CLEAN, FAILED, FOUND
from oxide_lsp.engine import actions, batch
from oxide_lsp.engine.actions import Actions
from oxide_lsp.engine.service import Service
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.errors import ToolError
from oxide_lsp.render import report
from oxide_lsp.workspace import manifests, runs
from oxide_lsp.workspace.files import Files, key
from oxide_lsp.workspace.runs import SavedRun


def _saved(paths: list[Path]) -> tuple[list[SavedRun], list[str]]:
    """A source file stands for the runs of its kernels."""
    found, faults, files = [], [], Files()
    for path in map(batch.absolute, paths):
        package = manifests.find_package(path, files) if path.suffix in batch.SUFFIXES else None
        listed = (file.parent for file in batch.walk(path) if file.name == runs.FILE_NAME)
        for folder in listed if path.is_dir() else [package.folder if package else path.parent]:
            some, problems = runs.read(folder, files)
            found += [
                one for one in some if one not in found and (path.suffix not in batch.SUFFIXES or one.path == key(path))
            ]
            faults += [f"{one.source.path}: {one.diagnostic.message}" for one in problems]
    return found, faults


def test(options: argparse.Namespace) -> int:
    found, faults = _saved(options.paths)
    chosen = [one for one in found if not options.run or one.name in options.run]
    faults += [f"there is no saved run `{name}`" for name in options.run if all(one.name != name for one in found)]
    for fault in faults:
        print(f"error: {fault}", file=sys.stderr)
    if not chosen and not faults:
        raise ToolError(f"no {runs.FILE_NAME} with a run was found; save one with `oxide-lsp run --save NAME --expect`")
    results = asyncio.run(_all(chosen, options))
    passed = sum(result["status"] == "passed" for result in results)
    print(json.dumps({"runs": results}) if options.format == "json" else f"{passed} of {len(results)} passed")
    statuses = {result["status"] for result in results}
    return FOUND if "failed" in statuses else FAILED if faults or "error" in statuses else CLEAN


async def _all(chosen: list[SavedRun], options: argparse.Namespace) -> list[dict[str, Any]]:
    results: list[dict[str, Any]] = []
    snapshots: dict[str, Snapshot] = {}
    async with Service() as service:
        for saved in chosen:
            try:
                if saved.path not in snapshots:
                    snapshot, _ = await loading.load(service, Path(saved.path), options)
                    snapshots[saved.path] = await loading.built(service.tools, snapshot, None)
                snapshot = await loading.previewed(service, snapshots[saved.path], saved.path, saved.kernel, None)
                acting = Actions(service.tools, snapshot, saved.path, saved.kernel)
                result = await acting.run(actions.choices_of(saved), lambda objection: None, saved=saved)
                about, outcome = result.prepared.description, result.outcome
                status, device = "failed" if result.has_failed else "passed", outcome.device.name
                said = [*map(report.objection, about.objections), *report.findings(about, outcome.reports)]
                said += result.mismatches or ["nothing is expected of its outputs"] * (not saved.expect)
            except ToolError as error:
                status, device, said = "error", None, [str(error)]
            results.append(
                {
                    "name": saved.name,
                    "file": saved.path,
                    "kernel": saved.kernel,
                    "status": status,
                    "device": device,
                    "messages": said,
                }
            )
            if options.format == "text":
                print(
                    f"{status}: {saved.name} ({saved.kernel}{f', on {device}' if device else ''})",
                    *said,
                    sep="\n  ",
                    flush=True,
                )
    return results
