"""Each rule's manual has a wrong and a right example. Both must compile, and do what they say."""

import subprocess
import sys

import pytest

from oxide_analyzers.rules import RULES
from oxide_lsp.engine import batch
from tests.conftest import ROOT


@pytest.mark.parametrize("name", sorted(RULES))
def test_examples(name, tmp_path):
    for kind in ("bad", "good"):
        (tmp_path / f"{kind}.rs").write_text(RULES[name].example(kind))
    report = batch.check([tmp_path], compile_=True)
    assert {(one.span.path, one.code) for one in report.diagnostics} == {(f"{tmp_path}/bad.rs", name)}
    assert not report.troubles and report.kernels >= 2
    assert not [note for note in report.notes if "cuda-device lacks" not in note.message]


def test_generated_files_are_current():
    subprocess.run([sys.executable, ROOT / "scripts/generate.py", "--check"], check=True)
