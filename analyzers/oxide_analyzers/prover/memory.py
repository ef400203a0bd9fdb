"""Loads and stores on terms: what region an address is in, what a load gives, and what is recorded."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from oxide_analyzers.prover import solver, terms, words
from oxide_analyzers.prover.state import EPOCH, WARP_EPOCH, Access, Atomicity, Region, Split, State
from oxide_analyzers.prover.task import UnmodelledError
from oxide_analyzers.prover.terms import TRUE, Term, Trait
from oxide_analyzers.prover.words import Words
from oxide_analyzers.prover.world import World

LOAD = "load "
"""The name of a loaded value starts so, and has its region after that. Its first argument is the offset."""
_MAX_CASES, _NULL_MILLISECONDS = 16, 300


@dataclass(frozen=True, slots=True)
class Use:
    line: int
    address: Term
    kind: str
    space: str | None
    atomicity: Atomicity = Atomicity.NONE
    is_volatile: bool = False


class Memory:
    def __init__(self, world: World, words_: Words, written: frozenset[Region | None]) -> None:
        """Only regions in `written` are taken to change."""
        self._world, self._words, self._written = world, words_, written
        self.events: list[Access | Split] = []
        self.counters: list[Term] = []
        """Of the loops that the thread is in."""
        self.parameters: dict[Term, int] = {}
        self.indexes_locals = False
        self._sites = itertools.count()

    @property
    def leaves(self) -> frozenset[Term]:
        """All that tells one execution of an instruction from another."""
        return frozenset(one for one in (*self._world.thread_ids, *self._world.block_ids, *self.counters) if one.leaves)

    def _cases(self, address: Term, condition: Term = TRUE) -> Iterator[tuple[Term, Term | None, Term]]:
        """A condition, a base and an offset for each place that a pointer may point into."""
        bases = words.pointers_in(address)
        sure = [base for base in bases if base.op == "variable" and (base in self._world.regions or base.whole[0] > 0)]
        choice = next((base for base in bases if base.op == "if"), None)
        if len(sure) == 1 or (len(bases) == 1 and choice is None):
            yield condition, (sure or bases)[0], address - (sure or bases)[0]
        elif choice is not None:
            for test, arm in ((choice.args[0], choice.args[1]), (terms.negated(choice.args[0]), choice.args[2])):
                yield from self._cases(address - choice + arm, terms.both(condition, test))
        else:
            yield condition, None, address

    def _places(self, state: State, use: Use) -> list[tuple[Term, Term | None, Region | None, Term]]:
        """An `Option<&T>` is a choice with a null arm, which the thread has ruled out before it gets here."""
        found = list(itertools.islice(self._cases(use.address), _MAX_CASES + 1))
        if 1 < len(found) <= _MAX_CASES:
            found = [
                (condition, base, offset)
                for condition, base, offset in found
                if base or not solver.is_impossible(terms.both(state.guard, state.known, condition), _NULL_MILLISECONDS)
            ] or found
        places = []
        for condition, base, offset in found if len(found) <= _MAX_CASES else [(TRUE, None, use.address)]:
            region = self._world.region_of(base) if base else None
            # Outside global memory, an address that is not generic has only 32 bits.
            is_short = region is not None and region.space != "global" and use.space is not None
            offset = self._words.read(offset, "s32" if is_short else "s64")
            self.indexes_locals |= region is not None and region.space == "local" and offset.value is None
            places.append((condition, base, region, offset))
        return places

    def load(self, state: State, use: Use) -> Term:
        result = None
        for condition, base, region, offset in self._places(state, use):
            if (region.space if region else use.space) in ("local", "param"):
                value = self._own(state, base, offset, use.kind)
            else:
                self._record(state, use, condition, region, offset, None, writes=False)
                value = self._shared(state, use, region, offset)
            result = value if result is None else terms.choose(condition, value, result)
        assert result is not None
        return result

    def _own(self, state: State, base: Term | None, offset: Term, kind: str) -> Term:
        size = words.bits_of(kind) // 8
        if base in self.parameters:
            found = None if offset.value is None else self._world.parameter(self.parameters[base], offset.value, kind)
            return found or terms.applied(
                f"parameter {self.parameters[base]} {size}",
                (offset,),
                words.range_of(f"u{size * 8}"),
                traits=Trait.DATA,
            )
        held = {key[1:]: value for key, value in state.values.items() if isinstance(key, tuple) and key[0] is base}
        for (start, length), value in held.items() if offset.value is not None else ():
            if start <= offset.whole[0] <= start + length - size:
                return terms.divided(value, 256 ** (offset.whole[0] - start))
        result = self._words.unknown(self.leaves, f"u{size * 8}", Trait.VAGUE)
        for (start, length), value in held.items() if len(held) <= _MAX_CASES else ():
            result = terms.choose(terms.equal(offset, start), value, result) if length == size else result
        return result

    def _shared(self, state: State, use: Use, region: Region | None, offset: Term) -> Term:
        """Between two barriers, threads that read one place read one value, unless they race."""
        size, whole = words.bits_of(use.kind) // 8, words.range_of(f"u{words.bits_of(use.kind)}")
        name = f"{LOAD}{size} {region.name if region else ''}"
        if region and region.space != "shared" and region not in self._written and None not in self._written:
            return terms.applied(name, (offset,), whole, traits=Trait.DATA)
        moment = [*self._world.block_ids, *self.counters, state.values[EPOCH], state.values[WARP_EPOCH]]
        when = terms.in_order(self.leaves) if use.atomicity or use.is_volatile else moment
        return terms.applied(f"{name} #{next(self._sites)}", (offset, *when), whole, traits=Trait.DATA)

    def store(self, state: State, use: Use, value: Term | None) -> None:
        places, size = self._places(state, use), words.bits_of(use.kind) // 8
        for condition, base, region, offset in places:
            space = region.space if region else use.space
            if space not in ("local", "param"):
                self._record(state, use, condition, region, offset, value, writes=True)
            if space in ("local", "param", None):
                if base in self.parameters:
                    raise UnmodelledError("a store to a kernel's parameter is not modelled")
                low, high = offset.whole
                for key in [key for key in state.values if isinstance(key, tuple) and base in (key[0], None)]:
                    if base is None or (key[1] < high + size and low < key[1] + key[2]):
                        del state.values[key]
                if base is not None and low == high and value is not None and len(places) == 1:
                    state.values[base, low, size] = value

    def _record(
        self,
        state: State,
        use: Use,
        condition: Term,
        region: Region | None,
        offset: Term,
        value: Term | None,
        writes: bool,
    ) -> None:
        guard, size = terms.both(state.guard, state.known, condition), words.bits_of(use.kind) // 8
        epochs = (state.values[EPOCH], state.values[WARP_EPOCH])
        self.events.append(Access(use.line, region, offset, size, writes, use.atomicity, value, guard, *epochs))
