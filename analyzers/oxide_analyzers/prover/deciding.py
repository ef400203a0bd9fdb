"""The verdicts for one kernel under one setting."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from oxide_analyzers.prover import questions, solver, terms
from oxide_analyzers.prover.execution import Execution
from oxide_analyzers.prover.questions import Case, Question
from oxide_analyzers.prover.replay import Search
from oxide_analyzers.prover.task import Input, Setting, Status, UnmodelledError, Verdict
from oxide_analyzers.prover.terms import TRUE, Term, Trait
from oxide_analyzers.prover.world import World, inputs_of
from oxide_analyzers.ptx.syntax import PtxModule

NO_OVERFLOW = "sizes are small enough that no index calculation overflows"
NO_OVERLAP = "its buffers do not overlap"
_QUESTIONS = {"races": questions.races, "bounds": questions.bounds, "barriers": questions.barriers}
_DOUBTS = {"races": "a race", "bounds": "an access out of bounds", "barriers": "a barrier that some threads miss"}
_COPIES = "threads may copy the same data to the same place, which is harmless if the overlap is meant"
_UNROLLED = 3
_MOST_SEARCHES = 4


class _TimeUpError(Exception):
    pass


@dataclass(eq=False)
class Decider:
    module: PtxModule
    entry: str
    inputs: Sequence[Input] | None
    """None if only the PTX is known."""
    setting: Setting
    _deadline: float = 0
    _seconds: float = 0
    _copies: set[Case] = field(default_factory=set)

    def _checkpoint(self) -> None:
        if time.monotonic() > self._deadline:
            raise _TimeUpError

    @property
    def _milliseconds(self) -> int:
        """For one question."""
        self._checkpoint()
        return int(min(self._seconds / 3, self._deadline - time.monotonic()) * 1000)

    def _executed(self, unrolled: int | None) -> Execution:
        entry = self.module.functions[self.entry]
        world = World(
            self.module,
            entry,
            inputs_of(entry) if self.inputs is None else self.inputs,
            self.setting,
            self.inputs is not None,
        )
        return Execution(world, self._checkpoint, unrolled)

    @cached_property
    def _summary(self) -> Execution | Exception:
        """What stops it for one property would stop it for the next."""
        try:
            return self._executed(None)
        except (UnmodelledError, _TimeUpError) as error:
            return error

    @cached_property
    def _cut(self) -> Execution:
        return self._executed(_UNROLLED)

    def decide(self, name: str, seconds: float, searches: bool = True) -> Verdict:
        """Without `searches`, it stops at the first doubt."""
        self._seconds, self._deadline = seconds, time.monotonic() + seconds
        try:
            return self._decide(name, searches)
        except UnmodelledError as error:
            return Verdict(Status.UNKNOWN, error.args[0], error.args[1:])
        except _TimeUpError:
            return Verdict(Status.UNKNOWN, f"it was not decided in {seconds:.3g} s")
        except (MemoryError, RecursionError):
            return Verdict(Status.UNKNOWN, "it is too large for the prover")

    def _decide(self, name: str, searches: bool) -> Verdict:
        execution, doubts, remarks = self._summary, list[Case](), set[str]()
        if isinstance(execution, Exception):
            raise execution
        if solver.is_impossible(execution.world.facts, self._milliseconds):
            return Verdict(Status.UNKNOWN, "its preconditions contradict each other")
        for question, case in self._doubts(execution, name, remarks):
            doubts.append(case)
            if searches and (found := self._search(execution, name).counterexample(question, case)):
                return Verdict(Status.VIOLATED, counterexample=found)
            if not searches or len(doubts) >= _MOST_SEARCHES:
                break
        if not doubts:
            return self._proved(execution, name, remarks)
        has_loops = any(leaf.whole[1] > 2**32 for case in doubts for leaf in case.condition.leaves) or any(
            case.condition.traits & Trait.VAGUE for case in doubts
        )
        if searches and (has_loops or name == "barriers"):
            for (question, case), _ in zip(self._doubts(self._cut, name, set()), range(_MOST_SEARCHES), strict=False):
                if found := self._search(self._cut, name).counterexample(question, case):
                    return Verdict(Status.VIOLATED, counterexample=found)
        if doubts[0] in self._copies:
            return Verdict(Status.UNKNOWN, _COPIES, doubts[0].lines)
        return Verdict(Status.UNKNOWN, f"{_DOUBTS[name]} could be neither ruled out nor shown", doubts[0].lines)

    def _search(self, execution: Execution, name: str) -> Search:
        return Search(execution, name, self._milliseconds // 3, self._checkpoint)

    def _doubts(self, execution: Execution, name: str, remarks: set[str]) -> Iterator[tuple[Question, Case]]:
        for question in _QUESTIONS[name](execution, self._checkpoint):
            for case in self._possible(question.setting, question.cases):
                if case.differs is TRUE or not self._is_impossible(question.setting, case.condition, case.differs):
                    yield question, case
                elif case.differs.traits & Trait.DATA and not self._is_impossible(
                    question.setting, case.beside, case.differs
                ):
                    self._copies.add(case)
                    yield question, case
                else:
                    remarks.add("some threads may write one place, but all with the same value")

    def _possible(self, setting: Term, cases: Sequence[Case]) -> Iterator[Case]:
        """Most are impossible together, which takes one question."""
        if len(cases) <= 32 and self._is_impossible(setting, terms.either(*(case.condition for case in cases))):
            return
        if len(cases) == 1:
            yield cases[0]
        else:
            yield from self._possible(setting, cases[: len(cases) // 2])
            yield from self._possible(setting, cases[len(cases) // 2 :])

    def _is_impossible(self, *conditions: Term) -> bool:
        return solver.is_impossible(terms.both(*conditions), self._milliseconds)

    def _proved(self, execution: Execution, name: str, remarks: set[str]) -> Verdict:
        used = {one.region for one in execution.accesses if one.region and one.region.name in execution.world.inputs}
        events = execution.splits if name == "barriers" else execution.accesses
        assumptions = [NO_OVERFLOW] * (execution.words.assumes_no_overflow and bool(events))
        assumptions += [NO_OVERLAP] * (name == "races" and len(used) > 1)
        if name == "barriers" and any(one.condition.traits & Trait.DATA for one in execution.splits):
            assumptions.append("it has no race on the data that decides its barriers")
        if name == "bounds":
            unsized = {one.region.name for one in execution.accesses if one.region and one.region.size is None}
            remarks.update(
                [f"{', '.join(f'`{one}`' for one in sorted(unsized))}: no length, so not judged"] * bool(unsized)
            )
            remarks.update(["local arrays are not judged"] * execution.memory.indexes_locals)
            events = [one for one in execution.accesses if one.region and one.region.size is not None]
        return Verdict(
            Status.PROVED,
            assumptions=tuple(assumptions),
            remarks=tuple(sorted(remarks)),
            covered=frozenset(one.line for one in events),
        )
