import pytest

from oxide_analyzers.diagnostics import Thread
from oxide_analyzers.text import Derived, Source, Span


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_lines_and_columns(ending):
    source = Source("/a.rs", f"größe{ending}\tlet x; {ending}".encode())
    offset = source.data.index(b"let")
    assert [source.line(number) for number in range(len(source.line_starts))] == ["größe", "\tlet x; ", ""]
    assert (source.line_of(offset), source.before(offset)) == (1, "\t")
    assert source.code_on(1) == Span("/a.rs", offset, offset + len("let x;"))
    assert source.own_line(offset, "#[a]") == f"#[a]{ending}\t"
    assert source.own_line(offset + 4, "mut") == "mut "


def test_derived_text_maps_back_to_its_origins():
    home = Span("/a.rs", 0, 1)
    pieces = [(b"copy", Span("/a.rs", 10, 14)), (b"", None), (b"ours", None), (b"stand-in", Span("/a.rs", 5, 7))]
    derived = Derived.of("/derived", pieces, home)
    assert derived.span(1, 3) == Span("/a.rs", 11, 13)
    assert derived.span(5, 7) == home
    assert derived.span(0, 16) == Span("/a.rs", 10, 14)
    assert derived.origin(12) == Span("/a.rs", 5, 7)
    assert list(derived.pieces(2, 6)) == [(b"py", Span("/a.rs", 12, 14)), (b"ou", None)]


def test_a_thread_is_named_with_the_coordinates_that_matter():
    thread = Thread(block=(2, 0, 0), thread=(0, 0, 1))
    assert str(thread) == "thread (0, 0, 1) of block 2"
    assert thread.within(grid=(4, 4, 1), block=(1, 1, 2)) == "thread (0, 0, 1) of block (2, 0)"
