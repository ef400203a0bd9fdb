"""The documents that a client has open, and which of them the engine sees."""

from collections.abc import Callable
from dataclasses import dataclass

from oxide_analyzers.text import Source
from oxide_lsp.workspace.files import disk_stamp


@dataclass(slots=True)
class _Document:
    source: Source
    version: int
    has_had_file: bool
    """It has been on disk since its last edit."""
    is_gone: bool = False


class OpenDocuments:
    """An editor keeps a document open when its file is moved or deleted.

    Such a document counts as closed until it is edited or its file is back, so nothing is reported on a path that is
    gone. `changed` is called with each new text, and with None for one that counts as closed.
    """

    def __init__(self, changed: Callable[[str, Source | None], None]) -> None:
        self._changed = changed
        self._documents: dict[str, _Document] = {}

    @property
    def paths(self) -> list[str]:
        return [path for path, document in self._documents.items() if not document.is_gone]

    def source(self, path: str) -> Source | None:
        document = self._documents.get(path)
        return document.source if document else None

    def version(self, path: str) -> int | None:
        document = self._documents.get(path)
        return document.version if document else None

    def set(self, source: Source, version: int) -> None:
        self._documents[source.path] = _Document(source, version, has_had_file=_exists(source.path))
        self._changed(source.path, source)

    def close(self, path: str) -> None:
        self._documents.pop(path, None)
        self._changed(path, None)

    def check_disk(self) -> None:
        for path, document in self._documents.items():
            exists = _exists(path)
            document.has_had_file |= exists
            is_gone = document.has_had_file and not exists
            if is_gone != document.is_gone:
                document.is_gone = is_gone
                self._changed(path, None if is_gone else document.source)


def _exists(path: str) -> bool:
    return disk_stamp(path) is not None
