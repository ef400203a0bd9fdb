"""The grid and the block of a variant, which follow its constants and the size of the problem.

The host's own launch is evaluated where there is one. Otherwise a grid that is known to cover one problem is scaled.
A geometry from here may be wrong, so it is never trusted: the variant is proved and checked under it.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.flow import geometry, launch_cases, scenarios, terms
from oxide_analyzers.flow.guesses import GeometryGuesser
from oxide_analyzers.flow.substitution import TermSubstitution
from oxide_analyzers.flow.terms import Op, Term
from oxide_analyzers.flow.trace import Launch, LaunchStyle, Trace
from oxide_lsp.launch import default_sizes, row_indexing
from oxide_lsp.launch.default_sizes import SizeConstraints
from oxide_lsp.launch.sizes import LaunchSizes
from oxide_lsp.proving.kernel_inputs import length_name
from oxide_lsp.tuning.formulas import ceiling_division
from oxide_lsp.tuning.problems import Problem
from oxide_lsp.tuning.tiles import Tiling

Numbers = Mapping[str, int]
"""Integer arguments and the lengths of buffers, named as `n` and `x.len()`."""

_LENGTH_SUFFIX = length_name("")
_ANY_NUMBER_OF_THREADS = 2**63


@dataclass(frozen=True, slots=True)
class Coverage:
    """A grid that is known to be right for one problem."""

    grid: Dim3
    tile: Dim3
    """The elements that a block takes along each axis. 0 where the kernel does not read its block's index."""
    numbers: Numbers

    def grid_for(self, tile: Dim3, numbers: Numbers) -> Dim3 | None:
        """For other tiles, or another problem. None if it cannot be told which sizes the grid goes with."""
        x, y, z = (self._blocks_along(axis, tile[axis], numbers) for axis in range(3))
        if x is None or y is None or z is None:
            return None
        return x, y, z

    def _blocks_along(self, axis: int, tile: int, numbers: Numbers) -> int | None:
        blocks = self.grid[axis]
        old_tile = self.tile[axis]
        if not old_tile or not tile:
            return blocks
        shared_names = [name for name in self.numbers if name in numbers]
        is_same_problem = all(self.numbers[name] == numbers[name] for name in shared_names)
        if is_same_problem and tile == old_tile:
            return blocks
        covered = [name for name in shared_names if ceiling_division(self.numbers[name], old_tile) == blocks]
        integers = [name for name in covered if not name.endswith(_LENGTH_SUFFIX)]
        if covered:
            return max(1, ceiling_division(max(numbers[name] for name in integers or covered), tile))
        return ceiling_division(blocks * old_tile, tile) if is_same_problem else None


@dataclass(frozen=True, slots=True)
class HostLaunch:
    """A launch in the source, with the problem's sizes in the place of those that it gets at run time."""

    grid: Dim3 | None
    block: Dim3
    shared_bytes: int | None
    numbers: Numbers
    """What it passes, where that is known. Its constants need not be the problem's."""


@dataclass(frozen=True, slots=True)
class Geometry:
    grid: Dim3
    block: Dim3
    shared_bytes: int | None
    """Of dynamic shared memory. None leaves it to the default."""

    def shared_bytes_for(self, block: Dim3) -> int | None:
        """It most often has a slot for each thread. It never shrinks, in case it does not."""
        if self.shared_bytes is None:
            return None
        return max(self.shared_bytes, ceiling_division(self.shared_bytes * math.prod(block), math.prod(self.block)))


class GeometryFinder:
    """For one variant of a kernel."""

    def __init__(self, trace: Trace, tiling: Tiling, launches: Sequence[Launch]) -> None:
        self._trace = trace
        self.tiling = tiling
        self._launches = [launch for launch in launches if launch.style is not LaunchStyle.PREPARE]

    def tile(self, block: Dim3) -> Dim3:
        return self.tiling.tile(block)

    def host_launch(self, problem: Problem) -> HostLaunch | None:
        """Of those whose block is known, the first that passes the problem's own sizes, or else the first."""
        cases = [case for launch in self._launches for case in launch_cases.cases_of(launch)]
        known = [host for case in cases if (host := self._evaluated(case, problem.numbers))]
        alike = [host for host in known if host.numbers.items() <= problem.numbers.items()]
        return next(iter(alike or known), None)

    def as_host_would(self, host: HostLaunch, problem: Problem) -> Geometry:
        """The host's sizes may be constants, and other ones than the problem's."""
        known = host.grid and Coverage(host.grid, self.tile(host.block), host.numbers)
        return Geometry(self.grid_for(host.block, problem, known), host.block, host.shared_bytes)

    def grid_for(self, block: Dim3, problem: Problem, known: Coverage | None) -> Dim3:
        grid = known and known.grid_for(self.tile(block), problem.numbers)
        return grid or self._guessed_grid(block, problem)

    def guessed(self, problem: Problem) -> Geometry:
        """By how the kernel indexes. A block is as large as a constant tile, if it can be."""
        block = self._default_sizes(problem, None).block
        tile = self.tiling.constant_tile
        has_same_axes = all((side > 1) == (extent > 1) for side, extent in zip(tile, block, strict=True))
        x, y, z = (side or 1 for side in tile)
        if has_same_axes and x * y * z <= scenarios.MAX_BLOCK_THREADS and not self._knows_block():
            block = (x, y, z)
        return Geometry(self._guessed_grid(block, problem), block, None)

    def _knows_block(self) -> bool:
        assumed = geometry.with_assumed_block(self._trace, scenarios.implied(self._trace.contract))
        return assumed.block[0] is not None

    def _guessed_grid(self, block: Dim3, problem: Problem) -> Dim3:
        """The default grid for blocks of one thread shows how far the problem is taken to reach."""
        if blocks_for_rows := self._blocks_for_rows(block, problem):
            return blocks_for_rows, 1, 1
        of_single_threads = self._default_sizes(problem, (1, 1, 1)).grid
        traced_axes = GeometryGuesser(self._trace).block_axes
        grid = []
        for axis, (blocks, tile) in enumerate(zip(of_single_threads, self.tile(block), strict=True)):
            extent = blocks * geometry.block_share(self._trace, axis, 1)
            if axis not in traced_axes:  # only the PTX shows that it is read
                extent = max(problem.integers.values(), default=max(problem.numbers.values(), default=1))
            grid.append(max(1, ceiling_division(extent, tile)) if tile else 1)
        x, y, z = grid
        return x, y, z

    def _blocks_for_rows(self, block: Dim3, problem: Problem) -> int | None:
        """For the matrix with the fewest rows. None unless the grid goes down the rows of one."""
        block_counts = []
        for indexing in row_indexing.of_trace(self._trace, block):
            length = problem.numbers.get(length_name(indexing.buffer))
            width = problem.numbers.get(indexing.width)
            if length and width:
                bounds = [problem.numbers[name] for name in indexing.bounds if name in problem.numbers]
                rows = min(length // width, max(bounds, default=length))
                block_counts.append(ceiling_division(rows, indexing.rows_per_block))
        return min(block_counts, default=None)

    def _default_sizes(self, problem: Problem, block: Dim3 | None) -> LaunchSizes:
        constraints = SizeConstraints(None, block, problem.sizes, _ANY_NUMBER_OF_THREADS)
        return default_sizes.candidates(self._trace, [], constraints)[0]

    def _evaluated(self, launch: Launch, numbers: Numbers) -> HostLaunch | None:
        passed = {}
        for symbol, term in scenarios.bindings(self._trace, launch).items():
            if symbol.op is not Op.GENERIC:
                passed[length_name(symbol.name) if symbol.op is Op.LENGTH else symbol.name] = term
        unknowns = {term: name for name, term in passed.items() if term.op in terms.LEAVES and name in numbers}
        substitution = TermSubstitution({term: terms.const(numbers[name]) for term, name in unknowns.items()})

        def extents(host_terms: Sequence[Term]) -> Dim3 | None:
            x, y, z = (substitution.in_term(term).value for term in host_terms)
            return (x, y, z) if x and y and z else None

        block = extents(launch.config.block)
        if block is None:
            return None
        values = {name: substitution.in_term(term).value for name, term in passed.items() if name in numbers}
        known_values = {name: int(value) for name, value in values.items() if value is not None}
        shared_bytes = substitution.in_term(launch.config.shared).value
        return HostLaunch(extents(launch.config.grid), block, shared_bytes, known_values)
