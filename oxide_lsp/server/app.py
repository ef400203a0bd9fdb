"""The server, put together."""

import asyncio
import logging
import os
import pkgutil
import stat
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from lsprotocol import types
from pygls.io_ import StdoutWriter, run_async

from oxide_lsp import __version__
from oxide_lsp.server import lifecycle, names
from oxide_lsp.server.session import Session

log = logging.getLogger(__name__)


def _lazy(name: str) -> Callable[..., Any]:
    """The handler `module:function`. It is imported when first called, so that `initialize` does not wait for that."""

    async def handle(ls: Session, params: object) -> object:
        handler = pkgutil.resolve_name(f"oxide_lsp.server.{name}")
        began = time.perf_counter()
        try:
            return await handler(ls, params)
        finally:
            log.debug("%s took %.0f ms", name, (time.perf_counter() - began) * 1000)

    return handle


_ALL_FILES = types.FileOperationRegistrationOptions(
    [types.FileOperationFilter(types.FileOperationPattern("**"), scheme="file")]
)
_HANDLERS: list[tuple[str, Callable[..., Any], object]] = [
    (types.INITIALIZE, lifecycle.initialize, None),
    (types.INITIALIZED, lifecycle.initialized, None),
    (types.SHUTDOWN, lifecycle.shutdown, None),
    (types.TEXT_DOCUMENT_DID_OPEN, lifecycle.did_open, None),
    (types.TEXT_DOCUMENT_DID_CLOSE, lifecycle.did_close, None),
    (types.TEXT_DOCUMENT_DID_SAVE, lifecycle.did_save, None),
    (types.WORKSPACE_DID_CHANGE_CONFIGURATION, lifecycle.did_change_configuration, None),
    (types.WORKSPACE_DID_CHANGE_WATCHED_FILES, lifecycle.did_change_watched_files, None),
    (types.WORKSPACE_DID_RENAME_FILES, lifecycle.did_rename_files, _ALL_FILES),
    (types.TEXT_DOCUMENT_HOVER, _lazy("features:hover"), None),
    (types.TEXT_DOCUMENT_CODE_LENS, _lazy("features:code_lenses"), types.CodeLensOptions(resolve_provider=True)),
    (types.CODE_LENS_RESOLVE, _lazy("features:resolve_code_lens"), None),
    (types.TEXT_DOCUMENT_DEFINITION, _lazy("navigation:definition"), None),
    (types.TEXT_DOCUMENT_REFERENCES, _lazy("navigation:references"), None),
    (types.TEXT_DOCUMENT_INLAY_HINT, _lazy("navigation:inlay_hints"), None),
    (
        types.TEXT_DOCUMENT_CODE_ACTION,
        _lazy("code_actions:code_actions"),
        types.CodeActionOptions([*names.ACTION_KINDS]),
    ),
    (
        types.TEXT_DOCUMENT_DIAGNOSTIC,
        _lazy("features:diagnostics"),
        types.DiagnosticOptions(identifier="oxide-lsp", inter_file_dependencies=True, workspace_diagnostics=False),
    ),
    ("oxide/overview", _lazy("overview:overview"), None),
    ("oxide/heat", _lazy("estimates:heat"), None),
    ("oxide/runState", _lazy("running:state"), None),
    ("oxide/savedRuns", _lazy("overview:saved_runs"), None),
]


def serve() -> None:
    # The analysis thread must hand the interpreter back soon enough for a hover to feel instant.
    sys.setswitchinterval(0.001)
    server = Session("oxide-lsp", __version__, protocol_cls=lifecycle.Protocol)
    for method, handler, options in _HANDLERS:
        server.feature(method, options)(handler)
    for name in names.COMMANDS:  # this advertises them; `lifecycle.Protocol` runs them
        server.command(name)(_lazy("commands:execute"))
    if sys.platform != "win32" and stat.S_IFMT(os.fstat(0).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK):
        asyncio.run(_listen(server))
    else:
        server.start_io()


async def _listen(server: Session) -> None:
    """pygls's own loop reads each line in a thread, which costs a request more than answering it does."""
    reader = asyncio.StreamReader()
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin)
    server.protocol.set_writer(StdoutWriter(sys.stdout.buffer))
    await run_async(threading.Event(), reader, server.protocol, error_handler=server.report_server_error)
    await server.close()
