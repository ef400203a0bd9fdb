"""`oxide-lsp`: read the command line, and run its command."""

import gc
import io
import os
import pkgutil
import sys
from collections.abc import Sequence
from typing import NoReturn

from oxide_lsp import logs
from oxide_lsp.cli.arguments import parser
from oxide_lsp.cli.status import FAILED, INTERRUPTED
from oxide_lsp.errors import ToolError


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    options = parser().parse_args(arguments)
    logs.start(options.log_level)
    logs.note_versions()
    # NumPy does no linear algebra here, and its thread pool is slow to start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    # Analysis makes many short-lived objects. Collecting less often saves time, and keeps pauses out of typing.
    gc.set_threshold(100_000, 10, 10)
    # Each command imports only what it needs, so that the quick ones start quickly.
    handler = pkgutil.resolve_name(options.handler)
    gc.freeze()
    try:
        sys.exit(handler(options))
    except ToolError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(FAILED)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(FAILED)
    except OSError as error:  # such as a full disk
        print(f"error: {error}", file=sys.stderr)
        sys.exit(FAILED)
