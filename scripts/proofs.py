"""Prove every kernel in any folder under its own launches: `python scripts/proofs.py FOLDER`.

Kernels with tensor-core or bulk-copy instructions are left out. The time is from PTX to all three verdicts.
"""

import asyncio
import os
import re
import statistics
import sys
import time
from collections import Counter
from pathlib import Path

from oxide_analyzers.prover.task import Status
from oxide_analyzers.ptx import control_flow
from oxide_lsp.engine import batch, proofs, proving
from oxide_lsp.engine.service import Service
from oxide_lsp.errors import ToolError
from oxide_lsp.launch import packing

SPECIAL = re.compile(r"\b(?:wgmma|tcgen05|w?mma|ldmatrix|stmatrix|movmatrix|cp\.(?:reduce\.)?async\.bulk)\.")


async def main(folder: Path) -> None:
    tally, times, hard = Counter[str](), dict[object, float](), list[float]()
    async with Service() as service:
        async for analysed, _ in batch.projects_of(service, list(batch.rust_files(folder))):
            snapshot = await service.compiled(analysed)
            for kernel in snapshot.analysis.kernels:
                entries = snapshot.entries(kernel)
                if not entries or kernel.name_span in times or SPECIAL.search(ptx := entries[0].ptx):
                    continue
                began, name = time.perf_counter(), f"{os.path.relpath(kernel.name_span.path, folder)}: {kernel.name}"
                try:
                    found = await proving.prove(service.tools, snapshot, kernel)
                except ToolError as error:
                    found = []
                    print(f"{name}: {error}")
                times[kernel.name_span] = time.perf_counter() - began
                if "bar.sync" in ptx and any(map(control_flow.in_loops, packing.module_of(ptx).functions.values())):
                    hard.append(times[kernel.name_span])
                for what in proofs.CODES:
                    verdict = proofs.worst([one.verdicts[what] for one in found]) if found else None
                    label = (
                        "unknown"
                        if verdict is None
                        else f"{verdict.status}{' for some sizes' * proofs.is_conditional(verdict)}"
                    )
                    tally[f"{what} {label}"] += 1
                    if verdict and verdict.status is not Status.PROVED:
                        print(f"{name}: {what} {label}: {proofs.described(verdict)}", flush=True)
    print(len(times), "kernels:", dict(sorted(tally.items())))
    print(f"median {statistics.median(times.values()):.2f} s; of the {len(hard)} with a loop and a barrier", end=" ")
    print(f"{statistics.median(hard or [0]):.2f} s")


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]).absolute()))
