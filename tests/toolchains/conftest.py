import shutil

import pytest

from oxide_lsp.features import batch
from tests.conftest import EXAMPLES
from tests.server.conftest import start  # noqa: F401


class Copy:
    def __init__(self, name, folder):
        self.folder = shutil.copytree(EXAMPLES / name, folder, dirs_exist_ok=True)

    def text(self, file):
        return (self.folder / file).read_text()

    def replace(self, file, old, new):
        assert old in self.text(file)
        (self.folder / file).write_text(self.text(file).replace(old, new, 1))

    def findings(self):
        """As `severity code: message`."""
        found = batch.check([self.folder], compile_=False).diagnostics
        return [f"{one.severity} {one.code}: {one.message}" for one in found]


@pytest.fixture
def copy(tmp_path):
    """An example project, in the folder that `start` serves."""
    return lambda name: Copy(name, tmp_path / "my wörkspace")
