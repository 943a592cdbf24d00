//! What a call finds if the function has no sibling. No type has these traits, so rustc gives their messages.

#![allow(missing_docs)]

use super::{
    lookup::{Inherent, Owned, Shared},
    witness::never,
};

#[diagnostic::on_unimplemented(
    message = "device code cannot call this method or function",
    label = "not available on a device",
    note = "if it is yours, put `#[device]` on its `impl`, and on its trait if it has one",
    note = "if it is a library's, write it in a `#[device]` function of your own; the manual lists what works"
)]
pub trait DeviceMethod {}

#[diagnostic::on_unimplemented(
    message = "device code cannot call this function",
    label = "not available on a device",
    note = "if it is yours, put `#[device]` on it",
    note = "if it is a library's, write it in a `#[device]` function of your own; the manual lists what works"
)]
pub trait DeviceFunction {}

#[diagnostic::on_unimplemented(
    message = "device code lacks this function of bytemuck",
    label = "not available on a device",
    note = "copy a value with `bytemuck::cast` or `bytemuck::pod_read_unaligned`, or make one with `T::zeroed()`"
)]
pub trait DeviceCast {}

/// Stands for the type that `#[device]` adds to a function.
pub enum PlainFunction {}

/// The same for a function of bytemuck.
pub enum PlainCast {}

macro_rules! plain {
    ($($name:ident: $bound:ident),*) => {$(
        impl $name
        where
            for<'a> Self: $bound,
        {
            pub fn generics() {
                never()
            }

            pub fn needs_device_attribute() {
                never()
            }
        }
    )*};
}
plain!(PlainFunction: DeviceFunction, PlainCast: DeviceCast);

#[diagnostic::on_unimplemented(
    message = "device code cannot call a kernel",
    label = "this is a `#[kernel]`",
    note = "move the code that both need into a `#[device]` function"
)]
pub trait NoKernel {}

#[diagnostic::on_unimplemented(
    message = "device code cannot use the heap; use an array, or a buffer that the host made",
    label = "this allocates"
)]
pub trait OnDevice {}

#[diagnostic::on_unimplemented(
    message = "device code lacks this method of the standard library",
    label = "not available on a device",
    note = "write it with indices or a loop; the manual lists what is missing"
)]
pub trait Supported {}

/// The evidence for rows of methods that device code lacks.
macro_rules! lacking {
    ($($evidence:ident: $bound:ident {$([$($generics:tt)*] $ty:ty, $takes:ty: $methods:tt)*})*) => {$(
        pub struct $evidence<T: ?Sized>(std::marker::PhantomData<T>);

        impl<T: ?Sized> $evidence<T> {
            pub fn number_needs_a_known_type(self) where T: $bound {}
        }

        $(lacking!(@rows $evidence [$($generics)*] $ty, $takes, $methods);)*
    )*};
    (@rows $evidence:ident $generics:tt $ty:ty, $takes:ty, [$($method:ident)*]) => {
        $(lacking!(@row $evidence $generics $ty, $takes, $method);)*
    };
    (@row $evidence:ident [$($generics:tt)*] $ty:ty, $takes:ty, $method:ident) => {
        impl<Known, $($generics)*> Inherent<{ trilby_macros::method_key!($method) }, PlainFunction, Known> for $ty {
            type Takes = $takes;
            type Subject = Self;
            type Evidence = $evidence<Self>;
        }
    };
}
lacking! {
    Allocating: OnDevice {
        [T] [T], Shared: [to_vec repeat concat join]
        [] str, Shared: [to_string to_owned repeat replace to_lowercase to_uppercase to_ascii_lowercase to_ascii_uppercase]
    }
    Lacking: Supported {
        [] str, Shared: [encode_utf16 escape_debug escape_default escape_unicode]
        [] char, Owned: [escape_debug escape_default escape_unicode]
    }
}
