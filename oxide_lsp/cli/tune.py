"""`oxide-lsp tune`."""

import argparse
import asyncio
import contextlib
import json
import re
import signal
import sys
from dataclasses import replace
from pathlib import Path

from oxide_lsp.cli import loading, timed_kernels
from oxide_lsp.cli.status import CLEAN, FOUND, INTERRUPTED
from oxide_lsp.engine.service import Service
from oxide_lsp.engine.variants import TunedKernel
from oxide_lsp.errors import ToolError
from oxide_lsp.estimating.estimator import gpu_named
from oxide_lsp.executors.pool import ExecutorPool
from oxide_lsp.features import tuning
from oxide_lsp.features.tuning import TuningJob
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.render import tuning as tables
from oxide_lsp.tuning import storage
from oxide_lsp.tuning.results import TuningResult
from oxide_lsp.tuning.sweep import SweepRequest, Tolerance
from oxide_lsp.workspace.settings import Settings

_FILE_AND_KERNEL = re.compile(r"(?P<file>.+\.(?:rs|cu))(?::(?P<kernel>.+))?")
_ONLY_FOR_A_FILE = ("kernel", "arg", "run", "vary", "set", "where", "against", "grid", "block", "shared", "prepare")


def tune(options: argparse.Namespace) -> int:
    result = asyncio.run(_time_prepared(options) if options.file.is_dir() else _tune(options))
    if options.format == "json":
        print(json.dumps(tables.as_json(result)))
    elif options.prepare:
        print(
            *tables.table(result), "", f"to time and check these on a GPU: oxide-lsp tune {options.prepare}", sep="\n"
        )
    else:
        print(tables.as_text(result))
    if result.was_stopped:
        return INTERRUPTED
    if options.prepare:
        return CLEAN if any(variant.rejection is None for variant in result.variants) else FOUND
    return CLEAN if result.winner else FOUND


async def _tune(options: argparse.Namespace) -> TuningResult:
    async with Service() as service:
        tuned, launch_options = await timed_kernels.requested(
            service, options, LaunchOptions(arguments=dict(options.arg))
        )
        settings = tuned.snapshot.project.settings.run
        is_estimated = options.prepare or (options.gpu and options.on != "gpu")
        job = TuningJob(
            tuned,
            _request(options),
            launch_options,
            others=[await _other_kernel(service, tuned, text, options) for text in options.against],
            gpu=await service.tools.executors.chosen_gpu("cpu" if is_estimated else settings.on, settings.device),
            estimated_gpu=gpu_named(options.gpu or tuned.snapshot.project.settings.cost.gpu),
            is_for_later=options.prepare is not None,
            arch=options.arch,
        )
        swept = await tuning.tune(service.tools, job, _show_progress, _stop_on_interrupt())
    if options.prepare:
        storage.save(swept, options.prepare)
    return swept.result


async def _other_kernel(service: Service, tuned: TunedKernel, text: str, options: argparse.Namespace) -> TunedKernel:
    """In another file, the kernel is by default the one of the same name, or else the only one."""
    in_file = _FILE_AND_KERNEL.fullmatch(text)
    if in_file is None:
        return tuned.beside(text)
    file_options = argparse.Namespace(**vars(options) | {"kernel": in_file["kernel"]})
    snapshot, path = await loading.load(service, Path(in_file["file"]), file_options)
    name = file_options.kernel
    own_name = tuned.snapshot.kernel(tuned.path, tuned.name).name
    if name is None and any(kernel.name == own_name for kernel in snapshot.kernels_in(path)):
        name = own_name
    kernel = snapshot.kernel(path, name)
    return TunedKernel(snapshot, path, name, title=f"{in_file['file']}:{in_file['kernel'] or kernel.name}")


def _request(options: argparse.Namespace) -> SweepRequest:
    request = SweepRequest(
        vary=tuple(options.vary),
        fixed=tuple(options.set),
        where=tuple(options.where),
        grid=options.grid,
        block=options.block,
        shared=options.shared,
        against=tuple(options.against),
        tolerance=_with_tolerances(Tolerance(), options),
    )
    return request if options.max_variants is None else replace(request, max_variants=options.max_variants)


def _with_tolerances(tolerance: Tolerance, options: argparse.Namespace) -> Tolerance:
    relative = tolerance.relative if options.rtol is None else options.rtol
    return Tolerance(relative, tolerance.absolute if options.atol is None else options.atol)


async def _time_prepared(options: argparse.Namespace) -> TuningResult:
    """A prepared sweep belongs to no project, so it has the default settings."""
    for name in _ONLY_FOR_A_FILE:
        if getattr(options, name):
            raise ToolError(f"`--{name}` is for a source file, and {options.file} is a folder; prepare another sweep")
    prepared = storage.load(options.file)
    prepared = replace(prepared, tolerance=_with_tolerances(prepared.tolerance, options))
    defaults = Settings().run
    async with ExecutorPool() as executors:
        gpu = await executors.gpu(options.device or defaults.device)
        return await tuning.time_prepared(gpu, prepared, options.timeout or defaults.timeout, _show_progress)


def _show_progress(result: TuningResult) -> None:
    if result.variants:
        print(tables.progress(result), file=sys.stderr, flush=True)


def _stop_on_interrupt() -> asyncio.Event:
    """After Ctrl-C, the variants that were tried are still shown."""
    stop = asyncio.Event()
    with contextlib.suppress(NotImplementedError):  # on Windows
        asyncio.get_running_loop().add_signal_handler(signal.SIGINT, stop.set)
    return stop
