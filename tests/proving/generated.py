"""Small random kernels, judged by the prover and by emulating every launch that their preconditions allow.

`python -m tests.proving.generated FIRST LAST [pipelines|rings]` tries more seeds than the tests do.
"""

import asyncio
import itertools
import random
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from oxide_analyzers import emulator
from oxide_analyzers.prover.precondition_parser import parse_precondition
from oxide_analyzers.prover.problem import KernelInterface, LaunchSet
from oxide_analyzers.prover.verdicts import Proved, Undecided, Violated
from oxide_lsp.engine.tools import Tools
from oxide_lsp.features import batch
from oxide_lsp.launch import packing
from oxide_lsp.proving.kernel_inputs import inputs_of
from oxide_lsp.proving.worker import ProofRequest
from oxide_lsp.render.proofs import message
from tests.proving.generated_pipelines import PipelineWriter
from tests.proving.generated_rings import RingWriter
from tests.proving.sources import FINDING_TYPES

KERNELS = 30
LENGTH = 2048
MAX_BLOCKS = 2
SECONDS = 10
PRECONDITION = f"grid.x <= {MAX_BLOCKS} && flags.len() == 2 && out.len() == {LENGTH}"
TEMPLATE = """
#[kernel]
pub fn {name}(n: u32, flags: &[u8], mut out: DisjointSlice<u32>) {{
    static mut TILE: SharedArray<u32, {tile}, 16> = SharedArray::UNINIT;
    let (t, b) = (thread::threadIdx_x() as usize, thread::blockIdx_x() as usize);
    let (n, i, all) = (n as usize, b * {block} + t, thread::gridDim_x() as usize * {block});
    let (tile, out, mut v) = (&raw mut TILE as *mut u32, out.as_mut_ptr(), (i * 7 + 1) as u32);
    unsafe {{
        {body}
    }}
}}
"""


class RandomKernelWriter:
    """Most choices are the safe ones, so that a kernel has about as much chance of being right as wrong."""

    max_n = 4

    def __init__(self, rng):
        self.rng = rng
        self.block = rng.choice([2, 4, 8, 8, 64])

    def parts(self):
        """The statements of a kernel, and how many words its tile has."""
        return self.body(2, [], True), self.block + self.rng.choice([0, 8])

    def pick(self, safe, risky):
        return self.rng.choice(risky if self.rng.random() < 0.35 else safe)

    def body(self, depth, counters, is_uniform):
        """`depth` is how many branches and loops may still be nested. `is_uniform` says that all threads get here."""
        count = self.rng.randint(1 + depth // 2, 2 + depth // 2)
        return " ".join(self.statement(depth, counters, is_uniform) for _ in range(count))

    def statement(self, depth, counters, is_uniform):
        kinds = ["write", "write", "read", "read", "atomic", "barrier", "barrier", "warp"] + ["if", "loop"] * 2 * depth
        kind = self.rng.choice(kinds)
        buffer = self.rng.choice(["tile", "tile", "out"])
        address = f"{buffer}.add({self.index(buffer, counters)})"
        barrier = self.pick([" thread::sync_threads();" if is_uniform else ""], [""])
        if kind == "write":
            return f"*{address} = {self.pick(['v'], ['5'])};{barrier}"
        if kind == "read":
            return f"v = v.wrapping_mul(3).wrapping_add(*{address});{barrier}"
        if kind == "atomic":
            atomic = f"atomic::DeviceAtomicU32::from_ptr({address})"
            return f"{atomic}.fetch_add(v, atomic::AtomicOrdering::Relaxed);{barrier}"
        if kind == "barrier":
            return self.pick([barrier], ["thread::sync_threads();"])
        if kind == "warp":
            return "warp::sync_mask(u32::MAX);" if is_uniform else ""
        if kind == "if":
            return self.branch(depth, counters, is_uniform) + barrier
        return self.loop(depth, counters, is_uniform) + barrier

    def index(self, buffer, counters):
        k = self.rng.choice([*counters, "n"])
        if buffer == "tile":
            safe = ["t", "t", f"{self.block - 1} - t", "t ^ 1", f"(t + {k}) % {self.block}"]
            return self.pick(safe, ["t + 1", "t / 2", "t * 2", f"t + {k}", f"t * {k}", "0", "t.wrapping_sub(1)"])
        safe = ["i", "i", "i", f"i + {k} * all"]
        risky = ["t", "b", "i + 1", "i / 2", f"i * {k}", f"i * n + {k}", "i ^ 1", "i + flags[t % 2] as usize", "i % 3"]
        return self.pick(safe, risky)

    def branch(self, depth, counters, is_uniform):
        uniform_tests = ["n > 1", "b == 0", "flags[0] == 1", *(f"{counter} % 2 == 0" for counter in counters)]
        test = self.rng.choice([*uniform_tests, "t == 0", "t < n", "t % 2 == 0", "flags[t % 2] == 0", "i < 3"])
        return f"if {test} {{ {self.body(depth - 1, counters, is_uniform and test in uniform_tests)} }}"

    def loop(self, depth, counters, is_uniform):
        k = f"k{depth}"
        uniform_loops = [
            f"for {k} in 0..n {{ @ }}",
            f"for {k} in 0..2 {{ @ }}",
            f"let mut {k} = {self.block // 2}; while {k} > 0 {{ @ {k} /= 2; }}",
            f"let mut {k} = 1; while {k} < n {{ @ {k} *= 2; }}",
        ]
        divergent_loops = [f"for {k} in 0..t % 3 {{ @ }}", f"for {k} in (t..n).step_by(2) {{ @ }}"]
        loop = self.rng.choice(uniform_loops + divergent_loops)
        return loop.replace("@", self.body(depth - 1, [*counters, k], is_uniform and loop in uniform_loops))


def kernel_of(name, writer):
    statements, tile_words = writer.parts()
    fill = f"for j in 0..{tile_words // writer.block} {{ *tile.add(j * {writer.block} + t) = v; }}"
    body = f"{fill} thread::sync_threads(); {statements} *out.add({LENGTH - 1} - i) = v;"
    return TEMPLATE.format(name=name, block=writer.block, tile=tile_words, body=body)


@dataclass
class EmulatedTruth:
    failed_properties: set
    is_complete: bool
    """A launch that stops early at one fault says nothing of the others."""

    def refutes(self, safety_property, verdict):
        """A counterexample may use flags above 1, which emulation does not try. It has been replayed all the same."""
        fails = safety_property in self.failed_properties
        if not isinstance(verdict, Violated):
            return isinstance(verdict, Proved) and fails
        if not isinstance(verdict.counterexample.finding, FINDING_TYPES[safety_property]):
            return True
        return not fails and self.is_complete and not verdict.counterexample.relevant_data


def emulate_every_launch(entry, writer):
    truth = EmulatedTruth(set(), is_complete=True)
    module = packing.module_of(entry.ptx)
    reads_flags = "ld.global.b8" in entry.ptx or "ld.global.u8" in entry.ptx or ".nc" in entry.ptx
    flag_pairs = itertools.product([0, 1], repeat=2) if reads_flags else [(0, 0)]
    for blocks, n, flags in itertools.product(range(1, MAX_BLOCKS + 1), range(writer.max_n + 1), flag_pairs):
        arguments = [
            emulator.ParameterBytes(n.to_bytes(4, "little")),
            emulator.GlobalBuffer("flags", bytes(flags), 1),
            emulator.ParameterBytes((2).to_bytes(8, "little")),
            emulator.GlobalBuffer("out", np.arange(LENGTH, dtype=np.uint32).tobytes(), 4),
            emulator.ParameterBytes(LENGTH.to_bytes(8, "little")),
        ]
        block = (writer.block, 1, 1)
        launch = emulator.EmulatedLaunch(module, entry.signature.entry, (blocks, 1, 1), block, arguments)
        result = emulator.run(launch)
        for safety_property, finding_type in FINDING_TYPES.items():
            if any(isinstance(finding, finding_type) for finding in result.findings):
                truth.failed_properties.add(safety_property)
        truth.is_complete &= result.is_complete
    return truth


async def judged_kernels(tools, folder, seed, writer_type=RandomKernelWriter, count=KERNELS):
    """For each kernel: its source, its verdicts, and what emulation says of it."""
    rng = random.Random(seed)
    writers = {f"kernel{number}": writer_type(rng) for number in range(count)}
    sources = {name: kernel_of(name, writer) for name, writer in writers.items()}
    file = folder / f"seed{seed}.rs"
    file.write_text("#![allow(unused)]\nuse cuda_device::*;" + "".join(sources.values()))
    compiled = await tools.compile(batch.snapshot_of(file))
    assert len(compiled.entries) == count, (compiled.diagnostics, compiled.failures)
    for (entry,) in compiled.entries.values():
        name = entry.signature.entry
        writer = writers[name]
        precondition = parse_precondition(f"n <= {writer.max_n} && {PRECONDITION}").condition
        launches = LaunchSet((None, 1, 1), (writer.block, 1, 1), 0, (precondition,))
        request = ProofRequest(entry.ptx, KernelInterface(name, inputs_of(entry)), launches, SECONDS)
        yield sources[name], await tools.prover.decide(request), emulate_every_launch(entry, writer)


def is_decided(verdicts):
    return not any(isinstance(verdict, Undecided) for verdict in verdicts.values())


async def main(seeds, folder, writer_type):
    counts = Counter()
    async with Tools() as tools:
        for seed in seeds:
            async for source, verdicts, truth in judged_kernels(tools, folder, seed, writer_type):
                counts["kernels with three definite verdicts"] += is_decided(verdicts)
                for safety_property, verdict in verdicts.items():
                    label = "wrong" if truth.refutes(safety_property, verdict) else verdict.status
                    counts[f"{safety_property} {label}"] += 1
                    if label in ("wrong", "unknown"):
                        print(seed, safety_property, label, verdict.status, message(verdict), truth, source, flush=True)
    print(len(seeds) * KERNELS, "kernels:", dict(sorted(counts.items())))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        writers = {"": RandomKernelWriter, "pipelines": PipelineWriter, "rings": RingWriter}
        chosen_writer = writers["".join(sys.argv[3:])]
        asyncio.run(main(range(int(sys.argv[1]), int(sys.argv[2]) + 1), Path(scratch), chosen_writer))
