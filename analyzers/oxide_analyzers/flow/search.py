"""Look for a witness in a number of trials, and tell whether the fault shows in all of them.

A *probe* looks at one trial. A trial in which no thread gets to the code in question says nothing either way, so a
probe tells that apart from a trial that had its chance and showed no fault.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Generic, TypeVar

from oxide_analyzers.flow.evaluation import Evaluation

KeyT = TypeVar("KeyT", bound=Hashable)
WitnessT = TypeVar("WitnessT")
"""A witness: what a probe gives when it sees a fault."""


class NoWitness(Enum):
    NOT_REACHED = auto()
    """The trial had no chance to show the fault."""
    NO_FAULT = auto()


Probe = Callable[[Evaluation], WitnessT | NoWitness]
KeyedProbe = Callable[[Evaluation], dict[KeyT, WitnessT | None]]
"""It answers several questions at once: None for no fault, and no entry where the trial had no chance."""


@dataclass(frozen=True)
class SearchResult(Generic[WitnessT]):
    witness: WitnessT
    """That of the first trial which had one."""
    is_certain: bool
    """Every trial that had its chance showed the fault, so it does not depend on the sizes that were guessed."""


def find_witness(evaluations: Iterable[Evaluation], probe: Probe[WitnessT]) -> SearchResult[WitnessT] | None:
    witnesses = []
    is_certain = True
    for evaluation in evaluations:
        answer = probe(evaluation)
        if not isinstance(answer, NoWitness):
            witnesses.append(answer)
        elif answer is NoWitness.NO_FAULT:
            is_certain = False
    return SearchResult(witnesses[0], is_certain) if witnesses else None


def certain_witnesses(
    evaluations: Iterable[Evaluation], keys: Iterable[KeyT], probe: KeyedProbe[KeyT, WitnessT]
) -> dict[KeyT, WitnessT]:
    """The first witness for each key that has one in every trial that gave it a chance."""
    undecided = set(keys)
    if not undecided:
        return {}
    witnesses: dict[KeyT, WitnessT] = {}
    for evaluation in evaluations:
        for key, witness in probe(evaluation).items():
            if witness is None:
                undecided.discard(key)
            else:
                witnesses.setdefault(key, witness)
        if not undecided:
            break
    return {key: witness for key, witness in witnesses.items() if key in undecided}
