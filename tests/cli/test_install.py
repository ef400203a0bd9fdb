"""The package works when it is installed, away from the checkout."""

import re
import shlex
import shutil
import subprocess
import sys

from tests.conftest import EXAMPLES, ROOT


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def install(home, *arguments):
    """Into a new environment. Gives the command."""
    run(sys.executable, "-m", "venv", "--without-pip", home / "env")
    run(sys.executable, "-m", "pip", "--python", home / "env/bin/python", "install", "-q", "--no-compile", *arguments)
    return home / "env/bin/oxide-lsp"


def packaged_files(home):
    (packages,) = (home / "env/lib").glob("*/site-packages")
    files = (file for name in ("oxide_lsp", "oxide_analyzers") for file in (packages / name).rglob("*"))
    return {file.relative_to(packages) for file in files if file.is_file()}


def test_the_wheel_works_and_an_install_from_git_has_the_same_files(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # each module is compiled once, when first used
    monkeypatch.delenv("PYTHONPATH", raising=False)
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT)
    oxide = install(tmp_path, next(tmp_path.glob("*.whl")), "pytest")
    assert install(tmp_path / "git", "--no-deps", f"git+{ROOT.as_uri()}").exists()
    assert packaged_files(tmp_path / "git") == packaged_files(tmp_path), "are all new files committed?"

    shutil.copytree(EXAMPLES, tmp_path / "examples")
    assert "registers" in run(oxide, "ptx", "examples/matmul.rs", cwd=tmp_path)
    assert "proved" in run(oxide, "prove", "examples/scale.rs", cwd=tmp_path)
    (quick_start,) = re.findall(r"(?m)^\.venv/bin/oxide-lsp (debug .*)$", (ROOT / "README.md").read_text())
    assert "$1 = 5880\n" in run(oxide, *shlex.split(quick_start), cwd=tmp_path)
    check = [oxide, "check", "--no-prove", "examples"]
    mistakes = subprocess.run(check, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert mistakes.returncode == 1 and "error[stride-varies]" in mistakes.stdout and not mistakes.stderr
    monkeypatch.setenv("KERNELS_ON", "cpu")
    assert " passed" in run(oxide.with_name("pytest"), "-W", "error", "examples/python", cwd=tmp_path)
    shutil.rmtree(tmp_path / "env")
