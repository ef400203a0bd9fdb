import pytest

from oxide_analyzers import emulator
from oxide_analyzers.ptx import parser
from tests.analyzers.emulator.kernels import kernel, run


def test_a_store_of_the_same_value_counts_as_written_and_a_load_does_not():
    assert run(kernel("st.global.u32 [%cell+4], 0;"), out=[0] * 6).written["out"].tolist() == [0, 1, 1, 1, 1, 0]
    assert run(kernel("ld.global.u32 %r1, [%cell];")).written == {}


@pytest.mark.parametrize(
    ("element_size", "store", "written"),
    [(1, "u32 [%out+4]", [4, 5, 6, 7]), (12, "u8 [%out+23]", [1]), (12, "u64 [%out+8]", [0, 1])],
)
def test_a_store_marks_every_element_that_it_touches(element_size, store, written):
    module = parser.parse(kernel(f"st.global.{store}, 1;"))
    buffer = emulator.GlobalBuffer("out", bytes(36), element_size)
    result = emulator.run(emulator.EmulatedLaunch(module, "kernel", (1, 1, 1), (1, 1, 1), [buffer]))
    assert result.written["out"].nonzero()[0].tolist() == written


def test_the_reach_includes_what_was_out_of_bounds():
    assert run(kernel("ld.global.u32 %r1, [%cell+100];")).reach == {"out": 116}
    assert run(kernel("")).reach == {"out": 0}
