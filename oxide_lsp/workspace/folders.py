"""Where oxide-lsp keeps its own files. None of them is in the user's project."""

import contextlib
import os
from pathlib import Path

import platformdirs

from oxide_lsp.errors import ToolError


def cache() -> Path:
    """What can be made again: libraries for the preview, PTX documents, debug launches."""
    return _writable("OXIDE_LSP_CACHE", platformdirs.user_cache_dir("oxide-lsp"))


def untitled() -> Path:
    """Where an editor's documents that have no file yet are taken to be. Nothing is kept there."""
    return cache() / "untitled"


def state() -> Path:
    """What the user has decided, such as which folders to trust."""
    return _writable("OXIDE_LSP_STATE", platformdirs.user_state_dir("oxide-lsp"))


def cargo_home() -> Path:
    """Cargo's own folder, which we only read."""
    return Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")


def _writable(variable: str, default: str) -> Path:
    """The folder that an environment variable names, or else the default one. It is made if it is missing."""
    path = Path(os.environ.get(variable) or default).absolute()
    with contextlib.suppress(OSError):
        path.mkdir(parents=True, exist_ok=True)
    if not (path.is_dir() and os.access(path, os.W_OK)):
        raise ToolError(f"{path} cannot be written; make it a folder that can, or name another in `{variable}`")
    return path
