"""Prove a kernel of a snapshot: get the PTX of each instance, and hand it to the prover with its launches."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace

from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.prover.preconditions import StatedPrecondition
from oxide_lsp.engine import violations
from oxide_lsp.engine.preparing import Preparer, build_for_checks
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.engine.tools import Tools
from oxide_lsp.errors import ToolError
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.proving.proofs import KernelProofs, Proof
from oxide_lsp.proving.strategy import ProofStrategy

log = logging.getLogger(__name__)


async def prove(
    tools: Tools,
    snapshot: Snapshot,
    kernel: Kernel,
    name: str | None = None,
    options: LaunchOptions | None = None,
    assumed: Sequence[StatedPrecondition] = (),
    simplifies_conditions: bool = True,
) -> list[Proof]:
    """A proof for each instance, or for the one that `name` picks."""
    preparer = Preparer(tools, snapshot, kernel, name)
    launches = snapshot.analysis.all_launches
    proofs = []
    for preview in await preparer.entries():
        entry = await preparer.for_checks(preview)
        strategy = ProofStrategy(
            prover=tools.prover,
            seconds=snapshot.project.settings.prove.timeout,
            entry=entry,
            program=snapshot.project.program,
            trace=preparer.trace(entry),
            launches=preparer.launches(entry),
            with_unseen_callers=launches.with_unseen_callers,
            may_have_other_launches=kernel.key in launches.incomplete or kernel.key in launches.hidden,
            options=options or LaunchOptions(),
            assumed=assumed,
            sizes_of_a_run=preparer.likely_sizes,
            simplifies_conditions=simplifies_conditions,
        )
        proofs.append(await strategy.proof())
    return proofs


async def with_findings(
    tools: Tools, snapshot: Snapshot, kernel: Kernel, simplifies_conditions: bool = True
) -> KernelProofs:
    """The proofs of all instances, with a diagnostic for each violation."""
    proofs = await prove(tools, snapshot, kernel, simplifies_conditions=simplifies_conditions)
    diagnostics = []
    for proof in proofs:
        label = proof.entry.signature.entry if kernel.is_generic else snapshot.label(kernel)
        diagnostics += violations.diagnostics_of(snapshot.project.program, kernel, label, proof)
    return KernelProofs(proofs, diagnostics)


async def with_findings_in(tools: Tools, snapshot: Snapshot, paths: Collection[str]) -> Snapshot:
    """With the proofs of the kernels of some files that have PTX. They are only for their diagnostics."""
    compiled = snapshot.compilation.entries if snapshot.compilation else {}
    kernels = dict.fromkeys(kernel for path in sorted(paths) for kernel in snapshot.kernels_in(path))
    await build_for_checks(tools, snapshot, kernels)
    proofs = {}
    for kernel in kernels:
        if kernel.key not in compiled:
            continue
        try:
            proofs[kernel.key] = await with_findings(tools, snapshot, kernel, simplifies_conditions=False)
        except ToolError as error:
            log.warning("`%s` was not proved: %s", kernel.name, error)
    return replace(snapshot, proofs=proofs)
