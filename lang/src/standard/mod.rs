//! The siblings of the standard library's methods and functions: what each does on a device.
//! Most are written in kernel Rust, over a few that are single ops.

mod atomic;
mod bounded;
mod character;
mod compare;
mod control_flow;
mod convert;
pub mod default;
mod elementary;
mod extend;
mod float;
pub mod folds;
pub mod functions;
mod hash;
mod heap;
mod integer;
mod iterator;
#[cfg(feature = "num-traits")]
mod num_traits;
pub mod operators;
mod option;
mod ordering;
mod range;
mod result;
mod slice;
mod text;
mod try_convert;

pub(crate) use float::remainder;
pub use iterator::Length;
pub(crate) use text::boundary_check;
use trilby_ir::{BinaryOp, OpKind, Scalar, UnaryOp};
use trilby_macros::standard;

use crate::{
    DeviceType, Int, Number,
    reflect::{Emitter, Flow, Operand},
    source::{Inline, Intrinsic},
    types::{device_type::Element, ty::Ty},
};

/// The traits that hold the siblings of the standard traits' methods. Their names cannot hide any of the
/// user's.
pub mod methods {
    pub use super::{
        bounded::{__AnyInto, __AnyTryInto, __AsMut, __AsRef},
        compare::*,
        convert::__Clone,
        default::__TypedDefault,
        extend::__AnyExtend,
        iterator::{__DoubleEndedIterator, __ExactSizeIterator, __IntoIterator, __Iterator},
        operators::__Scope,
    };
}

/// The siblings of conversions between named types. They are in no scope, since they would be candidates on a type
/// parameter too.
pub mod conversions {
    pub use super::{
        convert::{__Default, __From, __Into, __Zeroable},
        extend::__Extend,
        text::__FromStr,
        try_convert::{__TryFrom, __TryInto},
    };
}

/// The siblings of the functions that a named type has from the standard traits.
pub mod by_type {
    pub use super::{
        convert::{__Default, __From},
        folds::__AnyFromIterator,
        try_convert::__TryFrom,
    };
}

/// The siblings of the functions that a type parameter has from other crates' traits.
pub mod by_bound {
    #[cfg(feature = "num-traits")]
    pub use super::num_traits::*;
    pub use super::{bounded::__FromByBound, convert::__Zeroable};
}

/// The same for a path that names the trait and not the type.
pub mod by_trait {
    #[cfg(feature = "num-traits")]
    pub use super::num_traits::{cast::__NumCast, *};
}

/// Those that hold the siblings of inherent methods.
pub mod inherent {
    pub use super::{
        atomic::__Atomic,
        character::*,
        control_flow::*,
        elementary::*,
        float::*,
        folds::__Accumulator,
        heap::*,
        integer::*,
        iterator::__Peekable,
        option::*,
        ordering::*,
        range::*,
        result::*,
        slice::*,
        text::{
            __CharIndices, __Chars, __IntParse, __Needle, __ParseIntError, __Str, __StrSearch,
            __Utf8Error,
        },
    };
}

/// Keeps `Number` to the primitives and the halves.
pub trait Sealed {
    /// That of `__Wide`.
    #[doc(hidden)]
    const SCALAR: Scalar;
    /// The unsigned integer of the same size.
    #[doc(hidden)]
    type __Unsigned: Int;
    #[doc(hidden)]
    type __Signed: Int;
    #[doc(hidden)]
    type __Bytes: Element;
    /// The primitive in which it computes.
    #[doc(hidden)]
    type __Wide: Number;

    #[doc(hidden)]
    fn __widened(self) -> Self::__Wide;
    #[doc(hidden)]
    fn __rounded(wide: Self::__Wide) -> Self;
}

/// What the library's kernel Rust can do and no other can, since reflection has no use for Rust's types.
enum Reflected {}

#[standard]
impl Reflected {
    /// `value` under the type that the standard library gives it. Reflection knows no `mut`, and no adaptor by name.
    #[intrinsic(emit(|_, arguments| Ok(arguments[0].clone())))]
    fn retyped<T, U>(value: T) -> U;

    /// What an `Option` that is `Some` holds.
    #[intrinsic(payload(1))]
    fn present<T>(option: Option<T>) -> T;

    #[intrinsic(default::like(std::any::type_name::<T>(), false))]
    fn default_like<T>(value: &T) -> T;
    /// `holder` is an `Option` or a `Result` of a `T`.
    #[intrinsic(default::like(std::any::type_name::<T>(), true))]
    fn default_payload<H, T>(holder: &H) -> T;

    /// An error that holds nothing.
    #[intrinsic(assembled(E::ty))]
    fn error<E: DeviceType>() -> E;

    /// `None`, for a variable that will later get what `like` gives. That is reflected, and never runs.
    fn none<T>(like: impl FnOnce() -> Option<T>) -> Option<T> {
        if false { like() } else { None }
    }
}

/// The field at `position` of the first argument.
pub(crate) fn part(position: usize) -> Intrinsic {
    emit(move |e, arguments| {
        let field = e.peel(arguments[0].clone()).map(|whole| e.field(&whole, position))?;
        Ok(e.read(&field))
    })
}

/// The same, of an enum that is sure to have it.
fn payload(position: usize) -> Intrinsic {
    emit(move |e, arguments| e.payload(&arguments[0].clone().into(), position))
}

/// A tuple of references to the first `count` fields of what the first argument refers to.
fn parts(count: usize) -> Intrinsic {
    emit(move |e, arguments| {
        let whole = e.peel(arguments[0].clone())?;
        let fields = Vec::from_iter((0..count).map(|position| e.field(&whole, position)));
        let references = fields.iter().map(|field| e.borrow(field)).collect();
        e.tuple(references)
    })
}

/// `IntoIterator::into_iter`.
fn iterate() -> Intrinsic {
    emit(|e, arguments| e.iterator(arguments[0].clone()))
}

/// Call this from a function that is not generic, or each instance in a user's crate compiles `code` again.
pub(crate) fn emit(
    code: impl Fn(&mut Emitter<'_>, &[Operand]) -> Flow<Operand> + 'static,
) -> Intrinsic {
    Intrinsic(Inline::Emit(Box::new(code)))
}

/// One op on all the arguments, whose result is an `R`.
fn op<R: Number>(kind: OpKind) -> Intrinsic {
    fn op(kind: OpKind, scalar: Scalar, ty: fn() -> Ty) -> Intrinsic {
        emit(move |e, arguments| {
            let operands =
                arguments.iter().map(|x| e.promoted(x.clone())).collect::<Flow<Vec<_>>>()?;
            let result = e.b.value(kind.clone(), &operands, scalar);
            e.cast(e.scalar(result), &ty())
        })
    }
    op(kind, R::SCALAR, R::ty)
}

/// A unary op, with its result cast to `R`.
fn unary<R: DeviceType>(op: UnaryOp) -> Intrinsic {
    fn unary(op: UnaryOp, ty: fn() -> Ty) -> Intrinsic {
        emit(move |e, arguments| {
            let result = e.promoted(arguments[0].clone()).map(|x| e.b.unary(op, x))?;
            e.cast(e.scalar(result), &ty())
        })
    }
    unary(op, R::ty)
}

fn binary(op: BinaryOp) -> Intrinsic {
    emit(move |e, arguments| e.arithmetic(op, arguments[0].clone(), arguments[1].clone()))
}

pub(crate) fn cast<R: DeviceType>() -> Intrinsic {
    fn cast(ty: fn() -> Ty) -> Intrinsic {
        emit(move |e, arguments| e.cast(arguments[0].clone(), &ty()))
    }
    cast(R::ty)
}

/// A value of the type `ty` whose fields are the arguments.
pub(crate) fn assembled(ty: fn() -> Ty) -> Intrinsic {
    emit(move |e, arguments| e.assemble(&ty(), arguments.iter().cloned().enumerate()))
}
