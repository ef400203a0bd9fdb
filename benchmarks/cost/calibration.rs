//! The kernels that the cost model's rates are fitted to. Each one loads one part of the GPU.

use cuda_device::atomic::{AtomicOrdering, BlockAtomicU32, DeviceAtomicF32, DeviceAtomicU32};
use cuda_device::{DisjointSlice, SharedArray, kernel, launch_bounds, thread, warp};

fn index() -> usize {
    thread::index_1d().get()
}

fn put<T>(out: &mut DisjointSlice<T>, at: usize, value: T) {
    if at < out.len() {
        unsafe { *out.get_unchecked_mut(at) = value };
    }
}

//= nothing --grid 1|132|4096|65536 --block 32|256|1024 --arg out=zeros:1
#[kernel]
pub fn nothing(mut out: DisjointSlice<f32>) {
    put(&mut out, index(), 1.0);
}

//= triad --grid 4 --block 256 --arg a=ones:1024 --arg b=ones:1024 --arg out=zeros:1024
//= triad --grid 256 --block 256 --arg a=ones:65536 --arg b=ones:65536 --arg out=zeros:65536
//= triad --grid 4096 --block 256 --arg a=ones:1048576 --arg b=ones:1048576 --arg out=zeros:1048576
//= triad --grid 16384 --block 256 --arg a=ones:4194304 --arg b=ones:4194304 --arg out=zeros:4194304
//= triad --grid 65536 --block 256 --arg a=ones:16777216 --arg b=ones:16777216 --arg out=zeros:16777216
//= triad --grid 262144 --block 64 --arg a=ones:16777216 --arg b=ones:16777216 --arg out=zeros:16777216
//= triad --grid 16384 --block 1024 --arg a=ones:16777216 --arg b=ones:16777216 --arg out=zeros:16777216
//= triad --grid 262144 --block 256 --arg a=ones:67108864 --arg b=ones:67108864 --arg out=zeros:67108864
#[kernel]
pub fn triad(a: &[f32], b: &[f32], mut out: DisjointSlice<f32>) {
    let i = index();
    put(&mut out, i, a[i] + 3.0 * b[i]);
}

#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Four([f32; 4]);

//= copy_fours --grid 16384 --block 256 --arg a=ones:4194304 --arg out=zeros:4194304
#[kernel]
pub fn copy_fours(a: &[Four], mut out: DisjointSlice<Four>) {
    put(&mut out, index(), a[index()]);
}

//= fill --grid 16384 --block 256 --arg out=zeros:4194304
//= fill --grid 262144 --block 256 --arg out=zeros:67108864
#[kernel]
pub fn fill(mut out: DisjointSlice<f32>) {
    put(&mut out, index(), 1.0);
}

//= stride_loop --grid 8|132|528|2112 --block 256|1024 --arg a=ones:16777216 --arg out=zeros:16777216
#[kernel]
pub fn stride_loop(a: &[f32], mut out: DisjointSlice<f32>) {
    let mut i = index();
    while i < a.len() {
        put(&mut out, i, a[i] * 2.0);
        i += (thread::gridDim_x() * thread::blockDim_x()) as usize;
    }
}

//= spread --grid 8192 --block 256 --arg from=2|4|8|16|32|33 --arg to=1 --arg a=ones:69206016 --arg out=zeros:2097152
//= spread --grid 8192 --block 256 --arg from=1 --arg to=2|4|8|16|32 --arg a=ones:2097152 --arg out=zeros:67108864
#[kernel]
pub fn spread(from: usize, to: usize, a: &[f32], mut out: DisjointSlice<f32>) {
    put(&mut out, index() * to, a[index() * from]);
}

//= gather --grid 16384 --block 256 --arg at=random:4194304:0:0..1024 --arg a=ones:1024 --arg out=zeros:4194304
//= gather --grid 16384 --block 256 --arg at=random:4194304:0:0..1048576 --arg a=ones:1048576 --arg out=zeros:4194304
//= gather --grid 16384 --block 256 --arg at=random:4194304:0:0..67108864 --arg a=ones:67108864 --arg out=zeros:4194304
#[kernel]
pub fn gather(at: &[u32], a: &[f32], mut out: DisjointSlice<f32>) {
    put(&mut out, index(), a[at[index()] as usize]);
}

//= scatter --grid 16384 --block 256 --arg at=random:4194304:0:0..1048576 --arg out=zeros:1048576
//= scatter --grid 16384 --block 256 --arg at=random:4194304:0:0..67108864 --arg out=zeros:67108864
#[kernel]
pub fn scatter(at: &[u32], mut out: DisjointSlice<f32>) {
    put(&mut out, at[index()] as usize, 1.0);
}

//= reread --grid 1056 --block 256 --arg stride=0|1|2|8|9|32|33 --arg mask=8191 --arg a=ones:8192 --arg out=zeros:270336
//= reread --grid 1056 --block 256 --arg stride=1|8|33 --arg mask=2097151 --arg a=ones:2097152 --arg out=zeros:270336
#[kernel]
pub fn reread(stride: u32, mask: u32, a: &[f32], mut out: DisjointSlice<f32>) {
    let mut at = index() as u32 * stride;
    let mut total = 0.0;
    for _ in 0..mask.min(512) {
        total += unsafe { *a.get_unchecked((at & mask) as usize) };
        at += 73_856;
    }
    put(&mut out, index(), total);
}

//= banks --grid 1056 --block 256 --arg stride=0|1|2|8|32 --arg rounds=512 --arg out=zeros:270336
#[kernel]
pub fn banks(stride: u32, rounds: u32, mut out: DisjointSlice<f32>) {
    static mut HELD: SharedArray<f32, 2048> = SharedArray::UNINIT;
    let own = thread::threadIdx_x();
    for part in 0..8 {
        unsafe { HELD[own as usize + 256 * part] = own as f32 };
    }
    thread::sync_threads();
    let mut total = 0.0;
    for round in 0..rounds {
        total += unsafe { HELD[((own * stride + round) & 2047) as usize] };
    }
    put(&mut out, index(), total);
}

macro_rules! chains {
    ($name:ident, $type:ty, $count:literal, |$x:ident, $y:ident| $step:expr) => {
        #[kernel]
        pub fn $name(rounds: u32, $y: $type, mut out: DisjointSlice<$type>) {
            let mut values = [0 as $type; $count];
            for chain in 0..$count {
                values[chain] = (index() + chain + 1) as $type;
            }
            for _ in 0..rounds {
                for chain in 0..$count {
                    let $x = values[chain];
                    values[chain] = $step;
                }
            }
            let mut total = values[0];
            for chain in 1..$count {
                total += values[chain];
            }
            put(&mut out, index(), total);
        }
    };
}

//= one_chain --grid 1|132|1056 --block 32|256 --arg rounds=4096 --arg y=0.5 --arg out=zeros:270336
chains!(one_chain, f32, 1, |x, y| x * y + 1.0);
//= floats --grid 132|1056 --block 256 --arg rounds=1024 --arg y=0.5 --arg out=zeros:270336
chains!(floats, f32, 8, |x, y| x * y + 1.0);
//= doubles --grid 1056 --block 256 --arg rounds=512 --arg y=0.5 --arg out=zeros:270336
chains!(doubles, f64, 8, |x, y| x * y + 1.0);
//= quotients --grid 32|1056 --block 256 --arg rounds=256 --arg y=1.5 --arg out=zeros:270336
chains!(quotients, f32, 2, |x, y| y / x + 1.0);
//= roots --grid 1056 --block 256 --arg rounds=256 --arg y=1.5 --arg out=zeros:270336
chains!(roots, f32, 2, |x, y| x.sqrt() + y);
//= powers --grid 1056 --block 256 --arg rounds=256 --arg y=1.5 --arg out=zeros:270336
chains!(powers, f32, 2, |x, y| (y - x).exp());
//= hashes --grid 1056 --block 256 --arg rounds=256 --arg y=2654435761 --arg out=zeros:270336
chains!(hashes, u32, 4, |x, y| (x ^ (x >> 13)).wrapping_mul(y));
//= wide_hashes --grid 1056 --block 256 --arg rounds=256 --arg y=2654435761 --arg out=zeros:270336
chains!(wide_hashes, u64, 4, |x, y| (x ^ (x >> 13)).wrapping_mul(y));
//= remainders --grid 1056 --block 256 --arg rounds=128 --arg y=1000003 --arg out=zeros:270336
chains!(remainders, u32, 2, |x, y| y % (x | 1) + 77);
//= wide_remainders --grid 1056 --block 256 --arg rounds=128 --arg y=1000003|10000000000003 --arg out=zeros:270336
chains!(wide_remainders, u64, 2, |x, y| y % (x | 1) + 77);
//= shuffles --grid 8|1056 --block 256 --arg rounds=256 --arg y=0.5 --arg out=zeros:270336
chains!(shuffles, f32, 4, |x, y| warp::shuffle_xor_f32(x, 1) * y);

//= count --grid 4096 --block 256 --arg at=random:1048576:0:0..1|random:1048576:0:0..16|random:1048576:0:0..256|random:1048576:0:0..4096|random:1048576:0:0..1048576|range:1048576 --arg bins=zeros:1048576
#[kernel]
pub fn count(at: &[u32], mut bins: DisjointSlice<u32>) {
    let bin = unsafe { DeviceAtomicU32::from_ptr(bins.as_mut_ptr().add(at[index()] as usize)) };
    bin.fetch_add(1, AtomicOrdering::Relaxed);
}

//= accumulate --grid 4096 --block 256 --arg at=random:1048576:0:0..1|random:1048576:0:0..16|random:1048576:0:0..256|random:1048576:0:0..4096|random:1048576:0:0..1048576|range:1048576 --arg bins=zeros:1048576
#[kernel]
pub fn accumulate(at: &[u32], mut bins: DisjointSlice<f32>) {
    let bin = unsafe { DeviceAtomicF32::from_ptr(bins.as_mut_ptr().add(at[index()] as usize)) };
    bin.fetch_add(0.5, AtomicOrdering::Relaxed);
}

//= count_all --grid 16384 --block 256 --arg every=1|32|256 --arg total=zeros:1
#[kernel]
pub fn count_all(every: u32, mut total: DisjointSlice<u32>) {
    if thread::threadIdx_x() & (every - 1) == 0 {
        let total = unsafe { DeviceAtomicU32::from_ptr(total.as_mut_ptr()) };
        total.fetch_add(index() as u32, AtomicOrdering::Relaxed);
    }
}

//= count_in_block --grid 1056 --block 256 --arg mask=0|3|255 --arg out=zeros:270336
#[kernel]
pub fn count_in_block(mask: u32, mut out: DisjointSlice<u32>) {
    static mut BINS: SharedArray<u32, 256> = SharedArray::UNINIT;
    let own = thread::threadIdx_x();
    unsafe { BINS[own as usize] = 0 };
    thread::sync_threads();
    for round in 0..256u32 {
        let bin = unsafe { BlockAtomicU32::from_ptr(&mut BINS[((own + round) & mask) as usize]) };
        bin.fetch_add(round, AtomicOrdering::Relaxed);
    }
    thread::sync_threads();
    put(&mut out, index(), unsafe { BINS[own as usize] });
}

//= local_table --grid 1056 --block 256 --arg stride=0|1 --arg rounds=256 --arg out=zeros:270336
#[kernel]
pub fn local_table(stride: u32, rounds: u32, mut out: DisjointSlice<f32>) {
    let mut table = [0.0f32; 32];
    for round in 0..rounds {
        table[((thread::threadIdx_x() * stride + round) & 31) as usize] += 1.0;
    }
    put(&mut out, index(), table[(rounds & 31) as usize]);
}

macro_rules! running {
    ($xs:ident, $own:ident: $($name:ident)*) => {{
        let mut factor = $own;
        $(let mut $name = factor; factor += 1.0;)*
        for &x in $xs {
            $($name = $name * x + $own;)*
        }
        factor $(+ $name)*
    }};
}

//= spilling --grid 264 --block 1024 --arg xs=ones:256 --arg out=zeros:270336
#[kernel]
#[launch_bounds(1024, 2)]
pub fn spilling(xs: &[f32], mut out: DisjointSlice<f32>) {
    let own = index() as f32;
    let total = running!(xs, own: a b c d e f g h i j k l m n o p q r s t u v w y z aa bb cc dd ee ff gg hh ii jj kk ll mm);
    put(&mut out, index(), total);
}

//= row_sums --grid 16 --block 256 --arg n=4096|4001 --arg a=ones:16777216 --arg out=zeros:4096
//= row_sums --grid 1024 --block 256 --arg n=64|3 --arg a=ones:16777216 --arg out=zeros:262144
#[kernel]
pub fn row_sums(n: usize, a: &[f32], mut out: DisjointSlice<f32>) {
    let mut total = 0.0;
    for column in 0..n {
        total += a[index() * n + column];
    }
    put(&mut out, index(), total);
}

//= column_sums --grid 16 --block 256 --arg rows=4096 --arg a=ones:16777216 --arg out=zeros:4096
//= column_sums --grid 1024 --block 256 --arg rows=64 --arg a=ones:16777216 --arg out=zeros:262144
#[kernel]
pub fn column_sums(rows: usize, a: &[f32], mut out: DisjointSlice<f32>) {
    let mut total = 0.0;
    for row in 0..rows {
        total += unsafe { *a.get_unchecked(row * out.len() + index()) };
    }
    put(&mut out, index(), total);
}

//= tree_sum --grid 16384 --block 64|256|1024 --arg a=ones:16777216 --arg out=zeros:16384
#[kernel]
pub fn tree_sum(a: &[f32], mut out: DisjointSlice<f32>) {
    static mut PARTS: SharedArray<f32, 1024> = SharedArray::UNINIT;
    let own = thread::threadIdx_x() as usize;
    unsafe { PARTS[own] = a[index()] };
    let mut half = thread::blockDim_x() as usize / 2;
    while half > 0 {
        thread::sync_threads();
        if own < half {
            unsafe { PARTS[own] += PARTS[own + half] };
        }
        half /= 2;
    }
    if own == 0 {
        put(&mut out, thread::blockIdx_x() as usize, unsafe { PARTS[0] });
    }
}

fn column_and_row() -> (usize, usize) {
    let column = thread::blockIdx_x() * thread::blockDim_x() + thread::threadIdx_x();
    let row = thread::blockIdx_y() * thread::blockDim_y() + thread::threadIdx_y();
    (column as usize, row as usize)
}

//= turn_on_store --grid 128,128 --block 32,32 --arg n=4096 --arg a=ones:16777216 --arg out=zeros:16777216
//= turn_on_store --grid 128,512 --block 32,8 --arg n=4096 --arg a=ones:16777216 --arg out=zeros:16777216
//= turn_on_store --grid 256,256 --block 16,16 --arg n=4096 --arg a=ones:16777216 --arg out=zeros:16777216
#[kernel]
pub fn turn_on_store(n: usize, a: &[f32], mut out: DisjointSlice<f32>) {
    let (column, row) = column_and_row();
    put(&mut out, column * n + row, a[row * n + column]);
}

//= turn_on_load --grid 128,512 --block 32,8 --arg n=4096 --arg a=ones:16777216 --arg out=zeros:16777216
//= turn_on_load --grid 16,4096 --block 256,1 --arg n=4096 --arg a=ones:16777216 --arg out=zeros:16777216
#[kernel]
pub fn turn_on_load(n: usize, a: &[f32], mut out: DisjointSlice<f32>) {
    let (column, row) = column_and_row();
    put(&mut out, row * n + column, a[column * n + row]);
}

//= turn_in_tile --grid 128,128 --block 32,32|32,8 --arg n=4096 --arg pitch=32|33 --arg a=ones:16777216 --arg out=zeros:16777216
#[kernel]
pub fn turn_in_tile(n: usize, pitch: usize, a: &[f32], mut out: DisjointSlice<f32>) {
    static mut TILE: SharedArray<f32, { 32 * 33 }> = SharedArray::UNINIT;
    let (left, top) = (thread::blockIdx_x() as usize * 32, thread::blockIdx_y() as usize * 32);
    let x = thread::threadIdx_x() as usize;
    let rows = (thread::threadIdx_y() as usize..32).step_by(thread::blockDim_y() as usize);
    for y in rows.clone() {
        unsafe { TILE[y * pitch + x] = a[(top + y) * n + left + x] };
    }
    thread::sync_threads();
    for y in rows {
        put(&mut out, (left + y) * n + top + x, unsafe { TILE[x * pitch + y] });
    }
}

//= product --grid 32,32 --block 32,32 --arg n=1024|1001 --arg is_turned=true|false --arg a=ones:1048576 --arg b=ones:1048576 --arg out=zeros:1048576
//= product --grid 64,64 --block 16,16 --arg n=1024 --arg is_turned=true|false --arg a=ones:1048576 --arg b=ones:1048576 --arg out=zeros:1048576
#[kernel]
pub fn product(n: usize, is_turned: bool, a: &[f32], b: &[f32], mut out: DisjointSlice<f32>) {
    let (x, y) = column_and_row();
    let (column, row) = if is_turned { (y, x) } else { (x, y) };
    if row < n && column < n {
        let mut total = 0.0;
        for k in 0..n {
            total += a[row * n + k] * b[k * n + column];
        }
        put(&mut out, row * n + column, total);
    }
}

//= tiled_product --grid 16,16 --block 16,16 --arg n=256 --arg a=ones:65536 --arg b=ones:65536 --arg out=zeros:65536
//= tiled_product --grid 64,64 --block 16,16 --arg n=1024 --arg a=ones:1048576 --arg b=ones:1048576 --arg out=zeros:1048576
#[kernel]
pub fn tiled_product(n: usize, a: &[f32], b: &[f32], mut out: DisjointSlice<f32>) {
    static mut A: SharedArray<f32, 256> = SharedArray::UNINIT;
    static mut B: SharedArray<f32, 256> = SharedArray::UNINIT;
    let (column, row) = column_and_row();
    let (x, y) = (thread::threadIdx_x() as usize, thread::threadIdx_y() as usize);
    let mut total = 0.0;
    for step in 0..n / 16 {
        unsafe {
            A[y * 16 + x] = a[row * n + step * 16 + x];
            B[y * 16 + x] = b[(step * 16 + y) * n + column];
        }
        thread::sync_threads();
        for k in 0..16 {
            total += unsafe { A[y * 16 + k] * B[k * 16 + x] };
        }
        thread::sync_threads();
    }
    put(&mut out, row * n + column, total);
}

//= window --grid 16384 --block 256 --arg width=3|31 --arg a=ones:4194404 --arg out=zeros:4194304
#[kernel]
pub fn window(width: usize, a: &[f32], mut out: DisjointSlice<f32>) {
    let mut total = 0.0;
    for k in 0..width {
        total += a[index() + k];
    }
    put(&mut out, index(), total);
}
