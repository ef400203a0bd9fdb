"""Turn the prover's violations into diagnostics, and merge them with those of the source rules."""

from collections.abc import Mapping, Sequence

from oxide_analyzers.analysis import Analysis
from oxide_analyzers.diagnostics import Diagnostic, Related, Severity, Witness
from oxide_analyzers.emulator.findings import DataRace
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.program import Program
from oxide_analyzers.prover.problem import SafetyProperty
from oxide_analyzers.prover.verdicts import Counterexample, Proved
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.rules.proved import RULE_NAMES, rule_name
from oxide_analyzers.text import Span
from oxide_lsp.compile.result import Line
from oxide_lsp.proving.proofs import KernelProofs, Proof, fault_of
from oxide_lsp.proving.witness_arguments import arguments_of
from oxide_lsp.render.proofs import OTHER_ACCESS, THE_LAUNCH, violation_message

_ORIGIN = "prover"
_OVERLAPPING_RULES = {
    SafetyProperty.RACES: ("disjoint-", "stride-", "launch-"),
    SafetyProperty.BOUNDS: ("disjoint-unbounded", "stride-", "launch-"),
    SafetyProperty.BARRIERS: ("sync-",),
}
"""The prefixes of the source rules that may report the same fault as the prover."""
_CAUSES_OF_ANY_RACE = ("sync-divergent-barrier",)
_CAUSES_OF_GLOBAL_RACES = (*_CAUSES_OF_ANY_RACE, "disjoint-aliased", "disjoint-forged-index", "stride-")
_REFUTABLE_RULES = {
    SafetyProperty.RACES: ("disjoint-shared-index", "disjoint-neighbour-read"),
    SafetyProperty.BOUNDS: ("disjoint-unbounded",),
    SafetyProperty.BARRIERS: ("sync-divergent-barrier",),
}
"""The source rules whose warnings a proof shows to be false."""


def diagnostics_of(program: Program, kernel: Kernel, label: str, proof: Proof) -> list[Diagnostic]:
    """One for each line of each violation, so a data race has two. `label` names the instance in a command."""
    diagnostics = []
    for safety_property in proof.verdicts:
        if (verdict := fault_of(proof.verdicts[safety_property])) is None:
            continue
        counterexample = verdict.counterexample
        is_certain = verdict.doubt is None and not counterexample.relevant_data
        severity = Severity.ERROR if counterexample.finding.is_error and is_certain else Severity.WARNING
        code = rule_name(safety_property, counterexample.finding.code)
        message = violation_message(verdict)
        witness = _witness(label, proof, counterexample)
        spans = _spans(program, proof.source_lines(verdict)) or [kernel.name_span]
        launch_lines = [(verdict.launched_at.path, verdict.launched_at.line)] if verdict.launched_at else []
        at_launch = [Related(span, THE_LAUNCH) for span in _spans(program, launch_lines)]
        for span in spans:
            related = tuple(Related(other, OTHER_ACCESS) for other in spans if other != span)
            diagnostics.append(
                Diagnostic(span, severity, code, message, (*related, *at_launch), _ORIGIN, witness=witness)
            )
    return diagnostics


def _witness(label: str, proof: Proof, counterexample: Counterexample) -> Witness:
    return Witness(
        kernel=label,
        grid=counterexample.grid,
        block=counterexample.block,
        threads=counterexample.finding.threads,
        arguments=tuple(arguments_of(proof.entry.signature, counterexample)),
        shared_bytes=counterexample.shared_bytes,
    )


def _spans(program: Program, lines: Sequence[Line]) -> list[Span]:
    return list(dict.fromkeys(program.sources[path].code_on(line) for path, line in lines))


def merged(analysis: Analysis, proofs: Mapping[str, KernelProofs]) -> list[Diagnostic]:
    """The diagnostics of the source rules and of the prover: one for each fault, and no warning that is refuted."""
    program = analysis.program
    diagnostics = list(analysis.diagnostics)
    for kernel in analysis.kernels:
        if kernel.key not in proofs:
            continue
        shown = [violation for violation in proofs[kernel.key].violations if not analysis.allowed.covers(violation)]
        for safety_property, codes in RULE_NAMES.items():
            violations = [violation for violation in shown if violation.code in codes]
            if safety_property is SafetyProperty.RACES:
                causes = _causes_of_races(diagnostics, kernel, proofs[kernel.key].instances)
                violations = [violation for violation in violations if not _is_explained(violation, causes)]
            diagnostics = _with_violations(program, diagnostics, safety_property, violations)
            proved_lines = _proved_lines(proofs[kernel.key].instances, safety_property)
            diagnostics = _without_refuted(program, diagnostics, safety_property, kernel, proved_lines)
    return diagnostics


def _causes_of_races(diagnostics: Sequence[Diagnostic], kernel: Kernel, proofs: Sequence[Proof]) -> list[Diagnostic]:
    """What the source rules have found in a kernel that leads to such a race as the prover has, on any line."""
    verdicts = [proof.verdicts[SafetyProperty.RACES] for proof in proofs]
    findings = [fault.counterexample.finding for fault in map(fault_of, verdicts) if fault]
    is_global = all(isinstance(each, DataRace) and each.location.space is StateSpace.GLOBAL for each in findings)
    rules = _CAUSES_OF_GLOBAL_RACES if is_global else _CAUSES_OF_ANY_RACE
    kernel_span = kernel.item.span(kernel.item.node)
    in_kernel = [each for each in diagnostics if kernel_span.holds(each.span.path, each.span.start)]
    return [diagnostic for diagnostic in in_kernel if diagnostic.code.startswith(rules)]


def _is_explained(violation: Diagnostic, causes: Sequence[Diagnostic]) -> bool:
    return any(cause.severity in (Severity.ERROR, violation.severity) for cause in causes)


def _with_violations(
    program: Program, diagnostics: list[Diagnostic], safety_property: SafetyProperty, violations: list[Diagnostic]
) -> list[Diagnostic]:
    """A source rule says more about the cause, so it wins, unless it only warns and the prover has an error."""
    if not violations:
        return diagnostics
    violated_lines = {program.line(violation.span) for violation in violations}
    duplicates = []
    for diagnostic in diagnostics:
        if _may_report(diagnostic, safety_property) and not violated_lines.isdisjoint(_lines_of(program, diagnostic)):
            duplicates.append(diagnostic)
    rules_only_warn = all(duplicate.severity is Severity.WARNING for duplicate in duplicates)
    is_more_certain = violations[0].severity is Severity.ERROR and rules_only_warn
    if duplicates and not is_more_certain:
        return diagnostics
    return [diagnostic for diagnostic in diagnostics if diagnostic not in duplicates] + violations


def _may_report(diagnostic: Diagnostic, safety_property: SafetyProperty) -> bool:
    """Whether it is a source rule's report of a fault that may be of this kind."""
    if diagnostic.origin == _ORIGIN or diagnostic.severity not in (Severity.ERROR, Severity.WARNING):
        return False
    return diagnostic.code.startswith(_OVERLAPPING_RULES[safety_property])


def _lines_of(program: Program, diagnostic: Diagnostic) -> list[Line]:
    return [program.line(diagnostic.span), *[program.line(related.span) for related in diagnostic.related]]


def _proved_lines(proofs: Sequence[Proof], safety_property: SafetyProperty) -> set[Line]:
    """The source lines that are proved in every instance, for launches that are known and with no condition."""
    lines_of_instances = []
    for proof in proofs:
        verdict = proof.verdicts[safety_property]
        if not isinstance(verdict, Proved) or not proof.is_block_known:
            return set()
        lines_of_instances.append({line for index in verdict.covered_lines for line in proof.entry.origins[index]})
    return set.intersection(*lines_of_instances) if lines_of_instances else set()


def _without_refuted(
    program: Program,
    diagnostics: list[Diagnostic],
    safety_property: SafetyProperty,
    kernel: Kernel,
    proved_lines: set[Line],
) -> list[Diagnostic]:
    """A warning in a helper stays, since other kernels may call that."""
    kernel_span = kernel.item.span(kernel.item.node)

    def is_refuted(diagnostic: Diagnostic) -> bool:
        if diagnostic.severity is not Severity.WARNING or diagnostic.code not in _REFUTABLE_RULES[safety_property]:
            return False
        span = diagnostic.span
        return kernel_span.holds(span.path, span.start) and program.line(span) in proved_lines

    return [diagnostic for diagnostic in diagnostics if not is_refuted(diagnostic)]
