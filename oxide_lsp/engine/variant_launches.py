"""Launch each variant of a kernel on the same problem, with a grid and a block that follow its constants."""

from dataclasses import dataclass, replace

from oxide_analyzers.diagnostics import Dim3
from oxide_lsp.engine.variants import CompiledVariant
from oxide_lsp.errors import ToolError
from oxide_lsp.executors.protocol import LaunchRequirements
from oxide_lsp.launch import arguments, literals
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.launch.prepared import PreparedLaunch, constant_parts_of, parts_of
from oxide_lsp.tuning.formulas import FormulaScope
from oxide_lsp.tuning.geometry import Coverage, Geometry
from oxide_lsp.tuning.problems import Problem
from oxide_lsp.tuning.sweep import SweepRequest


@dataclass(frozen=True, slots=True)
class GivenGeometry:
    """What the user has said of the geometry. Numbers are the first variant's, and formulas are every variant's."""

    grid: Dim3 | str | None = None
    block: Dim3 | str | None = None
    shared_bytes: int | str | None = None

    @staticmethod
    def of(request: SweepRequest, saved: LaunchOptions) -> "GivenGeometry":
        shared = request.shared
        shared_bytes = int(shared) if shared is not None and shared.isdecimal() else shared
        return GivenGeometry(
            _numbers_or_formula(request.grid) or saved.grid,
            _numbers_or_formula(request.block) or saved.block,
            saved.shared_bytes if shared_bytes is None else shared_bytes,
        )

    def applied_to(self, options: LaunchOptions, first: CompiledVariant) -> LaunchOptions:
        """For the launch that decides the problem. A formula that needs an argument which is not given is left out."""
        scope = FormulaScope({**first.definitions, **arguments.flatten(options.arguments)})
        block = _extents_if_known(self.block, scope)
        grid = _extents_if_known(self.grid, replace(scope, block=block, rounds_up=True))
        return replace(options, grid=grid, block=block)


def _extents_if_known(given: Dim3 | str | None, scope: FormulaScope) -> Dim3 | None:
    try:
        return scope.extents(given) if isinstance(given, str) else given
    except ToolError:
        return None


def _numbers_or_formula(text: str | None) -> Dim3 | str | None:
    try:
        return literals.extents(text) if text else None
    except ValueError:
        return text


class VariantLauncher:
    """For the variants of one kernel. `first` is the kernel as it is written."""

    def __init__(self, first: CompiledVariant, given: GivenGeometry, problem: Problem) -> None:
        self._first = first
        self._given = given
        self._problem = _for_kernel(problem, first)
        self._first_geometry = self._geometry_of_first()
        tile = first.finder.tile(self._first_geometry.block)
        self._first_coverage = Coverage(self._first_geometry.grid, tile, self._problem.numbers)

    @property
    def first_block(self) -> Dim3:
        return self._first_geometry.block

    @property
    def is_guessed(self) -> bool:
        """Whether neither the host code nor the user says how the kernel is launched."""
        is_given = self._given.grid is not None and self._given.block is not None
        return not is_given and self._first.finder.host_launch(self._problem) is None

    async def launch(
        self, variant: CompiledVariant, block: Dim3 | None, problem: Problem, requirements: LaunchRequirements
    ) -> PreparedLaunch:
        """`block` is one that the sweep has chosen. Raises `ToolError` if no GPU would take the launch."""
        problem = _for_kernel(problem, variant)
        problem = replace(problem, integers={**problem.integers, **self.own_integers(variant)})
        geometry = self._geometry(variant, block, problem)
        integers = {name: str(number) for name, number in problem.integers.items()}
        options = LaunchOptions(geometry.grid, geometry.block, geometry.shared_bytes, integers, values=problem.values)
        return await variant.preparer.prepare(options, requirements)

    def own_integers(self, variant: CompiledVariant) -> dict[str, int]:
        """The arguments that the host computes from the constants, such as a number of tiles, where they change."""
        host = variant.finder.host_launch(self._problem)
        first = self._first.finder.host_launch(self._problem)
        if host is None or first is None or not first.numbers.items() <= self._problem.numbers.items():
            return {}
        changed = [name for name in self._problem.integers if host.numbers.get(name) != first.numbers.get(name)]
        return {name: host.numbers[name] for name in changed if name in host.numbers}

    def _geometry_of_first(self) -> Geometry:
        first, given, problem = self._first, self._given, self._problem
        unchanged = _from_host(first, problem) or first.finder.guessed(problem)
        block = given.block if isinstance(given.block, tuple) else None
        geometry = self._with_formulas(first, unchanged, _coverage_of(first, unchanged, problem), block, problem)
        if isinstance(given.grid, tuple):
            geometry = replace(geometry, grid=given.grid)
        if isinstance(given.shared_bytes, int):
            geometry = replace(geometry, shared_bytes=given.shared_bytes)
        return geometry

    def _geometry(self, variant: CompiledVariant, block: Dim3 | None, problem: Problem) -> Geometry:
        """The host's launch of the variant counts, except where the user has replaced that of the first."""
        known = self._first_geometry
        coverage = self._first_coverage
        hosted = _from_host(variant, problem)
        if hosted is not None and not isinstance(self._given.grid, tuple):
            coverage = _coverage_of(variant, hosted, problem)
        if hosted is not None and not isinstance(self._given.shared_bytes, int):
            known = hosted
        if block is None and not isinstance(self._given.block, str):
            block = self._block_that_follows(variant)
        return self._with_formulas(variant, known, coverage, block, problem)

    def _block_that_follows(self, variant: CompiledVariant) -> Dim3:
        """The first's, unless the constants change it. A guess must have been right for the first to be believed."""
        first, problem = self._first, self._problem
        host = variant.finder.host_launch(problem)
        first_host = first.finder.host_launch(problem)
        if host is not None and first_host is not None:
            return self.first_block if host.block == first_host.block else host.block
        if first.finder.guessed(problem).block == self.first_block:
            return variant.finder.guessed(problem).block
        # A block that is as wide as the first's tile is taken to be as wide as each variant's.
        sides = zip(
            self.first_block, first.finder.tiling.constant_tile, variant.finder.tiling.constant_tile, strict=True
        )
        x, y, z = (new_side if extent == old_side and new_side else extent for extent, old_side, new_side in sides)
        return x, y, z

    def _with_formulas(
        self, variant: CompiledVariant, known: Geometry, coverage: Coverage, block: Dim3 | None, problem: Problem
    ) -> Geometry:
        given = self._given
        numbers = {name: str(number) for name, number in problem.numbers.items()}
        scope = FormulaScope({**variant.definitions, **numbers})
        if block is None:
            block = scope.extents(given.block) if isinstance(given.block, str) else known.block
        scope = replace(scope, block=block)
        if isinstance(given.grid, str):
            grid = replace(scope, rounds_up=True).extents(given.grid)
        else:
            grid = variant.finder.grid_for(block, problem, coverage)
        if isinstance(given.shared_bytes, str):
            return Geometry(grid, block, max(0, scope.value(given.shared_bytes)))
        return Geometry(grid, block, known.shared_bytes_for(block))


def _for_kernel(problem: Problem, variant: CompiledVariant) -> Problem:
    signature = variant.entry.signature
    given = {part.name for part in problem.parts}
    constants = [part for part in constant_parts_of(signature) if part.name in given]
    return problem.for_parts([*parts_of(signature), *constants])


def _from_host(variant: CompiledVariant, problem: Problem) -> Geometry | None:
    host = variant.finder.host_launch(problem)
    return variant.finder.as_host_would(host, problem) if host else None


def _coverage_of(variant: CompiledVariant, geometry: Geometry, problem: Problem) -> Coverage:
    return Coverage(geometry.grid, variant.finder.tile(geometry.block), problem.numbers)
