"""Execute a kernel until all that the execution assumed is either shown to hold, or is a stated limit."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from oxide_analyzers.prover.giving_up import ProofDeadline
from oxide_analyzers.prover.overflow import limits
from oxide_analyzers.prover.properties.queries import ThreadPair
from oxide_analyzers.prover.properties.warps import LanePair
from oxide_analyzers.prover.smt import solver
from oxide_analyzers.prover.smt.logic import all_of
from oxide_analyzers.prover.symbolic.context import Trust
from oxide_analyzers.prover.symbolic.execution import SymbolicExecution, execute
from oxide_analyzers.prover.symbolic.launch import SymbolicLaunch
from oxide_analyzers.prover.verdicts import OverflowLimit

_MAX_MILLISECONDS = 1000


@dataclass(frozen=True, slots=True)
class SettledExecution:
    execution: SymbolicExecution
    trust: Trust
    limits: tuple[OverflowLimit, ...]
    """The execution is true to the kernel for the sizes within these."""


def settled_execution(new_launch: Callable[[], SymbolicLaunch], deadline: ProofDeadline) -> SettledExecution:
    """Each assumption is checked under those before it, so the first that a real run breaks cannot go unseen."""
    trust = Trust()
    overflowing: set[int] = set()
    while True:
        execution = execute(new_launch(), trust, deadline)
        if execution.assumes_convergence and _may_diverge(execution, deadline):
            trust = replace(trust, lanes_converge=False)
            continue
        settlement = limits.settle(execution, deadline)
        if not settlement.overflowing:
            return SettledExecution(execution, trust, settlement.limits)
        overflowing |= settlement.overflowing
        trust = replace(trust, overflowing=frozenset(overflowing))


def _may_diverge(execution: SymbolicExecution, deadline: ProofDeadline) -> bool:
    pair = ThreadPair(execution.launch, (), in_same_block=True)
    lanes = LanePair(execution, pair)
    diverges = all_of(pair.context, lanes.in_same_warp, lanes.disagree_on_collectives)
    return not solver.is_unsatisfiable(
        diverges, min(deadline.query_milliseconds(), _MAX_MILLISECONDS), tries_products=False
    )
