"""`oxide-lsp doctor`."""

import argparse
import asyncio
import json
import sys

from oxide_lsp.cli.status import CLEAN, FOUND
from oxide_lsp.engine import batch
from oxide_lsp.engine.doctor import Diagnosis, examine
from oxide_lsp.engine.tools import Tools
from oxide_lsp.workspace import settings_file
from oxide_lsp.workspace.files import Files
from oxide_lsp.workspace.settings import Settings


def doctor(options: argparse.Namespace) -> int:
    """Only a missing rustc is an error: the rest is optional."""
    folder = batch.absolute(options.folder)
    settings, problem = settings_file.settings_of(folder, Files(), Settings())
    if problem is not None:
        print(f"error: {problem.source.path}: {problem.diagnostic.message}", file=sys.stderr)

    async def work() -> Diagnosis:
        async with Tools() as tools:
            return await examine(tools, folder, settings)

    found = asyncio.run(work())
    print(json.dumps(found.as_json()) if options.format == "json" else found.as_text())
    return CLEAN if found.checks[0].ok and problem is None else FOUND
