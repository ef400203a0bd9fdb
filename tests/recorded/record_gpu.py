"""Records a GPU's tools: `python -m tests.recorded.record_gpu PREPARED tests/recorded/gpu.json`.

PREPARED is a folder from `python -m tests.gpu.cases`.
"""

import asyncio
import base64
import ctypes
import json
import subprocess
import sys
import tempfile
import zlib
from dataclasses import replace
from pathlib import Path
from unittest import mock

from oxide_analyzers.ptx import listing
from oxide_lsp.debug import cuda_gdb, kernel_session
from oxide_lsp.engine.tools import Tools
from oxide_lsp.executors import driver, gpu_worker, sanitizer_xml, store_marking
from oxide_lsp.executors.pool import ExecutorPool
from oxide_lsp.executors.sanitizer import SanitizerExecutor
from oxide_lsp.features.actions import first_line
from oxide_lsp.launch import packing, storage
from tests.conftest import ROOT
from tests.gpu import cases, dap


def nvidia_smi():
    questions = ["--query-gpu=compute_cap --format=csv,noheader", "--version"]
    return {asked: subprocess.check_output(["nvidia-smi", *asked.split()], text=True) for asked in questions}


class RecordingDriver:
    """Passes each call on, and keeps the answers that hold anything but a handle."""

    def __init__(self, real):
        self._real = real
        self.answers = {"attributes": {}, "milliseconds": [], "downloads": []}

    def __getattr__(self, name):
        function = getattr(self._real, name)
        if not name.startswith("cu"):
            return function

        def call(*arguments):
            returned = function(*arguments)
            self._keep(name, arguments, returned[-1])
            return returned

        return call

    def _keep(self, name, arguments, result):
        if name == "cuDeviceGetName":
            self.answers["name"] = result.partition(b"\0")[0].decode()
        elif name == "cuDriverGetVersion":
            self.answers["version"] = result
        elif name == "cuDeviceGetAttribute":
            self.answers["attributes"][arguments[0].name] = result
        elif name == "cuEventElapsedTime":
            self.answers["milliseconds"].append(result)
        elif name == "cuMemcpyDtoH":
            data = ctypes.string_at(arguments[0], arguments[2])
            self.answers["downloads"].append(base64.b64encode(zlib.compress(data)).decode())


def driver_answers(launch):
    marked = store_marking.with_marks(launch.ptx, packing.module_of(launch.ptx))
    recording = RecordingDriver(driver.bindings())
    with mock.patch.object(driver, "bindings", lambda: recording):
        gpu_worker.run_and_measure(launch, 0, gpu_worker.MarkedImage(marked.ptx.encode(), marked.grain))
    return recording.answers


async def sanitizer_reports(gpu, launch):
    with mock.patch.object(sanitizer_xml, "parse", wraps=sanitizer_xml.parse) as parse:
        await SanitizerExecutor(gpu).run(launch, 60)
    reports = {str(call.args[0]): call.args[1].decode() for call in parse.call_args_list}
    description = launch.description
    opcodes = [line.split()[0] if line.strip() else "-" for line in launch.ptx.splitlines()]
    return {"grid": description.grid, "block": description.block, "opcodes": " ".join(opcodes), "reports": reports}


class RecordingClient(dap.Client):
    """`exchanges` has each request, with all that was read before the next."""

    def __init__(self, adapter):
        super().__init__(adapter)
        self.exchanges = []

    def send(self, command, **arguments):
        number = super().send(command, **arguments)
        self.exchanges.append({"seq": number, "command": command, "arguments": arguments, "messages": []})
        return number

    async def read(self):
        message = await super().read()
        self.exchanges[-1]["messages"].append(message)
        return message

    async def look_around(self):
        """What an editor asks at a stop. Returns the name of the thread."""
        await self.event("stopped")
        (thread,) = (await self.ask("threads"))["threads"]
        await self.locals(await self.top(thread["id"]))
        return thread["name"]


async def debugger_exchanges(gpu, launch, scratch):
    """It stops, switches to thread 5, and is refused a thread that does not exist."""
    actions = cases.actions(Tools(), cases.CASES["reduction"])
    source = str(cases.CASES["reduction"].file)
    (compiled_at,) = (path for path in listing.files(launch.ptx).values() if path.endswith("/reduction.rs"))
    launch = replace(launch, ptx=launch.ptx.replace(compiled_at, source))
    stop = cuda_gdb.InitialBreakpoint(source, first_line(actions.snapshot, actions.kernel) + 1)
    session = await kernel_session.create(await cuda_gdb.probe(""), gpu, launch, stop, scratch, 60)
    async with dap.connected(session.adapter_command(), RecordingClient) as client:
        await client.start(session.launch_configuration(), {})
        block = (await client.look_around()).partition(", thread")[0]
        await client.ask("evaluate", expression=f"cuda {block} thread (5,0,0)", context="repl")
        await client.look_around()
        refused = client.send("evaluate", expression=f"cuda {block} thread (999,0,0)", context="repl")
        await client.take(request_seq=refused)
    text = json.dumps(client.exchanges).replace(source, "SOURCE").replace(sys.executable, "python")
    return without_own_paths(json.loads(text.replace(str(Path(source).parent), "FOLDER")))


def without_own_paths(exchanges):
    """The events that list loaded libraries are dropped, and the paths of the checkout and of scratch files renamed."""
    for exchange in exchanges:
        exchange["messages"] = [message for message in exchange["messages"] if message.get("event") != "module"]
    text = json.dumps(exchanges).replace(str(ROOT), "CHECKOUT").replace(tempfile.gettempdir() + "/", "TEMPORARY/")
    return json.loads(text)


async def main(prepared, file):
    recording = {"nvidia-smi": nvidia_smi(), "driver": driver_answers(storage.load(prepared / "reduction"))}
    async with ExecutorPool() as executors:
        gpu = await executors.gpu(0)
        recording["compute-sanitizer"] = await sanitizer_reports(gpu, storage.load(prepared / "overrun"))
        file.write_text(json.dumps(recording, indent=1) + "\n")
        with tempfile.TemporaryDirectory() as scratch:
            launch = storage.load(prepared / "debug_reduction")
            recording["cuda-gdb"] = await debugger_exchanges(gpu, launch, Path(scratch))
    file.write_text(json.dumps(recording, indent=1) + "\n")


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), Path(sys.argv[2])))
