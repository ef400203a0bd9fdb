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
    ($format:literal $(, $value:expr)* $(,)?) => {{
        const FORMAT: &$crate::debug::Format<{ 2 * $format.len() + 1 }> = &$crate::debug::Format::new($format);
        FORMAT.print([$($crate::debug::Number::both($value)),*])
    }};
}

/// The format decides whether a value is printed as an integer or as a float, whatever its type.
#[diagnostic::on_unimplemented(message = "the built-in cuda-device cannot print a `{Self}`")]
pub trait Number {
    fn both(self) -> (i64, f64);
}

macro_rules! numbers {
    ($($number:ty)*) => {$(impl Number for $number {
        fn both(self) -> (i64, f64) {
            (self as i64, self as f64)
        }
    })*};
}

numbers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize f32 f64);

impl Number for bool {
    fn both(self) -> (i64, f64) {
        u8::from(self).both()
    }
}

/// A Rust format as C writes it.
pub struct Format<const N: usize> {
    text: [u8; N],
    length: usize,
    /// A bit for each argument.
    floats: u64,
    only_numbers: bool,
}

impl<const N: usize> Format<N> {
    pub const fn new(rust: &str) -> Self {
        let mut made = Format { text: [0; N], length: 0, floats: 0, only_numbers: true };
        let (rust, mut at, mut count) = (rust.as_bytes(), 0, 0);
        while at < rust.len() {
            let byte = rust[at];
            at += 1;
            if byte == b'%' {
                made.push(b"%%");
            } else if byte != b'{' || (at < rust.len() && rust[at] == b'{') {
                made.push(&[byte]);
                at += matches!(byte, b'{' | b'}') as usize;
            } else {
                let mut conversion = b'd';
                made.push(b"%");
                while at < rust.len() && rust[at] != b'}' {
                    match rust[at] {
                        b':' | b'>' => {}
                        b'<' => made.push(b"-"),
                        letter if letter.is_ascii_alphabetic() || letter == b'*' => conversion = letter,
                        other => made.push(&[other]),
                    }
                    at += 1;
                }
                match conversion.to_ascii_lowercase() {
                    b'a' | b'e' | b'f' | b'g' => made.floats |= 1 << (count % 64),
                    b'd' | b'i' | b'o' | b'x' => made.push(b"ll"),
                    _ => made.only_numbers = false,
                }
                made.push(&[conversion]);
                (at, count) = (at + 1, count + 1);
            }
        }
        made
    }

    const fn push(&mut self, mut bytes: &[u8]) {
        while let [first, rest @ ..] = bytes {
            self.text[self.length] = *first;
            (self.length, bytes) = (self.length + 1, rest);
        }
    }

    #[inline(always)]
    pub fn print<const COUNT: usize>(&'static self, values: [(i64, f64); COUNT]) -> i32 {
        let words: [u64; COUNT] = core::array::from_fn(|index| match self.floats >> index & 1 {
            0 => values[index].0 as u64,
            _ => values[index].1.to_bits(),
        });
        match self.only_numbers {
            true => __gpu_vprintf(self.text.as_ptr(), words.as_ptr().cast()),
            false => gpu_printf_of_text_or_addresses(),
        }
    }
}
