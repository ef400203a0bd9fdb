"""The condition of a verdict that "holds if", and that of a fault which may never happen."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import assert_never

from oxide_analyzers.emulator.findings import DataRace, DivergentBarrier
from oxide_analyzers.prover.guesses import (
    GuessedBlock,
    GuessedGrid,
    GuessedInput,
    GuessedLeastLength,
    GuessedRank,
    LaunchGuess,
)
from oxide_analyzers.prover.problem import Extents
from oxide_analyzers.prover.verdicts import Counterexample, LaunchDoubt

DOUBTS = {
    LaunchDoubt.NO_LAUNCH: "it is launched otherwise",
    LaunchDoubt.SIZES: "the host never has such sizes",
    LaunchDoubt.CALLER: "the function that launches it is never called with such values",
    LaunchDoubt.BRANCHES: "the host's branches never combine so",
}
"""Each can follow "it is right only if"."""
_RANKS = {1: "it is launched along x only", 2: "it is launched along x and y only"}


def describe_guesses(guesses: Sequence[LaunchGuess], limit: int | None = None) -> str:
    """A clause that can follow "holds if". With a limit on its parts, the rest are only counted."""
    parts = list(dict.fromkeys(map(_describe_guess, guesses)))
    if limit is not None and len(parts) > limit:
        parts = [*parts[:limit], f"{len(parts) - limit} more"]
    *leading, last = parts
    return f"{', '.join(leading)} and {last}" if leading else last


def _describe_guess(guess: LaunchGuess) -> str:
    match guess:
        case GuessedRank(rank):
            return _RANKS[rank]
        case GuessedGrid(grid):
            return f"its grid is {describe_extents(grid)}"
        case GuessedBlock(block):
            return f"its block is {describe_extents(block)}"
        case GuessedInput(name, value):
            return f"`{name} == {value}`"
        case GuessedLeastLength(length, size):
            return f"`{length} >= {size or 'grid.x * block.x'}`"
    assert_never(guess)


def describe_extents(extents: Extents) -> str:
    """`256`, or `any×4`. Trailing ones are left out."""
    kept = list(extents)
    while len(kept) > 1 and kept[-1] == 1:
        kept.pop()
    return "×".join("any" if extent is None else str(extent) for extent in kept)


def describe_data_condition(counterexample: Counterexample) -> str:
    """When a fault that needs particular data happens, and what to do about it."""
    by_buffer = defaultdict[str, dict[int, int]](dict)
    for (buffer, index), value in sorted(counterexample.relevant_data.items()):
        by_buffer[buffer][index] = value
    names = " and ".join(f"`{buffer}`" for buffer in by_buffer)
    if isinstance(counterexample.finding, DivergentBarrier):
        return f"that happens if the values in {names} differ within a block, so decide for the whole block at once"
    if not isinstance(counterexample.finding, DataRace):
        return f"that happens if there is such a value in {names}, so check it before it is used"

    for buffer, elements in by_buffer.items():
        if _has_bounds_out_of_order(elements):
            return f"that happens if `{buffer}` does not ascend, so that two threads' ranges overlap"
    for buffer, elements in by_buffer.items():
        if len(set(elements.values())) < len(elements):
            return f"that happens if `{buffer}` repeats a value; {_cure_for_repeats(counterexample.finding)}"
    return f"that happens if the values in {names} send two threads to one element"


def _has_bounds_out_of_order(elements: dict[int, int]) -> bool:
    """Whether the elements look like the two ends of two ranges, as in a sparse matrix, and are not sorted."""
    range_starts = [index for index in elements if index + 1 in elements]
    return len(range_starts) > 1 and any(later < earlier for earlier, later in itertools.pairwise(elements.values()))


def _cure_for_repeats(race: DataRace) -> str:
    if race.writes and race.other_writes:
        return "keep its values distinct, or use an atomic if the threads' values are to be combined"
    return "use an atomic, unless its values are distinct"
