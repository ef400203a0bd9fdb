"""Guess the extents and sizes that a scenario leaves open."""

from collections.abc import Iterable, Iterator

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.flow import terms
from oxide_analyzers.flow.evaluation import Evaluation, Trial
from oxide_analyzers.flow.scenarios import (
    _SAMPLES,
    _TYPICAL_BLOCKS,
    MAX_BLOCK_THREADS,
    Extents,
    Sample,
    Scenario,
    leaves,
)
from oxide_analyzers.flow.terms import Op, Term
from oxide_analyzers.flow.trace import Trace


class GeometryGuesser:
    """Makes the trials of one kernel, and keeps what has been evaluated for each."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self._symbols: dict[tuple[Term, ...], list[Term]] = {}
        self._lanes: dict[Trial, Evaluation] = {}
        read = {term for term in trace.origins if term.op in terms.IDS}
        self.thread_axes = [axis for axis in range(3) if terms.THREAD[axis] in read]
        self.block_axes = [axis for axis in range(3) if terms.BLOCK[axis] in read]
        # A lane's number involves all three axes, and says nothing about the block's shape.
        if trace.reads_lane and not self.thread_axes:
            self.thread_axes = [0]
        self.unread_axes = [axis for axis in (1, 2) if axis not in self.thread_axes + self.block_axes]

    def smallest_block(self, scenario: Scenario) -> Dim3:
        """The block that just gives the kernel's indexing a point."""
        axes = self.thread_axes or ([] if self.block_axes else [0])
        x, y, z = (extent or (2 if axis in axes else 1) for axis, extent in enumerate(scenario.block))
        return (x, y, z) if x * y * z <= MAX_BLOCK_THREADS else _ones(scenario.block)

    def typical_block(self, scenario: Scenario, alone: Dim3 | None = None) -> Dim3:
        """A block that people would launch. `alone` is for a kernel that reads no thread id."""
        if alone and not self.thread_axes and None in scenario.block:
            return alone
        free = [axis for axis in self.thread_axes if scenario.block[axis] is None]
        limit = min(self.trace.contract.max_threads or MAX_BLOCK_THREADS, MAX_BLOCK_THREADS)
        sizes = dict(zip(free, _TYPICAL_BLOCKS.get(len(free), ()), strict=True))
        while True:
            x, y, z = (extent or sizes.get(axis, 1) for axis, extent in enumerate(scenario.block))
            if x * y * z <= limit or max(sizes.values(), default=1) == 1:
                return (x, y, z) if sizes else self.smallest_block(scenario)
            sizes = {axis: max(1, size // 2) for axis, size in sizes.items()}

    def one_block(self, scenario: Scenario) -> Dim3:
        """The grid with as few blocks as the scenario allows."""
        return _ones(scenario.grid)

    def several_blocks(self, scenario: Scenario) -> Dim3:
        axes = self.block_axes or [0]
        x, y, z = (extent or (2 if axis in axes else 1) for axis, extent in enumerate(scenario.grid))
        return x, y, z

    def can_size(self, scenario: Scenario) -> bool:
        """Whether the grid is fixed, or worked out from the same unknowns as the arguments."""
        grid = zip(scenario.grid, scenario.launch.config.grid, strict=True) if scenario.launch else ()
        unknowns = leaves(*(term for extent, term in grid if extent is None))
        return set(unknowns) <= set(leaves(*(host for _, host in scenario.given)))

    def trials(
        self,
        scenario: Scenario,
        grid: Dim3 | None,
        block: Dim3,
        about: Iterable[Term],
        samples: Iterable[Sample] = _SAMPLES,
        seed: int | None = None,
        rule_out: bool = True,
    ) -> Iterator[Evaluation]:
        """A trial for each sample that makes a difference to the terms `about`.

        With no grid, it is worked out from the launch's own expressions. A trial that the
        kernel's assertions or contract rule out is left out.
        """
        trace, given = self.trace, dict(scenario.given)
        conditions = [*trace.requirements, *(clause.holds for clause in trace.contract.requires)] if rule_out else []
        roots = (*about, *conditions)
        if roots not in self._symbols:
            self._symbols[roots] = sorted((t for t in terms.subterms(*roots) if t.op in terms.SYMBOLS), key=_name)
        symbols = self._symbols[roots]
        if (grid is not None or scenario.is_exact) and all(scenario.value_of(symbol) is not None for symbol in symbols):
            samples = list(samples)[:1]
        seen = set()
        for sample in samples:
            host = self._host(scenario, sample)
            values = []
            for rank, symbol in enumerate(symbols):
                if symbol in given:
                    values.append((symbol, _whole(host, given[symbol])))
                elif symbol.op is not Op.GENERIC:
                    values.append((symbol, sample.of(symbol, rank)))
            shape = grid or self._grid(scenario, host)
            known = tuple((symbol, value) for symbol, value in values if value is not None)
            if shape is not None and (trial := Trial(shape, block, known, seed)) not in seen:
                seen.add(trial)
                if lanes := self._evaluate(trial, conditions):
                    yield lanes

    def _evaluate(self, trial: Trial, conditions: list[Term]) -> Evaluation | None:
        if trial not in self._lanes:
            self._lanes[trial] = Evaluation(trial)
        lanes = self._lanes[trial]
        return None if any((lanes.value(condition) == 0).any() for condition in conditions) else lanes

    def _host(self, scenario: Scenario, sample: Sample) -> Evaluation:
        grid = scenario.launch.config.grid if scenario.launch else ()
        unknowns = leaves(*(host for _, host in scenario.given), *grid)
        values = tuple((leaf, sample.of(leaf, rank)) for rank, leaf in enumerate(unknowns))
        return Evaluation(Trial((1, 1, 1), (1, 1, 1), values))

    def _grid(self, scenario: Scenario, host: Evaluation) -> Dim3 | None:
        if scenario.launch is None or not self.can_size(scenario):
            return None
        pairs = zip(scenario.grid, scenario.launch.config.grid, strict=True)
        x, y, z = (extent or _whole(host, term) for extent, term in pairs)
        return (x, y, z) if x and y and z and min(x, y, z) > 0 and max(x, y, z) < 2**31 else None


def _ones(extents: Extents) -> Dim3:
    x, y, z = (extent or 1 for extent in extents)
    return x, y, z


def _name(symbol: Term) -> str:
    return str(symbol.args[0])


def _whole(host: Evaluation, term: Term) -> int | None:
    if term.value is not None:
        return term.value
    value = float(host.value(term))
    return int(value) if abs(value) < 2**53 else None
