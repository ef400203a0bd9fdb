import pytest

from oxide_lsp.engine import batch, proving
from oxide_lsp.engine.tools import Tools


@pytest.fixture
async def tools():
    async with Tools() as made:
        yield made


@pytest.fixture
def prove(tools, tmp_path):
    """The snapshot of some text, with every kernel's proof on record."""

    async def run(source, name="main.rs"):
        (tmp_path / name).write_text(source)
        snapshot = batch.snapshot_of(tmp_path / name)
        snapshot.compilation = await tools.compile(snapshot)
        assert not snapshot.compilation.failures, snapshot.compilation.diagnostics
        found = {
            kernel.name: (await proving.record(tools, snapshot, kernel))[0] for kernel in snapshot.analysis.kernels
        }
        return snapshot, found

    return run
