import pytest

from oxide_analyzers.model.dialect import Generation
from tests.analyzers.rules.matrices import fill
from tests.markup import finding, kernel, verdicts


def writing(index, space, attributes=""):
    body = f"if let Some(cell) = {index}.and_then(|at| out.get_mut(at)) {{ *cell = 1.0; }}"
    return kernel(body, f"mut out: DisjointSlice<f32, {space}>", attributes)


@pytest.mark.parametrize(
    ("index", "space", "wanted"),
    [
        ("Some(thread::index_1d())", "Index2D<64>", "`Index1D`, but `out` is of `Index2D`"),
        ("thread::index_2d::<64>()", "Index1D", "`Index2D`, but `out` is of `Index1D`"),
        ("thread::index_2d::<64>()", "Index2D<32>", "`Index2D<64>`, but `out` is of `Index2D<32>`"),
        ("thread::warp_index()", "Index1D", "`WarpIndex`, but `out` is of `Index1D`"),
    ],
)
def test_an_index_of_another_space(index, space, wanted):
    assert finding(writing(index, space)) == f"error disjoint-index-space: this index is for a slice of {wanted}"


@pytest.mark.parametrize(
    ("index", "space"),
    [
        ("Some(thread::index_1d())", "Index1D"),
        ("thread::index_2d::<64>()", "Index2D<64>"),
        ("thread::index_2d::<64>()", "Index2D<{ 8 * 8 }>"),
        ("thread::index_2d::<64>()", "Index2D<{ elsewhere::WIDTH }>"),
        ("thread::index_2d()", "Index2D<64>"),
        ("thread::index_2d_runtime(&out)", "Runtime2DIndex"),
        ("thread::warp_index()", "WarpIndex"),
        ("Some(thread::index_1d())", "elsewhere::Space"),
    ],
)
def test_an_index_of_the_slices_space_or_of_an_unknown_one(index, space):
    assert verdicts(writing(index, space)) == []


def test_v0_1_has_no_index_spaces():
    assert verdicts(kernel(fill("64")), Generation.V0_1) == []
    assert verdicts(kernel(fill("64")), Generation.V0_2) == ["error disjoint-index-space"]


def test_a_space_that_does_not_fit_the_contracts_domain():
    contract = "#[launch_contract(domain = 2)]"
    assert finding(writing("Some(thread::index_1d())", "Index1D", contract)) == (
        "error disjoint-index-space: a slice of `Index1D` does not fit a contract with `domain = 2`"
    )
    assert verdicts(writing("thread::index_2d::<64>()", "Index2D<64>", contract)) == []
