import pytest

from tests.markup import PRELUDE, analyse, finding, kernel, text_at, verdicts


def view(name, start):
    return f"let mut {name} = DisjointSlice::<f32>::from_raw_parts({start}, n);"


def write(name):
    return f"if let Some(cell) = {name}.get_mut(thread::index_1d()) {{ *cell = 1.0; }}"


def two_views(second_start):
    body = view("low", "data") + view("high", second_start) + write("low") + write("high")
    return kernel(body, "n: usize, data: *mut f32")


def test_slices_that_are_shifted_against_each_other():
    assert finding(two_views("data.add(1)")).startswith(
        "error disjoint-aliased: this slice overlaps another over `data`, so there is a data race: threads 1 and 0"
    )


def test_slices_that_follow_each_other():
    assert verdicts(two_views("data.add(n)")) == []


def test_two_slices_of_the_same_elements_in_use_together():
    assert finding(two_views("data")).startswith("warning disjoint-aliased: this slice and another cover the same part")


def test_a_second_slice_that_is_made_when_the_first_is_done_with():
    body = view("low", "data") + write("low") + view("high", "data") + write("high")
    assert verdicts(kernel(body, "n: usize, data: *mut f32")) == []


@pytest.mark.parametrize("order", [("out", "shifted"), ("shifted", "out")])
def test_over_a_parameter_the_slice_that_was_made_is_underlined(order):
    body = view("shifted", "out.as_mut_ptr().add(1)") + "".join(map(write, order))
    analysis = analyse(PRELUDE + kernel(body))
    (diagnostic,) = analysis.diagnostics
    assert diagnostic.code == "disjoint-aliased"
    assert text_at(analysis, diagnostic.span).startswith("DisjointSlice::<f32>::from_raw_parts")
