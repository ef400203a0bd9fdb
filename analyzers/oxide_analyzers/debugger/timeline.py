"""Move through a run in both directions. It is deterministic, so going back is replaying from a checkpoint."""

import sys
import time
from collections.abc import Callable, Iterator

from oxide_analyzers.debugger.run_state import Found, RunState, start_of_batch, start_of_next_batch
from oxide_analyzers.debugger.skipping import Interests
from oxide_analyzers.emulator import EmulatedLaunch

Test = Callable[[RunState], Found | None]
"""Says what is to be found at a state's tick, if anything. The answer must not refer to the state, which moves on."""

_TICKS_BETWEEN_LOOKS_AT_THE_CLOCK = 128
_MIN_SECONDS_BETWEEN_CHECKPOINTS = 0.1
_RUNNING_TIME_PER_COPYING_TIME = 8
_MAX_CHECKPOINTS = 12


class Timeline:
    def __init__(self, launch: EmulatedLaunch) -> None:
        self.now = RunState(launch)
        self._checkpoints: dict[int, RunState] = {}
        """By their ticks. The start needs none."""
        self._seconds_between_checkpoints = _MIN_SECONDS_BETWEEN_CHECKPOINTS
        self._last_checkpoint_time = time.monotonic()

    def forwards(self, test: Test[Found], interests: Interests | None = None) -> Found | None:
        """Goes to the next tick at which `test` finds something, or else to the end.

        With `interests`, it is not asked in the batches that have none of them.
        """
        self._last_checkpoint_time = time.monotonic()
        while not self.now.has_ended:
            start = self.now.tick
            if interests is not None and interests.may_skip(self.now):
                self._keep_if_due(self.now)
                if interests.skip(self.now):
                    continue
                self.now = self.state_at(start)
            answer = self._advance(self.now, test, sys.maxsize)
            if answer is not None:
                return answer
        return None

    def backwards(self, test: Test[Found], before: int, since: int = 0) -> Iterator[tuple[int, Found]]:
        """What `test` finds before a tick, each with its tick, from the latest. `now` stays as it is."""
        while before > since:
            state = self._shortly_before(before - 1)
            first_tick = state.tick
            yield from reversed(self._all_found(state, test, before - 1))
            before = first_tick

    def state_at(self, tick: int) -> RunState:
        state = self._shortly_before(tick)
        self._advance(state, lambda state: None, tick)
        return state

    def go_to(self, tick: int) -> None:
        if tick != self.now.tick:
            self.now = self.state_at(tick)

    def _all_found(self, state: RunState, test: Test[Found], last_tick: int) -> list[tuple[int, Found]]:
        all_found = []

        def note(state: RunState) -> None:
            if state.tick <= last_tick and (answer := test(state)) is not None:
                all_found.append((state.tick, answer))

        note(state)
        self._advance(state, note, last_tick)
        return all_found

    def _advance(self, state: RunState, test: Test[Found], last_tick: int) -> Found | None:
        """It goes no further than to the start of the next batch."""
        last_tick = min(last_tick, start_of_next_batch(state.tick))
        while state.tick < last_tick and not state.has_ended:
            self._keep_if_due(state)
            answer = state.advance(test, min(last_tick, state.tick + _TICKS_BETWEEN_LOOKS_AT_THE_CLOCK))
            if answer is not None:
                return answer
        return None

    def _shortly_before(self, tick: int) -> RunState:
        """A new state that is in the tick's batch, and not after the tick."""
        state = self._nearest_checkpoint(tick)
        self._last_checkpoint_time = time.monotonic()
        if not state.is_at_start_of_batch and state.tick < start_of_batch(tick):
            self._advance(state, lambda state: None, tick)
        while state.tick < start_of_batch(tick) and not state.has_ended:
            state.skip_batch()
        return state

    def _nearest_checkpoint(self, tick: int) -> RunState:
        """A copy of the last one that is not after a tick."""
        earlier = [kept for kept in self._checkpoints if kept <= tick]
        return self._checkpoints[max(earlier)].copy() if earlier else RunState(self.now.launch)

    def _keep_if_due(self, state: RunState) -> None:
        started = time.monotonic()
        if started - self._last_checkpoint_time <= self._seconds_between_checkpoints:
            return
        self._checkpoints[state.tick] = state.copy()
        self._last_checkpoint_time = time.monotonic()
        affordable = (self._last_checkpoint_time - started) * _RUNNING_TIME_PER_COPYING_TIME
        self._seconds_between_checkpoints = max(_MIN_SECONDS_BETWEEN_CHECKPOINTS, affordable)
        if len(self._checkpoints) > _MAX_CHECKPOINTS:
            del self._checkpoints[self._least_useful(state.tick)]

    def _least_useful(self, newest: int) -> int:
        """The checkpoint that saves the least replaying, for its distance. So they thin out away from the newest."""
        ticks = sorted(self._checkpoints)
        gaps = {tick: tick - previous for previous, tick in zip([0, *ticks], ticks, strict=False) if tick != newest}
        return min(gaps, key=lambda tick: gaps[tick] / abs(newest - tick))
