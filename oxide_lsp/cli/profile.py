"""`oxide-lsp profile`."""

import argparse
import asyncio
import json
import sys
from collections.abc import Mapping

from oxide_analyzers.text import Source
from oxide_lsp.cli import loading, timed_kernels
from oxide_lsp.cli.status import CLEAN, FOUND
from oxide_lsp.engine.service import Service
from oxide_lsp.engine.tools import Tools
from oxide_lsp.errors import ToolError
from oxide_lsp.features import profiling
from oxide_lsp.launch import storage, validation
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.render import profiles
from oxide_lsp.tuning.profiled import ProfiledLaunch
from oxide_lsp.workspace.settings import Settings


def profile(options: argparse.Namespace) -> int:
    asyncio.run(_of_prepared(options) if options.file.is_dir() else _of_kernel(options))
    return CLEAN


async def _of_kernel(options: argparse.Namespace) -> None:
    given = LaunchOptions(options.grid, options.block, options.shared, dict(options.arg))
    async with Service() as service:
        requested, launch_options = await timed_kernels.requested(service, options, given)
        snapshot = await loading.previewed(service, requested.snapshot, requested.path, requested.name, None)
        if loading.show_errors(snapshot):
            sys.exit(FOUND)
        snapshot = await loading.built(service.tools, snapshot, None)
        kernel = snapshot.kernel(requested.path, requested.name)
        profiled = await profiling.profile_kernel(
            service.tools, snapshot, kernel, requested.name, launch_options, options.report
        )
    _print(profiled, snapshot.project.program.sources, options)


async def _of_prepared(options: argparse.Namespace) -> None:
    """It holds no source text, and the files that it names may have changed since, so its lines have only numbers."""
    if options.kernel or options.arg or options.run or options.grid or options.block or options.shared is not None:
        raise ToolError(f"{options.file} is a prepared launch, which cannot be changed; prepare another")
    launch = storage.load(options.file)
    validation.validate(launch)
    settings = Settings().run
    async with Tools() as tools:
        gpu = await profiling.gpu_to_profile_on(tools, options.device or settings.device)
        profiled = await profiling.profile_launch(tools, gpu, launch, {}, options.report, settings.sanitize_timeout)
    _print(profiled, {}, options)


def _print(profiled: ProfiledLaunch, sources: Mapping[str, Source], options: argparse.Namespace) -> None:
    print(json.dumps(profiles.as_json(profiled)) if options.format == "json" else profiles.as_text(profiled, sources))
