//! The `glam` crate's vectors, masks, matrices and quaternions on a device. Each is a struct of equal *parts*, so one
//! body serves all sizes and scalars. Each operation rounds where the host's does, which for some types depends on
//! whether glam uses SSE2.

#![allow(missing_docs)]

mod matrix;
mod operators;
mod quaternion;
pub mod swizzles;
mod types;
mod vector;

use trilby_ir::{Check, CompareOp, Value};
use trilby_macros::standard;

use crate::{
    DeviceType,
    reflect::{Emitter, Flow, Operand, Place},
    source::Intrinsic,
    standard::emit,
    types::ty::Ty,
};

/// The traits that hold the siblings.
pub mod inherent {
    pub use super::{
        __Parts,
        matrix::*,
        quaternion::*,
        swizzles::{__Swizzles2, __Swizzles3, __Swizzles4},
        vector::*,
    };
}

#[standard]
pub trait __Parts: DeviceType + Copy {
    type Part: DeviceType + Copy;
    const LEN: usize;
    /// Whether the host computes it with SSE2.
    const IS_SSE: bool;

    /// The last is repeated.
    #[intrinsic(emit(|e, arguments| assemble(e, &<[Self::Part; 4]>::ty(), &arguments[0], Self::LEN)))]
    fn __parts(self) -> [Self::Part; 4];
    #[intrinsic(build(Self::ty(), Self::LEN))]
    fn __build(part: impl FnMut(usize) -> Self::Part) -> Self;
    #[intrinsic(reference(Self::LEN))]
    fn __at(&self, index: usize) -> &Self::Part;
    #[intrinsic(reference(Self::LEN))]
    fn __at_mut(&mut self, index: usize) -> &mut Self::Part;

    #[intrinsic(emit(|e, arguments| assemble(e, &Self::ty(), &arguments[0], Self::LEN)))]
    fn __of(parts: [Self::Part; 4]) -> Self;

    fn __map<R: __Parts>(self, mut f: impl FnMut(Self::Part) -> R::Part) -> R {
        let parts = self.__parts();
        R::__build(|index| f(parts[index]))
    }

    fn __zip<R: __Parts>(self, other: Self, f: impl Fn(Self::Part, Self::Part) -> R::Part) -> R {
        let (own, other) = (self.__parts(), other.__parts());
        R::__build(|index| f(own[index], other[index]))
    }

    /// Combines the parts from the first to the last.
    fn __reduce<R>(self, each: impl Fn(usize, Self::Part) -> R, combine: impl Fn(R, R) -> R) -> R {
        let [x, y, z, w] = self.__parts();
        let two = combine(each(0, x), each(1, y));
        let three = if Self::LEN > 2 { combine(two, each(2, z)) } else { two };
        if Self::LEN > 3 { combine(three, each(3, w)) } else { three }
    }

    fn __all(self, test: impl Fn(usize, Self::Part) -> bool) -> bool {
        self.__reduce(test, |a, b| a & b)
    }
}

/// A `ty` of the first `len` parts of `whole`, with the last repeated.
fn assemble(e: &mut Emitter<'_>, ty: &Ty, whole: &Operand, len: usize) -> Flow<Operand> {
    gather(e, ty, whole, |position| position.min(len - 1))
}

/// A `ty` that has at each position the part of `whole` that `source` gives.
fn gather(
    e: &mut Emitter<'_>,
    ty: &Ty,
    whole: &Operand,
    source: impl Fn(usize) -> usize,
) -> Flow<Operand> {
    let (whole, count) = (
        Place::from(whole.clone()),
        if let Ty::Array(_, count) = *ty { count as usize } else { ty.fields().len() },
    );
    let parts = (0..count)
        .map(|position| e.part(&whole, source(position)).map(|part| (position, e.take(&part))));
    let parts = parts.collect::<Flow<Vec<_>>>()?;
    e.assemble(ty, parts)
}

/// A `ty` of what a closure gives for each of `len` indices. Padding repeats the last.
fn build(ty: Ty, len: usize) -> Intrinsic {
    emit(move |e, arguments| {
        let (closure, mut values) = (Place::from(arguments[0].clone()), Vec::new());
        for index in 0..len as u64 {
            let index = e.b.u64(index);
            values.push(e.invoke(&closure, vec![e.scalar(index)])?);
        }
        values.resize(ty.fields().len(), values[len - 1].clone());
        e.assemble(&ty, values.into_iter().enumerate())
    })
}

/// A reference to one of `len` fields, by an index that is checked.
fn reference(len: usize) -> Intrinsic {
    fn among(e: &mut Emitter<'_>, whole: &Place, index: Value, last: usize) -> Flow<Operand> {
        let own = |e: &mut Emitter<'_>| {
            let field = e.field(whole, last);
            Ok(e.borrow(&field))
        };
        if last == 0 {
            return own(e);
        }
        let is_last = e.b.compare_with(CompareOp::Eq, index, last as u128);
        e.choose(is_last, own, |e| among(e, whole, index, last - 1))
    }
    emit(move |e, arguments| {
        let (whole, index, end) =
            (e.peel(arguments[0].clone())?, arguments[1].get(), e.b.u64(len as u64));
        let is_inside = e.b.compare(CompareOp::Lt, index, end);
        e.b.check(Check::Index, is_inside, &[index, end]);
        among(e, &whole, index, len - 1)
    })
}
