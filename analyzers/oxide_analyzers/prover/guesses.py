"""Guesses at a launch. The prover takes none of these: it takes facts, and a guess is not one.

Whoever narrows a set of launches by a guess has to say so. A proof for the narrowed set is then no proof, but the
verdict unknown, with `HoldsIf` and the guess as its reason.
"""

from dataclasses import dataclass

from oxide_analyzers.prover.problem import Extents


@dataclass(frozen=True, slots=True)
class GuessedRank:
    """The grid and the block extend along no more than this many axes."""

    rank: int


@dataclass(frozen=True, slots=True)
class GuessedGrid:
    extents: Extents


@dataclass(frozen=True, slots=True)
class GuessedBlock:
    extents: Extents


@dataclass(frozen=True, slots=True)
class GuessedInput:
    name: str
    value: int


@dataclass(frozen=True, slots=True)
class GuessedLeastLength:
    """A slice is at least as long as an integer input says."""

    length: str
    size: str | None
    """None stands for the number of threads along x."""


LaunchGuess = GuessedRank | GuessedGrid | GuessedBlock | GuessedInput | GuessedLeastLength
