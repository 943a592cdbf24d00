//! The siblings of the standard library's methods and functions: what each does on a device.
//! Most are written in kernel Rust, over a few that are single ops.

mod atomic;
mod convert;
mod elementary;
mod float;
pub mod functions;
mod heap;
mod integer;
mod iterator;
mod option;
mod ordering;
mod slice;

pub(crate) use float::remainder;
use trilby_ir::{BinaryOp, OpKind, Scalar, UnaryOp};

use crate::{
    DeviceType, Int,
    reflect::{Emitter, Flow, Operand},
    source::{Inline, Intrinsic},
};

/// The traits that hold the siblings of the standard traits' methods. Their names cannot hide any of the
/// user's.
pub mod methods {
    pub use super::{
        convert::*,
        iterator::{__IntoIterator, __Iterator},
    };
}

/// Those that hold the siblings of inherent methods.
pub mod inherent {
    pub use super::{
        atomic::__Atomic,
        elementary::*,
        float::*,
        heap::*,
        integer::*,
        iterator::{__Accumulator, __Range},
        option::*,
        ordering::*,
        slice::*,
    };
}

/// Keeps `Number` to the primitives.
pub trait Sealed {
    #[doc(hidden)]
    const SCALAR: Scalar;
    /// The unsigned integer of the same size.
    #[doc(hidden)]
    type __Unsigned: Int;
}

pub(crate) fn emit(
    code: impl Fn(&mut Emitter<'_>, &[Operand]) -> Flow<Operand> + 'static,
) -> Intrinsic {
    Intrinsic(Inline::Emit(Box::new(code)))
}

/// One op on all the arguments, whose result is an `R`.
fn op<R: DeviceType>(kind: OpKind) -> Intrinsic {
    emit(move |e, arguments| {
        let operands =
            arguments.iter().map(|x| e.primitive(x.clone())).collect::<Flow<Vec<_>>>()?;
        let result = e.b.value(kind.clone(), &operands, R::ty().memory());
        Ok(e.scalar(result))
    })
}

/// A unary op, with its result cast to `R`.
fn unary<R: DeviceType>(op: UnaryOp) -> Intrinsic {
    emit(move |e, arguments| {
        let result = e.b.unary(op, arguments[0].get());
        e.cast(e.scalar(result), &R::ty())
    })
}

fn binary(op: BinaryOp) -> Intrinsic {
    emit(move |e, arguments| e.arithmetic(op, arguments[0].clone(), arguments[1].clone()))
}

pub(crate) fn cast<R: DeviceType>() -> Intrinsic {
    emit(|e, arguments| e.cast(arguments[0].clone(), &R::ty()))
}
