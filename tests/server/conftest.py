import asyncio
import contextlib
import os
from pathlib import Path

import pytest
from lsprotocol import types
from pygls import uris
from pytest_lsp import make_test_lsp_client

from tests import warm


async def eventually(question, seconds=90):
    """The first answer that is true."""
    async with asyncio.timeout(seconds):
        while not (answer := await found if asyncio.iscoroutine(found := question()) else found):
            await asyncio.sleep(0.02)
    return answer


class Document:
    """An open file, edited as an editor would: by ranges, without saving."""

    def __init__(self, editor, uri, text):
        self.client = editor.client
        self.encoding = editor.encoding
        self.uri = uri
        self.text = text
        self.version = 1
        self.published, self.id = editor.published, types.TextDocumentIdentifier(self.uri)
        self.client.text_document_did_open(
            types.DidOpenTextDocumentParams(types.TextDocumentItem(self.uri, "rust", 1, text))
        )

    def position(self, offset):
        before = self.text[:offset].split("\n")
        codec, unit = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}[self.encoding]
        return types.Position(len(before) - 1, len(before[-1].encode(codec)) // unit)

    def range(self, needle):
        start = self.text.index(needle)
        return types.Range(self.position(start), self.position(start + len(needle)))

    def replace(self, old, new):
        change = types.TextDocumentContentChangePartial(self.range(old), new)
        self.text, self.version = self.text.replace(old, new, 1), self.version + 1
        document = types.VersionedTextDocumentIdentifier(self.version, self.uri)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))

    def save(self):
        Path(uris.to_fs_path(self.uri)).write_text(self.text)
        self.client.text_document_did_save(types.DidSaveTextDocumentParams(self.id))

    async def diagnostics(self, *codes):
        """Waits until exactly these are pushed for the current version."""

        def matching():
            last = self.published.get(self.uri)
            return last and last.version == self.version and [d.code for d in last.diagnostics] == list(codes) and last

        return (await eventually(matching)).diagnostics

    async def pull(self):
        return list((await self.client.text_document_diagnostic_async(types.DocumentDiagnosticParams(self.id))).items)

    async def hover(self, needle):
        found = await self.client.text_document_hover_async(types.HoverParams(self.id, self.range(needle).start))
        return found.contents.value if found else ""

    async def settled(self, needle):
        """The hover once the compiler has answered."""

        async def fresh():
            text = await self.hover(needle)
            return "being compiled" not in text and "ptxas is running" not in text and text

        return await eventually(fresh)

    async def lenses(self):
        return list(await self.client.text_document_code_lens_async(types.CodeLensParams(self.id)))

    async def execute(self, command, **target):
        params = types.ExecuteCommandParams(command, [{"uri": self.uri, **target}])
        return await self.client.workspace_execute_command_async(params)


class Editor:
    def __init__(self, folder):
        self.folder = folder
        self.client = make_test_lsp_client()
        self.published = {}
        self.questions = []
        self.answer = None
        self.refreshes = 0
        features = self.client.protocol.fm.features
        features[types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS] = lambda params: self.published.update({params.uri: params})
        features[types.WINDOW_SHOW_MESSAGE_REQUEST] = self._asked
        features[types.WORKSPACE_DIAGNOSTIC_REFRESH] = self._refresh

    def _asked(self, params):
        self.questions.append(params.message)
        return self.answer and types.MessageActionItem(self.answer)

    def _refresh(self, params):
        self.refreshes += 1

    @property
    def messages(self):
        return [message.message for message in self.client.messages]

    def open(self, text, name="main.rs"):
        return Document(self, (self.folder / name).as_uri(), text)

    def open_untitled(self, text):
        return Document(self, "untitled:Untitled-1", text)

    def configure(self, **settings):
        self.client.workspace_did_change_configuration(types.DidChangeConfigurationParams({"oxide-lsp": settings}))

    async def start(self, options, capabilities, env):
        await self.client.start_io(*warm.PYTHON, "-m", "oxide_lsp", "serve", env=os.environ | env)
        params = types.InitializeParams(capabilities, root_uri=self.folder.as_uri(), initialization_options=options)
        self.capabilities = (await self.client.initialize_session(params)).capabilities
        self.encoding = types.PositionEncodingKind(self.capabilities.position_encoding).value
        self.pid = self.client._server.pid

    async def stop(self):
        await self.client.shutdown_session()
        await self.client.stop()


def _without_estimates(options):
    """They take a process of their own, so a test has to ask for them."""
    return {**options, "settings": {"cost": {"enable": False}, **options.get("settings", {})}}


@pytest.fixture
async def start(tmp_path):
    """Starts the real server on a new workspace."""
    folder = tmp_path / "my wörkspace"
    folder.mkdir(exist_ok=True)
    async with contextlib.AsyncExitStack() as stack:

        async def run(options=None, capabilities=None, **env):
            editor = Editor(folder)
            given = {"trusted": True} if options is None else options
            await editor.start(_without_estimates(given), capabilities or types.ClientCapabilities(), env)
            stack.push_async_callback(editor.stop)
            return editor

        yield run
