"""What holds for every rule."""

from pathlib import Path

import pytest

from oxide_analyzers import rules
from oxide_analyzers.analysis import Analyzer
from oxide_analyzers.model.dialect import SourceDetail
from oxide_analyzers.rules import ALL_RULES, PROOFS, RULES
from oxide_analyzers.rules.rule import Rule
from tests.markup import PRELUDE, ROOT, analyse, kernel, program

HERE = Path(__file__).parent


def test_every_rule_is_listed_and_has_its_own_file_and_tests():
    listed = {name.replace("-", "_") for name in ALL_RULES.keys() - PROOFS}
    files = Path(rules.__file__).parent.glob("*.py")
    with_manual = {file.stem for file in files if "```rust bad" in file.read_text(encoding="utf-8")}
    assert with_manual - {"proved", "rule"} == listed, "list a new rule in rules/__init__.py"
    assert {name for name in listed if not (HERE / f"test_{name}.py").exists()} == set()


@pytest.mark.parametrize("name", RULES)
def test_the_manuals_examples_do_what_they_say(name):
    assert {diagnostic.code for diagnostic in analyse(RULES[name].example("bad")).diagnostics} == {name}
    assert analyse(RULES[name].example("good")).diagnostics == []


@pytest.mark.parametrize("cut", ["\0", "fn main", "fn blocks"], ids=["known sizes", "any sizes", "no launches"])
def test_no_rule_minds_the_habits_of_real_kernels(cut):
    analysis = analyse((HERE / "habits.rs").read_text().partition(cut)[0])
    assert len(analysis.kernels) == 10 and not analysis.unchecked
    assert len(analysis.launches) == (0 if cut == "fn blocks" else 10)
    assert [diagnostic.message for diagnostic in analysis.diagnostics] == []


def test_a_sketch_of_a_cpp_kernel_gets_only_the_rules_that_need_no_more():
    text = """
        #[ATTRIBUTE] fn k(out: *mut f32) { *out.add(cuda_std::thread::thread_idx_x() as usize / 2) += 1.0; }
        fn main() { module.get_function("k")?.launch().grid(1u32).block(32u32).arg(&out).arg(&more).launch()?; }
    """

    def codes(attribute):
        return {diagnostic.code for diagnostic in analyse(text.replace("ATTRIBUTE", attribute)).diagnostics}

    assert RULES["launch-arguments"].needs is SourceDetail.SKETCH
    assert codes("cuda_cpp::kernel") == {"launch-arguments"}
    assert codes("cuda_std::kernel") == {"launch-arguments", "disjoint-shared-index"}


def test_a_rule_that_raises_does_not_silence_the_others(monkeypatch):
    monkeypatch.setitem(RULES, "broken", Rule("broken", lambda context: 1 / 0))
    analysis = Analyzer().analyse(program({ROOT: PRELUDE + kernel("out[i / 2] = 1.0;", "out: &mut [f32]")}))
    assert [diagnostic.code for diagnostic in analysis.diagnostics] == ["disjoint-shared-index"]
    assert [note.message for note in analysis.unchecked] == [
        "`k` was not checked for broken, because of an internal error in oxide-lsp"
    ]
