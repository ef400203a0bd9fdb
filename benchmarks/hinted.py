"""Which kernels of some folders get hints on their speed: `python benchmarks/hinted.py PATH...`

It prints each kernel's lens and hints, as an editor would show them, and then how many kernels have how many.
"""

import asyncio
import sys
from collections import Counter
from pathlib import Path

from oxide_lsp.engine import hinting
from oxide_lsp.engine.kernel_costs import KernelCosts
from oxide_lsp.engine.service import Service
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.features import batch
from oxide_lsp.render import cost_notes


def print_kernel(title: str, costs: KernelCosts, snapshot: Snapshot) -> None:
    lens = cost_notes.lens_title(costs.slowest.as_launched) if costs.slowest else f"no estimate: {costs.failure}"
    print(f"{title}: {lens}", flush=True)
    for hint in costs.hints:
        _, line = snapshot.project.program.line(hint.diagnostic.span)
        print(f"    {hint.diagnostic.code}, line {line + 1}: {hint.diagnostic.message}")


async def main(paths: list[Path]) -> None:
    files = [file for path in paths for file in ([path] if path.is_file() else batch.rust_files(path))]
    assessed: list[KernelCosts] = []
    async with Service() as service:
        async for analysed, covered in batch.projects_of(service, files, {}):
            snapshot = await service.compiled(analysed)
            for path in sorted(covered):
                for kernel in snapshot.kernels_in(path):
                    if snapshot.entries(kernel, with_lines=True):
                        assessed.append(await hinting.assess(service.tools, snapshot, kernel))
                        print_kernel(f"{path} {kernel.name}", assessed[-1], snapshot)
    estimated = sum(costs.slowest is not None for costs in assessed)
    print(f"{len(assessed)} kernels have PTX, and {estimated} an estimate")
    for hints, kernels in sorted(Counter(len(costs.hints) for costs in assessed).items()):
        print(f"with {hints} hints: {kernels}")


if __name__ == "__main__":
    asyncio.run(main([batch.absolute(Path(path)) for path in sys.argv[1:]]))
