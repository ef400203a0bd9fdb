"""Choose how to execute a loop: summarised for an arbitrary iteration, or unrolled."""

from oxide_analyzers.prover.smt.logic import TRUE
from oxide_analyzers.prover.symbolic.basic_blocks import BlockId
from oxide_analyzers.prover.symbolic.context import SymbolicContext
from oxide_analyzers.prover.symbolic.loop_body import ExecutableLoop, IterationEnd, LoopExit
from oxide_analyzers.prover.symbolic.loop_summary import summarise
from oxide_analyzers.prover.symbolic.state import SymbolicState

_MAX_UNROLLED_ITERATIONS = 66
"""Enough for a loop over the bits of a 64-bit number."""
_MAX_UNROLLED_INSTRUCTIONS = 30_000


class LoopExecutor:
    def __init__(self, context: SymbolicContext, iteration_limit: int | None) -> None:
        """With a limit, loops are cut off after that many iterations. What is then found can happen, but more may."""
        self._context = context
        self._iteration_limit = iteration_limit
        self._too_long_to_unroll: set[tuple[str, BlockId]] = set()
        """An inner loop is met many times, and is not tried again."""

    def execute(self, loop: ExecutableLoop, entry: SymbolicState) -> list[LoopExit]:
        """Adds the events of all iterations to the context.

        A summary is preferred. Where it loses an address or a test, as halving does, a short loop is unrolled whole.
        """
        if self._iteration_limit is not None:
            return self._unroll(loop, entry, self._iteration_limit).exits
        context = self._context
        summary = summarise(context, loop, entry)
        loop_key = (loop.function_name, loop.header)
        if summary.is_approximate and summary.may_unroll_whole and loop_key not in self._too_long_to_unroll:
            first_event = len(context.events)
            unrolled = self._unroll(loop, entry, _MAX_UNROLLED_ITERATIONS)
            if unrolled.back_edge is None:
                return unrolled.exits
            context.take_events_from(first_event)
            self._too_long_to_unroll.add(loop_key)
        context.events += summary.events
        return summary.exits

    def _unroll(self, loop: ExecutableLoop, entry: SymbolicState, iteration_limit: int) -> IterationEnd:
        """The exits of all iterations, and the back edge of the last.

        An iteration counts towards the limit only if some threads may leave in it, so that a loop with a constant
        count is followed further.
        """
        instruction_limit = self._context.executed_instructions + _MAX_UNROLLED_INSTRUCTIONS
        state = entry.where(TRUE)
        exits: list[LoopExit] = []
        counted_iterations = 0
        for _ in range(_MAX_UNROLLED_ITERATIONS):
            if counted_iterations >= iteration_limit or self._context.executed_instructions > instruction_limit:
                break
            path_before = state.path_condition
            end = loop.iterate(state)
            exits += end.exits
            if end.back_edge is None:
                return IterationEnd(None, exits)
            state = end.back_edge
            if state.path_condition is not path_before:
                counted_iterations += 1
        return IterationEnd(state, exits)
