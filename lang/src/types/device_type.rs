//! The types that device code can hold.

#![allow(missing_docs)]

use std::ops::{Bound, ControlFlow};

use trilby_ir::{Bits, Scalar};

pub use super::constant::Constant;
use crate::{
    source::overload::Found,
    types::{discriminants::Discriminants, ty::Ty, words::Words},
};

/// A type that device code can hold: a number, `bool`, `char`, `str`, an array, a tuple, an `Option`, a
/// reference, or a struct or enum with `#[derive(DeviceType)]`.
#[diagnostic::on_unimplemented(
    message = "device code cannot hold a `{Self}`",
    note = "add `#[derive(DeviceType)]` to a struct or enum of your own, or the bound `DeviceType` to a type parameter",
    note = "there is no heap on a device: use an array or a buffer",
    note = "to store a function from another file, wrap it in a closure"
)]
pub trait DeviceType {
    #[doc(hidden)]
    fn ty() -> Ty;

    #[doc(hidden)]
    fn to_constant(&self) -> Constant;
    #[doc(hidden)]
    fn restore(words: &mut Words<'_>) -> Box<Self>;
}

macro_rules! requirements {
    ($(#[doc = $doc:literal] #[$message:meta] $name:ident, $check:ident: $bound:path;)*) => {$(
        #[doc = $doc]
        #[$message]
        pub trait $name: DeviceType + $bound {}

        #[diagnostic::do_not_recommend]
        impl<T: DeviceType + $bound> $name for T {}

        /// The same without supertraits, which rustc would report in its place in a `where`.
        #[$message]
        pub trait $check {}

        #[diagnostic::do_not_recommend]
        impl<T: $name> $check for T {}
    )*};
}
requirements! {
    /// What a kernel can take by value.
    #[diagnostic::on_unimplemented(
        message = "a kernel cannot take a `{Self}` by value",
        note = "give a struct or enum of your own `#[derive(Clone, Copy, DeviceType)]`"
    )]
    Value, PassedByValue: Copy;

    /// What a kernel's buffer can hold.
    #[diagnostic::on_unimplemented(
        message = "a buffer cannot hold `{Self}`",
        note = "give a struct of your own `#[repr(C)]` and `#[derive(Clone, Copy, DeviceType, Pod, Zeroable)]`, with the last two from `bytemuck`",
        note = "store a `bool`, a `char` or an enum as an integer, and a tuple as an array or a struct"
    )]
    Element, PlainData: bytemuck::Pod;
}

/// An atomic that a buffer of plain numbers can be lent as.
///
/// # Safety
/// It must have the size of `Plain`, an alignment of at most that size, and no invalid bit pattern.
pub unsafe trait Atomic: DeviceType {
    type Plain: Element;
}

macro_rules! scalars {
    ($($ty:ty = $scalar:ident, |$x:ident| $bits:expr, $value:expr;)*) => {$(
        impl DeviceType for $ty {
            fn ty() -> Ty {
                Ty::Scalar(Scalar::$scalar)
            }

            #[inline]
            fn to_constant(&self) -> Constant {
                let $x = *self;
                Constant::Scalar(Scalar::$scalar.truncate($bits as Bits))
            }

            fn restore(words: &mut Words<'_>) -> Box<Self> {
                let $x = words.bits(Scalar::$scalar);
                Box::new($value)
            }
        }
    )*};
}
scalars! {
    bool = Bool, |x| x, x != 0; char = U32, |x| x, char::from_u32(x as u32).unwrap_or(char::REPLACEMENT_CHARACTER);
    f32 = F32, |x| x.to_bits(), f32::from_bits(x as u32); f64 = F64, |x| x.to_bits(), f64::from_bits(x as u64);
    i8 = I8, |x| x, x as _; i16 = I16, |x| x, x as _; i32 = I32, |x| x, x as _; i64 = I64, |x| x, x as _;
    u8 = U8, |x| x, x as _; u16 = U16, |x| x, x as _; u32 = U32, |x| x, x as _; u64 = U64, |x| x, x as _;
    i128 = I128, |x| x, x as _; u128 = U128, |x| x, x; isize = I64, |x| x, x as _; usize = U64, |x| x, x as _;
}

impl<T: DeviceType> DeviceType for [T] {
    fn ty() -> Ty {
        Ty::slice(T::ty())
    }

    fn to_constant(&self) -> Constant {
        Constant::of_elements(self)
    }

    fn restore(words: &mut Words<'_>) -> Box<Self> {
        (0..words.word()).map(|_| *T::restore(words)).collect()
    }
}

impl DeviceType for str {
    fn ty() -> Ty {
        <[u8]>::ty()
    }

    fn to_constant(&self) -> Constant {
        self.as_bytes().to_constant()
    }

    fn restore(words: &mut Words<'_>) -> Box<Self> {
        String::from_utf8_lossy(&<[u8]>::restore(words)).into()
    }
}

impl<T: DeviceType, const N: usize> DeviceType for [T; N] {
    fn ty() -> Ty {
        Ty::array(T::ty(), N)
    }

    fn to_constant(&self) -> Constant {
        self[..].to_constant()
    }

    fn restore(words: &mut Words<'_>) -> Box<Self> {
        Box::new(std::array::from_fn(|_| *T::restore(words)))
    }
}

macro_rules! references {
    ($($reference:ty: $restore:ident),*) => {$(
        impl<T: DeviceType + ?Sized> DeviceType for $reference {
            fn ty() -> Ty {
                T::ty().reference()
            }

            fn to_constant(&self) -> Constant {
                T::to_constant(self)
            }

            fn restore(words: &mut Words<'_>) -> Box<Self> {
                Box::new(words.$restore())
            }
        }
    )*};
}
references!(&T: shared, &mut T: unique);

macro_rules! pointers {
    ($($pointer:ty),*) => {$(
        impl<T> DeviceType for $pointer {
            fn ty() -> Ty {
                Ty::pointer()
            }

            fn to_constant(&self) -> Constant {
                (self.addr(),).to_constant()
            }

            fn restore(words: &mut Words<'_>) -> Box<Self> {
                Box::new(std::ptr::without_provenance_mut(words.word() as usize))
            }
        }
    )*};
}
pointers!(*const T, *mut T);

impl<T: DeviceType> DeviceType for Option<T> {
    fn ty() -> Ty {
        Ty::option(T::ty())
    }

    fn to_constant(&self) -> Constant {
        match self {
            None => Constant::of_parts(Some(0), &[]),
            Some(payload) => Constant::of_parts(Some(1), &[payload]),
        }
    }

    fn restore(words: &mut Words<'_>) -> Box<Self> {
        Box::new((words.word() != 0).then(|| *T::restore(words)))
    }
}

impl<T: DeviceType> DeviceType for Bound<T> {
    fn ty() -> Ty {
        Ty::bound(std::any::type_name::<Self>(), T::ty())
    }

    fn to_constant(&self) -> Constant {
        match self {
            Self::Included(limit) => Constant::Variant(0, vec![limit.to_constant()]),
            Self::Excluded(limit) => Constant::Variant(1, vec![limit.to_constant()]),
            Self::Unbounded => Constant::Variant(2, Vec::new()),
        }
    }

    fn restore(words: &mut Words<'_>) -> Box<Self> {
        Box::new(match words.word() {
            0 => Self::Included(*T::restore(words)),
            1 => Self::Excluded(*T::restore(words)),
            _ => Self::Unbounded,
        })
    }
}

impl<B: DeviceType, C: DeviceType> DeviceType for ControlFlow<B, C> {
    fn ty() -> Ty {
        let variants = vec![("Continue", vec![("0", C::ty())]), ("Break", vec![("0", B::ty())])];
        Ty::of_enum::<Self>(variants, Discriminants::counting(2), true)
    }

    fn to_constant(&self) -> Constant {
        match self {
            Self::Continue(value) => Constant::Variant(0, vec![value.to_constant()]),
            Self::Break(value) => Constant::Variant(1, vec![value.to_constant()]),
        }
    }

    fn restore(words: &mut Words<'_>) -> Box<Self> {
        Box::new(match words.word() {
            0 => Self::Continue(*C::restore(words)),
            _ => Self::Break(*B::restore(words)),
        })
    }
}

impl<T: DeviceType, E: DeviceType> DeviceType for Result<T, E> {
    fn ty() -> Ty {
        Ty::result(T::ty(), E::ty())
    }

    fn to_constant(&self) -> Constant {
        match self {
            Ok(value) => Constant::of_parts(Some(0), &[value]),
            Err(error) => Constant::of_parts(Some(1), &[error]),
        }
    }

    fn restore(words: &mut Words<'_>) -> Box<Self> {
        Box::new(if words.word() == 0 { Ok(*T::restore(words)) } else { Err(*E::restore(words)) })
    }
}

impl<T: ?Sized> DeviceType for std::marker::PhantomData<T> {
    fn ty() -> Ty {
        Ty::of_struct::<Self>(Vec::new(), &[]).with_overloads(Found::comparisons::<Self>)
    }

    fn to_constant(&self) -> Constant {
        Constant::Parts(Vec::new())
    }

    fn restore(_: &mut Words<'_>) -> Box<Self> {
        Box::default()
    }
}

macro_rules! tuples {
    ($(($($name:ident $position:tt),*))*) => {$(
        impl<$($name: DeviceType),*> DeviceType for ($($name,)*) {
            fn ty() -> Ty {
                Ty::tuple(&[$($name::ty),*])
            }

            fn to_constant(&self) -> Constant {
                Constant::of_parts(None, &[$(&self.$position),*])
            }

            fn restore(_words: &mut Words<'_>) -> Box<Self> {
                Box::new(($(*$name::restore(_words),)*))
            }
        }
    )*};
}
tuples! {
    () (A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4) (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6) (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}

/// Every value of an enum without data, to find out what its `==` does.
pub struct Variants<T>(pub Vec<T>);

pub trait __WithEquality {
    fn __compare_by_variant(&self) -> bool;
}

impl<T: PartialEq> __WithEquality for Variants<T> {
    fn __compare_by_variant(&self) -> bool {
        let numbered = || self.0.iter().enumerate();
        numbered().all(|(m, a)| numbered().all(|(n, b)| a.eq(b) == (m == n) && a.ne(b) == (m != n)))
    }
}

pub trait __NoEquality {
    fn __compare_by_variant(&self) -> bool {
        false
    }
}

impl<T> __NoEquality for &Variants<T> {}

/// `Dropped::<T>::__HAS_DROP` tells whether `T` itself implements `Drop`: this constant hides the trait's.
pub struct Dropped<T>(std::marker::PhantomData<T>);

#[allow(drop_bounds)]
impl<T: Drop> Dropped<T> {
    pub const __HAS_DROP: bool = true;
}

pub trait __NotDropped {
    const __HAS_DROP: bool = false;
}

impl<T> __NotDropped for Dropped<T> {}
