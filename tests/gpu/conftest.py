import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from oxide_lsp.errors import ToolError
from oxide_lsp.executors.runner import Runner
from oxide_lsp.launch.prepared import PreparedLaunch
from tests.gpu import cases


@pytest.fixture
async def runner():
    runner = Runner()
    yield runner
    await runner.close()


@pytest.fixture
async def gpu(runner):
    try:
        return await runner.device()
    except ToolError as error:
        pytest.skip(str(error).partition(".")[0])


@pytest.fixture(scope="session")
def prepared(tmp_path_factory):
    """They are compiled when the first is asked for, so a test that skips costs nothing."""
    folder = Path(os.environ.get("OXIDE_LSP_PREPARED") or tmp_path_factory.mktemp("prepared"))

    def load(name):
        if not any(folder.iterdir()):
            with ThreadPoolExecutor() as pool:
                pool.submit(asyncio.run, cases.prepare_all(folder)).result()
        return PreparedLaunch.load(folder / name)

    return load
