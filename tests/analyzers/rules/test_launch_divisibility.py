import pytest

from tests.markup import PRELUDE, analyse, kernel, launch, text_at, verdicts


def tiled(count="n / 16", after=""):
    loop = f"for tile in 0..{count} {{ *cell += a[tile]; }}"
    return kernel(f"if let Some(cell) = out.get_mut(thread::index_1d()) {{ {loop} {after} }}")


def with_size(size):
    return launch(16, 256, f"&a, {size}, &mut out")


def test_a_size_with_a_remainder_is_underlined():
    analysis = analyse(PRELUDE + tiled() + with_size(100))
    (diagnostic,) = analysis.diagnostics
    assert (diagnostic.severity, diagnostic.code) == ("warning", "launch-divisibility")
    assert diagnostic.message == "`n` is 100 here, but `k` takes 16 of it in each iteration, and drops the last 4"
    assert text_at(analysis, diagnostic.span) == "100"


@pytest.mark.parametrize("size", [96, 0, "size()"])
def test_a_multiple_and_an_unknown_size(size):
    assert verdicts(tiled() + with_size(size)) == []


@pytest.mark.parametrize(
    "text",
    [
        tiled("n.div_ceil(16)"),
        tiled("n / 2"),
        tiled(after="*cell += a[n / 16 * 16];"),
        tiled(after="for rest in n / 16 * 16..n { *cell += a[rest]; }"),
        tiled(after="if n % 16 != 0 { *cell += a[0]; }"),
    ],
    ids=["rounded up", "pairs", "an index after the last tile", "a loop for the rest", "a test for the rest"],
)
def test_kernels_that_deal_with_the_remainder(text):
    assert verdicts(text + with_size(101)) == []
