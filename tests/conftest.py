import gc
import os
import shlex
import sys
from pathlib import Path

import pytest

from oxide_lsp.workers import worker
from tests import warm

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
GOOD_EXAMPLES = sorted(EXAMPLES.glob("*.rs"))

# As in the product's own processes.
gc.set_threshold(100_000, 10, 10)
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="session", autouse=True)
def own_folders(tmp_path_factory):
    """The tests leave the user's cache and trust alone, and start from an empty cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OXIDE_LSP_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("OXIDE_LSP_STATE", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session", autouse=True)
def warm_starts():
    with pytest.MonkeyPatch.context() as patch, warm.serving(patch):
        patch.setattr(worker, "_COMMAND", (*warm.PYTHON, *worker._COMMAND[1:]))
        yield


@pytest.fixture
def cold_starts(monkeypatch):
    """Each command and each worker is a new Python, as it is for users."""
    monkeypatch.delenv(warm.VARIABLE)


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
