"""Where oxide-lsp keeps its own files. None of them is in the user's project."""

import os
from pathlib import Path

import platformdirs


def cache() -> Path:
    """What can be made again: libraries for the preview, PTX documents, debug launches."""
    return _created(os.environ.get("OXIDE_LSP_CACHE") or platformdirs.user_cache_dir("oxide-lsp"))


def untitled() -> Path:
    """Where an editor's documents that have no file yet are taken to be. Nothing is kept there."""
    return cache() / "untitled"


def state() -> Path:
    """What the user has decided, such as which folders to trust."""
    return _created(os.environ.get("OXIDE_LSP_STATE") or platformdirs.user_state_dir("oxide-lsp"))


def cargo_home() -> Path:
    """Cargo's own folder, which we only read."""
    return Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")


def _created(folder: str) -> Path:
    path = Path(folder).absolute()
    path.mkdir(parents=True, exist_ok=True)
    return path
