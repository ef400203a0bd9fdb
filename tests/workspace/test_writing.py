import errno
import os
from pathlib import Path

import pytest

from oxide_lsp.workspace import writing


def test_a_link_stays_a_link_and_the_file_keeps_its_mode_and_owner(tmp_path):
    file = tmp_path / "real"
    file.write_text("old")
    file.chmod(0o750)
    if os.getuid() == 0:
        os.chown(file, 1234, 1234)
    before = file.stat()
    (tmp_path / "link").symlink_to(file)
    writing.replace_bytes(tmp_path / "link", b"new")
    after = file.stat()
    assert (tmp_path / "link").is_symlink() and file.read_text() == "new"
    assert (after.st_mode, after.st_uid, after.st_gid) == (before.st_mode, before.st_uid, before.st_gid)


def test_a_read_only_file_is_left_alone(tmp_path):
    file = tmp_path / "file"
    file.write_text("old")
    file.chmod(0o444)
    with pytest.raises(PermissionError, match="read-only"):
        writing.replace_bytes(file, b"new")
    assert file.read_text() == "old"


def test_a_full_disk_leaves_the_folder_as_it_was(tmp_path, monkeypatch):
    def write_half(path, data):
        path.write_text("ne")
        raise OSError(errno.ENOSPC, "No space left on device")

    file = tmp_path / "file"
    file.write_text("old")
    monkeypatch.setattr(Path, "write_bytes", write_half)
    with pytest.raises(OSError, match="No space"):
        writing.replace_bytes(file, b"new")
    assert [(left.name, left.read_text()) for left in tmp_path.iterdir()] == [("file", "old")]
