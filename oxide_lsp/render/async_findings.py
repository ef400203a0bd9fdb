"""The sentence for each finding in asynchronous code, and for an operation in flight."""

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.emulator import async_findings as found
from oxide_analyzers.emulator.async_findings import CopyRule, MissingStep, PlainStall
from oxide_analyzers.emulator.findings import BufferLocation
from oxide_analyzers.emulator.in_flight import OperationInFlight
from oxide_analyzers.emulator.mbarriers import Mbarrier
from oxide_analyzers.ptx import async_effects, effects
from oxide_analyzers.ptx.architecture import WARP
from oxide_analyzers.ptx.syntax import Instruction
from oxide_analyzers.rules.wording import count
from oxide_lsp.render.locations import describe_element

_MBARRIER_BYTES = 8
_MISSING_STEPS = {
    MissingStep.COMMIT: "it has not been committed to a group, so no wait has covered it",
    MissingStep.WAIT: "no wait has covered its group",
    MissingStep.BARRIER: "its own thread has waited for it, but no barrier lies between that wait and this",
    MissingStep.MBARRIER_WAIT: "nothing has waited here for the phase of the mbarrier that it arrives on",
    MissingStep.FULL_WAIT: "the wait for it covers only the reading of its source",
}
_COPY_RULES = {
    CopyRule.SIZE: "copies {} bytes, which must be a multiple of 16 and fit in shared memory",
    CopyRule.SOURCE_SIZE: "asks for {} bytes of the source, which is more than the copy's size",
    CopyRule.ALIGNMENT: "gives a bulk copy an address that is {} past a multiple of 16 bytes",
    CopyRule.SOURCE_ALIGNMENT: "copies from an address that is {} past a multiple of the copy's size",
    CopyRule.BOX_ALIGNMENT: "gives TMA an address in shared memory that is {} past a multiple of 128 bytes",
    CopyRule.TENSOR_MAP: "gives TMA the address {:#x}, where there is no tensor map; pass one for that parameter",
    CopyRule.RANK: "gives TMA the wrong number of coordinates: its tensor map has {}",
    CopyRule.COLUMN: "starts a box at column {}, which is not a multiple of 16 bytes into its row",
    CopyRule.NEGATIVE_CORNER: "stores a box at the coordinate {}, and only a load may start below 0",
    CopyRule.BLOCK_MASK: "multicasts with the mask {:#b}, which names a block that its cluster lacks",
}
_PLAIN_STALLS = {
    PlainStall.WARP: "for the rest of its warp",
    PlainStall.BLOCK: "at the block's barrier",
    PlainStall.CLUSTER: "at the cluster's barrier",
}


def describe_async_finding(finding: found.AsyncFinding, grid: Dim3, block: Dim3) -> str:
    threads = [thread.within(grid, block) for thread in finding.threads]
    thread = threads[0]
    other = threads[-1]
    instruction = finding.instructions[0]
    other_instruction = finding.instructions[-1]
    match finding:
        case found.AccessInFlight():
            access = f"{_actor(thread, instruction)} {_verb(finding.writes)} {describe_element(finding.location)}"
            doing = "writing" if finding.other_writes else "reading"
            return f"{access} while {_actor(other, other_instruction)} may still be {doing} it: {_why(finding.missing)}"
        case found.EarlyIssue():
            access = f"{_actor(thread, instruction)} {_verb(finding.writes)} {describe_element(finding.location)}"
            doing = "writing" if finding.other_writes else "reading"
            return f"{access} while {other} may still be {doing} it, with no barrier between the two"
        case found.MissingProxyFence():
            access = f"{_actor(thread, instruction)} reads {describe_element(finding.location)}"
            return f"{access}, and may not see what {other} stored there: no `fence.proxy.async` lies between the two"
        case found.AccumulatorInFlight():
            verb = "has overwritten" if finding.writes else "uses"
            reason = _MISSING_STEPS[MissingStep.WAIT if finding.is_committed else MissingStep.COMMIT]
            return f"{thread} {verb} an accumulator of a `wgmma` that may still be in flight: {reason}"
        case found.MissingWarpgroupFence():
            return f"{thread} issues its first `wgmma` with no `wgmma.fence` before it"
        case found.EarlyRelease():
            return f"early release: {thread} {_describe_early_release(finding)}"
        case found.Deadlock():
            waits = map(_describe_wait, threads, finding.thread_counts, finding.stalls)
            return f"deadlock: {'; '.join(waits)}"
        case found.IncompleteWarp():
            absent = f"lane {finding.absent} of its warp"
            if finding.width > WARP:
                absent = f"thread {finding.absent} of its warpgroup"
            return f"{thread} runs `{instruction.mnemonic.opcode}` without {absent}, and it needs all {finding.width}"
        case found.AbsentBlock():
            owner = other.rpartition(" of ")[2]
            use = f"{thread} uses {describe_element(finding.location)} in {owner}"
            if finding.has_started:
                return f"{use}, which may have exited by then: that block waits for nothing that follows this"
            return f"{use}, which may not have started yet: no barrier of the cluster comes before this"
        case found.ExitInFlight():
            doing = f"{'writing' if finding.writes else 'reading'} {describe_element(finding.location)}"
            return f"the block exits while {_actor(thread, instruction)} may still be {doing}: nothing waits for it"
        case found.InvalidCopy():
            return f"{thread} {_COPY_RULES[finding.rule].format(finding.value)}"
    raise NotImplementedError(f"{type(finding).__name__} has no wording")


def describe_other_async_place(finding: found.AsyncFinding) -> str:
    """The label of each line of a finding but the first."""
    if isinstance(finding, found.Deadlock):
        return "other threads wait here"
    name = _operation_name(finding.instructions[-1])
    return "the other access" if name is None else f"the {name} starts here"


def describe_operation(operation: OperationInFlight) -> str:
    """Such as "TMA load into `TILE[0]`, in phase 1 of `FULL[0]`"."""
    direction = "into" if operation.writes else "from"
    what = f"{_operation_name(operation.instruction)} {direction} {describe_element(operation.location)}"
    if operation.mbarrier is not None:
        return f"{what}, in phase {operation.phase} of {_mbarrier(operation.mbarrier)}"
    return f"{what}, {'committed' if operation.is_committed else 'not yet committed'}"


def describe_mbarrier(mbarrier: Mbarrier) -> str:
    return f"{_mbarrier(mbarrier.location)} is in phase {mbarrier.phase}, and has {_arrived(mbarrier)}"


def _arrived(phase: Mbarrier | found.MbarrierStall) -> str:
    arrived = f"{phase.arrivals} of {count(phase.expected_arrivals, 'arrival')}"
    if phase.expected_bytes or phase.arrived_bytes:
        arrived += f", and {phase.arrived_bytes} bytes where {phase.expected_bytes} are expected"
    return arrived


def _operation_name(instruction: Instruction) -> str | None:
    """None for an ordinary instruction."""
    match effect := instruction.effect:
        case effects.AsyncCopy():
            return "`cp.async`"
        case async_effects.AsyncStore():
            return f"`{instruction.mnemonic.opcode}.async`"
        case async_effects.WarpgroupProduct():
            return "`wgmma`"
        case async_effects.BulkCopy(size=None):
            return "TMA store" if effect.writes_global else "TMA load"
        case async_effects.BulkCopy():
            return "bulk copy"
    return None


def _actor(thread: str, instruction: Instruction) -> str:
    name = _operation_name(instruction)
    return thread if name is None else f"the {name} of {thread}"


def _verb(writes: bool) -> str:
    return "writes" if writes else "reads"


def _mbarrier(location: BufferLocation) -> str:
    if location.buffer is not None and location.buffer_size == _MBARRIER_BYTES:
        return f"`{location.buffer}`"
    return describe_element(location) if location.index is not None else f"the mbarrier at {describe_element(location)}"


def _why(missing: MissingStep | found.PendingPhase) -> str:
    if isinstance(missing, MissingStep):
        return _MISSING_STEPS[missing]
    waited = f"only phase {missing.known_phases - 1}" if missing.known_phases else "none of its phases"
    return (
        f"it belongs to phase {missing.phase} of {_mbarrier(missing.mbarrier)}, and {waited} has been waited for here"
    )


def _describe_early_release(finding: found.EarlyRelease) -> str:
    passed = f"passes this wait after {count(finding.completed_phases, 'phase')} of {_mbarrier(finding.mbarrier)}"
    sooner = f"after {finding.sufficient_phases}" if finding.sufficient_phases else "before the first"
    arrivals = count(finding.expected_arrivals, "arrival")
    return f"{passed}, but could have passed it {sooner}; check its parity, and that a phase has just {arrivals}"


def _describe_wait(thread: str, thread_count: int, stall: found.Stall) -> str:
    waiters = f"{thread} waits" if thread_count == 1 else f"{thread} and {count(thread_count - 1, 'other')} wait"
    match stall:
        case found.MbarrierStall(expected_arrivals=0):
            return f"{waiters} on {_mbarrier(stall.mbarrier)}, which is not initialised"
        case found.MbarrierStall():
            return f"{waiters} for phase {stall.phase} of {_mbarrier(stall.mbarrier)}, which has {_arrived(stall)}"
        case found.NamedBarrierStall():
            state = f"{stall.arrived_threads} of its {stall.expected_threads} threads"
            return f"{waiters} at barrier {stall.id}, which has {state}"
    return f"{waiters} {_PLAIN_STALLS[stall]}"
