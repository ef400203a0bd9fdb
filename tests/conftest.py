from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
GOOD_EXAMPLES = sorted(EXAMPLES.glob("*.rs"))


@pytest.fixture(scope="session", autouse=True)
def own_folders(tmp_path_factory):
    """The tests leave the user's cache and trust alone, and start from an empty cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OXIDE_LSP_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("OXIDE_LSP_STATE", str(tmp_path_factory.mktemp("state")))
        yield
