"""What a hover says, in Markdown."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.ptx import listing
from oxide_analyzers.text import Span
from oxide_lsp.compile.result import Entry, Line
from oxide_lsp.engine import insight
from oxide_lsp.engine.snapshot import Snapshot

_MAX_LINES = 400
_MAX_KERNELS = 3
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
        return Hover("\n\n".join(_kernel(snapshot, named[0])), named[1])
    line = (path, snapshot.project.program.sources[path].line_of(offset))
    kernels = list(snapshot.analysis.kernels_running(path, offset))[:_MAX_KERNELS]
    parts = [part for kernel in kernels for part in _line(snapshot, kernel, line)]
    varies = insight.variation(snapshot, kernels[0], path, offset) if kernels else None
    return Hover("\n\n".join(filter(None, [varies, *parts]))) if varies or parts else None


def facts(entry: Entry) -> str:
    used = entry.resources
    if used is None:
        return f"{entry.arch} · registers, shared memory and spills are unknown: {entry.remark or 'ptxas is running'}"
    spills = f"{used.spill_store_bytes} bytes stored, {used.spill_load_bytes} loaded"
    parts = [entry.arch, f"{used.registers} registers", f"{used.shared_bytes} bytes shared memory"]
    parts += [f"{used.stack_bytes} bytes local memory"] * bool(used.stack_bytes)
    return " · ".join([*parts, f"spills: {spills}" if used.spill_store_bytes else "no spills"])


def document(entries: Sequence[Entry], *remarks: str) -> str:
    """One PTX module with these entries, under comments that say where it comes from."""
    lines = [entries[0].compiler, *(f"{entry.signature.entry}: {facts(entry)}" for entry in entries), *remarks]
    comments = "".join(f"// {line.replace(' ·', ',')}\n" for line in lines)
    return comments + listing.joined([entry.ptx for entry in entries])


def _code(lines: Sequence[str]) -> str:
    rest = [f"// ... {len(lines) - _MAX_LINES} more lines: the PTX lens opens them all"] * (len(lines) > _MAX_LINES)
    return "\n".join(["```ptx", *lines[:_MAX_LINES], *rest, "```"])


def _kernel(snapshot: Snapshot, kernel: Kernel) -> Iterator[str]:
    compilation = snapshot.compilation
    entries = (compilation.entries if compilation else snapshot.earlier).get(kernel.key, [])
    if compilation is None:
        yield STALE if entries else f"`{kernel.name}` is being compiled."
    elif kernel.key in compilation.failures:
        yield f"`{kernel.name}` has no PTX: {plain(compilation.failures[kernel.key])}."
    for entry in entries:
        yield f"`{entry.signature.entry}` · {plain(facts(entry))}"
        yield plain(entry.compiler)
        yield _code(entry.ptx.splitlines())


def _line(snapshot: Snapshot, kernel: Kernel, line: Line) -> Iterator[str]:
    """Lines move with every edit, so an earlier text's PTX is never shown for one."""
    if snapshot.compilation is None:
        return
    for entry in snapshot.compilation.entries.get(kernel.key, [])[:1]:
        pairs = zip(entry.ptx.splitlines(), entry.origins, strict=True)
        if own := [text.strip() for text, origin in pairs if line in origin]:
            yield f"PTX of this line in `{entry.signature.entry}` · {entry.arch} · {plain(entry.compiler)}"
            yield _code(own)
