"""What a client's own views show: the kernels, the saved runs and the state of the tools."""

from pathlib import Path
from typing import Any

from oxide_analyzers.model.kernels import Kernel
from oxide_lsp.compile import policy
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.features import insight
from oxide_lsp.render import feature_summary
from oxide_lsp.server import publishing
from oxide_lsp.server.session import Answer, Session
from oxide_lsp.workspace import runs
from oxide_lsp.workspace.files import Files


async def overview(ls: Session, params: Any) -> Answer:
    """The kernels of the projects that have an open file, and the status of the one with `uri`, or else of any."""
    path = _path_in(ls, params) or ""
    if path in ls.engine.documents:
        await ls.engine.snapshot(path)
    snapshots = ls.engine.snapshots
    in_view = ls.engine.latest(path) or next(iter(snapshots), None)

    # A file that several projects share lists each kernel once.
    by_place = {}
    for snapshot in snapshots:
        for kernel in snapshot.analysis.kernels:
            by_place[kernel.name_span, kernel.name] = (snapshot, kernel)
    kernels = [_described(ls, *by_place[place]) for place in sorted(by_place)]
    return {"kernels": kernels, "status": await _status(ls, in_view) if in_view else None}


def _described(ls: Session, snapshot: Snapshot, kernel: Kernel) -> Answer:
    location = publishing.location(ls.positions, snapshot, kernel.name_span)
    return {
        "uri": location.uri,
        "range": location.range,
        "name": snapshot.label(kernel),
        "generic": policy.takes_instances(snapshot.project, kernel),
        "summary": insight.summary(snapshot, kernel),
        "runs": [run.name for run in snapshot.runs_of(kernel)],
    }


async def _status(ls: Session, snapshot: Snapshot) -> Answer:
    entries = [entry for kernel in snapshot.analysis.kernels for entry in snapshot.entries(kernel)]
    gpu = await ls.engine.tools.compilers.gpu()
    target = await ls.engine.tools.compilers.target(snapshot.project)
    features = None
    if feature_summary.is_worth_showing(snapshot.project):
        features = feature_summary.as_json(snapshot.project.features)
    return {
        "compiler": entries[0].maker if entries else None,
        "arch": target.arch,
        "gpu": gpu.arch if gpu else None,
        "busy": ls.engine.is_busy,
        "cargo": features,
    }


async def saved_runs(ls: Session, params: Any) -> list[Answer]:
    """The runs in the file `uri`, as it is on disk."""
    path = _path_in(ls, params)
    if path is None:
        return []
    saved, _ = runs.read(Path(path).parent, Files())
    return [
        {"name": run.name, "uri": ls.positions.uri(run.path), "kernel": run.kernel, "line": run.line} for run in saved
    ]


def _path_in(ls: Session, params: Any) -> str | None:
    return ls.positions.path(getattr(params, "uri", None) or "")
