"""Loops, with no annotations.

A loop is run once for an arbitrary turn `k`. What grows by the same step in each turn is `first + k * step`, and
the rest is some function of `k`. Where that loses an address or a test, as halving does, a short loop is unrolled.
"""

import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace

from oxide_analyzers.prover import terms, words
from oxide_analyzers.prover.memory import Memory
from oxide_analyzers.prover.state import EPOCH, WARP_EPOCH, Access, Split, State, any_of
from oxide_analyzers.prover.terms import FALSE, TRUE, ZERO, Term, Trait
from oxide_analyzers.prover.words import Words
from oxide_analyzers.prover.world import SMALL

Exits = list[tuple[int, State]]
GROWTH = "growth "
"""The name of a total that never shrinks starts so. Its first argument is the turn."""
_MOST_TURNS = 2**62
_MAX_UNROLLED_TURNS, _MAX_UNROLLED_STEPS = 66, 30_000
_names = itertools.count()


@dataclass(frozen=True, slots=True)
class Body:
    turn: Callable[[State], tuple[State | None, Exits]]
    registers: Mapping[str, str]
    """Those that it may set, with their types."""
    memory: Memory
    words: Words
    steps: Callable[[], int]
    """The instructions that have been run so far."""
    name: Hashable
    endless: set[Hashable]
    """The loops that could not be unrolled. An inner loop is met many times, and is not tried again."""


def run(body: Body, state: State, unrolled: int | None) -> Exits:
    events, first = body.memory.events, len(body.memory.events)
    if unrolled is not None:
        return _unroll(body, state, unrolled, is_cut=True) or []
    summary = _Summary(body, state)
    exits = summary.run()
    if summary.is_vague and body.name not in body.endless:
        kept, events[first:] = events[first:], []
        if (found := _unroll(body, state, _MAX_UNROLLED_TURNS, is_cut=False)) is not None:
            return found
        events[first:] = kept
        body.endless.add(body.name)
    return exits


def _unroll(body: Body, state: State, most: int, is_cut: bool) -> Exits | None:
    """None if it does not end. A cut loop is followed further while its tests are constants."""
    exits: Exits = []
    current: State | None = state.where(TRUE)
    limit, undecided = body.steps() + _MAX_UNROLLED_STEPS, 0
    for _ in range(_MAX_UNROLLED_TURNS):
        if current is None or undecided >= most or body.steps() > limit:
            break
        before = current.guard
        current, out = body.turn(current)
        exits += out
        undecided += current is not None and current.guard is not before
    return exits if current is None or is_cut else None


@dataclass(frozen=True, slots=True)
class _Guess:
    """A value at the start of turn `k`: with a `step` exactly, else some multiple of `unit` more than at first."""

    step: Term | None = None
    unit: int = 0
    grows: int = 0
    """The most that a small turn adds, if none takes away."""


class _Summary:
    def __init__(self, body: Body, entry: State) -> None:
        self._body, self._entry, self._memory = body, entry, body.memory
        self._k = terms.variable((0, _MOST_TURNS), (0, SMALL), varies=True)
        self._types: dict[Hashable, str] = {EPOCH: "u64", WARP_EPOCH: "u64"}
        self._types |= {name: kind for name, kind in body.registers.items() if name in entry.values}
        self._first = dict(entry.values)
        self.is_vague = False

    def _once(self, start: Mapping[Hashable, Term]) -> tuple[State | None, Exits]:
        """What the loop changes of local memory is forgotten."""
        count = len(self._memory.events)
        self._memory.counters.append(self._k)
        try:
            while True:
                del self._memory.events[count:]
                again, exits = self._body.turn(State(TRUE, TRUE, {**self._first, **start}))
                held = (key for key in self._first if isinstance(key, tuple))
                if not (lost := [key for key in held if again and again.values.get(key) is not self._first[key]]):
                    return again, exits
                for key in lost:
                    del self._first[key]
        finally:
            self._memory.counters.pop()

    def run(self) -> Exits:
        events, count = self._memory.events, len(self._memory.events)
        guesses, leaves = self._guesses()
        while True:
            del events[count:]
            start = {key: self._at_turn(key, guess, leaves[key]) for key, guess in guesses.items()}
            again, exits = self._once(start)
            wrong = {
                key
                for key, guess in guesses.items()
                if again and not self._holds(key, guess, start[key], again, leaves[key])
            }
            if not wrong:
                return self._finish(again, exits, count)
            for key in wrong:
                has_leaves = again is not None and again.values[key].leaves <= leaves[key] | {self._k}
                guesses[key] = _Guess() if has_leaves or guesses[key].step is not None else guesses[key]
                leaves[key] = leaves[key] | (again.values[key].leaves - {self._k} if again else set())

    def _guesses(self) -> tuple[dict[Hashable, _Guess], dict[Hashable, frozenset[Term]]]:
        """From one turn on stand-ins. They are taken to be small, so the guesses have to be checked."""
        stand_ins = {
            key: terms.variable(
                (0, 1) if kind == "pred" else (0, 2 ** (words.bits_of(kind) - 2)),
                (0, 1 if kind == "pred" else SMALL),
                varies=True,
            )
            for key, kind in self._types.items()
        }
        assumed = self._body.words.assumes_no_overflow
        again, _ = self._once(
            {key: one + sum(words.pointers_in(self._first[key])[:1], ZERO) for key, one in stand_ins.items()}
        )
        self._body.words.assumes_no_overflow = assumed
        own, guesses, leaves = {*stand_ins.values(), self._k}, {}, {}
        for key, stand_in in stand_ins.items():
            after = again.values[key] if again else stand_in
            step = self._reduced(
                key, after - stand_in - sum(words.pointers_in(self._first[key])[:1] * bool(again), ZERO)
            )
            is_added = self._types[key] != "pred" and all(
                (stand_in,) != factors for factors, _ in terms.monomials(step)
            )
            is_steady = step.leaves.isdisjoint(own) and (is_added or step is ZERO)
            grows = max(step.small[1], 1) * (step.whole[0] >= 0)
            guesses[key] = (
                _Guess(step) if is_steady else _Guess(None, terms.content(step), grows) if is_added else _Guess()
            )
            leaves[key] = (after.leaves | self._first[key].leaves) - own
        for _ in range(2):  # most values depend on the others through no longer a chain
            for key in leaves if again else ():
                leaves[key] = leaves[key].union(
                    *(leaves[o] for o, s in stand_ins.items() if again and s in again.values[key].leaves)
                )
        return guesses, leaves

    def _reduced(self, key: Hashable, value: Term) -> Term:
        return words.reduced(value, words.bits_of(self._types[key]))

    def _at_turn(self, key: Hashable, guess: _Guess, leaves: frozenset[Term]) -> Term:
        first, k, arguments = self._first[key], self._k, (self._k, *terms.in_order(leaves))
        if guess.step is not None:
            return first + k * guess.step
        if guess.grows:
            small = (0, -(-guess.grows // guess.unit) * SMALL)
            return (
                first + terms.applied(f"{GROWTH}{next(_names)}", arguments, (0, 2**96), small, Trait.VAGUE) * guess.unit
            )
        kind = self._types[key] if self._types[key] == "pred" else f"s{words.bits_of(self._types[key])}"
        some = terms.applied(f"turn {next(_names)}", arguments, words.range_of(kind), traits=Trait.VAGUE)
        return terms.choose(terms.equal(k, 0), first, first + some * guess.unit if guess.unit else some)

    def _holds(self, key: Hashable, guess: _Guess, start: Term, again: State, leaves: frozenset[Term]) -> bool:
        step = self._reduced(key, again.values[key] - start)
        if guess.step is not None:
            return step is guess.step
        is_stepped = not guess.unit or (
            terms.content(step) % guess.unit == 0 and (step.whole[0] >= 0 or not guess.grows)
        )
        return is_stepped and again.values[key].leaves <= leaves | {self._k}

    def _finish(self, again: State | None, exits: Exits, count: int) -> Exits:
        k, entry, events = self._k, self._entry, self._memory.events
        goes_on = again.guard if again else FALSE
        last = terms.applied(f"last turn {next(_names)}", terms.in_order(goes_on.leaves - {k}), k.whole, k.small)
        reached = self._reached(again)
        outside, own = terms.both(entry.guard, entry.known), events[count:]
        inside = terms.both(outside, reached, terms.at_most(k, last))
        growth = self._growth(again)
        events[count:] = (
            replace(one, guard=terms.both(inside, one.guard, growth))
            if isinstance(one, Access)
            else replace(one, context=terms.both(outside, reached, one.context))
            for one in own
        )
        if split := next((one for one in own if isinstance(one, Split)), None):
            events.append(Split(split.line, goes_on, terms.both(outside, reached), TRUE))
            events.append(Split(split.line, entry.guard, TRUE, entry.known))
        used = (
            term for one in own for term in ((one.offset, one.epoch) if isinstance(one, Access) else (one.condition,))
        )
        self.is_vague = any(
            term.traits & Trait.VAGUE and k in term.leaves for term in (*used, *([goes_on] if own else ()))
        )
        at_end, others, found = terms.substitution({k: last}), TRUE, []
        for index, (target, state) in enumerate(exits):
            state, is_last = state.changed(at_end), index == len(exits) - 1 and _is_complete(goes_on, exits)
            known = terms.both(entry.known, at_end(terms.both(reached, growth)), state.known, state.guard)
            found.append(
                (target, State(terms.both(entry.guard, others, TRUE if is_last else state.guard), known, state.values))
            )
            others = terms.both(others, terms.negated(state.guard))
        return found

    def _growth(self, again: State | None) -> Term:
        """A count of barriers is, at each turn's end, what it is at the next one's start."""
        if again is None:
            return TRUE
        passed, following = again.values[EPOCH] - self._first[EPOCH], terms.substitution({self._k: self._k + 1})
        totals = ((own[0], unit) for own, unit in terms.monomials(passed) if len(own) == 1 and is_growth(own[0]))
        return terms.both(
            *(terms.equal(passed, following(one) * unit) for one, unit in totals if one.args[1] is self._k)
        )

    def _reached(self, again: State | None) -> Term:
        """What is true if turn `k` starts: the first and the last before it went on, and no `!=` failed between."""
        if again is None:
            return terms.equal(self._k, 0)
        k, went_on = self._k, terms.both(again.guard, again.known)
        earlier = [terms.substitution({k: turn})(went_on) for turn in (ZERO, k - 1)]
        return terms.both(terms.either(terms.equal(k, 0), terms.both(*earlier)), *self._never_equal(again.guard))

    def _never_equal(self, goes_on: Term) -> Iterator[Term]:
        for test in terms.conjuncts(goes_on):
            gap = test.args[0].args[0] if test.op == "not" and test.args[0].op == "eq" else ZERO
            step = dict(terms.monomials(gap)).get((self._k,), 0)
            if step and self._k not in (start := gap - self._k * step).leaves:
                distance = start * (-1 if step > 0 else 1)
                is_met = terms.both(terms.at_most(0, distance), terms.equal(terms.modulo(distance, abs(step)), 0))
                yield terms.either(terms.negated(is_met), terms.at_most(self._k * abs(step), distance))


def is_growth(term: Term) -> bool:
    return term.op == "apply" and term.args[0][0].startswith(GROWTH)


def _is_complete(goes_on: Term, exits: Exits) -> bool:
    """Whether a turn has no other end, such as an `exit`."""
    return any_of([goes_on, *(state.guard for _, state in exits)]) is TRUE
