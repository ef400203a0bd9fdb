"""`oxide-lsp cost`."""

import argparse
import asyncio
import json
import sys

from oxide_lsp.cli import loading, reports
from oxide_lsp.cli.check import annotated
from oxide_lsp.cli.chosen_launch import chosen_launch
from oxide_lsp.cli.status import CLEAN, FOUND
from oxide_lsp.engine import estimates, hinting
from oxide_lsp.engine.service import Service
from oxide_lsp.estimating.estimator import gpu_named
from oxide_lsp.features.batch import Report
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.render import costs


def cost(options: argparse.Namespace) -> int:
    return asyncio.run(_cost(options))


async def _cost(options: argparse.Namespace) -> int:
    given = LaunchOptions(options.grid, options.block, options.shared, dict(options.arg))
    async with Service() as service:
        snapshot, path = await loading.load(service, options.file, options)
        gpu = gpu_named(options.gpu or snapshot.project.settings.cost.gpu)
        name, launch_options, _ = chosen_launch(snapshot, path, options, given)
        snapshot = await loading.previewed(service, snapshot, path, name, options.arch)
        if loading.show_errors(snapshot):
            sys.exit(FOUND)
        kernel = snapshot.kernel(path, name)
        launch_cost = await estimates.estimate(service.tools, snapshot, kernel, gpu, name, launch_options)
        hints = await hinting.hints_on(service.tools, snapshot, kernel, name, launch_cost)
    sources = snapshot.project.program.sources
    if options.format == "json":
        described_hints = [reports.json_diagnostic(Report(sources=sources), hint) for hint in hints]
        print(json.dumps({**costs.as_json(launch_cost), "hints": described_hints}))
    else:
        print("\n\n".join([costs.as_text(launch_cost, sources), *annotated(hints, sources, sys.stdout.isatty())]))
    return CLEAN
