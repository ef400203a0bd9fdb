"""The PTX and SASS files that a client has been shown, kept in step with their source."""

import asyncio
import contextlib
import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from oxide_lsp.engine import documents, views
from oxide_lsp.engine.documents import Document
from oxide_lsp.engine.engine import Engine
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.engine.views import View
from oxide_lsp.errors import ToolError
from oxide_lsp.workspace import cache
from oxide_lsp.workspace.files import key

_MAX_FOLLOWED = 16
_REOPEN_SECONDS = 2.0


@dataclass(eq=False)
class Listing:
    view: View
    file: Path
    document: Document
    made_from: tuple[object, ...] = ()
    task: asyncio.Task[None] | None = None


class Listings:
    def __init__(self, engine: Engine, changed: Callable[[Listing], None]) -> None:
        self._engine, self._changed = engine, changed
        self._followed: dict[str, Listing] = {}

    def at(self, path: str | None) -> Listing | None:
        return self._followed.get(path or "")

    async def open(self, view: View) -> Listing:
        shown = await self._engine.shown(view)
        name = re.sub(r"\W+", "_", view.kernel or shown.entries[0].signature.entry)
        folder = cache.entry("ptx", hashlib.sha256(repr(view).encode()).hexdigest()[:12])
        listing = Listing(view, folder / ".".join(filter(None, (name, view.arch, view.form))), shown.document)
        self.close(key(listing.file))
        self._followed[key(listing.file)] = listing
        self._settle(listing, shown.document)
        self._changed(listing)
        for path in list(self._followed)[:-_MAX_FOLLOWED]:
            self.close(path)
        return listing

    def close(self, path: str) -> None:
        """Nothing will tell the file of later edits, so it has to say so now."""
        if listing := self._followed.pop(path, None):
            if listing.task is not None:
                listing.task.cancel()
            self._write(listing, views.outdated(listing.document))

    def closed_by_client(self, path: str) -> None:
        """An editor that reloads a file closes it first, so wait and see."""
        if listing := self._followed.get(path):
            asyncio.get_running_loop().call_later(_REOPEN_SECONDS, self._close_if_unseen, listing)

    def _close_if_unseen(self, listing: Listing) -> None:
        path = key(listing.file)
        if self.at(path) is listing and path not in self._engine.documents:
            self.close(path)

    def close_all(self) -> None:
        for path in list(self._followed):
            self.close(path)

    def follow(self, snapshot: Snapshot) -> None:
        for listing in (one for one in self._followed.values() if snapshot.project.source(one.view.path)):
            if listing.made_from != (snapshot.project, snapshot.built):
                if listing.made_from[:1] != (snapshot.project,):
                    self._write(listing, views.outdated(listing.document))
                if listing.task is None or listing.task.done():
                    listing.task = asyncio.ensure_future(self._refresh(listing))

    async def _refresh(self, listing: Listing) -> None:
        try:
            document = (await self._engine.shown(listing.view)).document
        except ToolError as error:
            document = documents.of([str(error)])
        self._settle(listing, document)

    def _settle(self, listing: Listing, document: Document) -> None:
        snapshot = self._engine.latest(listing.view.path)
        listing.made_from = (snapshot.project, snapshot.built) if snapshot else ()
        self._write(listing, document)

    def _write(self, listing: Listing, document: Document) -> None:
        is_new, listing.document = listing.document != document, document
        with contextlib.suppress(OSError):  # a full disk must not stop the diagnostics
            if not listing.file.exists() or listing.file.read_text(encoding="utf-8") != document.text:
                listing.file.parent.mkdir(parents=True, exist_ok=True)
                listing.file.with_suffix(".part").write_text(document.text, encoding="utf-8")
                listing.file.with_suffix(".part").replace(listing.file)
        if is_new:
            self._changed(listing)
