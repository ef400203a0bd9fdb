//! Rust-CUDA's printing.
use cuda_std::prelude::*;

fn report(name: &str, value: f64) {
    println!("{name} is {value} {{100%}}");
}

#[kernel]
pub unsafe fn prints(count: u32, out: *mut u32) {
    let i = thread::index_1d();
    assert_eq!(count, 3);
    if i == 2 {
        print!("thread {} of {count}: ", i);
        println!("{:.2} {} {:?} {:>3}|{:<3}|{:#x}", 1.5f32, 0.1f32, i > 1, -7i8, 8, u64::MAX);
        cuda_std::println!("{1} {0} {last:?}", 'é', -2i64, last = Some(1),);
        report("half", 0.5);
    }
    *out.add(i as usize) = i;
}
