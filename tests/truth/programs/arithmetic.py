"""Random integer arithmetic on an index, both as Rust and as a function that says what that Rust computes."""

from collections.abc import Callable
from dataclasses import dataclass

_U32 = 2**32


@dataclass(frozen=True)
class Step:
    rust: str
    """An expression of type `u32` in the variable `x`."""
    compute: Callable[[int], int]


def _signed(value, bits):
    return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def _truncating_division(dividend, divisor):
    return dividend // divisor if dividend >= 0 else -(-dividend // divisor)


def random_step(rng):
    """Most are one-to-one for small values, and stop being so at some size. None overflows where Rust would panic."""
    constant = rng.choice([1, 3, 5, 8, 12, 31, 64, 100])
    shift = rng.choice([1, 2, 3, 5])
    low_bits = 2**shift - 1
    modulus = rng.choice([64, 96, 128, 256, 257])
    high_shift = rng.choice([24, 25, 26])
    steps = [
        Step(f"x ^ {constant}", lambda x: x ^ constant),
        Step(f"x ^ (x >> {shift})", lambda x: x ^ (x >> shift)),
        Step(f"x | {modulus}", lambda x: x | modulus),
        Step(f"x & !{modulus}", lambda x: x & ~modulus),
        Step(f"(x + {constant}) % {modulus}", lambda x: (x + constant) % modulus),
        Step(f"x * {constant} % {modulus}", lambda x: x * constant % modulus),
        Step(f"x + x / {modulus}", lambda x: x + x // modulus),
        Step(f"x % 8 * {modulus // 8} + x / 8", lambda x: x % 8 * (modulus // 8) + x // 8),
        Step(f"(x & !{low_bits}) << 1 | x & {low_bits}", lambda x: (x & ~low_bits) << 1 | x & low_bits),
        Step(f"x << {high_shift} >> {high_shift}", lambda x: (x << high_shift) % _U32 >> high_shift),
        Step(f"x.wrapping_sub({constant}) & 255", lambda x: (x - constant) & 255),
        Step(f"x.min({modulus})", lambda x: min(x, modulus)),
        Step(f"{modulus}u32.saturating_sub(x)", lambda x: max(modulus - x, 0)),
        Step(f"x.abs_diff({modulus})", lambda x: abs(x - modulus)),
        Step(f"(x as u8).wrapping_mul({constant}) as u32", lambda x: x * constant % 256),
        Step(f"(x as u8).rotate_left({shift}) as u32", lambda x: (x % 256 << shift | x % 256 >> 8 - shift) % 256),
        Step("!(x as u8) as u32", lambda x: ~x % 256),
        Step("(x as i8 as i32 + 128) as u32", lambda x: _signed(x, 8) + 128),
        Step("(x as i8).unsigned_abs() as u32", lambda x: abs(_signed(x, 8))),
        Step("((x as u16) << 9 >> 9) as u32", lambda x: x % 128),
        Step(f"(x as i32 - {constant}).rem_euclid({modulus}) as u32", lambda x: (x - constant) % modulus),
        Step("((x as i32 * 2 - 129) / 2 + 64) as u32", lambda x: _truncating_division(x * 2 - 129, 2) + 64),
        Step("(((x as i32 * 2 - 129) >> 1) + 65) as u32", lambda x: x),
        Step(f"if x < {modulus} {{ x }} else {{ x - 1 }}", lambda x: x if x < modulus else x - 1),
    ]
    return rng.choice(steps)


def computed(steps, value):
    for step in steps:
        value = step.compute(value)
    return value
