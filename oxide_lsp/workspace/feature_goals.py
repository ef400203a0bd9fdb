"""Read from a program the conditions that its kernels and launches stand behind."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from oxide_analyzers.flow.launchers import host_fingerprint, launch_conditions
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.loading import macro_name
from oxide_analyzers.model.program import Program
from oxide_analyzers.syntax import conditions
from oxide_analyzers.syntax.conditions import ALWAYS, AllOf, Condition
from oxide_lsp.workspace import device_crate, features
from oxide_lsp.workspace.cargo import DEFAULT_FEATURE, DependencyKind
from oxide_lsp.workspace.crates import Origin
from oxide_lsp.workspace.feature_choice import (
    IS_BUILT,
    FeatureEffects,
    Gate,
    Goals,
    KernelGate,
    Switch,
    dependency_is_on,
)
from oxide_lsp.workspace.features import BuildPlan

_NO_PACKAGE = Path()


def effects_in(plan: BuildPlan) -> FeatureEffects:
    table = plan.root.features
    required = (entry for target in plan.root.targets for entry in target.required_features)
    by_feature = tuple((name, _switches(plan, (name,))) for name in dict.fromkeys((*table, *required)))
    default_entries = tuple(name for name in table.get(DEFAULT_FEATURE, ()) if name in table)
    return FeatureEffects(by_feature, _switches(plan, ()), default_entries)


class GoalReader:
    """Reads successive versions of one program."""

    def __init__(self) -> None:
        self._inputs: object = None
        self._goals: Goals | None = None

    def read(
        self,
        program: Program,
        kernels: Sequence[Kernel],
        origins: Mapping[str, Origin],
        effects: FeatureEffects | None,
        wanted_path: str,
        is_chosen_by_user: bool,
    ) -> Goals:
        """Where the user has chosen features, the only goal is that the crates with kernels can be built at all."""
        fingerprint = host_fingerprint(program, kernels, {kernel.key for kernel in kernels})
        inputs = (fingerprint, origins, effects, wanted_path, is_chosen_by_user)
        if self._goals is None or inputs != self._inputs:
            kernel_gates = _kernel_gates(program, kernels, origins, wanted_path, is_chosen_by_user)
            refusals = frozenset(_gate(origins[root], condition) for root, condition in _compile_errors(program))
            self._goals = Goals(kernel_gates, refusals, effects or _effects_without_manifest(kernel_gates))
            self._inputs = inputs
        return self._goals


def _kernel_gates(
    program: Program,
    kernels: Sequence[Kernel],
    origins: Mapping[str, Origin],
    wanted_path: str,
    is_chosen_by_user: bool,
) -> frozenset[KernelGate]:
    own_kernels = [kernel for kernel in kernels if not origins[kernel.crate.spec.root].is_only_for_launches]
    launches = {} if is_chosen_by_user else launch_conditions(program, own_kernels)
    counts = Counter[tuple[Gate, frozenset[Gate], bool]]()
    for kernel in own_kernels:
        origin = origins[kernel.crate.spec.root]
        condition = _to_have_api(origin)
        if not is_chosen_by_user:
            condition = conditions.both(condition, kernel.condition)
        launch_gates = frozenset(_gate(origins[root], inner) for root, inner in launches.get(kernel.key, ()))
        counts[_gate(origin, condition), launch_gates, kernel.name_span.path == wanted_path] += 1
    return frozenset(KernelGate(*group, count) for group, count in counts.items())


def _gate(origin: Origin, condition: Condition) -> Gate:
    """The condition of some code, with what it takes for its crate to be built."""
    required = map(conditions.feature, origin.target.required_features)
    return Gate(origin.package.folder if origin.package else _NO_PACKAGE, AllOf((IS_BUILT, *required, condition)))


def _switches(plan: BuildPlan, requested: tuple[str, ...]) -> frozenset[Switch]:
    enabled = features.resolve(plan, requested)
    switches = {(folder, dependency_is_on(alias)) for folder, alias in enabled.optional_dependencies}
    switches |= {(plan.root.folder, conditions.feature(entry)) for entry in requested}
    for folder, names in enabled.features.items():
        if isinstance(folder, Path):
            switches.add((folder, IS_BUILT))
            switches |= {(folder, conditions.feature(name)) for name in names}
    return frozenset(switches)


def _to_have_api(origin: Origin) -> Condition:
    """Without its `cuda-device` a crate has no kernels."""
    for dependency in origin.dependencies:
        if dependency.package == device_crate.PACKAGE and dependency.kind is DependencyKind.NORMAL:
            return dependency_is_on(dependency.alias) if dependency.is_optional else ALWAYS
    return ALWAYS


def _compile_errors(program: Program) -> Iterator[tuple[str, Condition]]:
    for crate in program.crates:
        for call in crate.macro_calls:
            if call.condition is not ALWAYS and macro_name(call) == "compile_error":
                yield crate.spec.root, call.condition


def _effects_without_manifest(kernels: frozenset[KernelGate]) -> FeatureEffects:
    """A loose file may have any feature that it tests."""
    gates = [gate for kernel in kernels for gate in (kernel.gate, *kernel.launches)]
    options = {option for gate in gates for option in conditions.options_in(gate.condition)}
    names = sorted(option.value for option in options if option.name == "feature" and option.value)
    effects = tuple((name, frozenset({(_NO_PACKAGE, conditions.feature(name))})) for name in names)
    return FeatureEffects(effects, frozenset({(_NO_PACKAGE, IS_BUILT)}), ())
