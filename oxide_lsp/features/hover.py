"""What a hover says, in Markdown."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.ptx import glossary
from oxide_analyzers.rules import pin_known_bug
from oxide_analyzers.text import Span
from oxide_lsp.compile.embedded import units
from oxide_lsp.compile.result import Entry, Line
from oxide_lsp.engine import known_bugs
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.features import fragment_hover, insight, speed
from oxide_lsp.render import cost_notes, feature_summary, figures, proofs, warp_picture

_MAX_LINES = 400
_MAX_KERNELS = 3
_MAX_ENTRIES = 4
_MAX_WARPS = 3
_MARKUP = re.compile(r"`[^`\n]+`|([\\`*\[\]<>&~|#]|(?<![^\W_])_|_(?![^\W_]))")
STALE = "**Out of date:** the source has changed since this PTX was made, and is being compiled again."


@dataclass(frozen=True, slots=True)
class Hover:
    markdown: str
    span: Span | None = None


def plain(text: str) -> str:
    """A message as Markdown. Its `code` stays code, and nothing else is markup."""
    return _MARKUP.sub(lambda match: f"\\{match[1]}" if match[1] else match[0], " ".join(text.split()))


def is_about_ptx(snapshot: Snapshot, path: str, offset: int) -> bool:
    analysis = snapshot.analysis
    if _kernels_placed_at(snapshot, path, offset) or analysis.kernel_named_at(path, offset):
        return True
    return any(analysis.kernels_running(path, offset))


def hover(snapshot: Snapshot, path: str, offset: int) -> Hover | None:
    if placed := _kernels_placed_at(snapshot, path, offset):
        return Hover("\n\n".join(_kernels(snapshot, placed)), snapshot.place_in(path, placed[0]))
    if named := snapshot.analysis.kernel_named_at(path, offset):
        kernel, span = named
        return Hover("\n\n".join(_kernel(snapshot, kernel, _entries_launched_at(snapshot, kernel, span))), span)
    for note in snapshot.analysis.unread_kernels:
        if note.span.holds(path, offset):
            return Hover(f"{plain(note.message)}.", note.span)
    line = (path, snapshot.project.program.sources[path].line_of(offset))
    parts = _code_at(snapshot, line, offset)
    missing = snapshot.missing_kernels(path)
    if missing is not None and line[1] == 0 and snapshot.compilation is not None:
        parts.append(_sentence(missing.message))
    return Hover("\n\n".join(parts)) if parts else None


def _sentence(message: str) -> str:
    return f"{plain(message[0].upper() + message[1:])}."


def _kernels_placed_at(snapshot: Snapshot, path: str, offset: int) -> list[Kernel]:
    """One macro call, or one `#include`, may stand for several."""
    return [kernel for kernel in snapshot.kernels_in(path) if snapshot.place_in(path, kernel).holds(path, offset)]


def _kernels(snapshot: Snapshot, kernels: Sequence[Kernel]) -> Iterator[str]:
    if len(kernels) > 1:
        names = ", ".join(f"`{snapshot.title(kernel)}`" for kernel in kernels)
        yield f"{len(kernels)} kernels come from here: {names}."
    for kernel in kernels[:_MAX_KERNELS]:
        yield from _kernel(snapshot, kernel, leading=set())


def _code_at(snapshot: Snapshot, line: Line, offset: int) -> list[str]:
    """The PTX of a line, and how the name at the offset varies between threads."""
    path = line[0]
    kernels = list(snapshot.analysis.kernels_running(path, offset))[:_MAX_KERNELS]
    parts = []
    if kernels and (variation := insight.variation(snapshot, kernels[0], path, offset)):
        parts.append(variation)
    # Only the line tables show which kernels run a closure or a C++ helper.
    outlines = snapshot.project.outlines
    possible = kernels or [
        kernel for kernel in snapshot.analysis.kernels if kernel.is_generic or kernel.key in outlines
    ]
    parts += fragment_hover.drawings(snapshot, possible, line, offset)
    blocks = filter(None, ("\n\n".join(_line(snapshot, kernel, line)) for kernel in possible))
    costs = filter(None, ("\n\n".join(_line_cost(snapshot, kernel, line, offset)) for kernel in possible))
    return [*parts, *islice(costs, 1), *islice(blocks, _MAX_KERNELS)]


def _line_cost(snapshot: Snapshot, kernel: Kernel, line: Line, offset: int) -> Iterator[str]:
    """A warp at each access of a line, and the line's share of the time."""
    cost = speed.telling_cost(snapshot, kernel)
    of_line = speed.line_cost(cost, line) if cost else None
    if cost is None or of_line is None:
        return
    accesses = speed.accesses_at(of_line, snapshot.project.program.sources[line[0]], offset)
    for alike in accesses[:_MAX_WARPS]:
        yield plain(cost_notes.access_summary(alike))
        busiest = max(alike, key=lambda pattern: pattern.transactions)
        yield "\n".join(["```text", *warp_picture.draw(busiest), "```"])
    if accesses or of_line.share >= speed.LEAST_HOT_SHARE:
        yield plain(cost_notes.line_share(cost, of_line))


def _code(lines: Sequence[str]) -> str:
    shown = list(lines[:_MAX_LINES])
    if len(lines) > _MAX_LINES:
        shown.append(f"// ... {len(lines) - _MAX_LINES} more lines: the PTX lens opens them all")
    text = "\n".join(shown)
    longest_run = max(map(len, re.findall(r"`+", text)), default=0)  # inline assembly may hold any text
    fence = "`" * max(3, longest_run + 1)
    return f"{fence}ptx\n{text}\n{fence}"


def _entries_launched_at(snapshot: Snapshot, kernel: Kernel, span: Span) -> set[str]:
    names = units.entry_names(kernel, snapshot.analysis.launches.get(kernel.key, []))
    return {name for launch, name in names.items() if snapshot.analysis.program.span(launch.site) == span}


def _kernel(snapshot: Snapshot, kernel: Kernel, leading: set[str]) -> Iterator[str]:
    """The verdicts, the PTX of the project's own build, and that of the preview. `leading` are the first entries."""
    yield from _verdicts(snapshot, kernel, leading)
    yield from _estimates(snapshot, kernel)
    if snapshot.project.settings.rules.get(pin_known_bug.NAME) != "off":
        for bug, _ in snapshot.analysis.known_bugs.get(kernel.key, ()):
            yield f"**Known bug:** {plain(known_bugs.message(kernel, bug))}."
    if snapshot.built is not None:
        yield from _entries(snapshot, kernel, snapshot.built.entries.get(kernel.key, []), leading)
        if reason := snapshot.built.failures.get(kernel.key):
            yield _sentence(reason)
    if status := _preview_status(snapshot, kernel):
        yield status
    yield from _entries(snapshot, kernel, snapshot.latest_entries(kernel), leading)


def _verdicts(snapshot: Snapshot, kernel: Kernel, leading: set[str]) -> Iterator[str]:
    proved = snapshot.proofs[kernel.key].instances if kernel.key in snapshot.proofs else []
    for proof in sorted(proved, key=lambda proof: proof.entry.signature.entry not in leading)[:_MAX_ENTRIES]:
        yield f"`{proof.entry.signature.entry}`, by the preview's PTX: **{proof.status}**"
        yield "\n".join(f"- {plain(line)}" for line in proofs.summary(proof))


def _estimates(snapshot: Snapshot, kernel: Kernel) -> Iterator[str]:
    costs = snapshot.costs.get(kernel.key)
    if costs is None:
        return
    for instance in costs.instances:
        cost = instance.as_launched
        headline = plain(cost_notes.headline(cost))
        yield f"`{cost.description.title}`: **{headline}.** {plain(cost_notes.basis(cost))}"
        if instance.telling.is_size_assumed and not cost.is_size_assumed:
            yield plain(cost_notes.at_full_size(instance.telling))
    if costs.failure:
        yield _sentence(costs.failure)


def _preview_status(snapshot: Snapshot, kernel: Kernel) -> str | None:
    """None if the preview has all its PTX, for exactly this text."""
    has_entries = bool(snapshot.latest_entries(kernel))
    if snapshot.compilation is None:
        return STALE if has_entries else f"`{kernel.name}` is being compiled."
    reason = snapshot.compilation.failures.get(kernel.key)
    if reason is None:
        return None
    if has_entries:
        lack = "has an instance with no PTX"
    elif snapshot.built is not None and kernel.key in snapshot.built.entries:
        lack = "has no preview"
    else:
        lack = "has no PTX"
    return f"`{kernel.name}` {lack}: {plain(reason)}."


def _entries(snapshot: Snapshot, kernel: Kernel, entries: Sequence[Entry], leading: set[str]) -> Iterator[str]:
    features = snapshot.project.features
    for entry in sorted(entries, key=lambda entry: entry.signature.entry not in leading)[:_MAX_ENTRIES]:
        facts = figures.facts(entry, insight.block_sizes(snapshot, kernel, entry))
        yield f"{_title(snapshot, kernel, entry)} · {plain(facts)}"
        yield plain(
            f"{entry.compiler} · {feature_summary.title(features)}" if features.is_automatic else entry.compiler
        )
        yield _code(entry.ptx.splitlines())
    if len(entries) > _MAX_ENTRIES:
        yield f"The PTX lens shows its {len(entries)} instances."


def _title(snapshot: Snapshot, kernel: Kernel, entry: Entry) -> str:
    """An entry's symbol, after its readable name if that is another."""
    symbol = entry.signature.entry
    full_name = snapshot.full_names(kernel).get(symbol, symbol)
    return f"`{symbol}`" if full_name == symbol else f"`{full_name}` · `{symbol}`"


def _line(snapshot: Snapshot, kernel: Kernel, line: Line) -> Iterator[str]:
    """Lines move with every edit, so an earlier text's PTX is never shown for one."""
    for entry in snapshot.entries(kernel, with_lines=True):
        pairs = zip(entry.ptx.splitlines(), entry.origins, strict=True)
        if instructions := [text.strip() for text, origin in pairs if line in origin]:
            yield f"PTX of this line in {_title(snapshot, kernel, entry)} · {entry.arch} · {plain(entry.compiler)}"
            yield _code(instructions)
            return


def in_ptx(text: str, column: int) -> Hover | None:
    """For a line of any PTX file."""
    explanations = glossary.explain(text, column)
    if not explanations:
        return None
    (word, meaning), *modifiers = explanations
    listed = "\n".join(f"- `{modifier}`: {effect}" for modifier, effect in modifiers)
    return Hover("\n\n".join(filter(None, [f"`{word}`: {meaning}", listed, fragment_hover.in_ptx(text)])))
