import pytest

from tests.markup import CLEAR, PRELUDE, config, finding, fixed, has_fix, kernel, verdicts


def contracted(clauses, call, attributes=""):
    host = f"""
        fn main() -> Result<(), E> {{
            let module = kernels::load(&context)?;
            let a = DeviceBuffer::from_host(&stream, &[0.0f32; 1024])?;
            let mut out = DeviceBuffer::<f32>::zeroed(&stream, 1024)?;
            {call}
            Ok(())
        }}
    """
    return kernel(CLEAR, attributes=f"#[launch_contract({clauses})] {attributes}") + host


def prepared(numbers, n=1024):
    return f"let p = module.prepare_k(LaunchConfig1D::new({numbers}))?; module.k(&stream, &p, &a, {n}, &mut out)?;"


BLOCK_OF_128 = "domain = 1, block = (128, 1, 1)"


@pytest.mark.parametrize(
    ("clause", "good", "bad", "message"),
    [
        ("", "8, 128, 0", "4, 256, 0", "block is 256, but the contract of `k` requires exactly 128"),
        ("", "8, 128, 0", "8, 128, 16", "16 bytes of dynamic shared memory"),
        ("dynamic_shared = 512", "8, 128, 512", "8, 128, 0", "requires exactly 512"),
        ("dynamic_shared_range = (8, 64)", "8, 128, 64", "8, 128, 65", "requires 8 to 64"),
        ("coordinates = u32", "1 << 25, 128, 0", "1 << 26, 128, 0", "`coordinates = u32`"),
    ],
)
def test_each_clause(clause, good, bad, message):
    clauses = f"{BLOCK_OF_128}, {clause}"
    assert verdicts(contracted(clauses, prepared(good))) == []
    report = finding(contracted(clauses, prepared(bad)))
    assert report.startswith("error launch-contract") and message in report


def test_a_size_of_shared_memory_that_is_not_known_allows_any():
    assert verdicts(contracted(f"{BLOCK_OF_128}, dynamic_shared = other::BYTES", prepared("8, 128, 16"))) == []


def test_the_domain_on_an_unchecked_launch():
    call = f"module.k_unchecked(&stream, {config(16, (16, 16, 1))}, &a, 1024, &mut out)?;"
    assert verdicts(contracted("domain = 1", call, "#[launch_bounds(256)]")) == ["error launch-contract"]


def test_requires():
    clauses = f"{BLOCK_OF_128}, requires = (n >= 1, a.len() >= 2 * n)"
    assert verdicts(contracted(clauses, prepared("8, 128, 0", 512))) == []
    assert verdicts(contracted(clauses, prepared("8, 128, 0", "read()"))) == []
    report = finding(contracted(clauses, prepared("8, 128, 0", 513)))
    assert "requires `a.len() >= 2 * n`, but this launch has `a.len()` = 1024, `n` = 513" in report


@pytest.mark.parametrize(
    ("use", "is_mistake"),
    [
        ("CALL.unwrap_err();", False),
        ("assert!(CALL.is_err());", False),
        ("let result = CALL; assert!(matches!(result, Err(_)));", False),
        ("match CALL { Ok(_) => panic!(), Err(e) => println!() }", False),
        ("if let Ok(_) = CALL { std::process::exit(1); }", False),
        ('CALL.expect("launch");', True),
        ("CALL.map_err(|e| e.to_string())?;", True),
        ("if let Err(e) = CALL { std::process::exit(1); }", True),
        ("let p = match CALL { Ok(p) => p, Err(e) => return Err(e) };", True),
        ("if CALL.is_ok() { out.to_host_vec(&stream); }", True),
    ],
)
def test_a_launch_that_is_meant_to_fail_is_no_mistake(use, is_mistake):
    call = use.replace("CALL", "module.prepare_k(LaunchConfig1D::new(4, 256, 0))")
    expected = ["error launch-contract"] if is_mistake else []
    assert verdicts(contracted(BLOCK_OF_128, call)) == expected


def test_nor_is_one_in_a_test_that_should_panic():
    text = contracted(BLOCK_OF_128, prepared("4, 256, 0"))
    assert verdicts(text.replace("fn main", "#[should_panic] fn main")) == []


def test_the_fix_keeps_the_number_of_threads():
    text = PRELUDE + contracted(f"{BLOCK_OF_128}, dynamic_shared = 64", prepared("4, 256, 0"))
    assert "LaunchConfig1D::new(8, 128, 64)" in fixed(text)


def test_the_fix_keeps_the_form_of_a_tuple():
    call = "fn main() { module.prepare_k(LaunchConfig2D::new((2, 3), (32, 8), 0)).unwrap(); }"
    text = PRELUDE + kernel("", "", "#[launch_contract(domain = 2, block = (16, 16, 1))]") + call
    assert "LaunchConfig2D::new((4, 2), (16, 16), 0)" in fixed(text)


@pytest.mark.parametrize("numbers", ["blocks(), 256, 0", "4, 256, bytes()", "4, 2 * 128, 0"])
def test_there_is_no_fix_of_what_is_no_literal(numbers):
    assert not has_fix(contracted(BLOCK_OF_128, prepared(numbers)))
