"""`oxide-lsp ptx`."""

import argparse
import asyncio
import sys
from dataclasses import replace

from oxide_analyzers.model.kernels import Kernel
from oxide_lsp.cli import loading
from oxide_lsp.cli.status import CLEAN, FAILED, FOUND
from oxide_lsp.compile.result import Entry
from oxide_lsp.engine import instances
from oxide_lsp.engine.service import Service
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.errors import ToolError
from oxide_lsp.render import documents


def ptx(options: argparse.Namespace) -> int:
    return asyncio.run(_ptx(options))


async def _ptx(options: argparse.Namespace) -> int:
    snapshot, path = await _compiled(options)
    compilation = snapshot.compilation or snapshot.built
    assert compilation is not None
    has_errors = loading.show_errors(snapshot)
    if compilation.trouble:
        raise ToolError(compilation.trouble)
    if has_errors and not snapshot.analysis.kernels:
        return FOUND
    kernels = _asked_kernels(snapshot, path, options.kernel)
    entries = [entry for kernel in kernels for entry in snapshot.entries(kernel)]
    failed = [kernel for kernel in kernels if kernel.key in compilation.failures and not _is_built(snapshot, kernel)]
    is_one_instance = instances.entry_name(kernels[0], options.kernel) is not None
    if is_one_instance and (entries or not has_errors):
        entries = instances.selected(kernels[0], entries, options.kernel)
        entries = entries or instances.required(kernels[0], compilation, options.kernel)
        failed = []
    print(await _document(snapshot, entries, options), end="")
    for kernel in failed:
        print(f"error: `{kernel.name}` has no PTX: {compilation.failures[kernel.key]}", file=sys.stderr)
    if not failed:
        return CLEAN
    return FOUND if has_errors else FAILED


def _asked_kernels(snapshot: Snapshot, path: str, name: str | None) -> list[Kernel]:
    kernels = snapshot.kernels_in(path) or snapshot.analysis.kernels
    return kernels if kernels and not name else [snapshot.kernel(path, name)]


def _is_built(snapshot: Snapshot, kernel: Kernel) -> bool:
    return snapshot.built is not None and kernel.key in snapshot.built.entries


async def _compiled(options: argparse.Namespace) -> tuple[Snapshot, str]:
    async with Service() as service:
        snapshot, path = await loading.load(service, options.file, options)
        # Only the preview can make an instance that no launch has.
        if options.kernel is None or instances.split(options.kernel)[1] is None or options.compiler == "cargo-oxide":
            snapshot = await loading.built(service.tools, snapshot, options.arch)
        if _needs_preview(snapshot, path, options):
            previewed = await loading.previewed(service, snapshot, path, options.kernel, options.arch)
            snapshot = replace(previewed, built=snapshot.built)
    return snapshot, path


def _needs_preview(snapshot: Snapshot, path: str, options: argparse.Namespace) -> bool:
    """As in an editor, it stands in for each kernel that a build without errors lacks."""
    if snapshot.built is None:
        return True
    if snapshot.built.diagnostics or options.compiler == "cargo-oxide":
        return False
    return not all(_is_built(snapshot, kernel) for kernel in _asked_kernels(snapshot, path, options.kernel))


async def _document(snapshot: Snapshot, entries: list[Entry], options: argparse.Namespace) -> str:
    if options.sass:
        timeout = snapshot.project.settings.compile.timeout
        rows = [row for entry in entries for row in await documents.sass_rows(entry, timeout)]
    else:
        rows = documents.ptx_rows(entries)
    return documents.of(documents.heading(entries), rows, snapshot.project if options.source else None).text
