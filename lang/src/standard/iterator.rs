//! The methods of iterators and ranges. The adaptors themselves are in `reflect::iterator`.

use std::{
    iter::*,
    ops::{Range, RangeInclusive},
};

use trilby_ir::{BinaryOp, Check, CompareOp, OpKind, Scalar, UnaryOp};
use trilby_macros::standard;

use super::emit;
use crate::{
    DeviceType, Number,
    reflect::{Adaptor, Drive, End, Place, Question},
    source::Intrinsic,
};

#[standard]
pub trait __Iterator: Iterator + Sized {
    #[intrinsic(adapt(Adaptor::Rev))]
    fn rev(self) -> Rev<Self>;
    #[intrinsic(adapt(Adaptor::Copied))]
    fn copied(self) -> Copied<Self>;
    #[intrinsic(emit(|e, arguments| e.cloned(arguments[0].clone())))]
    fn cloned<'a, T: Clone + 'a>(self) -> Cloned<Self>
    where
        Self: Iterator<Item = &'a T>;
    #[intrinsic(adapt(Adaptor::Map))]
    fn map<B, F: FnMut(Self::Item) -> B>(self, f: F) -> Map<Self, F>;
    #[intrinsic(adapt(Adaptor::Filter))]
    fn filter<P: FnMut(&Self::Item) -> bool>(self, predicate: P) -> Filter<Self, P>;
    #[intrinsic(adapt(Adaptor::Take { exact: false }))]
    fn take(self, count: usize) -> Take<Self>;
    #[intrinsic(enumerate())]
    fn enumerate(self) -> Enumerate<Self>;
    #[intrinsic(zip())]
    fn zip<U: IntoIterator>(self, other: U) -> Zip<Self, U::IntoIter>;
    #[intrinsic(emit(|e, arguments| e.stride(arguments[0].clone(), arguments[1].get(), None)))]
    fn skip(self, count: usize) -> Skip<Self>;
    #[intrinsic(step_by())]
    fn step_by(self, step: usize) -> StepBy<Self>;
    #[intrinsic(next(End::Front))]
    fn next(&mut self) -> Option<Self::Item>;
    #[intrinsic(next(End::Back))]
    fn next_back(&mut self) -> Option<Self::Item>;

    #[intrinsic(emit(|e, arguments| e.folded(arguments[0].clone())))]
    fn __folded(self) -> Self;
    #[intrinsic(emit(|e, arguments| e.ordered(CompareOp::Gt, Question::TotalOrder, arguments)))]
    fn __exceeds(a: &Self::Item, b: &Self::Item) -> bool;

    fn by_ref(&mut self) -> &mut Self {
        self
    }

    fn fold<B, F: FnMut(B, Self::Item) -> B>(self, mut state: B, mut f: F) -> B {
        for item in self.__folded() {
            state = f(state, item);
        }
        state
    }

    fn for_each<F: FnMut(Self::Item)>(self, mut f: F) {
        for item in self.__folded() {
            f(item);
        }
    }

    fn count(self) -> usize {
        self.fold(0, |count, _| count + 1)
    }

    // The standard library starts a sum of floats from -0, and so does the empty sum here.
    fn sum<S: Number + Sum<Self::Item>>(self) -> S {
        self.fold((-0.0f32).cast(), |sum: S, item| sum.__plus(item))
    }

    fn product<S: Number + Product<Self::Item>>(self) -> S {
        self.fold(S::ONE, |product, item| product.__times(item))
    }

    fn any<F: FnMut(Self::Item) -> bool>(&mut self, mut test: F) -> bool {
        for item in self.__folded() {
            if test(item) {
                return true;
            }
        }
        false
    }

    fn all<F: FnMut(Self::Item) -> bool>(&mut self, mut test: F) -> bool {
        !self.any(|item| !test(item))
    }

    fn position<F: FnMut(Self::Item) -> bool>(&mut self, mut test: F) -> Option<usize> {
        for (position, item) in self.__folded().enumerate() {
            if test(item) {
                return Some(position);
            }
        }
        None
    }

    fn find<F: FnMut(&Self::Item) -> bool>(&mut self, test: F) -> Option<Self::Item> {
        self.filter(test).next()
    }

    fn max(mut self) -> Option<Self::Item>
    where
        Self::Item: Ord + DeviceType,
    {
        let first = self.next()?;
        Some(self.fold(first, |best, item| if Self::__exceeds(&best, &item) { best } else { item }))
    }

    fn min(mut self) -> Option<Self::Item>
    where
        Self::Item: Ord + DeviceType,
    {
        let first = self.next()?;
        Some(self.fold(first, |best, item| if Self::__exceeds(&best, &item) { item } else { best }))
    }
}

impl<I: Iterator> __Iterator for I {}

/// Arithmetic with an item that is a number or a reference to one.
#[standard]
pub trait __Accumulator: Number {
    #[intrinsic(super::binary(BinaryOp::Add))]
    fn __plus<T>(self, item: T) -> Self;
    #[intrinsic(super::binary(BinaryOp::Mul))]
    fn __times<T>(self, item: T) -> Self;
}

impl<T: Number> __Accumulator for T {}

#[standard]
pub trait __IntoIterator: IntoIterator + Sized {
    #[intrinsic(emit(|e, arguments| e.iterator(arguments[0].clone())))]
    fn into_iter(self) -> Self::IntoIter;
}

impl<I: IntoIterator> __IntoIterator for I {}

#[standard(inherent)]
pub trait __Range<T> {
    #[intrinsic(contains())]
    fn contains(&self, item: &T) -> bool;
}

impl<T> __Range<T> for Range<T> {}
impl<T> __Range<T> for RangeInclusive<T> {}

fn contains() -> Intrinsic {
    emit(|e, arguments| {
        let (range, item) = (e.peel(arguments[0].clone())?, e.primitive(arguments[1].clone())?);
        let [start, end] =
            [0, 1].map(|position| e.field(&range, position)).map(|limit| e.load(&limit));
        let below = if range.ty.fields().len() == 2 { CompareOp::Lt } else { CompareOp::Le };
        let (after, before) =
            (e.b.compare(CompareOp::Le, start, item), e.b.compare(below, item, end));
        let mut within = e.b.binary(BinaryOp::And, after, before);
        if below == CompareOp::Le {
            let exhausted = e.part(&range, 2).map(|exhausted| e.load(&exhausted))?;
            let fresh = e.b.unary(UnaryOp::Not, exhausted);
            within = e.b.binary(BinaryOp::And, within, fresh);
        }
        Ok(e.scalar(within))
    })
}

fn adapt(adaptor: Adaptor) -> Intrinsic {
    emit(move |e, arguments| e.adapt(adaptor, arguments.to_vec()))
}

fn enumerate() -> Intrinsic {
    emit(|e, arguments| {
        let zero = e.number(Scalar::U64, 0);
        e.adapt(Adaptor::Enumerate, vec![arguments[0].clone(), zero])
    })
}

fn zip() -> Intrinsic {
    emit(|e, arguments| {
        let other = e.iterator(arguments[1].clone())?;
        e.zip(arguments[0].clone(), other)
    })
}

fn step_by() -> Intrinsic {
    emit(|e, arguments| {
        let positive = e.b.compare_with(CompareOp::Ne, arguments[1].get(), 0);
        e.b.check(Check::Panic("assertion failed: step != 0".into()), positive, &[]);
        let (first, between) = (e.b.u64(0), e.b.binary_with(BinaryOp::Sub, arguments[1].get(), 1));
        e.stride(arguments[0].clone(), first, Some(between))
    })
}

fn next(end: End) -> Intrinsic {
    emit(move |e, arguments| {
        let (iterator, found) = (Place::from(arguments[0].clone()), e.b.variable(Scalar::Bool));
        let [no, yes] = [0, 1].map(|truth| e.b.constant(Scalar::Bool, truth));
        e.b.store(found, no);
        let [attempt] = e.b.nest(OpKind::Scope, &[]);
        let item = e.inside(attempt, |e| {
            let item = e.next(&iterator, end, Drive::Next, Some(attempt))?;
            e.b.store(found, yes);
            Ok(e.spill(item))
        })?;
        let item = item.map_or_else(|| e.fail("every item of this iterator diverges"), Ok)?;
        let (found, item) = (e.b.load(found), e.take(&item));
        e.option(found, item)
    })
}
