"""Small random kernels, judged by the prover and by emulating every launch that their setting allows.

`python -m tests.prover.generated FIRST LAST` tries more seeds than the tests do.
"""

import asyncio
import itertools
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from oxide_analyzers import emulator
from oxide_analyzers.prover.replay import CODES
from oxide_analyzers.prover.task import PROPERTIES, Setting, Status
from oxide_lsp.engine import batch
from oxide_lsp.engine.tools import Tools
from oxide_lsp.launch import packing
from oxide_lsp.run import prover

KERNELS, LENGTH, MOST_BLOCKS, MOST_N = 30, 2048, 2, 4
TEMPLATE = """
#[kernel]
pub fn {name}(n: u32, flags: &[u8], mut out: DisjointSlice<u32>) {{
    static mut TILE: SharedArray<u32, {tile}> = SharedArray::UNINIT;
    let (t, b) = (thread::threadIdx_x() as usize, thread::blockIdx_x() as usize);
    let (n, i, all) = (n as usize, b * {block} + t, thread::gridDim_x() as usize * {block});
    let (tile, out, mut v) = (&raw mut TILE as *mut u32, out.as_mut_ptr(), (i * 7 + 1) as u32);
    unsafe {{
        {body}
    }}
}}
"""


class Writer:
    """Most choices are the safe ones, so that a kernel has about as much chance of being right as wrong."""

    def __init__(self, rng):
        self.rng, self.block = rng, rng.choice([2, 4, 8, 8, 64])

    def pick(self, usual, odd):
        return self.rng.choice(odd if self.rng.random() < 0.35 else usual)

    def index(self, space, counters):
        block, k = self.block, self.rng.choice([*counters, "n"])
        if space == "tile":
            usual = ["t", "t", f"{block - 1} - t", "t ^ 1", f"(t + {k}) % {block}"]
            return self.pick(usual, ["t + 1", "t / 2", "t * 2", f"t + {k}", f"t * {k}", "0", "t.wrapping_sub(1)"])
        usual = ["i", "i", "i", f"i + {k} * all"]
        odd = ["t", "b", "i + 1", "i / 2", f"i * {k}", f"i * n + {k}", "i ^ 1", "i + flags[t % 2] as usize", "i % 3"]
        return self.pick(usual, odd)

    def statement(self, depth, counters, is_uniform):
        kinds = ["write", "write", "read", "read", "atomic", "barrier", "barrier", "warp"] + ["if", "loop"] * 2 * depth
        kind, space = self.rng.choice(kinds), self.rng.choice(["tile", "tile", "out"])
        place = f"{space}.add({self.index(space, counters)})"
        after = self.pick([" thread::sync_threads();" * is_uniform], [""])
        if kind == "write":
            return f"*{place} = {self.pick(['v'], ['5'])};{after}"
        if kind == "read":
            return f"v = v.wrapping_mul(3).wrapping_add(*{place});{after}"
        if kind == "atomic":
            return f"atomic::DeviceAtomicU32::from_ptr({place}).fetch_add(v, atomic::AtomicOrdering::Relaxed);{after}"
        if kind == "barrier":
            return self.pick([after], ["thread::sync_threads();"])
        if kind == "warp":
            return "warp::sync_mask(u32::MAX);" * is_uniform
        k = f"k{depth}"
        if kind == "if":
            same = ["n > 1", "b == 0", "flags[0] == 1", *(f"{one} % 2 == 0" for one in counters)]
            test = self.rng.choice([*same, "t == 0", "t < n", "t % 2 == 0", "flags[t % 2] == 0", "i < 3"])
            return f"if {test} {{ {self.body(depth - 1, counters, is_uniform and test in same)} }}{after}"
        same = [
            f"for {k} in 0..n {{ @ }}",
            f"for {k} in 0..2 {{ @ }}",
            f"let mut {k} = {self.block // 2}; while {k} > 0 {{ @ {k} /= 2; }}",
            f"let mut {k} = 1; while {k} < n {{ @ {k} *= 2; }}",
        ]
        loop = self.rng.choice([*same, f"for {k} in 0..t % 3 {{ @ }}", f"for {k} in (t..n).step_by(2) {{ @ }}"])
        return loop.replace("@", self.body(depth - 1, [*counters, k], is_uniform and loop in same)) + after

    def body(self, depth, counters, is_uniform):
        return " ".join(
            self.statement(depth, counters, is_uniform) for _ in range(self.rng.randint(1 + depth // 2, 2 + depth // 2))
        )

    def kernel(self, name):
        body = f"*tile.add(t) = v; thread::sync_threads(); {self.body(2, [], True)} *out.add({LENGTH - 1} - i) = v;"
        return TEMPLATE.format(name=name, block=self.block, tile=self.block + self.rng.choice([0, 8]), body=body)


def emulated(entry, block):
    """The properties that fail in some launch. Those that stop early say nothing of the others."""
    failed, is_whole = set(), True
    reads_flags = "ld.global.b8" in entry.ptx or "ld.global.u8" in entry.ptx or ".nc" in entry.ptx
    for blocks, n, flags in itertools.product(range(1, MOST_BLOCKS + 1), range(MOST_N + 1), range(1 + 3 * reads_flags)):
        arguments = [
            emulator.ParameterBytes(n.to_bytes(4, "little")),
            emulator.GlobalBuffer("flags", bytes(divmod(flags, 2)), 1),
            emulator.ParameterBytes((2).to_bytes(8, "little")),
            emulator.GlobalBuffer("out", np.arange(LENGTH, dtype=np.uint32).tobytes(), 4),
            emulator.ParameterBytes(LENGTH.to_bytes(8, "little")),
        ]
        module = packing.module_of(entry.ptx)
        result = emulator.run(
            emulator.EmulatedLaunch(module, entry.signature.entry, (blocks, 1, 1), (block, 1, 1), arguments)
        )
        failed |= {name for name in PROPERTIES for report in result.findings if report.code in CODES[name]}
        is_whole &= result.is_complete
    return failed, is_whole


async def judged(tools, folder, seed):
    """For each kernel: its source, its verdicts, and what emulation says fails."""
    rng = random.Random(seed)
    writers = {f"kernel{number}": Writer(rng) for number in range(KERNELS)}
    sources = {name: writer.kernel(name) for name, writer in writers.items()}
    (file := folder / f"seed{seed}.rs").write_text("#![allow(unused)]\nuse cuda_device::*;" + "".join(sources.values()))
    compiled = await tools.compile(batch.snapshot_of(file))
    assert len(compiled.entries) == KERNELS, (compiled.diagnostics, compiled.failures)
    for (entry,) in compiled.entries.values():
        name = entry.signature.entry
        given = (f"n <= {MOST_N}", f"grid.x <= {MOST_BLOCKS}", "flags.len() == 2", f"out.len() == {LENGTH}")
        setting = Setting((None, 1, 1), (writers[name].block, 1, 1), 0, given)
        verdicts = await tools.prover.decide(entry.ptx, name, prover.inputs_of(entry), setting, PROPERTIES, 10)
        yield sources[name], verdicts, emulated(entry, writers[name].block)


def is_wrong(name, verdict, failed, is_whole):
    """A witness may use flags above 1, which emulation does not try. It has been replayed all the same."""
    if verdict.status is Status.VIOLATED:
        found = verdict.counterexample
        return found.report.code not in CODES[name] or (name not in failed and is_whole and not found.data)
    return verdict.status is Status.PROVED and name in failed


async def main(seeds):
    tally = Counter()
    with tempfile.TemporaryDirectory() as folder:
        async with Tools() as tools:
            for seed in seeds:
                async for source, verdicts, truth in judged(tools, Path(folder), seed):
                    tally["kernels with three definite verdicts"] += all(
                        one.status is not Status.UNKNOWN for one in verdicts.values()
                    )
                    for name, verdict in verdicts.items():
                        label = "wrong" if is_wrong(name, verdict, *truth) else verdict.status
                        tally[f"{name} {label}"] += 1
                        if label in ("wrong", Status.UNKNOWN):
                            print(seed, name, label, verdict.status, verdict.reason, truth, source, flush=True)
    print(len(seeds) * KERNELS, "kernels:", dict(sorted(tally.items())))


if __name__ == "__main__":
    asyncio.run(main(range(int(sys.argv[1]), int(sys.argv[2]) + 1)))
