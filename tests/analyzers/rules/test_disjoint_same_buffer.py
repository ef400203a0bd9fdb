from tests.markup import CLEAR, PRELUDE, analyse, kernel, launch, macro_launch, text_at, verdicts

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


def test_one_raw_pointer_that_is_passed_twice():
    stencil = kernel("*to.add(i) = *from.add(i + 1);", parameters="from: *const f32, to: *mut f32")
    address = "let start = out.cu_deviceptr() as *mut f32;"
    in_place = launch(4, 256, "start as *const f32, start", before=address)
    assert verdicts(stencil + in_place) == ["error disjoint-same-buffer"]
    assert verdicts(stencil + launch(4, 256, "start.add(2048), start", before=address)) == []
    assert verdicts(stencil + launch(4, 256, "a.cu_deviceptr() + 4, out.cu_deviceptr() + 4")) == []


def test_two_buffers():
    assert verdicts(SWAP_NEIGHBOURS + macro_launch()) == []


def test_a_launch_that_cannot_run_has_no_race():
    assert verdicts(SWAP_NEIGHBOURS + IN_PLACE.replace("(256, 1, 1)", "(2048, 1, 1)")) == ["error launch-limits"]
