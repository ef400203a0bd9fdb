"""How the host gets to a launch, and what is known there of the numbers that it does not compute itself.

An *unknown* of the host is of one of two sorts. An *input* comes from outside the program, or counts the iterations of
a loop: it can have any value that the conditions on the way allow. Of any other unknown we only lack the value. A proof
must hold for all values of both, but a fault may be reported only for values of the first.
"""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.terms import LoopRecurrence, Op, OpaqueKind, Term

_INPUT_LABELS = (OpaqueKind.INPUT, OpaqueKind.ITERATION)
_COMPUTED_LABELS = ("item", "iteration", "after the loop")
_CACHED_CONDITIONS = 1024


@dataclass(frozen=True)
class HostPath:
    conditions: tuple[Term, ...] = ()
    """All that holds at the launch: the tests of the branches and loops around it, and the assertions before it."""
    choices: tuple[Term, ...] = ()
    """Those conditions that pick one of the values that an argument or an extent may have."""
    loops: tuple[LoopRecurrence, ...] = ()
    """Those around the launch, outermost first."""
    loop_values: Mapping[Term, Term] = field(default_factory=dict)
    """In one case of the launch, what stands for the variables of those loops."""
    types: Mapping[Term, str] = field(default_factory=dict)
    """The primitive type of each unknown for which the source states one."""
    sources: Mapping[Term, tuple[Term, ...]] = field(default_factory=dict)
    """For an unknown that came from code which was not followed, what that code was given."""
    passed_over: tuple[Term, ...] = ()
    """What such code may have tested, and ended the program for."""

    @cached_property
    def may_be_checked(self) -> set[Term]:
        """The unknowns in that."""
        return self.origins(*self.passed_over)

    def origins(self, *roots: Term) -> set[Term]:
        """The unknowns that some terms come from in the end. Terms with no origin in common are unrelated."""
        origins = set()
        seen: set[Term] = set()
        stack = list(roots)
        while stack:
            term = stack.pop()
            if term in seen:
                continue
            seen.add(term)
            if _is_origin(term):
                origins.add(term)
            if term.op is Op.UNKNOWN:
                stack += self.sources.get(term, ())
            elif not is_input(term):
                stack += term.inputs
        return origins

    def conditions_about(self, *roots: Term) -> list[Term]:
        """The conditions that may limit some terms, even if only by way of what we cannot compute."""
        reached = self.origins(*roots)
        return _connected(reached, self._origins_of_conjuncts) if reached else []

    def conditions_on(self, *roots: Term) -> list[Term]:
        """Those of them that are arithmetic on the very unknowns that the terms are."""
        reached = set(terms.leaves(*roots))
        return _connected(reached, self._leaves_of_conjuncts) if reached else []

    @cached_property
    def _conjuncts(self) -> list[Term]:
        """An assertion reads "not this path, or it holds". The launch's own part of that path is left out."""
        whole = terms.both(*self.conditions)
        conjuncts: list[Term] = []
        for conjunct in terms.conjuncts(whole):
            is_implication = conjunct.op is Op.NOT and conjunct.inputs[0].op is Op.ALL
            simpler = terms.negate(terms.without(conjunct.inputs[0], whole)) if is_implication else conjunct
            conjuncts += terms.conjuncts(simpler)
        return conjuncts

    @cached_property
    def _origins_of_conjuncts(self) -> dict[Term, Set[Term]]:
        return {conjunct: self.origins(conjunct) for conjunct in self._conjuncts}

    @cached_property
    def _leaves_of_conjuncts(self) -> dict[Term, Set[Term]]:
        return {conjunct: _leaves_of(conjunct) for conjunct in self._conjuncts}

    @property
    def is_impossible(self) -> bool:
        """Whether its conditions plainly contradict each other."""
        return terms.both(*self.conditions) is terms.FALSE

    @property
    def are_choices_independent(self) -> bool:
        """Two tests that we do not understand may be one and the same, so that not every pair of results occurs."""
        if not self.choices:
            return True
        unclear = [origin for origin in self.origins(*self.choices) if not is_input(origin) and not is_given(origin)]
        subjects = [subject for choice in self.choices for subject in _subjects_of(choice)]
        return len(unclear) <= 1 and len(subjects) == len(set(subjects))

    def may_be_anything(self, unknown: Term) -> bool:
        """Whether nothing suggests that an unknown has only values of some kind, apart from `conditions_on` it."""
        if unknown.op is Op.CARRIED or not self.may_be_checked.isdisjoint(self.origins(unknown)):
            return False
        if unknown.label in _COMPUTED_LABELS or any(term in self.sources for term in terms.subterms(unknown)):
            return False
        return len(self.conditions_about(unknown)) == len(self.conditions_on(unknown))


def is_input(term: Term) -> bool:
    return term.label in _INPUT_LABELS


def is_given(term: Term) -> bool:
    """Whether it is a number or a flag that the traced function takes as a parameter, and no field of one."""
    return term.op in (Op.PARAMETER, Op.FLAG) and "." not in term.name


def _subjects_of(choice: Term) -> list[Term]:
    """What a choice says to be equal to something, or to match a pattern. That cannot be two things at once."""
    if choice.op is Op.EQUAL or (choice.op is Op.OPAQUE and str(choice.label).startswith("is ")):
        return [operand for operand in choice.inputs if operand.inputs or operand.op is Op.UNKNOWN]
    return []


def _is_origin(term: Term) -> bool:
    if term.op is Op.OPAQUE and not is_input(term):  # with no inputs it is a name from another crate, or a literal
        return not term.inputs and not isinstance(term.label, terms.StringLiteral)
    return term.op in (Op.OPAQUE, Op.UNKNOWN, Op.CARRIED, *terms.SYMBOLS)


@lru_cache(maxsize=_CACHED_CONDITIONS)  # the launches of one function have much the same conditions
def _leaves_of(condition: Term) -> frozenset[Term]:
    return frozenset(terms.leaves(condition))


def _connected(unknowns: Set[Term], unknowns_of: Mapping[Term, Set[Term]]) -> list[Term]:
    """The conditions that have one of these unknowns, or share one with such a condition, and so on."""
    reached = set(unknowns)
    related: set[Term] = set()
    has_grown = True
    while has_grown:
        has_grown = False
        for condition, its_unknowns in unknowns_of.items():
            if condition not in related and not reached.isdisjoint(its_unknowns):
                related.add(condition)
                reached |= its_unknowns
                has_grown = True
    return [condition for condition in unknowns_of if condition in related]
