//! `TryFrom` and `TryInto`, shaped as `From` and `Into` are.

use std::{
    any::type_name,
    array::TryFromSliceError,
    num::{NonZero, TryFromIntError},
};

use trilby_ir::{BinaryOp, CompareOp, Scalar, UnaryOp, Value};
use trilby_macros::standard;

use super::{
    Reflected,
    bounded::{Named, attempt, conversion},
    convert::__From,
    emit,
};
use crate::{
    DeviceType,
    reflect::Emitter,
    source::{Intrinsic, hiding::Hidden, inference::HoldsLiteral, overload::Concrete},
    types::{ty::Ty, wrappers::__NonZero},
};

#[standard]
#[diagnostic::on_unimplemented(
    message = "device code has no `TryFrom<{T}>` for `{Self}`",
    note = "put `#[device]` on the `impl`"
)]
pub trait __TryFrom<T, Which = ()>: TryFrom<T> {
    fn try_from(value: T) -> Result<Self, <Self as TryFrom<T>>::Error>;

    #[verbatim]
    fn __hidden_into() -> Vec<Hidden> {
        Vec::new()
    }
}

#[standard]
impl<T: Concrete, U: Concrete + DeviceType + TryFrom<T, Error: DeviceType>> __TryFrom<T> for U {
    #[intrinsic(narrowing(<Result<U, U::Error>>::ty(), type_name::<U>() == "char"))]
    fn try_from(value: T) -> Result<U, U::Error>;
}

macro_rules! arrays {
    ($($slice:ty),*) => {$(
        #[standard]
        impl<'a, T: Copy, const N: usize> __TryFrom<$slice> for [T; N] {
            fn try_from(slice: $slice) -> Result<Self, TryFromSliceError> {
                if slice.len() == N { Ok(std::array::from_fn(|index| slice[index])) } else { Err(Reflected::error()) }
            }
        }
    )*};
}
arrays!(&'a [T], &'a mut [T]);

macro_rules! references {
    ($($slice:ty => $array:ty, $method:ident;)*) => {$(
        #[standard]
        impl<'a, T, const N: usize> __TryFrom<$slice> for $array {
            fn try_from(slice: $slice) -> Result<Self, TryFromSliceError> {
                slice.$method().ok_or(Reflected::error())
            }
        }
    )*};
}
references! {
    &'a [T] => &'a [T; N], as_array;
    &'a mut [T] => &'a mut [T; N], as_mut_array;
}

/// The `Which` of the conversions between two `NonZero`s.
pub enum __Widths {}

macro_rules! non_zero {
    ($($int:ident)*) => {$(
        #[standard]
        impl __TryFrom<$int> for NonZero<$int> {
            fn try_from(value: $int) -> Result<Self, TryFromIntError> { Self::new(value).ok_or(Reflected::error()) }
        }

        #[standard]
        impl<T: __NonZero> __TryFrom<T, __Widths> for NonZero<$int> where Self: TryFrom<T> {
            #[intrinsic(attempt(Named::of::<T>(), Named::of::<Self>(), Named::of::<<Self as TryFrom<T>>::Error>()))]
            fn try_from(value: T) -> Result<Self, <Self as TryFrom<T>>::Error>;
        }

        #[standard]
        impl<T: __NonZero> __From<T, __Widths> for NonZero<$int> where Self: From<T> {
            #[intrinsic(conversion(Named::of::<T>(), Named::of::<Self>(), false))]
            fn from(value: T) -> Self;
        }
    )*};
}
non_zero!(u8 i8 u16 i16 u32 i32 u64 i64 u128 i128 usize isize);

// No type meets these two, as for `From`.
#[standard]
impl<T: HoldsLiteral<Path>, U: TryFrom<T>, Path> __TryFrom<T, [Path; 0]> for U {
    #[intrinsic(emit(|_, _| unreachable!("no type has `HoldsLiteral`")))]
    fn try_from(value: T) -> Result<U, U::Error>;
}

#[standard]
impl<T, U: HoldsLiteral<Path> + TryFrom<T>, Path> __TryFrom<T, [Path; 1]> for U {
    #[intrinsic(emit(|_, _| unreachable!("no type has `HoldsLiteral`")))]
    fn try_from(value: T) -> Result<U, U::Error>;
}

#[standard]
pub trait __TryInto<U, Which = ()>: Sized {
    type Error;

    fn try_into(self) -> Result<U, Self::Error>;
}

#[standard]
impl<T, U: __TryFrom<T, Which>, Which> __TryInto<U, Which> for T {
    type Error = U::Error;

    #[hidden_by(<U as __TryFrom<T, Which>>::__hidden_into())]
    fn try_into(self) -> Result<U, U::Error> {
        U::try_from(self)
    }
}

/// A conversion between primitives that gives a `result`.
pub(super) fn narrowing(result: Ty, is_to_char: bool) -> Intrinsic {
    emit(move |e, arguments| {
        let (given, [_, (_, to), (_, error)]) = (arguments[0].get(), result.fields()) else {
            unreachable!("a `Result` has a tag and two payloads")
        };
        let value = match to {
            Ty::Scalar(Scalar::Bool) if !error.is_never() => {
                e.b.compare_with(CompareOp::Ne, given, 0)
            }
            _ => e.cast(arguments[0].clone(), to)?.get(),
        };
        let fails = match (error.is_never(), is_to_char) {
            (true, _) => e.b.constant(Scalar::Bool, 0),
            (false, true) => is_no_char(e, given),
            (false, false) => differ(e, given, value),
        };
        let tag = e.b.cast(fails, Ty::TAG);
        e.assemble(&result, [(0, e.scalar(tag)), (1, e.scalar(value))])
    })
}

fn is_no_char(e: &mut Emitter<'_>, code: Value) -> Value {
    let block = e.b.binary_with(BinaryOp::Shr, code, 11);
    let is_surrogate = e.b.compare_with(CompareOp::Eq, block, 0xd800 >> 11);
    let is_too_large = e.b.compare_with(CompareOp::Gt, code, u32::from(char::MAX).into());
    e.b.binary(BinaryOp::Or, is_surrogate, is_too_large)
}

/// Whether the number `given` is within the range of `to`, without its fraction. Every number fits a float.
pub(super) fn fits(e: &mut Emitter<'_>, given: Value, to: Scalar) -> Value {
    let from = e.b.function.scalar(given);
    if to.is_float() {
        return e.b.constant(Scalar::Bool, 1);
    }
    if from.is_integer() {
        let cast = e.b.cast(given, to);
        let differs = differ(e, given, cast);
        return e.b.unary(UnaryOp::Not, differs);
    }
    let end = f64::from(to.bits() - u32::from(to.is_signed())).exp2();
    let wide = e.b.cast(given, Scalar::F64);
    let whole = e.b.unary(UnaryOp::Trunc, wide);
    let [above, below] =
        [(CompareOp::Ge, if to.is_signed() { -end } else { 0.0 }), (CompareOp::Lt, end)]
            .map(|(op, limit)| e.b.compare_with(op, whole, limit.to_bits().into()));
    e.b.binary(BinaryOp::And, above, below)
}

/// Whether the integer `cast`, which was made of `given`, is another number.
fn differ(e: &mut Emitter<'_>, given: Value, cast: Value) -> Value {
    let back = e.b.cast(cast, e.b.function.scalar(given));
    let mut same = e.b.compare(CompareOp::Eq, back, given);
    let [a, b] = [given, cast].map(|value| e.b.function.scalar(value).is_signed());
    if a != b {
        let is_natural = e.b.compare_with(CompareOp::Ge, if a { given } else { cast }, 0);
        same = e.b.binary(BinaryOp::And, same, is_natural);
    }
    e.b.unary(UnaryOp::Not, same)
}
