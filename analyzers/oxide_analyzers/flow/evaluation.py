"""Compute terms for the real threads of one concrete launch, with NumPy. What cannot be computed is NaN."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.flow import budget, terms, thread_arithmetic
from oxide_analyzers.flow.sampled_threads import ThreadValues, sample_threads
from oxide_analyzers.flow.terms import LoopRecurrence, Op, Term
from oxide_analyzers.flow.thread_arithmetic import MAX_EXACT, ON_CONDITIONS, ON_INTEGERS, UNKNOWN, conjunction
from oxide_analyzers.flow.trace import Reachability

ThreadMask = NDArray[np.bool_]

# How many iterations of each loop are computed, by the depth of the nest. In a deeper one it is only the first.
_ITERATIONS = {1: 9, 2: 4, 3: 2}
_NEVER_WRAPPED = (*terms.IDS, *terms.SIZES)
# A prime that is small enough for the hash of made-up data to stay exact in float64.
_HASH_MODULUS = 8191


@dataclass(frozen=True, slots=True)
class Trial:
    """One concrete launch."""

    grid: Dim3
    block: Dim3
    symbols: tuple[tuple[Term, int], ...] = ()
    """The values of the kernel's integers and lengths. One that is left out is unknown."""
    seed: int | None = None
    """With a seed, memory holds made-up data. Without one its contents are unknown."""


class Evaluation:
    """The values of terms in the sampled threads of a trial, outside any loop. It remembers what it has computed."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self.threads = sample_threads(trial.grid, trial.block)
        self.iteration: tuple[int, ...] = ()
        """The number of the current iteration of each loop around, outermost first."""
        self.is_running: ThreadValues = np.float64(1)
        """Whether each thread gets to the current iteration."""
        self._values = dict(self.threads.ids)
        for symbol, number in trial.symbols:
            self._values[symbol] = np.float64(number)
        self._iterations: dict[LoopRecurrence, list[_IterationEvaluation]] = {}

    @staticmethod
    def on_host(symbols: Iterable[tuple[Term, int]]) -> "Evaluation":
        """For terms that read no ids."""
        return Evaluation(Trial((1, 1, 1), (1, 1, 1), tuple(symbols)))

    def try_all(self, unknown: Term, numbers: Sequence[int]) -> None:
        """For a new evaluation on the host: each result then has an entry for each of these values of an unknown."""
        self._values[unknown] = np.array(numbers, np.float64)

    def value(self, term: Term) -> ThreadValues:
        budget.step()
        values = self._values.get(term)
        if values is None:
            values = self._values[term] = self._compute(term)
        return values

    def array(self, term: Term) -> NDArray[np.float64]:
        """Like `value`, but with an entry for each thread even if they are all equal."""
        return self._for_each_thread(self.value(term))

    def reached(self, guard: Term) -> NDArray[np.float64]:
        """For each thread: 1 if it gets to this iteration and meets the guard, 0 if not, NaN if that is unknown."""
        return self.array(guard)

    def visits(self, reach: Reachability) -> Iterator[tuple["Evaluation", ThreadMask]]:
        """Each computed iteration in which some thread certainly gets to a point in the code, and which do."""
        for iteration in self.iterations(reach.loops):
            is_there = iteration.reached(reach.guard) == 1
            if is_there.any():
                yield iteration, is_there

    def value_at(self, reach: Reachability, term: Term) -> int | None:
        """A term's value in the first thread that certainly gets to a point in the code."""
        for iteration, is_there in self.visits(reach):
            number = iteration.array(term)[is_there][0]
            if 0 <= number < MAX_EXACT:
                return int(number)
        return None

    def iterations(self, loops: tuple[LoopRecurrence, ...]) -> Iterator["Evaluation"]:
        """The first few iterations of a nest of loops. Of no loops, this evaluation itself."""
        return self._nested_iterations(loops, _ITERATIONS.get(len(loops), 1))

    def _nested_iterations(self, loops: tuple[LoopRecurrence, ...], limit: int) -> Iterator["Evaluation"]:
        if not loops:
            yield self
            return
        computed = self._iterations.setdefault(loops[0], [])
        for number in range(limit):
            if number == len(computed):
                previous = computed[-1] if computed else None
                computed.append(_IterationEvaluation(self, loops[0], previous))
            if not (computed[number].is_running == 1).any():
                return
            yield from computed[number]._nested_iterations(loops[1:], limit)

    def _for_each_thread(self, values: ThreadValues) -> NDArray[np.float64]:
        if isinstance(values, np.ndarray) and values.ndim:
            return values
        return np.full(self.threads.count, values)

    def _compute(self, term: Term) -> ThreadValues:
        op = term.op
        if op is Op.CONST or op is Op.BOOL:
            return np.float64(term.args[0])
        if op is Op.SUM:
            return self._sum(term)
        if op in ON_INTEGERS:
            left, right = term.inputs
            return ON_INTEGERS[op](self._integer(left), self._integer(right))
        if op in ON_CONDITIONS:
            return ON_CONDITIONS[op](*map(self._condition, term.inputs))
        if op is Op.PRODUCT:
            left, right = term.inputs
            return self.value(left) * self.value(right)
        if op is Op.IF:
            condition, then, otherwise = term.inputs
            return thread_arithmetic.select(self._condition(condition), self.value(then), self.value(otherwise))
        if op is Op.LOAD or op is Op.OPAQUE:
            return self._made_up_data(term)
        return UNKNOWN

    def _sum(self, term: Term) -> ThreadValues:
        total: ThreadValues = np.float64(0)
        for factors, coefficient in terms.monomials(term):
            product: ThreadValues = np.float64(coefficient)
            for factor in factors:
                product = product * self.value(factor)
            total = total + product
        return total

    def _integer(self, term: Term) -> ThreadValues:
        """An operand of an operator that would give another result if it had wrapped."""
        values = self.value(term)
        if term.op in _NEVER_WRAPPED or (term.op is Op.CONST and values >= 0):
            return values
        return thread_arithmetic.unless_wrapped(values)

    def _condition(self, term: Term) -> ThreadValues:
        values = self.value(term)
        is_made_up = term.op is Op.LOAD or term.op is Op.OPAQUE
        return values % 2 if is_made_up else values

    def _made_up_data(self, term: Term) -> ThreadValues:
        """Numbers from 0 to 7 for a load or an opaque term: a hash of what it is, of its inputs, and of the seed."""
        seed = self.trial.seed
        if seed is None or (term.op is Op.OPAQUE and _is_computed_from_ids(term)):
            return UNKNOWN
        label = str(term.args[0]).encode()
        hashed: ThreadValues = np.float64((zlib.crc32(label) + seed * 7919) % _HASH_MODULUS)
        for operand in term.inputs:
            hashed = (hashed + self.value(operand) % _HASH_MODULUS + 1) ** 2 * 31 % _HASH_MODULUS
        return hashed // 8 % 8


class _IterationEvaluation(Evaluation):
    """The same, in one iteration of a loop."""

    def __init__(self, outer: Evaluation, loop: LoopRecurrence, previous: "_IterationEvaluation | None") -> None:
        super().__init__(outer.trial)
        self._outer = outer
        self._loop = loop
        self._previous = previous
        if previous is None:
            self.iteration = (*outer.iteration, 0)
            self.is_running = outer.is_running
        else:
            self.iteration = (*outer.iteration, previous.iteration[-1] + 1)
            self.is_running = conjunction(previous.is_running, previous.value(loop.continues))

    def reached(self, guard: Term) -> NDArray[np.float64]:
        return self._for_each_thread(conjunction(self.is_running, self.value(guard)))

    def _compute(self, term: Term) -> ThreadValues:
        is_loop_invariant = term.loop_depth < len(self.iteration)
        if is_loop_invariant:
            return self._outer.value(term)
        if term.op is not Op.CARRIED:
            return super()._compute(term)
        if term.loop is not self._loop:
            return UNKNOWN
        if self._previous is None:
            return self._outer.value(self._loop.initial[term])
        following = self._loop.next.get(term)
        return UNKNOWN if following is None else self._previous.value(following)


def _is_computed_from_ids(term: Term) -> bool:
    """A function of ids that we cannot compute is no data, and must not be made up."""
    return any(inner.op in terms.IDS for inner in terms.subterms(term, through_loads=False))
