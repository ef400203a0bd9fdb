"""Hold the emulator's debugger against cuda-gdb: the call stack and every local at one breakpoint of each kernel.

    python -m tests.gpu.locals prepare FOLDER         # where Rust is
    python -m tests.gpu.locals record FOLDER ANSWERS  # where a GPU and cuda-gdb are
    python -m tests.gpu.locals compare ANSWERS        # anywhere

Both debuggers get the same build and the same arguments. A value is compared as its leaves, such as `tile[1][2]`,
and a float by its bits. Addresses differ, so a raw pointer is compared by what it points to.
"""

import asyncio
import json
import os
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from oxide_analyzers.diagnostics import Thread
from oxide_lsp.debug import cuda_gdb, kernel_session
from oxide_lsp.debug.cuda_gdb import InitialBreakpoint
from oxide_lsp.engine.tools import Tools
from oxide_lsp.executors.pool import ExecutorPool
from oxide_lsp.launch import storage
from tests.conftest import EXAMPLES
from tests.gpu import cases
from tests.gpu.cases import CASES, Case, given

DEBUGGED = Path(__file__).with_name("debugged.rs")
GDB_SCRIPT = Path(__file__).with_name("locals_in_gdb.py")
RECORDED = Path(__file__).parents[1] / "recorded/cuda_gdb_locals.json"
SESSIONS_AT_ONCE = 4
SECONDS_FOR_A_SESSION = 45


@dataclass(frozen=True)
class Stop:
    case: Case
    text: str
    """On the line to stop at."""
    thread: tuple[int, ...]
    block: tuple[int, ...] = (0,)
    condition: str | None = None

    @property
    def breakpoint(self):
        source = self.case.file.read_text()
        line = source.count("\n", 0, source.index(self.text)) + 1
        thread = Thread(*((*ids, 0, 0)[:3] for ids in (self.block, self.thread)))
        return InitialBreakpoint(self.case.file.as_posix(), line, thread)


def debugged(kernel, marker, thread, condition=None, block=32, **arguments):
    return Stop(
        Case(DEBUGGED, kernel, None, given((1,), (block,), **arguments)), f"// {marker}", (thread,), (0,), condition
    )


def example(name, kernel, grid, block, **arguments):
    return Case(EXAMPLES / f"{name}.rs", kernel, None, given(grid, block, **arguments))


def random(**lengths):
    return {name: f"random:{length}" for name, length in lengths.items()}


MATMUL = example("matmul", "matmul", (2, 1), (16, 16), n="20", product="zeros:400", **random(left=400, right=400))
TRANSPOSE = example("transpose", "transpose", None, None)
STOPS = {
    "vector_add": Stop(CASES["vector_add"], "*cell = left", (37,), (1,)),
    "scale": Stop(CASES["scale"], "*cell = factor", (5,), (1,)),
    "stencil": Stop(CASES["stencil"], "*pixel =", (3, 2), (1, 0)),
    "matmul": Stop(MATMUL, "total += unsafe", (2, 1), (1,), "k == 2"),
    "reduction": Stop(CASES["reduction"], "total += warp", (3,), (2,), "distance == 4"),
    "scan": Stop(CASES["scan"], "*total = unsafe", (70,), (1,)),
    "transpose": Stop(TRANSPOSE, "unsafe { *output", (4, 3), (1, 0)),
    "rust_cuda": Stop(CASES["rust_cuda"], "unsafe { *totals.add", (0,), (3,)),
    "baracuda": Stop(CASES["baracuda"], "mixed[i] =", (9,), (1,)),
    "by_value": Stop(CASES["by_value_given"], "*cell = v + f64", (7,)),
    "particles": Stop(CASES["particles"], "*cell = Particle", (1,)),
    "warps": Stop(CASES["warps"], "*cell = wide", (41,)),
    "doubles": Stop(CASES["doubles"], "*cell = if negate", (11,)),
    "softmax": debugged("softmax", "softmax", 13, "column == 2", columns="4", out="zeros:32", **random(scores=32)),
    "shapes": debugged("shapes", "enums", 5, sizes="range:32", areas="zeros:32"),
    "lighting": debugged(
        "lighting", "inlined", 6, normals="random:32", light='{"x": 1, "y": -2, "z": 0.5}', out="zeros:32"
    ),
    "variances": debugged("variances", "method", 9, out="zeros:32", **random(samples=128)),
    "convolution": debugged("convolution", "closure", 10, "tap == 3", out="zeros:32", **random(signal=32)),
    "hashes": debugged("hashes", "numbers", 21, seed="0x9E3779B97F4A7C15", out="zeros:32"),
    "registers": debugged("registers", "arrays", 17, out="zeros:32", **random(a=40, b=12)),
    "divisors": debugged("divisors", "recursion", 17, out="zeros:32"),
    "collatz": debugged("collatz", "divergence", 6, block=8, out="zeros:8"),
    "layer_norm": debugged("layer_norm", "shuffles", 45, block=64, out="zeros:64", **random(x=64)),
    "shadows": debugged("shadows", "shadowing", 4, x="range:32", out="zeros:32"),
}


async def job_of(tools, stop):
    job = await cases.actions(tools, stop.case).debug(stop.case.options, on="cpu")
    return replace(job, stop=None)


async def prepare(folder):
    async with Tools() as tools:
        for name, stop in STOPS.items():
            storage.save((await job_of(tools, stop)).launch, folder / name)


async def record(folder, answers_file):
    """The answers are written as they come, so a session that hangs costs only its own."""
    gdb = await cuda_gdb.probe("")
    room = asyncio.Semaphore(SESSIONS_AT_ONCE)
    answers = {}

    async def ask(name, gpu):
        stop = STOPS[name]
        async with room:
            breakpoint = replace(stop.breakpoint, file=stop.case.file.name)
            session = await kernel_session.create(gdb, gpu, storage.load(folder / name), None, folder / name, 60)
            condition = f" && {stop.condition}" if stop.condition else ""
            start = ["-ex", "set breakpoint pending on", "-ex", breakpoint.gdb_command + condition, "-ex", "run"]
            command = [gdb.path, "-q", "-nx", "-batch", *start, "-x", GDB_SCRIPT, "--args", *session.program]
            output = folder / name / "answer.json"
            environment = os.environ | {"ANSWER": str(output)}
            log = await asyncio.to_thread(_output_of, command, environment)
        print(f"== {name}\n{log}", flush=True)
        if output.exists():
            answers[name] = json.loads(output.read_text())
            answers_file.write_text(json.dumps(answers, indent=0, sort_keys=True, ensure_ascii=False) + "\n")

    async with ExecutorPool() as executors:
        gpu = await executors.gpu(0)
        for failure in await asyncio.gather(*(ask(name, gpu) for name in STOPS), return_exceptions=True):
            if failure is not None:
                print(repr(failure))


def _output_of(command, environment):
    try:
        options = {"env": environment, "stdin": subprocess.DEVNULL, "timeout": SECONDS_FOR_A_SESSION}
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options).stdout
    except subprocess.TimeoutExpired as error:
        return f"timed out after: {error.stdout}"


if __name__ == "__main__":
    action, *paths = sys.argv[1:]
    asyncio.run({"prepare": prepare, "record": record}[action](*(Path(path).absolute() for path in paths)))
