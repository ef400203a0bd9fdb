"""From a condition that can hold to a launch in which the emulator shows the fault."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from oxide_analyzers import emulator
from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.prover import solver, terms
from oxide_analyzers.prover.execution import Execution
from oxide_analyzers.prover.memory import LOAD
from oxide_analyzers.prover.questions import Case, Question
from oxide_analyzers.prover.solver import Example
from oxide_analyzers.prover.task import Counterexample, Input
from oxide_analyzers.prover.terms import TRUE, Term
from oxide_analyzers.prover.world import World, size_of
from oxide_analyzers.ptx.datatypes import Array

CODES = {"races": ("race-observed",), "bounds": ("bounds-exceeded",), "barriers": ("sync-divergent-barrier",)}
_SCALES = (4, 64, 4096, 2**20)
_MAX_BUFFER_BYTES, _SPARE_BYTES, _DYNAMIC_BYTES = 2**26, 2**12, 48 * 1024
_STEPS = 3000
_FILLS = ("cycle", "count", "float", "zero")


@dataclass(frozen=True, slots=True)
class Search:
    execution: Execution
    name: str
    milliseconds: int
    checkpoint: Callable[[], None]

    def counterexample(self, question: Question, case: Case) -> Counterexample | None:
        """The smallest that replays."""
        condition = terms.both(question.setting, case.condition, case.differs)
        for wishes in self._wishes(condition, case):
            self.checkpoint()
            found = solver.example(terms.both(condition, wishes), self.milliseconds)
            if found and (shown := self._replayed(found, question, case)):
                return shown
        return None

    def _wishes(self, condition: Term, case: Case) -> Iterator[Term]:
        """Slices are made long, so that no other thread traps first, unless their length is the fault."""
        world, last = self.execution.world, None
        lengths = [
            world.values[one.length]
            for one in world.inputs.values()
            if one.length and world.values[one.length].value is None
        ]
        pointers = {*world.regions, *lengths}
        numbers = [
            value for name, value in world.values.items() if value not in pointers and world.inputs[name].type[0] != "f"
        ]
        loaded = [one for one in terms.subterms(condition) if _is_load(one)]
        counters = [leaf for leaf in condition.leaves if leaf.whole[1] > 2**32]
        sizes = [one for one in (*numbers, *world.grid, *world.block, *counters) if one.value is None]
        own = {
            factor
            for region, _ in case.touched
            if region.size and self.name == "bounds"
            for factor in region.size.inputs
        }
        own |= {region.size for region, _ in case.touched if region.size and self.name == "bounds"}
        for scale in _SCALES:
            small = [
                terms.both(terms.at_most(min(0, one.whole[1]), one), terms.at_most(one, max(scale, one.whole[0])))
                for one in sizes
            ]
            placed = [
                terms.both(terms.at_most(0, offset), terms.at_most(offset, _MAX_BUFFER_BYTES // 2))
                for _, offset in case.touched
                if self.name == "races"
            ]
            small += [terms.at_most(one, _MAX_BUFFER_BYTES // 8) for one in lengths]
            tidy = [terms.at_most(one, max(scale, 64)) for one in loaded]
            roomy = [terms.equal(one, min(max(scale * scale, 1024) * 4, 2**20)) for one in lengths if one not in own]
            for wishes in (terms.both(*small, *placed, *roomy, *tidy), terms.both(*small, *placed)):
                if wishes is not last:
                    yield (last := wishes)
        if last is not TRUE:
            yield TRUE

    def _replayed(self, found: Example, question: Question, case: Case) -> Counterexample | None:
        world = self.execution.world
        grid, block = (_dim3([found.value(one) for one in extents]) for extents in (world.grid, world.block))
        ids = ([found.value(change(one)) for one in world.block_ids] for change in (lambda term: term, question.other))
        blocks = sorted({x + grid[0] * (y + grid[1] * z) for x, y, z in ids})
        used = set(found.terms)
        pointers = {region.name for region in world.regions.values()} & world.inputs.keys()
        numbers = {name: _number(found, world, one, used) for name, one in world.inputs.items() if name not in pointers}
        reach = max([0, *(found.total(offset) for _, offset in case.touched)])
        sizes = {name: _size(world.inputs[name], numbers, reach, grid + block) for name in pointers}
        shared = _DYNAMIC_BYTES if world.setting.shared_bytes is None else world.setting.shared_bytes
        if max(sizes.values(), default=0) > _MAX_BUFFER_BYTES:
            return None
        loads = list(_loads(found, sizes))
        for fill in _FILLS:
            self.checkpoint()
            buffers = {name: _filled(world.inputs[name], size, fill) for name, size in sizes.items()}
            for _, name, offset, held in loads:
                buffers[name][offset : offset + len(held)] = np.frombuffer(held, np.uint8)
            try:
                launch = emulator.EmulatedLaunch(
                    world.module,
                    world.entry.name,
                    grid,
                    block,
                    _arguments(world, numbers, buffers),
                    shared,
                    max_jumps=_STEPS,
                    only_blocks=blocks,
                    shared_lengths=dict(world.setting.shared_lengths),
                )
                result = emulator.run(launch)
            except emulator.CannotEmulateError:
                return None
            reports = [one for one in result.findings if one.code in CODES[self.name]]
            exact = [one for one in reports if set(one.lines) <= set(case.lines)]
            if report := next(iter(exact if self.name == "bounds" else exact + reports), None):
                deciding = set(terms.subterms(question.setting, case.condition))
                data = {
                    f"{n}[{at // world.inputs[n].stride}]": int.from_bytes(held, "little")
                    for term, n, at, held in loads
                    if term in deciding
                }
                named = {
                    n: value
                    for n, value in numbers.items()
                    if world.values[n] in used and world.inputs[n].type[0] != "f"
                }
                return Counterexample(
                    grid, block, shared, numbers, named, {n: b.tobytes() for n, b in buffers.items()}, data, report
                )
            if not sizes:
                break
        return None


def _dim3(values: list[int]) -> Dim3:
    x, y, z = values
    return x, y, z


def _number(found: Example, world: World, one: Input, used: set[Term]) -> int:
    value = world.values[one.name]
    if value in used or value.value is not None:
        return found.value(value)
    if one.type[0] == "f":
        return int(np.array(1.5, f"f{size_of(one)}").view(f"u{size_of(one)}"))
    return min(max(2**14 if one.name.endswith(".len()") else 2, value.whole[0]), value.whole[1])


def _size(one: Input, numbers: dict[str, int], reach: int, extents: tuple[int, ...]) -> int:
    if one.length:
        return numbers[one.length] * one.stride
    size = min(2 * reach + _SPARE_BYTES + 16 * math.prod(extents), _MAX_BUFFER_BYTES)
    return size + -size % one.stride


def _is_load(term: Term) -> bool:
    return term.op == "apply" and term.args[0][0].startswith(LOAD)


def _loads(found: Example, sizes: dict[str, int]) -> Iterator[tuple[Term, str, int, bytes]]:
    for term in filter(_is_load, found.terms):
        _, size, name, *_ = term.args[0][0].split(" ")
        offset = found.total(term.args[1])
        if 0 <= offset <= sizes.get(name, 0) - int(size):
            yield term, name, offset, found.value(term).to_bytes(int(size), "little")


def _filled(one: Input, size: int, fill: str) -> Array:
    """`cycle` is what a run would choose."""
    kind = np.dtype(
        f"{one.element[0].replace('s', 'i')}{int(one.element[1:]) // 8}"
        if fill == "cycle"
        else "f4"
        if fill == "float"
        else "u4"
    )
    once = np.arange(100 if fill == "cycle" else 997) * (fill != "zero") + (fill in ("count", "float"))
    pattern = once.astype(kind).view(np.uint8)
    return np.tile(pattern, size // len(pattern) + 1)[:size]


def _arguments(world: World, numbers: dict[str, int], buffers: dict[str, Array]) -> list[emulator.ParameterBytes]:
    made = []
    for index, parameter in enumerate(world.entry.parameters):
        data, own = bytearray(parameter.size), [one for one in world.inputs.values() if one.parameter == index]
        for one in (one for one in own if one.name in numbers):
            data[one.offset : one.offset + size_of(one)] = (numbers[one.name] % 256 ** size_of(one)).to_bytes(
                size_of(one), "little"
            )
        pointers = (
            (one.offset, emulator.GlobalBuffer(one.name, buffers[one.name], one.stride if world.is_typed else None))
            for one in own
            if one.name in buffers
        )
        made.append(emulator.ParameterBytes(bytes(data), tuple(pointers)))
    return made
