import pytest

from tests.analyzers.rules.ptx_kernels import hints


@pytest.mark.parametrize("mnemonic", ["div.u64", "div.s64", "rem.u64"])
def test_a_division_in_64_bits(mnemonic):
    assert hints("cost-wide-division", f"{mnemonic} %rd1, %rd2, %rd3; // i / width") == ["i / width"]


@pytest.mark.parametrize(
    "instruction", ["div.u32 %r1, %r2, %r3", "div.rn.f64 %fd1, %fd2, %fd3", "mul.hi.u64 %rd1, %rd2, %rd3"]
)
def test_other_divisions(instruction):
    assert hints("cost-wide-division", f"{instruction}; // i / width") == []


def test_a_division_that_is_on_no_line_of_the_users():
    assert hints("cost-wide-division", "div.u64 %rd1, %rd2, %rd3;") == []
