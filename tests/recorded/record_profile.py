"""Records Nsight Compute: `python -m tests.recorded.record_profile PREPARED tests/recorded/ncu.json`.

PREPARED is the folder from `oxide-lsp run tests/gpu/conflicts.rs --arg n=1024 --prepare PREPARED`.
"""

import asyncio
import json
import re
import sys
import tempfile
from pathlib import Path
from unittest import mock

from oxide_analyzers.text import Source
from oxide_lsp.executors.pool import ExecutorPool
from oxide_lsp.executors.profiler import Profiler
from oxide_lsp.launch import storage
from oxide_lsp.workers import process
from tests.conftest import ROOT


async def record(prepared):
    launch = storage.load(prepared)
    (path,) = {stack[0][0] for stack in launch.description.origins if stack}
    sources = {path: Source(path, (ROOT / "tests/gpu/conflicts.rs").read_bytes())}
    pages = {}
    run = process.run

    async def recording_run(command, **options):
        finished = await run(command, **options)
        if "--page" in command:
            pages[command[command.index("--page") + 1]] = re.sub(r'/[^"]*/oxide-lsp-\w+', "/scratch", finished.stdout)
        return finished

    async with ExecutorPool() as executors:
        gpu = await executors.gpu(0)
        with tempfile.TemporaryDirectory() as folder, mock.patch.object(process, "run", recording_run):
            await Profiler(gpu).profile(launch, sources, Path(folder, "report.ncu-rep"), 60)
    return {"device": gpu.device.name, "pages": pages}


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(json.dumps(asyncio.run(record(Path(sys.argv[1]))), indent=1) + "\n")
