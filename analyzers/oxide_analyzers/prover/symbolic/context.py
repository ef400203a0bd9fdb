"""What all parts of a symbolic execution share."""

from dataclasses import dataclass, field

from oxide_analyzers.prover.smt.expressions import Expr, VariableExpr, varying_in
from oxide_analyzers.prover.symbolic.events import ThreadEvent
from oxide_analyzers.prover.symbolic.launch import SymbolicLaunch
from oxide_analyzers.prover.symbolic.machine_integers import WrappingModel


@dataclass(slots=True, eq=False)
class SymbolicContext:
    launch: SymbolicLaunch
    wrapping: WrappingModel = field(default_factory=WrappingModel)
    events: list[ThreadEvent] = field(default_factory=list)
    """In program order. A loop takes back those of an iteration that it only tried out."""
    loop_counters: list[Expr] = field(default_factory=list)
    """Of the summarised loops that the thread is in, the outermost first."""
    executed_instructions: int = 0

    @property
    def varying(self) -> frozenset[VariableExpr]:
        """All that tells one execution of the current instruction from another: ids, and loop counters."""
        return varying_in([*self.launch.thread_ids, *self.launch.block_ids, *self.loop_counters])

    def take_events_from(self, start: int) -> list[ThreadEvent]:
        """Removes and returns the events from that index on."""
        taken = self.events[start:]
        del self.events[start:]
        return taken
