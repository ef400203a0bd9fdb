"""How messages name threads, launches and witnesses."""

from collections.abc import Sequence

from oxide_analyzers.diagnostics import Thread, position
from oxide_analyzers.flow.collisions import Collision
from oxide_analyzers.flow.evaluation import Trial
from oxide_analyzers.flow.scenarios import Scenario
from oxide_analyzers.flow.terms import Op, Term
from oxide_analyzers.flow.witnesses import Needs

AXES = "xyz"


def shape(extents: Sequence[int | None]) -> str:
    """`256`, or `16×16`: trailing ones are left out."""
    kept = list(extents)
    while len(kept) > 1 and kept[-1] == 1:
        kept.pop()
    return "×".join("?" if extent is None else str(extent) for extent in kept)


def place(path: str, line: int) -> str:
    """`main.rs:7` for line 6."""
    return f"{path.rpartition('/')[2]}:{line + 1}"


def thread(trial: Trial, one: Thread) -> str:
    name = f"thread {position(one.thread, trial.block)}"
    return name if trial.grid == (1, 1, 1) else f"{name} of block {position(one.block, trial.grid)}"


def two_threads(trial: Trial, a: Thread, b: Thread) -> str:
    if a.block != b.block:
        return f"{thread(trial, a)} and {thread(trial, b)}"
    both = f"threads {position(a.thread, trial.block)} and {position(b.thread, trial.block)}"
    return both if trial.grid == (1, 1, 1) else f"{both} of block {position(a.block, trial.grid)}"


def symbol(term: Term) -> str:
    return f"`{term.args[0]}.len()`" if term.op is Op.LENGTH else f"`{term.args[0]}`"


def assumed(scenario: Scenario, trial: Trial, lengths: bool = False) -> str:
    """The sizes that a witness chose for itself, as a clause to end a sentence with."""
    chosen = [
        f"{symbol(term)} = {value}"
        for term, value in trial.symbols
        if scenario.value_of(term) is None and (term.op is Op.PARAMETER or (lengths and term.op is Op.LENGTH))
    ]
    return f" (with {', '.join(chosen[:4])})" if chosen else ""


def both_write(scenario: Scenario, collision: Collision) -> str:
    threads = two_threads(collision.trial, collision.first, collision.second)
    return f"{threads} both write {element(collision)}{assumed(scenario, collision.trial)}"


def read_and_write(scenario: Scenario, collision: Collision) -> str:
    writer, reader = (thread(collision.trial, one) for one in (collision.first, collision.second))
    return f"{reader} uses {element(collision)} while {writer} writes it{assumed(scenario, collision.trial)}"


def element(collision: Collision) -> str:
    pointer = collision.other.pointer
    return f"`{pointer.buffer.name}[{collision.element}]{pointer.part}`"


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number} {noun if number == 1 else plural or f'{noun}s'}"


def geometry(scenario: Scenario) -> str:
    return f"grid {shape(scenario.grid)}, block {shape(scenario.block)}"


CONDITIONS = {
    Needs.NOTHING: None,
    Needs.ONE_THREAD: "it runs with one thread",
    Needs.ONE_BLOCK: "it runs as one block",
    Needs.SMALL_BLOCKS: "its blocks are smaller than that",
}
