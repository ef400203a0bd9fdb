"""The sentence for each of the emulator's findings, in a run's result and in the prover's counterexamples."""

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.emulator import findings
from oxide_analyzers.emulator.findings import BufferLocation, RuntimeFinding
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.rules.wording import count


def describe_finding(finding: RuntimeFinding, grid: Dim3, block: Dim3) -> str:
    """The launch's shape decides how many coordinates a thread is named with."""
    thread, *others = (thread.within(grid, block) for thread in finding.threads)
    match finding:
        case findings.KernelTrap():
            return f"{thread} trapped: an index was out of range, or it panicked"
        case findings.FailedAssertion():
            return f"{thread} fails an assertion: {finding.condition}"
        case findings.InvalidAddress():
            access = f"{_verb(finding.writes)} the illegal address {finding.address:#x}"
            return f"{thread} {access}, which is in none of its buffers"
        case findings.MisalignedAccess():
            access = f"{_verb(finding.writes)} {finding.size} bytes at {_byte(finding.location)}"
            return f"{thread} {access}, which is a misaligned address"
        case findings.OutOfBounds():
            access = f"{_verb(finding.writes)} {_element(finding.location)}"
            return f"out of bounds: {thread} {access}, which has {_length(finding.location)}"
        case findings.DataRace():
            access = f"{thread} {_verb(finding.writes)} {_element(finding.location)}"
            return f"data race: {access} and {others[0]} {_verb(finding.other_writes)} it, with nothing to order them"
        case findings.UninitializedRead():
            return (
                f"uninitialized shared memory: {thread} reads {_element(finding.location)}, which no thread has written"
            )
        case findings.DivergentBarrier():
            fate = "has exited" if finding.other_has_exited else "waits at another"
            return f"{thread} waits at this barrier, and {others[0]} {fate}"
        case findings.LaneNotInMask():
            return f"{thread} takes part in this, but the mask leaves its lane out"
        case findings.MissingLane():
            return f"{thread} waits here for lane {finding.lane_id} of its warp, which never comes"
    raise NotImplementedError(f"{type(finding).__name__} has no wording")


def _verb(writes: bool) -> str:
    return "writes" if writes else "reads"


def _byte(location: BufferLocation) -> str:
    if location.buffer is not None:
        buffer = f"`{location.buffer}`"
    elif location.space is StateSpace.SHARED:
        buffer = "dynamic shared memory"
    else:
        buffer = "a local array"
    return f"byte {location.offset} of {buffer}"


def _element(location: BufferLocation) -> str:
    return _byte(location) if location.index is None else f"`{location.buffer}[{location.index}]`"


def _length(location: BufferLocation) -> str:
    if location.element_size:
        return count(location.buffer_size // location.element_size, "element")
    return count(location.buffer_size, "byte")
