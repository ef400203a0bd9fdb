"""The sentence for each finding of a run. The prover's counterexamples use the emulator's too."""

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.emulator import findings
from oxide_analyzers.emulator.async_findings import AsyncFinding
from oxide_analyzers.emulator.findings import BufferLocation, RuntimeFinding
from oxide_analyzers.emulator.origins.search import NonFiniteOutput
from oxide_analyzers.ptx.effects import MbarrierOperation
from oxide_analyzers.ptx.modifiers import ThreadScope
from oxide_analyzers.rules.wording import count
from oxide_lsp.executors.driver import KernelError
from oxide_lsp.executors.findings import (
    EmulatorTimeout,
    ExecutorFinding,
    GpuFault,
    GpuTimeout,
    GuardBandWrite,
    KernelStopped,
    RunFinding,
    SanitizerRecord,
    SanitizerTimeout,
    SanitizerTool,
    SanitizerTrap,
    SharedMemoryHazard,
    UntracedNonFinite,
)
from oxide_lsp.executors.places import places_of
from oxide_lsp.launch.prepared import LaunchDescription
from oxide_lsp.render import run_origins
from oxide_lsp.render.async_findings import describe_async_finding, describe_other_async_place
from oxide_lsp.render.locations import describe_byte, describe_element
from oxide_lsp.render.progress import describe_timeout

_KERNEL_ERRORS = {
    KernelError.LAUNCH_FAILED: "the kernel trapped: an index was out of range, or it panicked",
    KernelError.ASSERT: "the kernel failed a device-side assertion",
    KernelError.ILLEGAL_INSTRUCTION: "the kernel ran an illegal instruction",
    KernelError.HARDWARE_STACK_ERROR: "the kernel overflowed its stack",
    KernelError.ILLEGAL_ADDRESS: "illegal memory access: the kernel used an address outside its buffers",
    KernelError.INVALID_ADDRESS_SPACE: "the kernel used a pointer into the wrong address space",
    KernelError.MISALIGNED_ADDRESS: "the kernel used a misaligned address",
    KernelError.LAUNCH_TIMEOUT: "the display's watchdog stopped the kernel",
}
_HOW_TO_LOCATE = "Sanitize, or a run on the CPU, names the line and the thread"


def describe_finding(finding: RunFinding, grid: Dim3, block: Dim3) -> str:
    """The launch's shape decides how many coordinates a thread is named with."""
    if isinstance(finding, AsyncFinding):
        return describe_async_finding(finding, grid, block)
    if isinstance(finding, RuntimeFinding):
        return _describe_emulator_finding(finding, grid, block)
    return _describe_executor_finding(finding, grid, block)


def describe_in_launch(finding: RunFinding, description: LaunchDescription) -> str:
    """The same, with the message of a panic."""
    sentence = describe_finding(finding, description.grid, description.block)
    if isinstance(finding, findings.KernelTrap):
        line = places_of(description, finding).main
        if line is not None and line in description.panics:
            sentence += f" at `{description.panics[line]}`"
    return sentence


def describe_other_place(finding: RunFinding) -> str:
    """The label of the second line of a finding."""
    if isinstance(finding, AsyncFinding):
        return describe_other_async_place(finding)
    return "the NaN is made here" if isinstance(finding, NonFiniteOutput) else "the other access"


def describe_kernel_error(error: KernelError) -> str:
    return f"{_KERNEL_ERRORS[error]} ({error})"


# The emulator


def _describe_emulator_finding(finding: RuntimeFinding, grid: Dim3, block: Dim3) -> str:
    thread, *others = (thread.within(grid, block) for thread in finding.threads)
    match finding:
        case NonFiniteOutput():
            return run_origins.describe_origin(finding, grid, block)
        case findings.KernelTrap():
            return f"{thread} trapped: an index was out of range, or it panicked"
        case findings.FailedAssertion():
            return f"{thread} fails an assertion: {finding.condition}"
        case findings.InvalidAddress():
            access = f"{_verb(finding.writes)} the illegal address {finding.address:#x}"
            return f"{thread} {access}, which is in none of its buffers"
        case findings.MisalignedAccess():
            access = f"{_verb(finding.writes)} {finding.size} bytes at {describe_byte(finding.location)}"
            return f"{thread} {access}, which is a misaligned address"
        case findings.OutOfBounds():
            access = f"{_verb(finding.writes)} {describe_element(finding.location)}"
            return f"out of bounds: {thread} {access}, which has {_length(finding.location)}"
        case findings.DataRace():
            accesses = f"{thread} {_verb(finding.writes)} it and {others[0]} {_verb(finding.other_writes)} it"
            return f"data race on {describe_element(finding.location)}: {accesses}, {_why_unordered(finding)}"
        case findings.UninitializedRead():
            element = describe_element(finding.location)
            return f"uninitialized shared memory: {thread} reads {element}, which no thread has written"
        case findings.DivergentBarrier():
            fate = "has exited" if finding.other_has_exited else "waits at another"
            return f"{thread} waits at this barrier, and {others[0]} {fate}"
        case findings.LaneNotInMask():
            return f"{thread} takes part in this, but the mask leaves its lane out"
        case findings.MissingLane():
            return f"{thread} waits here for lane {finding.lane_id} of its warp, which never comes"
        case findings.LaneOutOfStep():
            return (
                f"{thread} runs this without lane {finding.lane_id} of its warp, which has exited: that lane ran it "
                "earlier, paired with another warp operation. Check that no lane skips one"
            )
    raise NotImplementedError(f"{type(finding).__name__} has no wording")


def _why_unordered(race: findings.DataRace) -> str:
    """Where the accesses look as if they were meant to be safe, it says why they are not."""
    reason = "with nothing to order them"
    if any(isinstance(instruction.effect, MbarrierOperation) for instruction in race.instructions):
        return f"{reason}: a barrier must lie between an mbarrier's `init` or `inval` and its uses"
    accesses = [access for instruction in race.instructions for access in instruction.effect.accesses]
    if not accesses or not all(access.is_strong for access in accesses):
        return reason
    if any(access.scope is ThreadScope.BLOCK for access in accesses):
        return f"{reason}: an atomic of block scope is atomic only within its block"
    return f"{reason}: volatile accesses order nothing"


def _verb(writes: bool) -> str:
    return "writes" if writes else "reads"


def _length(location: BufferLocation) -> str:
    if location.element_size:
        return count(location.buffer_size // location.element_size, "element")
    return count(location.buffer_size, "byte")


# Timeouts, the GPU and compute-sanitizer


def _describe_executor_finding(finding: ExecutorFinding, grid: Dim3, block: Dim3) -> str:
    match finding:
        case EmulatorTimeout():
            cure = describe_timeout(finding.progress)
            where = _describe_looping_threads(finding, grid, block)
            return f"the kernel did not finish in {finding.seconds:g} s and was stopped{where}; {cure}"
        case GpuTimeout():
            cure = "look for an infinite loop, which a run on the CPU names, or raise `run.timeout`"
            return f"the kernel did not finish in {finding.seconds:g} s and was stopped; {cure}"
        case KernelStopped():
            return f"the kernel was stopped{_describe_looping_threads(finding, grid, block)}"
        case SanitizerTimeout():
            cure = "look for an infinite loop or a barrier that some threads miss, or raise `run.sanitize_timeout`"
            return f"the kernel did not finish in {finding.seconds:g} s; {cure}"
        case UntracedNonFinite():
            return run_origins.describe_untraced(finding)
        case GpuFault():
            return f"{describe_kernel_error(finding.error)}; {_HOW_TO_LOCATE}"
        case GuardBandWrite():
            return f"{_describe_guard_band_write(finding)}; {_HOW_TO_LOCATE}"
        case SharedMemoryHazard():
            return _describe_hazard(finding)
        case SanitizerTrap():
            return f"{finding.threads[0]} trapped: {finding.exception}"
        case SanitizerRecord():
            return _describe_sanitizer_record(finding)
    raise NotImplementedError(f"{type(finding).__name__} has no wording")


def _describe_looping_threads(finding: EmulatorTimeout | KernelStopped, grid: Dim3, block: Dim3) -> str:
    if not finding.threads:
        return ""
    threads = finding.threads[0].within(grid, block)
    if finding.looping_threads > 1:
        threads += f" and {count(finding.looping_threads - 1, 'other')}"
    return f", with {threads} still in this loop"


def _describe_guard_band_write(write: GuardBandWrite) -> str:
    elements = f"`{write.buffer}[{write.first_index}]`"
    if write.last_index > write.first_index:
        elements += f" to `{write.buffer}[{write.last_index}]`"
    return f"out of bounds: the kernel wrote {elements}, but `{write.buffer}` has {count(write.length, 'element')}"


def _describe_hazard(hazard: SharedMemoryHazard) -> str:
    later = f"{hazard.threads[0]} {hazard.later_access}s"
    earlier = f"{hazard.threads[1]} {hazard.earlier_access}s"
    sentence = f"data race: {later} shared memory that {earlier}, with nothing to order them"
    if hazard.is_same_value:
        sentence += "; the value is the same"
    return sentence


def _describe_sanitizer_record(record: SanitizerRecord) -> str:
    text = record.text[:1].lower() + record.text[1:].replace("__", "")  # the tool writes `Invalid __global__ read`
    sentence = f"{record.threads[0]}: {text}"
    if record.tool is SanitizerTool.INITCHECK:
        sentence += "; that is right only if the host fills the buffer first"
    return sentence
