"""Compile a kernel as a quick fix would leave it, without touching the user's files."""

from dataclasses import replace

from oxide_analyzers.diagnostics import Fix
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.text import Source
from oxide_lsp.engine.service import Service
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.errors import ToolError


async def compiled_with(trials: Service, snapshot: Snapshot, kernel: Kernel, fix: Fix) -> tuple[Snapshot, Kernel]:
    """The snapshot of the edited text, and the same kernel in it. `trials` must not be the editor's own service."""
    edited: dict[str, Source] = {}
    for span, text in sorted(fix.edits, reverse=True):
        data = edited.get(span.path, snapshot.project.program.sources[span.path]).data
        edited[span.path] = Source(span.path, data[: span.start] + text.encode() + data[span.end :])
    context = replace(snapshot.context, open_files={**snapshot.context.open_files, **edited})
    trial = await trials.analyse(snapshot.path, context)
    kernels = trial.analysis.kernels if trial else []
    same_kernel = next((other for other in kernels if other.key == kernel.key), None)
    if trial is None or same_kernel is None:
        raise ToolError(f"`{kernel.name}` is no kernel after this edit")
    trial = replace(trial, asked_instances=snapshot.asked_instances)
    return await trials.compiled(trial, only=same_kernel), same_kernel
