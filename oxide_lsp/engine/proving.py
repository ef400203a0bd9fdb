"""Prove a kernel of a snapshot: get the PTX of each instance, and hand it to the prover with its launches."""

from collections.abc import Sequence

from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.prover.preconditions import StatedPrecondition
from oxide_lsp.engine import violations
from oxide_lsp.engine.preparing import Preparer
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.engine.tools import Tools
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.proving.proofs import KernelProofs, Proof
from oxide_lsp.proving.strategy import ProofStrategy


async def prove(
    tools: Tools,
    snapshot: Snapshot,
    kernel: Kernel,
    name: str | None = None,
    options: LaunchOptions | None = None,
    assumed: Sequence[StatedPrecondition] = (),
) -> list[Proof]:
    """A proof for each instance, or for the one that `name` picks."""
    preparer = Preparer(tools, snapshot, kernel, name)
    proofs = []
    for preview in await preparer.entries():
        entry = await preparer.for_prover(preview)
        strategy = ProofStrategy(
            prover=tools.prover,
            seconds=snapshot.project.settings.prove.timeout,
            entry=entry,
            program=snapshot.project.program,
            trace=preparer.trace(entry),
            launches=preparer.launches(entry),
            options=options or LaunchOptions(),
            assumed=assumed,
            sizes_of_a_run=preparer.sizes,
        )
        proofs.append(await strategy.proof())
    return proofs


async def with_findings(tools: Tools, snapshot: Snapshot, kernel: Kernel) -> KernelProofs:
    """The proofs of all instances, with a diagnostic for each violation."""
    proofs = await prove(tools, snapshot, kernel)
    diagnostics = []
    for proof in proofs:
        label = proof.entry.signature.entry if kernel.is_generic else snapshot.label(kernel)
        diagnostics += violations.diagnostics_of(snapshot.project.program, kernel, label, proof)
    return KernelProofs(proofs, diagnostics)
