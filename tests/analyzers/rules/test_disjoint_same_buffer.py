from tests.markup import CLEAR, PRELUDE, analyse, kernel, macro_launch, text_at, verdicts

IN_PLACE = macro_launch("slice(out), 4096usize, slice_mut(out)")
SWAP_NEIGHBOURS = kernel(CLEAR.replace("0.0", "a[i ^ 1]"))


def test_in_place_with_a_read_of_the_neighbour():
    analysis = analyse(PRELUDE + SWAP_NEIGHBOURS + IN_PLACE)
    (diagnostic,) = analysis.diagnostics
    assert (diagnostic.severity, diagnostic.code) == ("error", "disjoint-same-buffer")
    assert diagnostic.message.startswith("this buffer is both `a` and `out`, so there is a data race: thread 0 of")
    assert text_at(analysis, diagnostic.span) == "slice_mut(out)"


def test_in_place_with_each_thread_on_its_own_element():
    assert verdicts(kernel(CLEAR.replace("0.0", "a[i]")) + IN_PLACE) == []


def test_two_buffers():
    assert verdicts(SWAP_NEIGHBOURS + macro_launch()) == []


def test_a_launch_that_cannot_run_has_no_race():
    assert verdicts(SWAP_NEIGHBOURS + IN_PLACE.replace("(256, 1, 1)", "(2048, 1, 1)")) == ["error launch-limits"]
