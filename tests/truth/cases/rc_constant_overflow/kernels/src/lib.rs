// truth: fault | the two tables together (80 KiB) exceed the 64 KiB of constant memory
use cuda_std::{address_space, kernel, thread};

const fn table(seed: u32) -> [u32; 10240] {
    let mut all = [0; 10240];
    let mut at = 0;
    while at < 10240 {
        all[at] = (at as u32).wrapping_mul(seed);
        at += 1;
    }
    all
}

#[address_space(constant)]
static FIRST: [u32; 10240] = table(31);
#[address_space(constant)]
static SECOND: [u32; 10240] = table(77);

#[kernel]
pub unsafe fn mix(keys: &[u32], out: *mut u32) {
    let at = thread::index_1d() as usize;
    if at < keys.len() {
        let key = keys[at] as usize % 10240;
        unsafe { *out.add(at) = FIRST[key] ^ SECOND[key] };
    }
}
