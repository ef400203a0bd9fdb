"""A loop as unrolling and summarising see it: something that executes one iteration from any state."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from oxide_analyzers.prover.symbolic.basic_blocks import BlockId
from oxide_analyzers.prover.symbolic.state import RegisterId, SymbolicState


class LoopExit(NamedTuple):
    target: BlockId
    state: SymbolicState


class IterationEnd(NamedTuple):
    back_edge: SymbolicState | None
    """The state of the threads that go on to another iteration, or None if no thread does."""
    exits: list[LoopExit]


@dataclass(frozen=True, slots=True)
class ExecutableLoop:
    function_name: str
    header: BlockId
    register_bits: Mapping[RegisterId, int]
    """The width of each register that the loop may set."""
    iterate: Callable[[SymbolicState], IterationEnd]
    """It changes the state that it is given, and adds the iteration's events to the context."""
