"""What became of each variant, and which of them wins. These are plain data, since a prepared sweep stores them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum

from oxide_analyzers.diagnostics import Dim3
from oxide_lsp.compile.result import Resources


class Rejection(StrEnum):
    DOES_NOT_COMPILE = "does-not-compile"
    CANNOT_LAUNCH = "cannot-launch"
    RACES = "races"
    FAULTS = "faults"
    """It goes out of bounds, misses a barrier, panics, or does not end."""
    DIFFERS = "differs"


class Safety(StrEnum):
    """What is known of races and missed barriers in a variant that was not rejected."""

    PROVED = "proved"
    EMULATED = "emulated"
    """It was not proved, but the emulator's checks found nothing in a run."""
    UNKNOWN = "unknown"


class OutputCheck(StrEnum):
    REFERENCE = "reference"
    """The others are compared with it."""
    SAME = "same"
    SAME_WHEN_SMALLER = "same-when-smaller"
    """On a smaller problem, which the emulator can afford."""
    UNCHECKED = "unchecked"


@dataclass(frozen=True, slots=True)
class VariantResult:
    kernel: str
    values: dict[str, str] = field(default_factory=dict)
    """Of the parameters that are varied."""
    is_as_written: bool = False
    is_last_save: bool = False
    grid: Dim3 | None = None
    block: Dim3 | None = None
    resources: Resources | None = None
    rejection: Rejection | None = None
    safety: Safety = Safety.UNKNOWN
    output: OutputCheck = OutputCheck.UNCHECKED
    notes: tuple[str, ...] = ()
    """Why it was rejected, or was not proved, checked or timed, in the words of the tool that was asked."""
    microseconds: float | None = None
    limiter: str | None = None
    """What an estimate says holds it back."""

    def noting(self, *notes: str) -> "VariantResult":
        return replace(self, notes=(*self.notes, *notes))

    def rejected(self, rejection: Rejection, reason: str) -> "VariantResult":
        return replace(self, rejection=rejection, notes=(reason,), microseconds=None)

    @property
    def may_win(self) -> bool:
        is_examined = self.safety is not Safety.UNKNOWN and self.output is not OutputCheck.UNCHECKED
        return self.rejection is None and is_examined and self.microseconds is not None


@dataclass(frozen=True, slots=True)
class TuningResult:
    """Of a sweep that has ended, or of one so far."""

    kernel: str
    arguments: dict[str, str]
    """The first variant's, as a user would write them."""
    device: str
    is_measured: bool
    """Otherwise the times are estimates for that device."""
    planned: int
    """The variants that are to be tried."""
    combinations: int
    """All that there are. If that is more, a search picks among them."""
    variants: tuple[VariantResult, ...] = ()
    """In the order in which they were tried."""
    is_geometry_guessed: bool = False
    was_stopped: bool = False

    @property
    def winner(self) -> VariantResult | None:
        return fastest(variant for variant in self.variants if variant.may_win)

    @property
    def reference(self) -> VariantResult | None:
        return next((variant for variant in self.variants if variant.output is OutputCheck.REFERENCE), None)

    @property
    def ranked(self) -> list[VariantResult]:
        """The fastest first, and the rejected ones last."""
        return sorted(self.variants, key=lambda variant: (variant.rejection is not None, _time_of(variant)))


def fastest(variants: Iterable[VariantResult]) -> VariantResult | None:
    timed = [variant for variant in variants if variant.rejection is None and variant.microseconds is not None]
    return min(timed, key=_time_of, default=None)


def _time_of(variant: VariantResult) -> float:
    return float("inf") if variant.microseconds is None else variant.microseconds
