import pytest

from oxide_analyzers.prover.problem import PointerInput, ScalarInput, ScalarKind
from tests.analyzers.prover.kernels import RACES, SECONDS, kernel, store_at, verifier

STRIDED = "mul.lo.u32 %r1, %index, %r1;" + store_at("%r1")
ONLY_IF_THREE = "setp.eq.u32 %p1, %r1, 3; @%p1 ret;" + store_at(0)
"""It is free of races only if `%r1` is 3."""


def with_struct(body):
    """The parameter that holds `%n` becomes a struct of eight bytes."""
    return kernel(body).replace(".param .u32 n_param", ".param .align 8 .b8 n_param[8]")


def test_ptx_alone_has_numbered_inputs_and_pointers_by_their_use():
    body = "cvta.to.global.u64 %out, %out; mov.u32 %r1, %n;" + STRIDED
    counterexample = verifier(kernel(body), inputs=None).decide(RACES, SECONDS).counterexample
    assert counterexample.relevant_scalars["p1"] == 0
    assert counterexample.buffers.keys() == {"p0"}
    assert verifier(kernel(body), inputs=None, assume=["p1 > 0"]).decide(RACES, SECONDS).status == "proved"


def test_the_fields_of_an_untyped_struct_are_found_as_they_are_loaded():
    ptx = with_struct("ld.param.u32 %r1, [n_param+4];" + STRIDED)
    assert verifier(ptx, inputs=None).decide(RACES, SECONDS).counterexample.relevant_scalars["p1.at4"] == 0


@pytest.mark.parametrize(
    ("first_kind", "load", "expected"),
    [
        (ScalarKind.UNSIGNED, "ld.param.u64 %rd1, [n_param]; mov.b64 {%r2, %r1}, %rd1;", "proved"),
        (ScalarKind.UNSIGNED, "ld.param.u16 %r1, [n_param+4];", "proved"),
        (ScalarKind.UNSIGNED, "ld.param.u16 %r1, [n_param+6];", "violated"),
        (ScalarKind.UNSIGNED, "ld.param.u32 %r1, [n_param+2];", "unknown"),
        (ScalarKind.SIGNED, "ld.param.u64 %rd1, [n_param]; mov.b64 {%r2, %r1}, %rd1;", "unknown"),
    ],
)
def test_a_load_may_span_fields_or_take_a_part_of_one(first_kind, load, expected):
    fields = (ScalarInput("first", 1, 0, 4, first_kind), ScalarInput("stride", 1, 4, 4, ScalarKind.UNSIGNED))
    inputs = (PointerInput("out", 0, 0), *fields)
    decided = verifier(with_struct(load + ONLY_IF_THREE), inputs, blocks=1, assume=["stride == 3"]).decide(
        RACES, SECONDS
    )
    assert decided.status == expected


def test_a_bool_is_zero_or_one():
    body = "ld.param.u8 %r1, [n_param]; sub.u32 %r1, 2, %r1;" + STRIDED
    for kind, expected in ((ScalarKind.BOOL, "proved"), (ScalarKind.UNSIGNED, "violated")):
        inputs = (PointerInput("out", 0, 0), ScalarInput("n", 1, 0, 1, kind))
        assert verifier(kernel(body), inputs, blocks=1).decide(RACES, SECONDS).status == expected
