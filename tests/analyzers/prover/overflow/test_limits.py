from oxide_analyzers.prover.counterexamples.findings import WrappedIndex
from oxide_analyzers.prover.problem import ScalarInput, ScalarKind
from oxide_analyzers.prover.verdicts import CounterLimit, NaturalInput, SizeLimit, SizeTerm, Wraparound
from tests.analyzers.prover.kernels import BOUNDS, INPUTS, RACES, SECONDS, decide, kernel, status, store_at, verifier

ROWS = "setp.ge.u32 %p1, %thread, %n; @%p1 ret;\nmad.lo.u32 %r1, %block, %n, %thread;\n"
COLUMNS = f"""
    mov.u32 %r2, 0;
    LOOP: mad.lo.u32 %r1, %r2, 0x2000001, %index; {store_at("%r1")}
    add.u32 %r2, %r2, 1; setp.lt.u32 %p1, %r2, %n; @%p1 bra LOOP;
"""


def below(bits, *terms):
    return SizeLimit(tuple(SizeTerm(coefficient, tuple(sizes)) for coefficient, *sizes in terms), bits)


OF_INDEX = below(32, (64, "grid.x"))
"""The template widens `%index` in every kernel."""


def with_named_arithmetic(body, **settings):
    ptx = kernel(body)
    line = next(number for number, text in enumerate(ptx.split("\n")) if text.startswith("mad.lo.u32 %r1"))
    return verifier(ptx, arithmetic=((line, ("row * n + column",)),), **settings)


def test_run_time_sizes_give_a_limit_in_their_names():
    assert decide(RACES, store_at("%index")).limits == [OF_INDEX]
    assert decide(RACES, ROWS + store_at("%r1")).limits == [OF_INDEX, below(32, (1, "grid.x", "n"))]


def test_sizes_that_cannot_overflow_give_none():
    assert decide(RACES, store_at("%index"), blocks=1000).limits == []
    assert decide(RACES, store_at("%index"), assume=["grid.x <= 1000"]).limits == []


def test_a_property_that_holds_however_the_index_wraps_has_none():
    checked = "cvt.u64.u32 %rd1, %index; setp.ge.u64 %p1, %rd1, %length; @%p1 ret;"
    assert decide(BOUNDS, checked + "mad.lo.u64 %rd2, %rd1, 4, %data; ld.global.u32 %r1, [%rd2];").limits == []


def test_a_strided_loop_is_limited_by_its_last_step():
    body = f"""
        mov.u32 %r1, %thread;
        LOOP: setp.ge.u32 %p1, %r1, %n; @%p1 bra END; {store_at("%r1")}
        add.u32 %r1, %r1, 63; bra LOOP; END:
    """
    assert decide(RACES, body, blocks=1, threads=63).limits == [below(32, (1, "n"), (62,))]


def test_a_signed_size_must_not_be_negative():
    inputs = (INPUTS[0], ScalarInput("n", 1, 0, 4, ScalarKind.SIGNED), *INPUTS[2:])
    body = ROWS.replace("ge.u32", "ge.s32") + "mad.wide.s32 %rd1, %r1, 4, %out; st.global.u32 [%rd1], %index;"
    assert decide(RACES, body, inputs=inputs).limits == [OF_INDEX, below(31, (1, "grid.x", "n")), NaturalInput("n")]


def test_constant_sizes_that_wrap_are_a_race_that_names_the_arithmetic():
    large = with_named_arithmetic(ROWS + store_at("%r1"), blocks=1_100_000, assume=["n == 4096"])
    wraparound = large.decide(RACES, SECONDS).counterexample.wraparound
    assert wraparound == Wraparound(("row * n + column",), 32, False, wraparound.true_value)
    assert wraparound.true_value >= 2**32
    assert large.decide(BOUNDS, SECONDS).status == "proved"
    assert decide(RACES, ROWS + store_at("%r1"), blocks=2**20, assume=["n == 4096"]).assumptions == ()


def test_a_loop_of_constant_length_wraps_exactly():
    assert decide(RACES, COLUMNS, blocks=4, assume=["n == 128"]).assumptions == ()
    assert status(RACES, COLUMNS, blocks=4, assume=["n == 129"]) == "violated"


def test_a_read_whose_index_wraps_is_a_fault_unless_the_source_asks_for_wrapping():
    body = ROWS + "mad.wide.u32 %rd1, %r1, 4, %out; ld.global.u32 %r2, [%rd1];"
    sizes = {"blocks": 1_100_000, "assume": ["n == 4096"]}
    finding = with_named_arithmetic(body, **sizes).decide(BOUNDS, SECONDS).counterexample.finding
    assert isinstance(finding, WrappedIndex)
    assert status(BOUNDS, body, **sizes) == "proved"
    assert with_named_arithmetic(body).decide(BOUNDS, SECONDS).status == "proved"


def test_a_ring_of_any_size_is_exact():
    body = "and.b32 %r1, %index, 0xffffff;" + store_at("%r1")
    assert decide(RACES, body, blocks=2**18).assumptions == ()
    assert status(RACES, body, blocks=2**18 + 1) == "violated"


def test_tickets_differ_until_their_counter_wraps():
    body = "atom.global.add.u32 %r1, [%data], {0};" + store_at("%r1")
    assert decide(RACES, body.format(1)).limits == [CounterLimit("data", 32)]
    assert status(RACES, body.format(0)) == "violated"
    assert status(RACES, body.format(1) + "red.global.add.u32 [%data], -1;") != "proved"
    assert status(RACES, body.format(1) + "add.u32 %r2, %r1, 1;" + store_at("%r2")) == "violated"
    assert status(RACES, body.format(2) + "add.u32 %r2, %r1, 1;" + store_at("%r2")) == "proved"


def test_a_product_of_constant_sizes_that_overflows_is_a_fault():
    ptx = kernel("mov.u32 %r2, %nctaid.x;\nmul.lo.u32 %r1, %r2, %n;\nsetp.ge.u32 %p1, %index, %r1; @%p1 ret;")
    line = ptx.split("\n").index("mul.lo.u32 %r1, %r2, %n;")

    def verdict(columns, arithmetic):
        launch = {"blocks": 2**20, "assume": [f"n == {columns}"]}
        return verifier(ptx, arithmetic=arithmetic, **launch).decide(BOUNDS, SECONDS)

    named = ((line, ("rows * n",)),)
    assert verdict(4096, named).counterexample.wraparound == Wraparound(("rows * n",), 32, None, 2**32)
    assert verdict(4095, named).status == "proved"
    assert verdict(4096, ()).status == "proved"
