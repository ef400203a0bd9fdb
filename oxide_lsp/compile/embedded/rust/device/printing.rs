//! Printing with a Rust format through the driver's `vprintf`, for `gpu_printf!` and our `cuda_std`.
//!
//! The format becomes one of C at compile time, and each argument a word of 8 bytes.

use crate::debug::{__gpu_vprintf, gpu_printf_of_text_or_addresses};

/// What an argument's type asks of a placeholder that names no conversion.
pub mod class {
    pub const SIGNED: u8 = 0;
    pub const UNSIGNED: u8 = 1;
    pub const SINGLE: u8 = 2;
    pub const DOUBLE: u8 = 3;
    pub const TEXT: u8 = 4;
    pub const ADDRESS: u8 = 5;
}

#[diagnostic::on_unimplemented(message = "the built-in cuda-device cannot print a `{Self}`")]
pub trait Printable {
    const CLASS: u8;

    fn word(&self, as_float: bool) -> u64;
}

macro_rules! numbers {
    ($($class:ident: $($number:ty)*;)*) => {$($(
        impl Printable for $number {
            const CLASS: u8 = class::$class;

            fn word(&self, as_float: bool) -> u64 {
                if as_float { (*self as f64).to_bits() } else { *self as i64 as u64 }
            }
        }
    )*)*};
}

numbers! {
    SIGNED: u8 u16 u32 i8 i16 i32 i64 isize;
    UNSIGNED: u64 usize;
    SINGLE: f32;
    DOUBLE: f64;
}

impl Printable for bool {
    const CLASS: u8 = class::SIGNED;

    fn word(&self, as_float: bool) -> u64 {
        u8::from(*self).word(as_float)
    }
}

impl<T> Printable for *const T {
    const CLASS: u8 = class::ADDRESS;

    fn word(&self, _: bool) -> u64 {
        *self as u64
    }
}

impl<T> Printable for *mut T {
    const CLASS: u8 = class::ADDRESS;

    fn word(&self, _: bool) -> u64 {
        *self as u64
    }
}

/// A list of values, nested as `(first, (second, ()))`.
pub trait Arguments {
    /// Four bits for each, the first one's lowest.
    const CLASSES: u128;

    fn word(&self, index: usize, as_float: bool) -> u64;
}

impl Arguments for () {
    const CLASSES: u128 = 0;

    fn word(&self, _: usize, _: bool) -> u64 {
        0
    }
}

impl<First: Printable, Rest: Arguments> Arguments for (First, Rest) {
    const CLASSES: u128 = Rest::CLASSES << 4 | First::CLASS as u128;

    #[inline(always)]
    fn word(&self, index: usize, as_float: bool) -> u64 {
        if index == 0 { self.0.word(as_float) } else { self.1.word(index - 1, as_float) }
    }
}

/// The format of one call.
pub trait Template {
    const TEXT: &'static str;
    /// The name of each argument, which is empty if it has none.
    const NAMES: &'static [&'static str];
    /// Whether it prints as `println!` does. Otherwise it prints as `gpu_printf!` does.
    const IS_STD: bool;
}

#[doc(hidden)]
#[macro_export]
macro_rules! __print_formatted {
    (@list) => { () };
    (@list $first:expr $(, $rest:expr)*) => { ($first, $crate::__print_formatted!(@list $($rest),*)) };
    ($text:expr, $is_std:expr $(, $name:expr => $value:expr)*) => {{
        struct __Template;
        impl $crate::printing::Template for __Template {
            const TEXT: &'static str = $text;
            const NAMES: &'static [&'static str] = &[$($name),*];
            const IS_STD: bool = $is_std;
        }
        // No `{}` grows to more than three times its length.
        $crate::printing::print::<__Template, _, { 3 * $text.len() + 1 }, { $crate::printing::placeholders($text) }>(
            &$crate::__print_formatted!(@list $($value),*)
        )
    }};
}

#[inline(always)]
pub fn print<T: Template, A: Arguments, const ROOM: usize, const COUNT: usize>(arguments: &A) -> i32 {
    let format: &'static CFormat<ROOM, COUNT> = const { &CFormat::new::<T>(A::CLASSES) };
    let words: [u64; COUNT] = core::array::from_fn(|at| arguments.word(format.sources[at], format.are_floats[at]));
    match format.is_supported {
        true => __gpu_vprintf(format.text.as_ptr(), words.as_ptr().cast()),
        false => gpu_printf_of_text_or_addresses(),
    }
}

pub const fn placeholders(text: &str) -> usize {
    let mut count = 0;
    let mut rest = text.as_bytes();
    loop {
        rest = match rest {
            [b'{', b'{', after @ ..] => after,
            [first, after @ ..] => {
                count += (*first == b'{') as usize;
                after
            }
            [] => return count,
        }
    }
}

/// What comes before the first `stop`, and what comes after it.
const fn split(text: &[u8], stop: u8) -> (&[u8], &[u8]) {
    let mut at = 0;
    while at < text.len() {
        if text[at] == stop {
            return (text.split_at(at).0, text.split_at(at + 1).1);
        }
        at += 1;
    }
    (text, &[])
}

const fn are_equal(left: &[u8], right: &[u8]) -> bool {
    match (left, right) {
        ([a, left @ ..], [b, right @ ..]) => *a == *b && are_equal(left, right),
        _ => left.is_empty() && right.is_empty(),
    }
}

/// The argument that `{0}` or `{name}` means. It is past the last one if there is none such.
const fn position(written: &[u8], names: &[&str]) -> usize {
    let mut index = 0;
    if written[0].is_ascii_digit() {
        let mut digits = written;
        while let [digit @ b'0'..=b'9', rest @ ..] = digits {
            index = index * 10 + (*digit - b'0') as usize;
            digits = rest;
        }
        return index;
    }
    while index < names.len() && !are_equal(names[index].as_bytes(), written) {
        index += 1;
    }
    index
}

/// A format as C writes it, with what each of its conversions takes.
#[repr(C)]
struct CFormat<const ROOM: usize, const COUNT: usize> {
    text: [u8; ROOM],
    length: usize,
    sources: [usize; COUNT],
    are_floats: [bool; COUNT],
    is_supported: bool,
}

impl<const ROOM: usize, const COUNT: usize> CFormat<ROOM, COUNT> {
    const fn new<T: Template>(classes: u128) -> Self {
        let mut format =
            CFormat { text: [0; ROOM], length: 0, sources: [0; COUNT], are_floats: [false; COUNT], is_supported: true };
        let mut rest = T::TEXT.as_bytes();
        let mut slot = 0;
        let mut next_unnamed = 0;
        while let [first, after @ ..] = rest {
            rest = after;
            match (*first, after) {
                (b'{', [b'{', after @ ..]) | (b'}', [b'}', after @ ..]) => {
                    format.push(&[*first]);
                    rest = after;
                }
                (b'{', _) => {
                    let (inside, after) = split(after, b'}');
                    let (argument, specification) = split(inside, b':');
                    // `{:.*}` takes its precision from the argument before its own.
                    next_unnamed += matches!(split(specification, b'.').1, [b'*', ..]) as usize;
                    let source = if argument.is_empty() { next_unnamed } else { position(argument, T::NAMES) };
                    next_unnamed += argument.is_empty() as usize;
                    format.is_supported &= source < T::NAMES.len();
                    format.sources[slot] = source;
                    let class = (classes >> (4 * (source % 32))) as u8 & 0xF;
                    format.are_floats[slot] = format.push_conversion(specification, class, T::IS_STD);
                    slot += 1;
                    rest = after;
                }
                (b'%', _) => format.push(b"%%"),
                (other, _) => format.push(&[other]),
            }
        }
        format
    }

    /// Writes the `%...` for what follows a placeholder's colon, and says whether that takes a float.
    const fn push_conversion(&mut self, specification: &[u8], class: u8, is_std: bool) -> bool {
        let (flags, letter) = match specification {
            [flags @ .., letter, b'?'] | [flags @ .., letter] if letter.is_ascii_alphabetic() => (flags, *letter),
            _ => (specification, 0),
        };
        self.push(b"%");
        let has_precision = self.push_flags(flags, is_std);
        let is_float = matches!(class, class::SINGLE | class::DOUBLE);
        let conversion: &[u8] = match (letter, class) {
            (_, class::TEXT) => b"s",
            (b'p', _) | (0, class::ADDRESS) => b"p",
            (b'a' | b'e' | b'f' | b'g' | b'A' | b'E' | b'F' | b'G', _) => {
                self.push(&[letter]);
                return true;
            }
            (b'd' | b'i' | b'o' | b'x' | b'X', _) => &[b'l', b'l', letter],
            (b'b', _) if is_std => b"llx", // C has no binary
            (0, class::SINGLE) if is_std && !has_precision => b".7g",
            (0, class::DOUBLE) if is_std && !has_precision => b".15g",
            (0, _) if is_float && cfg!(generation = "latest") => b"f",
            (0, class::UNSIGNED) => b"llu",
            (0, _) => b"lld",
            _ => {
                self.is_supported = false;
                b""
            }
        };
        self.push(conversion);
        matches!(conversion, [.., b'f' | b'g'])
    }

    /// Writes the flags, the width and the precision, and says whether there is a precision.
    const fn push_flags(&mut self, mut flags: &[u8], is_std: bool) -> bool {
        // A width that is an argument is left out, which `gpu_printf!` would miscount its arguments by.
        if split(flags, b'$').0.len() < flags.len() || split(flags, b'*').0.len() < flags.len() {
            self.is_supported &= is_std;
            return false;
        }
        let mut has_precision = false;
        loop {
            flags = match flags {
                [_, b'<' | b'^' | b'>', ..] => flags.split_at(1).1, // C pads only with spaces and zeros
                [first, rest @ ..] => {
                    match *first {
                        b'<' => self.push(b"-"),
                        b'+' | b'-' | b' ' | b'#' | b'.' | b'0'..=b'9' => self.push(&[*first]),
                        _ => {}
                    }
                    has_precision |= *first == b'.';
                    rest
                }
                [] => return has_precision,
            }
        }
    }

    const fn push(&mut self, mut bytes: &[u8]) {
        while let [first, rest @ ..] = bytes {
            self.text[self.length] = *first;
            self.length += 1;
            bytes = rest;
        }
    }
}
