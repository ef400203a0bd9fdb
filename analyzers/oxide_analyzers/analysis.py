"""Analyse a program, redoing only what an edit has changed."""

import logging
import math
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from oxide_analyzers import suppression
from oxide_analyzers.diagnostics import Diagnostic, Fix, Related, Severity, Witness
from oxide_analyzers.flow import budget, interpreter
from oxide_analyzers.flow.terms import Op
from oxide_analyzers.flow.trace import Launch, Trace, TraceFailure
from oxide_analyzers.launches import Launches, LaunchFinder
from oxide_analyzers.model import cutile, shared_opt_in
from oxide_analyzers.model.dialect import Generation, Meaning, SourceDetail
from oxide_analyzers.model.generation import generations
from oxide_analyzers.model.kernels import Kernel, KernelFinder
from oxide_analyzers.model.program import Crate, Item, Program, Site
from oxide_analyzers.rules import RULES, Finding, RuleContext, pin_known_bug
from oxide_analyzers.rules.pin_known_bug import KnownBug
from oxide_analyzers.syntax import cpp_sketch, nodes
from oxide_analyzers.text import Derived, Span

log = logging.getLogger(__name__)

# A trial takes a larger size to mean "plenty".
_MAX_WITNESS_SIZE = 2**22
_UNEXPANDED = "this macro call is past the limit of expansion, so any kernels that it makes were not checked"
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_MACRO_CALL = re.compile(r"[\w:]+!")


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
    """By each kernel's key, as are the other tables here."""
    all_launches: Launches = field(default_factory=Launches)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    known_bugs: dict[str, list[tuple[KnownBug, Span]]] = field(default_factory=dict)
    """The faults of the pinned cuda-oxide that affect a kernel, each with the first place where it does."""
    unchecked: list[Unchecked] = field(default_factory=list)
    unread_kernels: list[Unchecked] = field(default_factory=list)
    """The kernels of toolchains that we do not read, at their names."""
    presumed: dict[Diagnostic, Span] = field(default_factory=dict)
    """The warnings that were made without any launch of their kernel, and that kernel's name."""
    is_complete: bool = True
    """False for a quick analysis that left launches, or kernels outside its focus, for later."""

    @property
    def launches(self) -> dict[str, list[Launch]]:
        """Those that the rules judge."""
        return self.all_launches.compiled

    @cached_property
    def allowed(self) -> suppression.Suppressions:
        return suppression.Suppressions(self.program)

    @cached_property
    def may_opt_in(self) -> bool:
        """Whether the host may ask the driver for more shared memory than a block gets by default."""
        return shared_opt_in.may_opt_in(self.program)

    def for_instance(self, kernel: Kernel, generic_arguments: Sequence[str]) -> "Analysis":
        """With the trace of one instance of a generic kernel in place of the kernel's."""
        trace = interpreter.trace_kernel(self.program, kernel, generic_arguments=generic_arguments)
        return replace(self, traces=self.traces | {kernel.key: trace})

    def launch_spans(self, kernel: Kernel) -> Iterator[tuple[Launch, Span]]:
        """Each launch with the place that names the kernel, those that a `cfg` switches off included."""
        for table in (self.all_launches.compiled, self.all_launches.switched_off):
            for launch in table.get(kernel.key, ()):
                yield launch, self.program.span(launch.site)

    def kernel_named_at(self, path: str, offset: int) -> tuple[Kernel, Span] | None:
        """The kernel whose name is here, at its definition or at a launch."""
        for kernel, span in self._names_by_file.get(path, ()):
            if span.holds(path, offset):
                return kernel, span
        return None

    @cached_property
    def _names_by_file(self) -> dict[str, list[tuple[Kernel, Span]]]:
        by_file: dict[str, list[tuple[Kernel, Span]]] = {}
        for kernel in self.kernels:
            for span in (kernel.name_span, *(span for _, span in self.launch_spans(kernel))):
                by_file.setdefault(span.path, []).append((kernel, span))
        return by_file

    def kernels_running(self, path: str, offset: int) -> Iterator[Kernel]:
        """The kernels whose code this place is: in their body, or in a helper that they call."""
        for kernel in self.kernels:
            functions = (self.program.items[key] for key in self.traces[kernel.key].bodies)
            if any(function.span(function.node).holds(path, offset) for function in functions):
                yield kernel


@dataclass(frozen=True, slots=True)
class _RuleInputs:
    """All that the rules know of a kernel. While it stays the same, so do their findings."""

    trace: Trace
    launches: tuple[Launch, ...]
    generations: tuple[Generation, ...]
    all_launches_seen: bool
    arch: str | None
    may_opt_in: bool = True
    """Whether the host may have asked for more shared memory than the default. A run of ours does."""


@dataclass(frozen=True, slots=True)
class _RuleResults:
    inputs: _RuleInputs
    findings: list[tuple[str, Finding]]
    """Each with the name of its rule."""
    crashed_rules: list[str]
    known_bugs: list[tuple[KnownBug, Site]]
    skipped_rules: list[str]
    """Those that the budget did not last for."""


def _never_cancel() -> None:
    pass


class Analyzer:
    """Analyses successive versions of one program."""

    def __init__(self) -> None:
        self._kernel_finder = KernelFinder()
        self._launch_finder = LaunchFinder()
        self._digests: object = None
        self._traces: dict[str, Trace] = {}
        self._results: dict[str, _RuleResults] = {}

    def analyse(
        self,
        program: Program,
        arch: str | None = None,
        checkpoint: Callable[[], None] = _never_cancel,
        focus: Collection[str] | None = None,
    ) -> Analysis:
        """`arch` narrows the hardware limits. `checkpoint` is called often, and cancels by raising.

        With the paths of some files as `focus`, it is quick: if there is much host code to trace, it leaves that
        undone, and gives what the kernels of those files show by themselves.
        """
        kernels = self._kernel_finder.find(program)
        analysis = Analysis(program, kernels, {crate: generations(crate) for crate in program.crates})
        analysis.traces = self._trace_kernels(program, kernels, checkpoint)
        if kernels:
            device_code = {key for trace in analysis.traces.values() for key in trace.bodies}
            is_quick = focus is not None
            targets = _launch_targets(kernels)
            analysis.all_launches = self._launch_finder.find(program, targets, device_code, checkpoint, is_quick)
        pending = analysis.all_launches.pending
        analysis.is_complete = not pending
        for kernel in kernels:
            checkpoint()
            if kernel.key not in pending or kernel.name_span.path in (focus or ()):
                with budget.limited(checkpoint):
                    self._judge(analysis, kernel, arch)
        for key, failure in analysis.all_launches.untraced.items():
            analysis.unchecked.append(_untraced_host_note(program.items[key], failure))
        self._results = {key: results for key, results in self._results.items() if key in analysis.traces}
        for crate in program.crates:
            for span in crate.broken:
                analysis.unchecked.append(Unchecked(span, "this does not parse, so nothing in it was checked"))
            analysis.unchecked += [Unchecked(span, _UNEXPANDED) for span in dict.fromkeys(crate.unexpanded)]
        analysis.unread_kernels = list(dict.fromkeys(map(_cutile_note, cutile.entries(program))))
        analysis.diagnostics = [*_reportable(analysis, analysis.diagnostics), *analysis.allowed.faults]
        return analysis

    def _trace_kernels(
        self, program: Program, kernels: Sequence[Kernel], checkpoint: Callable[[], None]
    ) -> dict[str, Trace]:
        has_same_names = program.digests == self._digests
        keys = {kernel.key for kernel in kernels}
        self._traces = {
            key: trace
            for key, trace in self._traces.items()
            if key in keys and interpreter.is_current(trace, program, has_same_names)
        }
        self._digests = program.digests
        for kernel in kernels:
            if kernel.key not in self._traces:
                checkpoint()
                with budget.limited(checkpoint):
                    self._traces[kernel.key] = interpreter.trace_kernel(program, kernel)
        return dict(self._traces)

    def _judge(self, analysis: Analysis, kernel: Kernel, arch: str | None) -> None:
        """Adds what the rules say of one kernel."""
        trace = analysis.traces[kernel.key]
        if trace.failure is not None:
            message = f"`{kernel.name}` was not checked, because {trace.failure}"
            analysis.unchecked.append(Unchecked(kernel.name_span, message))
            return
        launches = tuple(analysis.launches.get(kernel.key, ()))
        all_launches_seen = kernel.key not in analysis.all_launches.hidden
        has_dynamic_shared = any(launch.config.shared.value != 0 for launch in launches)
        may_opt_in = has_dynamic_shared and analysis.may_opt_in
        inputs = _RuleInputs(trace, launches, analysis.generations[kernel.crate], all_launches_seen, arch, may_opt_in)
        results = self._results.get(kernel.key)
        if results is None or results.inputs != inputs:
            results = self._results[kernel.key] = _apply_rules(analysis.program, kernel, inputs)
        _add_results(analysis, kernel, results)


def _launch_targets(kernels: Sequence[Kernel]) -> list[Kernel]:
    """A header's kernel is in each C++ file that includes it, and a launch by its name means any of those copies."""
    by_definition: dict[object, Kernel] = {}
    for kernel in kernels:
        is_sketch = kernel.source_detail is SourceDetail.SKETCH
        by_definition.setdefault((kernel.name_span, kernel.item.text) if is_sketch else kernel, kernel)
    return list(by_definition.values())


def _untraced_host_note(function: Item, failure: TraceFailure) -> Unchecked:
    message = f"the launches in `{function.name}` were not checked, because {failure}"
    return Unchecked(function.span(nodes.field(function.node, "name")), message)


def _cutile_note(function: Item) -> Unchecked:
    message = (
        f"`{function.name}` is a cuTile kernel, which oxide-lsp does not read, so it is not checked and has no PTX"
    )
    return Unchecked(function.span(nodes.field(function.node, "name")), message)


def judge_launch(analysis: Analysis, kernel: Kernel, launch: Launch) -> list[Diagnostic]:
    """What the rules would say if this were the kernel's only launch."""
    trace = analysis.traces[kernel.key]
    if trace.failure:
        return []
    inputs = _RuleInputs(trace, (launch,), analysis.generations[kernel.crate], all_launches_seen=True, arch=None)
    findings = _apply_rules(analysis.program, kernel, inputs).findings
    return _reportable(analysis, [_diagnostic(analysis.program, kernel, rule, finding) for rule, finding in findings])


def _apply_rules(program: Program, kernel: Kernel, inputs: _RuleInputs) -> _RuleResults:
    subject = RuleContext(
        program,
        kernel,
        inputs.trace,
        inputs.launches,
        inputs.generations,
        inputs.all_launches_seen,
        inputs.arch,
        inputs.may_opt_in,
    )
    results = _RuleResults(inputs, [], [], list(pin_known_bug.known_bugs(subject)), [])
    detail = _source_detail(kernel)
    rules = sorted((rule for rule in RULES.values() if rule.needs <= detail), key=lambda rule: rule.is_symptom)
    for position, rule in enumerate(rules):
        try:
            for finding in list(rule.check(subject)):
                results.findings.append((rule.name, finding))
                subject.explained.update(finding.explains)
        except budget.BudgetSpent:
            results.skipped_rules.extend(skipped.name for skipped in rules[position:])
            break
        except Exception:  # one rule's fault must not silence the others
            log.exception("%s failed on %s", rule.name, subject.name)
            results.crashed_rules.append(rule.name)
    return results


def _source_detail(kernel: Kernel) -> SourceDetail:
    """A sketch says so if the text of its kernel was not at hand."""
    arguments = map(nodes.run_text, kernel.arguments(Meaning.KERNEL))
    is_unread = kernel.source_detail is SourceDetail.SKETCH and cpp_sketch.UNREAD in arguments
    return SourceDetail.ATTRIBUTES if is_unread else kernel.source_detail


def _add_results(analysis: Analysis, kernel: Kernel, results: _RuleResults) -> None:
    program = analysis.program
    awaits_launches = kernel.key in analysis.all_launches.pending
    for rule, finding in results.findings:
        is_presumed = not results.inputs.launches and finding.severity is not Severity.ERROR
        if is_presumed and awaits_launches and finding.trial is not None:
            continue  # the kernel's real launches may well take it back
        diagnostic = _diagnostic(program, kernel, rule, finding)
        analysis.diagnostics.append(diagnostic)
        if is_presumed:
            analysis.presumed[diagnostic] = kernel.name_span
    for bug, site in results.known_bugs:
        span = program.span(site)
        if not analysis.allowed.allows(pin_known_bug.NAME, span):
            analysis.known_bugs.setdefault(kernel.key, []).append((bug, span))
    for rule in results.crashed_rules:
        message = f"`{kernel.name}` was not checked for {rule}, because of an internal error in oxide-lsp"
        analysis.unchecked.append(Unchecked(kernel.name_span, message))
    if results.skipped_rules:
        message = (
            f"`{kernel.name}` was not checked by {len(results.skipped_rules)} rules, because {TraceFailure.TOO_LARGE}"
        )
        analysis.unchecked.append(Unchecked(kernel.name_span, message))


def _diagnostic(program: Program, kernel: Kernel, rule: str, finding: Finding) -> Diagnostic:
    return Diagnostic(
        program.span(finding.site),
        finding.severity,
        rule,
        finding.message,
        related=tuple(Related(program.span(site), message) for site, message in finding.related),
        fix=_fix(program, finding),
        witness=_witness(kernel, finding),
    )


def _fix(program: Program, finding: Finding) -> Fix | None:
    """None also where the code to change is a macro's, since that would change every use of the macro.

    Nor is there a fix that would delete a comment.
    """
    if finding.fix is None:
        return None
    title, edits = finding.fix
    for site, text in edits:
        if any(comment not in text for comment in _COMMENT.findall(program.text(site))):
            return None
        if isinstance(program.items[site.anchor].source, Derived) or _MACRO_CALL.match(program.text(site)):
            return None
    return Fix(title, tuple((program.span(site), text) for site, text in edits))


def _witness(kernel: Kernel, finding: Finding) -> Witness | None:
    trial = finding.trial
    if trial is None:
        return None
    sizes = {
        symbol: size for symbol, size in trial.symbols if symbol.op is not Op.GENERIC and size <= _MAX_WITNESS_SIZE
    }
    threads = math.prod(trial.grid + trial.block)
    plenty = min(_MAX_WITNESS_SIZE, 4 * threads * max([16, *sizes.values()]))
    arguments = []
    for symbol, _ in trial.symbols:
        if symbol.op is Op.LENGTH:
            arguments.append((symbol.args[0], f"cycle:{sizes.get(symbol, plenty)}"))
        elif symbol in sizes:
            arguments.append((symbol.args[0], str(sizes[symbol])))
    return Witness(kernel.qualified_name, trial.grid, trial.block, finding.threads, tuple(arguments))


def _reportable(analysis: Analysis, diagnostics: Sequence[Diagnostic]) -> list[Diagnostic]:
    """Without those that a comment allows. Several launches may show one mistake; its gravest report is kept."""
    kept: dict[tuple[Span, str], Diagnostic] = {}
    for diagnostic in sorted(diagnostics, key=lambda each: (each.span, each.severity is not Severity.ERROR)):
        kept.setdefault((diagnostic.span, diagnostic.code), diagnostic)
    return [diagnostic for diagnostic in kept.values() if not analysis.allowed.covers(diagnostic)]
