"""The words for the fault in a counterexample."""

from oxide_analyzers.emulator import async_findings, findings
from oxide_analyzers.prover.counterexamples.findings import CertainPanic, OverlappingCopy, WrappedIndex, WrappedSize
from oxide_analyzers.prover.verdicts import Counterexample
from oxide_lsp.render.locations import describe_element
from oxide_lsp.render.overflow import describe_wraparound
from oxide_lsp.render.run_findings import describe_finding

_NAMES: dict[type[findings.RuntimeFinding], str] = {
    findings.DataRace: "a data race",
    async_findings.AccessInFlight: "a copy is still in flight",
    async_findings.EarlyIssue: "a copy starts too early",
    async_findings.EarlyRelease: "a wait ends too early",
    async_findings.Deadlock: "a deadlock",
    async_findings.IncompleteWarp: "a warp is not whole",
    OverlappingCopy: "overlapping copies",
    findings.UninitializedRead: "unwritten shared memory",
    findings.OutOfBounds: "out of bounds",
    findings.MisalignedAccess: "a misaligned access",
    WrappedIndex: "an index overflows",
    WrappedSize: "a size overflows",
    CertainPanic: "it panics",
}


def fault_name(counterexample: Counterexample) -> str:
    """For a lens."""
    return _NAMES.get(type(counterexample.finding), "a missed barrier")


def describe_fault(counterexample: Counterexample) -> str:
    """With the overflow that leads to it, if one does."""
    text = _describe_finding(counterexample)
    if counterexample.wraparound:
        text += f"; {describe_wraparound(counterexample.wraparound)}"
    return text


def _describe_finding(counterexample: Counterexample) -> str:
    finding = counterexample.finding
    thread = finding.threads[0].within(counterexample.grid, counterexample.block)
    if isinstance(finding, WrappedIndex):
        verb = "writes" if finding.writes else "reads"
        return f"the index wraps around: {thread} {verb} {describe_element(finding.location)}"
    if isinstance(finding, WrappedSize):
        return f"a size wraps around in {thread}"
    if isinstance(finding, CertainPanic):
        return f"this launch always panics: {thread} has an index out of range here, or fails an assertion"
    text = describe_finding(finding, counterexample.grid, counterexample.block)
    if isinstance(finding, OverlappingCopy):
        text += "; both copy the same data, so it is harmless if the overlap is meant"
    return text
