//! The methods of iterators. The simplest adaptors are emitted by `reflect::iterator`, and the rest are in [`adaptors`].

pub(super) mod adaptors;

use std::{cmp::Ordering, iter::*};

pub use adaptors::__Peekable;
use adaptors::Written;
use trilby_ir::{BinaryOp, Check, CompareOp, Scalar};
use trilby_macros::standard;

use super::{
    Reflected,
    bounded::{Named, registered},
    emit,
    folds::{__Try, Collected},
};
use crate::{
    reflect::{Adaptor, End, Operand, Question},
    source::{Intrinsic, Shape},
};

#[rustfmt::skip]
#[standard(overloaded)]
pub trait __Iterator: Iterator + Sized {
    #[intrinsic(adapt(Adaptor::Rev))]
    fn rev(self) -> Rev<Self>;
    #[intrinsic(adapt(Adaptor::Copied))]
    fn copied(self) -> Copied<Self>;
    #[intrinsic(emit(|e, arguments| e.cloned(arguments[0].clone())))]
    fn cloned<'a, T: Clone + 'a>(self) -> Cloned<Self> where Self: Iterator<Item = &'a T>;
    #[intrinsic(adapt(Adaptor::Map))]
    fn map<B, F: FnMut(Self::Item) -> B>(self, f: F) -> Map<Self, F>;
    #[intrinsic(adapt(Adaptor::Filter))]
    fn filter<P: FnMut(&Self::Item) -> bool>(self, predicate: P) -> Filter<Self, P>;
    #[intrinsic(adapt(Adaptor::Inspect))]
    fn inspect<F: FnMut(&Self::Item)>(self, f: F) -> Inspect<Self, F>;
    #[intrinsic(adapt(Adaptor::Take { exact: false }))]
    fn take(self, count: usize) -> Take<Self>;
    #[intrinsic(enumerate())]
    fn enumerate(self) -> Enumerate<Self>;
    #[intrinsic(zip(Shape::of::<U>()))]
    fn zip<U: IntoIterator>(self, other: U) -> Zip<Self, U::IntoIter>;
    #[intrinsic(emit(|e, arguments| e.stride(arguments[0].clone(), arguments[1].get(), None)))]
    fn skip(self, count: usize) -> Skip<Self>;
    #[intrinsic(step_by())]
    fn step_by(self, step: usize) -> StepBy<Self>;
    #[intrinsic(next(End::Front))]
    fn next(&mut self) -> Option<Self::Item>;

    #[intrinsic(size_hint())]
    fn size_hint(&self) -> (usize, Option<usize>);

    #[intrinsic(next(End::Back))]
    fn __next_back(&mut self) -> Option<Self::Item>;
    #[intrinsic(remaining())]
    fn __remaining(&self) -> usize;
    #[intrinsic(emit(|e, arguments| e.folded(arguments[0].clone())))]
    fn __folded(self) -> Self;
    #[intrinsic(emit(|e, arguments| e.ordered(CompareOp::Gt, Question::TotalOrder, arguments)))]
    fn __exceeds(a: &Self::Item, b: &Self::Item) -> bool;
    #[intrinsic(emit(|e, arguments| e.differ_in_length(arguments)))]
    fn __differ_in_length<J>(first: &Self, second: &J) -> bool;
    #[intrinsic(before_nth())]
    fn __before_nth(&mut self);
    #[intrinsic(narrow(End::Front))]
    fn __narrow_to_first(&mut self) -> usize;
    #[intrinsic(narrow(End::Back))]
    fn __narrow_to_last(&mut self) -> usize;

    fn by_ref(&mut self) -> &mut Self { self }
    fn chain<U: IntoIterator<Item = Self::Item>>(self, other: U) -> Chain<Self, U::IntoIter> { Written::chain(self, other.into_iter()) }
    fn cycle(self) -> Cycle<Self> where Self: Clone { Written::cycle(self) }
    fn fuse(self) -> Fuse<Self> { Written::fuse(self) }
    fn peekable(self) -> Peekable<Self> { Written::peekable(self) }
    fn flatten(self) -> Flatten<Self> where Self::Item: IntoIterator { Written::flatten(self) }
    fn flat_map<U: IntoIterator, F: FnMut(Self::Item) -> U>(self, f: F) -> FlatMap<Self, U, F> { Written::flatten(self.map(f)) }
    fn take_while<P: FnMut(&Self::Item) -> bool>(self, test: P) -> TakeWhile<Self, P> { Written::take_while(self, test) }
    fn skip_while<P: FnMut(&Self::Item) -> bool>(self, test: P) -> SkipWhile<Self, P> { Written::skip_while(self, test) }

    fn filter_map<B, F: FnMut(Self::Item) -> Option<B>>(self, f: F) -> FilterMap<Self, F> {
        Reflected::retyped(self.map(f).filter(|item| item.is_some()).map(|item| Reflected::present(item)))
    }

    fn map_while<B, P: FnMut(Self::Item) -> Option<B>>(self, f: P) -> MapWhile<Self, P> {
        Written::forward((self,), f, |(items,), f| f(items.next()?))
    }

    fn scan<S, B, F: FnMut(&mut S, Self::Item) -> Option<B>>(self, state: S, f: F) -> Scan<Self, S, F> {
        Written::forward((self,), (state, f), |(items,), (state, f)| f(state, items.next()?))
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

    fn try_fold<B, F: FnMut(B, Self::Item) -> R, R: __Try<Output = B>>(&mut self, state: B, f: F) -> R {
        R::__fold(self.__folded(), state, f)
    }

    fn try_for_each<F: FnMut(Self::Item) -> R, R: __Try<Output = ()>>(&mut self, mut f: F) -> R {
        R::__fold(self.__folded(), (), |_, item| f(item))
    }

    fn reduce<F: FnMut(Self::Item, Self::Item) -> Self::Item>(mut self, f: F) -> Option<Self::Item> {
        let first = self.next()?;
        Some(self.fold(first, f))
    }

    fn count(mut self) -> usize {
        let dropped = self.__narrow_to_last();
        assert!(dropped != usize::MAX, "the range has more items than a `usize` can count");
        self.fold(dropped, |count, _| count + 1)
    }

    fn last(mut self) -> Option<Self::Item> {
        let none = Reflected::none(|| self.next());
        self.__narrow_to_last();
        self.fold(none, |_, item| Some(item))
    }

    fn nth(&mut self, count: usize) -> Option<Self::Item> { self.__before_nth(); self.skip(count).next() }
    // A call takes these only where rustc finds no marked `impl`, as through a bound. `map` makes a value of a `&mut`.
    fn sum<S: Sum<Self::Item>>(self) -> S { Self::__sum::<S, _>(self.map(|item| item)) }
    fn product<S: Product<Self::Item>>(self) -> S { Self::__product::<S, _>(self.map(|item| item)) }
    fn collect<B: FromIterator<Self::Item> + Collected>(self) -> B { Self::__collect::<B, _>(self.map(|item| item)) }
    #[intrinsic(registered("FromIterator", Named::of::<B>(), Named::of::<Self::Item>()))]
    fn __collect<B, I>(items: I) -> B;
    #[intrinsic(registered("Sum", Named::of::<S>(), Named::of::<Self::Item>()))]
    fn __sum<S, I>(items: I) -> S;
    #[intrinsic(registered("Product", Named::of::<S>(), Named::of::<Self::Item>()))]
    fn __product<S, I>(items: I) -> S;

    fn any<F: FnMut(Self::Item) -> bool>(&mut self, mut test: F) -> bool {
        for item in self.__folded() {
            if test(item) {
                return true;
            }
        }
        false
    }

    fn all<F: FnMut(Self::Item) -> bool>(&mut self, mut test: F) -> bool { !self.any(|item| !test(item)) }
    fn find<F: FnMut(&Self::Item) -> bool>(&mut self, test: F) -> Option<Self::Item> { self.filter(test).next() }
    fn find_map<B, F: FnMut(Self::Item) -> Option<B>>(&mut self, f: F) -> Option<B> { self.filter_map(f).next() }

    fn position<F: FnMut(Self::Item) -> bool>(&mut self, mut test: F) -> Option<usize> {
        for (position, item) in self.__folded().enumerate() {
            if test(item) {
                return Some(position);
            }
        }
        None
    }

    fn rposition<F: FnMut(Self::Item) -> bool>(&mut self, test: F) -> Option<usize> where Self: DoubleEndedIterator {
        let len = self.__remaining();
        Some(len - 1 - self.rev().position(test)?)
    }

    fn max(mut self) -> Option<Self::Item> where Self::Item: Ord {
        self.__narrow_to_last();
        self.reduce(|best, item| if Self::__exceeds(&best, &item) { best } else { item })
    }

    fn min(mut self) -> Option<Self::Item> where Self::Item: Ord {
        self.__narrow_to_first();
        self.reduce(|best, item| if Self::__exceeds(&best, &item) { item } else { best })
    }

    fn max_by<F: FnMut(&Self::Item, &Self::Item) -> Ordering>(self, mut compare: F) -> Option<Self::Item> {
        self.reduce(|best, item| if compare(&best, &item).is_gt() { best } else { item })
    }

    fn min_by<F: FnMut(&Self::Item, &Self::Item) -> Ordering>(self, mut compare: F) -> Option<Self::Item> {
        self.reduce(|best, item| if compare(&best, &item).is_gt() { item } else { best })
    }

    fn max_by_key<B: Ord, F: FnMut(&Self::Item) -> B>(self, mut key: F) -> Option<Self::Item> {
        Some(self.map(|item| (key(&item), item)).max_by(|a, b| a.0.cmp(&b.0))?.1)
    }

    fn min_by_key<B: Ord, F: FnMut(&Self::Item) -> B>(self, mut key: F) -> Option<Self::Item> {
        Some(self.map(|item| (key(&item), item)).min_by(|a, b| a.0.cmp(&b.0))?.1)
    }

    fn is_sorted(self) -> bool where Self::Item: PartialOrd { self.is_sorted_by(|a, b| *a <= *b) }
    fn is_sorted_by_key<F: FnMut(Self::Item) -> K, K: PartialOrd>(self, key: F) -> bool { self.map(key).is_sorted() }

    fn is_sorted_by<F: FnMut(&Self::Item, &Self::Item) -> bool>(mut self, mut in_order: F) -> bool {
        let Some(mut before) = self.next() else { return true };
        for item in self.by_ref().__folded() {
            if !in_order(&before, &item) {
                return false;
            }
            before = item;
        }
        true
    }

    /// The first answer of `compare` that is not "equal", or else how the lengths compare.
    fn __compare<J: Iterator, F: FnMut(Self::Item, J::Item) -> Option<Ordering>>(mut self, mut other: J, mut compare: F) -> Option<Ordering> {
        for a in self.by_ref().__folded() {
            let Some(b) = other.next() else { return Some(Ordering::Greater) };
            let order = compare(a, b)?;
            if order.is_ne() {
                return Some(order);
            }
        }
        Some(if other.next().is_some() { Ordering::Less } else { Ordering::Equal })
    }

    fn cmp<J: IntoIterator<Item = Self::Item>>(self, other: J) -> Ordering where Self::Item: Ord {
        Reflected::present(self.__compare(other.into_iter(), |a, b| Some(Ord::cmp(&a, &b))))
    }

    fn partial_cmp<J: IntoIterator>(self, other: J) -> Option<Ordering> where Self::Item: PartialOrd<J::Item> {
        self.__compare(other.into_iter(), |a, b| PartialOrd::partial_cmp(&a, &b))
    }

    fn eq<J: IntoIterator>(self, other: J) -> bool where Self::Item: PartialEq<J::Item> {
        let other = other.into_iter();
        !Self::__differ_in_length(&self, &other)
            && matches!(self.__compare(other, |a, b| (a == b).then_some(Ordering::Equal)), Some(Ordering::Equal))
    }

    fn ne<J: IntoIterator>(self, other: J) -> bool where Self::Item: PartialEq<J::Item> { !self.eq(other) }
    fn lt<J: IntoIterator>(self, other: J) -> bool where Self::Item: PartialOrd<J::Item> { self.partial_cmp(other).is_some_and(|it| it.is_lt()) }
    fn le<J: IntoIterator>(self, other: J) -> bool where Self::Item: PartialOrd<J::Item> { self.partial_cmp(other).is_some_and(|it| it.is_le()) }
    fn gt<J: IntoIterator>(self, other: J) -> bool where Self::Item: PartialOrd<J::Item> { self.partial_cmp(other).is_some_and(|it| it.is_gt()) }
    fn ge<J: IntoIterator>(self, other: J) -> bool where Self::Item: PartialOrd<J::Item> { self.partial_cmp(other).is_some_and(|it| it.is_ge()) }
}

impl<I: Iterator> __Iterator for I {}

#[rustfmt::skip]
#[standard(overloaded)]
pub trait __DoubleEndedIterator: DoubleEndedIterator + Sized {
    #[intrinsic(next(End::Back))]
    fn next_back(&mut self) -> Option<Self::Item>;

    fn nth_back(&mut self, count: usize) -> Option<Self::Item> { self.rev().nth(count) }
    fn rfind<P: FnMut(&Self::Item) -> bool>(&mut self, test: P) -> Option<Self::Item> { self.rev().find(test) }
    fn rfold<B, F: FnMut(B, Self::Item) -> B>(self, state: B, f: F) -> B { self.rev().fold(state, f) }

    fn try_rfold<B, F: FnMut(B, Self::Item) -> R, R: __Try<Output = B>>(&mut self, state: B, f: F) -> R {
        self.rev().try_fold(state, f)
    }
}

impl<I: DoubleEndedIterator> __DoubleEndedIterator for I {}

#[standard(overloaded)]
pub trait __ExactSizeIterator: ExactSizeIterator {
    #[intrinsic(emit(|e, arguments| e.exact_len(&arguments[0].clone().into())))]
    fn len(&self) -> usize;
}

/// Has the `len` of a marked `impl` that leaves it to the trait.
#[doc(hidden)]
pub enum Length {}

#[standard]
impl Length {
    pub fn by_hint<I: Iterator>(items: &I) -> usize {
        let (least, most) = I::size_hint(items);
        assert!(most == Some(least), "the `size_hint` of an `ExactSizeIterator` is not exact");
        least
    }
}

impl<I: ExactSizeIterator> __ExactSizeIterator for I {}

#[standard(overloaded)]
pub trait __IntoIterator: IntoIterator + Sized {
    #[intrinsic(emit(|e, arguments| e.iterator_of(arguments[0].clone(), Shape::of::<Self>())))]
    fn into_iter(self) -> Self::IntoIter;
}

impl<I: IntoIterator> __IntoIterator for I {}

fn adapt(adaptor: Adaptor) -> Intrinsic {
    emit(move |e, arguments| e.adapt(adaptor, arguments.to_vec()))
}

fn enumerate() -> Intrinsic {
    emit(|e, arguments| {
        let zero = e.number(Scalar::U64, 0);
        e.adapt(Adaptor::Enumerate, vec![arguments[0].clone(), zero])
    })
}

fn zip(other: Shape) -> Intrinsic {
    emit(move |e, arguments| {
        let other = e.iterator_of(arguments[1].clone(), other)?;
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
    emit(move |e, arguments| e.next_if_any(&arguments[0].clone().into(), end))
}

fn size_hint() -> Intrinsic {
    emit(|e, arguments| e.size_hint(&arguments[0].clone().into()))
}

fn remaining() -> Intrinsic {
    emit(|e, arguments| e.remaining(&arguments[0].clone().into()).map(|len| e.scalar(len)))
}

fn narrow(end: End) -> Intrinsic {
    emit(move |e, arguments| {
        let iterator = e.deref(&arguments[0].clone().into())?;
        e.narrow_range(&iterator, end).map(|dropped| e.scalar(dropped))
    })
}

/// What `nth` does even if it drops no item.
fn before_nth() -> Intrinsic {
    emit(|e, arguments| {
        let always = e.b.constant(Scalar::Bool, 1);
        e.close_inverted_range(&arguments[0].clone().into(), End::Front, always)
            .map(|()| Operand::unit())
    })
}
