"""DAP's requests, responses and events. They are framed as LSP's are, so python-lsp-jsonrpc reads them."""

import contextlib
import itertools
import json
import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from pylsp_jsonrpc.streams import JsonRpcStreamReader

from oxide_analyzers.debugger.errors import DebugError
from oxide_lsp.errors import ToolError

Json = dict[str, Any]
log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Reply:
    body: Json = field(default_factory=dict)
    then: Callable[[], None] | None = None
    """What to do once the response is sent, since a client expects the events that a request causes after that."""


class Connection:
    def __init__(self, incoming: BinaryIO, outgoing: BinaryIO) -> None:
        self._reader = JsonRpcStreamReader(incoming)
        self._outgoing = outgoing
        self._numbers = itertools.count(1)
        self._sending = threading.Lock()

    def serve(self, handle: Callable[[str, Json], Reply]) -> None:
        """Answers requests until the input ends, or `close` is called."""
        self._reader.listen(lambda message: self._answer(message, handle))

    def close(self) -> None:
        self._reader.close()

    def send_event(self, name: str, body: Json | None = None) -> None:
        self._send({"type": "event", "event": name, "body": body or {}})

    def _answer(self, request: object, handle: Callable[[str, Json], Reply]) -> None:
        if not isinstance(request, dict) or request.get("type") != "request":
            return
        command = str(request.get("command"))
        response = {"type": "response", "request_seq": request.get("seq"), "command": command}
        try:
            reply = handle(command, request.get("arguments") or {})
        except Exception as error:  # a fault of ours costs this request, not the session
            message = explain(error)
            self._send({**response, "success": False, "message": message, "body": {}})
            return
        self._send({**response, "success": True, "body": reply.body})
        if reply.then is not None:
            reply.then()

    def _send(self, message: Json) -> None:
        """The library's writer would add a Content-Type, which DAP does not allow."""
        with self._sending, contextlib.suppress(BrokenPipeError):
            body = json.dumps({"seq": next(self._numbers), **message}).encode()
            self._outgoing.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
            self._outgoing.flush()


def explain(error: Exception) -> str:
    """One that was not meant for the user is logged too."""
    if isinstance(error, DebugError | ToolError):
        return str(error)
    log.error("the debugger failed", exc_info=error)
    return f"the debugger failed ({type(error).__name__}: {error})"
