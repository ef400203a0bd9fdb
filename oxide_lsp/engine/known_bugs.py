"""What the user is told of the faults of a pinned cuda-oxide: one warning for each fault, on the pin."""

from oxide_analyzers.analysis import Analysis
from oxide_analyzers.diagnostics import Diagnostic, Related, Severity
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.rules import pin_known_bug
from oxide_analyzers.rules.pin_known_bug import KnownBug
from oxide_analyzers.text import Span
from oxide_lsp.workspace.project import Project


def warnings(project: Project, analysis: Analysis) -> list[Diagnostic]:
    places: dict[tuple[Span, str], dict[Related, None]] = {}
    for kernel in analysis.kernels:
        pin = project.origin(kernel.crate).device.pin
        for bug, span in analysis.known_bugs.get(kernel.key, ()):
            place = Related(span, f"it affects `{kernel.name}` here")
            places.setdefault((pin.span if pin else span, message(kernel, bug)), {})[place] = None
    return [
        Diagnostic(span, Severity.WARNING, pin_known_bug.NAME, text, tuple(related))
        for (span, text), related in places.items()
    ]


def message(kernel: Kernel, bug: KnownBug) -> str:
    revision = (kernel.crate.spec.revision or "")[:7]
    return (
        f"cuda-oxide {revision}, which this project pins, {bug.effect}. "
        f"The preview does not show that; move the pin to {bug.fixed} or later"
    )
