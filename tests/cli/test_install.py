"""The package works when it is installed, away from the checkout."""

import shutil
import subprocess
import sys

import pytest

from tests.conftest import EXAMPLES, ROOT


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_install(source, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # each module is compiled once, when first used
    if source == "wheel":
        run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT)
    what = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    run(sys.executable, "-m", "pip", "--python", tmp_path / "env/bin/python", "install", "-q", "--no-compile", what)
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    oxide = tmp_path / "env/bin/oxide-lsp"
    assert "registers" in run(oxide, "ptx", "examples/matmul.rs", cwd=tmp_path)
    assert "proved" in run(oxide, "prove", "examples/scale.rs", cwd=tmp_path)
    check = [oxide, "check", "--no-prove", "examples"]
    mistakes = subprocess.run(check, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert mistakes.returncode == 1 and "error[stride-varies]" in mistakes.stdout and not mistakes.stderr
    shutil.rmtree(tmp_path / "env")
