"""Analyse a program, redoing only what an edit has changed."""

import logging
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from oxide_analyzers import suppression
from oxide_analyzers.diagnostics import Diagnostic, Fix, Related, Severity, Witness
from oxide_analyzers.flow import host, interpreter
from oxide_analyzers.flow.terms import Op
from oxide_analyzers.flow.trace import Launch, Trace
from oxide_analyzers.model.dialect import Generation, Toolchain
from oxide_analyzers.model.generation import generations
from oxide_analyzers.model.kernels import Kernel, KernelFinder
from oxide_analyzers.model.program import Crate, Item, Program
from oxide_analyzers.rules import RULES, Finding, Subject
from oxide_analyzers.syntax.nodes import WORD
from oxide_analyzers.text import Derived, Span

log = logging.getLogger(__name__)

# A trial takes a larger size to mean "plenty".
_MAX_WITNESS_SIZE = 2**22


@dataclass(frozen=True, slots=True)
class Unchecked:
    """Something that was not analysed, and so must not be taken for safe."""

    span: Span
    message: str


@dataclass(eq=False)
class Analysis:
    program: Program
    kernels: list[Kernel]
    generations: dict[Crate, tuple[Generation, ...]]
    traces: dict[str, Trace] = field(default_factory=dict)
    launches: dict[str, list[Launch]] = field(default_factory=lambda: defaultdict(list))
    diagnostics: list[Diagnostic] = field(default_factory=list)
    unchecked: list[Unchecked] = field(default_factory=list)
    presumed: dict[Diagnostic, Span] = field(default_factory=dict)
    """The warnings that were made without any launch of their kernel, and that kernel's name."""

    @cached_property
    def allowed(self) -> suppression.Allowed:
        return suppression.Allowed(self.program)

    def kernel_named_at(self, path: str, offset: int) -> tuple[Kernel, Span] | None:
        """The kernel whose name is here, at its definition or at a launch."""
        for kernel in self.kernels:
            launched = (self.program.span(launch.site) for launch in self.launches.get(kernel.key, ()))
            for span in (kernel.name_span, *launched):
                if span.holds(path, offset):
                    return kernel, span
        return None

    def kernels_running(self, path: str, offset: int) -> Iterator[Kernel]:
        """The kernels whose code this place is: in their body, or in a helper that they call."""
        functions = (item for crate in self.program.crates for item in crate.functions())
        keys = {item.key for item in functions if item.span(item.node).holds(path, offset)}
        return (kernel for kernel in self.kernels if not keys.isdisjoint(self.traces[kernel.key].bodies))


@dataclass(frozen=True, slots=True)
class _Verdict:
    inputs: object
    findings: list[tuple[str, Finding]]
    failed: list[str]


class Analyzer:
    """Analyses successive versions of one program."""

    def __init__(self) -> None:
        self._finder = KernelFinder()
        self._digests: dict[str, int] = {}
        self._traces: dict[str, Trace] = {}
        self._verdicts: dict[str, _Verdict] = {}
        self._words: dict[bytes, frozenset[bytes]] = {}
        self._host_inputs: object = None

    def analyse(
        self, program: Program, arch: str | None = None, checkpoint: Callable[[], None] = lambda: None
    ) -> Analysis:
        """`arch` narrows the hardware limits. `checkpoint` is called between functions, and cancels by raising."""
        kernels = self._finder.find(program)
        analysis = Analysis(program, kernels, {crate: generations(crate) for crate in program.crates})
        same_names, self._digests = program.digests == self._digests, program.digests
        self._traces = {key: t for key, t in self._traces.items() if interpreter.is_current(t, program, same_names)}
        for kernel in kernels:
            checkpoint()
            analysis.traces[kernel.key] = self._trace(kernel.item, interpreter.trace_kernel, program, kernel)
        hidden = self._find_launches(analysis, checkpoint) if kernels else frozenset()
        for kernel in kernels:
            checkpoint()
            is_hidden = any(name.encode() in hidden for name in host.method_names(kernel.name)) if hidden else False
            self._judge(analysis, kernel, not is_hidden, arch)
        self._verdicts = {key: verdict for key, verdict in self._verdicts.items() if key in analysis.traces}
        analysis.unchecked += [
            Unchecked(span, "this does not parse, so nothing in it was checked")
            for crate in program.crates
            for span in crate.broken
        ]
        kept = (one for one in _one_for_each_place(analysis.diagnostics) if not analysis.allowed.covers(one))
        analysis.diagnostics = [*kept, *analysis.allowed.faults]
        return analysis

    def _trace(self, item: Item, make: Callable[..., Trace], *arguments: object) -> Trace:
        if item.key not in self._traces:
            try:
                self._traces[item.key] = make(*arguments)
            except Exception:  # a fault of ours costs this function, not the others
                log.exception("tracing %s failed", item.key)
                return Trace(bodies={item.key: item.text}, failure="of an internal error in oxide-lsp")
        return self._traces[item.key]

    def _find_launches(self, analysis: Analysis, checkpoint: Callable[[], None]) -> frozenset[bytes]:
        """Traces the host. Returns the words of the code that may hide a launch from us."""
        program, by_name = analysis.program, defaultdict(list)
        for kernel in analysis.kernels:
            by_name[kernel.name].append(kernel)
        launchers = self._launchers(analysis)
        keys = frozenset(item.key for item in launchers if item.kind == "function_item")
        words = frozenset(
            {*(item.name for item in launchers), *(n for name in by_name for n in host.method_names(name))}
        )
        if (keys, words) != self._host_inputs:
            self._traces = {key: trace for key, trace in self._traces.items() if key in analysis.traces}
            self._host_inputs = (keys, words)
        hidden = [program.sources[s.path].data[s.start : s.end] for c in program.crates for s in c.broken]
        # Callers come first, so that a helper is seen with its real arguments.
        followed: set[object] = set()
        named = frozenset[bytes]().union(*(inside - {item.name.encode()} for item, inside in launchers.items()))
        for item in sorted(launchers, key=lambda item: item.name.encode() in named):
            if item.node.has_error:
                hidden.append(item.text)
            if item.key in keys and item.key not in followed:
                checkpoint()
                trace = self._trace(item, interpreter.trace_host, program, item, by_name, keys, words)
                followed.update(trace.entered)
                for launch in trace.launches:
                    analysis.launches[launch.kernel].append(launch)
        return frozenset(word for text in hidden for word in WORD.findall(text))

    def _launchers(self, analysis: Analysis) -> dict[Item, frozenset[bytes]]:
        """The host functions and macros that may lead to a launch, with the words in each."""
        device = {key for trace in analysis.traces.values() for key in trace.bodies}
        known, self._words, waiting = self._words, {}, {}
        for crate in analysis.program.crates:
            for item in crate.items:
                if item.kind in ("function_item", "macro_definition") and item.key not in device:
                    text = item.text
                    waiting[item] = self._words[text] = known.get(text) or frozenset(WORD.findall(text))
        wanted = {name.encode() for kernel in analysis.kernels for name in host.method_names(kernel.name)}
        found: dict[Item, frozenset[bytes]] = {}
        while reached := [item for item, words in waiting.items() if not wanted.isdisjoint(words)]:
            found.update((item, waiting.pop(item)) for item in reached)
            wanted = {item.name.encode() for item in reached}
        return found

    def _judge(self, analysis: Analysis, kernel: Kernel, all_launches_seen: bool, arch: str | None) -> None:
        program, trace = analysis.program, analysis.traces[kernel.key]
        if trace.failure is not None:
            message = f"`{kernel.name}` was not checked, because {trace.failure}"
            analysis.unchecked.append(Unchecked(kernel.name_span, message))
            return
        launches = analysis.launches.get(kernel.key, [])
        inputs = (trace, tuple(launches), analysis.generations[kernel.crate], all_launches_seen, arch)
        verdict = self._verdicts.get(kernel.key)
        if verdict is None or verdict.inputs != inputs:
            verdict = self._verdicts[kernel.key] = _apply_rules(Subject(program, kernel, *inputs), inputs)
        for found in _diagnostics(program, kernel, verdict):
            analysis.diagnostics.append(found)
            if not launches and found.severity is not Severity.ERROR:
                analysis.presumed[found] = kernel.name_span
        for code in verdict.failed:
            message = f"`{kernel.name}` was not checked for {code}, because of an internal error in oxide-lsp"
            analysis.unchecked.append(Unchecked(kernel.name_span, message))


def judge_launch(analysis: Analysis, kernel: Kernel, launch: Launch) -> list[Diagnostic]:
    """What the rules would say if this were the kernel's only launch."""
    trace, generations_ = analysis.traces[kernel.key], analysis.generations[kernel.crate]
    subject = Subject(analysis.program, kernel, trace, [launch], generations_, True, None)
    found = [] if trace.failure else list(_diagnostics(analysis.program, kernel, _apply_rules(subject, None)))
    return [one for one in _one_for_each_place(found) if not analysis.allowed.covers(one)]


def _diagnostics(program: Program, kernel: Kernel, verdict: _Verdict) -> Iterator[Diagnostic]:
    for code, finding in verdict.findings:
        related = tuple(Related(program.span(site), message) for site, message in finding.related)
        fix = finding.fix and Fix(finding.fix[0], tuple((program.span(s), text) for s, text in finding.fix[1]))
        if finding.fix and any(isinstance(program.items[s.anchor].source, Derived) for s, _ in finding.fix[1]):
            fix = None  # it would change every use of the macro
        span, witness = program.span(finding.site), _witness(kernel, finding)
        yield Diagnostic(span, finding.severity, code, finding.message, related, fix=fix or None, witness=witness)


def _witness(kernel: Kernel, finding: Finding) -> Witness | None:
    if (trial := finding.trial) is None:
        return None
    sizes = {
        symbol: size for symbol, size in trial.symbols if symbol.op is not Op.GENERIC and size <= _MAX_WITNESS_SIZE
    }
    plenty = min(_MAX_WITNESS_SIZE, 4 * math.prod(trial.grid + trial.block) * max([16, *sizes.values()]))
    arguments = tuple(
        (symbol.args[0], f"cycle:{sizes.get(symbol, plenty)}" if symbol.op is Op.LENGTH else str(sizes[symbol]))
        for symbol, _ in trial.symbols
        if symbol in sizes or symbol.op is Op.LENGTH
    )
    return Witness(kernel.qualified_name, trial.grid, trial.block, finding.threads, arguments)


def _apply_rules(subject: Subject, inputs: object) -> _Verdict:
    verdict = _Verdict(inputs, [], [])
    # Only a sketch of a C++ kernel is traced, which will do for judging its launches.
    family = "launch-" if subject.kernel.toolchain is Toolchain.CUDA_CPP else ""
    for rule in sorted(
        (one for one in RULES.values() if one.name.startswith(family)), key=lambda rule: rule.is_symptom
    ):
        try:
            for finding in list(rule.check(subject)):
                verdict.findings.append((rule.name, finding))
                subject.explained.update(finding.explains)
        except Exception:  # one rule's fault must not silence the others
            log.exception("%s failed on %s", rule.name, subject.name)
            verdict.failed.append(rule.name)
    return verdict


def _one_for_each_place(diagnostics: Sequence[Diagnostic]) -> list[Diagnostic]:
    """Several launches may show one mistake. The gravest report of it is kept."""
    kept: dict[tuple[Span, str], Diagnostic] = {}
    for diagnostic in sorted(diagnostics, key=lambda d: (d.span, d.severity is not Severity.ERROR)):
        kept.setdefault((diagnostic.span, diagnostic.code), diagnostic)
    return list(kept.values())
