"""What there is to tell of a kernel besides its mistakes."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from oxide_analyzers.diagnostics import Fix
from oxide_analyzers.flow import geometry, interpreter, scenarios, terms
from oxide_analyzers.flow.trace import Style
from oxide_analyzers.flow.values import ThreadIndex
from oxide_analyzers.flow.variation import Spread, spread
from oxide_analyzers.model.dialect import Generation, Meaning
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.rules.wording import count, shape
from oxide_analyzers.text import Span
from oxide_lsp.compile import nvidia
from oxide_lsp.compile.result import Entry
from oxide_lsp.engine import figures
from oxide_lsp.engine.snapshot import Snapshot

_SPREADS = {
    Spread.GRID: "is the same for all threads",
    Spread.BLOCK: "is the same within a block, and may differ between blocks",
    Spread.WARP: "is the same for each 32 threads along x, and may differ between them",
    Spread.THREAD: "may differ from thread to thread",
}


def launches(snapshot: Snapshot, kernel: Kernel) -> list[Span]:
    """Where a kernel is launched, by any of the crates that its file is part of."""
    analysis = snapshot.analysis
    spans: set[Span] = set()
    for namesake in (
        other for other in analysis.kernels if (other.name, other.name_span) == (kernel.name, kernel.name_span)
    ):
        spans.update(span for launch, span in analysis.launch_spans(namesake) if launch.style is not Style.PREPARE)
    return sorted(spans)


def launches_title(snapshot: Snapshot, kernel: Kernel) -> str:
    """We cannot know that there are none: a launch may be in a form that we do not follow, or in another project."""
    if kernel.key in snapshot.analysis.all_launches.pending:
        return "finding launches…"
    number = len(launches(snapshot, kernel))
    return count(number, "launch", "launches") if number else "launches not found"


def heading(kernel: Kernel) -> Span:
    """Its `#[kernel]`, or its name where a macro wrote that."""
    span = kernel.item.span(kernel.attributes[Meaning.KERNEL].node)
    return span if kernel.item.source.path == span.path else kernel.name_span


def summary(snapshot: Snapshot, kernel: Kernel) -> str | None:
    """Its resources on one line: those of its most demanding instance, at its first block."""
    is_current = snapshot.compilation is not None or bool(snapshot.entries(kernel))
    entries = snapshot.entries(kernel) if is_current else snapshot.earlier.get(kernel.key, [])
    if not entries:
        return "no PTX" if is_current else None
    entry = max(entries, key=_demand)
    facts = figures.facts(entry, figures.shapes(snapshot.analysis, kernel)[:1]) if entry.resources else entry.arch
    named = f" of {entry.signature.entry}, the worst of {len(entries)}" if len(entries) > 1 else ""
    return f"{'' if is_current else 'out of date: '}{facts} · {entry.maker}{named}"


def _demand(entry: Entry) -> tuple[int, ...]:
    used = entry.resources
    return (used.spill_store_bytes, used.stack_bytes, used.registers, used.shared_bytes) if used else ()


@cache
def has_sass() -> bool:
    return nvidia.program("nvdisasm") is not None


def geometries(snapshot: Snapshot, path: str) -> Iterator[tuple[Span, str]]:
    """What each configuration in a file works out to, where all that reach it agree."""
    found: dict[Span, set[str]] = defaultdict(set)
    for launch in (launch for some in snapshot.analysis.launches.values() for launch in some):
        span = snapshot.analysis.program.span(launch.config.site)
        if span.path != path:
            continue
        grid, block = ([term.value for term in extents] for extents in (launch.config.grid, launch.config.block))
        sizes = [size for size in grid + block if size is not None]
        total = "" if None in grid + block else f" = {math.prod(sizes)} threads"
        is_known = any(extents[0] is not None for extents in (grid, block))
        label = f"grid {shape(grid)}, block {shape(block)}{total}" if is_known else ""
        found[span].add(label)
    for span, labels in found.items():
        if len(labels) == 1 and (label := labels.pop()):
            yield span, label


def variation(snapshot: Snapshot, kernel: Kernel, path: str, offset: int) -> str | None:
    """How the value of the name at a place differs between threads; None where that is unknown."""
    program, trace = snapshot.analysis.program, snapshot.analysis.traces[kernel.key]
    # A helper may be called with different values, so only the kernel's own names are described.
    if trace.failure or kernel.item.source.path != path or not kernel.item.span(kernel.item.node).holds(path, offset):
        return None
    at = offset - kernel.item.declaration.start
    for site, value in interpreter.observe(program, kernel, trace).items():
        term = value.value if isinstance(value, ThreadIndex) else value
        if site.anchor == kernel.key and site.start <= at <= site.end and isinstance(term, terms.Term):
            name, how = program.text(site), spread(term)
            if name.isidentifier() and (term.value is not None or how in _SPREADS):
                constant = str(bool(term.value)).lower() if term.is_boolean else term.value
                return f"`{name}` {_SPREADS[how] if term.value is None else f'is {constant} for all threads'}."
    return None


def contract(snapshot: Snapshot, kernel: Kernel) -> Fix | None:
    """The `#[launch_contract]` that a kernel's indexing implies. It changes the kernel's launch methods."""
    analysis, item = snapshot.analysis, kernel.item
    trace = analysis.traces[kernel.key]
    is_latest = analysis.generations[kernel.crate][0] is Generation.LATEST
    is_latest &= item.source.path == kernel.name_span.path  # what a macro wrote cannot be edited
    if trace.failure or trace.opaque or not (kernel.typed and is_latest) or Meaning.CONTRACT in kernel.attributes:
        return None
    bench = scenarios.Bench(trace)
    domain = max([0, *bench.thread_axes, *bench.block_axes]) + 1
    known = scenarios.scenarios_of(trace, analysis.launches.get(kernel.key, []), assume=True)
    blocks = {bench.typical_block(geometry.with_assumed_block(trace, scenario)) for scenario in known}
    shared = {scenario.launch.config.shared.value for scenario in known if scenario.launch} or {0}
    if len(blocks) != 1 or len(shared) != 1 or None in shared:
        return None
    block, size = blocks.pop(), shared.pop()
    clauses = f"domain = {domain}, block = {block}" + (f", dynamic_shared = {size}" if size else "")
    start = item.node.start_byte
    edit = (
        Span(item.source.path, start, start),
        item.source.own_line(start, f"#[cuda_device::launch_contract({clauses})]"),
    )
    return Fix(f"Add a launch contract ({clauses})", (edit,)) if math.prod(block[domain:]) == 1 else None
