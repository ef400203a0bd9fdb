"""Run a kernel once on terms, for one arbitrary thread. Paths are joined where they meet."""

import itertools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial

from oxide_analyzers.prover import loops, solver, terms, words
from oxide_analyzers.prover.memory import Memory
from oxide_analyzers.prover.shape import Loop, Shape, failing
from oxide_analyzers.prover.state import EPOCH, WARP_EPOCH, Access, Region, Split, State, merged
from oxide_analyzers.prover.steps import Frame, Stepper
from oxide_analyzers.prover.task import UnmodelledError
from oxide_analyzers.prover.terms import FALSE, TRUE, ZERO, Term
from oxide_analyzers.prover.words import Words
from oxide_analyzers.prover.world import World
from oxide_analyzers.ptx import effects
from oxide_analyzers.ptx.datatypes import DataType
from oxide_analyzers.ptx.operands import Register, Symbol
from oxide_analyzers.ptx.syntax import Instruction, PtxFunction

RETURN = -1
_MAX_DEPTH, _POINTER_MILLISECONDS = 24, 500
Pending = dict[int, list[State]]


class _NarrowedError(Exception):
    """An assertion that comes before any effect has fixed an input, so the run starts again with that constant."""


class Execution:
    def __init__(self, world: World, checkpoint: Callable[[], None], unrolled: int | None = None) -> None:
        """With `unrolled`, loops stop after that many turns: what is found can happen, and more may."""
        self.world, self.words, self._checkpoint, self._unrolled = world, Words(), checkpoint, unrolled
        self._shapes: dict[str, Shape] = {}
        self._frames, self._endless = itertools.count(), set[Hashable]()
        self._failing = failing(world.module)
        self._depth = self.steps = 0
        written: frozenset[Region | None] = frozenset()
        while True:
            self.memory = Memory(world, self.words, written)
            self._stepper = Stepper(world, self.words, self.memory)
            try:
                self._run()
            except _NarrowedError:
                continue
            self.accesses = [one for one in self.memory.events if isinstance(one, Access) and one.guard is not FALSE]
            self.splits = [one for one in self.memory.events if isinstance(one, Split)]
            fresh = {one.region for one in self.accesses if one.writes} - written
            stale = {
                one.region for one in self.accesses if not one.writes and one.region and one.region.space != "shared"
            }
            if not (stale & fresh or (stale and None in fresh)):
                return
            written |= fresh

    def _run(self) -> None:
        entry = self.world.entry
        bases = {one.name: self.world.local() for one in entry.parameters}
        self.memory.parameters = {base: index for index, base in enumerate(bases.values())}
        self._call(entry, State(TRUE, TRUE, {EPOCH: ZERO, WARP_EPOCH: ZERO}), bases)

    def _call(self, function: PtxFunction, state: State, parameters: dict[str, Term]) -> State | None:
        own = {
            n: self.world.local() if v.space in ("local", "param") else self.world.address_of(v)
            for n, v in function.variables.items()
        }
        frame = Frame(function, f"{next(self._frames)}:" * bool(self._depth), parameters | own)
        if function.name not in self._shapes:
            self._shapes[function.name] = Shape(function, self._failing)
        pending = {0: [state]}
        self._depth += 1
        try:
            self._items(frame, self._shapes[function.name].order, pending)
        finally:
            self._depth -= 1
        if RETURN not in pending:
            return None
        gone = set(own.values())
        for one in pending[RETURN]:
            one.values = {
                key: value
                for key, value in one.values.items()
                if not (
                    key[0] in gone if isinstance(key, tuple) else frame.prefix and str(key).startswith(frame.prefix)
                )
            }
        return merged(pending[RETURN])

    def _items(self, frame: Frame, items: Sequence[int | Loop], pending: Pending) -> None:
        for item in items:
            start = item.head if isinstance(item, Loop) else item
            if start in pending:
                states = pending.pop(start)
                state = merged(self._pruned(frame, start, states) if states[1:] or isinstance(item, Loop) else states)
                if isinstance(item, Loop):
                    body = loops.Body(
                        partial(self._turn, frame, item),
                        self._set_in(frame, item),
                        self.memory,
                        self.words,
                        lambda: self.steps,
                        (frame.function.name, item.head),
                        self._endless,
                    )
                    for target, after in loops.run(body, state, self._unrolled):
                        pending.setdefault(target, []).append(after)
                else:
                    self._block(frame, item, state, pending)

    def _turn(self, frame: Frame, loop: Loop, state: State) -> tuple[State | None, list[tuple[int, State]]]:
        """The state at the back edge, and at each way out."""
        pending = {loop.head: [state]}
        self._items(frame, loop.body, pending)
        again = pending.pop(loop.head, None)
        exits = [(to, merged(self._pruned(frame, to, states))) for to, states in pending.items()]
        return merged(self._pruned(frame, loop.head, again)) if again else None, exits

    def _pruned(self, frame: Frame, start: int, states: list[State]) -> list[State]:
        """Without the registers that nothing will read, which are most of them."""
        live, prefix = self._shapes[frame.function.name].live.get(start, ()), f"{frame.prefix}%"

        def is_kept(key: Hashable) -> bool:
            return not (isinstance(key, str) and key.startswith(prefix)) or key[len(frame.prefix) :] in live

        return [replace(one, values={k: v for k, v in one.values.items() if is_kept(k)}) for one in states]

    def _set_in(self, frame: Frame, loop: Loop) -> dict[str, str]:
        """The registers that a loop may write, with their types."""
        blocks = self._shapes[frame.function.name].blocks
        instructions = (instruction for start in sorted(loop.blocks) for instruction in blocks[start])
        written = (register for instruction in instructions for register in instruction.registers_written)
        return {frame.prefix + register.name: register.type for register in written}

    def _block(self, frame: Frame, start: int, state: State, pending: Pending) -> None:
        self._checkpoint()
        shape, function = self._shapes[frame.function.name], frame.function
        following = shape.ends[start] if shape.ends[start] < len(function.instructions) else RETURN
        ways: list[tuple[Term, int | None]] = [(TRUE, following)]
        self.steps += len(shape.blocks[start])
        for one in shape.blocks[start]:
            test = words.holds(self._stepper.read(frame, state, one.guard, DataType.PRED)) if one.guard else TRUE
            if isinstance(one.effect, effects.Trap):
                state.known = terms.both(state.known, terms.negated(test))
            elif isinstance(one.effect, effects.ControlTransfer):
                ways = [
                    *((terms.both(test, c), to) for c, to in self._targets(frame, state, one)),
                    (terms.negated(test), following),
                ]
            elif test is not FALSE:
                taken = self._perform(frame, state if test is TRUE else state.where(test), one)
                states = [each for each in (taken, None if test is TRUE else state.where(terms.negated(test))) if each]
                if not states:
                    return
                state = merged(states)
        # A thread that would trap is taken not to exist, so the others need no test to tell them from it.
        state.known = terms.both(state.known, *(terms.negated(test) for test, to in ways if to in shape.doomed))
        is_first = state.guard is TRUE and not (self.memory.events or self.memory.counters)
        if is_first and self.world.narrow(state.known):
            raise _NarrowedError
        open_ways = [(test, to) for test, to in ways if to not in shape.doomed and test is not FALSE]
        for test, to in open_ways:
            after = state.where(test) if open_ways[1:] else state
            if to is not None and FALSE not in (after.guard, after.known):
                pending.setdefault(to, []).append(after)

    def _targets(self, frame: Frame, state: State, one: Instruction) -> list[tuple[Term, int | None]]:
        function, effect = frame.function, one.effect
        if isinstance(effect, effects.IndirectBranch):
            choice = self.words.read(self._stepper.read(frame, state, effect.sources[0], DataType.U32), "u32")
            *labels, last = function.branch_tables[effect.table]
            tests = [terms.equal(choice, at) for at in range(len(labels))]
            rest = (terms.negated(terms.either(*tests)), function.labels[last])
            return [*((test, function.labels[label]) for test, label in zip(tests, labels, strict=True)), rest]
        if isinstance(effect, effects.DirectBranch):
            return [(TRUE, function.labels[effect.label])]
        return [(TRUE, RETURN if isinstance(effect, effects.FunctionReturn) else None)]

    def _perform(self, frame: Frame, state: State, one: Instruction) -> State | None:
        if not isinstance(one.effect, effects.FunctionCall):
            self._stepper.step(frame, state, one)
            return state
        callee = one.effect.callee
        pointer = state.values.get(frame.prefix + callee.name) if isinstance(callee, Register) else None
        if pointer is None:
            return self._invoke(frame, state, one, str(callee))
        ways = {target: terms.equal(pointer, address) for target, address in self.world.functions.items()}
        if not solver.is_impossible(
            terms.both(state.guard, state.known, *map(terms.negated, ways.values())), _POINTER_MILLISECONDS
        ):
            raise UnmodelledError("it calls through a pointer", one.line)
        ends = [
            self._invoke(frame, state.where(test), one, target) for target, test in ways.items() if test is not FALSE
        ]
        return replace(merged(alive), guard=state.guard) if (alive := [end for end in ends if end]) else None

    def _invoke(self, frame: Frame, state: State, one: Instruction, name: str) -> State | None:
        assert isinstance(one.effect, effects.FunctionCall)
        passed = (*one.effect.results, *one.effect.arguments)
        slots = [frame.variables.get(operand.name) if isinstance(operand, Symbol) else None for operand in passed]
        callee = self.world.module.functions.get(name)
        if name == "vprintf" or (callee and not callee.has_body and self.world.setting.trusts_externals):
            return state
        if callee is None or not callee.has_body or None in slots:
            raise UnmodelledError(f"it calls `{name}`, whose code is not here", one.line)
        if self._depth > _MAX_DEPTH:
            raise UnmodelledError(f"`{name}` is called recursively", one.line)
        names = (variable.name for variable in (*callee.results, *callee.parameters))
        return self._call(callee, state, dict(zip(names, filter(None, slots), strict=False)))
