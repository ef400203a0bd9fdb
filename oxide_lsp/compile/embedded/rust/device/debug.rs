//! Clocks, traps and printing.

pub use crate::gpu_printf;

stubs! {
    pub fn clock() -> u32;
    pub fn clock64() -> u64;
    pub fn globaltimer() -> u64;
    pub fn trap() -> !;
    pub fn breakpoint();
    pub fn __gpu_vprintf(format: *const u8, arguments: *const u8) -> i32;
    pub fn gpu_printf_of_text_or_addresses() -> i32;
}

#[macro_export]
macro_rules! gpu_assert {
    ($holds:expr $(, $message:expr)? $(,)?) => {
        match $holds {
            true => {}
            false => $crate::debug::trap(),
        }
    };
}

#[macro_export]
macro_rules! gpu_printf {
    ($format:literal $(, $value:expr)* $(,)?) => {
        $crate::__print_formatted!($format, false $(, "" => $value)*)
    };
}
