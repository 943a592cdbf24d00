//! The adaptors that are written in kernel Rust: a state, and closures that take an item from it.

use std::iter::Peekable;

use trilby_macros::standard;

use crate::{
    reflect::{Emitter, Folds, Operand},
    source::Intrinsic,
    standard::{Reflected, emit, parts},
    types::ty::Ty,
};

/// Each function gives an `R`, which is the standard library's type for that adaptor.
pub(in crate::standard) enum Written {}

#[standard]
impl Written {
    /// `inner` is a tuple of iterators, and `state` is all else that `next` needs.
    #[intrinsic(written(Folds::ByItems))]
    pub(in crate::standard) fn forward<I, S, T, R>(
        inner: I,
        state: S,
        next: impl Fn(&mut I, &mut S) -> Option<T>,
    ) -> R;

    /// One with two ends, whose folds are those of the `inner` ones.
    #[intrinsic(written(Folds::Inner))]
    pub(in crate::standard) fn double_ended<I, S, T, R>(
        inner: I,
        state: S,
        next: impl Fn(&mut I, &mut S) -> Option<T>,
        next_back: impl Fn(&mut I, &mut S) -> Option<T>,
    ) -> R;

    /// The same, with a length if the `inner` ones have one. A closure is reflected only if it is needed.
    #[intrinsic(written(Folds::Inner))]
    pub(in crate::standard) fn sized<I, S, T, R>(
        inner: I,
        state: S,
        next: impl Fn(&mut I, &mut S) -> Option<T>,
        next_back: impl Fn(&mut I, &mut S) -> Option<T>,
        len: impl Fn(&I, &S) -> usize,
    ) -> R;

    /// Refuses an item whose clones could be told from copies, since the standard library skips some that it would make.
    #[intrinsic(emit(|e, arguments| match arguments[0].ty.pointee().is_some_and(Ty::clones_by_copying) {
        true => Ok(Operand::unit()),
        false => e.fail(
            "device code cannot repeat a value whose `Clone` is written by hand; use `repeat_with(|| value.clone())`",
        ),
    }))]
    pub(in crate::standard) fn only_copied<T>(item: &T);

    /// `items` if it is fused, and else what `wrap` makes of it.
    #[intrinsic(emit(|e, arguments| match Emitter::is_fused(&arguments[0].ty) {
        true => Ok(arguments[0].clone()),
        false => e.invoke(&arguments[1].clone().into(), vec![arguments[0].clone()]),
    }))]
    fn unless_fused<I, R>(items: I, wrap: impl Fn(I) -> R) -> R;

    /// What `item` gives, unless it has given nothing before.
    fn until_none<T>(goes_on: &mut bool, item: impl FnOnce() -> Option<T>) -> Option<T> {
        let item = if *goes_on { item() } else { None };
        *goes_on = item.is_some();
        item
    }

    pub(super) fn fuse<I: Iterator, R>(items: I) -> R {
        Self::unless_fused(items, |items| {
            Self::sized(
                (items,),
                true,
                |(items,), goes_on| Self::until_none(goes_on, || items.next()),
                |(items,), goes_on| Self::until_none(goes_on, || items.__next_back()),
                |(items,), &goes_on| if goes_on { items.__remaining() } else { 0 },
            )
        })
    }

    pub(super) fn chain<A: Iterator, B: Iterator<Item = A::Item>, R>(a: A, b: B) -> R {
        Self::sized(
            (a, b),
            (true, true),
            |(a, b), (has_a, has_b)| {
                Self::until_none(has_a, || a.next())
                    .or_else(|| if *has_b { b.next() } else { None })
            },
            |(a, b), (has_a, has_b)| {
                Self::until_none(has_b, || b.__next_back())
                    .or_else(|| if *has_a { a.__next_back() } else { None })
            },
            |(a, b), _| a.__remaining().saturating_add(b.__remaining()),
        )
    }

    pub(super) fn cycle<I: Iterator + Clone, R>(items: I) -> R {
        Self::forward((I::clone(&items), items), (), |(whole, rest), _| {
            rest.next().or_else(|| {
                *rest = I::clone(whole);
                rest.next()
            })
        })
    }

    pub(super) fn take_while<I: Iterator, P: FnMut(&I::Item) -> bool, R>(items: I, test: P) -> R {
        Self::forward((items,), (true, test), |(items,), (goes_on, test)| {
            let item = if *goes_on { items.next()? } else { return None };
            *goes_on = test(&item);
            (*goes_on).then_some(item)
        })
    }

    pub(super) fn skip_while<I: Iterator, P: FnMut(&I::Item) -> bool, R>(items: I, test: P) -> R {
        Self::double_ended(
            (items,),
            (true, test),
            |(items,), (skips, test)| {
                items.find(|item| {
                    *skips = *skips && test(item);
                    !*skips
                })
            },
            |_, _| unreachable!(),
        )
    }

    /// The state is the iterator that has been begun at each end.
    pub(super) fn flatten<I: Iterator<Item: IntoIterator>, R>(mut outer: I) -> R {
        let none = Reflected::none(|| Some(outer.next()?.into_iter()));
        Self::double_ended(
            (outer.fuse(),),
            (none, none),
            |(outer,), (front, back)| loop {
                if let Some(item) = Self::from_begun(front, |inner| inner.next()) {
                    return Some(item);
                }
                let Some(items) = outer.next() else {
                    return Self::from_begun(back, |inner| inner.next());
                };
                *front = Some(items.into_iter());
            },
            |(outer,), (front, back)| loop {
                if let Some(item) = Self::from_begun(back, |inner| inner.__next_back()) {
                    return Some(item);
                }
                let Some(items) = outer.__next_back() else {
                    return Self::from_begun(front, |inner| inner.__next_back());
                };
                *back = Some(items.into_iter());
            },
        )
    }

    /// What `item` takes from the iterator in `slot`, which is emptied once that has nothing.
    fn from_begun<I, T>(slot: &mut Option<I>, item: impl FnOnce(&mut I) -> Option<T>) -> Option<T> {
        let item = item(slot.as_mut()?);
        if item.is_none() {
            *slot = None;
        }
        item
    }

    /// The state is what the inner `next` gave, if that has been peeked at.
    pub(super) fn peekable<I: Iterator, R>(mut items: I) -> R {
        let peeked = Reflected::none(|| Some(items.next()));
        Self::sized(
            (items,),
            peeked,
            |(items,), peeked| peeked.take().unwrap_or_else(|| items.next()),
            |(items,), peeked| match peeked {
                Some(None) => None,
                Some(first) => items.__next_back().or_else(|| first.take()),
                None => items.__next_back(),
            },
            |(items,), peeked| match peeked {
                Some(None) => 0,
                _ => items.__remaining().saturating_add(peeked.is_some() as usize),
            },
        )
    }
}

#[standard(inherent)]
impl<I: Iterator> __Peekable<I> for Peekable<I> {
    #[intrinsic(parts(2))]
    fn __state(&mut self) -> (&mut (I,), &mut Option<Option<I::Item>>);

    fn peek(&mut self) -> Option<&I::Item> {
        Reflected::retyped(self.peek_mut())
    }

    fn peek_mut(&mut self) -> Option<&mut I::Item> {
        let ((items,), peeked) = self.__state();
        peeked.get_or_insert_with(|| items.next()).as_mut()
    }

    fn next_if(&mut self, test: impl FnOnce(&I::Item) -> bool) -> Option<I::Item> {
        if test(self.peek()?) { self.next() } else { None }
    }

    fn next_if_eq<T: ?Sized>(&mut self, expected: &T) -> Option<I::Item>
    where
        I::Item: PartialEq<T>,
    {
        self.next_if(|item| *item == *expected)
    }

    fn next_if_map<R>(&mut self, f: impl FnOnce(I::Item) -> Result<R, I::Item>) -> Option<R> {
        self.peek()?;
        f(self.next()?).map_err(|item| *self.__state().1 = Some(Some(item))).ok()
    }

    fn next_if_map_mut<R>(&mut self, f: impl FnOnce(&mut I::Item) -> Option<R>) -> Option<R> {
        let mapped = f(self.peek_mut()?)?;
        *self.__state().1 = None;
        Some(mapped)
    }
}

fn written(folds: Folds) -> Intrinsic {
    emit(move |e, arguments| e.written(folds, arguments.to_vec()))
}
