"""How many of the mistakes in `mistakes.toml` each tool finds.

    python benchmarks/planted/measure.py emulate            with no GPU
    python benchmarks/planted/measure.py prove              the prover alone
    python benchmarks/planted/measure.py prepare FOLDER     launches for the next two, which need no Rust
    python benchmarks/planted/measure.py run FOLDER         on a GPU: whose result is not the right kernel's
    python benchmarks/planted/measure.py sanitize FOLDER    under compute-sanitizer

The right kernels go first, and must be clean. For a GPU each wait is bounded, so that a deadlock traps.
"""

import asyncio
import json
import re
import sys
import tempfile
import tomllib
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from oxide_lsp.engine import proving
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.engine.tools import Tools
from oxide_lsp.features import batch
from oxide_lsp.features.actions import Actions
from oxide_lsp.launch import storage
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.render import run_json

HERE = Path(__file__).parent
EXAMPLES = HERE.parent.parent / "examples/tensor_cores"
RIGHT = "right"
PROCESSES = 8
SECONDS = 20
SLABS = {"type": "bf16", "box": "64x32", "swizzle": "64"}
LAUNCHES = {
    "mma_matmul": ((3, 2), 128, {"n": 192, "k": 256, "left": "random:32768", "right": "random:49152"}),
    "double_buffer": ((8, 1), 128, {"tiles": 6, "input": "range:6144", "sums": "zeros:1024"}),
    "ring": ((8, 1), 64, {"tiles": 8, "input": "random:4096", "sums": "zeros:256"}),
    "tma_stream": (
        (4, 1),
        256,
        {
            "tiles": 6,
            "input": {"data": "random:32x192", "box": "8x32"},
            "output": {"data": "zeros:32x192", "box": "8x32"},
        },
    ),
    "wgmma_matmul": (
        (2, 2),
        160,
        {
            "k": 264,
            "left": {"data": "random:100x264", **SLABS},
            "right": {"data": "random:120x264", **SLABS},
            "product": {"data": "zeros:100x120", "box": "64x64"},
        },
    ),
    "neighbours": ((8, 1), 64, {"input": "range:512", "sums": "zeros:512"}),
}
"""The grid, the block and the arguments of each kernel."""
ENDLESS_WAIT = re.compile(r"while (!unsafe \{ mbarrier_try_wait_parity\(.*\) \}) \{\}")
# It traps after 60 ms. A long gap between two tries counts as one, since another process may have had the GPU.
BOUNDED_WAIT = r"""use cuda_device::debug::{globaltimer, trap}; let (mut waited, mut last) = (0, globaltimer());
    while \1 {
        let now = globaltimer();
        waited += (now - last).min(1_000_000);
        last = now;
        if waited > 60_000_000 { trap(); }
    }"""


@dataclass(frozen=True)
class Variant:
    kernel: str
    mistake: str
    kind: str
    edits: list[list[str]]

    @property
    def name(self) -> str:
        return f"{self.kernel}.{self.mistake}"

    @property
    def options(self) -> LaunchOptions:
        grid, threads, arguments = LAUNCHES[self.kernel]
        return LaunchOptions((*grid, 1), (threads, 1, 1), None, arguments)

    def source(self) -> str:
        file = HERE / f"{self.kernel}.rs"
        text = (file if file.exists() else EXAMPLES / file.name).read_text()
        for old, new in self.edits:
            assert text.count(old) == 1, (self.name, old)
            text = text.replace(old, new)
        return text


def variants() -> Iterator[Variant]:
    mistakes = tomllib.loads((HERE / "mistakes.toml").read_text())
    for kernel in mistakes:
        yield Variant(kernel, RIGHT, RIGHT, [])
    for kernel, of_kernel in mistakes.items():
        for mistake, fields in of_kernel.items():
            yield Variant(kernel, mistake, **fields)


async def compiled(tools: Tools, is_bounded: bool) -> AsyncIterator[tuple[Variant, Snapshot, Actions]]:
    with tempfile.TemporaryDirectory() as folder:
        for variant in variants():
            file = Path(folder).resolve() / f"{variant.kernel}.rs"
            file.write_text(ENDLESS_WAIT.sub(BOUNDED_WAIT, variant.source()) if is_bounded else variant.source())
            snapshot = batch.snapshot_of(file)
            snapshot = replace(snapshot, compilation=await tools.compile(snapshot))
            yield variant, snapshot, Actions(tools, snapshot, file.as_posix(), None)


def described(findings: list[dict[str, Any]]) -> list[str]:
    return [
        f"{finding['severity']}[{finding['code']}] line {finding['line']}: {finding['message']}" for finding in findings
    ]


async def emulate() -> dict[str, list[str]]:
    found = {}
    async with Tools() as tools:
        async for variant, _, actions in compiled(tools, is_bounded=False):
            result = await actions.run(variant.options, lambda _: None, on="cpu")
            found[variant.name] = described(run_json.as_json(result)["findings"])
    return found


async def prove() -> dict[str, list[str]]:
    """Only races and barriers count, since most of these kernels have no host code to give their lengths."""
    found = {}
    async with Tools() as tools:
        async for variant, snapshot, _ in compiled(tools, is_bounded=False):
            options = LaunchOptions(variant.options.grid, variant.options.block)
            (proof,) = await proving.prove(tools, snapshot, snapshot.analysis.kernels[0], options=options)
            statuses = {str(name): verdict.status for name, verdict in proof.verdicts.items() if name != "bounds"}
            print(variant.name, statuses)
            found[variant.name] = [name for name, status in statuses.items() if status == "violated"]
    return found


async def prepare(folder: Path) -> None:
    async with Tools() as tools:
        async for variant, _, actions in compiled(tools, is_bounded=True):
            storage.save(await actions.preparer.prepare(variant.options), folder / variant.name)


async def launch(folder: Path, *flags: str | Path) -> dict[str, Any]:
    """Each in a process of its own, which ends a launch that takes too long."""
    command = [sys.executable, "-m", "oxide_lsp", "launch", folder, "--format", "json", "--timeout", str(SECONDS)]
    process = await asyncio.create_subprocess_exec(*command, *flags, stdout=asyncio.subprocess.PIPE)
    printed, _ = await process.communicate()
    return dict(json.loads(printed))


async def for_each(judge: Callable[[Variant], Awaitable[list[str]]]) -> dict[str, list[str]]:
    slots = asyncio.Semaphore(PROCESSES)

    async def judged(variant: Variant) -> tuple[str, list[str]]:
        async with slots:
            return variant.name, await judge(variant)

    return dict(await asyncio.gather(*map(judged, variants())))


async def run(folder: Path) -> dict[str, list[str]]:
    async def failures(variant: Variant) -> list[str]:
        result = await launch(folder / variant.name, "--on", "gpu", "--out", outputs / variant.name)
        return [] if result["complete"] else described(result["findings"])

    with tempfile.TemporaryDirectory() as scratch:
        outputs = Path(scratch)
        found = await for_each(failures)
        for variant in variants():
            for right in (outputs / f"{variant.kernel}.{RIGHT}").glob("*.npy"):
                own = outputs / variant.name / right.name
                if own.exists() and not np.array_equal(np.load(own), np.load(right)):
                    found[variant.name].append(f"`{right.stem}` is wrong")
    return found


async def sanitize(folder: Path) -> dict[str, list[str]]:
    async def reports(variant: Variant) -> list[str]:
        """The trap of a bounded wait is our own doing, so it is no finding of the sanitizer's."""
        result = await launch(folder / variant.name, "--sanitize")
        return [line for line in described(result["findings"]) if "trap" not in line.lower()]

    return await for_each(reports)


def report(found: dict[str, list[str]]) -> None:
    planted, caught = Counter[str](), Counter[str]()
    for variant in variants():
        planted[variant.kind] += 1
        caught[variant.kind] += bool(found[variant.name])
        print(variant.name, *(found[variant.name][:3] or ["nothing"]), sep="\n    ")
    for kind, count in planted.items():
        print(f"{kind:24} {caught[kind]:3} of {count}")
    print(f"{'all mistakes':24} {caught.total() - caught[RIGHT]:3} of {planted.total() - planted[RIGHT]}")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["emulate"]:
            report(asyncio.run(emulate()))
        case ["prove"]:
            report(asyncio.run(prove()))
        case ["prepare", folder]:
            asyncio.run(prepare(Path(folder)))
        case ["run", folder]:
            report(asyncio.run(run(Path(folder))))
        case ["sanitize", folder]:
            report(asyncio.run(sanitize(Path(folder))))
        case _:
            sys.exit(__doc__)
