"""The conditions under which a kernel has a fault. Each is proved impossible, or leads to an example."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from oxide_analyzers.prover import terms
from oxide_analyzers.prover.execution import Execution
from oxide_analyzers.prover.state import Access, Atomicity, Region
from oxide_analyzers.prover.task import UnmodelledError
from oxide_analyzers.prover.terms import FALSE, TRUE, Term
from oxide_analyzers.ptx.architecture import WARP


@dataclass(frozen=True, slots=True)
class Question:
    """The fault happens if `setting` and any of the `cases` hold."""

    setting: Term
    cases: tuple["Case", ...]
    other: Callable[[Term], Term]
    """Gives a term as the second thread has it."""


@dataclass(frozen=True, slots=True)
class Case:
    condition: Term
    lines: tuple[int, ...]
    differs: Term = TRUE
    """For two writes: that their values differ."""
    touched: tuple[tuple[Region, Term], ...] = ()
    beside: Term = TRUE
    """For two writes: that both happen, wherever they go."""


class Pair:
    """Two threads. The second has variables of its own, apart from those that are `shared`."""

    def __init__(self, execution: Execution, shared: list[Term], variables: set[Term]) -> None:
        world = execution.world
        own = {v: terms.variable(v.whole, v.small, varies=True) for v in terms.in_order(variables) if v not in shared}
        self.other = terms.substitution(own)
        ids = world.thread_ids if set(shared) >= set(world.block_ids) else world.block_ids
        differ = terms.negated(terms.both(*(terms.equal(one, self.other(one)) for one in ids)))
        self.setting = terms.both(world.facts, world.is_inside, self.other(world.is_inside), differ)


def _variables(execution: Execution) -> set[Term]:
    found = {one for one in (*execution.world.thread_ids, *execution.world.block_ids) if one.leaves}
    for access in execution.accesses:
        found |= access.guard.leaves | access.offset.leaves | access.epoch.leaves | access.warp_epoch.leaves
        found |= access.value.leaves if access.value else set()
    return found


def races(execution: Execution, checkpoint: Callable[[], None]) -> Iterator[Question]:
    world, regions = execution.world, defaultdict[Region | None, dict[object, Access]](dict)
    for one in execution.accesses:
        regions[one.region].setdefault(
            (one.offset, one.guard, one.epoch, one.warp_epoch, one.size, one.writes, one.atomicity, one.value), one
        )
    variables = _variables(execution)
    near, far = Pair(execution, world.block_ids, variables), Pair(execution, [], variables)
    warp = terms.divided(world.flat_id, WARP)
    for region, known in regions.items():
        accesses = sorted(known.values(), key=lambda one: not one.writes)
        pairs = [near] + [far] * (region is not None and region.space != "shared")
        for pair in (pair for pair in pairs if pair.setting is not FALSE and region):
            for at, write in enumerate(one for one in accesses if one.writes):
                checkpoint()
                cases = [
                    case
                    for other in accesses[at:]
                    if (case := _collision(write, other, pair, warp if pair is near else None))
                ]
                if cases:
                    yield Question(terms.both(pair.setting, write.guard), tuple(cases), pair.other)
    lost = next(iter(regions.get(None, {}).values()), None)
    if lost and (near.setting, far.setting) != (FALSE, FALSE) and any(one.writes for one in execution.accesses):
        raise UnmodelledError("it uses a pointer whose buffer is not known", lost.line)


def _collision(write: Access, second: Access, pair: Pair, warp: Term | None) -> Case | None:
    other, is_timed = pair.other, TRUE
    if min(write.atomicity, second.atomicity) >= (Atomicity.GRID if warp is None else Atomicity.BLOCK):
        return None
    if warp is not None:
        if (is_timed := terms.equal(write.epoch, other(second.epoch))) is FALSE:
            return None
        is_apart = terms.negated(terms.equal(warp, other(warp)))
        is_timed = terms.both(is_timed, terms.either(is_apart, terms.equal(write.warp_epoch, other(second.warp_epoch))))
    gap = other(second.offset) - write.offset
    is_aligned = write.size == second.size and terms.content(gap) % write.size == 0
    meet = _is_zero(gap) if is_aligned else terms.both(terms.less(gap, write.size), terms.less(-second.size, gap))
    if meet is FALSE or (condition := terms.both(meet, is_timed, other(second.guard))) is FALSE:
        return None
    differs = TRUE
    if is_aligned and write.value and second.value:
        differs = terms.negated(terms.equal(write.value, other(second.value)))
    assert write.region is not None
    return Case(
        condition,
        (write.line, second.line),
        differs,
        ((write.region, write.offset),),
        terms.both(is_timed, other(second.guard)),
    )


def _is_zero(gap: Term) -> Term:
    """Digit by digit, which z3 is slow to find: `64 * a + b` is zero, with `b` small, only if both are."""
    parts = sorted((one for one in terms.monomials(gap) if one[0]), key=lambda one: -abs(one[1]))
    for count in range(1, len(parts)):
        unit = terms.content(upper := terms.total(parts[:count]))
        low, high = (gap - upper).whole
        if (carry := high // unit * unit) - unit < low:
            return terms.both(_is_zero(upper + carry), _is_zero(gap - upper - carry))
    return terms.equal(gap, 0)


def bounds(execution: Execution, checkpoint: Callable[[], None]) -> Iterator[Question]:
    world, by_guard = execution.world, defaultdict[Term, dict[Term, Case]](dict)
    for one in execution.accesses:
        if one.region is not None and one.region.size is not None:
            outside = terms.either(terms.less(one.offset, 0), terms.less(one.region.size, one.offset + one.size))
            if outside is not FALSE:
                by_guard[one.guard].setdefault(outside, Case(outside, (one.line,), touched=((one.region, one.offset),)))
    for guard, cases in by_guard.items():
        yield Question(terms.both(world.facts, world.is_inside, guard), tuple(cases.values()), lambda term: term)
    if lost := next((one for one in execution.accesses if one.region is None), None):
        raise UnmodelledError("it uses a pointer whose buffer is not known", lost.line)


def barriers(execution: Execution, checkpoint: Callable[[], None]) -> Iterator[Question]:
    world = execution.world
    pair = Pair(execution, world.block_ids, {one for one in world.thread_ids if one.leaves})
    for split in {(one.condition, one.context): one for one in execution.splits}.values():
        if not split.condition.leaves.isdisjoint(world.thread_ids):
            context = terms.both(pair.setting, split.context, pair.other(split.context), split.guard, split.condition)
            yield Question(context, (Case(terms.negated(pair.other(split.condition)), (split.line,)),), pair.other)
