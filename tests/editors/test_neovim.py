import subprocess
from pathlib import Path

import pytest

from tests.conftest import ROOT


@pytest.mark.parametrize("flow", ["trusted", "untrusted", "beside_rust_analyzer"])
def test_the_plugin_in_real_neovim(project, env, flow):
    script, start = Path(__file__).with_name("neovim.lua"), "set rtp^=. | filetype on | runtime plugin/oxide_lsp.lua"
    command = ["nvim", "--clean", "--headless", "--cmd", start, "-l", script, project / "src/main.rs", flow]
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0 and "stack traceback" not in done.stderr, done.stderr
    assert (project.parent / "compiled").exists() == (flow != "untrusted")
