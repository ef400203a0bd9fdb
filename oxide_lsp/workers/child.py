"""The program of a worker process: call each function that arrives, and send back its result."""

import os
import pickle
import queue
import struct
import sys
import threading
import traceback

from oxide_lsp.errors import ToolError

HEADER = struct.Struct("<Q")


def _receive(requests: queue.SimpleQueue[bytes]) -> None:
    while len(header := sys.stdin.buffer.read(HEADER.size)) == HEADER.size:
        requests.put(sys.stdin.buffer.read(HEADER.unpack(header)[0]))
    os._exit(0)  # the parent is gone, so end even if the work hangs


def main() -> None:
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
        reply = pickle.dumps(result)
        replies.write(HEADER.pack(len(reply)) + reply)
        replies.flush()


if __name__ == "__main__":
    main()
