import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from oxide_lsp.errors import ToolError
from oxide_lsp.executors.pool import ExecutorPool
from oxide_lsp.launch import storage
from tests.gpu import cases


@pytest.fixture
async def executors():
    async with ExecutorPool() as pool:
        yield pool


@pytest.fixture
async def gpu(executors):
    try:
        return await executors.gpu(0)
    except ToolError as error:
        pytest.skip(str(error).partition(".")[0])


@pytest.fixture(scope="session")
def prepared(tmp_path_factory):
    """Loads a case by its name. They are compiled when the first is asked for, so a test that skips costs nothing."""
    folder = Path(os.environ.get("OXIDE_LSP_PREPARED") or tmp_path_factory.mktemp("prepared"))

    def load(name):
        if not any(folder.iterdir()):
            with ThreadPoolExecutor() as pool:  # the test's own event loop may be running
                pool.submit(asyncio.run, cases.prepare_all(folder)).result()
        return storage.load(folder / name)

    return load
