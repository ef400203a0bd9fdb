"""Choose the Cargo features that switch a project's kernels, and their launches, on."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from oxide_analyzers.syntax import conditions
from oxide_analyzers.syntax.conditions import Condition, Option
from oxide_lsp.workspace.cargo import DEFAULT_FEATURE

_MOST_ADDED_AT_ONCE = 3
_MOST_COMBINATIONS = 3000

Switch = tuple[Path, Option]
"""Something that a feature turns on in the package of that folder: a feature, or one of the two options below."""

IS_BUILT = Option("(built)")
"""The package is part of the build."""


def dependency_is_on(alias: str) -> Option:
    return Option("(dependency)", alias)


@dataclass(frozen=True, slots=True)
class FeatureChoice:
    """What `--features` and `--no-default-features` would say."""

    features: tuple[str, ...] = ()
    has_default: bool = True
    is_automatic: bool = False
    """We changed what the settings say."""

    @property
    def requested(self) -> tuple[str, ...]:
        return (*self.features, DEFAULT_FEATURE) if self.has_default else self.features

    @property
    def arguments(self) -> list[str]:
        """For Cargo."""
        arguments = [] if self.has_default else ["--no-default-features"]
        if self.features:
            arguments.append(f"--features={','.join(self.features)}")
        return arguments


@dataclass(frozen=True, slots=True)
class Gate:
    """A condition on the switches of one package."""

    package: Path
    condition: Condition


@dataclass(frozen=True, slots=True)
class KernelGate:
    """The kernels that stand behind the same conditions."""

    gate: Gate
    launches: frozenset[Gate]
    is_wanted: bool
    """They are in the file that the user is looking at."""
    count: int


@dataclass(frozen=True, slots=True)
class FeatureEffects:
    by_feature: tuple[tuple[str, frozenset[Switch]], ...]
    """What each feature that can be asked for turns on."""
    always_on: frozenset[Switch]
    default_entries: tuple[str, ...]
    """The features that `default` lists."""


@dataclass(frozen=True, slots=True)
class Goals:
    kernels: frozenset[KernelGate]
    refusals: frozenset[Gate]
    """The conditions of `compile_error!`, which is how a crate says that features exclude each other."""
    effects: FeatureEffects


@lru_cache(maxsize=64)
def choose(start: FeatureChoice, goals: Goals, may_drop_default: bool) -> FeatureChoice:
    """The least change of `start` that switches on most kernels, and then a launch of each.

    It does not switch off a kernel that `start` has on, unless that is the only way to a wanted one.
    """
    search = _Search(start, goals, may_drop_default)
    choice = start
    while not search.is_perfect(choice) and (better := search.improved(choice)):
        choice = better
    if start.has_default and not choice.has_default:
        choice = search.with_harmless_defaults(choice)
    return choice


class _Search:
    def __init__(self, start: FeatureChoice, goals: Goals, may_drop_default: bool) -> None:
        self._goals = goals
        self._may_drop_default = may_drop_default
        self._effects: Mapping[str, frozenset[Switch]] = dict(goals.effects.by_feature)
        self._on_at_start = self._open_kernels(self._switches(start))
        gates = [*goals.refusals]
        for kernel in goals.kernels:
            gates += [kernel.gate, *kernel.launches]
        tested = {(gate.package, option) for gate in gates for option in conditions.options_in(gate.condition)}
        tested -= goals.effects.always_on
        self._candidates = [name for name in self._effects if name != DEFAULT_FEATURE and self._effects[name] & tested]

    def is_perfect(self, choice: FeatureChoice) -> bool:
        switches = self._switches(choice)
        for kernel in self._goals.kernels:
            if not _is_open(kernel.gate, switches) or (kernel.launches and not _is_launched(kernel, switches)):
                return False
        return True

    def improved(self, choice: FeatureChoice) -> FeatureChoice | None:
        """The best choice with the fewest more features that is better at all."""
        score = self._score(choice)
        for count in range(_MOST_ADDED_AT_ONCE + 1):
            better = [other for other in self._neighbours(choice, count) if self._score(other) > score]
            if better:
                return max(better, key=self._preference)
        return None

    def with_harmless_defaults(self, choice: FeatureChoice) -> FeatureChoice:
        for name in self._goals.effects.default_entries:
            extended = FeatureChoice((*choice.features, name), has_default=False, is_automatic=True)
            if self._switches(extended) != self._switches(choice) and self._score(extended) >= self._score(choice):
                choice = extended
        return choice

    def _neighbours(self, choice: FeatureChoice, count: int) -> Iterator[FeatureChoice]:
        unused = [name for name in self._candidates if name not in choice.features]
        for added in itertools.islice(itertools.combinations(unused, count), _MOST_COMBINATIONS):
            yield FeatureChoice(choice.features + added, choice.has_default, is_automatic=True)
            if choice.has_default and self._may_drop_default:
                yield FeatureChoice(choice.features + added, has_default=False, is_automatic=True)

    def _preference(self, choice: FeatureChoice) -> tuple[tuple[int, ...], bool, int]:
        return self._score(choice), choice.has_default, -len(self._switches(choice))

    def _score(self, choice: FeatureChoice) -> tuple[int, ...]:
        """Greater is better, and each number counts more than those after it."""
        switches = self._switches(choice)
        refusals = [gate for gate in self._goals.refusals if _holds(gate, switches) is True]
        kernels = self._open_kernels(switches)
        kept = kernels & self._on_at_start
        wanted = {kernel for kernel in kernels if kernel.is_wanted}
        launched = {kernel for kernel in kernels if _is_launched(kernel, switches)}
        return (-len(refusals), _count(kept & wanted), _count(wanted), _count(kept), _count(kernels), _count(launched))

    def _switches(self, choice: FeatureChoice) -> frozenset[Switch]:
        return self._goals.effects.always_on.union(*(self._effects.get(name, ()) for name in choice.requested))

    def _open_kernels(self, switches: frozenset[Switch]) -> set[KernelGate]:
        return {kernel for kernel in self._goals.kernels if _is_open(kernel.gate, switches)}


def _holds(gate: Gate, switches: frozenset[Switch]) -> bool | None:
    def is_set(option: Option) -> bool | None:
        if (gate.package, option) in switches:
            return True
        is_switch = option.name in ("feature", IS_BUILT.name, dependency_is_on("").name)
        return False if is_switch else None

    return conditions.holds(gate.condition, is_set)


def _is_open(gate: Gate, switches: frozenset[Switch]) -> bool:
    return _holds(gate, switches) is not False


def _is_launched(kernel: KernelGate, switches: frozenset[Switch]) -> bool:
    return any(_is_open(gate, switches) for gate in kernel.launches)


def _count(gates: Iterable[KernelGate]) -> int:
    return sum(gate.count for gate in gates)
