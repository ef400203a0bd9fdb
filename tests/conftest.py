import os
import shlex
import sys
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


@pytest.fixture
def programs(tmp_path_factory, monkeypatch):
    """Puts a Python script on PATH."""
    folder = tmp_path_factory.mktemp("bin")
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def install(name, script):
        (folder / name).write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$0.py" "$@"\n')
        (folder / name).chmod(0o755)
        (folder / f"{name}.py").write_text(script)
        return folder / name

    return install


@pytest.fixture
def nvidia_smi(programs):
    """It answers our two questions as the real one does."""
    answer = "import sys; print('CUDA Version        : {1}' if '--version' in sys.argv else '{0}')"
    return lambda capability, cuda: programs("nvidia-smi", answer.format(capability, cuda))
