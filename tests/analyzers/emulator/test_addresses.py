import pytest

from tests.analyzers.emulator import short_pointers
from tests.analyzers.emulator.kernels import kernel, output, run


@pytest.mark.parametrize("name", short_pointers.KERNELS)
def test_a_32_bit_address_reaches_its_variable(name):
    assert output(run(short_pointers.KERNELS[name])) == [10, 11, 12, 13]


@pytest.mark.parametrize("name", ["a truncated stack pointer", "a constant", "the caller's frame"])
def test_an_overrun_through_a_32_bit_address_is_found(name):
    (finding,) = run(short_pointers.KERNELS[name], threads=5).findings
    assert finding.code == "bounds-exceeded" and finding.threads[0].thread == (4, 0, 0)


def test_an_initializer_holds_a_generic_address_only_if_it_asks_for_one():
    pointers = ".global .u64 generic_pointer = generic(table)+4; .global .u32 short_pointer = table+8;"
    body = """
        ld.global.u64 %rd1, [generic_pointer];
        ld.u32 %r1, [%rd1];
        ld.global.u32 %r2, [short_pointer];
        ld.const.u32 %r2, [%r2];
        st.global.v2.u32 [%out], {%r1, %r2};"""
    assert output(run(kernel(body, short_pointers.TABLE + pointers), threads=1, out=[0, 0])) == [11, 12]
