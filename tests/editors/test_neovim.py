import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.conftest import EXAMPLES, ROOT


def test_the_plugin_in_real_neovim(tmp_path):
    file = shutil.copy(EXAMPLES / "mistakes/disjoint_shared_index.rs", tmp_path)
    folders = {f"XDG_{kind}_HOME": str(tmp_path) for kind in ("STATE", "DATA", "CACHE")}
    env = os.environ | folders | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    script = Path(__file__).with_name("neovim.lua")
    command = ["nvim", "--clean", "--headless", "--cmd", "set rtp^=. | filetype on", "-l", script, file]
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=200, check=False)
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert seen["diagnostics"] == ["disjoint-shared-index"]
    assert (
        seen["lenses"][:4] == ["Run", "Debug", "Sanitize", "PTX"] and ".entry halve(" in seen["ptx"] and seen["beside"]
    )
    assert (seen["run"], seen["terminal"]) == (["one", "two"], "it's $HOME")
