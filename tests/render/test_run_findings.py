import pytest

from oxide_analyzers.diagnostics import Thread
from oxide_analyzers.emulator.findings import RuntimeFinding
from oxide_lsp.executors.driver import KernelError
from oxide_lsp.executors.findings import (
    EmulatorTimeout,
    GpuFault,
    GpuTimeout,
    GuardBandWrite,
    SanitizerRecord,
    SanitizerTimeout,
    SanitizerTool,
    SanitizerTrap,
    SharedMemoryHazard,
)
from oxide_lsp.render.run_findings import describe_finding
from tests.analyzers.emulator.kernels import findings

DECLARATIONS = ".extern .shared .b32 dynamic[]; .global .b8 text[2] = {110, 0};"
FIRST = "thread 0 of block 0"
SENTENCES = {
    "trap;": f"{FIRST} trapped: an index was out of range, or it panicked",
    ".param .b64 p; mov.u64 %rd1, text; st.param.b64 [p], %rd1; call __assertfail, (p);": (
        f"{FIRST} fails an assertion: n"
    ),
    "st.u32 [16], 1;": f"{FIRST} writes the illegal address 0x10, which is in none of its buffers",
    "ld.u32 %r1, [%out+2];": f"{FIRST} reads 4 bytes at byte 2 of `out`, which is a misaligned address",
    "st.u32 [%out+16], 1;": f"out of bounds: {FIRST} writes `out[4]`, which has 4 elements",
    ".local .b8 a_0[1]; st.u8 [a_0+1], 1;": f"out of bounds: {FIRST} writes byte 1 of `a`, which has 1 byte",
    ".local .b8 __local_depot0[1]; st.u8 [__local_depot0+1], 1;": (
        f"out of bounds: {FIRST} writes byte 1 of a local array, which has 1 byte"
    ),
    "st.u32 [%out], %thread;": (
        f"data race on `out[0]`: {FIRST} writes it and thread 3 of block 0 writes it, with nothing to order them"
    ),
    "st.volatile.u32 [%out], %thread;": (
        f"data race on `out[0]`: {FIRST} writes it and thread 3 of block 0 writes it, with nothing to order them: "
        "volatile accesses order nothing"
    ),
    "@%p1 vote.sync.any.pred %p2, %p1, 15; vote.sync.any.pred %p2, %p1, 15;": (
        "thread 1 of block 0 runs this without lane 0 of its warp, which has exited: that lane ran it earlier, "
        "paired with another warp operation. Check that no lane skips one"
    ),
    "ld.shared.u32 %r1, [dynamic];": (
        f"uninitialized shared memory: {FIRST} reads byte 0 of dynamic shared memory, which no thread has written"
    ),
    "@%p1 exit; bar.sync 0;": f"{FIRST} waits at this barrier, and thread 1 of block 0 has exited",
    "bar.warp.sync 14;": f"{FIRST} takes part in this, but the mask leaves its lane out",
    "@!%p1 vote.sync.any.pred %p2, %p1, 15; bar.sync 0;": (
        f"{FIRST} waits here for lane 1 of its warp, which never comes"
    ),
}


def finding_of(body):
    (finding,) = findings(f"setp.eq.u32 %p1, %thread, 1; {body}", DECLARATIONS, shared_bytes=4)
    return finding


@pytest.mark.parametrize("body", SENTENCES)
def test_the_sentence_of_a_finding(body):
    assert describe_finding(finding_of(body), (1, 1, 1), (4, 1, 1)) == SENTENCES[body]


def test_every_kind_of_finding_has_a_sentence():
    emulators_own = {kind for kind in RuntimeFinding.__subclasses__() if kind.__module__ == RuntimeFinding.__module__}
    assert {type(finding_of(body)) for body in SENTENCES} == emulators_own


THREADS = (Thread((1, 0, 0), (2, 0, 0)), Thread((1, 0, 0), (3, 0, 0)))


def hazard(later, is_same_value):
    return SharedMemoryHazard(later_access=later, earlier_access="write", is_same_value=is_same_value, threads=THREADS)


def record(tool, text):
    return SanitizerRecord(tool=tool, text=text, threads=THREADS[:1])


@pytest.mark.parametrize(
    ("finding", "code", "is_error", "words"),
    [
        (EmulatorTimeout(seconds=1.5), "timeout", True, "in 1.5 s and was stopped; look for an infinite loop, pass"),
        (
            GpuTimeout(seconds=3.0),
            "timeout",
            True,
            "in 3 s and was stopped; look for an infinite loop, which a run on the CPU names",
        ),
        (SanitizerTimeout(seconds=9), "timeout", True, "or raise `run.sanitize_timeout`"),
        (GpuFault(error=KernelError.LAUNCH_FAILED), "trap", True, "the kernel trapped"),
        (GpuFault(error=KernelError.ILLEGAL_ADDRESS), "bounds-invalid-address", True, "illegal memory access"),
        (GpuFault(error=KernelError.MISALIGNED_ADDRESS), "bounds-misaligned", True, "misaligned address"),
        (
            GuardBandWrite(buffer="out", length=8, first_index=8, last_index=8),
            "bounds-exceeded",
            True,
            "wrote `out[8]`, but `out` has 8 elements",
        ),
        (
            GuardBandWrite(buffer="out", length=8, first_index=-2, last_index=-1),
            "bounds-exceeded",
            True,
            "wrote `out[-2]` to `out[-1]`, but",
        ),
        (
            hazard("read", False),
            "racecheck",
            True,
            "data race: thread 2 of block 1 reads shared memory that thread 3 of block 1 writes",
        ),
        (hazard("write", True), "racecheck", False, "; the value is the same"),
        (SanitizerTrap(exception="Trace trap", threads=THREADS), "trap", True, "thread 2 of block 1 trapped: Trace"),
        (record(SanitizerTool.MEMCHECK, "Invalid __global__ read"), "memcheck", True, "block 1: invalid global read"),
        (record(SanitizerTool.SYNCCHECK, "Barrier error"), "synccheck", True, "block 1: barrier error"),
        (record(SanitizerTool.INITCHECK, "Uninitialized read"), "initcheck", False, "only if the host fills"),
    ],
)
def test_what_a_gpu_or_the_sanitizer_finds(finding, code, is_error, words):
    assert (finding.code, finding.is_error) == (code, is_error)
    assert words in describe_finding(finding, (2, 1, 1), (4, 1, 1))


@pytest.mark.parametrize("error", KernelError)
def test_a_fault_on_the_gpu_names_the_drivers_error(error):
    fault = GpuFault(error=error)
    assert fault.code and f"(CUDA_ERROR_{error.name})" in describe_finding(fault, (1, 1, 1), (1, 1, 1))
