from tests.analyzers.rules.matrices import fill, matrix
from tests.markup import PRELUDE, analyse, finding, kernel, launch, text_at, verdicts


def test_a_zero_that_is_given_to_the_index_function():
    assert finding(kernel(fill("n - n"))) == "error stride-zero: this stride is 0, so the index is always `None`"


def test_a_zero_in_a_hand_made_index():
    assert finding(matrix("col < w", "row * 0 + col")) == (
        "error stride-zero: this stride is 0, so all rows are written to the same addresses"
    )


def test_a_zero_from_the_launch_is_underlined_there():
    analysis = analyse(PRELUDE + kernel(fill("n")) + launch((4, 4, 1), (16, 16, 1), "&a, 64 - 64, &mut out"))
    (diagnostic,) = analysis.diagnostics
    assert (diagnostic.code, text_at(analysis, diagnostic.span)) == ("stride-zero", "64 - 64")
    assert diagnostic.message.startswith("this launch makes the stride `n` 0")


def test_strides_that_are_not_zero_or_not_known():
    assert verdicts(kernel(fill("64"))) == []
    assert verdicts(kernel(fill("n")) + launch((4, 4, 1), (16, 16, 1), "&a, width(), &mut out")) == []
