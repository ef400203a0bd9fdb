"""The one place where LSP's URIs and positions meet our paths and byte offsets."""

import contextlib
import hashlib
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from lsprotocol import types
from pygls import uris

from oxide_analyzers.text import Source, Span
from oxide_lsp.workspace import folders

# The codec and the bytes of one unit, for each encoding that a client can choose.
_UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
_SUFFIX_OF_LANGUAGE = {"rust": ".rs", "cuda-cpp": ".cu", "cuda": ".cu"}


def encode(text: str) -> bytes:
    """An editor can hold half a surrogate pair. Its stand-in has the same length in UTF-16."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace").encode()


class Positions:
    def __init__(self, encoding: str = "utf-16") -> None:
        self._codec, self._unit = _UNITS[encoding]
        self._uris: dict[str, str] = {}
        self._untitled_paths: dict[str, str] = {}

    def opened(self, uri: str, language: str) -> None:
        """An untitled document gets a path of its own, so that it is analysed as a loose file."""
        if not uri.startswith("untitled:") or language not in _SUFFIX_OF_LANGUAGE:
            return
        folder = folders.untitled() / hashlib.sha256(uri.encode()).hexdigest()[:12]
        with contextlib.suppress(OSError):  # only a compiler needs it, to start in
            folder.mkdir(parents=True, exist_ok=True)
        stem = re.sub(r"[^\w-]", "_", PurePosixPath(uri.removeprefix("untitled:")).stem)
        path = (folder / f"{stem}{_SUFFIX_OF_LANGUAGE[language]}").as_posix()
        self._untitled_paths[uri] = path
        self._uris[path] = uri

    def path(self, uri: str) -> str | None:
        """None for a document that is neither a file nor an untitled source."""
        native_path = uris.to_fs_path(uri) if uri.startswith("file:") else None
        if not native_path:
            return self._untitled_paths.get(uri)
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
