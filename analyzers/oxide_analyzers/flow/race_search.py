"""Look for data races in the trials of a scenario, and tell what a launch must be like to have none."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.flow import races, search
from oxide_analyzers.flow.evaluation import Evaluation
from oxide_analyzers.flow.races import RacesByAccess, RaceWitness
from oxide_analyzers.flow.scenarios import Scenario
from oxide_analyzers.flow.trace import MemoryAccess, terms_of
from oxide_analyzers.flow.trials import TrialRunner


class AvoidedBy(Enum):
    """What keeps a launch from having a race."""

    NOTHING = auto()  # no launch in the scenario avoids it
    ONE_THREAD = auto()
    ONE_BLOCK = auto()
    SMALL_BLOCKS = auto()


@dataclass(frozen=True)
class RaceSearch:
    """A search for races among some writes, or else between some reads and those writes."""

    trials: TrialRunner
    scenario: Scenario
    writes: Sequence[MemoryAccess]
    reads: Sequence[MemoryAccess] | None = None

    def for_some_sizes(self, seed: int | None = None) -> RaceWitness | None:
        """Any race, in a typical launch. With a seed, memory holds made-up data."""
        guesser = self.trials.guesser
        grid = guesser.several_blocks(self.scenario)
        block = guesser.typical_block(self.scenario)
        for evaluation in self._evaluations(grid, block, seed):
            for race in self._probe(evaluation).values():
                if race is not None:
                    return race
        return None

    def for_all_sizes(self, grid: Dim3, *blocks: Dim3) -> dict[MemoryAccess, RaceWitness]:
        """The accesses that race whatever the sizes are, with each of these blocks."""
        evaluations = (evaluation for block in dict.fromkeys(blocks) for evaluation in self._evaluations(grid, block))
        suspects = self.writes if self.reads is None else self.reads
        return search.certain_witnesses(evaluations, suspects, self._probe)

    def in_smallest_grid(self) -> dict[MemoryAccess, RaceWitness]:
        """The accesses that race whatever the sizes and the block are, with as few blocks as the scenario allows."""
        guesser = self.trials.guesser
        smallest = guesser.smallest_block(self.scenario)
        typical = guesser.typical_block(self.scenario)
        return self.for_all_sizes(guesser.one_block(self.scenario), smallest, typical)

    def by_certainty(self) -> Iterator[tuple[AvoidedBy, dict[MemoryAccess, RaceWitness]]]:
        """The races that do not depend on sizes, from those that no launch avoids to those that many do."""
        guesser = self.trials.guesser
        may_be_for_one_thread = guesser.reads_no_ids and not self.scenario.has_fixed_block
        yield AvoidedBy.ONE_THREAD if may_be_for_one_thread else AvoidedBy.NOTHING, self.in_smallest_grid()

        fewest_blocks = guesser.one_block(self.scenario)
        several_blocks = guesser.several_blocks(self.scenario)
        smallest = guesser.smallest_block(self.scenario)
        typical = guesser.typical_block(self.scenario)
        if several_blocks != fewest_blocks:
            yield AvoidedBy.ONE_BLOCK, self.for_all_sizes(several_blocks, smallest)
        if typical != smallest and fewest_blocks == (1, 1, 1) and len(guesser.thread_axes) == 1:
            yield AvoidedBy.SMALL_BLOCKS, self.for_all_sizes(fewest_blocks, typical)

    def _evaluations(self, grid: Dim3, block: Dim3, seed: int | None = None) -> Iterator[Evaluation]:
        about = terms_of([*(self.reads or ()), *self.writes])
        return self.trials.run(self.scenario, grid, block, about, seed=seed)

    def _probe(self, evaluation: Evaluation) -> RacesByAccess:
        if self.reads is None:
            return races.write_write_races(evaluation, self.writes)
        return races.read_write_races(evaluation, self.reads, self.writes)
