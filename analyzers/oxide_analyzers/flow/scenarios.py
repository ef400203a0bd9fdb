"""The launches that a kernel is judged under, as far as the source fixes them. Nothing here is a guess."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from oxide_analyzers.flow import host_path, host_samples, launch_cases, terms
from oxide_analyzers.flow.terms import OpaqueKind, Term, leaves
from oxide_analyzers.flow.trace import Contract, ExtentTerms, Launch, LaunchStyle, Trace
from oxide_analyzers.flow.values import Pointer, Record, Value
from oxide_analyzers.model.dialect import Meaning

MAX_BLOCK_THREADS = 1024
MAX_EXTENT = 2**31 - 1

Extents = tuple[int | None, int | None, int | None]
"""Of a grid or a block. None is an extent that the source does not fix."""

_CACHED_LAUNCHES = 512
_NOT_FIXED: Extents = (None, None, None)


@dataclass(frozen=True, slots=True)
class Scenario:
    """A launch as far as it is known."""

    grid: Extents
    block: Extents
    given: tuple[tuple[Term, Term], ...] = ()
    """Some of the kernel's symbols, each with the host's expression for it."""
    launch: Launch | None = field(default=None, compare=False)
    """None where no launch is known, and this is what the kernel's contract allows."""
    conditions: tuple[Term, ...] = ()
    """What the host has made sure of, about the unknowns in those expressions and in the grid."""

    @property
    def is_exact(self) -> bool:
        return None not in self.grid and self.has_fixed_block

    @property
    def has_fixed_block(self) -> bool:
        return None not in self.block

    @property
    def has_only_counters(self) -> bool:
        """Whether all that varies is the iteration of the host's loops, so that each trial is a launch that is made."""
        grid = self.launch.config.grid if self.launch else ()
        unknowns = leaves(*[passed for _, passed in self.given], *grid, *self.conditions)
        return bool(unknowns) and all(unknown.label is OpaqueKind.ITERATION for unknown in unknowns)

    def passed_for(self, symbol: Term) -> Term | None:
        """The host's expression for one of the kernel's symbols."""
        return next((passed for known, passed in self.given if known is symbol), None)

    def value_of(self, symbol: Term) -> int | None:
        """None unless the launch passes a constant for it."""
        passed = self.passed_for(symbol)
        return None if passed is None else passed.value

    def knows(self, *roots: Term) -> bool:
        """Whether the launch says something of every symbol in the terms."""
        known = {symbol for symbol, _ in self.given}
        return all(term in known for term in terms.subterms(*roots) if term.op in terms.SYMBOLS)

    def host_unknowns(self, *roots: Term) -> set[Term]:
        """Those in what the launch passes for the symbols in some terms of the kernel."""
        in_roots = set(terms.subterms(*roots))
        return set(leaves(*[passed for symbol, passed in self.given if symbol in in_roots]))

    def flattened(self, axes: Iterable[int]) -> "Scenario":
        """The same launch with an extent of one on these axes."""
        flat_axes = set(axes)

        def flatten(extents: Extents) -> Extents:
            x, y, z = (1 if axis in flat_axes else extent for axis, extent in enumerate(extents))
            return x, y, z

        return replace(self, grid=flatten(self.grid), block=flatten(self.block))


def scenarios_of(trace: Trace, launches: Sequence[Launch], assume: bool) -> list[Scenario]:
    """One for each distinct launch that can run. With `assume`, a kernel that has no launch gets the `implied` one."""
    real_launches = [launch for launch in launches if launch.style is not LaunchStyle.PREPARE]
    if not real_launches:
        return [implied(trace.contract)] if assume else []
    meant_to_work = [launch for launch in real_launches if not launch.result.may_be_meant_to_fail]
    scenarios = [of_launch(trace, case) for launch in meant_to_work for case in certain_cases(launch)]
    return [scenario for scenario in dict.fromkeys(scenarios) if can_run(scenario)]


@lru_cache(maxsize=_CACHED_LAUNCHES)
def certain_cases(launch: Launch) -> Sequence[Launch]:
    """The cases of a launch that the host is seen to get to. If some may be impossible together, the whole launch."""
    cases = launch_cases.cases_of(launch, by_arguments=False)
    if not all(case.path.are_choices_independent for case in cases):
        return [launch]
    return cases if len(cases) == 1 else [case for case in cases if _has_sample(case)]


def _has_sample(case: Launch) -> bool:
    """Whether some values of the host's unknowns lead to it."""
    conditions = case.path.conditions_on(*case.path.choices, *launch_cases.values_of(case))
    return host_samples.nearest_allowed(dict.fromkeys(leaves(*conditions), 1), conditions) is not None


def implied(contract: Contract) -> Scenario:
    """Any launch that a contract allows."""
    axes_outside_domain = range(contract.domain or 3, 3)
    return Scenario(_NOT_FIXED, contract.block or _NOT_FIXED).flattened(axes_outside_domain)


def of_launch(trace: Trace, launch: Launch) -> Scenario:
    """An extent that the launch does not fix is the contract's, if that has one."""
    passed = bindings(trace, launch)
    host_terms = [*passed.values(), *launch.config.grid]
    conditions = launch.path.conditions_on(*host_terms)
    uses = Counter(leaf for term in (*host_terms, *conditions) for leaf in leaves(term))
    # An unknown that nothing else mentions says no more than the kernel's own symbol does.
    given = [(symbol, term) for symbol, term in passed.items() if term.op not in terms.LEAVES or uses[term] > 1]
    allowed = implied(trace.contract)
    grid = _constant_extents(launch.config.grid, allowed.grid)
    block = _constant_extents(launch.config.block, allowed.block)
    return Scenario(grid, block, tuple(given), launch, tuple(conditions))


def _constant_extents(extents: ExtentTerms, fallback: Extents) -> Extents:
    x, y, z = (other if term.value is None else term.value for term, other in zip(extents, fallback, strict=True))
    return x, y, z


def can_run(scenario: Scenario) -> bool:
    fixed_extents = [extent for extent in scenario.grid + scenario.block if extent is not None]
    least_threads = math.prod(extent or 1 for extent in scenario.block)
    return all(0 < extent <= MAX_EXTENT for extent in fixed_extents) and least_threads <= MAX_BLOCK_THREADS


def is_refused_on_purpose(trace: Trace, scenario: Scenario) -> bool:
    """Whether the host looks at the error of a launch whose extents break the kernel's contract."""
    if scenario.launch is None or not scenario.launch.result.may_be_meant_to_fail:
        return False
    allowed = implied(trace.contract)
    pairs = zip(scenario.grid + scenario.block, allowed.grid + allowed.block, strict=True)
    return any(required is not None and extent != required for extent, required in pairs)


def rests_on_unfollowed_values(trace: Trace, scenario: Scenario, *roots: Term) -> bool:
    """Whether the grid, or what the host passes for the symbols in some terms, has a value that we only lack."""
    if scenario.launch is None:
        return False
    in_roots = set(terms.subterms(*roots))
    passed = [term for symbol, term in bindings(trace, scenario.launch).items() if symbol in in_roots]
    unknowns = leaves(*passed, *scenario.launch.config.grid)
    return not all(host_path.is_input(unknown) for unknown in unknowns)


def bindings(trace: Trace, launch: Launch) -> dict[Term, Term]:
    """What a launch passes for each of the kernel's symbols."""
    passed: dict[Term, Term] = {}
    for symbol, generic in zip(trace.generics, launch.generics, strict=False):
        if symbol is not None and isinstance(generic, Term) and generic.value is not None:
            passed[symbol] = generic
    for parameter, argument in trace.pair_with_arguments(launch):
        passed.update(_bind(parameter, argument.value))
    return passed


def _bind(parameter: Value | None, argument: Value | None) -> Iterator[tuple[Term, Term]]:
    """Pairs the symbols in a parameter with the same parts of its argument."""
    if isinstance(parameter, Term) and isinstance(argument, Term) and parameter.op in terms.SYMBOLS:
        yield parameter, argument
    elif isinstance(parameter, Pointer) and isinstance(argument, Pointer):
        yield from _bind(parameter.length, argument.length)
    elif isinstance(parameter, Pointer) and isinstance(argument, Record) and argument.type is Meaning.ROW_WIDTH:
        yield from _bind(parameter, argument.fields["buffer"])
        yield from _bind(parameter.buffer.width, argument.fields["width"])
    elif isinstance(parameter, Record) and isinstance(argument, Record):
        for name, field_value in parameter.fields.items():
            yield from _bind(field_value, argument.fields.get(name))
