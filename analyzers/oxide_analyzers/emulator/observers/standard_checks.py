"""The observers that watch every run. They come along into machine code, so they do not hold a launch back."""

from typing import TYPE_CHECKING

from oxide_analyzers.emulator.findings import FindingLog
from oxide_analyzers.emulator.launch import EmulatedLaunch
from oxide_analyzers.emulator.observers.bounds import BoundsChecker
from oxide_analyzers.emulator.observers.buffer_usage import BufferUsage
from oxide_analyzers.emulator.observers.divergence import DivergenceChecker
from oxide_analyzers.emulator.observers.granules import granule_size
from oxide_analyzers.emulator.observers.races import RaceDetector
from oxide_analyzers.emulator.observers.uninitialized import UninitializedReadChecker

if TYPE_CHECKING:
    from oxide_analyzers.emulator.native.checks import RunningChecks


class StandardChecks:
    """A `native.checks.CompiledChecks`."""

    def __init__(self, log: FindingLog, launch: EmulatedLaunch) -> None:
        granule = granule_size(launch.module)
        self.uninitialized = UninitializedReadChecker(log, granule)
        self.races = RaceDetector(log, launch.geometry, granule)
        self.divergence = DivergenceChecker(log)
        self.usage = BufferUsage()
        self.observers = (BoundsChecker(log), self.uninitialized, self.races, self.divergence, self.usage)

    def start(self) -> "RunningChecks":
        from oxide_analyzers.emulator.observers.running_checks import RunningStandardChecks  # few runs get this far

        return RunningStandardChecks(self.races, self.uninitialized, self.divergence, self.usage)
