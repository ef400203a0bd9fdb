"""Guesses at the extents and the sizes that a scenario leaves open.

A guess is for seeking a witness, or for choosing a default run. It is never a fact about the program.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.flow import host_samples, terms
from oxide_analyzers.flow.evaluation import Evaluation
from oxide_analyzers.flow.scenarios import MAX_BLOCK_THREADS, Extents, Scenario
from oxide_analyzers.flow.terms import Op, Term
from oxide_analyzers.flow.trace import Launch, Trace

# By the number of axes that are to be guessed.
_TYPICAL_BLOCKS = {1: (256,), 2: (16, 16), 3: (8, 8, 4)}
_PRIMES = (1009, 1013, 1019, 1021, 1031, 1033, 1039, 1049, 1051, 1061, 1063, 1069)


@dataclass(frozen=True, slots=True)
class SizeGuess:
    """Values for the sizes that nothing fixes."""

    integer: int | None
    """None gives each integer a prime of its own."""
    length: int
    """Of a buffer."""

    def value_for(self, unknown: Term, position: int) -> int:
        """`position` is that of the unknown among those that are guessed together."""
        if unknown.op is Op.FLAG:
            return 1
        if unknown.op is Op.LENGTH:
            return self.length
        return self.integer or _PRIMES[position % len(_PRIMES)]


SMALL_SIZE = 37

UNEVEN = SizeGuess(1000, 2**30)
HUGE = SizeGuess(2**30, 2**31)
ROUND = SizeGuess(4096, 2**24)
SMALL = SizeGuess(SMALL_SIZE, SMALL_SIZE)
DISTINCT = SizeGuess(None, 2**30)
LEAST = SizeGuess(1, 2**30)
PAIR = SizeGuess(2, 2**30)
NARROW_ROWS = SizeGuess(SMALL_SIZE, 2**30)

VARIED_SIZES = (UNEVEN, HUGE, ROUND, SMALL, DISTINCT)
"""What goes wrong for all of these is taken not to depend on the sizes."""
VARIED_OFFSETS = (*VARIED_SIZES, LEAST)
"""For an overrun. A number may be an offset or a radius, which is often less than any size."""


class GeometryGuesser:
    """Guesses grids and blocks for one kernel, from the ids that it reads."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.thread_axes = [axis for axis in range(3) if terms.THREAD[axis] in trace.origins]
        """The axes of `threadIdx` that it reads."""
        self.block_axes = [axis for axis in range(3) if terms.BLOCK[axis] in trace.origins]
        """The axes of `blockIdx` that it reads."""
        # A lane's number involves all three axes, and says nothing about the block's shape.
        if trace.reads_lane and not self.thread_axes:
            self.thread_axes = [0]
        self.unread_axes = [axis for axis in (1, 2) if axis not in self.thread_axes + self.block_axes]
        """Those of y and z along which it reads neither."""

    @property
    def reads_no_ids(self) -> bool:
        return not self.thread_axes and not self.block_axes

    def smallest_block(self, scenario: Scenario) -> Dim3:
        """The smallest block in which the kernel's thread ids differ."""
        axes = [0] if self.reads_no_ids else self.thread_axes
        block = _filled(scenario.block, two_along=axes)
        return _as_host_allows(scenario, block if math.prod(block) <= MAX_BLOCK_THREADS else _filled(scenario.block))

    def typical_block(self, scenario: Scenario, alone: Dim3 | None = None) -> Dim3:
        """A block that people would launch. `alone` is the one to give for a kernel that reads no thread id."""
        if alone and not self.thread_axes and not scenario.has_fixed_block:
            return alone
        open_axes = [axis for axis in self.thread_axes if scenario.block[axis] is None]
        if not open_axes:
            return self.smallest_block(scenario)

        max_threads = min(self.trace.contract.max_threads or MAX_BLOCK_THREADS, MAX_BLOCK_THREADS)
        guesses = dict(zip(open_axes, _TYPICAL_BLOCKS[len(open_axes)], strict=True))
        while True:
            x, y, z = (extent or guesses.get(axis, 1) for axis, extent in enumerate(scenario.block))
            if x * y * z <= max_threads or max(guesses.values()) == 1:
                return _as_host_allows(scenario, (x, y, z))
            guesses = {axis: max(1, extent // 2) for axis, extent in guesses.items()}

    def one_block(self, scenario: Scenario) -> Dim3:
        """The grid with as few blocks as the scenario allows."""
        return _filled(scenario.grid)

    def several_blocks(self, scenario: Scenario) -> Dim3:
        """The smallest grid in which the kernel's block ids differ, if the scenario allows that."""
        return _filled(scenario.grid, two_along=self.block_axes or [0])


def _as_host_allows(scenario: Scenario, guess: Dim3) -> Dim3:
    """A block near the guess that the launch can have, if the host limits or computes its extents."""
    if scenario.launch is None or scenario.has_fixed_block:
        return guess
    extents = list(guess)
    for axis, term in enumerate(scenario.launch.config.block):
        if scenario.block[axis] is None:
            extents[axis] = _nearest_extent(scenario.launch, term, guess[axis]) or guess[axis]
    x, y, z = extents
    return (x, y, z) if x * y * z <= MAX_BLOCK_THREADS else guess


def _nearest_extent(launch: Launch, extent: Term, guess: int) -> int | None:
    conditions = launch.path.conditions_on(extent)
    if not conditions and extent.op in terms.LEAVES:
        return guess
    conditions += [terms.less(terms.ZERO, extent), terms.less(extent, terms.const(MAX_BLOCK_THREADS + 1))]
    sample = host_samples.nearest_allowed(dict.fromkeys(terms.leaves(*conditions), guess), conditions)
    return None if sample is None else int(Evaluation.on_host(sample.items()).value(extent))


def _filled(extents: Extents, two_along: Collection[int] = ()) -> Dim3:
    """Gives each extent that is not fixed a 2 on some axes, and a 1 on the others."""
    x, y, z = (extent or (2 if axis in two_along else 1) for axis, extent in enumerate(extents))
    return x, y, z
