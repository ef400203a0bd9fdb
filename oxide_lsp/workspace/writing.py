"""Write a file of the user's so that a failure loses nothing, and a success changes nothing but its content."""

import codecs
import contextlib
import errno
import os
import shutil
import stat
import uuid
from pathlib import Path


def replace_bytes(path: Path, data: bytes) -> None:
    """Keeps the file's mode, its owner and any link to it. An `OSError` leaves the file and its folder as they were."""
    file = path.resolve()
    before = file.stat() if file.exists() else None
    if before is not None and not (before.st_mode & stat.S_IWUSR and os.access(file, os.W_OK)):
        raise PermissionError(errno.EACCES, "it is read-only")
    replacement = file.with_name(f".{uuid.uuid4().hex}.new")
    try:
        replacement.write_bytes(data)
        if before is not None:
            with contextlib.suppress(PermissionError, AttributeError):  # only root may give a file away, on POSIX
                os.chown(replacement, before.st_uid, before.st_gid)
            shutil.copymode(file, replacement)
        replacement.replace(file)
    finally:
        replacement.unlink(missing_ok=True)


def replace_text(path: Path, text: str) -> None:
    """The same for text whose lines end in `\\n`. It gets the file's own line ends and byte order mark."""
    before = path.read_bytes() if path.exists() else b""
    data = text.encode()
    if b"\r\n" in before:
        data = data.replace(b"\n", b"\r\n")
    if before.startswith(codecs.BOM_UTF8):
        data = codecs.BOM_UTF8 + data
    replace_bytes(path, data)
