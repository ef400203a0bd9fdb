"""Propose the geometry and the sizes that a kernel is probably meant for, around whatever the user has given.

They come from a launch in the host code where one is fully known, and else from how the kernel indexes. They are
guesses: good for a default run, and never a premise of a proof.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.flow import geometry, scenarios
from oxide_analyzers.flow.guesses import GeometryGuesser
from oxide_analyzers.flow.scenarios import Scenario
from oxide_analyzers.flow.terms import Op
from oxide_analyzers.flow.trace import Launch, Trace
from oxide_analyzers.flow.values import Pointer
from oxide_analyzers.ptx.architecture import WARP
from oxide_analyzers.ptx.datatypes import Array
from oxide_lsp.launch import buffer_shapes, preconditions
from oxide_lsp.launch.assumptions import GeometrySource
from oxide_lsp.launch.sizes import MAX_DEFAULT_ELEMENTS, LaunchSizes, argument_symbols, name_of

# The extent of a default problem along each axis, by how many axes it has.
_USUAL_SIDES = {1: 1024, 2: 64, 3: 16}
# An integer that nothing fixes may be a radius or a count of steps, and no size at all. So these are tried too.
_SMALL_INTEGERS = (32, 4, 1)
_SMALL_INTEGERS_IN_HOST_LAUNCH = (4, 1)
# By the axes of `threadIdx` that a kernel reads.
_OTHER_BLOCKS: dict[tuple[int, ...], tuple[Dim3, ...]] = {
    (): ((32, 1, 1), (128, 1, 1)),  # `mma` needs a whole warp, and `wgmma` four
    (0,): ((256, 1, 1), (128, 1, 1), (64, 1, 1), (32, 1, 1), (512, 1, 1), (1024, 1, 1)),
    (0, 1): ((16, 16, 1), (32, 8, 1), (32, 32, 1), (8, 8, 1)),
}


@dataclass(frozen=True, slots=True)
class SizeConstraints:
    """What the defaults must fit around."""

    grid: Dim3 | None
    block: Dim3 | None
    values: Mapping[str, Array]
    """The buffers and the integers that the user has given."""
    max_threads: int
    """A launch in the source with more would take too long."""
    max_elements: int = MAX_DEFAULT_ELEMENTS
    usual_sides: Mapping[int, int] = field(default_factory=_USUAL_SIDES.copy)


@dataclass(frozen=True, slots=True)
class SizeProposals:
    """Each list has the likeliest first."""

    likely: Sequence[LaunchSizes]
    """At least one."""
    variations: Sequence[LaunchSizes] = ()
    """Other geometries and data, for a kernel that fails at the likely sizes."""
    last_resorts: Sequence[LaunchSizes] = ()
    """With constant data. A kernel may then have nothing to do, so a race is no reason to take one."""


def candidates(trace: Trace, launches: Sequence[Launch], given: SizeConstraints) -> list[LaunchSizes]:
    """The likely sizes: at least one, and the likeliest first."""
    scenario = _scenario(trace, launches)
    guesser = GeometryGuesser(trace)
    proposals = [*_from_host_launch(guesser, scenario, given), *_IndexingSizer(guesser, scenario, given).proposals()]
    return [_consistent(trace, sizes, given) for sizes in proposals]


def propose(trace: Trace, launches: Sequence[Launch], given: SizeConstraints) -> SizeProposals:
    likely = candidates(trace, launches, given)
    variations = [replace(likely[0], integer_pattern="range")]
    # A fault under the host's own geometry is real, and another geometry would hide it.
    if likely[0].source is not GeometrySource.HOST_LAUNCH:
        geometries = _other_geometries(GeometryGuesser(trace), _scenario(trace, launches), given)
        variations += [_consistent(trace, sizes, given) for sizes in geometries]
    last_resorts = [replace(likely[0], integer_pattern=pattern) for pattern in ("ones", "zeros")]
    return SizeProposals(likely, variations, last_resorts)


def _scenario(trace: Trace, launches: Sequence[Launch]) -> Scenario:
    known = scenarios.scenarios_of(trace, launches, assume=True) or [scenarios.implied(trace.contract)]
    return next((scenario for scenario in known if scenario.is_exact), known[0])


def _consistent(trace: Trace, sizes: LaunchSizes, given: SizeConstraints) -> LaunchSizes:
    return buffer_shapes.with_twins_alike(trace, preconditions.satisfy(trace, sizes, given.values.keys()))


def _other_geometries(guesser: GeometryGuesser, scenario: Scenario, given: SizeConstraints) -> Iterator[LaunchSizes]:
    """A single block, and blocks of other sizes if the body leaves that open."""
    assumed_block = geometry.with_assumed_block(guesser.trace, scenario).block
    has_open_block = not given.block and all(assumed_block[axis] is None for axis in guesser.thread_axes)
    other_blocks = _OTHER_BLOCKS.get(tuple(guesser.thread_axes), ()) if has_open_block else ()
    max_threads = guesser.trace.contract.max_threads or scenarios.MAX_BLOCK_THREADS
    for block in (given.block, *(block for block in other_blocks if math.prod(block) <= max_threads)):
        with_block = replace(given, block=block)
        yield next(_IndexingSizer(guesser, scenario, with_block).proposals())
        if guesser.block_axes and not given.grid:
            one_cluster = guesser.trace.contract.cluster or (1, 1, 1)
            yield next(_IndexingSizer(guesser, scenario, replace(with_block, grid=one_cluster)).proposals())


def _dynamic_shared_bytes(scenario: Scenario) -> int | None:
    return scenario.launch.config.shared.value if scenario.launch else None


# From a launch in the host code


def _from_host_launch(guesser: GeometryGuesser, scenario: Scenario, given: SizeConstraints) -> Iterator[LaunchSizes]:
    """Only if its geometry is known, it is small enough, and the user has given no size that it might not fit."""
    if not scenario.is_exact or given.values or given.grid or given.block:
        return
    grid = guesser.one_block(scenario)
    block = guesser.typical_block(scenario)
    threads = math.prod(grid) * math.prod(block)
    lengths = [passed.value or 0 for symbol, passed in scenario.given if symbol.op is Op.LENGTH]
    if threads > given.max_threads or max(lengths, default=0) > given.max_elements:
        return
    numbers = _passed_constants(scenario) | _lengths_behind_pointers(guesser.trace, scenario.launch, given)
    shared_bytes = _dynamic_shared_bytes(scenario)
    for side in (grid[0] * block[0], *_SMALL_INTEGERS_IN_HOST_LAUNCH):
        yield LaunchSizes(grid, block, shared_bytes, numbers, side, length=threads, source=GeometrySource.HOST_LAUNCH)


def _passed_constants(scenario: Scenario) -> dict[str, int]:
    constants = {}
    for symbol, passed in scenario.given:
        if symbol.op is not Op.GENERIC and passed.value is not None:
            constants[name_of(symbol)] = passed.value
    return constants


def _lengths_behind_pointers(trace: Trace, launch: Launch | None, given: SizeConstraints) -> dict[str, int]:
    """A raw pointer has no length of its own, so it gets that of the buffer that the host passes."""
    if launch is None:
        return {}
    lengths = {}
    for parameter, argument in zip(trace.parameters, launch.arguments or (), strict=False):
        passed = argument.value
        if not isinstance(parameter, Pointer) or not isinstance(passed, Pointer):
            continue
        is_typed_raw_pointer = parameter.length is None and parameter.buffer.element
        length = passed.length.value if passed.length else None
        if is_typed_raw_pointer and length and length <= given.max_elements:
            lengths[parameter.buffer.name] = length
    return lengths


# From the kernel's indexing


class _ProblemSize(NamedTuple):
    side: int
    length: int
    """These two are as in `LaunchSizes`."""
    coverage: int
    """How many elements the grid must cover along each axis."""


class _IndexingSizer:
    """Takes the problem to be a line, a square or a cube, by the axes that the kernel reads, and covers it."""

    def __init__(self, guesser: GeometryGuesser, scenario: Scenario, given: SizeConstraints) -> None:
        self._guesser = guesser
        self._trace = guesser.trace
        self._scenario = scenario
        self._given = given
        self._block = given.block or _default_block(guesser, scenario)
        x, y, z = (geometry.block_share(self._trace, axis, extent) for axis, extent in enumerate(self._block))
        self._tile = (x, y, z)
        """The part of the problem that one block takes."""
        self._axes = sorted({0, *guesser.thread_axes, *guesser.block_axes})
        self._rank = len(self._axes)
        self._given_buffers = {name: value for name, value in given.values.items() if value.ndim}
        self._given_numbers = {name: _as_number(value) for name, value in given.values.items()}
        self._size_parameters = _size_parameters(self._trace)
        # The values that the user gave those. Buffers and the grid must reach as far as they do.
        self._given_extents = [
            number
            for name, number in self._given_numbers.items()
            if name in self._size_parameters and 0 < number**self._rank <= given.max_elements
        ]

    def proposals(self) -> Iterator[LaunchSizes]:
        problem = self._problem(self._tile)
        likeliest = self._covering(problem, self._tile)
        yield likeliest
        if self._tile != self._block:
            yield self._covering(self._problem(self._block), self._block)

        # The other buffers may go with one of the user's shorter ones.
        shorter_lengths = {buffer.size for buffer in self._given_buffers.values()} - {problem.length}
        for length in sorted(shorter_lengths, reverse=True):
            yield replace(likeliest, side=min(problem.side, length), length=length)

        # The other integers may be the second extent of a matrix, or no size at all.
        sides = [problem.length // extent for extent in self._given_extents]
        if self._given_buffers:
            sides.append(math.isqrt(problem.length))
        for side in dict.fromkeys([*sides, *_SMALL_INTEGERS]):
            if 0 < side < problem.side:
                yield replace(likeliest, side=side)

    def _covering(self, problem: _ProblemSize, tile: Dim3) -> LaunchSizes:
        return LaunchSizes(
            grid=self._given.grid or self._grid_covering(problem.coverage, tile),
            block=self._block,
            shared_bytes=_dynamic_shared_bytes(self._scenario),
            numbers=self._strides_of_given_matrices() | self._given_numbers,
            side=problem.side,
            length=problem.length,
            source=GeometrySource.INDEXING,
        )

    def _problem(self, tile: Dim3) -> _ProblemSize:
        return self._problem_of_given_buffers() if self._given_buffers else self._default_problem(tile)

    def _problem_of_given_buffers(self) -> _ProblemSize:
        largest = max(self._given_buffers.values(), key=lambda buffer: buffer.size)
        side = self._side_of(largest)
        extents = [side, *largest.shape[1:]]
        if self._rank > 1:
            extents += self._given_extents
        return _ProblemSize(side, largest.size, coverage=max(extents))

    def _side_of(self, buffer: Array) -> int:
        if self._rank == 1:
            return buffer.size
        if buffer.ndim > 1:
            return int(buffer.shape[0])
        if self._rank == 2 and self._given_extents and buffer.size % self._given_extents[0] == 0:
            return buffer.size // self._given_extents[0]
        return round(math.pow(buffer.size, 1 / self._rank))

    def _default_problem(self, tile: Dim3) -> _ProblemSize:
        if self._given.grid:
            side = max(self._given.grid[axis] * tile[axis] for axis in self._axes)
        else:
            side = self._usual_side(tile)
        if self._given_extents:
            has_open_size = len(self._size_parameters) > len(self._given_extents)
            # Along a single axis, the integer that is still open may be the real size.
            keeps_usual_size = has_open_size and self._rank == 1
            side = max(side, *self._given_extents) if keeps_usual_size else max(self._given_extents)
        return _ProblemSize(side, min(side**self._rank, self._given.max_elements), coverage=side)

    def _usual_side(self, tile: Dim3) -> int:
        """It fills whole tiles, and whole steps of each loop that counts tiles."""
        if not self._guesser.block_axes:  # the kernel is written for a single block
            return max(self._block)
        tile_extents = [tile[axis] for axis in self._axes]
        loop_steps = [step for _, step in geometry.whole_steps(self._trace)]
        two_tiles = 2 * max(tile_extents) if tile != self._block else 0
        return _rounded_up(max(self._given.usual_sides[self._rank], two_tiles), math.lcm(*tile_extents, *loop_steps))

    def _grid_covering(self, elements: int, tile: Dim3) -> Dim3:
        """Enough blocks for that many elements along each axis on which the kernel reads its block's index."""
        cluster = self._trace.contract.cluster or (1, 1, 1)
        grid = [1, 1, 1]
        for axis in self._guesser.block_axes:
            grid[axis] = max(1, math.ceil(elements / tile[axis]))
        x, y, z = (_rounded_up(blocks, per_cluster) for blocks, per_cluster in zip(grid, cluster, strict=True))
        return x, y, z

    def _strides_of_given_matrices(self) -> dict[str, int]:
        """An integer that is the row stride of a matrix that the user gave gets that matrix's width."""
        strides: dict[str, int] = {}
        for buffer_name, stride in buffer_shapes.indexed_strides(self._trace):
            buffer = self._given_buffers.get(buffer_name)
            if stride.op is Op.PARAMETER and buffer is not None and buffer.ndim > 1:
                strides.setdefault(name_of(stride), buffer.shape[-1])
        return strides


def _as_number(value: Array) -> int:
    """An integer's value, or a buffer's length."""
    return value.size if value.ndim else int(value)


def _size_parameters(trace: Trace) -> set[str]:
    """The integers that bound or stride a memory access."""
    roots = [term for access in trace.accesses for term in (access.reach.guard, access.pointer.offset)]
    return {name_of(symbol) for symbol in argument_symbols(*roots) if symbol.op is Op.PARAMETER}


def _default_block(guesser: GeometryGuesser, scenario: Scenario) -> Dim3:
    """The block that the contract or the indexing fixes, else one as large as a shared tile, else a typical one."""
    scenario = geometry.with_assumed_block(guesser.trace, scenario)
    axes = guesser.thread_axes
    is_open = bool(axes) and all(scenario.block[axis] is None for axis in axes)
    tile_length = geometry.largest_shared_tile(guesser.trace)
    if not is_open or tile_length < WARP:
        return guesser.typical_block(scenario, alone=(1, 1, 1))

    launch_bound = guesser.trace.contract.max_threads
    threads = min(tile_length, launch_bound or scenarios.MAX_BLOCK_THREADS)
    # The largest line, square or cube that fits, with a power of two as its side, unless the bound says otherwise.
    side = 2 ** (int(math.log2(threads)) // len(axes))
    if len(axes) == 1 and threads == launch_bound:
        side = threads
    x, y, z = (side if axis in axes else extent or 1 for axis, extent in enumerate(scenario.block))
    return x, y, z


def _rounded_up(number: int, multiple: int) -> int:
    return number + -number % multiple
