"""Evaluate terms for the real threads of one launch, a NumPy lane for each.

Values are float64, which holds every index exactly and has NaN for *unknown*. Terms have no
width, so an operand outside `0..2**32`, which the real code may have wrapped, is unknown too.
"""

import itertools
import math
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache, reduce

import numpy as np
from numpy.typing import NDArray

from oxide_analyzers.diagnostics import Dim3, Thread
from oxide_analyzers.flow import terms
from oxide_analyzers.flow.terms import Loop, Op, Term
from oxide_analyzers.flow.trace import Reach

Values = NDArray[np.float64] | np.float64
Mask = NDArray[np.bool_]

UNKNOWN = np.float64("nan")
_LIMIT = 2.0**32
# How many iterations of each loop are followed, by the depth of the nest.
_ITERATIONS = {1: 9, 2: 4, 3: 2}


@dataclass(frozen=True, slots=True)
class Trial:
    """One concrete launch."""

    grid: Dim3
    block: Dim3
    symbols: tuple[tuple[Term, int], ...] = ()
    seed: int | None = None
    """With a seed, memory holds made-up data. Without one its contents are unknown."""


@dataclass(frozen=True, slots=True)
class Threads:
    """All the threads of some of a launch's blocks: the first few, a spread, and the last."""

    ids: Mapping[Term, Values]
    blocks: tuple[Dim3, ...]
    per_block: int
    shape: Dim3

    @property
    def count(self) -> int:
        return len(self.blocks) * self.per_block

    def thread(self, lane: int) -> Thread:
        block, rank = divmod(int(lane), self.per_block)
        x, y, _ = self.shape
        return Thread(self.blocks[block], (rank % x, rank // x % y, rank // (x * y)))


@lru_cache(maxsize=64)
def threads_of(grid: Dim3, block: Dim3) -> Threads:
    is_line = sum(extent > 1 for extent in grid) <= 1
    picks = [0, 1, 2, 3, 4, 8, 16, 64, 256] if is_line and math.prod(block) <= 256 else [0, 1]
    xs, ys, zs = (sorted({pick for pick in picks if pick < extent} | {extent - 1}) for extent in grid)
    blocks = tuple((x, y, z) for z, y, x in itertools.product(zs, ys, xs))
    per_block = math.prod(block)
    rank = np.tile(np.arange(per_block), len(blocks))
    inside = (rank % block[0], rank // block[0] % block[1], rank // (block[0] * block[1]))
    outside = np.repeat(np.array(blocks), per_block, axis=0)
    ids: dict[Term, Values] = {}
    for axis in range(3):
        ids[terms.THREAD[axis]] = inside[axis].astype(np.float64) if block[axis] > 1 else np.float64(0)
        ids[terms.BLOCK[axis]] = outside[:, axis].astype(np.float64) if grid[axis] > 1 else np.float64(0)
        ids[terms.BLOCK_SIZE[axis]] = np.float64(block[axis])
        ids[terms.GRID_SIZE[axis]] = np.float64(grid[axis])
    return Threads(ids, blocks, per_block, block)


class Evaluation:
    """The threads of a trial, in one iteration of each enclosing loop."""

    def __init__(self, trial: Trial, parent: "Evaluation | None" = None, loop: Loop | None = None) -> None:
        self.trial = trial
        self.threads = threads_of(trial.grid, trial.block)
        self.parent, self.loop = parent, loop
        self.previous: Evaluation | None = None
        self.iteration: tuple[int, ...] = ()
        self.alive: Values = np.float64(1) if parent is None else parent.alive
        """Whether each thread gets to this iteration."""
        self._known: dict[Term, Values] = {}
        self._inner: dict[Loop, list[Evaluation]] = {}
        if parent is None:
            self._known = {**self.threads.ids, **{term: np.float64(value) for term, value in trial.symbols}}

    def value(self, term: Term) -> Values:
        found = self._known.get(term)
        if found is None:
            if self.parent is not None and term.depth < len(self.iteration):
                return self.parent.value(term)
            found = self._known[term] = self._compute(term)
        return found

    def array(self, term: Term) -> NDArray[np.float64]:
        return self.widen(self.value(term))

    def widen(self, values: Values) -> NDArray[np.float64]:
        return values if isinstance(values, np.ndarray) and values.ndim else np.full(self.threads.count, values)

    def reached(self, guard: Term) -> NDArray[np.float64]:
        """For each thread: 1 if it gets here, 0 if it does not, NaN if that is unknown."""
        return self.widen(_both(self.alive, self.value(guard)) if self.parent else self.value(guard))

    def visits(self, reach: Reach) -> Iterator[tuple["Evaluation", Mask]]:
        """Each followed iteration in which some thread certainly gets to a place, and which do."""
        for lanes in self.iterations(reach.loops):
            active = lanes.reached(reach.guard) == 1
            if active.any():
                yield lanes, active

    def iterations(self, loops: tuple[Loop, ...], most: int | None = None) -> Iterator["Evaluation"]:
        if not loops:
            yield self
            return
        most = most or _ITERATIONS.get(len(loops), 1)
        made = self._inner.setdefault(loops[0], [])
        for index in range(most):
            if index == len(made):
                made.append(self._iterate(loops[0], made[-1] if made else None))
            if not (made[index].alive == 1).any():
                return
            yield from made[index].iterations(loops[1:], most)

    def _iterate(self, loop: Loop, previous: "Evaluation | None") -> "Evaluation":
        lanes = Evaluation(self.trial, self, loop)
        lanes.previous = previous
        lanes.iteration = (*self.iteration, 0 if previous is None else previous.iteration[-1] + 1)
        if previous is not None:
            lanes.alive = _both(previous.alive, previous.value(loop.again))
        return lanes

    def _compute(self, term: Term) -> Values:
        op = term.op
        if op is Op.CONST or op is Op.BOOL:
            return np.float64(term.args[0])
        if op is Op.SUM:
            return self._sum(term)
        if op is Op.CARRIED:
            return self._carried(term)
        if op is Op.LOAD or op is Op.OPAQUE:
            return self._data(term)
        if op in _ARITHMETIC:
            return _ARITHMETIC[op](*(self._operand(operand) for operand in term.inputs))
        if op in _LOGIC:
            return _LOGIC[op](*(self._condition(operand) for operand in term.inputs))
        if op is Op.PRODUCT:
            return self.value(term.inputs[0]) * self.value(term.inputs[1])
        if op is Op.IF:
            test, (a, b) = self._condition(term.inputs[0]), map(self.value, term.inputs[1:])
            return np.where(test == 1, a, np.where((test == 0) | (a == b), b, UNKNOWN))
        return UNKNOWN

    def _sum(self, term: Term) -> Values:
        result: Values = np.float64(0)
        for factors, coefficient in term.args:
            product: Values = np.float64(coefficient)
            for factor in factors:
                product = product * self.value(factor)
            result = result + product
        return result

    def _carried(self, term: Term) -> Values:
        if term.args[0] is not self.loop or self.parent is None or self.loop is None:
            return UNKNOWN
        if self.previous is None:
            return self.parent.value(self.loop.first[term])
        return self.previous.value(self.loop.next[term]) if term in self.loop.next else UNKNOWN

    def _operand(self, term: Term) -> Values:
        values = self.value(term)
        if term.op in _IN_RANGE and term.args[0] >= 0:
            return values
        if values.min() >= 0 and values.max() < _LIMIT:
            return values
        return np.where((values >= 0) & (values < _LIMIT), values, UNKNOWN)

    def _condition(self, term: Term) -> Values:
        values = self.value(term)
        return values % 2 if term.op in (Op.LOAD, Op.OPAQUE) else values

    def _data(self, term: Term) -> Values:
        """Made-up contents: small numbers that are equal wherever the inputs are."""
        seed = self.trial.seed
        if seed is None or (term.op is Op.OPAQUE and _reads_ids(term)):
            return UNKNOWN
        mixed: Values = np.float64((zlib.crc32(term.args[0].encode()) + seed * 7919) % 8191)
        for operand in term.inputs:
            mixed = (mixed + self.value(operand) % 8191 + 1) ** 2 * 31 % 8191
        return mixed // 8 % 8


def _reads_ids(term: Term) -> bool:
    """A function of ids that we cannot compute must not be made up: it is no data."""
    return any(inner.op in terms.IDS for inner in terms.subterms(term, through_loads=False))


def _both(a: Values, b: Values) -> Values:
    product = a * b
    return np.where((a == 0) | (b == 0), 0.0, product) if np.isnan(product.sum()) else product


def _all(*parts: Values) -> Values:
    return reduce(_both, parts)


def _nonzero(divisor: Values) -> Values:
    return divisor if divisor.all() else np.where(divisor == 0, UNKNOWN, divisor)


def _bitwise(function: np.ufunc) -> Callable[[Values, Values], Values]:
    def apply(a: Values, b: Values) -> Values:
        x, y = (np.where(v < 2.0**53, v, 0).astype(np.int64) for v in (a, b))
        return np.where((a < 2.0**53) & (b < 2.0**53), function(x, y), UNKNOWN)

    return apply


def _power(shift: Values) -> Values:
    return np.where(shift < 32, 2 ** np.minimum(shift, 32), UNKNOWN)


def _divide(a: Values, b: Values) -> Values:
    return np.floor(a / _nonzero(b))


_IN_RANGE = (Op.CONST, *terms.IDS, *terms.SIZES)
_ARITHMETIC: dict[Op, Callable[..., Values]] = {
    Op.DIV: _divide,
    Op.REM: lambda a, b: a - _divide(a, b) * b,
    Op.SHL: lambda a, b: a * _power(b),
    Op.SHR: lambda a, b: np.floor(a / _power(b)),
    Op.AND: _bitwise(np.bitwise_and),
    Op.OR: _bitwise(np.bitwise_or),
    Op.XOR: _bitwise(np.bitwise_xor),
    Op.MIN: np.minimum,
    Op.MAX: np.maximum,
    # The zero products carry NaN through the comparison.
    Op.LESS: lambda a, b: (a < b) + (a - b) * 0,
    Op.EQUAL: lambda a, b: (a == b) + (a - b) * 0,
}
_LOGIC: dict[Op, Callable[..., Values]] = {Op.NOT: lambda a: 1 - a, Op.ALL: _all}
