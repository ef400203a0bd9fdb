"""An emulation with all the checks attached."""

from collections.abc import Sequence
from dataclasses import dataclass

from oxide_analyzers.emulator.address_space import MemoryRegion
from oxide_analyzers.emulator.emulation import Emulation
from oxide_analyzers.emulator.events import Observer
from oxide_analyzers.emulator.findings import FindingLog, RuntimeFinding
from oxide_analyzers.emulator.launch import EmulatedLaunch
from oxide_analyzers.emulator.observers.asynchronous import asynchronous_checks
from oxide_analyzers.emulator.observers.granules import granule_size
from oxide_analyzers.emulator.observers.standard_checks import StandardChecks
from oxide_analyzers.ptx.datatypes import Array


@dataclass(frozen=True, slots=True)
class EmulationResult:
    buffers: dict[str, Array]
    """The bytes of each, afterwards."""
    written: dict[str, Array]
    """For each buffer that was written to, whether each of its elements was."""
    reach: dict[str, int]
    """How many bytes each buffer would need, to hold all that was accessed."""
    printed: str
    findings: list[RuntimeFinding]
    """A fault that ended the launch is the last."""
    is_complete: bool


class CheckedRun:
    """Drive `emulation` as you like, and ask for `result` at any time."""

    def __init__(self, launch: EmulatedLaunch, observers: Sequence[Observer] = ()) -> None:
        """`observers` are attached after the checks."""
        self.log = FindingLog()
        checks = StandardChecks(self.log, launch)
        self._usage = checks.usage
        asynchronous = asynchronous_checks(self.log, launch, granule_size(launch.module))
        self._checkers = [*checks.observers, *asynchronous]
        self.emulation = Emulation(launch, [*self._checkers, *observers], checks)

    def change_observers(self, observers: Sequence[Observer]) -> None:
        """The checks stay."""
        self.emulation.change_observers([*self._checkers, *observers])

    def write_marks(self, buffer: MemoryRegion, element_size: int) -> Array:
        """Whether each element has been written. The run goes on marking this very array."""
        return self._usage.marks_of(buffer, element_size)

    def result(self) -> EmulationResult:
        emulation = self.emulation
        findings = self.log.findings
        if emulation.fault is not None:
            findings.append(emulation.fault)
        buffers = {}
        written = {}
        reach = {}
        for name, region in emulation.buffers.items():
            buffers[name] = region.data[: region.size]
            reach[name] = self._usage.reach.get(region, 0)
            if region in self._usage.written:
                written[name] = self._usage.written[region]
        return EmulationResult(
            buffers=buffers,
            written=written,
            reach=reach,
            printed=emulation.printed,
            findings=findings,
            is_complete=emulation.next_step is None and emulation.fault is None,
        )


def run(launch: EmulatedLaunch, observers: Sequence[Observer] = ()) -> EmulationResult:
    """Runs a launch to its end, with all the checks and any further observers."""
    checked = CheckedRun(launch, observers)
    checked.emulation.run()
    return checked.result()
