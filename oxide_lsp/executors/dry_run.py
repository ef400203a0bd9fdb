"""Try small launches on the emulator, to find sizes at which a kernel stays inside its buffers. It runs in a worker."""

import math
from collections.abc import Sequence
from dataclasses import replace

from oxide_analyzers import emulator
from oxide_analyzers.emulator.findings import OutOfBounds
from oxide_lsp.compile.result import Kind, Part
from oxide_lsp.executors import cpu
from oxide_lsp.launch.default_sizes import LaunchSizes
from oxide_lsp.launch.plan import LaunchPlan

_MAX_THREADS, _MAX_ELEMENTS = 2**16, 2**21
_ROOMY_BYTES = 2**23
# Steps of the emulator, times threads: a step costs about as much as this many of those.
_WORK, _STEP_COST = 4 * 10**6, 1000


def is_worthwhile(plan: LaunchPlan, sizes: LaunchSizes) -> bool:
    """Only where something is left to choose, and trying it is quick."""
    free = [part for part in _chosen(plan, sizes) if part.is_buffer or part.element.fields[0].type[0] in "ui"]
    largest = max([sizes.length, *(sizes.numbers.get(name, 0) for name, part in plan.parts.items() if part.is_buffer)])
    return bool(free) and math.prod(sizes.grid + sizes.block) <= _MAX_THREADS and largest <= _MAX_ELEMENTS


def _chosen(plan: LaunchPlan, sizes: LaunchSizes) -> list[Part]:
    return [p for name, p in plan.parts.items() if name not in {*plan.texts, *sizes.numbers} and not p.count]


def best(plan: LaunchPlan, candidates: Sequence[LaunchSizes]) -> LaunchSizes:
    """The first that works. If none does, the kernel is at fault, and the likeliest sizes will show how."""
    try:
        return next(filter(None, (_fitted(plan, sizes) for sizes in candidates)), candidates[0])
    except emulator.CannotEmulateError:
        return candidates[0]


def _fitted(plan: LaunchPlan, sizes: LaunchSizes) -> LaunchSizes | None:
    def tried(lengths: dict[str, int]) -> tuple[LaunchSizes, dict[str, int] | None]:
        """The elements that it uses of each buffer, if it stays inside them."""
        changed = replace(sizes, numbers={**sizes.numbers, **lengths})
        result = cpu.emulate(plan.launch(changed, {}), _WORK // (_STEP_COST + math.prod(sizes.grid + sizes.block) // 8))
        is_inside = result.is_complete and not any(isinstance(finding, OutOfBounds) for finding in result.findings)
        return changed, {p.name: -(-result.reach[p.name] // p.element.size) for p in free} if is_inside else None

    free = [part for part in _chosen(plan, sizes) if part.is_buffer]
    lengths = dict.fromkeys((part.name for part in free), sizes.length)
    if (used := tried({})[1]) is None:
        if not free or (used := tried({part.name: _ROOMY_BYTES // part.element.size for part in free})[1]) is None:
            return None
        # To write a little past the end of a slice is a mistake, which a longer one would hide.
        strict = {part.name for part in free if part.is_output and part.kind is not Kind.POINTER}
        longer = {
            n: reach
            for n, reach in used.items()
            if reach > sizes.length and (n not in strict or reach >= 2 * sizes.length)
        }
        whole = {part.name: _ROOMY_BYTES // part.element.size for part in free}
        options = ({**lengths, **{n: r for n, r in longer.items() if r < whole[n]}}, {**lengths, **longer})
        if (found := next((one for one in options if tried(one)[1] is not None), None)) is None:
            return None
        lengths = found
    # An output that is mostly beyond the kernel's reach is meant to be short, as the result of a sum is.
    shorter = {p.name: used[p.name] for p in free if p.is_output and 0 < used[p.name] <= sizes.length // 2}
    changed, again = tried(lengths | shorter) if shorter else (sizes, None)
    return changed if again == used else replace(sizes, numbers={**sizes.numbers, **lengths})
