"""Choose among default sizes by dry runs: small launches on the emulator that show how far a kernel reaches.

A default launch should not accuse a correct kernel of going out of bounds. It should not hide a real overrun either.
"""

import math
from collections.abc import Mapping, Sequence

from oxide_analyzers import emulator
from oxide_analyzers.emulator.findings import OutOfBounds
from oxide_lsp.compile.result import Kind, Part
from oxide_lsp.executors import cpu
from oxide_lsp.launch.plan import LaunchPlan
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


def is_worthwhile(plan: LaunchPlan, sizes: LaunchSizes) -> bool:
    """Whether a size is still open, and the launch is small enough to try quickly."""
    has_open_size = any(part.is_buffer or _holds_integers(part) for part in _open_parts(plan, sizes))
    lengths = [sizes.numbers.get(name, 0) for name, part in plan.parts.items() if part.is_buffer]
    return has_open_size and sizes.threads <= _MAX_THREADS and max([sizes.length, *lengths]) <= _MAX_ELEMENTS


def best_sizes(plan: LaunchPlan, candidates: Sequence[LaunchSizes]) -> LaunchSizes:
    """The first candidate at which the kernel stays in bounds, with its buffers fitted. This runs in a worker.

    If there is none, the kernel is at fault, and the likeliest sizes will show how.
    """
    try:
        for sizes in candidates:
            if fitted := _BufferFitter(plan, sizes).fit():
                return fitted
    except emulator.CannotEmulateError:
        pass
    return candidates[0]


def _open_parts(plan: LaunchPlan, sizes: LaunchSizes) -> list[Part]:
    """Those that neither the user, nor the source, nor their type has given a size."""
    fixed = plan.given_values.keys() | sizes.numbers.keys()
    return [part for part in plan.parts.values() if part.name not in fixed and not part.count]


def _holds_integers(part: Part) -> bool:
    return part.element.fields[0].type.startswith(("u", "i"))


class _BufferFitter:
    """Finds lengths for the open buffers of one candidate."""

    def __init__(self, plan: LaunchPlan, sizes: LaunchSizes) -> None:
        self._plan = plan
        self._sizes = sizes
        self._buffers = [part for part in _open_parts(plan, sizes) if part.is_buffer]
        self._usual = {buffer.name: sizes.length for buffer in self._buffers}
        self._roomy = {buffer.name: _ROOMY_BYTES // buffer.element.size for buffer in self._buffers}

    def fit(self) -> LaunchSizes | None:
        """None if no lengths that we may choose keep the kernel in bounds."""
        used = self._elements_used(self._usual)
        if used is not None:
            return self._with_short_outputs(self._usual, used)

        used = self._elements_used(self._roomy) if self._buffers else None
        if used is None:
            return None
        lengths = self._lengthened(used)
        return None if lengths is None else self._with_short_outputs(lengths, used)

    def _elements_used(self, lengths: Mapping[str, int]) -> Lengths | None:
        """Makes a dry run. None if it goes out of bounds, or does not finish within the budget."""
        launch = self._plan.launch(self._sizes.with_numbers(lengths), strides={})
        max_jumps = _BUDGET // (_JUMP_COST + self._sizes.threads // _THREADS_PER_COST)
        result = emulator.run(cpu.emulated_launch(launch, max_jumps))
        if not result.is_complete or any(isinstance(finding, OutOfBounds) for finding in result.findings):
            return None
        return {buffer.name: math.ceil(result.reach[buffer.name] / buffer.element.size) for buffer in self._buffers}

    def _lengthened(self, used: Lengths) -> Lengths | None:
        """Makes buffers as long as the kernel used them when they were roomy, if it then stays in bounds."""
        longer = {buffer.name: used[buffer.name] for buffer in self._buffers if self._may_grow(buffer, used)}
        # A kernel that used the whole of a roomy buffer probably just follows its length. Try leaving those alone.
        needed = {name: length for name, length in longer.items() if length < self._roomy[name]}
        for changes in (needed, longer):
            lengths = self._usual | changes
            if self._elements_used(lengths) is not None:
                return lengths
        return None

    def _may_grow(self, buffer: Part, used: Lengths) -> bool:
        if used[buffer.name] <= self._sizes.length:
            return False
        # To write a little past the end of an output slice is a mistake, which a longer one would hide.
        is_output_slice = buffer.is_output and buffer.kind is not Kind.POINTER
        return not is_output_slice or used[buffer.name] >= 2 * self._sizes.length

    def _with_short_outputs(self, lengths: Lengths, used: Lengths) -> LaunchSizes:
        """An output that is mostly beyond the kernel's reach is meant to be short, as the result of a sum is."""
        shorter = {}
        for buffer in self._buffers:
            if buffer.is_output and 0 < used[buffer.name] <= self._sizes.length // 2:
                shorter[buffer.name] = used[buffer.name]
        if shorter and self._elements_used(lengths | shorter) == used:
            return self._sizes.with_numbers(lengths | shorter)
        return self._sizes.with_numbers(lengths)
