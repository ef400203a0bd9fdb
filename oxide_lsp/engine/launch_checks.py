"""Run the rules on a launch that the user is about to make, as if it stood in the host code."""

from collections.abc import Mapping
from dataclasses import replace

from oxide_analyzers.analysis import Analysis, judge_launch
from oxide_analyzers.diagnostics import Diagnostic, Dim3, Severity
from oxide_analyzers.flow import terms
from oxide_analyzers.flow.terms import Term
from oxide_analyzers.flow.trace import Argument, Launch, LaunchConfig, LaunchStyle
from oxide_analyzers.flow.values import BufferKind, LaunchResult, Pointer, Record, Value
from oxide_analyzers.model.dialect import Meaning
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.program import Site
from oxide_analyzers.syntax import nodes
from oxide_lsp.launch.prepared import LaunchDiagnostic, PreparedLaunch

# These are about how host code is written. A run gets that right by itself.
_HOST_CODE_RULES = ("launch-arguments", "launch-cooperative", "pin-known-bug")
# This is only a warning here: the user may mean to try a part, and the result shows which elements were left.
_COVERAGE_RULE = "launch-coverage"


def diagnose(
    analysis: Analysis, kernel: Kernel, launch: PreparedLaunch, generics: tuple[Value, ...], levels: Mapping[str, str]
) -> tuple[LaunchDiagnostic, ...]:
    """The errors and warnings. `levels` is the setting `rules`, which changes their severities."""
    diagnostics = []
    for diagnostic in judge_launch(analysis, kernel, _as_host_launch(analysis, kernel, launch, generics)):
        level = _level(diagnostic, levels)
        if level in (Severity.ERROR, Severity.WARNING) and diagnostic.code not in _HOST_CODE_RULES:
            line = analysis.program.line(diagnostic.span)
            diagnostics.append(LaunchDiagnostic(Severity(level), diagnostic.code, diagnostic.message, line))
    return tuple(diagnostics)


def _level(diagnostic: Diagnostic, levels: Mapping[str, str]) -> str:
    """A severity, or `off`."""
    if diagnostic.code in levels:
        return levels[diagnostic.code]
    return Severity.WARNING if diagnostic.code == _COVERAGE_RULE else diagnostic.severity


def _as_host_launch(analysis: Analysis, kernel: Kernel, launch: PreparedLaunch, generics: tuple[Value, ...]) -> Launch:
    """It has no place in the source, so what is said of it goes on the kernel's name."""
    description = launch.description
    site = kernel.item.site(nodes.field(kernel.item.node, "name"))
    config = LaunchConfig(
        _as_terms(description.grid),
        _as_terms(description.block),
        terms.const(description.shared_bytes),
        site,
        divisions=(None, None, None),
    )
    parameters = analysis.traces[kernel.key].parameters
    arguments = tuple(Argument(site, _host_value(parameter, launch, site)) for parameter in parameters)
    return Launch(kernel.key, site, LaunchStyle.METHOD, config, arguments, LaunchResult(terms.TRUE), generics=generics)


def _as_terms(extents: Dim3) -> tuple[Term, Term, Term]:
    x, y, z = extents
    return terms.const(x), terms.const(y), terms.const(z)


def _host_value(parameter: Value, launch: PreparedLaunch, site: Site) -> Value:
    """What a host would pass for one of the kernel's parameters."""
    if isinstance(parameter, Term) and parameter.op in terms.SYMBOLS and parameter.args[0] in launch.values:
        return terms.const(int(launch.values[parameter.args[0]].flat[0]))
    if isinstance(parameter, Record):
        fields = {name: _host_value(field, launch, site) for name, field in parameter.fields.items()}
        return replace(parameter, fields=fields)
    if isinstance(parameter, Pointer) and parameter.buffer.name in launch.values:
        return _host_buffer(parameter, launch, site)
    return terms.opaque("argument")


def _host_buffer(parameter: Pointer, launch: PreparedLaunch, site: Site) -> Value:
    name = parameter.buffer.name
    length = terms.const(launch.values[name].size)
    buffer = Pointer(replace(parameter.buffer, kind=BufferKind.DEVICE, length=length, site=site), length=length)
    if width := launch.description.row_widths.get(name):
        return Record({"buffer": buffer, "width": terms.const(width)}, Meaning.ROW_WIDTH)
    return buffer
