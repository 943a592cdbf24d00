//! The methods of the standard traits that many types have: `PartialOrd`, `Ord`, `From`, `Into`, `Default`
//! and `Clone`. Each is there for the types that have the original, so that rustc finds it at the same level.

use std::cmp::Ordering;

use trilby_ir::{BinaryOp, CompareOp, Scalar};
use trilby_macros::standard;

use super::{cast, emit};
use crate::{
    DeviceType,
    reflect::{Place, Question},
    source::{
        Intrinsic,
        hiding::{Hidden, incomplete},
        inference::HoldsLiteral,
        lookup::Named,
        overload::Concrete,
    },
};

#[standard(overloaded)]
pub trait __PartialOrd<Right: ?Sized = Self>: PartialOrd<Right> {
    #[intrinsic(emit(|e, arguments| e.order(Question::Order, arguments)))]
    fn partial_cmp(&self, other: &Right) -> Option<Ordering>;
}

impl<T: PartialOrd<Right> + ?Sized, Right: ?Sized> __PartialOrd<Right> for T {}

#[standard(overloaded)]
pub trait __Ord: Ord {
    #[intrinsic(emit(|e, arguments| e.order(Question::TotalOrder, arguments)))]
    fn cmp(&self, other: &Self) -> Ordering;
    #[intrinsic(extreme(BinaryOp::Min))]
    fn min(self, other: Self) -> Self
    where
        Self: Sized;
    #[intrinsic(extreme(BinaryOp::Max))]
    fn max(self, other: Self) -> Self
    where
        Self: Sized;

    fn clamp(self, min: Self, max: Self) -> Self
    where
        Self: Sized,
    {
        assert!(min <= max, "min > max");
        // Of equal values, this gives `self`.
        min.max(self).min(max)
    }
}

impl<T: Ord + ?Sized> __Ord for T {}

/// Of equal values, the least is the first and the greatest the second.
fn extreme(op: BinaryOp) -> Intrinsic {
    emit(move |e, arguments| {
        let [first, second] = [0, 1].map(|position| arguments[position].clone());
        if first.ty.as_scalar().is_some_and(Scalar::is_integer) {
            return e.arithmetic(op, first, second);
        }
        // An `impl Ord` that is not marked may have a `min` or a `max` of its own.
        let core = first.ty.peeled().0;
        if core.is_users() && core.overload("Ord", core).is_none() {
            return e.no_overload(core);
        }
        let swapped =
            e.ordered(CompareOp::Lt, Question::Order, &[second.clone(), first.clone()])?;
        let (then, otherwise) = if op == BinaryOp::Min { (second, first) } else { (first, second) };
        e.choose(swapped.get(), |_| Ok(then), |_| Ok(otherwise))
    })
}

/// `#[device] impl From` implements this too. `Which` only keeps the other `impl`s here apart from those.
#[standard]
#[diagnostic::on_unimplemented(
    message = "device code has no `From<{T}>` for `{Self}`",
    note = "put `#[device]` on the `impl`"
)]
pub trait __From<T, Which = ()>: Sized {
    fn from(value: T) -> Self;

    #[verbatim]
    fn __hidden_into() -> Vec<Hidden> {
        Vec::new()
    }
}

#[standard]
impl<T: Concrete, U: Concrete + DeviceType + From<T>> __From<T> for U {
    #[intrinsic(cast::<U>())]
    fn from(value: T) -> Self;
}

/// The `Which` of a type's conversion to itself.
pub enum __Identity {}

#[standard]
impl<T: Named> __From<T, __Identity> for T {
    fn from(value: T) -> Self {
        value
    }

    #[verbatim]
    fn __hidden_into() -> Vec<Hidden> {
        incomplete(Vec::new())
    }
}

// No type meets these two. They keep a marked `impl` from deciding the type of a literal on either side.
#[standard]
impl<T: HoldsLiteral<Path>, U, Path> __From<T, [Path; 0]> for U {
    #[intrinsic(emit(|_, _| unreachable!("no type has `HoldsLiteral`")))]
    fn from(value: T) -> Self;
}

#[standard]
impl<T, U: HoldsLiteral<Path>, Path> __From<T, [Path; 1]> for U {
    #[intrinsic(emit(|_, _| unreachable!("no type has `HoldsLiteral`")))]
    fn from(value: T) -> Self;
}

#[standard]
pub trait __Into<U, Which = ()>: Sized {
    fn into(self) -> U;
}

#[standard]
impl<T, U: From<T> + __From<T, Which>, Which> __Into<U, Which> for T {
    #[hidden_by(U::__hidden_into())]
    fn into(self) -> U {
        U::from(self)
    }
}

#[standard(overloaded)]
pub trait __Default: Default + DeviceType {
    #[intrinsic(emit(|e, _| e.default_of(&Self::ty())))]
    fn default() -> Self;
}

impl<T: Default + DeviceType> __Default for T {}

#[standard(overloaded)]
pub trait __Clone: Clone {
    #[intrinsic(emit(|e, arguments| e.deref(&Place::from(arguments[0].clone())).and_then(|it| e.clone_of(&it))))]
    fn clone(&self) -> Self;
    #[intrinsic(emit(|e, arguments| {
        let value = e.deref(&Place::from(arguments[0].clone()))?;
        Ok(e.number(Scalar::Bool, value.ty.clones_by_copying().into()))
    }))]
    fn __clones_by_copying(value: &Self) -> bool;
}

impl<T: Clone> __Clone for T {}
