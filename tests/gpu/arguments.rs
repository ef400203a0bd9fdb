//! Kernels with every kind of parameter, and with no launch to take sizes from.

use cuda_device::*;

#[derive(Clone, Copy)]
pub enum Mode {
    Add = 3,
    Multiply = 7,
}

#[derive(Clone, Copy)]
pub struct Settings {
    pub flag: u8,
    pub scale: f64,
    pub weights: [f32; 3],
    pub mode: Mode,
    pub limit: Option<u16>,
}

#[derive(Clone, Copy)]
pub struct Particle {
    pub alive: bool,
    pub mass: f64,
    pub place: [f32; 2],
}

pub struct View<'a> {
    pub step: u32,
    pub data: &'a [i32],
}

#[kernel]
pub fn by_value(settings: Settings, pair: (u8, i64), table: [u16; 4], mut out: DisjointSlice<f64>) {
    if let Some((cell, index)) = out.get_mut_indexed() {
        let i = index.get();
        let v = f64::from(settings.weights[i % 3]) + f64::from(table[i % 4]) + f64::from(settings.flag);
        let v = match settings.mode {
            Mode::Add => v + settings.scale,
            Mode::Multiply => v * settings.scale,
        };
        *cell = v + f64::from(settings.limit.unwrap_or(1000)) + (pair.1 - i64::from(pair.0)) as f64;
    }
}

#[kernel]
pub fn particles(before: &[Particle], view: View, shift: &[f32; 2], mut after: DisjointSlice<Particle>) {
    if let Some((cell, index)) = after.get_mut_indexed() {
        let one = before[index.get()];
        let mass = one.mass + f64::from(view.data[index.get() * view.step as usize]);
        *cell = Particle { alive: !one.alive, mass, place: [one.place[1] + shift[0], one.place[0] + shift[1]] };
    }
}

#[kernel]
pub unsafe fn product(m: u32, n: u32, k: u32, a: *const f32, b: *const f32, c: *mut f32) {
    static mut A: SharedArray<f32, 576> = SharedArray::UNINIT;
    let (x, y) = (thread::threadIdx_x(), thread::threadIdx_y());
    let (column, row) = (thread::blockIdx_x() * 24 + x, thread::blockIdx_y() * 24 + y);
    let mut total = 0.0;
    for tile in 0..k / 24 {
        A[(y * 24 + x) as usize] = *a.add((row * k + tile * 24 + x) as usize);
        thread::sync_threads();
        for i in 0..24 {
            total += A[(y * 24 + i) as usize] * *b.add(((tile * 24 + i) * n + column) as usize);
        }
        thread::sync_threads();
    }
    if row < m {
        *c.add((row * n + column) as usize) = total;
    }
}

#[kernel]
pub fn window(x: &[i32], mut out: DisjointSlice<i32>) {
    if let Some((cell, index)) = out.get_mut_indexed() {
        let i = index.get();
        *cell = x[i] + x[i + 1] + x[i + 2];
    }
}

#[kernel]
pub fn row_sums(columns: usize, x: &[u32], mut out: DisjointSlice<u32>) {
    if let Some((cell, index)) = out.get_mut_indexed() {
        *cell = x[index.get() * columns..][..columns].iter().sum();
    }
}

#[kernel]
pub unsafe fn block_maxima(x: &[u32], out: *mut u32) {
    static mut TILE: SharedArray<u32, 64> = SharedArray::UNINIT;
    let own = thread::threadIdx_x() as usize;
    TILE[own] = x[thread::index_1d().get()];
    thread::sync_threads();
    if own == 0 {
        *out.add(thread::blockIdx_x() as usize) = (0..64).map(|i| TILE[i]).max().unwrap();
    }
}

#[kernel]
#[launch_contract(domain = 1, block = (32, 1, 1), requires = (x.len() == out.len() * 2 + 5))]
pub fn promised(x: &[u8], mut out: DisjointSlice<u8>) {
    if let Some((cell, index)) = out.get_mut_indexed() {
        *cell = x[index.get() * 2 + 5];
    }
}

#[kernel]
pub fn speaks(mut out: DisjointSlice<u16>) {
    if let Some((cell, index)) = out.get_mut_indexed() {
        if index.get() % 4 != 3 {
            *cell = 0;
        }
        if index.get() == 2 {
            gpu_printf!("thread {} has {:.2f}\n", index.get() as u32, 1.5f32);
        }
    }
}

#[kernel]
pub fn busy(rounds: u32, mut out: DisjointSlice<u32>) {
    if let Some((cell, index)) = out.get_mut_indexed() {
        *cell = (0..rounds).fold(index.get() as u32, |x, _| (x ^ x >> 7).wrapping_mul(2654435761));
    }
}
