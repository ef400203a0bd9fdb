"""The server, put together."""

import logging
import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

from lsprotocol import types

from oxide_lsp.server import commands, features, lifecycle
from oxide_lsp.server.session import Session

_HANDLERS: list[tuple[str, Callable[..., Any], object]] = [
    (types.INITIALIZE, lifecycle.initialize, None),
    (types.INITIALIZED, lifecycle.initialized, None),
    (types.SHUTDOWN, lifecycle.shutdown, None),
    (types.TEXT_DOCUMENT_DID_OPEN, lifecycle.did_open, None),
    (types.TEXT_DOCUMENT_DID_CLOSE, lifecycle.did_close, None),
    (types.WORKSPACE_DID_CHANGE_CONFIGURATION, lifecycle.did_change_configuration, None),
    (types.WORKSPACE_DID_CHANGE_WATCHED_FILES, lifecycle.did_change_watched_files, None),
    (types.TEXT_DOCUMENT_HOVER, features.hover, None),
    (types.TEXT_DOCUMENT_CODE_LENS, features.code_lenses, types.CodeLensOptions(resolve_provider=True)),
    (types.CODE_LENS_RESOLVE, features.resolve_code_lens, None),
    (
        types.TEXT_DOCUMENT_DIAGNOSTIC,
        features.diagnostics,
        types.DiagnosticOptions(identifier="oxide-lsp", inter_file_dependencies=True, workspace_diagnostics=False),
    ),
]


def serve(options: object) -> None:
    logging.basicConfig(level=logging.WARNING, stream=sys.stderr)
    logging.getLogger("pygls").setLevel(logging.ERROR)
    # The analysis thread must hand the interpreter back soon enough for a hover to feel instant.
    sys.setswitchinterval(0.001)
    server = Session("oxide-lsp", version("oxide-lsp"), protocol_cls=lifecycle.Protocol)
    for method, handler, options in _HANDLERS:
        server.feature(method, options)(handler)
    for name in commands.COMMANDS:  # this advertises them; `lifecycle.Protocol` runs them
        server.command(name)(commands.execute)
    server.start_io()
