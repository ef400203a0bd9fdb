"""The folders that the user has trusted. The record is outside every workspace, so none can trust itself.

Each has a file that is named by the hash of its real path. The file holds that path, for a person who looks.
"""

import hashlib
from pathlib import Path

from oxide_lsp.workspace import folders


def is_trusted(folder: Path) -> bool:
    """Trusting a folder trusts all that is inside it."""
    return any(_record_of(enclosing).exists() for enclosing in (folder, *folder.parents))


def trust(folder: Path) -> None:
    record = _record_of(folder)
    record.parent.mkdir(exist_ok=True)
    record.write_bytes(bytes(folder.resolve()))


def _record_of(folder: Path) -> Path:
    name = hashlib.sha256(bytes(folder.resolve())).hexdigest()
    return folders.state() / "trusted" / name
