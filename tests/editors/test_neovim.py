import subprocess
from pathlib import Path

import pytest

from tests.conftest import ROOT


@pytest.mark.parametrize("flow", ["trusted", "freshness", "untrusted", "beside_rust_analyzer"])
def test_the_plugin_in_real_neovim(project, tiles, env, flow):
    script, start = Path(__file__).with_name("neovim.lua"), "set rtp^=. | filetype on | runtime plugin/oxide_lsp.lua"
    command = ["nvim", "--clean", "--headless", "--cmd", start, "-l", script, project / "src/main.rs", flow]
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0 and "stack traceback" not in done.stderr, done.stderr
    assert (project.parent / "compiled").exists() == (flow != "untrusted")
    assert (tiles / "Cargo.lock").exists() == (flow == "trusted")


def test_it_attaches_to_cuda_cpp(env):
    script = """
        vim.secure.read = function() return false end
        vim.lsp.enable('oxide_lsp')
        vim.cmd.edit('examples/baracuda/kernels/blend.cu')
        assert(vim.wait(90000, function() return vim.lsp.get_clients({ bufnr = 0 })[1] end))
        local asked = { textDocument = { uri = vim.uri_from_bufnr(0) } }
        local lenses = vim.lsp.get_clients()[1]:request_sync('textDocument/codeLens', asked, 90000).result
        assert(lenses[1].command.title == 'Run' and lenses[1].range.start.line == 2)
    """
    command = ["nvim", "--clean", "--headless", "--cmd", "set rtp^=. | filetype on", "-l", "-"]
    subprocess.run(command, cwd=ROOT, env=env, input=script, text=True, timeout=300, check=True)
