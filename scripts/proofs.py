"""Prove every kernel in any folder under its own launches: `python scripts/proofs.py FOLDER`.

Kernels with tensor-core or bulk-copy instructions are left out. The time is from PTX to all three verdicts.
"""

import asyncio
import os
import statistics
import sys
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.prover.problem import SafetyProperty
from oxide_analyzers.prover.verdicts import Proved, VerdictStatus
from oxide_analyzers.ptx import control_flow, effects
from oxide_analyzers.ptx.syntax import PtxModule
from oxide_analyzers.text import Span
from oxide_lsp.engine import proving
from oxide_lsp.engine.service import Service
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.errors import ToolError
from oxide_lsp.features import batch
from oxide_lsp.launch import packing
from oxide_lsp.proving.proofs import Proof, combined, holds_if
from oxide_lsp.render.proofs import message

TENSOR_OPCODES = {"wgmma", "tcgen05", "wmma", "mma", "ldmatrix", "stmatrix", "movmatrix"}


def is_left_out(module: PtxModule) -> bool:
    for instruction in module.instructions:
        mnemonic = instruction.mnemonic
        if mnemonic.opcode in TENSOR_OPCODES or (mnemonic.opcode == "cp" and "bulk" in mnemonic.flags):
            return True
    return False


def has_loop_and_barrier(module: PtxModule) -> bool:
    has_barrier = any(isinstance(instruction.effect, effects.BlockBarrier) for instruction in module.instructions)
    return has_barrier and any(control_flow.in_loops(function) for function in module.functions.values())


@dataclass
class ProofSurvey:
    folder: Path
    counts: Counter[str] = field(default_factory=Counter)
    seconds: dict[Span, float] = field(default_factory=dict)
    """By the place of each kernel's name, so that a file that two crates share is counted once."""
    seconds_of_hard_kernels: list[float] = field(default_factory=list)
    without_ptx: int = 0

    async def add(self, service: Service, snapshot: Snapshot, kernel: Kernel) -> None:
        entries = snapshot.entries(kernel)
        if not entries:
            self.without_ptx += 1
            return
        if kernel.name_span in self.seconds:
            return
        module = packing.module_of(entries[0].ptx)
        if is_left_out(module):
            return
        name = f"{os.path.relpath(kernel.name_span.path, self.folder)}: {kernel.name}"
        start = time.perf_counter()
        try:
            proofs = await proving.prove(service.tools, snapshot, kernel)
        except ToolError as error:
            proofs = []
            print(f"{name}: {error}")
        self.seconds[kernel.name_span] = time.perf_counter() - start
        if has_loop_and_barrier(module):
            self.seconds_of_hard_kernels.append(self.seconds[kernel.name_span])
        for safety_property in SafetyProperty:
            self.count(name, safety_property, proofs)

    def count(self, name: str, safety_property: SafetyProperty, proofs: list[Proof]) -> None:
        """Prints what is not proved."""
        if not proofs:
            self.counts[f"{safety_property} {VerdictStatus.UNKNOWN}"] += 1
            return
        verdict = combined([proof.verdicts[safety_property] for proof in proofs])
        label = f"{safety_property} {verdict.status}"
        if not isinstance(verdict, Proved):
            print(f"{name}: {label}: {message(verdict)}", flush=True)
        if holds_if(verdict):
            label += " with a condition"
        self.counts[label] += 1

    def report(self) -> None:
        print(len(self.seconds), "kernels:", dict(sorted(self.counts.items())))
        print(self.without_ptx, "more have no PTX")
        hard = self.seconds_of_hard_kernels
        of_hard = f"of the {len(hard)} with a loop and a barrier {statistics.median(hard or [0]):.2f} s"
        print(f"median {statistics.median(self.seconds.values()):.2f} s; {of_hard}")


async def main(folder: Path) -> None:
    survey = ProofSurvey(folder)
    async with Service() as service:
        async for analysed, _ in batch.projects_of(service, list(batch.rust_files(folder))):
            snapshot = await service.compiled(analysed)
            for kernel in snapshot.analysis.kernels:
                await survey.add(service, snapshot, kernel)
    survey.report()


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]).absolute()))
