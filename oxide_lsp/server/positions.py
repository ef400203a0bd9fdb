"""The one place where LSP's URIs and positions meet our paths and byte offsets."""

from collections.abc import Sequence
from pathlib import Path

from lsprotocol import types
from pygls import uris

from oxide_analyzers.text import Source, Span

# The codec and the bytes of one unit, for each encoding that a client can choose.
_UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


def encode(text: str) -> bytes:
    """An editor can hold half a surrogate pair. Its stand-in has the same length in UTF-16."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace").encode()


class Positions:
    def __init__(self, encoding: str = "utf-16") -> None:
        self._codec, self._unit = _UNITS[encoding]
        self._uris: dict[str, str] = {}

    def path(self, uri: str) -> str | None:
        """None for a document that is not a file."""
        native_path = uris.to_fs_path(uri) if uri.startswith("file:") else None
        if native_path is None:
            return None
        path = Path(native_path).as_posix()
        self._uris[path] = uri  # a client knows a file only by its own spelling
        return path

    def uri(self, path: str) -> str:
        return self._uris.get(path) or Path(path).as_uri()

    def offset(self, source: Source, position: types.Position) -> int:
        if position.line >= len(source.line_starts):
            return len(source.data)
        units = source.line(position.line).encode(self._codec)[: position.character * self._unit]
        return source.line_starts[position.line] + len(units.decode(self._codec, "ignore").encode())

    def position(self, source: Source, offset: int) -> types.Position:
        return types.Position(source.line_of(offset), len(source.before(offset).encode(self._codec)) // self._unit)

    def range(self, source: Source, span: Span) -> types.Range:
        return types.Range(self.position(source, span.start), self.position(source, span.end))

    def changed(self, source: Source, changes: Sequence[types.TextDocumentContentChangeEvent]) -> Source:
        for change in changes:
            data = encode(change.text)
            if isinstance(change, types.TextDocumentContentChangePartial):
                start, end = sorted(self.offset(source, edge) for edge in (change.range.start, change.range.end))
                data = source.data[:start] + data + source.data[end:]
            source = Source(source.path, data)
        return source
