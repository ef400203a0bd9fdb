"""The checks' part in machine code. It keeps their records up to date, and reports nothing.

An access goes through only if it plainly has no fault: every earlier one that it could conflict with is the thread's
own, or is its block's and lies before a barrier. Any other is left to the interpreter, where the observers judge it.
"""

from typing import Any

import numpy as np

from oxide_analyzers.emulator.native.accesses import Run, for_each_run
from oxide_analyzers.emulator.native.routines import Code, Record, Span, Table, routine
from oxide_analyzers.emulator.native.state import Machine, Status
from oxide_analyzers.emulator.native.structs import ArrayOf, Integer, ListOf, Struct
from oxide_analyzers.emulator.observers.shadow_memory import THREAD_MASK, TIME_SHIFT, are_of_other_threads

LOG_LENGTH = 2**16
_MAX_ENTRIES_OF_A_STEP = 64


class RegionRecords(Struct):
    """The observers' arrays for one region. The address of one that does not exist yet is 0."""

    is_watched = Integer()
    """Whether other threads can see it."""
    is_shared = Integer()
    readable_in = Integer()
    writable_in = Integer()
    """The epochs in which these records were last made ready for reads, and for writes."""
    last_writes = ArrayOf(np.int64)
    last_reads = ArrayOf(np.int64)
    other_reads = ArrayOf(np.int64)
    is_written = ArrayOf(np.uint8)
    """In shared memory for each granule, and in a buffer for each element."""
    mark_size = Integer()
    """The bytes that each item of `is_written` stands for. 0 if there are no such marks."""
    last_write_time = Integer()
    """Or a later one."""
    reach = Integer()


class CheckState(Struct):
    regions = ListOf(RegionRecords)
    epoch = Integer()
    """It goes up when the interpreter has made an access, after which any region's records may have changed."""
    granule_shift = Integer()
    has_clusters = Integer()
    """Then a block's shared memory is not only its own."""
    first_thread = Integer()
    now = Integer()
    block_barriers = ArrayOf(np.int64)
    """For each block of the batch, the time of its last barrier, as the observers know it."""
    batch_barrier = Integer()
    """That of the last one in machine code."""
    log = ArrayOf(np.int64)
    """The position of each barrier, and of each access for each of its elements."""
    log_length = Integer()


class _Access:
    """Writes the loops over the granules of the machine's current access."""

    def __init__(self, code: Code, machine: Record, state: Record) -> None:
        self._code = code
        self._access = machine.access
        self.records = state.regions[self._access.region_number]
        step = self._access.step
        self._size = step.size
        self._shift = state.granule_shift
        self._granule_count = self._size >> self._shift
        self._element_shift = code.lowest_bit(self._granule_count) - code.lowest_bit(step.element_count)
        self._time = state.now + 1
        self._first_thread = state.first_thread
        self._threads_per_block = machine.threads_per_block
        self._block_numbers = machine.block_numbers
        self._block_barriers = state.block_barriers
        self._batch_barrier = state.batch_barrier

    def for_each_granule(self, write: Any) -> None:
        """`write` gets a run, the span of its granules, and its stamps."""

        def write_run(run: Run) -> None:
            threads = self._first_thread + run.first_lane
            first_granule = run.position >> self._shift
            if run.width > 1:
                stamps = (self._time << TIME_SHIFT | threads) + self._code.counting(run.width)
                write(run, Span(first_granule, run.width), stamps)
                return
            with self._code.count(self._granule_count) as number:
                time = self._time + (number >> self._element_shift)
                write(run, Span(first_granule + number, 1), time << TIME_SHIFT | threads)

        for_each_run(self._code, self._access, write_run, joins_lanes=self._granule_count == 1)

    def may_race(self, run: Run, earlier: Any, stamps: Any) -> Any:
        block = self._block_numbers[run.first_lane]
        index_in_block = (earlier & THREAD_MASK) - (self._first_thread + block * self._threads_per_block)
        is_same_block = index_in_block.view(np.uint64) < self._threads_per_block.view(np.uint64)
        last_barrier = np.maximum(self._block_barriers[block], self._batch_barrier)
        is_ordered = is_same_block & (earlier >> TIME_SHIFT <= last_barrier)
        return are_of_other_threads(earlier, stamps) & ~is_ordered

    def is_of_this_step(self, stamps: Any) -> Any:
        return stamps >> TIME_SHIFT >= self._time


@routine(Machine, CheckState)
def _check_read(code: Code, machine: Record, state: Record) -> Status:
    access = _Access(code, machine, state)
    records = access.records
    last_writes, last_reads, other_reads = records.last_writes, records.last_reads, records.other_reads
    is_written = records.is_written
    is_shared = records.is_shared != 0

    def screen(run: Run, granules: Span, stamps: Any) -> None:
        code.finish_if(access.may_race(run, last_writes[granules], stamps).any(), Status.NEEDS_INTERPRETER)

    def require_written(run: Run, granules: Span, stamps: Any) -> None:
        code.finish_if((is_written[granules] == 0).any(), Status.NEEDS_INTERPRETER)

    def note(run: Run, granules: Span, stamps: Any) -> None:
        previous = last_reads[granules]
        last_reads[granules] = stamps
        is_displaced: Any = are_of_other_threads(previous, stamps)
        with code.when(is_displaced.any()):
            other_reads[granules] = np.where(is_displaced, previous, other_reads[granules])

    with code.when(is_shared):
        access.for_each_granule(require_written)
    # A barrier of the whole batch settles all that was done to shared memory before it.
    is_private = is_shared & (state.has_clusters == 0)
    are_writes_settled = is_private & (records.last_write_time <= state.batch_barrier)
    with code.when((last_writes.address != 0) & ~are_writes_settled):
        access.for_each_granule(screen)
    is_whole_batch = machine.running.lane_count == machine.lane_count
    will_be_settled = is_private & is_whole_batch & (machine.access.step.only_reads_follow != 0)
    with code.when(~will_be_settled):
        access.for_each_granule(note)
    return Status.DONE


@routine(Machine, CheckState)
def _check_write(code: Code, machine: Record, state: Record) -> Status:
    access = _Access(code, machine, state)
    records = access.records
    last_writes, last_reads, other_reads = records.last_writes, records.last_reads, records.other_reads
    replaced = Table(machine.scratch.address, np.int64)
    has_shared_address = code.variable(False, bool)

    def screen(run: Run, granules: Span, stamps: Any) -> None:
        code.finish_if(access.may_race(run, last_writes[granules], stamps).any(), Status.NEEDS_INTERPRETER)
        with code.when(last_reads.address):
            by_last = access.may_race(run, last_reads[granules], stamps)
            by_other = access.may_race(run, other_reads[granules], stamps)
            code.finish_if((by_last | by_other).any(), Status.NEEDS_INTERPRETER)

    def claim(run: Run) -> None:
        """Two lanes that write one address meet in its first granule."""
        granules = Span(run.position >> state.granule_shift, run.width)
        earlier = last_writes[granules]
        replaced[Span(run.first_lane, run.width)] = earlier
        last_writes[granules] = state.now + 1 << TIME_SHIFT
        has_shared_address.value |= access.is_of_this_step(earlier).any()

    def give_back(run: Run) -> None:
        earlier = replaced[run.first_lane]
        with code.when(~access.is_of_this_step(earlier)):
            last_writes[run.position >> state.granule_shift] = earlier

    def note(run: Run, granules: Span, stamps: Any) -> None:
        last_writes[granules] = stamps

    access.for_each_granule(screen)
    for_each_run(code, machine.access, claim, joins_lanes=machine.access.step.size >> state.granule_shift == 1)
    with code.when(has_shared_address.value):
        for_each_run(code, machine.access, give_back, joins_lanes=False)
        code.finish(Status.NEEDS_INTERPRETER)
    access.for_each_granule(note)
    return Status.DONE


@routine(Machine, RegionRecords)
def _mark_written(code: Code, machine: Record, records: Record) -> None:
    is_written, mark_size, size = records.is_written, records.mark_size, machine.access.step.size
    size_shift = code.lowest_bit(size)

    def mark_of(position: Any) -> Any:
        return (position.view(np.uint64) // mark_size.view(np.uint64)).view(np.int64)

    def mark_one(run: Run) -> None:
        is_written[Span(run.position >> size_shift, run.width)] = True

    def mark_several(run: Run) -> None:
        """An access may cover several elements, or straddle two."""
        with code.count(mark_of(run.position + size - 1) + 1, start=mark_of(run.position)) as index:
            is_written[index] = True

    with code.when(mark_size == size):
        for_each_run(code, machine.access, mark_one, joins_lanes=True)
    with code.when((mark_size != size) & (mark_size != 0)):
        for_each_run(code, machine.access, mark_several, joins_lanes=False)


@routine(Machine, CheckState, int)
def _log(code: Code, machine: Record, state: Record, count: Any) -> None:
    with code.count(count) as number:
        state.log[state.log_length + number] = machine.position
    state.log_length += count


def _pause_if_log_is_full(code: Code, state: Record) -> None:
    code.finish_if(state.log_length > LOG_LENGTH - _MAX_ENTRIES_OF_A_STEP, Status.PAUSED)


@routine(Machine, CheckState)
def check_access(code: Code, machine: Record, state: Record) -> Status:
    step = machine.access.step
    records = state.regions[machine.access.region_number]
    code.finish_if(records.is_watched == 0, Status.DONE)
    _pause_if_log_is_full(code, state)
    writes = step.writes != 0
    code.finish_if(np.where(writes, records.writable_in, records.readable_in) != state.epoch, Status.NEEDS_PREPARATION)
    with code.when(writes):
        code.finish_if(code.call(_check_write, machine, state), Status.NEEDS_INTERPRETER)
        code.call(_mark_written, machine, records)
        records.last_write_time = state.now + step.element_count
    with code.when(~writes):
        code.finish_if(code.call(_check_read, machine, state), Status.NEEDS_INTERPRETER)
    records.reach = np.maximum(records.reach, machine.access.end)
    state.now += step.element_count
    code.call(_log, machine, state, step.element_count)
    return Status.DONE


@routine(Machine, CheckState)
def pass_barrier(code: Code, machine: Record, state: Record) -> Status:
    _pause_if_log_is_full(code, state)
    state.batch_barrier = state.now
    code.call(_log, machine, state, 1)
    return Status.DONE
