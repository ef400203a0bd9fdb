from oxide_analyzers.prover.verdicts import CounterLimit, ExpressionLimit, NaturalInput, SizeLimit, SizeTerm, Wraparound
from oxide_lsp.render.overflow import describe_limit, describe_wraparound, limits_in_lens

AREA = SizeLimit((SizeTerm(1, ("rows", "cols")),), 32)


def test_each_limit_is_in_the_names_of_the_source():
    stride = SizeLimit((SizeTerm(256, ("grid.x",)), SizeTerm(1, ("n",)), SizeTerm(1, ())), 31)
    limits = [AREA, stride, NaturalInput("n"), ExpressionLimit("at + 1", 16), CounterLimit("count", 32)]
    assert list(map(describe_limit, limits)) == [
        "`rows * cols` < 2³²",
        "`grid.x * 256 + n + 1` < 2³¹",
        "`n` ≥ 0",
        "`at + 1` < 2¹⁶",
        "the counter in `count` is below 2³²",
    ]


def test_a_lens_has_the_first_two_limits():
    assert limits_in_lens([]) == ""
    assert limits_in_lens([AREA, AREA]) == " while rows * cols < 2³²"
    assert limits_in_lens([AREA, NaturalInput("m"), NaturalInput("n")]) == " while rows * cols < 2³² and m ≥ 0 and …"


def test_an_overflow_names_the_expression_and_the_wider_type():
    named = Wraparound(("y * width + x",), 16, False, 66560)
    assert describe_wraparound(named) == "`y * width + x` overflows `u16`, by reaching 66560: compute it in `u32`"
    assert describe_wraparound(Wraparound((), 32, True, 2**31)).endswith("overflows 32 bits: compute it in 64 bits")
