"""What the interpreter computes, beside the same in Python. What it cannot follow must be unknown, and never wrong."""

import pytest

from tests.analyzers.flow.interpreter.tracing import THREADS, N, for_each_thread, values_of

ITEMS = """
    const FOUR: usize = 4;
    type Byte = u8;
    static COUNTER: usize = 0;
    struct Point { x: usize, y: usize }
    struct Pair(usize, usize);
    struct Origin;
    enum Mode { Fast, Step { by: usize } }
    impl Point {
        const UNIT: usize = 1;
        fn new(x: usize) -> Self { Self { x, y: Self::UNIT } }
        fn sum(&self) -> usize { self.x + self.y }
        fn shift(&mut self, by: usize) { self.x += by; }
        fn doubled(mut self) -> usize { self.x *= 2; self.x }
    }
    impl Origin { fn at(&self) -> usize { 9 } }
    fn times<const K: usize>(x: usize) -> usize { x * K }
    fn bump(x: &mut usize) { *x += 1; }
    fn half(x: usize) -> Option<usize> { if x % 2 == 1 { return None; } Some(x / 2) }
    fn quarter(x: usize) -> Option<usize> { half(half(x)?) }
    macro_rules! square { ($x:expr) => { $x * $x } }
    macro_rules! declare { ($name:ident) => { let $name = 1; } }
"""

KNOWN = {
    # Integers
    "0x10 + 0b11 + 1_000usize + 0o7": lambda tid: 1026,
    "(-(tid as i32) + 10) as usize": lambda tid: 10 - tid,
    "(tid + 250) as u8 as usize": lambda tid: (tid + 250) % 256,
    "(tid + 250) as Byte as usize": lambda tid: (tid + 250) % 256,
    "(200 as i8 + 100) as usize": lambda tid: 44,
    "(tid > 3) as usize + usize::from(tid == 0)": lambda tid: (tid > 3) + (tid == 0),
    "((tid > 3) ^ (tid % 2 == 0)) as usize": lambda tid: (tid > 3) ^ (tid % 2 == 0),
    "((tid > 5) | (tid < 1) || !(tid != 3)) as usize": lambda tid: tid > 5 or tid in (0, 3),
    "u8::MAX as usize + u16::BITS as usize + u8::MIN as usize": lambda tid: 271,
    "(1 << tid) + (n >> tid)": lambda tid: (1 << tid) + (N >> tid),
    "tid.clamp(2, 5) + tid.pow(2) + tid.abs_diff(4)": lambda tid: min(max(tid, 2), 5) + tid**2 + abs(tid - 4),
    "tid.saturating_sub(3) + tid.next_multiple_of(4)": lambda tid: max(tid - 3, 0) + (tid + 3) // 4 * 4,
    "tid.is_multiple_of(3) as usize + tid.rem_euclid(3)": lambda tid: (tid % 3 == 0) + tid % 3,
    "100usize.next_power_of_two() + 24usize.trailing_zeros() + 9usize.ilog2()": lambda tid: 128 + 3 + 3,
    "7usize.count_ones() + 8usize.is_power_of_two() as usize": lambda tid: 4,
    "tid.checked_sub(2).unwrap_or(9)": lambda tid: tid - 2 if tid >= 2 else 9,
    "n.checked_div(tid).unwrap_or(0) + tid.checked_mul(2).unwrap()": lambda tid: (N // tid if tid else 0) + 2 * tid,
    "u32::try_from(tid).unwrap() + tid.try_into().unwrap() + tid.into()": lambda tid: 3 * tid,
    "core::cmp::max(tid, 3) + std::mem::size_of::<f64>() + core::hint::black_box(1)": lambda tid: max(tid, 3) + 9,
    "a.len() + a[2..].len() + out.is_empty() as usize": lambda tid: 2 * N - 2,
    # Variables, structs and references
    "let x; if tid < 4 { x = 1; } else { x = 2; } x": lambda tid: 1 if tid < 4 else 2,
    "let (mut x, mut y) = (1, tid); (x, y) = (y, x); _ = x; core::mem::swap(&mut x, &mut y); y": lambda tid: tid,
    "let mut x = tid; let r = &mut x; let rr = &mut *r; bump(rr); *r += 1; x": lambda tid: tid + 2,
    "let mut p = Point::new(tid); p.shift(2); p.y = 5; p.sum() + p.doubled()": lambda tid: 3 * (tid + 2) + 5,
    "let mut p = Point::new(1); let mut r = &mut p; r.x = tid; p.x": lambda tid: tid,
    "let p = Point { x: tid, ..Point::new(7) }; let Point { x, y: mut other } = p; x + other": lambda tid: tid + 1,
    "let Pair(first, _) = Pair(tid, 0); first + Origin.at()": lambda tid: tid + 9,
    "let mut t = (1, 2); let (x, _) = &mut t; *x = tid; t.0": lambda tid: tid,
    "let p = if tid < 2 { Point::new(1) } else { Point::new(2) }; p.x": lambda tid: 1 if tid < 2 else 2,
    "let mut v = [1, 2, 3]; v[1] = tid; v[1] + [5, 6][tid % 2]": lambda tid: tid + 5 + tid % 2,
    "let ref r = tid; let &x = r; x": lambda tid: tid,
    "const FOUR: usize = 5; FOUR + crate::FOUR": lambda tid: 9,
    # Branches
    "match tid { 0 | 1 => 10, FOUR => 20, 2..4 => 30, x @ 5..=6 => x, _ => 0 }": lambda tid: [
        10,
        10,
        30,
        30,
        20,
        5,
        6,
        0,
    ][tid],
    "match (tid as i32 - 1, tid > 4) { (_, true) => 1, (x, _) if tid == 2 => 7, (..) => 3 }": lambda tid: (
        1 if tid > 4 else 7 if tid == 2 else 3
    ),
    "match -2 { -2 => tid, _ => 0 }": lambda tid: tid,
    "match half(tid) { None => 9, Some(x) => x }": lambda tid: 9 if tid % 2 else tid // 2,
    "if let Some(x) = half(tid) && x > 1 { x } else { 0 }": lambda tid: tid // 2 if tid in (4, 6) else 0,
    "'found: { if tid > 5 { break 'found 1; } 2 }": lambda tid: 1 if tid > 5 else 2,
    'let mut x = 1; #[cfg(feature = "off")] { x = 2; } #[allow(unused)] let y = x; y': lambda tid: 1,
    # Options
    "quarter(tid).map_or(9, |x| x + 1)": lambda tid: 9 if tid % 4 else tid // 4 + 1,
    "half(tid).filter(|x| *x > 0).map(|x| x * 3).unwrap_or_else(|| 1)": lambda tid: (
        tid // 2 * 3 if tid in (2, 4, 6) else 1
    ),
    "half(tid).is_some_and(|x| x > 1) as usize + half(tid).is_none() as usize": lambda tid: tid in (1, 3, 4, 5, 6, 7),
    "(tid > 3).then(|| 1).unwrap_or(0) + (tid > 5).then_some(2).copied().unwrap_or(0)": lambda tid: (
        (tid > 3) + 2 * (tid > 5)
    ),
    # Functions, closures and macros
    "times::<3>(tid)": lambda tid: 3 * tid,
    "let mut x = 1; let by_value = move || x; let by_reference = || x; x = tid; by_value() + by_reference()": (
        lambda tid: 1 + tid
    ),
    "let mut x = 0; let mut add = |by: usize| x += by; add(tid); add(1); x": lambda tid: tid + 1,
    "square!(tid + 1)": lambda tid: (tid + 1) ** 2,
    'let x = 7; debug_assert!(x > tid); gpu_printf!("{}", x); drop(x); x': lambda tid: 7,
    # Ranges
    "(2..5).contains(&tid) as usize + (6..).contains(&tid) as usize": lambda tid: tid in (2, 3, 4, 6, 7),
    "(0..=tid).len() + (0..10).step_by(3).len() + (0..9).take(tid).len()": lambda tid: 2 * tid + 5,
    "half(tid).clone().as_ref().map_or(9, |x| *x) + [4, 5][1]": lambda tid: 14 if tid % 2 else tid // 2 + 5,
    "(if tid < 4 { Some(1) } else { Some(2) }).unwrap()": lambda tid: 1 if tid < 4 else 2,
    "(tid + 1).pow(9) % 1000 + (tid == tid) as usize": lambda tid: (tid + 1) ** 9 % 1000 + 1,
    # Ids
    "warp::lane_id() + warp::warp_id() + thread::index_1d().in_bounds(4) as usize": lambda tid: tid + (tid < 4),
    "thread::coord_2d_u32(context).col() + thread::warp_index().map_or(5, |at| at.get())": lambda tid: (
        tid + 5 if tid else 0
    ),
    "use cuda_std::thread as t; t::thread_idx().x + t::index() + t::first() as usize": lambda tid: 2 * tid + (tid == 0),
}

UNKNOWN = [
    "a[tid] as usize",
    "COUNTER",
    "elsewhere::f(tid)",
    "(tid as f32).sqrt() as usize + f32::abs(1.0) as usize + core::intrinsics::sqrtf32(1.0) as usize",
    "tid as i8 as usize",
    "(tid - 9) / 2",
    "n / (tid - tid)",
    "tid.pow(n)",
    "0usize.wrapping_sub(1)",
    "size_of::<Point>()",
    "a.as_ptr() as usize",
    "times(tid)",
    "let mut x = 1; elsewhere::change(&mut x); x",
    "let mut x = 1; elsewhere::call(|| x = 2); x",
    "let mut x = 1; let raw = &mut x as *mut usize; *raw = 2; x",
    "let mut x = 1; *core::ptr::addr_of_mut!(x) = 2; x",
    "let mut x = 1; x.add_assign(1); x",
    "let mut x = 1; elsewhere::change!(x); x",
    "let x = 5; declare!(x); x",
    "let (mut x, mut y) = (1, 1); *(if tid > 99 { &mut x } else { &mut y }) = 2; y",
    "let mut v = [1, 1]; v[tid % 2] = 2; v[0]",
    "let mut v = [1, 1]; for x in v.iter_mut() { *x = 2; } v[0]",
    "[1; 100][tid]",
    "[0, 1, 2, 3, 4, 5, 6, 7, 8][tid]",
    "let mut x = Some(1); if let Some(inner) = &mut x { *inner = 2; } x.unwrap()",
    "let mut x = 0; for k in 0..tid { x += k; } x",
    "loop { break 1; }",
    "let x = 1; #[cfg(unix)] let x = 2; x",
    "match tid { #[cfg(unix)] _ => 1, _ => 2 }",
    "let (.., last) = (1, 2, 3); last",
    "match (tid, 0) { (0, x) | (x, _) => x }",
    "match Mode::Fast { Mode::Fast => 1, Mode::Step { by } => by }",
    "match (Mode::Step { by: 2 }) { Mode::Step { by } => by, _ => 1 }",
    "matches!(tid, 1 | 2) as usize",
    "let mut x = 1; let ref mut r = x; *r",
    "half(tid).map_or_else(|| 1, |x| x)",
    "(0..4).map(elsewhere::f).len()",
    "(0..4).rev().contains(&tid) as usize",
    "a[(0..4).rev()].len()",
    "core::mem::take(&mut 1)",
    "(tid << 200) + (1 << 100) * (1 << 100) * tid / 2",
    "<Point as Default>::ZERO + Self::A::B",
    "square!(1, 2) + vec![;].len() + matches!() as usize",
]


@pytest.mark.parametrize("rust", KNOWN)
def test_a_known_value(rust):
    assert values_of(rust, ITEMS) == for_each_thread(KNOWN[rust])


@pytest.mark.parametrize("rust", UNKNOWN)
def test_an_unknown_value(rust):
    assert values_of(rust, ITEMS) == [None] * THREADS
