"""What all parts of a symbolic execution share."""

from dataclasses import dataclass, field

from oxide_analyzers.prover.smt.expressions import Expr, VariableExpr, varying_in
from oxide_analyzers.prover.symbolic.events import SymbolicRegion, ThreadEvent
from oxide_analyzers.prover.symbolic.launch import SymbolicLaunch
from oxide_analyzers.prover.symbolic.machine_integers import WrappingModel
from oxide_analyzers.ptx.syntax import Instruction


@dataclass(frozen=True, slots=True)
class Trust:
    """What an execution may assume, to be checked afterwards. Whatever fails the check is withdrawn for the next."""

    overflowing: frozenset[int] | None = frozenset()
    """The instructions that must wrap exactly, by where they start in the PTX. None stands for all."""
    lanes_converge: bool = True
    """That the lanes of a shuffle or a vote all meet at the same instruction."""

    def must_be_exact(self, instruction: Instruction) -> bool:
        return self.overflowing is None or instruction.start in self.overflowing


@dataclass(slots=True, eq=False)
class SymbolicContext:
    launch: SymbolicLaunch
    trust: Trust
    wrapping: WrappingModel = field(default_factory=WrappingModel)
    events: list[ThreadEvent] = field(default_factory=list)
    """In program order. A loop takes back those of an iteration that it only tried out."""
    loop_counters: list[Expr] = field(default_factory=list)
    """Of the summarised loops that the thread is in, the outermost first."""
    lanes_of_masks: dict[Expr, Expr] = field(default_factory=dict)
    """For each mask of lanes, whether it has the launch's `partner_lane`."""
    mbarrier_arrays: list[SymbolicRegion] = field(default_factory=list)
    """The variables that have been seen to hold mbarriers. Each has counts in the state."""
    wait_succeeds: bool | None = None
    """What a try at an mbarrier gives, while a loop that only waits is examined."""
    assumes_convergence: bool = False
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
