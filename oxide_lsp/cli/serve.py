"""`oxide-lsp serve`."""

import contextlib
import gc
import importlib
import marshal
import os
import sys
from collections.abc import Iterator
from types import CodeType

from oxide_lsp.errors import ToolError
from oxide_lsp.workspace import folders


@contextlib.contextmanager
def _generated_code_kept() -> Iterator[None]:
    """lsprotocol has attrs write and compile methods for some 700 classes, which is half of our start-up.

    Python keeps no bytecode for those, so we do, by their source.
    """
    file, known = None, {}
    with contextlib.suppress(OSError, ToolError, EOFError, ValueError):
        file = folders.cache() / f"protocol.{sys.implementation.cache_tag}.marshal"
        known = marshal.loads(file.read_bytes())
    used: dict[tuple[str, str], CodeType] = {}

    def compiled(source: str, name: str, mode: str) -> CodeType:
        used[source, name] = known.get((source, name)) or compile(source, name, mode)
        return used[source, name]

    generator = importlib.import_module("attr._make")
    vars(generator)["compile"] = compiled
    yield
    del vars(generator)["compile"]
    if file is not None and used.keys() != known.keys():
        with contextlib.suppress(OSError):
            fresh = file.with_suffix(f".{os.getpid()}")
            fresh.write_bytes(marshal.dumps(used))
            fresh.replace(file)


def serve(options: object) -> None:
    with _generated_code_kept():
        from oxide_lsp.server import app
    gc.freeze()
    app.serve()
