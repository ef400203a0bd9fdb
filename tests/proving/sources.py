"""Compile some Rust, and prove all its kernels."""

from dataclasses import replace

from oxide_analyzers.emulator.async_findings import AccessInFlight, Deadlock, EarlyIssue, EarlyRelease, IncompleteWarp
from oxide_analyzers.emulator.findings import DataRace, DivergentBarrier, MisalignedAccess, OutOfBounds
from oxide_analyzers.prover.problem import SafetyProperty
from oxide_lsp.engine import proving
from oxide_lsp.features import batch

FINDING_TYPES = {
    SafetyProperty.RACES: (DataRace, AccessInFlight, EarlyIssue, EarlyRelease),
    SafetyProperty.BOUNDS: (OutOfBounds, MisalignedAccess),
    SafetyProperty.BARRIERS: (DivergentBarrier, IncompleteWarp, Deadlock),
}
"""What the emulator reports when each property fails."""


async def proved_snapshot(tools, folder, source):
    file = folder / "main.rs"
    file.write_text(source)
    snapshot = batch.snapshot_of(file)
    snapshot = replace(snapshot, compilation=await tools.compile(snapshot))
    assert not snapshot.compilation.failures, snapshot.compilation.diagnostics
    proofs = {kernel.key: await proving.with_findings(tools, snapshot, kernel) for kernel in snapshot.analysis.kernels}
    return replace(snapshot, proofs=proofs)


def proofs_by_name(snapshot):
    return {kernel.name: snapshot.proofs[kernel.key].instances[0] for kernel in snapshot.analysis.kernels}


def findings(snapshot):
    """The diagnostics, without the hints about cost."""
    return [diagnostic for diagnostic in snapshot.diagnostics if diagnostic.severity != "hint"]


def launch_of(kernel, arguments, config="cuda_core::LaunchConfig::for_num_elems(512)"):
    """A statement of host code."""
    fields = f"kernel: {kernel}, stream: stream, module: module, config: {config}, args: [{arguments}]"
    return f"cuda_host::cuda_launch! {{ {fields} }};"


def buffer(name, length):
    return f"let mut {name} = cuda_core::DeviceBuffer::<u32>::zeroed(&stream, {length}).unwrap();"
