"""The groups of `cp.async` copies. They complete in order, so two counts say which are still in flight."""

from oxide_analyzers.prover.smt.arithmetic import minimum
from oxide_analyzers.prover.smt.expressions import constant
from oxide_analyzers.prover.symbolic.context import SymbolicContext
from oxide_analyzers.prover.symbolic.events import BarrierPassage, CopyProgress
from oxide_analyzers.prover.symbolic.state import (
    BARRIER_COUNT,
    COMMITTED_GROUPS,
    PENDING_GROUPS,
    WARP_BARRIER_COUNT,
    SymbolicState,
)
from oxide_analyzers.ptx.async_effects import group_action
from oxide_analyzers.ptx.effects import AsyncCopyGroup


def apply(state: SymbolicState, effect: AsyncCopyGroup) -> None:
    """Commits a group, waits for groups, or does both."""
    action = group_action(effect)
    if action is None or COMMITTED_GROUPS not in state.registers:
        return
    if action.commits:
        state.registers[COMMITTED_GROUPS] += 1
        state.registers[PENDING_GROUPS] += 1
    if action.pending is not None:
        state.registers[PENDING_GROUPS] = minimum(state.registers[PENDING_GROUPS], constant(action.pending))


def progress(context: SymbolicContext, state: SymbolicState) -> CopyProgress | None:
    """None in a kernel with no `cp.async`."""
    if COMMITTED_GROUPS not in state.registers:
        return None
    committed = state.registers[COMMITTED_GROUPS]
    return CopyProgress(committed, committed - state.registers[PENDING_GROUPS], tuple(context.loop_counters))


def note_barrier(context: SymbolicContext, state: SymbolicState) -> None:
    """To be called once the barrier is counted. It does not order the copies that are still in flight."""
    if at_barrier := progress(context, state):
        counts = state.registers[BARRIER_COUNT], state.registers[WARP_BARRIER_COUNT]
        context.events.append(BarrierPassage(*counts, at_barrier, state.condition))
