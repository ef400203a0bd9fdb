"""What the rules say of a launch that the user is about to make."""

from collections.abc import Mapping
from dataclasses import replace

from oxide_analyzers.analysis import Analysis, judge_launch
from oxide_analyzers.diagnostics import Severity
from oxide_analyzers.flow import terms
from oxide_analyzers.flow.terms import Term
from oxide_analyzers.flow.trace import Argument, Launch, LaunchConfig, LaunchStyle
from oxide_analyzers.flow.values import BufferKind, LaunchResult, Pointer, Record, Value
from oxide_analyzers.model.dialect import Meaning
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.program import Site
from oxide_analyzers.syntax import nodes
from oxide_lsp.launch.prepared import LaunchDiagnostic, PreparedLaunch

# These are about how the host's code is written. A run gets them right by itself.
_ABOUT_THE_HOST = ("launch-arguments", "launch-cooperative", "pin-known-bug")
# A run shows which elements were left, and the user may have meant to try a part.
_SEEN_IN_THE_RESULT = "launch-coverage"


def against(
    analysis: Analysis, kernel: Kernel, prepared: PreparedLaunch, generics: tuple[Value, ...], levels: Mapping[str, str]
) -> tuple[LaunchDiagnostic, ...]:
    about, site = prepared.description, kernel.item.site(nodes.field(kernel.item.node, "name"))
    (gx, gy, gz), (bx, by, bz) = (map(terms.const, extents) for extents in (about.grid, about.block))
    config = LaunchConfig((gx, gy, gz), (bx, by, bz), terms.const(about.shared_bytes), site, divisions=(None,) * 3)
    arguments = tuple(Argument(site, _passed(one, prepared, site)) for one in analysis.traces[kernel.key].parameters)
    launch = Launch(
        kernel.key, site, LaunchStyle.METHOD, config, arguments, LaunchResult(terms.TRUE), generics=generics
    )
    found = []
    for one in judge_launch(analysis, kernel, launch):
        level = levels.get(one.code, Severity.WARNING if one.code == _SEEN_IN_THE_RESULT else one.severity)
        if level in (Severity.ERROR, Severity.WARNING) and one.code not in _ABOUT_THE_HOST:
            found.append(LaunchDiagnostic(str(level), one.code, one.message, analysis.program.line(one.span)))
    return tuple(found)


def _passed(parameter: Value, prepared: PreparedLaunch, site: Site) -> Value:
    """The host's value for a kernel's parameter."""
    if isinstance(parameter, Term) and parameter.op in terms.SYMBOLS and parameter.args[0] in prepared.values:
        return terms.const(int(prepared.values[parameter.args[0]].flat[0]))
    if isinstance(parameter, Record):
        return replace(parameter, fields={n: _passed(one, prepared, site) for n, one in parameter.fields.items()})
    if isinstance(parameter, Pointer) and (name := parameter.buffer.name) in prepared.values:
        length, width = terms.const(prepared.values[name].size), prepared.description.widths.get(name)
        passed = Pointer(replace(parameter.buffer, kind=BufferKind.DEVICE, length=length, site=site), length=length)
        return Record({"buffer": passed, "width": terms.const(width)}, Meaning.ROW_WIDTH) if width else passed
    return terms.opaque("argument")
