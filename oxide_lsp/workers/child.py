"""The program of a worker process: call each function that arrives, and send back its result."""

import contextlib
import gc
import os
import pickle
import queue
import sys
import threading
import traceback

from oxide_lsp.errors import ToolError
from oxide_lsp.workers import interruption, reports
from oxide_lsp.workers.framing import INTERRUPTION, LENGTH, PIPE_BYTES, frame

_STDIN, _STDOUT, _STDERR = 0, 1, 2


def main() -> None:
    gc.set_threshold(100_000, 10, 10)  # imports and parsers make many objects, and few circles
    _widen_pipes()
    replies = os.fdopen(os.dup(_STDOUT), "wb")
    os.dup2(_STDERR, _STDOUT)  # what a library or a kernel prints must not reach the pipe
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_receive, args=(requests,), daemon=True).start()

    def reply(message: object) -> None:
        replies.writelines(frame(message))
        replies.flush()

    with reports.heard_by(lambda content: reply(reports.Report(content))):
        while True:
            reply(_answer(requests.get()))


def _answer(request: bytes) -> object:
    """The function's result, or the exception for the parent to raise. A bug of ours carries its traceback."""
    try:
        function, args, kwargs = pickle.loads(request)
        return function(*args, **kwargs)
    except ToolError as error:
        return error
    except Exception:
        return RuntimeError(traceback.format_exc())


def _receive(requests: queue.SimpleQueue[bytes]) -> None:
    """Reads in a thread of its own, so that the process ends with its parent even while the work hangs."""
    while True:
        header = sys.stdin.buffer.read(LENGTH.size)
        if len(header) < LENGTH.size:
            os._exit(0)
        if header == INTERRUPTION:
            interruption.requested.set()
            continue
        interruption.requested.clear()
        (length,) = LENGTH.unpack(header)
        requests.put(sys.stdin.buffer.read(length))


def _widen_pipes() -> None:
    """With the usual 64 KiB, the buffers of one run would take hundreds of reads and writes."""
    if sys.platform == "linux":
        import fcntl

        for pipe in (_STDIN, _STDOUT):
            with contextlib.suppress(OSError):
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, PIPE_BYTES)


if __name__ == "__main__":
    main()
