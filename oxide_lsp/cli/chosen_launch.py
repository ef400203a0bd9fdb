"""The kernel and the launch that a command's options choose, over those of the saved run that `--run` names."""

import argparse
from typing import NamedTuple

from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.launch import saved_runs
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.workspace.runs import SavedRun


class ChosenLaunch(NamedTuple):
    kernel_name: str | None
    options: LaunchOptions
    saved: SavedRun | None


def chosen_launch(snapshot: Snapshot, path: str, options: argparse.Namespace, given: LaunchOptions) -> ChosenLaunch:
    if not options.run:
        return ChosenLaunch(options.kernel, given, None)
    saved = snapshot.project.saved_run(options.run)
    name = options.kernel or snapshot.canonical_name(path, saved.kernel)
    return ChosenLaunch(name, saved_runs.options_of(saved, given), saved)
