"""Each rule's manual has a wrong and a right example. Both must compile, and do what they say."""

import subprocess
import sys

import pytest

from oxide_analyzers.rules import ALL_RULES, COSTS, PROOFS
from oxide_lsp.engine import batch
from tests.conftest import ROOT


@pytest.mark.parametrize("name", sorted(ALL_RULES.keys() - PROOFS))
def test_examples(name, tmp_path):
    rule = ALL_RULES[name]
    if rule.manifest:
        (tmp_path / "Cargo.toml").write_text(f'[package]\nname = "pinned"\nedition = "2024"\n{rule.manifest}')
    for kind in ("bad", "good"):
        (tmp_path / f"{kind}.rs").write_text(rule.example(kind))
    report = batch.check([tmp_path], compile_=True)
    # An index of the wrong space is a type error too, and an example of a mistake need not be fast.
    relevant = [one for one in report.diagnostics if name in COSTS or one.severity != "hint"]
    found = [one for one in relevant if (name, one.code) != ("disjoint-index-space", "E0308")]
    # A warning on the manifest points to the kernels.
    spans = [(one.related[0].span if one.span.path.endswith(".toml") else one.span, one.code) for one in found]
    assert {(span.path, code) for span, code in spans} == {(f"{tmp_path}/bad.rs", name)}
    assert not report.troubles and report.kernels >= 2
    assert len(report.notes) == len(relevant) - len(found)


def test_generated_files_are_current():
    subprocess.run([sys.executable, ROOT / "scripts/generate.py", "--check"], check=True)
