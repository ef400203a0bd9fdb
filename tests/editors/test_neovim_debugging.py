"""No package registry has nvim-dap. With NVIM_DAP set to a clone of it, the whole session runs through that too."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import EXAMPLES, ROOT

PLUGINS = {"terminal": "."}
if "NVIM_DAP" in os.environ:
    PLUGINS["nvim-dap"] = f".,{os.environ['NVIM_DAP']}"


def debug_in_neovim(plugin_folders, env, *arguments):
    start = f"set rtp^={plugin_folders} | filetype on | runtime! plugin/*.lua"
    script = Path(__file__).with_name("debugging.lua")
    command = ["nvim", "--clean", "--headless", "--cmd", start, "-l", script, EXAMPLES / "matmul.rs", *arguments]
    env = env | {"PYTHON": sys.executable}
    return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=300, check=False)


@pytest.mark.parametrize("front_end", PLUGINS)
def test_a_click_on_debug_starts_a_session_on_the_emulator(env, front_end):
    done = debug_in_neovim(PLUGINS[front_end], env)
    assert done.returncode == 0 and "stack traceback" not in done.stderr, done.stderr
