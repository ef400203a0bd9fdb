"""The kernel and the launch that a command which measures one is given."""

import argparse

from oxide_lsp.cli import loading
from oxide_lsp.cli.chosen_launch import chosen_launch
from oxide_lsp.engine.service import Service
from oxide_lsp.engine.variants import TunedKernel
from oxide_lsp.launch.plan import LaunchOptions


async def requested(
    service: Service, options: argparse.Namespace, given: LaunchOptions
) -> tuple[TunedKernel, LaunchOptions]:
    """`given` goes before any saved run. The kernel is not compiled yet."""
    snapshot, path = await loading.load(service, options.file, options)
    name, launch_options, _ = chosen_launch(snapshot, path, options, given)
    return TunedKernel(snapshot, path, name), launch_options
