"""`oxide-lsp serve`."""

import contextlib
import gc
import importlib
import marshal
import os
import sys
from collections.abc import Callable
from functools import partial
from types import CodeType

from oxide_lsp.workspace import folders

_GENERATORS = ("attr._make", "cattrs.gen")


def _keep_generated_code() -> Callable[[], None]:
    """attrs and cattrs write and compile methods for lsprotocol's 550 classes, which is half of our start-up.

    Python keeps no bytecode for those, so we do, by their source. What this returns stores it.
    """
    name, known = f"protocol.{sys.implementation.cache_tag}.marshal", {}
    with contextlib.suppress(OSError, EOFError, ValueError):
        known = marshal.loads((folders.cache() / name).read_bytes())
    count = len(known)

    def compiled(source: str, label: str, mode: str) -> CodeType:
        if (source, label) not in known:
            known[source, label] = compile(source, label, mode)
        return known[source, label]  # type: ignore[no-any-return]

    def store() -> None:
        if len(known) > count:
            with contextlib.suppress(OSError):
                fresh = folders.cache() / f"{name}.{os.getpid()}"
                fresh.write_bytes(marshal.dumps(known))
                fresh.replace(folders.cache() / name)

    for module in _GENERATORS:
        vars(importlib.import_module(module))["compile"] = compiled
    return store


def _load_protocol() -> None:
    """Without slots, attrs builds each class once and not twice. The rest are methods that nothing here uses."""
    import attrs

    define = attrs.define
    vars(attrs)["define"] = partial(define, slots=False, repr=False, match_args=False, on_setattr=attrs.setters.NO_OP)
    importlib.import_module("lsprotocol.types")
    vars(attrs)["define"] = define


def serve(options: object) -> None:
    store = _keep_generated_code()
    _load_protocol()
    from oxide_lsp.server import app

    gc.freeze()
    try:
        app.serve()
    finally:
        store()
