"""`oxide-lsp ptx`."""

import argparse
import asyncio
import sys

from oxide_lsp.cli import loading
from oxide_lsp.cli.status import CLEAN, FAILED, FOUND
from oxide_lsp.compile.result import Entry
from oxide_lsp.engine import documents, instances
from oxide_lsp.engine.service import Service
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.errors import ToolError


def ptx(options: argparse.Namespace) -> int:
    return asyncio.run(_ptx(options))


async def _ptx(options: argparse.Namespace) -> int:
    snapshot, path = await _compiled(options)
    result = snapshot.built or snapshot.compilation
    assert result is not None
    has_errors = loading.show_errors(snapshot)
    if result.trouble:
        raise ToolError(result.trouble)
    kernels = snapshot.kernels_in(path) or snapshot.analysis.kernels
    if has_errors and not kernels:
        return FOUND
    if options.kernel or not kernels:
        kernels = [snapshot.kernel(path, options.kernel)]
    failed = [kernel for kernel in kernels if kernel.key in result.failures]
    entries = [entry for kernel in kernels for entry in snapshot.entries(kernel)]
    if instances.entry_name(kernels[0], options.kernel) is not None and not (has_errors and not entries):
        entries = instances.required(kernels[0], result, options.kernel)
        failed = []
    print(await _document(snapshot, entries, options), end="")
    for kernel in failed:
        print(f"error: `{kernel.name}` has no PTX: {result.failures[kernel.key]}", file=sys.stderr)
    if not failed:
        return CLEAN
    return FOUND if has_errors else FAILED


async def _compiled(options: argparse.Namespace) -> tuple[Snapshot, str]:
    """Only the preview can make an instance that no launch has."""
    async with Service() as service:
        snapshot, path = await loading.load(service, options.file, options)
        if options.kernel is None or instances.split(options.kernel)[1] is None or options.compiler == "cargo-oxide":
            snapshot = await loading.built(service.tools, snapshot, options.arch)
        if snapshot.built is None:
            snapshot = await loading.previewed(service, snapshot, path, options.kernel, options.arch)
    return snapshot, path


async def _document(snapshot: Snapshot, entries: list[Entry], options: argparse.Namespace) -> str:
    if options.sass:
        timeout = snapshot.project.settings.compile.timeout
        rows = [row for entry in entries for row in await documents.sass_rows(entry, timeout)]
    else:
        rows = documents.ptx_rows(entries)
    return documents.of(documents.heading(entries), rows, snapshot.project if options.source else None).text
