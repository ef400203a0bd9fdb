"""Run a launch in the emulator, and see whether it has the fault that the solver suggests."""

import contextlib
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace

import numpy as np

from oxide_analyzers import emulator
from oxide_analyzers.diagnostics import Thread
from oxide_analyzers.emulator import async_findings, findings
from oxide_analyzers.emulator.findings import OutOfBounds, RuntimeFinding
from oxide_analyzers.emulator.observers.granules import granule_size
from oxide_analyzers.prover.counterexamples.findings import CertainPanic, OverlappingCopy, WrappedIndex, WrappedSize
from oxide_analyzers.prover.counterexamples.watchers import (
    AccessWatcher,
    CheckWatcher,
    InstructionWatcher,
    LeftoverFiller,
    SeenAccess,
    ValueBlindRaceDetector,
)
from oxide_analyzers.prover.properties.queries import FaultCase, FaultKind
from oxide_analyzers.prover.smt.solver import SolverModel
from oxide_analyzers.prover.symbolic.events import LocalAccess
from oxide_analyzers.ptx.modifiers import StateSpace

_RACE_FINDINGS = (
    findings.DataRace,
    async_findings.AccessInFlight,
    async_findings.EarlyIssue,
    async_findings.EarlyRelease,
)
_BARRIER_FINDINGS = (
    findings.DivergentBarrier,
    findings.MissingLane,
    findings.LaneNotInMask,
    async_findings.IncompleteWarp,
)


@dataclass(frozen=True, slots=True)
class FaultConfirmation:
    case: FaultCase
    model: SolverModel
    thread: Thread
    """The model's first."""
    shortened_buffers: Mapping[str, int]
    """The true size of each buffer that is too large for the emulator, which gets only its start."""
    deciding_buffers: Set[str]
    """Those whose contents the fault depends on."""

    def finding_in(self, launch: emulator.EmulatedLaunch) -> RuntimeFinding | None:
        match self.case.kind:
            case FaultKind.RACE:
                return self._best_of(launch, _RACE_FINDINGS)
            case FaultKind.OVERLAPPING_COPY:
                return self._overlapping_copy(launch)
            case FaultKind.MISSED_BARRIER:
                return self._best_of(launch, _BARRIER_FINDINGS)
            case FaultKind.DEADLOCK:
                return self._best_of(launch, (async_findings.Deadlock,))
            case FaultKind.MISALIGNED:
                return self._best_of(launch, (findings.MisalignedAccess,))
            case FaultKind.OVERRUN:
                return self._overrun(launch)
            case FaultKind.WRAPPED_INDEX:
                return self._wrapped_index(launch)
            case FaultKind.WRAPPED_SIZE:
                return self._wrapped_size(launch)
            case FaultKind.PANIC:
                return self._panic(launch)
            case FaultKind.UNWRITTEN_READ:
                return _unwritten_read(launch)

    def _best_of(
        self, launch: emulator.EmulatedLaunch, kinds: tuple[type[RuntimeFinding], ...]
    ) -> RuntimeFinding | None:
        """An error before a warning, and the fault that was sought before another of its kind."""
        result = _run(launch, [LeftoverFiller(StateSpace.LOCAL)])
        all_findings = result.findings
        if not result.is_complete and not all_findings:
            raise emulator.CannotEmulateError("the replay was cut off, as it would be with other data")
        overrun_buffers = {finding.location.buffer for finding in all_findings if isinstance(finding, OutOfBounds)}
        if overrun_buffers & self.deciding_buffers:
            return None  # the fault may come from the zeros that the emulator reads there
        wanted_findings = [finding for finding in all_findings if isinstance(finding, kinds)]
        return max(
            wanted_findings, key=lambda finding: (finding.is_error, self._is_on_sought_lines(finding)), default=None
        )

    def _is_on_sought_lines(self, finding: RuntimeFinding) -> bool:
        return set(finding.lines) <= set(self.case.lines)

    def _overlapping_copy(self, launch: emulator.EmulatedLaunch) -> OverlappingCopy | None:
        log = findings.FindingLog()
        _run(launch, [ValueBlindRaceDetector(log, launch.geometry, granule_size(launch.module))])
        for race in log.findings:
            is_between_writes = isinstance(race, findings.DataRace) and race.writes and race.other_writes
            if is_between_writes and self._is_on_sought_lines(race):
                return OverlappingCopy(**vars(race))
        return None

    def _overrun(self, launch: emulator.EmulatedLaunch) -> RuntimeFinding | None:
        """Another overrun does not count, since a raw pointer's buffer has only the size that we made up for it."""
        access = self.case.access
        assert access is not None
        if isinstance(access, LocalAccess):
            return self._overrun_at_modelled_offset(launch, access.name, access.array)
        name = access.region.name if access.region else None
        if name is not None and name in self.shortened_buffers:
            return self._overrun_at_modelled_offset(launch, name, range(self.shortened_buffers[name]))
        for finding in _run(launch).findings:
            is_real = isinstance(finding, OutOfBounds) and finding.location.buffer not in self.shortened_buffers
            if is_real and self._is_on_sought_lines(finding):
                return finding
        return None

    def _overrun_at_modelled_offset(
        self, launch: emulator.EmulatedLaunch, name: str | None, array: range
    ) -> OutOfBounds | None:
        """For an array that is not a region of the emulator's: it has these bytes of its region."""
        seen = self._modelled_access(launch, array.start)
        if seen is None:
            return None
        location = replace(
            seen.location, buffer=name, offset=seen.location.offset - array.start, buffer_size=len(array)
        )
        return OutOfBounds(
            instructions=(seen.instruction,), threads=(seen.thread,), location=location, writes=seen.writes
        )

    def _wrapped_index(self, launch: emulator.EmulatedLaunch) -> WrappedIndex | None:
        seen = self._modelled_access(launch, 0)
        if seen is None:
            return None
        return WrappedIndex(
            instructions=(seen.instruction,), threads=(seen.thread,), location=seen.location, writes=seen.writes
        )

    def _wrapped_size(self, launch: emulator.EmulatedLaunch) -> WrappedSize | None:
        assert self.case.overflow is not None
        instruction = self.case.overflow.instruction
        watcher = InstructionWatcher(instruction)
        _run(launch, [watcher])
        return WrappedSize(instructions=(instruction,), threads=(watcher.thread,)) if watcher.thread else None

    def _modelled_access(self, launch: emulator.EmulatedLaunch, start: int) -> SeenAccess | None:
        access = self.case.access
        assert access is not None
        watcher = AccessWatcher(access.line, self.thread, start + self.model.value_of(access.offset))
        _run(launch, [watcher])
        return watcher.seen

    def _panic(self, launch: emulator.EmulatedLaunch) -> CertainPanic | None:
        check = self.case.check
        assert check is not None
        watcher = CheckWatcher(check)
        _run(launch, [watcher])
        return CertainPanic(instructions=(check.branch,), threads=(watcher.thread,)) if watcher.thread else None


def _unwritten_read(launch: emulator.EmulatedLaunch) -> RuntimeFinding | None:
    """Many kernels read more of a tile than they wrote, and discard it. So it counts only if it changes the output."""
    on_zeros = _run(launch)
    reads = [finding for finding in on_zeros.findings if isinstance(finding, findings.UninitializedRead)]
    if not reads or not on_zeros.is_complete:
        return None
    on_junk = _run(launch, [LeftoverFiller(StateSpace.SHARED)])
    is_same = all(np.array_equal(data, on_junk.buffers[name]) for name, data in on_zeros.buffers.items())
    return None if is_same else reads[0]


def _run(launch: emulator.EmulatedLaunch, observers: Sequence[emulator.Observer] = ()) -> emulator.EmulationResult:
    """What was found before the emulator had to give up still counts."""
    checked = emulator.CheckedRun(launch, observers)
    with contextlib.suppress(emulator.CannotEmulateError):
        checked.emulation.run()
    return checked.result()
