"""What there is to show of a kernel's estimated time: its lens, its hot lines, and the accesses of a line."""

from collections import defaultdict

from oxide_analyzers.cost.counters import AccessPattern
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.syntax import nodes
from oxide_analyzers.text import Source, Span
from oxide_lsp.compile.result import Line
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.estimating.launch_cost import LaunchCost, LineCost
from oxide_lsp.render import cost_notes

LEAST_HOT_SHARE = 0.1


def telling_cost(snapshot: Snapshot, kernel: Kernel) -> LaunchCost | None:
    """That of its slowest instance, in exactly this text."""
    costs = snapshot.costs.get(kernel.key)
    return costs.slowest.telling if costs and costs.slowest else None


def summary(snapshot: Snapshot, kernel: Kernel) -> str | None:
    """The title of its lens. None until it is first estimated."""
    if not snapshot.project.settings.cost.enable:
        return None
    is_current = kernel.key in snapshot.costs
    costs = snapshot.costs.get(kernel.key) or snapshot.earlier_costs.get(kernel.key)
    if costs is None:
        return None
    if costs.slowest is None:
        return "no estimate"
    title = cost_notes.lens_title(costs.slowest.as_launched, costs.microseconds_before)
    if len(costs.instances) > 1:
        title += f", the slowest of {len(costs.instances)}"
    return title if is_current else f"out of date: {title}"


def lens_place(kernel: Kernel) -> Span:
    """The start of its body, which has room for a line of lenses. Or its name, if the body is not written there."""
    if kernel.item.source.path != kernel.name_span.path:
        return kernel.name_span
    body = nodes.field(kernel.item.node, "body")
    first = next((child for child in body.named_children if child.start_point.row > body.start_point.row), None)
    if first is None:
        return kernel.name_span
    return Span(kernel.name_span.path, first.start_byte, first.start_byte)


def heat(snapshot: Snapshot, path: str) -> dict[int, float]:
    """The lines of a file that take a good share of a kernel's time. A helper's line has its greatest share."""
    shares: dict[int, float] = {}
    for costs in snapshot.costs.values():
        for line_cost in costs.slowest.telling.lines if costs.slowest else ():
            file, line = line_cost.line
            if file == path and line_cost.share >= LEAST_HOT_SHARE:
                shares[line] = max(line_cost.share, shares.get(line, 0))
    return dict(sorted(shares.items()))


def line_cost(cost: LaunchCost, line: Line) -> LineCost | None:
    return next((candidate for candidate in cost.lines if candidate.line == line), None)


def accesses_at(cost_of_line: LineCost, source: Source, offset: int) -> list[list[AccessPattern]]:
    """Those of a line, grouped by buffer and direction, the costliest first. On a buffer's name, only its own."""
    groups = defaultdict(list)
    for pattern in cost_of_line.accesses:
        if pattern.space in (StateSpace.GLOBAL, StateSpace.SHARED) and pattern.requests:
            groups[pattern.region, pattern.writes].append(pattern)
    word = _word_at(source, offset)
    named = [patterns for (region, _), patterns in groups.items() if region == word]
    return sorted(named or groups.values(), key=lambda patterns: -sum(pattern.transactions for pattern in patterns))


def _word_at(source: Source, offset: int) -> str:
    code = source.code_on(source.line_of(offset))
    words = nodes.WORD.finditer(source.data, code.start, code.end)
    return next((word[0].decode() for word in words if word.start() <= offset <= word.end()), "")
