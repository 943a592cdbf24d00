//! The text of a `printf!`. Each argument is promoted as in C, and then converted.
#![allow(missing_docs)]

use std::ffi::{c_int, c_longlong};

use half::{bf16, f16};

use super::conversion::Conversion;
use crate::types::words::Address;

/// An argument after C's promotions.
pub enum Argument {
    Int(c_int),
    Long(c_longlong),
    Double(f64),
    Text(String),
}

macro_rules! classes {
    ($($function:ident: $name:ident, $advice:literal { $([$($generics:tt)*] $($ty:ty),* => |$x:ident| $argument:expr;)* })*) => {$(
        #[diagnostic::on_unimplemented(message = "a `{Self}` does not fit this conversion of `printf!`", note = $advice)]
        pub trait $name {
            fn promoted(&self) -> Argument;
        }

        pub fn $function<T: $name + ?Sized>(value: &T) -> Argument {
            value.promoted()
        }

        $(classes!(@each $name [$($generics)*] [$($ty),*] $x $argument);)*
    )*};
    (@each $name:ident $generics:tt [$($ty:ty),*] $x:ident $argument:expr) => {
        $(classes!(@one $name $generics $ty, $x $argument);)*
    };
    (@one $name:ident [$($generics:tt)*] $ty:ty, $x:ident $argument:expr) => {
        impl<$($generics)*> $name for $ty {
            fn promoted(&self) -> Argument {
                let $x = self;
                $argument
            }
        }
    };
}

classes! {
    int: FitsInt, "it takes an integer of up to 32 bits; for 64, write `%ld`, `%lu` or `%zu`" {
        [] bool, i8, i16, i32, u8, u16, u32, char => |x| Argument::Int(*x as c_int);
    }
    long: FitsLong, "it takes an integer of 64 bits" {
        [] i64, u64, isize, usize => |x| Argument::Long(*x as c_longlong);
    }
    double: FitsDouble, "it takes a float" {
        [] f32, f16, bf16 => |x| Argument::Double(f64::from(*x));
        [] f64 => |x| Argument::Double(*x);
    }
    character: FitsCharacter, "`%c` takes a `char`, or an integer of up to 32 bits" {
        [] char => |x| Argument::Text(x.to_string());
        [] i8, i16, i32, u8, u16, u32 => |x| Argument::Int(*x as c_int);
    }
    string: FitsString, "`%s` takes a `&str`" {
        [] &str => |x| Argument::Text(x.to_string());
    }
    pointer: FitsPointer, "`%p` takes a reference or a pointer" {
        [T: ?Sized] &T, &mut T => |x| address(std::ptr::from_ref::<T>(x).addr());
        [T] *const T, *mut T => |x| address(x.addr());
        [] Address => |x| address(x.address);
    }
}

fn address(address: usize) -> Argument {
    Argument::Text(format!("{address:#x}"))
}

/// Each piece is text, a conversion, and that conversion's arguments.
pub fn format(pieces: &[(&str, &str, &[Argument])], tail: &str) -> String {
    let mut bytes = Vec::new();
    for &(text, conversion, arguments) in pieces {
        bytes.extend(text.as_bytes());
        bytes.extend(convert(conversion, arguments));
    }
    bytes.extend(tail.as_bytes());
    String::from_utf8_lossy(&bytes).into()
}

/// The macro has checked that `conversion` is one of C's, and that `arguments` fit it.
fn convert(conversion: &str, arguments: &[Argument]) -> Vec<u8> {
    let (value, counts) = arguments.split_last().expect("a conversion has an argument");
    let (options, letter) = conversion.split_at(conversion.len() - 1);
    let mut options = options.to_string();
    for count in counts {
        let &Argument::Int(count) = count else { unreachable!("a count is an `int`") };
        // A negative precision counts as none, and a negative width's sign is a flag.
        options = match options.split_once('*') {
            Some((before, after)) if count < 0 && before.ends_with('.') => {
                format!("{}{after}", before.trim_end_matches('.'))
            }
            _ if count < 0 => {
                options.replacen('*', &count.unsigned_abs().to_string(), 1).replacen('%', "%-", 1)
            }
            _ => options.replacen('*', &count.to_string(), 1),
        };
    }
    let conversion = Conversion::new(&options, letter.parse().expect("it is one letter"));
    match value {
        Argument::Int(x) => conversion.integer(i64::from(*x)),
        Argument::Long(x) => conversion.integer(*x),
        Argument::Double(x) => conversion.float(*x),
        Argument::Text(x) => conversion.text(x.as_bytes()),
    }
}
