import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import EXAMPLES, ROOT

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("plugin", ["", "nvim-dap"])
def test_debug_starts_a_session(gpu, plugin):
    if plugin and "NVIM_DAP" not in os.environ:
        pytest.skip("NVIM_DAP does not name a clone of nvim-dap")
    paths = f".,{os.environ['NVIM_DAP']}" if plugin else "."
    start = f"set rtp^={paths} | filetype on | runtime! plugin/*.lua"
    script = Path(__file__).with_name("debugging.lua")
    command = ["nvim", "--clean", "--headless", "--cmd", start, "-l", script]
    env = os.environ | {"PYTHON": sys.executable}
    done = subprocess.run(
        [*command, EXAMPLES / "reduction.rs"],
        cwd=ROOT,
        env=env,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert done.returncode == 0 and "stack traceback" not in done.stderr, done.stderr
