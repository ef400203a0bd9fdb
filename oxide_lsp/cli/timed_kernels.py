"""The kernel and the launch that a command which measures one is given."""

import argparse

from oxide_lsp.cli import loading
from oxide_lsp.engine.service import Service
from oxide_lsp.engine.variants import TunedKernel
from oxide_lsp.launch import saved_runs
from oxide_lsp.launch.plan import LaunchOptions


async def requested(
    service: Service, options: argparse.Namespace, given: LaunchOptions
) -> tuple[TunedKernel, LaunchOptions]:
    """`given` goes before any saved run. The kernel is not compiled yet."""
    snapshot, path = await loading.load(service, options.file, options)
    if not options.run:
        return TunedKernel(snapshot, path, options.kernel), given
    saved = snapshot.project.saved_run(options.run)
    return TunedKernel(snapshot, path, options.kernel or saved.kernel), saved_runs.options_of(saved, given)
