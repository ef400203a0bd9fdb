// truth: fault | the pinned release compiles a match on `Ordering::Less` wrongly (negative discriminant)
// rule: pin-known-bug
use core::cmp::Ordering;
use cuda_device::{DisjointSlice, cuda_module, kernel, thread};

#[cuda_module]
mod kernels {
    use super::*;

    fn rank(a: [i32; 2], b: [i32; 2]) -> Ordering {
        for limb in 0..2 {
            if a[limb] < b[limb] { return Ordering::Less; }
            if a[limb] > b[limb] { return Ordering::Greater; }
        }
        Ordering::Equal
    }

    #[kernel]
    pub fn sign(pivot: i32, mut out: DisjointSlice<i32>) {
        let index = thread::index_1d();
        let own = index.get() as i32;
        if let Some(cell) = out.get_mut(index) {
            *cell = match rank([0, own], [0, pivot]) {
                Ordering::Less => -7,
                Ordering::Equal => 0,
                Ordering::Greater => 7,
            };
        }
    }
}

fn main() {}
