import pytest

from tests.analyzers.rules.ptx_kernels import hints

DOUBLES = """
    mul.rn.f64 %fd1, %fd1, %fd2; // level *= 0.99;
    add.rn.f64 %fd1, %fd1, %fd2; // level += 1.0;
"""


def test_only_the_first_line_in_f64_gets_a_hint():
    assert hints("cost-f64", DOUBLES) == ["level *= 0.99;"]


@pytest.mark.parametrize("parameter_types", [("f32", "f64"), ("f32", None)])
def test_a_kernel_that_may_take_f64_means_it(parameter_types):
    assert hints("cost-f64", DOUBLES, parameter_types) == []


def test_f32_and_conversions_are_cheap():
    assert hints("cost-f64", "mul.rn.f32 %f1, %f1, %f2; cvt.f64.f32 %fd1, %f1; // let wide = (x * y) as f64;") == []


def test_the_slow_path_of_a_library_function_is_not_the_users():
    body = """
        mov.u64 %rd1, __cudart_i2opi_f; // x.sin()
        mul.rn.f64 %fd1, %fd1, %fd2; // x.sin()
    """
    assert hints("cost-f64", body) == []
