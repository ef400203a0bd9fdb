"""Find the launches of a program's kernels, reading no more host code than they need."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from oxide_analyzers.flow import host, interpreter
from oxide_analyzers.flow.launchers import LauncherPlan, host_fingerprint, plan_launchers
from oxide_analyzers.flow.machine import HostContext
from oxide_analyzers.flow.trace import Launch, Trace
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.program import Item, Program
from oxide_analyzers.syntax.nodes import WORD

# This much host code is traced in about the time that a keystroke may take.
_QUICK_BYTES = 24_000


@dataclass(slots=True)
class Launches:
    """By each kernel's key."""

    compiled: dict[str, list[Launch]] = field(default_factory=lambda: defaultdict(list))
    switched_off: dict[str, list[Launch]] = field(default_factory=lambda: defaultdict(list))
    """Those in code that a `cfg` leaves out. They belong to another build of the kernel, so they are not judged."""
    hidden: set[str] = field(default_factory=set)
    """The kernels that are named in host code which does not parse."""
    pending: set[str] = field(default_factory=set)
    """The kernels that may have more launches in host code which is yet to be traced."""


class LaunchFinder:
    """Serves successive versions of one program, and keeps the traces of host functions that an edit did not touch."""

    def __init__(self) -> None:
        self._traces: dict[str, Trace] = {}
        self._kernel_facts: dict[str, object] = {}
        self._has_generic_kernel = False
        self._digests: object = None
        self._fingerprint: object = None
        self._plan = LauncherPlan()

    def find(
        self,
        program: Program,
        kernels: Sequence[Kernel],
        device_code: set[str],
        checkpoint: Callable[[], None],
        is_quick: bool,
    ) -> Launches:
        """`device_code` has the keys of the functions that kernels run. `is_quick` leaves long work undone."""
        fingerprint = host_fingerprint(program, kernels, device_code)
        if fingerprint != self._fingerprint:
            self._plan = plan_launchers(program, kernels, device_code)
            self._fingerprint = fingerprint
        plan = self._plan
        by_name: dict[str, list[Kernel]] = defaultdict(list)
        for kernel in kernels:
            by_name[kernel.name].append(kernel)
        context = HostContext(dict(by_name), frozenset(plan.followed), plan.words, checkpoint)
        self._forget_outdated(program, context)
        launches = Launches(hidden=_hidden_kernels(program, kernels, plan))
        is_postponed = is_quick and self._bytes_to_trace(plan) > _QUICK_BYTES
        entered: set[object] = set()
        for key in plan.roots:
            if key in plan.followed and key in entered:
                continue
            if key not in self._traces and is_postponed:
                launches.pending |= plan.kernels_of[key]
                continue
            if key not in self._traces:
                checkpoint()
                self._traces[key] = interpreter.trace_host(program, program.items[key], context)
            entered |= self._traces[key].entered
            _record(launches, self._traces[key], program.items[key])
        return launches

    def _bytes_to_trace(self, plan: LauncherPlan) -> int:
        """A function that is followed is in the cost of its callers."""
        return sum(plan.cost[key] for key in plan.roots if key not in self._traces and key not in plan.followed)

    def _forget_outdated(self, program: Program, context: HostContext) -> None:
        facts = {name: _facts(kernels) for name, kernels in context.kernels.items()}
        changed = {
            name for name in facts.keys() | self._kernel_facts if facts.get(name) != self._kernel_facts.get(name)
        }
        has_same_names = program.digests == self._digests
        if context.has_generic_kernel != self._has_generic_kernel:
            self._traces = {}
        self._traces = {
            key: trace
            for key, trace in self._traces.items()
            if changed.isdisjoint(trace.names)
            and trace.skipped_words.isdisjoint(context.launch_words)
            and trace.launchers == context.launchers & trace.bodies.keys()
            and interpreter.is_current(trace, program, has_same_names)
        }
        self._kernel_facts = dict(facts)
        self._has_generic_kernel = context.has_generic_kernel
        self._digests = program.digests


def _facts(kernels: Sequence[Kernel]) -> object:
    """What a host trace knows of the kernels of one name, besides their signatures."""
    return [(kernel.key, kernel.typed, kernel.toolchain, kernel.is_switched_off) for kernel in kernels]


def _record(launches: Launches, trace: Trace, function: Item) -> None:
    is_switched_off = function.is_switched_off or function.scope.crate.spec.is_other_build
    table = launches.switched_off if is_switched_off else launches.compiled
    for launch in trace.launches:
        table[launch.kernel].append(launch)


def _hidden_kernels(program: Program, kernels: Sequence[Kernel], plan: LauncherPlan) -> set[str]:
    launchers = (program.items[key] for key in plan.roots)
    texts = [item.text for item in launchers if item.node.has_error]
    for crate in program.crates:
        texts += [program.sources[span.path].data[span.start : span.end] for span in crate.broken]
    words = {word.decode(errors="replace") for text in texts for word in WORD.findall(text)}
    return {kernel.key for kernel in kernels if not words.isdisjoint(host.method_names(kernel.name))}
