import pytest

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.interpreter.dispatch import EVALUATORS
from oxide_analyzers.flow.layouts import LayoutFinder
from oxide_analyzers.syntax.parse import MAX_BYTES, MAX_NESTING, RefusedError, parse
from oxide_analyzers.text import Source
from tests.markup import PRELUDE, analyse, kernel, verdicts


def test_a_huge_file_is_refused():
    with pytest.raises(RefusedError, match="files over 4 MiB"):
        parse(Source("/a.rs", b" " * (MAX_BYTES + 1)))


def test_deep_nesting_is_refused_unless_it_is_in_a_comment():
    with pytest.raises(RefusedError, match="nest more than"):
        parse(Source("/a.rs", b"fn f() { " + b"(" * 10_000))
    assert not parse(Source("/a.rs", b"// " + b"(" * 10_000)).tree.root_node.has_error


def test_nesting_up_to_the_limit_is_analysed():
    depth = MAX_NESTING - 8
    body = "if n > 0 { " * depth + "if i < out.len() { *out.get_unchecked_mut(i / 2) = 0.0; }" + " }" * depth
    assert verdicts(kernel(body)) == ["error disjoint-shared-index"]


def test_an_endless_expression_is_unchecked_not_safe():
    analysis = analyse(PRELUDE + kernel("let x = " + " + ".join(["i"] * 20_000) + ";"))
    assert [note.message for note in analysis.unchecked] == [
        "`k` was not checked, because an expression is too long to follow"
    ]


@pytest.mark.parametrize(
    "items",
    [
        "fn f0(x: usize) -> usize { f0(x + 1) }",
        "".join(f"fn f{n}(x: usize) -> usize {{ f{n + 1}(x) + f{n + 1}(x + 1) + f{n + 1}(x + 2) }}" for n in range(40)),
        "const A: usize = B; const B: usize = A; fn f0(x: usize) -> usize { A + x }",
        "mod p { pub use super::q::*; } mod q { pub use super::p::*; } use p::*; use q::f0;",
        "macro_rules! again { ($x:expr) => { again!($x) + again!($x) } } fn f0(x: usize) -> usize { again!(x) }",
    ],
    ids=["recursion", "exponential", "constants", "imports", "macros"],
)
def test_cycles_and_blow_ups_end(items):
    assert (
        verdicts(kernel("let at = f0(i); if at < out.len() { *out.get_unchecked_mut(at) = 0.0; }", items=items)) == []
    )


def test_a_fault_of_the_interpreter_costs_one_kernel(monkeypatch):
    monkeypatch.setitem(EVALUATORS, "float_literal", lambda interp, node: 1 / 0)
    analysis = analyse(PRELUDE + "#[kernel] fn broken() { 1.0; } #[kernel] fn racy(out: &mut [u8]) { out[0] += 1; }")
    assert [note.message for note in analysis.unchecked] == [
        "`broken` was not checked, because of an internal error in oxide-lsp"
    ]
    assert [diagnostic.code for diagnostic in analysis.diagnostics] == ["disjoint-shared-index"]


def test_a_variable_that_refers_to_itself_ends():
    assert verdicts(kernel("let mut x = 0; x = &mut x; x.count_ones();")) == []


def test_a_macro_that_grows_without_end_gets_a_note_at_its_call():
    growing = "macro_rules! m { ($($t:tt)*) => { m!($($t)* $($t)*); } }\nm! { #[kernel] fn lost() {} }\n"
    analysis = analyse(PRELUDE + growing + kernel("m!(1);"))
    (note,) = analysis.unchecked
    assert "past the limit of expansion" in note.message and note.span.start == (PRELUDE + growing).index("m! {")
    assert [found.name for found in analysis.kernels] == ["k"]


def test_the_terms_that_layouts_build_grow_with_the_stores_and_no_faster():
    def terms_built(stores):
        lines = [f"*out.as_mut_ptr().add(row * (n + {number}) + col) = 0.0;" for number in range(stores)]
        ids = "let (row, col) = (thread::index_2d_row(), thread::index_2d_col());"
        (trace,) = analyse(PRELUDE + kernel(ids + "".join(lines))).traces.values()
        before = terms.unknown(object()).serial
        finder = LayoutFinder(trace)
        assert all(finder.layout_of(access) for access in trace.accesses) and len(trace.accesses) == stores
        return terms.unknown(object()).serial - before

    assert terms_built(40) <= 12 * terms_built(4)
