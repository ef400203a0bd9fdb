"""Search the history for a chain of synchronisation from one access to another: PTX's *causality order*.

A link of a chain is a barrier, or a release and an acquire that meet at a flag. A release is a releasing write,
or a fence and then a strong write. An acquire is an acquiring read, or a strong read and then a fence. The read must
get the value of that write, or one that atomic updates have made of it, and the scope of each side must include the
other's thread. A fence also serves the threads that meet its own at a barrier, as it does on a GPU.

The search goes back in time from the later access. It answers many questions at once, with a bit for each.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from oxide_analyzers.emulator.address_space import RANK_SHIFT, is_global_address
from oxide_analyzers.emulator.geometry import LaunchGeometry
from oxide_analyzers.emulator.observers.sync_history import (
    BlockBarrierRecord,
    FenceRecord,
    FlagRecord,
    SplitBarrierRecord,
    SyncHistory,
    SyncRecord,
    WarpBarrierRecord,
)
from oxide_analyzers.ptx.architecture import WARP


class OrderQuestion(NamedTuple):
    """Is an earlier access ordered before the one that a thread makes now?"""

    time: int
    """Of the earlier access."""
    earlier_thread: int
    later_thread: int
    flag: int
    """The address, if the earlier access is a strong write, since that is before whatever follows a read of it.
    Otherwise 0."""


class _ThreadSet(NamedTuple):
    whole_blocks: set[int]
    others: list[int]
    """The threads of the blocks that are not whole."""


class _ThreadMarks:
    """For each thread, a bit for each question in which it has some part."""

    def __init__(self, threads_per_block: int) -> None:
        self._threads_per_block = threads_per_block
        self._of_thread = defaultdict[int, int](int)
        self._of_block = defaultdict[int, int](int)

    def of(self, thread: int) -> int:
        return self._of_thread.get(thread, 0) | self._of_block.get(thread // self._threads_per_block, 0)

    def add(self, thread: int, bits: int) -> None:
        if bits:
            self._of_thread[thread] |= bits

    def add_all(self, other: "_ThreadMarks", threads: _ThreadSet) -> None:
        """Gives each of these threads the bits that it has in `other`."""
        for thread in threads.others:
            self.add(thread, other.of(thread))
        if not threads.whole_blocks:
            return
        for block in threads.whole_blocks & other._of_block.keys():
            self._of_block[block] |= other._of_block[block]
        for thread, bits in other._of_thread.items():
            if thread // self._threads_per_block in threads.whole_blocks:
                self.add(thread, bits)

    def share_within(self, blocks: Container[int]) -> None:
        for thread in list(self._of_thread):
            block = thread // self._threads_per_block
            if block in blocks:
                self._of_block[block] |= self._of_thread.pop(thread)

    def share_among(self, groups: Iterable[Sequence[int]]) -> None:
        if not self._of_thread:
            return
        for threads in groups:
            bits = 0
            for thread in threads:
                bits |= self._of_thread.get(thread, 0)
            if bits:
                self._of_thread.update(dict.fromkeys(threads, bits))


class _Scope:
    """The chains that are half-way through a flag, either within a block or across the grid."""

    def __init__(self, threads_per_block: int, threads_in_scope: int) -> None:
        self._threads_in_scope = threads_in_scope
        self.before_fence = _ThreadMarks(threads_per_block)
        """Threads that will run an acquiring fence. An earlier strong read of theirs continues the chain."""
        self.before_write = _ThreadMarks(threads_per_block)
        """Threads that will write a flag that is acquired. An earlier releasing fence continues the chain."""
        self._acquired: dict[int, defaultdict[int, int]] = {}
        """By address, and then by which block or grid: the chains that will acquire the present value."""
        self._stored = defaultdict[tuple[int, int], int](int)
        """By address and thread: the chains that will acquire what the thread stores there later."""

    def read(self, thread: int, address: int, bits: int) -> None:
        if bits:
            readers = self._acquired.setdefault(address, defaultdict(int))
            readers[thread // self._threads_in_scope] |= bits

    def write(self, thread: int, address: int, overwrites: bool) -> int:
        """The chains that this write continues, if it releases."""
        readers = self._acquired.get(address)
        bits = readers[thread // self._threads_in_scope] if readers else 0
        self.before_write.add(thread, bits)
        if overwrites and bits:
            self._stored[address, thread] |= bits
        return bits | self._stored.get((address, thread), 0)

    def hide_earlier_writes(self, address: int) -> None:
        self._acquired.pop(address, None)


class CausalitySearch:
    def __init__(self, geometry: LaunchGeometry, questions: Sequence[OrderQuestion], is_strong: bool) -> None:
        """`is_strong` is about the later accesses. Those bypass the caches, and so need no acquiring fence."""
        self._questions = questions
        self._blocks_per_cluster = geometry.blocks_per_cluster
        self._threads_per_block = geometry.threads_per_block
        self._before = _ThreadMarks(self._threads_per_block)
        """Threads whose accesses, up to where the search has come, are before the later access."""
        self._in_block = _Scope(self._threads_per_block, self._threads_per_block)
        self._in_grid = _Scope(self._threads_per_block, self._threads_per_block * geometry.block_count)
        self._questions_by_flag = defaultdict[int, int](int)
        self._passed: dict[int, list[int]] = {}
        """By named barrier: the bits of the threads that will pass it, for each of `_all_marks`."""
        self._arrived_at: set[int] = set()
        """The barriers at which the search has met arrivals. A thread that passes one before is of another round."""
        self._was_observed = 0
        """The questions whose earlier access is a write that has been read on the way to the later one."""
        self.cost = len(questions)

        for number, question in enumerate(questions):
            self._before.add(question.later_thread, 1 << number)
            if question.flag:
                self._questions_by_flag[self._own_copy(question.later_thread, question.flag)] |= 1 << number
            if is_strong:
                self._in_block.before_fence.add(question.later_thread, 1 << number)
                self._in_grid.before_fence.add(question.later_thread, 1 << number)

    def first_unordered(self, history: SyncHistory) -> int | None:
        """The number of a question whose answer is no. One that the history is too short for has no answer."""
        records = history.newest_first()
        record = next(records, None)
        newest_first = sorted(enumerate(self._questions), key=lambda numbered: -numbered[1].time)
        for number, question in newest_first:
            if question.time <= history.forgotten_until:
                return None
            while record is not None and record.time >= question.time:
                self._go_back_over(record)
                record = next(records, None)
            ordered = self._before.of(question.earlier_thread) | self._was_observed
            if not ordered >> number & 1:
                return number
        return None

    def _go_back_over(self, record: SyncRecord) -> None:
        self.cost += record.cost
        match record:
            case BlockBarrierRecord():
                blocks = set(record.participants.tolist())
                for marks in self._all_marks():
                    marks.share_within(blocks)
            case WarpBarrierRecord():
                groups = self._groups_of(record)
                for marks in self._all_marks():
                    marks.share_among(groups)
            case SplitBarrierRecord():
                for thread, barrier in zip(record.participants.tolist(), record.barriers.tolist(), strict=True):
                    self._go_back_over_split_barrier(thread, barrier, record.is_arrival)
            case FenceRecord():
                self._go_back_over_fence(record)
            case FlagRecord():
                accesses = zip(record.participants[::-1].tolist(), record.addresses[::-1].tolist(), strict=True)
                for thread, address in accesses:
                    self._go_back_over_flag(record, thread, self._own_copy(thread, address))

    def _own_copy(self, thread: int, address: int) -> int:
        """Each block has its own shared memory at the same addresses, which have 32 bits. This tells them apart."""
        if is_global_address(address):
            return address
        block = thread // self._threads_per_block
        if self._blocks_per_cluster > 1 and (rank_field := address >> RANK_SHIFT & 0xFF):
            block += rank_field - 1 - block % self._blocks_per_cluster
            address -= rank_field << RANK_SHIFT
        return address + (block << 32)

    def _go_back_over_split_barrier(self, thread: int, barrier: int, is_arrival: bool) -> None:
        all_marks = self._all_marks()
        if is_arrival:
            self._arrived_at.add(barrier)
            for marks, bits in zip(all_marks, self._passed.get(barrier, ()), strict=False):
                marks.add(thread, bits)
            return
        if barrier in self._arrived_at or barrier not in self._passed:
            self._arrived_at.discard(barrier)
            self._passed[barrier] = [0] * len(all_marks)
        for index, marks in enumerate(all_marks):
            self._passed[barrier][index] |= marks.of(thread)

    def _all_marks(self) -> list[_ThreadMarks]:
        marks = [self._before]
        for scope in (self._in_block, self._in_grid):
            marks += [scope.before_fence, scope.before_write]
        return marks

    def _groups_of(self, record: WarpBarrierRecord) -> list[list[int]]:
        """The threads that have met each other."""
        first_threads = record.participants - record.participants % self._threads_per_block % WARP
        groups = []
        for first_thread, mask in sorted(set(zip(first_threads.tolist(), record.masks.tolist(), strict=True))):
            lane_count = min(WARP, self._threads_per_block - first_thread % self._threads_per_block)
            groups.append([first_thread + lane_id for lane_id in range(lane_count) if mask >> lane_id & 1])
        return groups

    def _scopes_of(self, record: FenceRecord | FlagRecord) -> tuple[_Scope, ...]:
        return (self._in_block, self._in_grid) if record.is_wide else (self._in_block,)

    def _go_back_over_fence(self, fence: FenceRecord) -> None:
        blocks, counts = np.unique(fence.participants // self._threads_per_block, return_counts=True)
        is_whole = counts == self._threads_per_block
        threads = _ThreadSet(set(blocks[is_whole].tolist()), fence.participants[np.repeat(~is_whole, counts)].tolist())
        scopes = self._scopes_of(fence)
        if fence.releases:
            for scope in scopes:
                self._before.add_all(scope.before_write, threads)
        if fence.acquires:
            for scope in scopes:
                scope.before_fence.add_all(self._before, threads)

    def _go_back_over_flag(self, access: FlagRecord, thread: int, address: int) -> None:
        scopes = self._scopes_of(access)
        if access.writes:
            for scope in scopes:
                bits = scope.write(thread, address, access.overwrites)
                if access.releases:
                    self._before.add(thread, bits)
        if access.overwrites:
            self._in_block.hide_earlier_writes(address)
            self._in_grid.hide_earlier_writes(address)
        if access.reads and (bits := self._before.of(thread)):
            for scope in scopes:
                scope.read(thread, address, bits if access.acquires else scope.before_fence.of(thread))
            if not access.writes:
                self._was_observed |= bits & self._questions_by_flag.get(address, 0)
