"""The program of a worker process: call each function that arrives, and send back its result."""

import contextlib
import os
import pickle
import queue
import struct
import sys
import threading
import traceback
from types import SimpleNamespace

from oxide_lsp.errors import ToolError

HEADER = struct.Struct("<Q")
_PIPE_BYTES = 2**20


def framed(message: object) -> list[memoryview]:
    """In pieces that a pipe takes at once. A large array is not copied."""
    chunks: list[bytes] = []
    pickle.dump(message, SimpleNamespace(write=chunks.append), pickle.HIGHEST_PROTOCOL)
    views = [pickle.PickleBuffer(chunk).raw() for chunk in chunks]
    pieces = (view[at : at + _PIPE_BYTES] for view in views for at in range(0, len(view), _PIPE_BYTES))
    return [memoryview(HEADER.pack(sum(map(len, views)))), *pieces]


def _receive(requests: queue.SimpleQueue[bytes]) -> None:
    while len(header := sys.stdin.buffer.read(HEADER.size)) == HEADER.size:
        requests.put(sys.stdin.buffer.read(HEADER.unpack(header)[0]))
    os._exit(0)  # the parent is gone, so end even if the work hangs


def _widen_pipes() -> None:
    """A run's buffers would pass in hundreds of turns of the usual 64 KiB."""
    if sys.platform == "linux":
        import fcntl

        for pipe in (0, 1):
            with contextlib.suppress(OSError):
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)


def main() -> None:
    _widen_pipes()
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library or a kernel prints must not reach the pipe
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_receive, args=(requests,), daemon=True).start()
    while True:
        request = requests.get()
        try:
            function, args, kwargs = pickle.loads(request)
            result = function(*args, **kwargs)
        except ToolError as error:
            result = error
        except Exception:
            result = RuntimeError(traceback.format_exc())
        replies.writelines(framed(result))
        replies.flush()


if __name__ == "__main__":
    main()
