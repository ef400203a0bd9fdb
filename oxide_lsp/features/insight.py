"""What there is to tell of a kernel besides its mistakes."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from oxide_analyzers.diagnostics import Fix
from oxide_analyzers.flow import geometry, interpreter, scenarios, terms
from oxide_analyzers.flow.guesses import GeometryGuesser
from oxide_analyzers.flow.trace import Launch, LaunchStyle
from oxide_analyzers.flow.uniformity import Uniformity, uniformity_of
from oxide_analyzers.flow.values import ThreadIndex
from oxide_analyzers.model.dialect import Generation, Meaning
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.ptx import architecture
from oxide_analyzers.rules.wording import count, shape
from oxide_analyzers.text import Span
from oxide_lsp.compile import nvidia, policy
from oxide_lsp.compile.embedded import units
from oxide_lsp.compile.result import Entry
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.render import figures

_SPREADS = {
    Uniformity.GRID: "is the same for all threads",
    Uniformity.BLOCK: "is the same within a block, and may differ between blocks",
    Uniformity.WARP: "is the same for each 32 threads along x, and may differ between them",
    Uniformity.THREAD: "may differ from thread to thread",
}


def launches(snapshot: Snapshot, kernel: Kernel, entry_name: str | None = None) -> list[Span]:
    """Where a kernel, or one instance of it, is launched, by any of the crates that its file is part of.

    Where only `prepare_*` calls are found, those stand for the launches that they are made for.
    """
    analysis = snapshot.analysis
    spans: set[Span] = set()
    preparations: set[Span] = set()
    for copy in analysis.kernels:
        if (copy.name, copy.name_span) != (kernel.name, kernel.name_span):
            continue
        of_instance = _launches_of_instance(snapshot, copy, entry_name) if entry_name else None
        for launch, span in analysis.launch_spans(copy):
            if of_instance is not None and launch not in of_instance:
                continue
            if launch.style is LaunchStyle.PREPARE:
                preparations.add(span)
            else:
                spans.add(span)
    return sorted(spans or preparations)


def _launches_of_instance(snapshot: Snapshot, kernel: Kernel, entry_name: str) -> list[Launch] | None:
    """None for a kernel whose launches do not tell its entries apart."""
    if not policy.takes_instances(snapshot.project, kernel) or kernel.instantiations:
        return None
    entry_names = units.entry_names(kernel, snapshot.analysis.launches.get(kernel.key, []))
    return [launch for launch, name in entry_names.items() if name == entry_name]


def launches_title(snapshot: Snapshot, kernel: Kernel) -> str:
    """It never says that there are none: a launch may be in a form that we do not follow, or in another project."""
    if kernel.key in snapshot.analysis.all_launches.pending:
        return "finding launches…"
    number = len(launches(snapshot, kernel))
    return count(number, "launch", "launches") if number else "launches not found"


def heading(kernel: Kernel) -> Span:
    """Its `#[kernel]`, or its name where a macro wrote that."""
    span = kernel.item.span(kernel.attributes[Meaning.KERNEL].node)
    return span if kernel.item.source.path == span.path else kernel.name_span


def summary(snapshot: Snapshot, kernel: Kernel) -> str | None:
    """A kernel's resources on one line: those of its worst instance. None until it is first compiled."""
    entries = snapshot.entries(kernel)
    is_current = snapshot.compilation is not None or bool(entries)
    if not is_current:
        entries = snapshot.earlier.get(kernel.key, [])
    if not entries:
        return "no PTX" if is_current else None

    worst = max(entries, key=lambda entry: _demand(snapshot, kernel, entry))
    line = f"{_figures(snapshot, kernel, worst)} · {worst.maker}"
    if len(entries) > 1:
        line += f" of {worst.signature.entry}, the worst of {len(entries)}"
    if worst.is_preview and snapshot.compilation is not None and kernel.key in snapshot.compilation.failures:
        line += " · another instance has no PTX"
    return line if is_current else f"out of date: {line}"


def instance_summary(snapshot: Snapshot, kernel: Kernel, entry: Entry) -> str:
    """The resources of one of `snapshot.latest_entries` on one line."""
    line = _figures(snapshot, kernel, entry)
    return line if snapshot.compilation is not None else f"out of date: {line}"


def _figures(snapshot: Snapshot, kernel: Kernel, entry: Entry) -> str:
    if entry.resources is None:
        return entry.arch
    return figures.facts(entry, block_sizes(snapshot, kernel, entry)[:1], is_brief=True)


def block_sizes(snapshot: Snapshot, kernel: Kernel, entry: Entry) -> list[figures.BlockSize]:
    """The blocks to work an entry's occupancy out for. The instances of a kernel often have different ones."""
    entrys_launches = _launches_of_instance(snapshot, kernel, entry.signature.entry)
    if entrys_launches is None:
        entrys_launches = snapshot.analysis.launches.get(kernel.key, [])
    return figures.block_sizes(entrys_launches, snapshot.analysis.traces[kernel.key].contract)


def _demand(snapshot: Snapshot, kernel: Kernel, entry: Entry) -> tuple[float, ...]:
    """Greater is worse: spills count most, then local memory, then low occupancy."""
    used = entry.resources
    if used is None:
        return ()
    block = block_sizes(snapshot, kernel, entry)[0]
    shared_bytes = used.shared_bytes + (block.dynamic_bytes or 0)
    occupancy = architecture.occupancy(entry.arch, block.threads, used.registers, shared_bytes)
    unused_warps = 1 - occupancy.fraction if occupancy else 0
    return used.spill_store_bytes, used.stack_bytes, unused_warps, used.registers, shared_bytes


@cache
def has_sass() -> bool:
    return nvidia.program("nvdisasm") is not None


def geometries(snapshot: Snapshot, path: str) -> Iterator[tuple[Span, str]]:
    """What each launch configuration in a file works out to, where all launches that use it agree."""
    labels_at: dict[Span, set[str | None]] = defaultdict(set)
    for launches_of_kernel in snapshot.analysis.launches.values():
        for launch in launches_of_kernel:
            span = snapshot.analysis.program.span(launch.config.site)
            if span.path == path:
                labels_at[span].add(_geometry_label(launch))
    for span, labels in labels_at.items():
        if len(labels) == 1 and (label := labels.pop()):
            yield span, label


def _geometry_label(launch: Launch) -> str | None:
    """None if too little of it is constant."""
    grid = [term.value for term in launch.config.grid]
    block = [term.value for term in launch.config.block]
    if grid[0] is None and block[0] is None:
        return None
    label = f"grid {shape(grid)}, block {shape(block)}"
    known_extents = [extent for extent in grid + block if extent is not None]
    if len(known_extents) == len(grid + block):
        label += f" = {math.prod(known_extents)} threads"
    return label


def variation(snapshot: Snapshot, kernel: Kernel, path: str, offset: int) -> str | None:
    """How the value of the name at an offset differs between threads; None where that is unknown."""
    program = snapshot.analysis.program
    trace = snapshot.analysis.traces[kernel.key]
    # A helper may be called with different values, so only the kernel's own names are described.
    is_in_kernel = kernel.item.source.path == path and kernel.item.span(kernel.item.node).holds(path, offset)
    if trace.failure or not is_in_kernel:
        return None
    offset_in_kernel = offset - kernel.item.declaration.start
    for site, value in interpreter.observe(program, kernel, trace).items():
        if site.anchor != kernel.key or not site.start <= offset_in_kernel <= site.end:
            continue
        name = program.text(site)
        term = value.value if isinstance(value, ThreadIndex) else value
        if name.isidentifier() and isinstance(term, terms.Term) and (how := _how_it_varies(term)):
            return f"`{name}` {how}."
    return None


def _how_it_varies(term: terms.Term) -> str | None:
    if term.value is None:
        return _SPREADS.get(uniformity_of(term))
    constant = str(bool(term.value)).lower() if term.is_boolean else term.value
    return f"is {constant} for all threads"


def contract(snapshot: Snapshot, kernel: Kernel) -> Fix | None:
    """The edit that adds the `#[launch_contract]` which a kernel's indexing and launches imply."""
    if not _can_take_contract(snapshot, kernel):
        return None
    trace = snapshot.analysis.traces[kernel.key]
    guesser = GeometryGuesser(trace)
    domain = max([0, *guesser.thread_axes, *guesser.block_axes]) + 1
    known = scenarios.scenarios_of(trace, snapshot.analysis.launches.get(kernel.key, []), assume=True)
    blocks = {guesser.typical_block(geometry.with_assumed_block(trace, scenario)) for scenario in known}
    shared_sizes = {scenario.launch.config.shared.value for scenario in known if scenario.launch} or {0}
    if len(blocks) != 1 or len(shared_sizes) != 1 or None in shared_sizes:
        return None
    block = blocks.pop()
    if math.prod(block[domain:]) != 1:  # it has threads along an axis that the kernel does not read
        return None

    clauses = f"domain = {domain}, block = {block}"
    if shared_bytes := shared_sizes.pop():
        clauses += f", dynamic_shared = {shared_bytes}"
    source, start = kernel.item.source, kernel.item.node.start_byte
    attribute = source.own_line(start, f"#[cuda_device::launch_contract({clauses})]")
    return Fix(f"Add a launch contract ({clauses})", ((Span(source.path, start, start), attribute),))


def _can_take_contract(snapshot: Snapshot, kernel: Kernel) -> bool:
    trace = snapshot.analysis.traces[kernel.key]
    is_understood = not trace.failure and not trace.has_unknown_effects
    has_contracts = kernel.typed and snapshot.analysis.generations[kernel.crate][0] is Generation.LATEST
    is_editable = kernel.item.source.path == kernel.name_span.path  # what a macro wrote is not
    return is_understood and has_contracts and is_editable and Meaning.CONTRACT not in kernel.attributes
