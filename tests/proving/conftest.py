import pytest

from oxide_lsp.engine.tools import Tools


@pytest.fixture
async def tools():
    async with Tools() as started:
        yield started
