"""`oxide-lsp ptx`."""

import argparse
import asyncio
import sys

from oxide_lsp.cli import loading
from oxide_lsp.cli.main import CLEAN, FAILED, FOUND
from oxide_lsp.engine import documents
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.engine.tools import Tools
from oxide_lsp.errors import ToolError


def ptx(options: argparse.Namespace) -> int:
    snapshot, path = loading.load(options.file, options)
    return asyncio.run(_ptx(snapshot, path, options))


async def _ptx(snapshot: Snapshot, path: str, options: argparse.Namespace) -> int:
    settings = snapshot.project.settings.compile
    async with Tools() as tools:
        await loading.build(tools, snapshot, options.arch)
        if snapshot.built is None:
            snapshot.compilation = await tools.compile(snapshot, options.arch)
    result, has_errors = snapshot.built or snapshot.compilation, loading.show_errors(snapshot)
    assert result is not None
    if result.trouble:
        raise ToolError(result.trouble)
    kernels = snapshot.kernels_in(path) or snapshot.analysis.kernels
    if has_errors and not kernels:
        return FOUND
    kernels = kernels if kernels and not options.kernel else [snapshot.kernel(path, options.kernel)]
    entries = [entry for kernel in kernels for entry in snapshot.entries(kernel)]
    entries = [entry for entry in entries if entry.signature.entry == options.kernel] or entries
    if options.sass:
        rows = [row for entry in entries for row in await documents.sass_rows(entry, settings.timeout)]
    else:
        rows = documents.ptx_rows(entries)
    print(documents.of(documents.heading(entries), rows, snapshot.project if options.source else None).text, end="")
    failed = [kernel for kernel in kernels if kernel.key in result.failures]
    for kernel in failed:
        print(f"error: `{kernel.name}` has no PTX: {result.failures[kernel.key]}", file=sys.stderr)
    return (FOUND if has_errors else FAILED) if failed else CLEAN
