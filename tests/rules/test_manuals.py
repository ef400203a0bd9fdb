"""Each rule's manual has a wrong and a right example. Both must compile, and do what they say."""

import subprocess
import sys

import pytest

from oxide_analyzers.rules import ALL_RULES, COSTS, PROOFS
from oxide_lsp.features import batch
from tests.conftest import ROOT


def rust_file_of(diagnostic):
    """A warning on the manifest points to the kernels."""
    is_on_manifest = diagnostic.span.path.endswith(".toml")
    return diagnostic.related[0].span.path if is_on_manifest else diagnostic.span.path


@pytest.mark.parametrize("name", sorted(ALL_RULES.keys() - PROOFS))
def test_examples(name, tmp_path):
    rule = ALL_RULES[name]
    if rule.manifest:
        (tmp_path / "Cargo.toml").write_text(f'[package]\nname = "pinned"\nedition = "2024"\n{rule.manifest}')
    for kind in ("bad", "good"):
        (tmp_path / f"{kind}.rs").write_text(rule.example(kind))
    settings = {"prove": {"enable": False}, "cost": {"enable": name in COSTS}}
    report = batch.check([tmp_path], compile_=True, overrides=settings)
    # An index of the wrong space is a type error too, and an example of a mistake need not be fast.
    relevant = [diagnostic for diagnostic in report.diagnostics if name in COSTS or diagnostic.severity != "hint"]
    findings = [diagnostic for diagnostic in relevant if (name, diagnostic.code) != ("disjoint-index-space", "E0308")]
    assert {(rust_file_of(finding), finding.code) for finding in findings} == {(f"{tmp_path}/bad.rs", name)}
    assert not report.troubles and report.kernels >= 2
    assert len(report.notes) == len(relevant) - len(findings)


def test_generated_files_are_current():
    subprocess.run([sys.executable, ROOT / "scripts/generate.py", "--check"], check=True)
