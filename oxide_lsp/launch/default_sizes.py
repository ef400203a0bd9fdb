"""The geometries and sizes that a kernel may be meant for, likeliest first, around whatever the user has given."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.flow import geometry, layouts, scenarios, terms
from oxide_analyzers.flow.evaluation import Evaluation, Trial
from oxide_analyzers.flow.guesses import GeometryGuesser
from oxide_analyzers.flow.scenarios import Scenario
from oxide_analyzers.flow.terms import Op, Term
from oxide_analyzers.flow.trace import Launch, Trace
from oxide_analyzers.flow.values import BufferKind, Pointer
from oxide_analyzers.ptx.architecture import WARP
from oxide_analyzers.ptx.datatypes import Array

_SIDES = {1: 1024, 2: 64, 3: 16}
_SMALLER_SIDES = (32, 4, 1)
MAX_DEFAULT_ELEMENTS = 2**26


@dataclass(frozen=True, slots=True)
class LaunchSizes:
    grid: Dim3
    block: Dim3
    shared_bytes: int | None
    numbers: Mapping[str, int]
    """Integers, and the lengths of buffers, by name."""
    side: int
    """The value of any other integer."""
    length: int
    """The length of any other buffer."""
    source: str

    def of(self, symbol: Term) -> int:
        return self.numbers.get(symbol.args[0], {Op.LENGTH: self.length, Op.FLAG: 1}.get(symbol.op, self.side))

    def value(self, term: Term) -> int | None:
        """None if it differs between threads, or is unknown."""
        known = tuple((symbol, self.of(symbol)) for symbol in _symbols(term))
        values = Evaluation(Trial(self.grid, self.block, known)).array(term)
        return int(values[0]) if (values == values[0]).all() else None


@dataclass(frozen=True, slots=True)
class SizeConstraints:
    grid: Dim3 | None
    block: Dim3 | None
    values: Mapping[str, Array]
    """Buffers and integers."""
    most_threads: int
    """A larger launch in the source would take too long."""


def _symbols(*roots: Term) -> list[Term]:
    return [term for term in terms.subterms(*roots) if term.op in terms.SYMBOLS and term.op is not Op.GENERIC]


def candidates(trace: Trace, launches: Sequence[Launch], given: SizeConstraints) -> list[LaunchSizes]:
    known = scenarios.scenarios_of(trace, launches, assume=True) or [scenarios.implied(trace.contract)]
    scenario, guesser = max(known, key=lambda one: one.is_exact), GeometryGuesser(trace)
    found = [*_launched(guesser, scenario, given), *_implied(guesser, scenario, given)]
    return [_repaired(trace, sizes, set(given.values)) for sizes in found]


def widths(trace: Trace, sizes: LaunchSizes) -> dict[str, int]:
    """The stride of each buffer that is written by rows."""
    strides = {buffer.name: buffer.width for buffer in trace.buffers if buffer.width is not None}
    strides = {one.access.pointer.buffer.name: one.stride for one in _layouts(trace)} | strides
    return {name: width for name, stride in strides.items() if (width := sizes.value(stride))}


def shared_lengths(trace: Trace) -> dict[str, int]:
    """Of the shared arrays that have a name to themselves."""
    arrays = {one.pointer.buffer for one in trace.accesses if one.pointer.buffer.kind is BufferKind.SHARED}
    names = Counter(one.name for one in arrays)
    return {
        one.name: int(one.length.value) for one in arrays if names[one.name] == 1 and one.length and one.length.value
    }


def _layouts(trace: Trace) -> Iterator[layouts.Layout]:
    return filter(None, (layouts.layout_of(trace, access) for access in trace.accesses))


def _shared(scenario: Scenario) -> int | None:
    return scenario.launch.config.shared.value if scenario.launch else None


def _launched(guesser: GeometryGuesser, scenario: Scenario, given: SizeConstraints) -> Iterator[LaunchSizes]:
    if not scenario.is_exact or given.values or given.grid or given.block:
        return
    grid, block = guesser.one_block(scenario), guesser.typical_block(scenario)
    threads = math.prod(grid) * math.prod(block)
    fixed = {s.args[0]: host.value for s, host in scenario.given if s.op is not Op.GENERIC and host.value is not None}
    lengths = [host.value or 0 for symbol, host in scenario.given if symbol.op is Op.LENGTH]
    passed = zip(guesser.trace.parameters, (scenario.launch and scenario.launch.arguments) or (), strict=False)
    for own, argument in passed:  # a raw pointer gets a buffer like the launch's
        if isinstance(own, Pointer) and own.length is None and isinstance(host := argument.value, Pointer):
            count = host.length and host.length.value
            fixed |= {own.buffer.name: count} if count and own.buffer.element and count <= MAX_DEFAULT_ELEMENTS else {}
    if threads <= given.most_threads and max(lengths, default=0) <= MAX_DEFAULT_ELEMENTS:
        for side in (grid[0] * block[0], *_SMALLER_SIDES[1:]):
            yield LaunchSizes(grid, block, _shared(scenario), fixed, side, threads, "that of a launch in the source")


def _block(guesser: GeometryGuesser, scenario: Scenario) -> Dim3:
    """Where nothing else fixes it, it is as large as the shared array that its threads index."""
    scenario, axes = geometry.with_assumed_block(guesser.trace, scenario), guesser.thread_axes
    own = (a.pointer for a in guesser.trace.accesses if terms.THREAD[0] in terms.subterms(a.pointer.offset))
    tiles = [p.buffer.length.value or 0 for p in own if p.buffer.kind is BufferKind.SHARED and p.buffer.length]
    if axes and all(scenario.block[axis] is None for axis in axes) and max(tiles, default=0) >= WARP:
        limit = min(max(tiles), guesser.trace.contract.max_threads or scenarios.MAX_BLOCK_THREADS)
        is_exact = len(axes) == 1 and limit == guesser.trace.contract.max_threads
        side = limit if is_exact else 2 ** (int(math.log2(limit)) // len(axes))
        x, y, z = (extent or (side if axis in axes else 1) for axis, extent in enumerate(scenario.block))
        return x, y, z
    return guesser.typical_block(scenario, alone=(1, 1, 1))


def _implied(guesser: GeometryGuesser, scenario: Scenario, given: SizeConstraints) -> Iterator[LaunchSizes]:
    trace, block = guesser.trace, given.block or _block(guesser, scenario)
    axes = sorted({0, *guesser.thread_axes, *guesser.block_axes})
    buffers = {name: value for name, value in given.values.items() if value.ndim}
    numbers = {name: value.size if value.ndim else int(value) for name, value in given.values.items()}
    # An integer that bounds or strides the threads is a size, so the buffers must reach as far as it does.
    roots = [term for access in trace.accesses for term in (access.reach.guard, access.pointer.offset)]
    used = {symbol.args[0] for symbol in _symbols(*roots) if symbol.op is Op.PARAMETER}
    counts = [n for name, n in numbers.items() if name in used and 0 < n ** len(axes) <= MAX_DEFAULT_ELEMENTS]
    for one in _layouts(trace):
        if one.stride.op is Op.PARAMETER and (rows := buffers.get(one.access.pointer.buffer.name)) is not None:
            numbers = {one.stride.args[0]: rows.shape[-1], **numbers} if rows.ndim > 1 else numbers
    usual = _usual_side(guesser, block, axes)
    if buffers:
        largest = max(buffers.values(), key=lambda value: value.size)
        length, side = largest.size, largest.shape[0] if largest.ndim > 1 else round(largest.size ** (1 / len(axes)))
        side = (
            length
            if len(axes) == 1
            else length // counts[0]
            if counts and largest.ndim == 1 and len(axes) == 2 and length % counts[0] == 0
            else side
        )
        reach = max([side, *largest.shape[1:], *(counts if len(axes) > 1 else ())])
    else:
        side = max(given.grid[axis] * block[axis] for axis in axes) if given.grid else usual
        reach = max([side, *counts]) if len(used) > len(counts) and len(axes) == 1 else max(counts, default=side)
        side, length = reach if counts else side, min(reach ** len(axes), MAX_DEFAULT_ELEMENTS)
    x, y, z = (max(1, -(-reach // block[axis])) if axis in guesser.block_axes else 1 for axis in range(3))
    cluster = trace.contract.cluster or (1, 1, 1)
    x, y, z = (extent + -extent % each for extent, each in zip((x, y, z), cluster, strict=True))
    others = [length // count for count in counts] + [math.isqrt(length)] * bool(buffers)
    shorter = sorted({value.size for value in buffers.values()} - {length}, reverse=True)
    first = LaunchSizes(
        given.grid or (x, y, z), block, _shared(scenario), numbers, side, length, "the one that its indexing implies"
    )
    yield first
    yield from (replace(first, side=min(side, each), length=each) for each in shorter)
    for each in dict.fromkeys(n for n in (*others, *_SMALLER_SIDES) if 0 < n < side):
        yield replace(first, side=each)


def _usual_side(guesser: GeometryGuesser, block: Dim3, axes: list[int]) -> int:
    """It fills whole blocks, and whole steps of each loop that counts them."""
    step = math.lcm(*(block[axis] for axis in axes), *(step for _, step in geometry.whole_steps(guesser.trace)))
    return _SIDES[len(axes)] + -_SIDES[len(axes)] % step if guesser.block_axes else max(block)


def _repaired(trace: Trace, sizes: LaunchSizes, given: set[str]) -> LaunchSizes:
    """Meets each clause of the contract, and each assertion, by changing one size if that is enough."""
    conditions = [*(clause.holds for clause in trace.contract.requires), *trace.requirements]
    conditions = [part for condition in conditions for part in terms.conjuncts(condition)]
    for index, condition in enumerate(conditions):
        if sizes.value(condition) == 0:
            kept = [condition, *(other for other in conditions[:index] if sizes.value(other) == 1)]
            options = (one for one in _changed(sizes, condition, given) if all(one.value(c) == 1 for c in kept))
            sizes = next(options, sizes)
    return sizes


def _changed(sizes: LaunchSizes, condition: Term, given: set[str]) -> Iterator[LaunchSizes]:
    found = {abs(value) for term in terms.subterms(condition) if (value := sizes.value(term))}
    sums = (term for term in terms.subterms(condition) if term.op is Op.SUM)
    found |= {abs(factor) for term in sums for _, factor in terms.monomials(term)}
    for symbol in sorted(_symbols(condition), key=lambda one: (one.op is not Op.LENGTH, one.args[0])):
        now = sizes.of(symbol)
        near = {n for value in found for n in (value, value + 1, value - 1, now + value, now + -now % value)}
        for size in sorted(near, key=lambda n: (n < 2, abs(n - now))) if symbol.args[0] not in given else ():
            if size <= MAX_DEFAULT_ELEMENTS:
                yield replace(sizes, numbers={**sizes.numbers, symbol.args[0]: size})
