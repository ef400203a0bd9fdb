"""What an executor gives back."""

import statistics
from dataclasses import dataclass, field

from oxide_analyzers.ptx.datatypes import Array
from oxide_lsp.executors.devices import Device
from oxide_lsp.executors.findings import KernelStopped, RunFinding


@dataclass(frozen=True, slots=True)
class RunOutcome:
    device: Device
    outputs: dict[str, Array] = field(default_factory=dict)
    """The mutable buffers, and any other that was written."""
    unwritten: dict[str, Array] = field(default_factory=dict)
    """A flat mask of the elements that no thread wrote, for each output where that is known."""
    printed: str = ""
    findings: tuple[RunFinding, ...] = ()
    milliseconds: tuple[float, ...] = ()
    """Of each timed launch."""
    is_complete: bool = True
    """If not, a finding says what ended it."""

    @property
    def was_stopped(self) -> bool:
        return any(isinstance(finding, KernelStopped) for finding in self.findings)

    @property
    def median_ms(self) -> float | None:
        return statistics.median(self.milliseconds) if self.milliseconds else None
