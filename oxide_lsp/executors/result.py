"""A whole run, as a user is told of it: the launch, its outcome, and how that compares."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from oxide_analyzers.diagnostics import Severity
from oxide_lsp.errors import ToolError
from oxide_lsp.executors.findings import KernelStopped
from oxide_lsp.executors.outcome import RunOutcome
from oxide_lsp.launch import expectations, history
from oxide_lsp.launch.expectations import OutputMismatch, ValueMismatch
from oxide_lsp.launch.history import RunChange, RunRecord
from oxide_lsp.launch.prepared import PreparedLaunch
from oxide_lsp.workspace.runs import SavedRun


@dataclass(frozen=True, slots=True)
class RunResult:
    executor_name: str
    launch: PreparedLaunch
    outcome: RunOutcome
    changes: Sequence[RunChange] = ()
    """Since the last run like it."""
    mismatches: Sequence[OutputMismatch] | None = None
    """None if the outputs were not compared with expected ones."""
    skips_expectations: bool = False
    """It started from a saved run that expects outputs, but its launch was changed."""

    @property
    def value_mismatches(self) -> list[ValueMismatch]:
        return [mismatch for mismatch in self.mismatches or () if isinstance(mismatch, ValueMismatch)]

    @property
    def has_errors(self) -> bool:
        """Whether a rule found an error before the run, or the executor during it."""
        if any(diagnostic.severity is Severity.ERROR for diagnostic in self.launch.description.diagnostics):
            return True
        return any(finding.is_error for finding in self.outcome.findings)

    @property
    def has_failed(self) -> bool:
        return self.has_errors or bool(self.mismatches) or self.outcome.was_stopped

    @property
    def blames_a_guess(self) -> bool:
        """Whether it found a fault under a launch that we chose in part, and that the program may never make."""
        description = self.launch.description
        has_findings = any(not isinstance(finding, KernelStopped) for finding in self.outcome.findings)
        return bool(description.guesses) and (has_findings or self.has_errors)


def compared(result: RunResult, source_path: str, saved: SavedRun | None) -> RunResult:
    """Adds what has changed since the kernel in `source_path` last ran, and what is not as `saved` expects."""
    launch, outcome = result.launch, result.outcome
    if not outcome.is_complete:
        return result
    record = RunRecord(source_path, outcome.device.name, launch.description, outcome.outputs, outcome.median_ms)
    changes = history.compare_and_keep(record)
    mismatches = None
    if saved is not None and saved.expect:
        mismatches = expectations.mismatches(saved, launch, outcome.outputs, outcome.unwritten)
    return replace(result, changes=changes, mismatches=mismatches)


@dataclass(frozen=True, slots=True)
class ChangedFile:
    path: str


@dataclass(frozen=True, slots=True)
class ChangedSettings:
    pass


@dataclass(frozen=True, slots=True)
class ChangedSavedRun:
    name: str


ChangedInput = ChangedFile | ChangedSettings | ChangedSavedRun
"""Why a result is out of date."""


class SavedRunStatus(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    ERROR = "error"
    """It could not be run."""


@dataclass(frozen=True, slots=True)
class SavedRunResult:
    """A saved run that was run as a test."""

    saved: SavedRun
    result: RunResult | ToolError

    @property
    def status(self) -> SavedRunStatus:
        if isinstance(self.result, ToolError):
            return SavedRunStatus.ERROR
        return SavedRunStatus.FAILED if self.result.has_failed else SavedRunStatus.PASSED
