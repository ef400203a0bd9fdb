"""What a run gives back, from a GPU or from the emulator."""

from dataclasses import dataclass, field

from oxide_analyzers.diagnostics import Thread
from oxide_analyzers.ptx.datatypes import Array


@dataclass(frozen=True, slots=True)
class Device:
    name: str
    capability: int = 0
    """90 for sm_90."""
    cuda: tuple[int, int] = (0, 0)
    """The version that its driver supports."""
    peak: float = 0
    """The bytes that its memory can move in a second."""
    index: int = 0
    count: int = 0
    """Of the machine's GPUs."""

    @property
    def is_gpu(self) -> bool:
        return self.capability > 0


CPU = Device("CPU (emulator)")


@dataclass(frozen=True, slots=True)
class RunReport:
    """A fault in words, whether the emulator, the GPU's driver or compute-sanitizer found it."""

    code: str
    message: str
    lines: tuple[int, ...] = ()
    """Of the PTX, from 0: its own, and for a data race that of the other access."""
    threads: tuple[Thread, ...] = ()
    is_error: bool = True


@dataclass(frozen=True, slots=True)
class RunOutcome:
    device: Device
    outputs: dict[str, Array] = field(default_factory=dict)
    unwritten: dict[str, Array] = field(default_factory=dict)
    """For each output where that is known, whether no thread wrote each element."""
    printed: str = ""
    reports: tuple[RunReport, ...] = ()
    milliseconds: tuple[float, ...] = ()
    """Of each timed launch."""
    is_complete: bool = True
    """If not, a report says what ended it."""
