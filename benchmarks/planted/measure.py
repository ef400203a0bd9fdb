"""How many of the mistakes in `mistakes.toml` each tool finds.

    python benchmarks/planted/measure.py emulate            with no GPU
    python benchmarks/planted/measure.py prove              the prover alone
    python benchmarks/planted/measure.py prepare FOLDER     launches for the next two, which need no Rust
    python benchmarks/planted/measure.py run FOLDER         on a GPU: whose result is not the right kernel's
    python benchmarks/planted/measure.py sanitize FOLDER    under compute-sanitizer

Names at the end, such as `ring` or `ring.one-lane-releases`, choose only those. The right kernels must be clean.
For a GPU each wait is bounded, so that a deadlock traps.
"""

import asyncio
import re
import sys
import tempfile
import tomllib
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from oxide_lsp.engine import proving
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.engine.tools import Tools
from oxide_lsp.errors import ToolError
from oxide_lsp.executors.findings import RunFinding, SanitizerTimeout, SanitizerTrap
from oxide_lsp.executors.pool import ExecutorPool
from oxide_lsp.executors.sanitizer import SanitizerExecutor
from oxide_lsp.features import batch
from oxide_lsp.features.actions import Actions
from oxide_lsp.launch import storage
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.launch.prepared import PreparedLaunch
from oxide_lsp.render.run_findings import describe_finding

HERE = Path(__file__).parent
EXAMPLES = HERE.parent.parent / "examples/tensor_cores"
RIGHT = "right"
SECONDS = 15
SANITIZER_SECONDS = 40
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
# It traps after 150 ms. A long gap between two tries counts as one, since another process may have had the GPU.
BOUNDED_WAIT = r"""use cuda_device::debug::{globaltimer, trap}; let (mut waited, mut last) = (0, globaltimer());
    while \1 {
        let now = globaltimer();
        waited += (now - last).min(1_000_000);
        last = now;
        if waited > 150_000_000 { trap(); }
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


Findings = AsyncIterator[tuple[Variant, list[str]]]


def variants(names: Sequence[str] = ()) -> list[Variant]:
    """Those with these names or of these kernels, or else all. Each right kernel comes before its mistakes."""
    every = []
    for kernel, mistakes in tomllib.loads((HERE / "mistakes.toml").read_text()).items():
        every.append(Variant(kernel, RIGHT, RIGHT, []))
        every += [Variant(kernel, mistake, **fields) for mistake, fields in mistakes.items()]
    return [variant for variant in every if not names or variant.name in names or variant.kernel in names]


async def compiled(
    tools: Tools, chosen: Sequence[Variant], is_bounded: bool
) -> AsyncIterator[tuple[Variant, Snapshot, Actions]]:
    with tempfile.TemporaryDirectory() as folder:
        for variant in chosen:
            file = Path(folder).resolve() / f"{variant.kernel}.rs"
            file.write_text(ENDLESS_WAIT.sub(BOUNDED_WAIT, variant.source()) if is_bounded else variant.source())
            snapshot = batch.snapshot_of(file)
            snapshot = replace(snapshot, compilation=await tools.compile(snapshot))
            yield variant, snapshot, Actions(tools, snapshot, file.as_posix(), None)


def described(findings: Iterable[RunFinding], launch: PreparedLaunch) -> list[str]:
    grid, block = launch.description.grid, launch.description.block
    return [f"[{finding.code}] {describe_finding(finding, grid, block)}" for finding in findings]


async def emulate(chosen: Sequence[Variant]) -> Findings:
    async with Tools() as tools, ExecutorPool() as executors:
        async for variant, _, actions in compiled(tools, chosen, is_bounded=False):
            launch = await actions.preparer.prepare(variant.options)
            outcome = await executors.cpu.run(launch, SECONDS)
            yield variant, described(outcome.findings, launch)


async def prove(chosen: Sequence[Variant]) -> Findings:
    """Only races and barriers count, since most of these kernels have no host code to give their lengths."""
    async with Tools() as tools:
        async for variant, snapshot, _ in compiled(tools, chosen, is_bounded=False):
            options = LaunchOptions(variant.options.grid, variant.options.block)
            (proof,) = await proving.prove(tools, snapshot, snapshot.analysis.kernels[0], options=options)
            statuses = {str(name): verdict.status for name, verdict in proof.verdicts.items() if name != "bounds"}
            print(variant.name, statuses)
            yield variant, [name for name, status in statuses.items() if status == "violated"]


async def prepare(folder: Path) -> None:
    async with Tools() as tools:
        async for variant, _, actions in compiled(tools, variants(), is_bounded=True):
            storage.save(await actions.preparer.prepare(variant.options), folder / variant.name)


async def run(folder: Path, chosen: Sequence[Variant]) -> Findings:
    """A launch that takes too long is ended with its worker process."""
    right_outputs = {}
    async with ExecutorPool() as executors:
        gpu = await executors.gpu(0)
        for variant in chosen:
            launch = storage.load(folder / variant.name)
            outcome = await gpu.run(launch, SECONDS)
            if not outcome.is_complete:
                yield variant, described(outcome.findings, launch)
                continue
            if variant.mistake == RIGHT:
                right_outputs[variant.kernel] = outcome.outputs
            right = right_outputs[variant.kernel]
            wrong_names = [name for name in right if not np.array_equal(outcome.outputs.get(name), right[name])]
            yield variant, [f"`{name}` is wrong" for name in wrong_names]


async def sanitize(folder: Path, chosen: Sequence[Variant]) -> Findings:
    """The trap of a bounded wait is our own doing, and a timeout names no fault, so neither counts as found."""
    async with ExecutorPool() as executors:
        sanitizer = SanitizerExecutor(await executors.gpu(0))
        for variant in chosen:
            launch = storage.load(folder / variant.name)
            if variant.kernel == "mma_matmul":  # its blocks are alike, and racecheck takes long over each hazard
                launch = replace(launch, description=replace(launch.description, grid=(1, 1, 1)))
            try:
                findings = (await sanitizer.run(launch, SANITIZER_SECONDS)).findings
            except ToolError as error:
                print(variant.name, error)
                findings = ()
            endings = [finding for finding in findings if isinstance(finding, SanitizerTrap | SanitizerTimeout)]
            for line in described(endings, launch):
                print(variant.name, line)
            yield variant, described([finding for finding in findings if finding not in endings], launch)


async def report(results: Findings) -> None:
    planted = Counter[str]()
    caught = Counter[str]()
    async for variant, findings in results:
        planted[variant.kind] += 1
        caught[variant.kind] += bool(findings)
        print(variant.name, *(findings[:3] or ["nothing"]), sep="\n    ", flush=True)
    for kind, count in planted.items():
        print(f"{kind:24} {caught[kind]:3} of {count}")
    print(f"{'all mistakes':24} {caught.total() - caught[RIGHT]:3} of {planted.total() - planted[RIGHT]}")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["emulate", *names]:
            asyncio.run(report(emulate(variants(names))))
        case ["prove", *names]:
            asyncio.run(report(prove(variants(names))))
        case ["prepare", folder]:
            asyncio.run(prepare(Path(folder)))
        case ["run", folder, *names]:
            asyncio.run(report(run(Path(folder), variants(names))))
        case ["sanitize", folder, *names]:
            asyncio.run(report(sanitize(Path(folder), variants(names))))
        case _:
            sys.exit(__doc__)
