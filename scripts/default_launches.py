"""Do default launches accuse correct kernels? `python scripts/default_launches.py FOLDER...`

Each kernel that runs clean on the emulator with the geometry and sizes of a launch in its host code is run again, as if
there were no host code. Clean means that the run ends, and that neither the emulator nor a rule reports an error.
"""

import asyncio
import sys
from collections import Counter
from pathlib import Path

from oxide_analyzers.flow.trace import Launch
from oxide_analyzers.model.kernels import Kernel
from oxide_lsp.compile.result import Entry
from oxide_lsp.engine.preparing import Preparer
from oxide_lsp.engine.service import Service
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.engine.tools import Tools
from oxide_lsp.errors import ToolError
from oxide_lsp.executors.result import RunResult
from oxide_lsp.features import batch
from oxide_lsp.launch.assumptions import AssumedGeometry, GeometrySource
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.render import run_text

TIMEOUT = 10.0


class WithoutHostCode(Preparer):
    def launches(self, entry: Entry) -> list[Launch]:
        return []


async def default_run(tools: Tools, preparer: Preparer) -> RunResult:
    executor = tools.executors.cpu
    launch = await preparer.prepare(LaunchOptions(), executor.requirements)
    return RunResult(executor.name, launch, await executor.run(launch, TIMEOUT))


async def judge(tools: Tools, snapshot: Snapshot, kernel: Kernel) -> str:
    """The row that a kernel is counted in. Prints why it is accused."""
    label = snapshot.label(kernel)
    try:
        with_host = await default_run(tools, Preparer(tools, snapshot, kernel, label))
    except ToolError:
        return "cannot be emulated"
    if AssumedGeometry(GeometrySource.HOST_LAUNCH) not in with_host.launch.description.assumptions:
        return "has no launch that is known and small enough"
    if with_host.has_errors:
        return "fails under its own launch, with default data"
    try:
        alone = await default_run(tools, WithoutHostCode(tools, snapshot, kernel, label))
    except ToolError as error:
        print(f"{kernel.name_span.path}: {label}: {error}", flush=True)
        return "accused"
    if alone.has_errors:
        description = alone.launch.description
        launch = f"{description.grid} {description.block} {description.arguments}"
        print(f"{kernel.name_span.path}: {label}: {launch}: {run_text.first_error(alone)}", flush=True)
        return "accused"
    return "clean"


async def main(folders: list[Path]) -> None:
    files = [file for folder in folders for file in batch.rust_files(folder)]
    counts: Counter[str] = Counter()
    async with Service() as service:
        async for analysed, covered in batch.projects_of(service, files, {"compile": {"arch": "sm_90a"}}):
            snapshot = await service.compiled(analysed)
            for kernel in snapshot.analysis.kernels:
                if kernel.name_span.path in covered:
                    counts[await judge(service.tools, snapshot, kernel)] += 1
    for row, kernels in counts.most_common():
        print(f"{kernels:5} {row}")


if __name__ == "__main__":
    asyncio.run(main([batch.absolute(Path(folder)) for folder in sys.argv[1:]]))
