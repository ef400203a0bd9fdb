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
    # An index of the wrong space is a type error too.
    found = [one for one in report.diagnostics if (name, one.code) != ("disjoint-index-space", "E0308")]
    assert {(one.span.path, one.code) for one in found} == {(f"{tmp_path}/bad.rs", name)}
    assert not report.troubles and report.kernels >= 2
    assert len(report.notes) == len(report.diagnostics) - len(found)


def test_generated_files_are_current():
    subprocess.run([sys.executable, ROOT / "scripts/generate.py", "--check"], check=True)
