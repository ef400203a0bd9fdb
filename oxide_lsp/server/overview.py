"""What a client's own views show: the kernels, the saved runs and the state of the tools."""

from pathlib import Path
from typing import Any

from oxide_lsp.engine import insight
from oxide_lsp.server import publishing
from oxide_lsp.server.session import Session
from oxide_lsp.workspace import runs
from oxide_lsp.workspace.files import Files


async def overview(ls: Session, params: Any) -> dict[str, Any]:
    """Of the projects that have an open file. The status is that of the one with `uri`, or else of any."""
    path = ls.positions.path(getattr(params, "uri", None) or "") or ""
    if path in ls.engine.documents:
        await ls.engine.snapshot(path)
    snapshots, kernels = ls.engine.snapshots, {}
    for snapshot in snapshots:
        for kernel in snapshot.analysis.kernels:
            where = publishing.location(ls.positions, snapshot, kernel.name_span)
            kernels[kernel.name_span] = {
                "uri": where.uri,
                "range": where.range,
                "name": snapshot.label(kernel),
                "summary": insight.summary(snapshot, kernel),
                "runs": [run.name for run in snapshot.runs_of(kernel)],
            }
    own = ls.engine.latest(path) or next(iter(snapshots), None)
    entries = [entry for kernel in own.analysis.kernels for entry in own.entries(kernel)] if own else []
    gpu = await ls.engine.tools.gpu() if own else None
    status = own and {
        "compiler": entries[0].maker if entries else None,
        "arch": (await ls.engine.tools.target(own)).arch,
        "gpu": gpu and gpu.arch,
        "busy": ls.engine.is_busy,
    }
    return {"kernels": [kernels[span] for span in sorted(kernels)], "status": status}


async def saved_runs(ls: Session, params: Any) -> list[dict[str, Any]]:
    """Those in the file `uri`, as it is on disk."""
    path = ls.positions.path(getattr(params, "uri", None) or "")
    found = runs.read(Path(path).parent, Files())[0] if path else []
    return [
        {"name": run.name, "uri": ls.positions.uri(run.path), "kernel": run.kernel, "line": run.line} for run in found
    ]
