"""From the argument of a command to the kernel and the launch that it means."""

from lsprotocol import types

from oxide_lsp.features.actions import Actions, Warn
from oxide_lsp.launch import saved_runs
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.launch.prepared import LaunchDiagnostic
from oxide_lsp.render import run_text
from oxide_lsp.server.session import Session
from oxide_lsp.server.targets import CommandTarget
from oxide_lsp.workspace.runs import SavedRun


async def resolved(ls: Session, path: str, target: CommandTarget) -> tuple[Actions, LaunchOptions, SavedRun | None]:
    """The kernel and the launch that a target means, and the saved run that it starts from."""
    project = (await ls.engine.trusted(path)).project
    saved = project.saved_run(target.run) if target.run else None
    choices = target.choices(project.folder)
    kernel_name = target.kernel
    if saved is not None:
        choices = saved_runs.options_of(saved, choices)
        kernel_name = kernel_name or saved.kernel
    snapshot = await ls.engine.with_preview(path, kernel_name)
    return Actions(ls.engine.tools, snapshot, path, kernel_name), choices, saved


def warner(ls: Session, target: CommandTarget) -> Warn:
    """Tells the user what the rules have against a launch."""

    def warn(diagnostic: LaunchDiagnostic) -> None:
        if not target.quiet:
            ls.say(f"against this launch: {run_text.diagnostic_line(diagnostic)}", types.MessageType.Warning)

    return warn
