from functools import partial

import pytest

from oxide_lsp.engine.service import Service
from oxide_lsp.workspace.loading import LoadContext
from oxide_lsp.workspace.settings import Compile, Settings
from tests.compile.projects import with_own_library, write


class Compiled:
    def __init__(self, snapshot):
        self.snapshot, result = snapshot, snapshot.compilation
        names = {kernel.key: kernel.name for kernel in snapshot.analysis.kernels}
        self.entries = {entry.signature.entry: entry for found in result.entries.values() for entry in found}
        self.failures = {names[key]: reason for key, reason in result.failures.items()}
        self.errors = [
            (one.code, snapshot.project.source(one.span.path).text(one.span.start, one.span.end))
            for one in result.diagnostics
        ]
        self.trouble, self.notices = result.trouble, result.notices

    @property
    def only(self):
        assert not (self.failures or self.errors), (self.failures, self.errors)
        (entry,) = self.entries.values()
        assert entry.resources.registers > 0  # so ptxas accepted it
        return entry


@pytest.fixture
async def compile_(tmp_path):
    """Compiles a path, or text as `main.rs` beside the other `files`."""
    service = Service()

    async def run(source, files=None, root="main.rs", **settings):
        path = source
        if isinstance(source, str):
            path = tmp_path / root
            write(tmp_path, {root: source, **(files or {})})
        snapshot = await service.analyse(path, LoadContext(Settings(Compile(**settings))))
        return Compiled(await service.compiled(snapshot))

    yield run
    await service.close()


@pytest.fixture
def own_library(tmp_path):
    return partial(with_own_library, tmp_path)
