//! The methods of `PartialEq`, `PartialOrd` and `Ord`. Each is there for the types that have the original, so that rustc
//! finds it at the same level.

use std::cmp::Ordering;

use trilby_ir::{BinaryOp, CompareOp, Scalar};
use trilby_macros::standard;

use super::emit;
use crate::{
    reflect::Question,
    source::{Intrinsic, hiding::incomplete},
};

// An enum without data needs no mark for these, so nothing has looked for inherent methods beside them.
#[standard(overloaded)]
pub trait __PartialEq<Right: ?Sized = Self>: PartialEq<Right> {
    #[intrinsic(holds(CompareOp::Eq, Question::Equality))]
    #[hidden_by(incomplete(Vec::new()))]
    fn eq(&self, other: &Right) -> bool;
    #[intrinsic(holds(CompareOp::Ne, Question::Equality))]
    #[hidden_by(incomplete(Vec::new()))]
    fn ne(&self, other: &Right) -> bool;
}

impl<T: PartialEq<Right> + ?Sized, Right: ?Sized> __PartialEq<Right> for T {}

#[standard(overloaded)]
pub trait __PartialOrd<Right: ?Sized = Self>: PartialOrd<Right> {
    #[intrinsic(emit(|e, arguments| e.order(Question::Order, arguments)))]
    fn partial_cmp(&self, other: &Right) -> Option<Ordering>;
    #[intrinsic(holds(CompareOp::Lt, Question::Order))]
    fn lt(&self, other: &Right) -> bool;
    #[intrinsic(holds(CompareOp::Le, Question::Order))]
    fn le(&self, other: &Right) -> bool;
    #[intrinsic(holds(CompareOp::Gt, Question::Order))]
    fn gt(&self, other: &Right) -> bool;
    #[intrinsic(holds(CompareOp::Ge, Question::Order))]
    fn ge(&self, other: &Right) -> bool;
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
        // Numbers need no branch. The comparisons of other types may have effects, so they are the host's.
        if Self::__is_scalar(&self) {
            min.max(self).min(max)
        } else if self < min {
            min
        } else if self > max {
            max
        } else {
            self
        }
    }

    #[intrinsic(emit(|e, arguments| {
        Ok(e.number(Scalar::Bool, arguments[0].ty.peeled().0.as_scalar().is_some().into()))
    }))]
    fn __is_scalar(value: &Self) -> bool;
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

fn holds(op: CompareOp, question: Question) -> Intrinsic {
    emit(move |e, arguments| e.ordered(op, question, arguments))
}
