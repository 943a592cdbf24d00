//! The functions that make iterators.

use trilby_macros::standard;

#[rustfmt::skip]
#[standard(std::iter)]
pub mod iter {
    use std::iter::{Chain, Empty, FromFn, Once, OnceWith, Repeat, RepeatN, RepeatWith, Successors, Zip};

    use crate::{DeviceType, standard::{Reflected, iterator::adaptors::Written}};

    pub fn empty<T: DeviceType>() -> Empty<T> { Reflected::retyped(None::<T>.into_iter()) }
    pub fn once<T>(item: T) -> Once<T> { Reflected::retyped(Some(item).into_iter()) }
    pub fn once_with<T, F: FnOnce() -> T>(item: F) -> OnceWith<F> { Reflected::retyped(Some(item).into_iter().map(|item| item())) }
    pub fn from_fn<T, F: FnMut() -> Option<T>>(next: F) -> FromFn<F> { Written::forward((), next, |_, next| next()) }
    pub fn zip<A: IntoIterator, B: IntoIterator>(a: A, b: B) -> Zip<A::IntoIter, B::IntoIter> { a.into_iter().zip(b) }
    pub fn chain<A: IntoIterator, B: IntoIterator<Item = A::Item>>(a: A, b: B) -> Chain<A::IntoIter, B::IntoIter> { a.into_iter().chain(b) }

    pub fn repeat<T: Clone>(item: T) -> Repeat<T> {
        Written::only_copied(&item);
        Written::sized((), item, |_, item| Some(T::clone(item)), |_, item| Some(T::clone(item)), |_, _| usize::MAX)
    }

    pub fn repeat_with<T, F: FnMut() -> T>(item: F) -> RepeatWith<F> {
        Written::sized((), item, |_, item| Some(item()), |_, item| Some(item()), |_, _| usize::MAX)
    }

    /// The last one is the item itself.
    pub fn repeat_n<T: Clone>(item: T, count: usize) -> RepeatN<T> {
        Written::only_copied(&item);
        let take = |item: &mut T, count: &mut usize| {
            *count = (*count).checked_sub(1)?;
            Some(if *count > 0 { T::clone(item) } else { *item })
        };
        Written::sized(
            (),
            (item, count),
            move |_, (item, count)| take(item, count),
            move |_, (item, count)| take(item, count),
            |_, (_, count)| *count,
        )
    }

    pub fn successors<T, F: FnMut(&T) -> Option<T>>(first: Option<T>, after: F) -> Successors<T, F> {
        Written::forward((), (first, after), |_, (next, after)| {
            let item = next.take()?;
            *next = after(&item);
            Some(item)
        })
    }
}
