"""Record what cuda-gdb shows: the call stack and every local at one breakpoint of each kernel.

    python -m tests.gpu.locals prepare FOLDER         # where Rust is
    python -m tests.gpu.locals record FOLDER RESULTS  # where a GPU and cuda-gdb are

Then copy cuda_gdb_locals.json from RESULTS to tests/recorded, for `tests.debug.against_cuda_gdb`. Both debuggers get
the same build and the same arguments.
"""

import asyncio
import json
import os
import subprocess
import sys
from dataclasses import dataclass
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
        return InitialBreakpoint(self.case.file.name, line, thread)

    @property
    def gdb_command(self):
        command = self.breakpoint.gdb_command
        return f"{command} && {self.condition}" if self.condition else command


def debugged(kernel, marker, thread, condition=None, block=32, **arguments):
    return Stop(
        Case(DEBUGGED, kernel, None, given((1,), (block,), **arguments)), f"// {marker}", (thread,), (0,), condition
    )


def example(name, kernel, grid, block, **arguments):
    return Case(EXAMPLES / f"{name}.rs", kernel, None, given(grid, block, **arguments))


def random(**lengths):
    return {name: f"random:{length}:{seed}" for seed, (name, length) in enumerate(lengths.items())}


MATMUL = example("matmul", "matmul", (2, 1), (16, 16), n="20", product="zeros:400", **random(left=400, right=400))
TRANSPOSE = example("transpose", "transpose", None, None)
FILTER = json.dumps({"taps": [tap / 8 for tap in range(40)], "bias": 0.75, "stride": 2})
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
    "filters": debugged("filters", "large struct", 3, "tap == 2", filter=FILTER, out="zeros:32", **random(signal=40)),
    "polynomials": debugged("polynomials", "generic", 7, "power == 3", x="range:32", out="zeros:32"),
    "searches": debugged("searches", "search", 19, "round == 3", sorted="range:128", out="zeros:32"),
    "quantised": debugged("quantised", "edge values", 30, out="zeros:32", **random(x=128)),
    "sorted": debugged("sorted", "bitonic", 50, "stage == 3", block=64, out="zeros:64", **random(keys=64)),
    "escapes": debugged("escapes", "mandelbrot", 14, "rounds == 5", out="zeros:32"),
}


async def job_of(tools, stop):
    return await cases.actions(tools, stop.case).debug(stop.case.options, on="cpu")


async def prepare(folder):
    async with Tools() as tools:
        for name, stop in STOPS.items():
            job = await job_of(tools, stop)
            storage.save(job.launch, folder / name)


async def record(folder, results):
    """Each session leaves its transcript and its answer as it ends, so one that hangs costs only its own."""
    gdb = await cuda_gdb.probe("")
    room = asyncio.Semaphore(SESSIONS_AT_ONCE)
    results.mkdir(parents=True, exist_ok=True)

    async def ask(name, gpu):
        async with room:
            session = await kernel_session.create(gdb, gpu, storage.load(folder / name), None, folder / name, 60)
            start = ["-ex", "set breakpoint pending on", "-ex", STOPS[name].gdb_command, "-ex", "run"]
            command = [gdb.path, "-q", "-nx", "-batch", *start, "-x", GDB_SCRIPT, "--args", *session.program]
            await asyncio.to_thread(_run_gdb, command, results / f"{name}.json", results / f"{name}.txt")

    async with ExecutorPool() as executors:
        gpu = await executors.gpu(0)
        failures = await asyncio.gather(*(ask(name, gpu) for name in STOPS), return_exceptions=True)
    answers = {}
    for name, failure in zip(STOPS, failures, strict=True):
        answer = results / f"{name}.json"
        if answer.exists():
            answers[name] = json.loads(answer.read_text())
        else:
            print(f"{name}: no answer ({failure!r})")
    lines = [f"{json.dumps(name)}: {json.dumps(answer)}" for name, answer in answers.items()]
    (results / RECORDED.name).write_text("{\n" + ",\n".join(lines) + "\n}\n")


def _run_gdb(command, answer, transcript):
    with transcript.open("w") as log:
        subprocess.run(
            command,
            env=os.environ | {"ANSWER": str(answer)},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            timeout=SECONDS_FOR_A_SESSION,
            check=False,
        )


if __name__ == "__main__":
    action, *paths = sys.argv[1:]
    asyncio.run({"prepare": prepare, "record": record}[action](*(Path(path).absolute() for path in paths)))
