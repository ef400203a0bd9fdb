"""Move through a run in both directions. It is deterministic, so going back is replaying from a checkpoint."""

import sys
import time
from collections.abc import Callable, Iterator

from oxide_analyzers.debugger.run_state import Found, RunState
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

    def forwards(self, test: Test[Found]) -> Found | None:
        """Goes to the next tick at which `test` finds something, or else to the end."""
        return self._advance(self.now, test, sys.maxsize)

    def backwards(self, test: Test[Found], before: int) -> Iterator[tuple[int, Found]]:
        """What `test` finds before a tick, each with its tick, from the latest. `now` stays as it is."""
        while before > 0:
            state = self._nearest_checkpoint(before - 1)
            first_tick = state.tick
            yield from reversed(self._all_found(state, test, before - 1))
            before = first_tick

    def state_at(self, tick: int) -> RunState:
        state = self._nearest_checkpoint(tick)
        self._advance(state, lambda state: None, tick)
        return state

    def go_to(self, tick: int) -> None:
        if tick != self.now.tick:
            self.now = self.state_at(tick)

    def _all_found(self, state: RunState, test: Test[Found], last_tick: int) -> list[tuple[int, Found]]:
        all_found = []

        def note(state: RunState) -> None:
            if (found := test(state)) is not None:
                all_found.append((state.tick, found))

        note(state)
        self._advance(state, note, last_tick)
        return all_found

    def _advance(self, state: RunState, test: Test[Found], last_tick: int) -> Found | None:
        due = time.monotonic() + self._seconds_between_checkpoints
        while state.tick < last_tick and not state.has_ended:
            if time.monotonic() > due:
                self._keep(state)
                due = time.monotonic() + self._seconds_between_checkpoints
            found = state.advance(test, min(last_tick, state.tick + _TICKS_BETWEEN_LOOKS_AT_THE_CLOCK))
            if found is not None:
                return found
        return None

    def _nearest_checkpoint(self, tick: int) -> RunState:
        """A copy of the last one that is not after a tick."""
        earlier = [kept for kept in self._checkpoints if kept <= tick]
        return self._checkpoints[max(earlier)].copy() if earlier else RunState(self.now.launch)

    def _keep(self, state: RunState) -> None:
        started = time.monotonic()
        self._checkpoints[state.tick] = state.copy()
        affordable = (time.monotonic() - started) * _RUNNING_TIME_PER_COPYING_TIME
        self._seconds_between_checkpoints = max(_MIN_SECONDS_BETWEEN_CHECKPOINTS, affordable)
        if len(self._checkpoints) > _MAX_CHECKPOINTS:
            del self._checkpoints[self._least_useful(state.tick)]

    def _least_useful(self, newest: int) -> int:
        """The checkpoint that saves the least replaying, for its distance. So they thin out away from the newest."""
        ticks = sorted(self._checkpoints)
        gaps = {tick: tick - previous for previous, tick in zip([0, *ticks], ticks, strict=False) if tick != newest}
        return min(gaps, key=lambda tick: gaps[tick] / abs(newest - tick))
