"""Choose among default sizes by dry runs: small launches on the emulator that show how far a kernel reaches.

A default launch should not accuse a correct kernel. It should not hide a real fault by giving it nothing to do, either.
"""

import contextlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from oxide_analyzers import emulator
from oxide_analyzers.emulator.findings import OutOfBounds
from oxide_lsp.compile.result import Kind, Part
from oxide_lsp.executors import cpu
from oxide_lsp.launch.default_sizes import SizeProposals
from oxide_lsp.launch.plan import LaunchPlan, holds_integers
from oxide_lsp.launch.sizes import LaunchSizes

_MAX_THREADS = 2**16
_MAX_ELEMENTS = 2**21
# A buffer this large shows how much of it a kernel wants.
_ROOMY_BYTES = 2**23
# The budget of one dry run. A jump of the emulator has a fixed cost, and one more for every few threads.
_BUDGET = 4 * 10**6
_JUMP_COST = 1000
_THREADS_PER_COST = 8

Lengths = dict[str, int]
"""Elements, by the name of a buffer."""


@dataclass(frozen=True, slots=True)
class _DryRun:
    """One that stayed in bounds."""

    sizes: LaunchSizes
    used: Lengths
    """Of the open buffers."""
    accessed: frozenset[str]
    """The names of all the buffers that it read or wrote."""
    is_clean: bool
    """It had no race, and no other error either."""


def is_worthwhile(plan: LaunchPlan, proposals: SizeProposals) -> bool:
    """Whether there is a choice to make, and the launch is small enough to try quickly."""
    sizes = proposals.likely[0]
    has_open_size = any(part.is_buffer or holds_integers(part) for part in _open_parts(plan, sizes))
    return (has_open_size or bool(_effective(plan, sizes, proposals.variations))) and _is_small(plan, sizes)


def best_sizes(plan: LaunchPlan, proposals: SizeProposals) -> LaunchSizes:
    """The likeliest sizes at which the kernel runs clean, with its buffers fitted. This runs in a worker.

    If there are none, the kernel is at fault, and the likeliest sizes that keep it in bounds, if any do, show how.
    """
    likeliest = proposals.likely[0]
    in_bounds = None
    with contextlib.suppress(emulator.CannotEmulateError, MemoryError):
        try:
            in_bounds = next(_runs_in_bounds(plan, proposals.likely), None)
        except emulator.OutOfStepsError:  # the data may keep a loop from ending, as a 0 does one that waits for a 1
            constant_data = _effective(plan, likeliest, proposals.last_resorts[:1])
            return next((run.sizes for run in _runs_in_bounds(plan, constant_data) if run.is_clean), likeliest)
        if in_bounds is not None and in_bounds.is_clean:
            return in_bounds.sizes
        others = proposals.variations if in_bounds else [*proposals.variations, *proposals.last_resorts]
        for run in _runs_in_bounds(plan, _effective(plan, likeliest, others)):
            does_the_same_work = in_bounds is None or run.accessed >= in_bounds.accessed
            if run.is_clean and does_the_same_work:
                return run.sizes
    return in_bounds.sizes if in_bounds else likeliest


def _runs_in_bounds(plan: LaunchPlan, candidates: Sequence[LaunchSizes]) -> Iterator[_DryRun]:
    for sizes in candidates:
        if _is_small(plan, sizes) and (run := _BufferFitter(plan, sizes).fit()):
            yield run


def _effective(plan: LaunchPlan, likeliest: LaunchSizes, others: Sequence[LaunchSizes]) -> list[LaunchSizes]:
    """Those that give another launch than the likeliest sizes and the earlier ones do."""
    inputs = [part for part in plan.parts.values() if part.is_buffer and not part.is_output]
    has_integer_data = any(holds_integers(part) and part.name not in plan.given_values for part in inputs)
    distinct = [likeliest]
    for sizes in others:
        if sizes not in distinct and (has_integer_data or sizes.integer_pattern == likeliest.integer_pattern):
            distinct.append(sizes)
    return distinct[1:]


def _is_small(plan: LaunchPlan, sizes: LaunchSizes) -> bool:
    lengths = [sizes.numbers.get(name, 0) for name, part in plan.parts.items() if part.is_buffer]
    return sizes.threads <= _MAX_THREADS and max([sizes.length, *lengths]) <= _MAX_ELEMENTS


def _open_parts(plan: LaunchPlan, sizes: LaunchSizes) -> list[Part]:
    """Those that neither the user, nor the source, nor their type has given a size."""
    fixed = plan.given_values.keys() | sizes.numbers.keys()
    return [part for part in plan.parts.values() if part.name not in fixed and not part.count]


class _BufferFitter:
    """Finds lengths for the open buffers of one candidate."""

    def __init__(self, plan: LaunchPlan, sizes: LaunchSizes) -> None:
        self._plan = plan
        self._sizes = sizes
        self._buffers = [part for part in _open_parts(plan, sizes) if part.is_buffer]
        self._usual = {buffer.name: sizes.length for buffer in self._buffers}
        self._roomy = {buffer.name: _ROOMY_BYTES // buffer.element.size for buffer in self._buffers}

    def fit(self) -> _DryRun | None:
        """None if no lengths that we may choose keep the kernel in bounds."""
        run = self._run(self._usual)
        if run is None and self._buffers and (roomy := self._run(self._roomy)):
            run = self._lengthened(roomy.used)
        return run and self._with_short_outputs(run)

    def _run(self, lengths: Mapping[str, int]) -> _DryRun | None:
        """None if it goes out of bounds, or ends in a fault."""
        sizes = self._sizes.with_numbers(lengths)
        max_jumps = _BUDGET // (_JUMP_COST + sizes.threads // _THREADS_PER_COST)
        result = emulator.run(cpu.emulated_launch(self._plan.launch(sizes, strides={}), max_jumps))
        if not result.is_complete or any(isinstance(finding, OutOfBounds) for finding in result.findings):
            return None
        used = {buffer.name: math.ceil(result.reach[buffer.name] / buffer.element.size) for buffer in self._buffers}
        accessed = frozenset(name for name, reach in result.reach.items() if reach)
        return _DryRun(sizes, used, accessed, is_clean=not any(finding.is_error for finding in result.findings))

    def _lengthened(self, used: Lengths) -> _DryRun | None:
        """Makes buffers as long as the kernel used them when they were roomy, if it then stays in bounds."""
        longer = {buffer.name: used[buffer.name] for buffer in self._buffers if self._may_grow(buffer, used)}
        # A kernel that used the whole of a roomy buffer probably just follows its length. Try leaving those alone.
        needed = {name: length for name, length in longer.items() if length < self._roomy[name]}
        # It may also index the others as far as the longest one goes.
        alike = dict.fromkeys(longer, max(needed.values())) if needed else {}
        tried: list[Lengths] = [{}]
        for changes in (needed, alike, longer):
            if changes not in tried and (run := self._run(self._usual | changes)):
                return run
            tried.append(changes)
        return None

    def _may_grow(self, buffer: Part, used: Lengths) -> bool:
        if used[buffer.name] <= self._sizes.length:
            return False
        # To write a little past the end of an output slice is a mistake, which a longer one would hide.
        is_output_slice = buffer.is_output and buffer.kind is not Kind.POINTER
        return not is_output_slice or used[buffer.name] >= 2 * self._sizes.length

    def _with_short_outputs(self, run: _DryRun) -> _DryRun:
        """An output that is mostly beyond the kernel's reach is meant to be short, as the result of a sum is."""
        shorter = {}
        for buffer in self._buffers:
            if buffer.is_output and 0 < run.used[buffer.name] <= self._sizes.length // 2:
                shorter[buffer.name] = run.used[buffer.name]
        shortened = self._run({**run.sizes.numbers, **shorter}) if shorter else None
        return shortened if shortened and shortened.used == run.used else run
