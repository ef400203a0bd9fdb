"""One client's session: its documents, trust and settings, and what it is told unasked."""

from __future__ import annotations

import asyncio
import contextlib
import gc
import itertools
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Mapping
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from oxide_analyzers.text import Source
from oxide_lsp.errors import ToolError
from oxide_lsp.server.open_documents import OpenDocuments
from oxide_lsp.server.positions import Positions
from oxide_lsp.server.published_diagnostics import PublishedDiagnostics
from oxide_lsp.workspace import folders, settings, trust

if TYPE_CHECKING:
    from oxide_lsp.engine.builds import Build
    from oxide_lsp.engine.engine import Engine
    from oxide_lsp.engine.snapshot import Snapshot
    from oxide_lsp.server.listings import Listing, Listings
    from oxide_lsp.server.run_registry import RunRegistry

Answer = Mapping[str, Any]

SECTION = "oxide-lsp"
_TRUST, _REFUSE = "Trust", "Not now"
# A compile that ends sooner shows no progress, which would only flicker.
_PROGRESS_DELAY = 0.4
_SECONDS_BETWEEN_DISK_CHECKS = 1.0


class Session(LanguageServer):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.positions = Positions()
        self.published = PublishedDiagnostics(self._publish)
        self.first_settings: object = None
        self.documents = OpenDocuments(self._document_changed)
        self.trusted: bool | None = None
        self._answers: dict[Path, asyncio.Future[bool]] = {}
        self._awaiting_launches: set[str] = set()
        """The projects whose last snapshot had a quick analysis."""
        self._said: set[str] = set()
        self._tokens = itertools.count()
        self._tasks: set[asyncio.Future[None]] = set()
        self._next_disk_check: asyncio.TimerHandle | None = None

    # `initialize` is answered before the analysis loads, so these come later.

    @cached_property
    def engine(self) -> Engine:
        from oxide_lsp.engine.engine import Engine

        gc.freeze()
        return Engine(self)

    @cached_property
    def listings(self) -> Listings:
        from oxide_lsp.server.listings import Listings

        is_held_by_client = self.supports("experimental", "oxide", "listingDocuments")
        return Listings(self.engine, self._listing_changed, are_files=not is_held_by_client)

    @cached_property
    def runs(self) -> RunRegistry:
        from oxide_lsp.server.run_registry import RunRegistry

        return RunRegistry()

    def supports(self, *path: str) -> Any:
        """A client capability, by its attribute names."""
        capability: Any = self.client_capabilities
        for name in path:
            capability = capability.get(name) if isinstance(capability, dict) else getattr(capability, name, None)
        return capability

    def say(self, message: str, kind: types.MessageType = types.MessageType.Info) -> None:
        self.window_show_message(types.ShowMessageParams(kind, f"oxide-lsp: {message}"))

    def tell(self, event: str, answer: Answer, otherwise: str, has_failed: bool = False) -> Answer:
        """Sends a command's result to a client that can show it, and a message to any other."""
        if self.supports("experimental", "oxide", event):
            self.protocol.notify(f"oxide/{event}", answer)
        else:
            self.say(otherwise, types.MessageType.Error if has_failed else types.MessageType.Info)
        return answer

    def say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self.say(message, types.MessageType.Warning)

    def configure(self, given: object) -> None:
        try:
            self.engine.configure(settings.overlaid(settings.Settings(), given))
        except ToolError as error:
            self.say_once(f"{error}. The editor's settings are ignored until that is fixed")

    def _document_changed(self, path: str, source: Source | None) -> None:
        if source is not None:
            self.published.expect(path)
        self.engine.set_document(path, source)

    def check_disk(self) -> None:
        """Now, and from then on at short intervals."""
        self._stop_checking_disk()
        self._next_disk_check = asyncio.get_running_loop().call_later(_SECONDS_BETWEEN_DISK_CHECKS, self.check_disk)
        self.documents.check_disk()
        self.engine.check_disk()

    def _stop_checking_disk(self) -> None:
        if self._next_disk_check is not None:
            self._next_disk_check.cancel()

    @contextlib.asynccontextmanager
    async def working(
        self, title: str, cancel: Callable[[], object] | None = None
    ) -> AsyncIterator[Callable[[str], None]]:
        """Shows progress. What it gives reports a step."""
        token, reporter = f"oxide-lsp/{next(self._tokens)}", self.work_done_progress
        if self.supports("window", "work_done_progress"):
            with contextlib.suppress(JsonRpcException):
                await reporter.create_async(token)
        if token not in reporter.tokens:
            yield lambda step: None
            return
        reporter.begin(token, types.WorkDoneProgressBegin(title=title, cancellable=cancel is not None))
        if cancel is not None:
            reporter.tokens[token].add_done_callback(lambda _: cancel())
        try:
            yield lambda step: reporter.report(token, types.WorkDoneProgressReport(message=step))
        finally:
            del reporter.tokens[token]
            reporter.end(token, types.WorkDoneProgressEnd())

    # What the engine needs

    async def trusts(self, folder: Path) -> bool:
        if self.trusted is not None:
            return self.trusted
        uris = [*(opened.uri for opened in self.workspace.folders.values()), self.workspace.root_uri or ""]
        roots = [Path(path) for uri in uris if (path := self.positions.path(uri))]
        if roots and folder.is_relative_to(folders.untitled()):
            folder = roots[0]
        root = next((root for root in roots if folder.is_relative_to(root)), folder)
        if trust.is_trusted(root):
            return True
        if root not in self._answers:
            self._answers[root] = asyncio.ensure_future(self._ask(root))
        return await asyncio.shield(self._answers[root])

    async def _ask(self, root: Path) -> bool:
        if self.supports("experimental", "oxide", "trust"):  # the editor keeps its own record
            with contextlib.suppress(JsonRpcException):
                return await self.protocol.send_request_async("oxide/trust", {"uri": root.as_uri()}) is True
            return False
        question = f"oxide-lsp: trust {root}? Compiling its kernels runs its macros and the tools that it names."
        actions = [types.MessageActionItem(title) for title in (_TRUST, _REFUSE)]
        try:
            asked = types.ShowMessageRequestParams(types.MessageType.Warning, question, actions)
            answer = await self.window_show_message_request_async(asked)
        except JsonRpcException:
            return False
        if answer is None or answer.title != _TRUST:
            return False
        trust.trust(root)
        return True

    def updated(self, snapshot: Snapshot) -> None:
        from oxide_lsp.server import publishing

        own_paths = filter(snapshot.project.source, self.documents.paths)
        opened: dict[str, list[types.Diagnostic]] = {path: [] for path in own_paths}
        self.published.update(snapshot.project.key, opened | publishing.by_file(self.positions, snapshot))
        self._changed()
        results = [result for result in (snapshot.compilation, snapshot.built) if result is not None]
        for message in filter(None, (message for result in results for message in (result.trouble, *result.notices))):
            self.say_once(message)
        has_launches_now = snapshot.analysis.is_complete and snapshot.project.key in self._awaiting_launches
        if snapshot.analysis.is_complete:
            self._awaiting_launches.discard(snapshot.project.key)
        else:
            self._awaiting_launches.add(snapshot.project.key)
        has_news = (
            snapshot.compilation is None
            or has_launches_now
            or snapshot.built
            or snapshot.observed
            or snapshot.proofs
            or snapshot.costs
            or any(result.diagnostics for result in results)
        )
        if has_news and self.supports("workspace", "diagnostics", "refresh_support") and self.published.is_pulled:
            self.workspace_diagnostic_refresh(None)
        if (results or has_launches_now) and self.supports("workspace", "code_lens", "refresh_support"):
            self.workspace_code_lens_refresh(None)

    def dropped(self, project: str) -> None:
        self.published.update(project, {})
        self._changed()

    def _changed(self) -> None:
        if self.supports("experimental", "oxide", "changed"):
            self.protocol.notify("oxide/changed", {})

    def busy(self, title: str, task: asyncio.Future[Any]) -> None:
        async def show() -> None:
            await asyncio.wait([task], timeout=_PROGRESS_DELAY)
            is_asking_for_trust = not all(answer.done() for answer in self._answers.values())
            if not task.done() and not is_asking_for_trust:
                async with self.working(title):
                    await asyncio.wait([task])

        self.keep(show())

    def building(self, build: Build) -> None:
        self._changed()
        build.task.add_done_callback(lambda _: self._changed())

        async def show() -> None:
            if (await asyncio.wait([build.task], timeout=_PROGRESS_DELAY))[1]:
                async with self.working("Building with cargo-oxide", cancel=build.task.cancel) as report:
                    build.listen(report)
                    await asyncio.wait([build.task])

        self.keep(show())

    def keep(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _listing_changed(self, listing: Listing) -> None:
        if self.supports("experimental", "oxide", "listingChanged"):
            self.protocol.notify("oxide/listingChanged", self.described(listing))

    def described(self, listing: Listing) -> dict[str, Any]:
        uri = self.positions.uri
        document = listing.document
        return {
            "uri": listing.uri,
            "ptx": document.text,
            "origins": [self._described_origin(origin) for origin in document.origins],
            "target": self._target_of(listing),
            "out_of_date": listing.out_of_date,
            "inputs": [{"uri": uri(path), "version": self.documents.version(path)} for path in listing.inputs],
        }

    def _described_origin(self, origin: Iterable[tuple[str, int]]) -> list[dict[str, Any]]:
        return [{"uri": self.positions.uri(path), "line": line} for path, line in origin]

    def _target_of(self, listing: Listing) -> dict[str, Any]:
        """The argument of a command that asks for it again."""
        view = listing.live.view
        last_seen = listing.live.last_seen
        return {
            "uri": self.positions.uri(view.path),
            "kernel": view.kernel,
            "arch": view.arch,
            "compiler": view.compiler,
            "saved": view.is_saved,
            "last_seen": asdict(last_seen) if last_seen else None,
        }

    async def close(self) -> None:
        self._stop_checking_disk()
        self.listings.close_all()
        await self.engine.close()

    def _publish(self, path: str, diagnostics: list[types.Diagnostic]) -> None:
        version = self.documents.version(path)
        published = types.PublishDiagnosticsParams(self.positions.uri(path), diagnostics, version)
        self.text_document_publish_diagnostics(published)
