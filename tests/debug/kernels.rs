//! Kernels for the tests of the emulator's debugger. A comment with a name marks a line.

use cuda_device::{DisjointSlice, SharedArray, device, gpu_printf, kernel, thread};

const LIMIT: u32 = 2 * HALF;
const HALF: u32 = 4;
const SCALE: f32 = 0.5;

#[derive(Clone, Copy)]
pub struct Point {
    pub x: i32,
    pub weights: [f32; 2],
}

#[derive(Clone, Copy)]
enum Side {
    Left,
    Right(u8),
}

#[device]
fn clamped<const MOST: u32>(value: u32) -> u32 {
    let least = value.min(MOST); // in helper
    halved(least * 2)
}

#[inline(always)]
fn halved(even: u32) -> u32 {
    even / 2 // inlined
}

#[kernel]
pub fn tour(data: &[u32], mut out: DisjointSlice<u32>) {
    let i = thread::index_1d().get(); // first
    if i >= out.len() {
        return;
    }
    let point = Point { x: -(i as i32), weights: [SCALE, i as f32] };
    let side = if i % 2 == 0 { Side::Left } else { Side::Right(i as u8) };
    let next = data.get(i + 1); // größe
    let mut total = clamped::<LIMIT>(data[i]); // call
    for round in 0..3 {
        total += round; // loop
    }
    if let Side::Right(extra) = side {
        let total = data[usize::from(extra)]; // odd
        gpu_printf!("{}\n", data[total as usize] + point.x as u32 * 0 + u32::from(next.is_some()) * 0);
    }
    unsafe { *out.get_unchecked_mut(i) = total }; // store
}

#[kernel]
pub fn faults(kind: u32, data: &[u32], mut out: DisjointSlice<u32>) {
    static mut TILE: SharedArray<u32, 8> = SharedArray::UNINIT;
    let own = thread::threadIdx_x() as usize;
    let mut value = own as u32;
    for round in 0..2 {
        unsafe { TILE[own] = value + round }; // fill
        thread::sync_threads();
        value = unsafe { TILE[(own + 1) % 8] }; // neighbour
        if kind != 1 {
            thread::sync_threads();
        }
    }
    if kind == 2 && own == 5 {
        panic!("five"); // panic
    }
    if kind == 3 {
        value = unsafe { *data.get_unchecked(own + 1) }; // overrun
    }
    if kind == 4 {
        value = element(data, own + 2); // lookup
    }
    while kind == 5 {
        value ^= 1; // forever
    }
    unsafe { *out.get_unchecked_mut(own) = value }; // output
}

#[device]
fn element(data: &[u32], at: usize) -> u32 {
    data[at] // index
}

static mut CALLS: core::cell::UnsafeCell<[u32; 1]> = core::cell::UnsafeCell::new([40]);

#[kernel]
pub fn captures(point: Point, data: &[u32], mut out: DisjointSlice<u32>) {
    let calls = &raw mut CALLS as *mut u32;
    unsafe { *calls += 1 };
    let r#type = Grid::<2, 3>.size::<4>(|number| number + 1);
    let pick = |at: usize| {
        data[at] + point.x as u32 // closure
    };
    unsafe { *out.get_unchecked_mut(0) = pick(2) + *calls + r#type };
}

struct Grid<const ROWS: u32, const COLUMNS: u32>;

impl<const ROWS: u32, const COLUMNS: u32> Grid<ROWS, COLUMNS> {
    fn size<'a, const DEPTH: u32>(&'a self, change: impl Fn(u32) -> u32) -> u32 {
        change(ROWS * COLUMNS * DEPTH) // method
    }
}

mod wide {
    pub const HALF: u32 = 16;
}
