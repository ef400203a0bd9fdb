"""Guesses at what the source leaves open of a launch, and the one way in which a guess narrows a set of launches."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import assert_never

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.emulator.findings import OutOfBounds
from oxide_analyzers.prover.guesses import (
    GuessedBlock,
    GuessedGrid,
    GuessedInput,
    GuessedLeastLength,
    GuessedRank,
    LaunchGuess,
)
from oxide_analyzers.prover.preconditions import (
    FactOperation,
    FactOperator,
    InputValue,
    LaunchVariable,
    Precondition,
    equals,
    integer,
)
from oxide_analyzers.prover.problem import Extents, LaunchSet, ScalarKind
from oxide_analyzers.prover.verdicts import Counterexample
from oxide_lsp.proving.kernel_inputs import length_name
from oxide_lsp.proving.launch_sets import BLOCK, GRID, KnownLaunches, Reach, integer_inputs

_SMALLER_BLOCKS = (128, 64, 32)
_MAX_SIZES_TRIED = 3


def narrowed(launches: LaunchSet, guesses: Sequence[LaunchGuess]) -> LaunchSet:
    """Those of the launches for which the guesses are right."""
    for guess in guesses:
        launches = _narrowed_by(launches, guess)
    return launches


def _narrowed_by(launches: LaunchSet, guess: LaunchGuess) -> LaunchSet:
    match guess:
        case GuessedRank(rank):
            x, y, z = (None if axis < rank else 1 for axis in range(3))
            return replace(launches, grid=_filled(launches.grid, (x, y, z)), block=_filled(launches.block, (x, y, z)))
        case GuessedGrid(extents):
            return replace(launches, grid=_filled(launches.grid, extents))
        case GuessedBlock(extents):
            return replace(launches, block=_filled(launches.block, extents))
        case GuessedInput(name, value):
            return _with_fact(launches, equals(InputValue(name), integer(value)))
        case GuessedLeastLength(length, size):
            threads = FactOperation(FactOperator.MULTIPLY, (GRID[0], BLOCK[0]))
            least = threads if size is None else InputValue(size)
            return _with_fact(launches, FactOperation(FactOperator.AT_LEAST, (InputValue(length), least)))
    assert_never(guess)


def _filled(known: Extents, guessed: Extents) -> Extents:
    x, y, z = (extent or guess for extent, guess in zip(known, guessed, strict=True))
    return x, y, z


def _with_fact(launches: LaunchSet, fact: Precondition) -> LaunchSet:
    return replace(launches, preconditions=(*launches.preconditions, fact))


def _is_open(known: KnownLaunches, variable: LaunchVariable) -> bool:
    return known.reach_of(variable) > Reach.CERTAIN and variable not in known.dependent


# The shape of a launch


def shape_guesses(known: KnownLaunches, meant_grid: Extents, meant_block: Dim3) -> list[LaunchGuess]:
    """For the extents of which nothing is known, those that the kernel seems to be written for."""
    guesses: list[LaunchGuess] = []
    used_axes = [axis for axis in range(3) if meant_grid[axis] != 1 or meant_block[axis] != 1]
    rank = max(used_axes, default=0) + 1
    if known.reach_of(*GRID[rank:], *BLOCK[rank:]) is Reach.UNKNOWN:
        guesses.append(GuessedRank(rank))
    x, y, z = (meant_grid[axis] if axis < rank and _is_unknown(known, GRID[axis]) else None for axis in range(3))
    if (x, y, z) != (None, None, None):
        guesses.append(GuessedGrid(_filled(known.launches.grid, meant_grid)))
    if known.reach_of(*BLOCK[:rank]) is Reach.UNKNOWN:
        guesses.append(GuessedBlock(_filled(known.launches.block, meant_block)))
    return guesses


def _is_unknown(known: KnownLaunches, variable: LaunchVariable) -> bool:
    """A grid that is worked out from a size is not taken for one block, even if that size is unknown."""
    return known.reach_of(variable) is Reach.UNKNOWN and variable not in known.dependent


def with_smaller_blocks(guesses: Sequence[LaunchGuess]) -> Iterator[tuple[int, list[LaunchGuess]]]:
    """If they have a block of one row: each usual width that is less, and the same guesses with that."""
    for index, guess in enumerate(guesses):
        match guess:
            case GuessedBlock((int(guessed_width), 1, 1)):
                for width in _SMALLER_BLOCKS:
                    if width < guessed_width:
                        yield width, [*guesses[:index], GuessedBlock((width, 1, 1)), *guesses[index + 1 :]]


# Its sizes


def size_guesses(known: KnownLaunches, grid: Dim3, numbers: Mapping[str, int]) -> list[LaunchGuess]:
    """For the inputs and the extents of the grid that are open, those of a default run."""
    guesses: list[LaunchGuess] = []
    x, y, z = (grid[axis] if _is_open(known, GRID[axis]) else None for axis in range(3))
    if (x, y, z) != (None, None, None):
        guesses.append(GuessedGrid(_filled(known.launches.grid, (x, y, z))))
    for name in integer_inputs(known.interface):
        if name in numbers and _is_open(known, InputValue(name)):
            guesses.append(GuessedInput(name, numbers[name]))
    return guesses


def least_lengths(known: KnownLaunches, counterexample: Counterexample) -> Iterator[list[LaunchGuess]]:
    """Conditions that often rule an overrun out: that each slice is as long as some size, or as the grid."""
    finding = counterexample.finding
    if not isinstance(finding, OutOfBounds) or finding.location.buffer is None:
        return
    inputs = integer_inputs(known.interface)
    overrun_length = length_name(finding.location.buffer)
    if overrun_length not in inputs:
        return
    lengths = [
        name
        for name, scalar in inputs.items()
        if scalar.kind is ScalarKind.SLICE_LENGTH
        and (name == overrun_length or known.reach_of(InputValue(name)) > Reach.CERTAIN)
    ]
    relevant = [name for name in counterexample.relevant_scalars if name in inputs and name != overrun_length]
    sizes = [name for name in relevant if inputs[name].kind is not ScalarKind.BOOL]
    for size in (*sizes[:_MAX_SIZES_TRIED], None):
        yield [GuessedLeastLength(length, size) for length in lengths if length != size]
