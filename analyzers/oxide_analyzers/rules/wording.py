"""How messages name threads, launches and witnesses."""

from collections.abc import Sequence

from oxide_analyzers.diagnostics import Dim3, Thread, position
from oxide_analyzers.flow.evaluation import Trial
from oxide_analyzers.flow.race_search import AvoidedBy
from oxide_analyzers.flow.races import RaceWitness
from oxide_analyzers.flow.scenarios import Scenario
from oxide_analyzers.flow.terms import Op, Term

AXES = "xyz"

_MAX_LISTED_SIZES = 4
_CONDITIONS = {
    AvoidedBy.ONE_THREAD: "it runs with one thread",
    AvoidedBy.ONE_BLOCK: "it runs as one block",
    AvoidedBy.SMALL_BLOCKS: "its blocks are smaller than that",
}


def count(number: int, noun: str, plural: str | None = None) -> str:
    """`1 byte`, or `2 bytes`."""
    if number != 1:
        noun = plural or f"{noun}s"
    return f"{number} {noun}"


def file_and_line(path: str, line: int) -> str:
    """`main.rs:7` for line 6."""
    return f"{path.rpartition('/')[2]}:{line + 1}"


# Launches


def shape(extents: Sequence[int | None]) -> str:
    """`256`, or `16×16`: trailing ones are left out."""
    kept = list(extents)
    while len(kept) > 1 and kept[-1] == 1:
        kept.pop()
    return "×".join("?" if extent is None else str(extent) for extent in kept)


def geometry(scenario: Scenario) -> str:
    return f"grid {shape(scenario.grid)}, block {shape(scenario.block)}"


def symbol(term: Term) -> str:
    """A parameter of the kernel, or the length of one."""
    return f"`{term.name}.len()`" if term.op is Op.LENGTH else f"`{term.name}`"


def guessed_sizes(scenario: Scenario, trial: Trial, with_lengths: bool = False) -> str:
    """The sizes that a witness chose for itself, as a clause to end a sentence with. Empty if there are none."""
    listed_kinds = (Op.PARAMETER, Op.LENGTH) if with_lengths else (Op.PARAMETER,)
    sizes = [
        f"{symbol(term)} = {value}"
        for term, value in trial.symbols
        if term.op in listed_kinds and scenario.value_of(term) is None
    ]
    return f" (with {', '.join(sizes[:_MAX_LISTED_SIZES])})" if sizes else ""


# Threads


def thread(trial: Trial, ids: Thread) -> str:
    return f"thread {position(ids.thread, trial.block)}{_of_block(trial, ids.block)}"


def two_threads(trial: Trial, first: Thread, second: Thread) -> str:
    if first.block != second.block:
        return f"{thread(trial, first)} and {thread(trial, second)}"
    first_id = position(first.thread, trial.block)
    second_id = position(second.thread, trial.block)
    return f"threads {first_id} and {second_id}{_of_block(trial, first.block)}"


def _of_block(trial: Trial, block: Dim3) -> str:
    """Empty if the grid has only one."""
    return "" if trial.grid == (1, 1, 1) else f" of block {position(block, trial.grid)}"


# Data races


def write_write_race(scenario: Scenario, race: RaceWitness) -> str:
    threads = two_threads(race.trial, race.first, race.second)
    return f"data race: {threads} both write {_element(race)}{guessed_sizes(scenario, race.trial)}"


def read_write_race(scenario: Scenario, race: RaceWitness) -> str:
    writer = thread(race.trial, race.first)
    reader = thread(race.trial, race.second)
    sizes = guessed_sizes(scenario, race.trial)
    return f"data race: {reader} accesses {_element(race)} while {writer} writes it{sizes}"


def _element(race: RaceWitness) -> str:
    pointer = race.first_access.pointer
    return f"`{pointer.buffer.name}[{race.element}]{pointer.field_path}`"


def condition_without_race(avoided_by: AvoidedBy) -> str | None:
    """What has to hold of a kernel's launches. None if no launch avoids the race."""
    return _CONDITIONS.get(avoided_by)
