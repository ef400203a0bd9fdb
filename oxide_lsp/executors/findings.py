"""What a run can find, as facts. `oxide_lsp.render.run_findings` makes the sentences.

The emulator's own findings are used as they are. Those here have the same four properties.
"""

from dataclasses import dataclass
from enum import StrEnum

from oxide_analyzers.diagnostics import Thread
from oxide_analyzers.emulator.findings import RuntimeFinding
from oxide_analyzers.emulator.origins.search import NonFiniteOutput
from oxide_analyzers.emulator.progress import LaunchProgress
from oxide_lsp.executors.driver import KernelError


@dataclass(frozen=True, kw_only=True)
class ExecutorFinding:
    lines: tuple[int, ...] = ()
    """Of the PTX, from 0: its own, and for a data race that of the other access. The driver knows none."""
    threads: tuple[Thread, ...] = ()
    """In the same order."""

    @property
    def code(self) -> str:
        """Its kind, as users see it."""
        raise NotImplementedError

    @property
    def is_error(self) -> bool:
        return True


RunFinding = RuntimeFinding | ExecutorFinding


# Timeouts. The cure differs between the executors.


@dataclass(frozen=True, kw_only=True)
class KernelTimeout(ExecutorFinding):
    seconds: float

    @property
    def code(self) -> str:
        return "timeout"


@dataclass(frozen=True, kw_only=True)
class EmulatorTimeout(KernelTimeout):
    """If threads were in a loop, it has the line of that, and the first of them."""

    looping_threads: int = 0
    progress: LaunchProgress | None = None


class GpuTimeout(KernelTimeout):
    pass


class SanitizerTimeout(KernelTimeout):
    pass


@dataclass(frozen=True, kw_only=True)
class KernelStopped(ExecutorFinding):
    """The user stopped it. If threads were seen in a loop, it has the line of that, and the first of them."""

    looping_threads: int = 0

    @property
    def code(self) -> str:
        return "stopped"

    @property
    def is_error(self) -> bool:
        """It may only have been slow."""
        return False


@dataclass(frozen=True, kw_only=True)
class UntracedNonFinite(ExecutorFinding):
    """An output has a NaN or an infinity that the inputs lack, and the emulator could not find what made it."""

    buffer: str
    index: int
    value: float

    @property
    def code(self) -> str:
        return NonFiniteOutput.code

    @property
    def is_error(self) -> bool:
        return False


# On the GPU


_KERNEL_ERROR_CODES = {
    KernelError.LAUNCH_FAILED: "trap",
    KernelError.ASSERT: "trap",
    KernelError.ILLEGAL_INSTRUCTION: "trap",
    KernelError.HARDWARE_STACK_ERROR: "trap",
    KernelError.ILLEGAL_ADDRESS: "bounds-invalid-address",
    KernelError.INVALID_ADDRESS_SPACE: "bounds-invalid-address",
    KernelError.MISALIGNED_ADDRESS: "bounds-misaligned",
    KernelError.LAUNCH_TIMEOUT: "timeout",
}


@dataclass(frozen=True, kw_only=True)
class GpuFault(ExecutorFinding):
    error: KernelError

    @property
    def code(self) -> str:
        return _KERNEL_ERROR_CODES[self.error]


@dataclass(frozen=True, kw_only=True)
class GuardBandWrite(ExecutorFinding):
    """The kernel wrote just before a buffer, or just after it."""

    buffer: str
    length: int
    first_index: int
    last_index: int

    @property
    def code(self) -> str:
        return "bounds-exceeded"


# Under compute-sanitizer


class SanitizerTool(StrEnum):
    MEMCHECK = "memcheck"
    RACECHECK = "racecheck"
    SYNCCHECK = "synccheck"
    INITCHECK = "initcheck"


@dataclass(frozen=True, kw_only=True)
class SharedMemoryHazard(ExecutorFinding):
    """A data race that racecheck found. The first line and thread are those of the later access."""

    later_access: str
    earlier_access: str
    """In the tool's word: `read` or `write`."""
    is_same_value: bool
    """Both wrote one value, so the race does no harm."""

    @property
    def code(self) -> str:
        return SanitizerTool.RACECHECK.value

    @property
    def is_error(self) -> bool:
        return not self.is_same_value


@dataclass(frozen=True, kw_only=True)
class SanitizerTrap(ExecutorFinding):
    exception: str
    """In the tool's words."""

    @property
    def code(self) -> str:
        return "trap"


@dataclass(frozen=True, kw_only=True)
class SanitizerRecord(ExecutorFinding):
    """Anything else that one of the tools found."""

    tool: SanitizerTool
    text: str
    """In the tool's words."""

    @property
    def code(self) -> str:
        return self.tool.value

    @property
    def is_error(self) -> bool:
        """To read an output before writing it is right, if the real host program fills it."""
        return self.tool is not SanitizerTool.INITCHECK
