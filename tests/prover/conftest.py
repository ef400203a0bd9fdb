from dataclasses import replace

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
        snapshot = replace(snapshot, compilation=await tools.compile(snapshot))
        assert not snapshot.compilation.failures, snapshot.compilation.diagnostics
        kernels = snapshot.analysis.kernels
        proofs = {kernel.key: await proving.with_findings(tools, snapshot, kernel) for kernel in kernels}
        return replace(snapshot, proofs=proofs), {kernel.name: proofs[kernel.key][0][0] for kernel in kernels}

    return run
