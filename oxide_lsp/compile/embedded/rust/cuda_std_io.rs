//! Printing. The real macros format on the heap, with code of Rust's library that the preview does not have.
//!
//! So the device view calls `__print!` and `__println!` in their place, which leave the work to `vprintf`.

use cuda_device::printing::{class, Printable};

extern "C" {
    pub fn vprintf(format: *const u8, arguments: *const core::ffi::c_void) -> i32;
    pub fn __assertfail(message: *const u8, file: *const u8, line: u32, function: *const u8, char_size: usize);
}

#[doc(hidden)]
#[macro_export]
macro_rules! __print {
    (@with $text:expr, [$($name:expr => $value:expr,)*] $(,)?) => {{
        #[allow(unused_imports)]
        use $crate::io::Opaque as _;
        $crate::__device::__print_formatted!($text, true $(, $name => $crate::io::Argument(&$value).shown())*);
    }};
    (@with $text:expr, [$($done:tt)*], $name:ident = $value:expr $(, $($rest:tt)*)?) => {
        $crate::__print!(@with $text, [$($done)* ::core::stringify!($name) => $value,] $(, $($rest)*)?)
    };
    (@with $text:expr, [$($done:tt)*], $value:expr $(, $($rest:tt)*)?) => {
        $crate::__print!(@with $text, [$($done)* "" => $value,] $(, $($rest)*)?)
    };
    // The branch that is never taken has rustc check the format against its arguments.
    (@ending $ending:literal, $text:expr $(, $($arguments:tt)*)?) => {
        if false {
            let _ = ::core::format_args!($text $(, $($arguments)*)?);
        } else {
            $crate::__print!(@with ::core::concat!($text, $ending), [] $(, $($arguments)*)?)
        }
    };
    ($($all:tt)*) => { $crate::__print!(@ending "", $($all)*) };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __println {
    () => { $crate::__print!("\n") };
    ($($all:tt)*) => { $crate::__print!(@ending "\n", $($all)*) };
}

/// A type that `vprintf` can print much as Rust does.
pub trait Show {
    type Shown: Printable;

    fn show(&self) -> Self::Shown;
}

macro_rules! shown_as_they_are {
    ($($(for<$generic:ident>)? [$kind:ty])*) => {$(
        impl<$($generic)?> Show for $kind {
            type Shown = Self;

            fn show(&self) -> Self {
                *self
            }
        }
    )*};
}

shown_as_they_are! {
    [u8] [u16] [u32] [u64] [usize] [i8] [i16] [i32] [i64] [isize] [f32] [f64] for<T> [*const T] for<T> [*mut T]
}

impl<T: Show + ?Sized> Show for &T {
    type Shown = T::Shown;

    fn show(&self) -> T::Shown {
        T::show(self)
    }
}

impl<T: Show + ?Sized> Show for &mut T {
    type Shown = T::Shown;

    fn show(&self) -> T::Shown {
        T::show(self)
    }
}

impl Show for bool {
    type Shown = CText<&'static [u8]>;

    fn show(&self) -> Self::Shown {
        CText(if *self { b"true\0" } else { b"false\0" })
    }
}

impl Show for char {
    type Shown = CText<[u8; 5]>;

    fn show(&self) -> Self::Shown {
        let mut bytes = [0; 5];
        self.encode_utf8(&mut bytes);
        CText(bytes)
    }
}

/// Text is copied to end it with a zero, and cut to fit.
impl Show for str {
    type Shown = CText<[u8; 128]>;

    fn show(&self) -> Self::Shown {
        let mut bytes = [0; 128];
        for (to, from) in bytes[..127].iter_mut().zip(self.bytes()) {
            *to = from;
        }
        CText(bytes)
    }
}

/// Bytes that end in a zero.
pub struct CText<Bytes>(Bytes);

impl<Bytes: AsRef<[u8]>> Printable for CText<Bytes> {
    const CLASS: u8 = class::TEXT;

    fn word(&self, _: bool) -> u64 {
        self.0.as_ref().as_ptr() as u64
    }
}

pub struct Argument<'a, T: ?Sized>(pub &'a T);

impl<T: Show + ?Sized> Argument<'_, T> {
    pub fn shown(self) -> T::Shown {
        self.0.show()
    }
}

/// An inherent method goes before a trait's, so this one is chosen for all other types.
pub trait Opaque: Sized {
    fn shown(self) -> CText<&'static [u8]> {
        CText(b"<not shown by the preview>\0")
    }
}

impl<T: ?Sized> Opaque for Argument<'_, T> {}
