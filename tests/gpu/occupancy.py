"""Compare our occupancy with the driver's, for any PTX files of one kernel: `python -m tests.gpu.occupancy FILE...`."""

import asyncio
import itertools
import math
import sys
from pathlib import Path

import numpy as np

from oxide_analyzers.ptx import architecture, listing, parser
from oxide_lsp.compile import nvidia
from oxide_lsp.executors import driver

BLOCKS = (1, 32, 33, 64, 96, 128, 192, 256, 320, 384, 512, 640, 768, 1024)
DYNAMIC_BYTES = (0, 100, 4096, 13_000, 32_768)


async def compare(ptx):
    """How many launches were compared, and those that disagree. Our figures are ptxas's, as in the editor."""
    cuda = driver.bindings()
    device = driver.use(0)
    module = parser.parse(ptx)
    (entry,) = (function for function in module.functions.values() if function.is_entry)
    arch = f"sm_{device.compute_capability}"
    if module.target.endswith("a"):
        arch += "a"
    ptx = listing.retargeted(ptx, arch, "")
    used = await nvidia.resources(ptx, arch, 60)
    cubin, _ = await nvidia.assemble(ptx, arch, [], 60)
    image = np.frombuffer(cubin, np.uint8)
    loaded = driver.check(cuda.cuModuleLoadData(image.ctypes.data))
    function = driver.check(cuda.cuModuleGetFunction(loaded, entry.name.encode()))
    most = math.prod(entry.directives.get("maxntid") or entry.directives.get("reqntid") or (1024,))
    launches = [
        (threads, dynamic)
        for threads, dynamic in itertools.product(BLOCKS, DYNAMIC_BYTES)
        if threads <= most and dynamic + used.shared_bytes <= 48 * 1024
    ]
    wrong = []
    for threads, dynamic in launches:
        theirs = driver.check(cuda.cuOccupancyMaxActiveBlocksPerMultiprocessor(function, threads, dynamic))
        ours = architecture.occupancy(arch, threads, used.registers, used.shared_bytes + dynamic).blocks
        if ours != theirs:
            wrong.append((entry.name, used, threads, dynamic, ours, theirs))
    return len(launches), wrong


if __name__ == "__main__":
    results = [asyncio.run(compare(Path(name).read_text())) for name in sys.argv[1:]]
    print(*(wrong[0] for _, wrong in results if wrong), sep="\n")
    compared = sum(count for count, _ in results)
    disagreements = sum(len(wrong) for _, wrong in results)
    print(f"{len(results)} kernels, {compared} launches, {disagreements} disagree")
