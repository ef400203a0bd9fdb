"""What a hover says, in Markdown."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.ptx import glossary
from oxide_analyzers.rules import pin_known_bug
from oxide_analyzers.text import Span
from oxide_lsp.compile.embedded import units
from oxide_lsp.compile.result import Entry, Line
from oxide_lsp.engine import feature_summary, figures, insight, known_bugs, proofs
from oxide_lsp.engine.snapshot import Snapshot

_MAX_LINES = 400
_MAX_KERNELS = 3
_MAX_ENTRIES = 4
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
    return bool(analysis.kernel_named_at(path, offset) or any(analysis.kernels_running(path, offset)))


def hover(snapshot: Snapshot, path: str, offset: int) -> Hover | None:
    if named := snapshot.analysis.kernel_named_at(path, offset):
        kernel, span = named
        return Hover("\n\n".join(_kernel(snapshot, kernel, _entries_launched_at(snapshot, kernel, span))), span)
    line = (path, snapshot.project.program.sources[path].line_of(offset))
    kernels = list(snapshot.analysis.kernels_running(path, offset))[:_MAX_KERNELS]
    # A closure is device code only by being passed to a generic kernel.
    generic = (kernel for kernel in snapshot.analysis.kernels if kernel.is_generic)
    if not kernels and (parts := [part for kernel in generic for part in _line(snapshot, kernel, line)]):
        return Hover("\n\n".join(parts))
    parts = [part for kernel in kernels for part in _line(snapshot, kernel, line)]
    varies = insight.variation(snapshot, kernels[0], path, offset) if kernels else None
    return Hover("\n\n".join(filter(None, [varies, *parts]))) if varies or parts else None


def _code(lines: Sequence[str]) -> str:
    rest = [f"// ... {len(lines) - _MAX_LINES} more lines: the PTX lens opens them all"] * (len(lines) > _MAX_LINES)
    return "\n".join(["```ptx", *lines[:_MAX_LINES], *rest, "```"])


def _entries_launched_at(snapshot: Snapshot, kernel: Kernel, span: Span) -> set[str]:
    names = units.entry_names(kernel, snapshot.analysis.launches.get(kernel.key, []))
    return {name for launch, name in names.items() if snapshot.analysis.program.span(launch.site) == span}


def _kernel(snapshot: Snapshot, kernel: Kernel, leading: set[str]) -> Iterator[str]:
    """`leading` are the entries to show first."""
    built = snapshot.built
    preview = snapshot.compilation
    shapes = figures.shapes(snapshot.analysis, kernel)

    def is_later(entry: Entry) -> bool:
        return entry.signature.entry not in leading

    def shown(entries: Sequence[Entry]) -> Iterator[str]:
        for entry in sorted(entries, key=is_later)[:_MAX_ENTRIES]:
            yield f"`{entry.signature.entry}` · {plain(figures.facts(entry, shapes))}"
            yield plain(entry.compiler)
            yield _code(entry.ptx.splitlines())
        if len(entries) > _MAX_ENTRIES:
            yield f"The PTX lens shows its {len(entries)} instances."

    proved = snapshot.proofs[kernel.key][0] if kernel.key in snapshot.proofs else []
    for proof in sorted(proved, key=lambda proof: is_later(proof.entry))[:_MAX_ENTRIES]:
        yield f"`{proof.entry.signature.entry}`, by the preview's PTX: **{proof.status}**"
        yield "\n".join(f"- {plain(line)}" for line in proofs.summary(proof))
    if snapshot.project.settings.rules.get(pin_known_bug.NAME) != "off":
        for bug, _ in snapshot.analysis.known_bugs.get(kernel.key, ()):
            yield f"**Known bug:** {plain(known_bugs.message(kernel, bug))}."
    if snapshot.project.features.is_automatic:
        yield f"With {plain(feature_summary.title(snapshot.project.features))}, which oxide-lsp chose."
    if built is not None:
        yield from shown(built.entries.get(kernel.key, []))
        yield from (
            f"{plain(reason[0].upper() + reason[1:])}." for reason in filter(None, [built.failures.get(kernel.key)])
        )
    entries = (preview.entries if preview else snapshot.earlier).get(kernel.key, [])
    if preview is None:
        yield STALE if entries else f"`{kernel.name}` is being compiled."
    elif kernel.key in preview.failures:
        lacks = (
            "has an instance with no PTX"
            if entries
            else "has no preview"
            if built and kernel.key in built.entries
            else "has no PTX"
        )
        yield f"`{kernel.name}` {lacks}: {plain(preview.failures[kernel.key])}."
    yield from shown(entries)


def _line(snapshot: Snapshot, kernel: Kernel, line: Line) -> Iterator[str]:
    """Lines move with every edit, so an earlier text's PTX is never shown for one."""
    for entry in snapshot.entries(kernel, with_lines=True):
        pairs = zip(entry.ptx.splitlines(), entry.origins, strict=True)
        if own := [text.strip() for text, origin in pairs if line in origin]:
            yield f"PTX of this line in `{entry.signature.entry}` · {entry.arch} · {plain(entry.compiler)}"
            yield _code(own)
            return


def in_ptx(text: str, column: int) -> Hover | None:
    """For a line of any PTX file."""
    found = glossary.explain(text, column)
    return (
        Hover(
            "\n\n".join([f"`{found[0][0]}`: {found[0][1]}", "\n".join(f"- `{w}`: {m}" for w, m in found[1:])]).strip()
        )
        if found
        else None
    )
