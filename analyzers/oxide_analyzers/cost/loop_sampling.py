"""Run only some of a long loop's iterations, each of which stands for its neighbours.

Two iterations show how far each register moves in one, and how many are left. Each thread's registers are then set
to those of a few iterations that are spread over the rest, and to those of its last one.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from oxide_analyzers.cost import trip_counts
from oxide_analyzers.cost.block_sampling import GOLDEN_RATIO
from oxide_analyzers.cost.errors import CannotEstimateError
from oxide_analyzers.cost.skeleton import HeaderProbe
from oxide_analyzers.emulator.events import ExecutionStep
from oxide_analyzers.ptx.datatypes import Array
from oxide_analyzers.ptx.operands import Register
from oxide_analyzers.ptx.syntax import Instruction

_STEPS_OF_A_LOOP = 320
"""About how many instructions the samples of one loop may take."""
_FEWEST_SAMPLES = 2
_MOST_SAMPLES = 16
_WATCHED_ITERATIONS = 2
_SHORT_FILLING_LOOP = 64
"""A loop that fills memory which is read again is run whole up to this many iterations."""


@dataclass(frozen=True, slots=True)
class _WatchedIteration:
    steps_before: int
    registers: dict[Register, Array]
    """At its start. Each array here has an item for every lane of the batch."""
    differences: dict[int, tuple[Array, Array]]
    """By the `id` of each exit test: its left side less its right, and whether a lane made it."""


@dataclass(slots=True)
class _Jumps:
    starts: dict[Register, Array]
    strides: dict[Register, Array]
    last_of_lane: Array
    """Iterations are counted from the first that is skipped."""
    last_of_warp: Array
    count: int
    done: int = 0


class LoopVisit:
    """One run of a loop, from where threads enter it."""

    def __init__(self, probe: HeaderProbe, weights: Array, first_step: int) -> None:
        self.first_step = first_step
        self.weights = weights
        """For each lane, how many times what it does now counts. An array never changes, but is replaced."""
        self.iteration = -1
        """Of those that were run."""
        self.goes_round = False
        self._probe = probe
        self._outer_weights = weights
        self._watched: deque[_WatchedIteration] = deque(maxlen=_WATCHED_ITERATIONS)
        self._tests: dict[int, Instruction] = {}
        self._watches_from = 0
        self._jumps: _Jumps | None = None

    def start_iteration(self, step: ExecutionStep, steps_before: int, is_hurried: bool) -> None:
        """In a hurry, a loop that data can end early is taken to run to the end of its counter."""
        self.iteration += 1
        self.weights = self._outer_weights
        exits = self._probe.exits
        may_watch = bool(exits.tests) and self.iteration >= self._watches_from
        if self._jumps is None and may_watch and (is_hurried or not exits.has_other_exits):
            registers = {
                register: step.frame.read_each(register, register.type, step.batch.lanes).copy()
                for register in exits.carried
            }
            now = _WatchedIteration(steps_before, registers, {})
            if len(self._watched) == _WATCHED_ITERATIONS:
                self._jumps = self._plan(step, now)
                self._watched.clear()
            else:
                self._watched.append(now)
        if self._jumps is not None:
            self._jump(step, self._jumps)

    def note_test(self, step: ExecutionStep, test: Instruction) -> None:
        if not self._watched:
            return
        left, right = (step.frame.read_each(side, test.mnemonic.type, step.lanes) for side in test.effect.sources[:2])
        differences = np.zeros(len(step.batch.lanes), np.int64)
        differences[step.lanes] = left.astype(np.int64) - right.astype(np.int64)
        was_made = np.zeros(len(differences), bool)
        was_made[step.lanes] = True
        self._watched[-1].differences[id(test)] = (differences, was_made)
        self._tests[id(test)] = test

    def _plan(self, step: ExecutionStep, now: _WatchedIteration) -> _Jumps | None:
        lanes = step.lanes
        first, second = self._watched
        self._watches_from = 2 * self.iteration
        strides = {}
        for register, values in now.registers.items():
            stride = values - second.registers[register]
            if (stride == second.registers[register] - first.registers[register])[lanes].all():
                strides[register] = stride
        left = self._iterations_left(first, second)[lanes]
        most_left = int(left.max())
        exits = self._probe.exits
        if not exits.counters.issubset(strides):
            return None
        if most_left == trip_counts.NEVER:
            stands_still = all(not strides[counter][lanes].any() for counter in exits.counters)
            if stands_still and len(strides) == len(exits.carried) and exits.counters and not exits.has_other_exits:
                raise CannotEstimateError("a loop never ends", exits.line)
            return None
        pairs = _STEPS_OF_A_LOOP // (2 * (now.steps_before - second.steps_before))
        count = min(max(2 * pairs, _FEWEST_SAMPLES), _MOST_SAMPLES)
        if most_left <= (_SHORT_FILLING_LOOP if self._probe.changes_memory else count + 1):
            self._watches_from = self.iteration + most_left + 1
            return None
        batch = step.batch
        last_of_lane = np.zeros(len(batch.lanes), np.int64)
        last_of_lane[lanes] = left
        last_of_warp = np.zeros(batch.warp_count, np.int64)
        np.maximum.at(last_of_warp, batch.warps, last_of_lane)
        return _Jumps(now.registers, strides, last_of_lane, last_of_warp, count)

    def _iterations_left(self, first: _WatchedIteration, second: _WatchedIteration) -> Array:
        left = np.full(len(self.weights), trip_counts.NEVER)
        for key in first.differences.keys() & second.differences.keys():
            earlier, made_earlier = first.differences[key]
            latest, made_latest = second.differences[key]
            until_change = trip_counts.iterations_until_change(self._tests[key], earlier, latest)
            left = np.where(made_earlier & made_latest, np.minimum(left, until_change), left)
        return left

    def _jump(self, step: ExecutionStep, jumps: _Jumps) -> None:
        """A lane that would have left the loop by now runs its last iteration, and is not counted."""
        batch = step.batch
        chosen, stands_for = _sample_of_each_warp(jumps, np.arange(batch.warp_count) // batch.geometry.warps_per_block)
        wanted = chosen[batch.warps]
        self.weights = self._outer_weights * np.where(wanted <= jumps.last_of_lane, stands_for[batch.warps], 0)
        iterations = np.minimum(wanted, jumps.last_of_lane)
        for register, stride in jumps.strides.items():
            values = jumps.starts[register] + stride * iterations.astype(stride.dtype)
            step.frame.write(register, step.lanes, values[step.lanes])
        jumps.done += 1
        if jumps.done > jumps.count:
            self._jumps = None
            self._watches_from = self.iteration + 1


def _sample_of_each_warp(jumps: _Jumps, blocks: Array) -> tuple[Array, Array]:
    """The iteration that each warp runs next, and how many that stands for.

    Blocks choose different ones. A block's choices mirror each other, so that steadily growing work comes out right.
    """
    last = jumps.last_of_warp
    strata = np.clip(last, 1, jumps.count)
    size, longer_ones = np.divmod(last, strata)
    start = jumps.done * size + np.minimum(jumps.done, longer_ones)
    size = size + (jumps.done < longer_ones)
    place = (0.3 + (blocks + jumps.done // 2 * 7) * GOLDEN_RATIO) % 1
    chosen = start + ((1 - place if jumps.done % 2 else place) * size).astype(np.int64)
    is_last = jumps.done >= np.minimum(last, jumps.count)
    return np.where(is_last, last, chosen), np.where(is_last, 1, size)
