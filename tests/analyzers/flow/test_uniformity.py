import pytest

from oxide_analyzers.flow import interpreter
from oxide_analyzers.flow.uniformity import Uniformity, uniformity_of
from tests.markup import PRELUDE, analyse, kernel


def value_of_x(analysis):
    """As hover gets it."""
    (only_kernel,) = analysis.kernels
    observed = interpreter.observe(analysis.program, only_kernel, analysis.traces[only_kernel.key])
    return [value for site, value in observed.items() if analysis.program.text(site) == "x"][-1]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("let x = tid - tid + 3;", Uniformity.CONSTANT),
        ("let x = n * thread::blockDim_x();", Uniformity.GRID),
        ("let x = a[n].sqrt();", Uniformity.GRID),
        ("for x in 0..n {}", Uniformity.GRID),
        ("let x = a[bid];", Uniformity.BLOCK),
        ("let x = bid + tid / 64;", Uniformity.WARP),
        ("let x = tid / 48;", Uniformity.THREAD),
        ("let mut x = 0; while x < n { x += tid; }", Uniformity.THREAD),
        ("let x = *out.get_unchecked_mut(0);", Uniformity.UNKNOWN),
        ("let x = warp::shuffle(1, 0);", Uniformity.UNKNOWN),
    ],
)
def test_the_widest_group_that_agrees(body, expected):
    assert uniformity_of(value_of_x(analyse(PRELUDE + kernel(body)))) is expected


def test_an_instance_gives_its_constants_their_values():
    analysis = analyse(PRELUDE + "#[kernel] fn k<T, const A: usize, const B: usize>() { let x = (A, B); }")
    values = {}
    interpreter.trace_kernel(analysis.program, analysis.kernels[0], values.setdefault, ["f32", "4 * 8", "other::B"])
    first, second = next(value for site, value in values.items() if analysis.program.text(site) == "x").fields.values()
    assert (first.value, second.name) == (32, "B")
