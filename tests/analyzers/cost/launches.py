"""Sample small kernels that are written in PTX, and count the same launch in full on the emulator."""

import numpy as np

from oxide_analyzers import emulator
from oxide_analyzers.cost import gpus, sampling
from oxide_analyzers.cost.buffers import LazyBuffer
from oxide_analyzers.cost.counters import KernelResources
from oxide_analyzers.ptx import parser
from tests.analyzers.emulator import kernels

TILE = ".shared .align 4 .b8 tile[8192];"


def zeros(indices):
    return np.zeros(len(indices), np.uint32)


def workload(body, declarations="", threads=32, blocks=1, length=2**20, elements=zeros, registers=32, box_bytes=None):
    """`body` is that of `kernels.kernel`, whose buffer `out` has `length` elements."""
    launch = sampling.SampledLaunch(
        module=parser.parse(kernels.kernel(body, declarations)),
        entry="kernel",
        grid=(blocks, 1, 1),
        block=(threads, 1, 1),
        parameters=[emulator.ParameterBytes(bytes(8), ((0, emulator.GlobalBuffer("out", b"", 4)),))],
        buffers=[LazyBuffer("out", length, 4, elements)],
        resources=KernelResources(registers, 0),
        box_bytes={"out": box_bytes} if box_bytes else {},
    )
    return sampling.workload_of(launch, gpus.DEFAULT)


def accesses(found):
    return [access for instruction in found.instructions for access in instruction.accesses]


class SectorCounter(emulator.Observer):
    """Counts the sectors of every load of `out`, in the plainest way."""

    sectors = 0

    def on_access(self, event):
        if event.operand.space == "global" and event.operand.reads:
            self.sectors += len(set(zip((event.lanes // 32).tolist(), (event.addresses // 32).tolist(), strict=True)))


def sectors_in_full(body, threads, blocks, length):
    counter = SectorCounter()
    emulator.Emulation(kernels.launch(kernels.kernel(body), threads, blocks, np.zeros(length)), [counter]).run()
    return counter.sectors
