"""The PTX and SASS files that a client has been shown, kept in step with their source."""

import asyncio
import contextlib
import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from oxide_lsp.compile.result import Compilation
from oxide_lsp.engine import views
from oxide_lsp.engine.engine import Engine
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.engine.views import View
from oxide_lsp.errors import ToolError
from oxide_lsp.render import documents
from oxide_lsp.render.documents import Document
from oxide_lsp.workspace import cache
from oxide_lsp.workspace.files import key
from oxide_lsp.workspace.project import Project

_MAX_FOLLOWED = 16
_REOPEN_SECONDS = 2.0
_MAX_STEM_LENGTH = 48


@dataclass(eq=False)
class Listing:
    """A view as a file in the cache, which the client opens."""

    view: View
    file: Path
    document: Document
    project: Project | None = None
    """With `built`, the version of the source that the document was made from."""
    built: Compilation | None = None
    refreshing: asyncio.Task[None] | None = None


class Listings:
    """`changed` is called with each new text of a listing."""

    def __init__(self, engine: Engine, changed: Callable[[Listing], None]) -> None:
        self._engine = engine
        self._changed = changed
        self._followed: dict[str, Listing] = {}
        """By path, the oldest first."""

    def at(self, path: str | None) -> Listing | None:
        return self._followed.get(path or "")

    async def open(self, view: View) -> Listing:
        shown = await self._engine.shown(view)
        file = _file_for(view, view.kernel or shown.entries[0].signature.entry)
        listing = Listing(view, file, shown.document)
        self.close(key(file))
        self._followed[key(file)] = listing
        self._set_current(listing, shown.document)
        self._changed(listing)
        for path in list(self._followed)[:-_MAX_FOLLOWED]:
            self.close(path)
        return listing

    def close(self, path: str) -> None:
        """Stop following a file. Nothing will tell it of later edits, so it is marked as out of date now."""
        listing = self._followed.pop(path, None)
        if listing is None:
            return
        if listing.refreshing is not None:
            listing.refreshing.cancel()
        self._write(listing, views.outdated(listing.document))

    def closed_by_client(self, path: str) -> None:
        """An editor that reloads a file closes it first, so wait and see."""
        if listing := self._followed.get(path):
            asyncio.get_running_loop().call_later(_REOPEN_SECONDS, self._close_unless_reopened, listing)

    def _close_unless_reopened(self, listing: Listing) -> None:
        path = key(listing.file)
        if self.at(path) is listing and path not in self._engine.documents:
            self.close(path)

    def close_all(self) -> None:
        for path in list(self._followed):
            self.close(path)

    def follow(self, snapshot: Snapshot) -> None:
        """Bring the listings of a project up to its new snapshot."""
        for listing in self._followed.values():
            if not snapshot.project.source(listing.view.path):
                continue
            has_same_text = listing.project is snapshot.project
            if has_same_text and listing.built is snapshot.built:
                continue
            if not has_same_text:
                self._write(listing, views.outdated(listing.document))
            if listing.refreshing is None or listing.refreshing.done():
                listing.refreshing = asyncio.ensure_future(self._refresh(listing))

    async def _refresh(self, listing: Listing) -> None:
        try:
            document = (await self._engine.shown(listing.view)).document
        except ToolError as error:
            document = documents.of([str(error)])
        self._set_current(listing, document)

    def _set_current(self, listing: Listing, document: Document) -> None:
        snapshot = self._engine.latest(listing.view.path)
        listing.project = snapshot.project if snapshot else None
        listing.built = snapshot.built if snapshot else None
        self._write(listing, document)

    def _write(self, listing: Listing, document: Document) -> None:
        is_new = listing.document != document
        listing.document = document
        with contextlib.suppress(OSError):  # a full disk must not stop the diagnostics
            _replace_text(listing.file, document.text)
        if is_new:
            self._changed(listing)


def _file_for(view: View, kernel_name: str) -> Path:
    """Such as `sgemm_8.sm_90.ptx`, in a folder that is the view's own."""
    folder = cache.entry("ptx", hashlib.sha256(repr(view).encode()).hexdigest()[:12])
    stem = re.sub(r"\W+", "_", kernel_name.rstrip("> "))[:_MAX_STEM_LENGTH]
    return folder / ".".join(filter(None, (stem, view.arch, view.form)))


def _replace_text(file: Path, text: str) -> None:
    """In one step, so that an editor never reads half of it."""
    if file.exists() and file.read_text(encoding="utf-8") == text:
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    unfinished = file.with_suffix(".part")
    unfinished.write_text(text, encoding="utf-8")
    unfinished.replace(file)
