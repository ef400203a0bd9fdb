"""The command and the question about a kernel's estimated time."""

from typing import Any

from oxide_lsp.engine import estimates, hinting
from oxide_lsp.estimating.estimator import gpu_named
from oxide_lsp.features import speed
from oxide_lsp.render import cost_notes, costs
from oxide_lsp.server.run_targets import resolved
from oxide_lsp.server.session import Answer, Session
from oxide_lsp.server.targets import CommandTarget


async def show_cost(ls: Session, path: str, target: CommandTarget) -> Answer:
    acting, options, saved = await resolved(ls, path, target)
    snapshot, kernel = acting.snapshot, acting.kernel
    name = target.kernel or (saved.kernel if saved else None)
    gpu = gpu_named(snapshot.project.settings.cost.gpu)
    cost = await estimates.estimate(ls.engine.tools, snapshot, kernel, gpu, name, options)
    hints = await hinting.hints_on(ls.engine.tools, snapshot, kernel, name, cost)

    program = snapshot.project.program
    advice = [f"line {program.line(hint.span)[1] + 1}: {hint.message}" for hint in hints]
    answer = {
        **costs.as_json(cost),
        "headline": cost_notes.headline(cost),
        "basis": cost_notes.basis(cost),
        "text": "\n\n".join([costs.as_text(cost, program.sources), *advice]),
    }
    if target.quiet:
        return answer
    message = f"`{cost.description.title}`: {answer['headline']}. {answer['basis']}"
    return ls.tell("showCost", answer, f"{message} On {advice[0]}" if advice else message)


async def heat(ls: Session, params: Any) -> Answer:
    """The hot lines of the document `uri`. There are none until its current text has been estimated."""
    path = ls.positions.path(getattr(params, "uri", None) or "") or ""
    snapshot = await ls.engine.snapshot(path)
    shares = speed.heat(snapshot, path) if snapshot else {}
    lines = [{"line": line, "share": share} for line, share in shares.items()]
    return {"version": ls.documents.version(path), "lines": lines}
