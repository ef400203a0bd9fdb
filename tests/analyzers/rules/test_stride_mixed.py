from tests.analyzers.rules.matrices import fill
from tests.markup import CLEAR, finding, kernel, launch, verdicts

BOTH = kernel(fill("64") + CLEAR)


def test_a_1d_and_a_2d_index_on_one_slice():
    assert finding(BOTH).startswith(
        "error stride-mixed: `out` is written through a 1-D index here and a 2-D one elsewhere, "
        "so there is a data race: threads (0, 0) and (0, 1)"
    )


def test_in_one_row_of_threads_they_agree():
    assert verdicts(BOTH + launch(1, 64, length="64")) == []
    assert verdicts(kernel(f"{fill('64')} if thread::index_2d_row() == 0 {{ {CLEAR} }}")) == []


def test_each_on_its_own_slice():
    parameters = "mut out: DisjointSlice<f32>, mut other: DisjointSlice<f32>"
    assert verdicts(kernel(fill("64") + CLEAR.replace("out.", "other."), parameters)) == []
