"""Apply quick fixes to files on disk."""

import codecs
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from oxide_analyzers.text import Source, Span
from oxide_lsp.errors import ToolError
from oxide_lsp.features import batch
from oxide_lsp.workspace import writing
from oxide_lsp.workspace.files import key

# A fix that overlaps another waits for the next round.
_MAX_ROUNDS = 4


def fix(paths: Sequence[Path], overrides: object = None) -> int:
    """Applies fixes until none is left, to the named files only. Returns how many."""
    named_files = {key(file) for path in paths for file in batch.rust_files(batch.absolute(path))}
    applied = 0
    for _ in range(_MAX_ROUNDS):
        report = batch.check(paths, compile_=False, overrides=overrides)
        edits: dict[str, list[tuple[Span, str]]] = defaultdict(list)
        for quick_fix in filter(None, (diagnostic.fix for diagnostic in report.diagnostics)):
            spans = [span for span, _ in quick_fix.edits]
            if all(span.path in named_files and _is_free(span, edits.get(span.path, [])) for span in spans):
                applied += 1
                for span, text in quick_fix.edits:
                    edits[span.path].append((span, text))
        if not edits:
            break
        for path, changes in edits.items():
            _rewrite(report.sources[path], changes)
    return applied


def _is_free(span: Span, edits: list[tuple[Span, str]]) -> bool:
    return all(span.end < taken.start or taken.end < span.start for taken, _ in edits)


def _rewrite(source: Source, changes: list[tuple[Span, str]]) -> None:
    file = Path(source.path).resolve()
    data = source.data
    for span, text in sorted(changes, reverse=True):
        data = data[: span.start] + text.encode() + data[span.end :]
    try:
        on_disk = file.read_bytes()
        if on_disk.removeprefix(codecs.BOM_UTF8) != source.data:
            raise ToolError(f"{file} changed while it was being checked; run the command again")
        byte_order_mark = on_disk[: len(on_disk) - len(source.data)]
        writing.replace_bytes(file, byte_order_mark + data)
    except OSError as error:
        raise ToolError(f"{file} cannot be written ({error.strerror}), and was left as it was") from None
