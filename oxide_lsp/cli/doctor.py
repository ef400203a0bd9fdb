"""`oxide-lsp doctor`."""

import argparse
import asyncio
import json
import sys
from pathlib import Path

from oxide_lsp.cli.status import CLEAN, FOUND
from oxide_lsp.doctor.checks import examine
from oxide_lsp.doctor.report import DoctorReport, Prerequisite
from oxide_lsp.executors.pool import ExecutorPool
from oxide_lsp.features import batch
from oxide_lsp.render import doctor_report
from oxide_lsp.workspace import settings_file
from oxide_lsp.workspace.files import Files
from oxide_lsp.workspace.settings import Settings


def doctor(options: argparse.Namespace) -> int:
    """Only a missing rustc or a faulty settings file is an error. Everything else is optional."""
    folder = batch.absolute(options.folder)
    settings, problem = settings_file.settings_of(folder, Files(), Settings())
    if problem is not None:
        print(f"error: {problem.source.path}: {problem.diagnostic.message}", file=sys.stderr)

    report = asyncio.run(_examine(folder, settings))
    if options.format == "json":
        print(json.dumps(doctor_report.as_json(report)))
    else:
        print(doctor_report.as_text(report))
    has_rustc = report.statuses[Prerequisite.RUSTC].is_met
    return CLEAN if has_rustc and problem is None else FOUND


async def _examine(folder: Path, settings: Settings) -> DoctorReport:
    async with ExecutorPool() as executors:
        return await examine(executors, folder, settings)
