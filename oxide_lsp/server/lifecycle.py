"""Start-up, shut-down, documents and settings."""

import contextlib
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.protocol import LanguageServerProtocol, lsp_method

from oxide_analyzers.text import Source
from oxide_lsp.server.positions import Positions, encode
from oxide_lsp.server.session import SECTION, Session

_WATCHED = (
    "**/*.rs",
    "**/*.{cu,cuh}",
    "**/cuda-builder/nvptx64-nvidia-cuda/*/*.ptx",
    "**/Cargo.toml",
    "**/Cargo.lock",
    "**/oxide-lsp.toml",
    "**/oxide-runs.toml",
    "**/rust-toolchain.toml",
    "**/.cargo/*.toml",
)


class Protocol(LanguageServerProtocol):
    """Replaces two of pygls's own handlers."""

    @property
    def _session(self) -> Session:
        assert isinstance(self._server, Session)
        return self._server

    @lsp_method(types.TEXT_DOCUMENT_DID_CHANGE)
    def lsp_text_document__did_change(self, params: types.DidChangeTextDocumentParams) -> None:
        """pygls also ends a line at a form feed or U+2028, which would misplace edits."""
        ls, document = self._session, params.text_document
        if (source := ls.documents.source(ls.positions.path(document.uri) or "")) is not None:
            ls.documents.set(ls.positions.changed(source, params.content_changes), document.version)

    @lsp_method(types.WORKSPACE_EXECUTE_COMMAND)
    async def lsp_workspace__execute_command(self, params: types.ExecuteCommandParams) -> Any:  # type: ignore[override]
        """pygls would let a cancelled command run on."""
        from oxide_lsp.server import commands

        return await commands.execute(self._session, params)


def initialize(ls: Session, params: types.InitializeParams) -> None:
    encoding = ls.workspace.position_encoding or types.PositionEncodingKind.Utf16
    ls.positions = Positions(types.PositionEncodingKind(encoding).value)
    options = params.initialization_options if isinstance(params.initialization_options, dict) else {}
    ls.trusted = options["trusted"] is True if options.get("trusted") is not None else None
    ls.first_settings = options.get("settings")


def initialized(ls: Session, params: types.InitializedParams) -> None:
    ls.configure(ls.first_settings)
    if ls.supports("workspace", "did_change_watched_files", "dynamic_registration"):
        watchers = types.DidChangeWatchedFilesRegistrationOptions([types.FileSystemWatcher(g) for g in _WATCHED])
        registration = types.Registration("oxide-lsp/files", types.WORKSPACE_DID_CHANGE_WATCHED_FILES, watchers)
        ls.client_register_capability(types.RegistrationParams([registration]))
    ls.keep(_pull_settings(ls))
    ls.check_disk()


async def _pull_settings(ls: Session) -> None:
    if ls.supports("workspace", "configuration"):
        with contextlib.suppress(JsonRpcException):
            wanted = types.ConfigurationParams([types.ConfigurationItem(section=SECTION)])
            if section := next(iter(await ls.workspace_configuration_async(wanted)), None):
                _configure(ls, section)


def _configure(ls: Session, section: object) -> None:
    """The section also holds the settings of the clients, which are not ours to check."""
    if isinstance(section, dict):
        section = {name: value for name, value in section.items() if name not in ("server", "trace")}
    ls.configure(section)


async def did_change_configuration(ls: Session, params: types.DidChangeConfigurationParams) -> None:
    if isinstance(params.settings, dict) and SECTION in params.settings:
        _configure(ls, params.settings[SECTION])
    else:
        await _pull_settings(ls)


def did_open(ls: Session, params: types.DidOpenTextDocumentParams) -> None:
    document = params.text_document
    ls.listings.opened_by_client(document.uri)
    ls.positions.opened(document.uri, document.language_id)
    if path := ls.positions.path(document.uri):
        ls.documents.set(Source(path, encode(document.text)), document.version)


def did_close(ls: Session, params: types.DidCloseTextDocumentParams) -> None:
    ls.listings.closed_by_client(params.text_document.uri)
    if path := ls.positions.path(params.text_document.uri):
        ls.documents.close(path)
        ls.published.hand_over(path, is_pulled=False)


async def did_save(ls: Session, params: types.DidSaveTextDocumentParams) -> None:
    ls.check_disk()
    if path := ls.positions.path(params.text_document.uri):
        await ls.engine.saved(path)


def did_change_watched_files(ls: Session, params: types.DidChangeWatchedFilesParams) -> None:
    if any(ls.positions.path(change.uri) not in ls.engine.documents for change in params.changes):
        ls.engine.refresh()


async def did_rename_files(ls: Session, params: types.RenameFilesParams) -> None:
    """As a task, it takes its turn after a command that came just before it with the old name."""
    for renamed in params.files:
        old_path = ls.positions.path(renamed.old_uri)
        new_path = ls.positions.path(renamed.new_uri)
        if old_path and new_path:
            ls.listings.move(old_path, new_path)
    ls.check_disk()


async def shutdown(ls: Session, params: None) -> None:
    await ls.close()
