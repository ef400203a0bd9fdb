//! Kernels with many kinds of local variable, for the debugger. A comment with a name marks a line to stop on.

use cuda_device::{DisjointSlice, SharedArray, device, kernel, thread, warp};

const RADIUS: usize = 2;

#[derive(Clone, Copy)]
pub struct Vec3 {
    pub x: f32,
    pub y: f32,
    pub z: f32,
}

impl Vec3 {
    #[inline(always)]
    fn dot(self, other: Vec3) -> f32 {
        let product = Vec3 { x: self.x * other.x, y: self.y * other.y, z: self.z * other.z };
        product.x + product.y + product.z // inlined
    }
}

#[derive(Clone, Copy)]
enum Shape {
    Empty,
    Circle(f32),
    Rectangle { width: u16, height: i8 },
}

#[derive(Clone, Copy, PartialEq)]
#[repr(i8)]
enum Sign {
    Negative = -1,
    Zero = 0,
    Positive = 1,
}

struct Welford {
    count: u32,
    mean: f64,
    squares: f64,
}

impl Welford {
    fn add(&mut self, sample: f64) {
        self.count += 1;
        let distance = sample - self.mean;
        self.mean += distance / f64::from(self.count);
        self.squares += distance * (sample - self.mean); // method
    }
}

#[kernel]
pub fn softmax(columns: u32, scores: &[f32], mut out: DisjointSlice<f32>) {
    let Some((cell, index)) = out.get_mut_indexed() else { return };
    let columns = columns as usize;
    let start = index.get() / columns * columns;
    let row = &scores[start..start + columns];
    let mut largest = f32::NEG_INFINITY;
    for &score in row {
        largest = largest.max(score);
    }
    let mut total = 0.0f32;
    for (column, score) in row.iter().enumerate() {
        let weight = (score - largest).exp();
        total += weight; // softmax
        let _ = column;
    }
    *cell = (scores[index.get()] - largest).exp() / total;
}

#[kernel]
pub fn shapes(sizes: &[i32], mut areas: DisjointSlice<f32>) {
    let i = thread::index_1d().get();
    let size = sizes[i] - 6;
    let (empty, circle) = (Shape::Empty, Shape::Circle(size as f32 * 0.5));
    let shape = match i % 3 {
        0 => empty,
        1 => circle,
        _ => Shape::Rectangle { width: 300 + i as u16, height: size as i8 },
    };
    let sign = if size < 0 { Sign::Negative } else if size == 0 { Sign::Zero } else { Sign::Positive };
    let neighbour: Option<&i32> = sizes.get(i + 1);
    let missing: Option<&i32> = sizes.get(i + 1000);
    let narrow: Result<u8, bool> = u8::try_from(size).map_err(|_| true);
    let nested = Some(shape);
    let area = match shape {
        Shape::Empty => 0.0,
        Shape::Circle(radius) => 3.0 * radius * radius,
        Shape::Rectangle { width, height } => {
            f32::from(width) * f32::from(height) // enums
        }
    };
    let is_odd = sign == Sign::Negative || neighbour.is_none() || missing.is_some() || narrow.is_err() || nested.is_none();
    if let Some((cell, _)) = areas.get_mut_indexed() {
        *cell = if is_odd { -area } else { area };
    }
}

#[kernel]
pub fn lighting(normals: &[Vec3], light: Vec3, mut out: DisjointSlice<f32>) {
    if let Some((cell, index)) = out.get_mut_indexed() {
        let normal = normals[index.get()];
        let brightness = normal.dot(light);
        *cell = brightness.max(0.0);
    }
}

#[kernel]
pub fn variances(samples: &[f32], mut out: DisjointSlice<f64>) {
    if let Some((cell, index)) = out.get_mut_indexed() {
        let mut state = Welford { count: 0, mean: 0.0, squares: 0.0 };
        for sample in &samples[index.get() * 4..][..4] {
            state.add(f64::from(*sample));
        }
        *cell = state.squares / f64::from(state.count);
    }
}

#[kernel]
pub fn convolution(signal: &[f32], mut out: DisjointSlice<f32>) {
    let taps = [0.1f32, 0.2, 0.4, 0.2, 0.1];
    if let Some((cell, index)) = out.get_mut_indexed() {
        let centre = index.get();
        let weighted = |tap: usize| {
            let at = (centre + tap).saturating_sub(RADIUS).min(signal.len() - 1);
            signal[at] * taps[tap] // closure
        };
        *cell = (0..2 * RADIUS + 1).map(weighted).sum();
    }
}

#[kernel]
pub fn hashes(seed: u64, mut out: DisjointSlice<u64>) {
    if let Some((cell, index)) = out.get_mut_indexed() {
        let wide = u128::from(seed) * (0xFFFF_FFFF_FFFF_0001 - index.get() as u128);
        let (high, low) = ((wide >> 64) as u64, wide as u64);
        let (mixed, carries) = high.overflowing_add(low);
        let (tiny, small, negative) = (mixed as i8, mixed as i16, -((mixed >> 1) as i64));
        let letter = char::from(b'a' + (mixed % 26) as u8);
        let pair = (tiny, (small, carries));
        let name = "größe";
        *cell = mixed ^ negative as u64 ^ letter as u64 ^ pair.1.0 as u64 ^ name.len() as u64; // numbers
    }
}

#[kernel]
pub fn registers(a: &[f32], b: &[f32], mut out: DisjointSlice<f32>) {
    let i = thread::index_1d().get();
    let mut tile = [[0.0f32; 3]; 2];
    for k in 0..4 {
        for row in 0..2 {
            for col in 0..3 {
                tile[row][col] += a[i + row * 4 + k] * b[k * 3 + col];
            }
        }
    }
    let first_row = &tile[0];
    let last_two = &tile[1][1..];
    if let Some((cell, _)) = out.get_mut_indexed() {
        *cell = first_row[0] + last_two[1]; // arrays
    }
}

#[device]
fn greatest_divisor(larger: u32, smaller: u32) -> u32 {
    if smaller == 0 {
        return larger; // recursion
    }
    greatest_divisor(smaller, larger % smaller)
}

#[kernel]
pub fn divisors(mut out: DisjointSlice<u32>) {
    if let Some((cell, index)) = out.get_mut_indexed() {
        *cell = greatest_divisor(84, index.get() as u32 + 1);
    }
}

#[kernel]
pub fn collatz(mut out: DisjointSlice<u32>) {
    if let Some((cell, index)) = out.get_mut_indexed() {
        let mut value = index.get() as u64 + 1;
        let mut steps = 0u32;
        let mut peak = value;
        while value != 1 {
            value = if value % 2 == 0 { value / 2 } else { 3 * value + 1 };
            peak = peak.max(value);
            steps += 1;
        }
        *cell = steps + peak as u32; // divergence
    }
}

#[kernel]
pub fn layer_norm(x: &[f32], mut out: DisjointSlice<f32>) {
    static mut SUMS: SharedArray<f32, 2> = SharedArray::UNINIT;
    let own = thread::threadIdx_x() as usize;
    let value = x[thread::index_1d().get()];
    let mut sum = value;
    for distance in [16, 8, 4, 2, 1] {
        sum += warp::shuffle_xor_f32(sum, distance);
    }
    if own % 32 == 0 {
        unsafe { SUMS[own / 32] = sum };
    }
    thread::sync_threads();
    let mean = unsafe { SUMS[0] + SUMS[1] } / 64.0;
    let value = value - mean;
    if let Some((cell, _)) = out.get_mut_indexed() {
        *cell = value; // shuffles
    }
}

#[kernel]
pub fn shadows(x: &[u32], mut out: DisjointSlice<u32>) {
    let i = thread::index_1d().get();
    let value = 7 + i as u32;
    if i % 2 == 0 {
        let value = x[i];
        let _twice = x[value as usize] * 2;
    }
    if let Some((cell, _)) = out.get_mut_indexed() {
        *cell = value; // shadowing
    }
}

#[derive(Clone, Copy)]
pub struct Filter {
    pub taps: [f32; 40],
    pub bias: f64,
    pub stride: u16,
}

#[device]
fn filtered(mut filter: Filter, samples: &[f32]) -> f64 {
    filter.bias *= 2.0;
    let mut total = filter.bias;
    for tap in 0..4 {
        total += f64::from(filter.taps[tap] * samples[tap * usize::from(filter.stride)]); // large struct
    }
    total
}

#[kernel]
pub fn filters(filter: Filter, signal: &[f32], mut out: DisjointSlice<f64>) {
    if let Some((cell, index)) = out.get_mut_indexed() {
        *cell = filtered(filter, &signal[index.get()..]) + filter.bias;
    }
}

#[device]
fn horner<T: Copy + core::ops::Add<Output = T> + core::ops::Mul<Output = T>, const N: usize>(terms: &[T; N], x: T) -> T {
    let mut value = terms[0];
    let mut power = 1;
    while power < N {
        value = value * x + terms[power]; // generic
        power += 1;
    }
    value
}

#[kernel]
pub fn polynomials(x: &[i32], mut out: DisjointSlice<i64>) {
    if let Some((cell, index)) = out.get_mut_indexed() {
        let terms = [3i64, -7, 11, -13];
        *cell = horner(&terms, i64::from(x[index.get()]) - 20);
    }
}

#[kernel]
pub fn searches(sorted: &[u32], mut out: DisjointSlice<u32>) {
    if let Some((cell, index)) = out.get_mut_indexed() {
        let wanted = index.get() as u32 * 3;
        let mut range = 0..sorted.len();
        for round in 0..7u8 {
            let middle = (range.start + range.end) / 2;
            let is_below = sorted[middle] < wanted;
            range = if is_below { middle..range.end } else { range.start..middle }; // search
            let _ = round;
        }
        *cell = range.start as u32;
    }
}

#[kernel]
pub fn quantised(x: &[f32], mut out: DisjointSlice<u32>) {
    if let Some((cell, index)) = out.get_mut_indexed() {
        let group = &x[index.get() * 4..][..4];
        let mut bytes = [0i8; 4];
        for lane in 0..4 {
            bytes[lane] = ((group[lane] - 0.5) * 255.0) as i8;
        }
        let packed = u32::from_le_bytes(bytes.map(|byte| byte as u8));
        let (tiny, huge, zero) = (group[0] * 1e-40, group[1] / (group[2] - group[2]), -0.0 * group[3]);
        *cell = packed ^ (tiny + huge + zero).to_bits(); // edge values
    }
}

#[kernel]
pub fn sorted(keys: &[u32], mut out: DisjointSlice<u32>) {
    static mut KEYS: SharedArray<u32, 64> = SharedArray::UNINIT;
    let own = thread::threadIdx_x() as usize;
    let mut key = keys[own];
    for stage in 1..7 {
        for step in (0..stage).rev() {
            unsafe { KEYS[own] = key };
            thread::sync_threads();
            let partner = own ^ (1 << step);
            let other = unsafe { KEYS[partner] };
            let keeps_least = (own & (1 << stage) == 0) == (own < partner);
            key = if keeps_least { key.min(other) } else { key.max(other) }; // bitonic
            thread::sync_threads();
        }
    }
    if let Some((cell, _)) = out.get_mut_indexed() {
        *cell = key;
    }
}

#[kernel]
pub fn escapes(mut out: DisjointSlice<u16>) {
    if let Some((cell, index)) = out.get_mut_indexed() {
        let point = (index.get() as f64 / 16.0 - 1.5, 0.375f64);
        let mut z = (0.0f64, 0.0f64);
        let mut rounds = 0u16;
        while rounds < 12 && z.0 * z.0 + z.1 * z.1 < 4.0 {
            z = (z.0 * z.0 - z.1 * z.1 + point.0, 2.0 * z.0 * z.1 + point.1);
            rounds += 1; // mandelbrot
        }
        *cell = rounds;
    }
}
