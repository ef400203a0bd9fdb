import pytest

from tests.markup import PRELUDE, config, finding, fixed, has_fix, kernel, launch, verdicts

UNCHECKED = "*out.get_unchecked_mut(i) = 1.0;"
WARNING = ["warning disjoint-unbounded"]


def test_with_no_launch_it_is_a_warning():
    assert finding(kernel(UNCHECKED)).startswith("warning disjoint-unbounded: nothing keeps this index in bounds")


def test_a_grid_that_fits_exactly():
    assert verdicts(kernel(UNCHECKED) + launch(16, 256)) == []


def test_a_grid_that_is_rounded_up():
    assert finding(kernel(UNCHECKED) + launch(4, 256, length="1000")) == (
        "error disjoint-unbounded: out of bounds: thread 232 of block 3 writes `out[1000]`, but `out` has 1000 elements"
    )


def test_a_grid_that_is_rounded_up_for_any_size():
    text = kernel(UNCHECKED) + launch("(n as u32).div_ceil(256)", 256, length="size()")
    assert verdicts(text) == WARNING
    assert finding(text).endswith("it is right only for sizes that fill the grid exactly")


def test_a_read_through_a_raw_pointer():
    text = kernel("let x = *a.as_ptr().add(i);") + launch(4, 256, length="1000")
    assert "reads `a[1000]`" in finding(text)


@pytest.mark.parametrize(
    "text",
    [
        kernel(f"if i < out.len() {{ {UNCHECKED} }}"),
        kernel(f"assert!(i < n); {UNCHECKED}"),
        kernel("let x = *a.get_unchecked(i % n);"),
        kernel("let x = *a.get_unchecked(tid);"),
        kernel(UNCHECKED).replace("pub fn", "pub unsafe fn"),
        kernel(UNCHECKED) + launch(4, "threads()", length="1000"),
    ],
    ids=["guard", "assertion", "remainder", "one block's worth", "left to the caller", "unknown block"],
)
def test_indices_that_something_may_bound(text):
    assert verdicts(text) == []


def test_the_fix_uses_the_checked_accessor():
    text = fixed(PRELUDE + kernel(UNCHECKED))
    assert "if let Some(element) = out.get_mut(cuda_device::thread::index_1d()) { *element = 1.0 };" in text


@pytest.mark.parametrize(
    "body",
    [
        "*out.get_unchecked_mut(2 * i) = 1.0;",
        "*out.get_unchecked_mut(i) = out.len() as f32;",
        "*out.as_mut_ptr().add(i) = 1.0;",
        "let x = *a.get_unchecked(i);",
    ],
)
def test_there_is_no_fix_where_it_would_change_the_meaning_or_not_compile(body):
    assert verdicts(kernel(body)) == WARNING
    assert not has_fix(kernel(body))


def hosted(statements):
    """`LAUNCH(blocks, n, length)` launches a kernel that writes an element for each thread, from `n` on."""
    launch_macro = f"""macro_rules! launch {{ ($module:expr, $blocks:expr, $n:expr, $length:expr) => {{
        let mut out = DeviceBuffer::<f32>::zeroed(stream, $length).unwrap();
        $module.k(stream, {config("$blocks", 256)}, &a, $n, &mut out).unwrap();
    }} }}"""
    body = statements.replace("LAUNCH(", "launch!(module, ")
    host = f"fn host(module: &kernels::LoadedModule, size: usize) {{ {body}; }}"
    return kernel("*out.get_unchecked_mut(n + i) = 1.0;") + launch_macro + host


@pytest.mark.parametrize(
    "statements",
    [
        "for chunk in 0..8 { LAUNCH(4, chunk * 1024, 8192); }",
        "for chunk in 0..500 { LAUNCH(4, chunk * 1024, 500 * 1024); }",
        "(0..8).for_each(|chunk| { LAUNCH(4, chunk * 1024, 8192); })",
        "assert!(size % 256 == 0); LAUNCH(size.div_ceil(256), 0, size)",
        "debug_assert_eq!(size % 256, 0); LAUNCH(size.div_ceil(256), 0, size)",
        "let padded = other_crate::pad(size); LAUNCH(padded.div_ceil(256), 0, padded)",
    ],
)
def test_nothing_is_reported_from_a_value_that_the_host_may_not_have(statements):
    assert verdicts(hosted(statements)) == []


@pytest.mark.parametrize("chunks", [8, 500])
def test_the_last_iteration_of_a_loop_on_the_host(chunks):
    text = hosted(f"for chunk in 0..={chunks} {{ LAUNCH(4, chunk * 1024, {chunks * 1024}); }}")
    assert f"error disjoint-unbounded: out of bounds: thread 0 of block 0 writes `out[{chunks * 1024}]`" in finding(
        text
    )


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        ("(i as u16) << 9 >> 9", []),
        ("(i as u8 | 1) << 2 << 2", []),
        ("{ let low = i as u8 / 2; low << 4 }", []),
        ("{ let mut low = i as u8; low <<= 4; low }", []),
        ("{ let mut low = i as u8; low >>= 1; low << 4 }", []),
        ("(i as u16) << 4", ["error"]),
        ("(i as u8 as u32) << 4", ["error"]),
    ],
)
def test_a_shift_drops_the_bits_that_its_type_cannot_hold(index, expected):
    body = f"let x = unsafe {{ *a.get_unchecked(({index}) as usize) }};"
    found = verdicts(kernel(body) + launch(1, 512, length="300"))
    assert [verdict.split()[0] for verdict in found] == expected


def test_so_does_a_shift_on_the_host():
    body = "let x = unsafe { *a.get_unchecked(i) };"
    assert verdicts(kernel(body) + launch(1, 256, length="(200u8 << 1) as usize")) == ["error disjoint-unbounded"]


@pytest.mark.parametrize(
    ("index", "expected"), [("(i as u8).wrapping_mul(64)", []), ("i.wrapping_add(300)", ["error"])]
)
def test_a_wrapping_result_is_not_known_where_a_narrow_type_would_wrap(index, expected):
    body = f"let x = unsafe {{ *a.get_unchecked({index} as usize) }};"
    found = verdicts(kernel(body) + launch(1, 64, length="300"))
    assert [verdict.split()[0] for verdict in found] == expected
