"""The cases of a launch, with their conditions, are the launches that the host makes."""

import itertools
import random

import pytest

from oxide_analyzers.flow import launch_cases, terms
from oxide_analyzers.flow.evaluation import Evaluation
from oxide_analyzers.flow.host_path import is_input
from tests.analyzers.flow.interpreter.tracing import launches_of
from tests.markup import config, kernel

ARGUMENT = "std::env::args().nth(1).unwrap().parse::<u32>().unwrap()"
VALUES_OF_AN_INPUT = range(64)


def cases(body, items=""):
    """`LAUNCH(x)` in the body passes `x` as the kernel's `n`."""
    macro = f"macro_rules! launch {{ ($m:expr, $n:expr) => {{ $m.k(stream, {config(1, 32)}, &a, $n, &mut out) }} }}"
    body = body.replace("LAUNCH(", "launch!(module, ")
    host = f"fn host(module: &kernels::LoadedModule) -> Result<(), Error> {{ {body}; Ok(()) }}"
    launches = launches_of(f"{kernel('')} {macro} {items} {host}")
    return [case for launch in launches for case in launch_cases.cases_of(launch)]


def passed_values(body, items=""):
    """All the values that `n` has in some case. None stands for any that is not followed."""
    values = set()
    for case in cases(body, items):
        passed = case.arguments[1].value
        conditions = case.path.conditions_on(passed)
        unknowns = terms.leaves(passed, *conditions)
        if not all(map(is_input, unknowns)):
            values.add(None)
            continue
        for numbers in itertools.product(VALUES_OF_AN_INPUT, repeat=len(unknowns)):
            host = Evaluation.on_host(zip(unknowns, numbers, strict=True))
            if all(host.value(condition) == 1 for condition in conditions):
                values.add(int(host.value(passed)))
    return values


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("for chunk in 0..3 { LAUNCH(chunk * 8); }", {0, 8, 16}),
        ("for chunk in (0..40).rev().step_by(2) { LAUNCH(chunk); }", set(range(1, 40, 2))),
        ("for row in 0..3 { for column in row..3 { LAUNCH(10 * row + column); } }", {0, 1, 2, 11, 12, 22}),
        ("for size in vec![7, 9, 30] { if size == 9 { continue; } LAUNCH(size); }", {7, 30}),
        ("let mut size = 1; while size < 20 { size *= 3; LAUNCH(size); }", {3, 9, 27}),
        ("let mut size = 0; loop { LAUNCH(size); size += 2; if size > 4 { break; } }", {0, 2, 4}),
        ("LAUNCH(if fast() { 4 } else if slow() { 5 } else { 6 })", {4, 5, 6}),
        ("let wide: u64 = if fast() { (1 << 32) + 4 } else { 5 }; LAUNCH(wide as u32)", {4, 5}),
        (f"let n = {ARGUMENT}; assert!(n % 16 == 0); LAUNCH(n)", {0, 16, 32, 48}),
        (f"let n = {ARGUMENT}; if n > 2 {{ return Ok(()); }} LAUNCH(n); assert!(n == 1)", {0, 1, 2}),
        (f"let n = {ARGUMENT}; anyhow::ensure!(n.is_power_of_two() && n < 9); LAUNCH(n)", {1, 2, 4, 8}),
        (f'let n = {ARGUMENT}; if n > 2 {{ bail!("no"); }} LAUNCH(n)', {0, 1, 2}),
        (f"let n = {ARGUMENT}; assert!(matches!(n, 3 | 5..=7) && ![6, 7].contains(&n)); LAUNCH(n)", {3, 5}),
        (f"LAUNCH({ARGUMENT}.min(9).next_power_of_two())", {1, 2, 4, 8, 16}),
        # What only seems constant
        ("let mut n = 1; let mut grow = || n += 1; for _ in 0..3 { LAUNCH(n); grow(); }", {None}),
        ("let mut list = vec![0; 4]; for _ in 0..3 { LAUNCH(list.len()); list.push(1); }", {None}),
        ("let mut sizes = vec![1, 2]; sizes[0] = 9; for size in sizes { LAUNCH(size); }", {None}),
        ("LAUNCH(20u8.wrapping_mul(13) as usize)", {None}),
        (f"LAUNCH({ARGUMENT}.wrapping_sub(1))", {None}),
    ],
)
def test_the_values_that_a_launch_passes(body, expected):
    assert passed_values(body) == expected


def test_a_helper_that_may_fail_may_give_its_default():
    helper = "fn configured() -> Option<usize> { lookup()?; Some(4) }"
    assert passed_values("LAUNCH(configured().unwrap_or(8))", helper) == {4, 8}


@pytest.mark.parametrize(
    ("value", "are_independent"),
    [
        ("if fast() { 1 } else { 2 }", True),
        ("(if fast() { 1 } else { 2 }) + (if fast() { 10 } else { 20 })", False),
        ('{ let mode = name(); (if mode == "a" { 1 } else { 2 }) + (if mode == "b" { 10 } else { 20 }) }', False),
    ],
)
def test_tests_that_are_not_understood_may_exclude_each_other(value, are_independent):
    assert all(case.path.are_choices_independent for case in cases(f"LAUNCH({value})")) == are_independent


def random_loop(rng):
    """Its Rust, and the values that it passes."""
    start, end, step, left_out = rng.randint(1, 9), rng.randint(0, 60), rng.randint(2, 5), rng.randint(1, 30)
    operator = rng.choice("+*")
    advances_first = rng.random() < 0.5
    advance = f"at {operator}= {step};"
    launch = f"if at != {left_out} {{ LAUNCH(at + 1); }}"
    rust = f"let mut at = {start}; while at < {end} {{ {advance + launch if advances_first else launch + advance} }}"
    values = set()
    at = start
    while at < end:
        following = at + step if operator == "+" else at * step
        values.add(following if advances_first else at)
        at = following
    return rust, {value + 1 for value in values - {left_out}}


@pytest.mark.parametrize("seed", range(40))
def test_a_random_loop(seed):
    rust, expected = random_loop(random.Random(seed))
    assert passed_values(rust) == expected, rust
