"""The PTX and SASS documents that a client has been shown, kept in step with their source."""

import asyncio
import contextlib
import logging
import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from urllib.parse import quote, unquote, urlsplit

from oxide_lsp.engine.engine import Engine
from oxide_lsp.engine.live_views import LastSeen, LiveView, Rendering
from oxide_lsp.engine.views import Form, View
from oxide_lsp.errors import ToolError
from oxide_lsp.render import documents
from oxide_lsp.render.documents import Document
from oxide_lsp.workspace import cache

log = logging.getLogger(__name__)

SCHEME = "oxide-listing"
"""That of a listing which is no file, because the client holds its text."""

_CHANGED = "the source has changed since this was made"
_UNCONFIRMED = "waiting for the compiler"
_UNFOLLOWED = "this is no longer kept up to date; open it again"
_BROKEN = "oxide-lsp hit an internal error; its log has the details"

_MAX_FOLLOWED = 16
_REOPEN_SECONDS = 2.0
_MAX_STEM_LENGTH = 48


@dataclass(eq=False)
class Listing:
    uri: str
    live: LiveView
    file: Path | None = None
    """Where the client reads it, unless the client holds the text itself."""
    last_good: Document = field(default_factory=lambda: documents.of([]))
    out_of_date: str | None = _UNCONFIRMED
    """Why `last_good` may not be what the source gives now. None while it is."""
    inputs: tuple[str, ...] = ()
    """While it is current, the files whose text in the editor it depends on."""
    following: asyncio.Task[None] | None = None
    closing: asyncio.TimerHandle | None = None

    @property
    def name(self) -> str:
        return _path_of(self.uri).name

    @property
    def document(self) -> Document:
        """With a mark, while it is out of date."""
        return self.last_good if self.out_of_date is None else documents.outdated(self.last_good, self.out_of_date)

    @property
    def text_in_editor(self) -> str:
        """A client that holds the text marks it in its own way."""
        return (self.document if self.file else self.last_good).text


class Listings:
    """`changed` is called with each new state of a listing."""

    def __init__(self, engine: Engine, changed: Callable[[Listing], None], are_files: bool) -> None:
        self._engine = engine
        self._changed = changed
        self._are_files = are_files
        self._followed: dict[tuple[str, ...], Listing] = {}
        """By `_key`, the oldest first."""

    def at(self, uri: str) -> Listing | None:
        return self._followed.get(_key(uri))

    async def open(self, view: View) -> Listing:
        """The listing of a view, which must have a result now. One that is already followed is used again."""
        live = LiveView(self._engine, view)
        rendering = await live.render()
        if isinstance(rendering.result, ToolError):
            raise rendering.result
        name = _name_for(view, view.kernel or rendering.result.entries[0].signature.entry)
        alike = (listing for listing in self._followed.values() if listing.live.view == live.view)
        earlier = next((listing for listing in alike if listing.name == name), None)
        listing = Listing(earlier.uri, live, earlier.file) if earlier else self._new(name, live)
        self._take(listing, rendering)
        self._start(listing, rendering)
        return listing

    def _new(self, name: str, live: LiveView) -> Listing:
        """No two share a folder, not even those of two servers."""
        folder_name = secrets.token_hex(6)
        if not self._are_files:
            return Listing(f"{SCHEME}:///ptx/{folder_name}/{quote(name)}", live)
        file = cache.entry("ptx", folder_name) / name
        return Listing(file.as_uri(), live, file)

    def resume(self, uri: str, view: View, last_seen: LastSeen | None) -> Listing:
        """Follow a listing that the client holds, perhaps from an earlier server, and tell it the state."""
        listing = self.at(uri)
        if listing is None:
            listing = Listing(uri, LiveView(self._engine, view, last_seen))
            self._start(listing)
        self.opened_by_client(uri)
        self._changed(listing)
        return listing

    def move(self, old_path: str, new_path: str) -> None:
        """A file or a folder has a new name."""
        for listing in list(self._followed.values()):
            view = listing.live.view
            if PurePosixPath(view.path).is_relative_to(old_path):
                self._stop(listing)
                listing.live.view = replace(view, path=new_path + view.path.removeprefix(old_path))
                self._mark(listing, _CHANGED)
                self._start(listing)

    def opened_by_client(self, uri: str) -> None:
        listing = self.at(uri)
        if listing is not None and listing.closing is not None:
            listing.closing.cancel()

    def closed_by_client(self, uri: str) -> None:
        """An editor that reloads a file closes it first, so wait and see."""
        self.opened_by_client(uri)
        if listing := self.at(uri):
            listing.closing = asyncio.get_running_loop().call_later(_REOPEN_SECONDS, self._close, listing)

    def close_all(self) -> None:
        for listing in list(self._followed.values()):
            self._close(listing)

    def _close(self, listing: Listing) -> None:
        """Nothing will tell it of later edits, so it is marked as out of date now."""
        self._stop(listing)
        self._mark(listing, _UNFOLLOWED)

    # Following

    def _start(self, listing: Listing, rendering: Rendering | None = None) -> None:
        self._engine.follow(listing.live.view.path)
        if earlier := self.at(listing.uri):
            self._stop(earlier)
        self._followed[_key(listing.uri)] = listing
        listing.following = asyncio.ensure_future(self._follow(listing, rendering))
        for oldest in list(self._followed.values())[:-_MAX_FOLLOWED]:
            self._close(oldest)

    def _stop(self, listing: Listing) -> None:
        del self._followed[_key(listing.uri)]
        if listing.following is not None:
            listing.following.cancel()
        if listing.closing is not None:
            listing.closing.cancel()
        self._engine.unfollow(listing.live.view.path)

    async def _follow(self, listing: Listing, rendering: Rendering | None) -> None:
        """Nothing else makes a listing current again, so it is current only while its rendering is."""
        try:
            while True:
                while rendering is not None and rendering.is_current():
                    await self._engine.next_change()
                if listing.out_of_date is None:
                    self._mark(listing, _CHANGED)
                rendering = await listing.live.render()
                self._take(listing, rendering)
        except Exception:
            log.exception("following %s failed", listing.name)
            self._stop(listing)
            self._mark(listing, _BROKEN)

    def _take(self, listing: Listing, rendering: Rendering) -> None:
        if isinstance(rendering.result, ToolError):
            self._mark(listing, str(rendering.result))
            return
        listing.last_good = rendering.result.document
        listing.out_of_date = None
        listing.inputs = rendering.editable_inputs
        self._publish(listing)

    def _mark(self, listing: Listing, reason: str) -> None:
        listing.out_of_date = reason
        listing.inputs = ()
        self._publish(listing)

    def _publish(self, listing: Listing) -> None:
        if listing.file is not None:
            with contextlib.suppress(OSError):  # a full disk must not stop the diagnostics
                _replace_text(listing.file, listing.document.text)
        self._changed(listing)


def form_of(uri: str) -> Form:
    """What a listing that a client holds is of."""
    if urlsplit(uri).scheme != SCHEME:
        raise ToolError(f"{uri!r} is no listing; give the `uri` that oxide.showPtx or oxide.showSass answered with")
    return "sass" if uri.endswith(".sass") else "ptx"


def _path_of(uri: str) -> PurePosixPath:
    return PurePosixPath(unquote(urlsplit(uri).path))


def _key(uri: str) -> tuple[str, ...]:
    """A listing's folder and name. Each client spells the rest of a URI in its own way."""
    return _path_of(uri).parts[-2:]


def _name_for(view: View, kernel_name: str) -> str:
    """Such as `sgemm_8.sm_90.ptx`."""
    stem = re.sub(r"\W+", "_", kernel_name.rstrip("> "))[:_MAX_STEM_LENGTH]
    version = "saved" if view.is_saved else None
    return ".".join(filter(None, (stem, view.arch, version, view.form)))


def _replace_text(file: Path, text: str) -> None:
    """In one step, so that an editor never reads half of it."""
    if file.exists() and file.read_text(encoding="utf-8") == text:
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    unfinished = file.with_suffix(".part")
    unfinished.write_text(text, encoding="utf-8")
    unfinished.replace(file)
