import gc
import os
import sys

from oxide_lsp import logs


def main() -> None:
    # As on the command line: no thread pool for NumPy to start, and no collecting while the modules load.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000, 10, 10)
    logs.start(None)
    from oxide_lsp.adapter.connection import Connection
    from oxide_lsp.adapter.requests import DebugAdapter

    connection = Connection(sys.stdin.buffer, sys.stdout.buffer)
    connection.serve(DebugAdapter(connection).handle)


if __name__ == "__main__":
    main()
