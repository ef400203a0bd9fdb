"""Find the launches of a program's kernels, reading no more host code than they need."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from oxide_analyzers.flow import budget, interpreter
from oxide_analyzers.flow.interpreter import HostContext
from oxide_analyzers.flow.launchers import LauncherPlan, host_fingerprint, plan_launchers
from oxide_analyzers.flow.trace import Launch, Trace, TraceFailure
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.launch_methods import method_names
from oxide_analyzers.model.program import Item, Program, Site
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
    """The kernels that are named in host code which does not parse. They may have launches that were not found."""
    pending: set[str] = field(default_factory=set)
    """The kernels that may have more launches in host code which is yet to be traced."""
    incomplete: set[str] = field(default_factory=set)
    """The kernels that may have more launches, behind a call that was not followed."""
    untraced: dict[str, TraceFailure] = field(default_factory=dict)
    """By the keys of the host functions that parse and yet could not be traced."""
    with_unseen_callers: set[Launch] = field(default_factory=set)
    """Those whose function was traced alone though the program calls it, so its parameters are not just any numbers."""

    def add_from(self, function: Item, trace: Trace) -> None:
        is_switched_off = function.is_switched_off or function.scope.crate.spec.is_other_build
        table = self.switched_off if is_switched_off else self.compiled
        for launch in trace.launches:
            table[launch.kernel].append(launch)


class LaunchFinder:
    """Serves successive versions of one program, and keeps the traces of host functions that an edit did not touch."""

    def __init__(self) -> None:
        self._plan = LauncherPlan()
        self._plan_fingerprint: object = None
        self._traces: dict[str, Trace] = {}
        # What the traces were made with.
        self._kernel_facts: dict[str, object] = {}
        self._had_generic_kernel = False
        self._digests: object = None

    def find(
        self,
        program: Program,
        kernels: Sequence[Kernel],
        device_code: set[str],
        checkpoint: Callable[[], None],
        is_quick: bool,
    ) -> Launches:
        """`device_code` has the keys of the functions that kernels run. `is_quick` leaves long work undone."""
        plan = self._current_plan(program, kernels, device_code)
        context = HostContext(_by_name(kernels), frozenset(plan.followed), plan.words)
        self._forget_outdated_traces(program, context)
        is_postponed = is_quick and self._bytes_to_trace(plan) > _QUICK_BYTES

        launches = Launches(hidden=_hidden_kernels(program, kernels, plan))
        reached_by_callers: set[str | Site] = set()
        unfollowed_words: set[str] = set()
        for key in plan.launchers:
            if key in plan.followed and key in reached_by_callers:
                if program.items[key].name in unfollowed_words:
                    launches.incomplete |= plan.kernels_of[key]
                continue
            function = program.items[key]
            if key not in self._traces:
                if is_postponed:
                    launches.pending |= plan.kernels_of[key]
                    continue
                checkpoint()
                with budget.limited(checkpoint):
                    self._traces[key] = interpreter.trace_host(program, function, context)
            failure = self._traces[key].failure
            if failure is not None and failure is not TraceFailure.SYNTAX_ERROR:
                launches.incomplete |= plan.kernels_of[key]
                launches.untraced[key] = failure
            reached_by_callers |= self._traces[key].followed
            unfollowed_words |= self._traces[key].unfollowed_words
            launches.add_from(function, self._traces[key])
            if key in plan.called:
                launches.with_unseen_callers.update(self._traces[key].launches)
        for kernel in kernels:
            if not unfollowed_words.isdisjoint(method_names(kernel.name)):
                launches.incomplete.add(kernel.key)
        return launches

    def _current_plan(self, program: Program, kernels: Sequence[Kernel], device_code: set[str]) -> LauncherPlan:
        fingerprint = host_fingerprint(program, kernels, device_code)
        if fingerprint != self._plan_fingerprint:
            self._plan = plan_launchers(program, kernels, device_code)
            self._plan_fingerprint = fingerprint
        return self._plan

    def _bytes_to_trace(self, plan: LauncherPlan) -> int:
        """A function that is followed is in the cost of its callers."""
        return sum(plan.cost[key] for key in plan.launchers if key not in self._traces and key not in plan.followed)

    def _forget_outdated_traces(self, program: Program, context: HostContext) -> None:
        if context.has_generic_kernel != self._had_generic_kernel:  # only then does a trace work out instances
            self._traces = {}
        facts = {name: _facts_of(kernels) for name, kernels in context.kernels.items()}
        old_and_new_names = facts.keys() | self._kernel_facts.keys()
        changed_kernels = {name for name in old_and_new_names if facts.get(name) != self._kernel_facts.get(name)}
        has_same_names = program.digests == self._digests

        def is_current(trace: Trace) -> bool:
            return (
                changed_kernels.isdisjoint(trace.name_digests)
                and trace.skipped_words.isdisjoint(context.launch_words)
                and trace.launchers == context.launchers & trace.bodies.keys()
                and interpreter.is_current(trace, program, has_same_names)
            )

        self._traces = {key: trace for key, trace in self._traces.items() if is_current(trace)}
        self._kernel_facts = facts
        self._had_generic_kernel = context.has_generic_kernel
        self._digests = program.digests


def _by_name(kernels: Sequence[Kernel]) -> dict[str, list[Kernel]]:
    by_name: dict[str, list[Kernel]] = {}
    for kernel in kernels:
        by_name.setdefault(kernel.name, []).append(kernel)
    return by_name


def _facts_of(kernels: Sequence[Kernel]) -> object:
    """What a host trace knows of the kernels of one name, besides their signatures."""
    return [(kernel.key, kernel.typed, kernel.toolchain, kernel.is_switched_off) for kernel in kernels]


def _hidden_kernels(program: Program, kernels: Sequence[Kernel], plan: LauncherPlan) -> set[str]:
    launchers = (program.items[key] for key in plan.launchers)
    broken_texts = [function.text for function in launchers if function.node.has_error]
    for crate in program.crates:
        broken_texts += [program.sources[span.path].data[span.start : span.end] for span in crate.broken]
    words = {word.decode(errors="replace") for text in broken_texts for word in WORD.findall(text)}
    return {kernel.key for kernel in kernels if not words.isdisjoint(method_names(kernel.name))}
