"""The folders that the user has trusted. The record is outside every workspace, so none can trust itself."""

import hashlib
from pathlib import Path

from oxide_lsp.workspace import folders


def _record(folder: Path) -> Path:
    return folders.state() / "trusted" / hashlib.sha256(bytes(folder.resolve())).hexdigest()


def is_trusted(folder: Path) -> bool:
    return any(_record(parent).exists() for parent in (folder, *folder.parents))


def trust(folder: Path) -> None:
    record = _record(folder)
    record.parent.mkdir(exist_ok=True)
    record.write_bytes(bytes(folder.resolve()))
