"""All that the cost model has found for one kernel of the source."""

from dataclasses import dataclass

from oxide_analyzers.diagnostics import Diagnostic
from oxide_analyzers.rules.compiled import Rewrite
from oxide_lsp.compile.result import Line
from oxide_lsp.estimating.launch_cost import LaunchCost


@dataclass(frozen=True, slots=True)
class SpeedHint:
    diagnostic: Diagnostic
    rewrite: Rewrite | None = None
    """It becomes the diagnostic's fix once it has been tried."""


@dataclass(frozen=True, slots=True)
class InstanceCost:
    as_launched: LaunchCost
    telling: LaunchCost
    """The hints and the shares come from this. It is the same, unless the host's launch is too small to tell."""


@dataclass(frozen=True, slots=True)
class NoEstimate:
    reason: str
    origins: tuple[tuple[Line, ...], ...]
    """Those of the entry at the time."""


@dataclass(frozen=True, slots=True)
class KernelCosts:
    instances: tuple[InstanceCost, ...] = ()
    """Those that have an estimate."""
    hints: tuple[SpeedHint, ...] = ()
    failure: str | None = None
    """Why an instance has no estimate."""
    microseconds_before: float | None = None
    """The estimate of the slowest instance before the last edit that changed its code or its launch."""

    @property
    def slowest(self) -> InstanceCost | None:
        return max(self.instances, key=lambda instance: instance.as_launched.estimate.microseconds, default=None)
