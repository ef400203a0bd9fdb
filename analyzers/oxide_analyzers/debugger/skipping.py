"""Pass over the batches of blocks in which nothing can stop the session. They run untracked, so as machine code."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

from oxide_analyzers.debugger.run_state import RunState
from oxide_analyzers.debugger.stops import WatchedMemory
from oxide_analyzers.ptx.datatypes import Array


@dataclass(frozen=True, slots=True)
class Interests:
    """All that a run forwards may stop for."""

    interruption: threading.Event
    thread_numbers: Sequence[int] = ()
    memory: Sequence[WatchedMemory] = ()
    stops_at_faults: bool = False

    def may_skip(self, state: RunState) -> bool:
        """Whether a batch starts here that, as far as can be told beforehand, has nothing of interest."""
        if not state.is_at_start_of_batch or self.interruption.is_set():
            return False
        batch = state.step.batch
        if batch.block_count == batch.geometry.block_count:
            return False
        if any(number - batch.first_thread in range(len(batch.lanes)) for number in self.thread_numbers):
            return False
        return all(_write_marks(state, memory) is not None for memory in self._memory_seen(state))

    def skip(self, state: RunState) -> bool:
        """False if the batch had something of interest after all. The state is then of no more use."""
        all_marks = [marks for memory in self._memory_seen(state) if (marks := _write_marks(state, memory)) is not None]
        for marks in all_marks:
            marks.fill(False)
        if not state.skip_batch(self.interruption):
            return False
        has_fault = self.stops_at_faults and any(finding.is_error for finding in state.new_findings)
        return not has_fault and not any(marks.any() for marks in all_marks)

    def _memory_seen(self, state: RunState) -> list[WatchedMemory]:
        """By the threads of the running batch."""
        batch = state.step.batch
        end = batch.first_thread + len(batch.lanes)
        return [
            memory
            for memory in self.memory
            if memory.thread_numbers.start < end and batch.first_thread < memory.thread_numbers.stop
        ]


def _write_marks(state: RunState, memory: WatchedMemory) -> Array | None:
    """The checks' own record of which of its elements were written. They keep one only for the launch's buffers."""
    for region in state.buffers.values():
        if region.element_size and memory.address in region.span:
            offset = memory.address - region.generic_address
            first = max(offset, 0) // region.element_size
            last = (offset + memory.type.size - 1) // region.element_size
            return state.checked.write_marks(region, region.element_size)[first : last + 1]
    return None
