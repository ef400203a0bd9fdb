"""Apply the rules about a launch's costs to PTX that is written out, with the real cost model and no compiler."""

from oxide_analyzers import emulator
from oxide_analyzers.cost import gpus, sampling
from oxide_analyzers.cost.buffers import LazyBuffer
from oxide_analyzers.cost.counters import KernelResources
from oxide_analyzers.ptx import parser
from oxide_analyzers.rules import COSTS, cost_ranking
from oxide_analyzers.rules.compiled import CompiledKernel, CountedLaunch
from oxide_analyzers.rules.cures import Savings
from tests.analyzers.cost.launches import TILE, zeros
from tests.analyzers.emulator import kernels

Y = "mov.u32 %r9, %tid.y;"


def at(x_bytes, y_bytes=0, start=0):
    """Puts the address of a thread's element of `out` in `%rd1`. Each block has a part of its own."""
    along_y = f"{Y} mad.wide.u32 %rd1, %r9, {y_bytes}, %rd1; add.u64 %rd1, %rd1, {start};"
    return f"mad.wide.u32 %rd1, %index, {x_bytes}, %out; {along_y}"


def in_tile(x_bytes):
    """The same in the shared array `tile`."""
    return f"mov.u64 %rd1, tile; mad.wide.u32 %rd1, %thread, {x_bytes}, %rd1;"


def shown(body, block=(256, 1, 1), blocks=4096, element_size=4, spill_bytes=0, directives=""):
    """The hints that matter, the worst first. Each line of `body` stands for a line of Rust."""
    ptx = kernels.kernel(body, TILE).replace("out_param)", f"out_param) {directives}")
    launch = sampling.SampledLaunch(
        module=parser.parse(ptx),
        entry="kernel",
        grid=(blocks, 1, 1),
        block=block,
        parameters=[emulator.ParameterBytes(bytes(8), ((0, emulator.GlobalBuffer("out", b"", element_size)),))],
        buffers=[LazyBuffer("out", 2**34 // element_size, element_size, zeros)],
        resources=KernelResources(32, 0, spill_bytes),
    )
    workload = sampling.workload_of(launch, gpus.DEFAULT)
    first_line = ptx[: ptx.index(body)].count("\n")
    origins = tuple((("k.rs", number - first_line),) for number in range(ptx.count("\n")))
    by_ptx_line = {instruction.line: instruction for instruction in workload.instructions}
    counted = CountedLaunch(launch.grid, block, by_ptx_line)
    kernel = CompiledKernel(launch.module, origins, lambda line: "a[i]", ("f32",), 0, spill_bytes, counted)
    hints = cost_ranking.by_line(kernel, [(rule.name, hint) for rule in COSTS.values() for hint in rule.check(kernel)])
    return cost_ranking.best_few(cost_ranking.worthwhile(hints, Savings(workload, gpus.DEFAULT)))


def only(body, **launch):
    (ranked,) = shown(body, **launch)
    return ranked.hint
