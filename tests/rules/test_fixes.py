"""Every quick fix clears its finding, and leaves code that compiles."""

import subprocess

import pytest

from oxide_analyzers.rules import RULES
from oxide_lsp.features import batch
from tests.markup import analyse, fixed

FIXES = {
    "disjoint-unbounded": "out.get_mut(cuda_device::thread::index_1d()) { *element = 0.0 }",
    "disjoint-unrewritten-index": "#[cuda_device::device]\nfn own_position",
    "launch-contract": "LaunchConfig1D::new(8, 128, 0)",
    "launch-cooperative": "    #[cuda_device::cooperative_launch]\n    pub fn clear",
    "launch-coverage": "let blocks = (1000 + 256 - 1) / 256;",
    "stride-mismatch": "thread::index_2d(8)",
}


def test_these_are_all_the_fixes():
    diagnostics = [diagnostic for rule in RULES.values() for diagnostic in analyse(rule.example("bad")).diagnostics]
    assert {diagnostic.code for diagnostic in diagnostics if diagnostic.fix} == set(FIXES)


def test_no_fix_deletes_a_comment():
    text = RULES["launch-coverage"].example("bad").replace("1000 / 256", "1000 /* all of them */ / 256")
    assert "/* all of them */" in (fixed(text) if analyse(text).diagnostics[0].fix else text)


@pytest.mark.parametrize("name", FIXES)
def test_fix(name, tmp_path):
    text = fixed(RULES[name].example("bad"))
    assert FIXES[name] in text
    (tmp_path / "k.rs").write_text(text)
    report = batch.check([tmp_path], compile_=True, overrides={"prove": {"enable": False}, "cost": {"enable": False}})
    assert not (report.diagnostics or report.troubles or report.notes)
    # The preview leaves the host code out, so rustc's parser is given the whole file.
    parse = ["rustc", "-Zparse-crate-root-only", "--edition=2024", "k.rs"]
    subprocess.run(["env", "RUSTC_BOOTSTRAP=1", *parse], cwd=tmp_path, check=True)
