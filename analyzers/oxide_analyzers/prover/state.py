"""What one thread holds at a place, and what it has done that another thread can notice."""

import itertools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import reduce

from oxide_analyzers.prover import terms
from oxide_analyzers.prover.terms import FALSE, TRUE, Term

EPOCH, WARP_EPOCH = "barriers passed", "warp barriers passed"
_MAX_TABLE_INPUTS = 10


class Atomicity(IntEnum):
    """With which other threads an access is atomic."""

    NONE = 0
    BLOCK = 1
    GRID = 2


@dataclass(frozen=True, slots=True)
class Region:
    name: str
    space: str
    size: Term | None
    """In bytes. A raw pointer has none."""


@dataclass(frozen=True, slots=True)
class Access:
    line: int
    region: Region | None
    """None for a pointer that came from memory."""
    offset: Term
    size: int
    writes: bool
    atomicity: Atomicity
    value: Term | None
    guard: Term
    epoch: Term
    warp_epoch: Term


@dataclass(frozen=True, slots=True)
class Split:
    """The threads of a block for which `context` holds must agree on `condition`, or some miss a barrier."""

    line: int
    condition: Term
    context: Term
    guard: Term


@dataclass(slots=True)
class State:
    guard: Term
    """Which threads get here, if none traps. Inside a loop it is relative to the iteration's start."""
    known: Term
    """What else is true of those: the checks that they have passed."""
    values: dict[Hashable, Term]
    """Registers by name, and local memory by a tuple of its variable, offset and size."""

    def where(self, condition: Term) -> "State":
        return replace(self, guard=terms.both(self.guard, condition), values=dict(self.values))

    def changed(self, change: Callable[[Term], Term]) -> "State":
        return State(change(self.guard), change(self.known), {key: change(one) for key, one in self.values.items()})


def merged(states: Sequence[State]) -> State:
    if len(states) == 1:
        return states[0]
    guards = [set(terms.conjuncts(state.guard)) for state in states]
    common = set.intersection(*guards)
    own = [terms.both(*(guard - common)) for guard in guards]
    values = dict(states[-1].values)
    for state, condition in zip(states[-2::-1], own[-2::-1], strict=True):
        for key, value in state.values.items():
            other = values.get(key)
            if other is not value and (other is not None or not isinstance(key, tuple)):
                values[key] = value if other is None else terms.choose(condition, value, other)
        for key in [key for key in values if isinstance(key, tuple) and key not in state.values]:
            del values[key]
    known = set.intersection(*(set(terms.conjuncts(state.known)) for state in states))
    return State(terms.both(*common, any_of(own)), terms.both(*known), values)


def any_of(conditions: Sequence[Term]) -> Term:
    """Without the tests that make no difference, as where the arms of a branch meet."""
    whole, tests = terms.either(*conditions), dict[Term, int]()
    stack = [whole]
    while stack:
        term = stack.pop()
        if term.op in ("all", "not"):
            stack += term.args
        elif tests.setdefault(term, len(tests)) >= _MAX_TABLE_INPUTS:
            return _resolved(conditions)
    rows, every = range(2 ** len(tests)), 2**2 ** len(tests) - 1
    columns = {test: sum(1 << row for row in rows if row >> at & 1) for test, at in tests.items()}

    def table(term: Term) -> int:
        if term.op == "all":
            return int(reduce(int.__and__, map(table, term.args), every))
        return int(every ^ table(term.args[0]) if term.op == "not" else columns[term])

    def without(term: Term, idle: set[Term]) -> Term:
        if term.op == "all":
            return terms.both(*(without(one, idle) for one in term.args))
        return terms.negated(without(term.args[0], idle)) if term.op == "not" else TRUE if term in idle else term

    found = table(whole)
    idle = {test for test, at in tests.items() if (found & columns[test]) >> 2**at == found & ~columns[test]}
    return TRUE if found == every else FALSE if not found else without(whole, idle)


def _resolved(conditions: Sequence[Term]) -> Term:
    """Joins two alternatives at a time that differ in one test."""
    waiting = [frozenset(terms.conjuncts(one)) for one in conditions]
    while pair := next(
        (
            (a, b)
            for a, b in itertools.combinations(waiting, 2)
            if terms.both(*a - b) is terms.negated(terms.both(*b - a))
        ),
        None,
    ):
        waiting = [one for one in waiting if one not in pair] + [pair[0] & pair[1]]
    return terms.either(*(terms.both(*one) for one in waiting))
