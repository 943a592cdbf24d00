//! Splitting slices: at a position, and wherever a test says.

use std::slice::*;

use trilby_macros::standard;

use crate::standard::{Reflected, iterator::adaptors::Written};

#[rustfmt::skip]
#[standard(inherent)]
impl<T> __Split<T> for [T] {
    fn split_at(&self, middle: usize) -> (&[T], &[T]) { (&self[..middle], &self[middle..]) }
    fn split_at_checked(&self, middle: usize) -> Option<(&[T], &[T])> { Some((self.get(..middle)?, self.get(middle..)?)) }
    unsafe fn split_at_unchecked(&self, middle: usize) -> (&[T], &[T]) { (self.get_unchecked(..middle), self.get_unchecked(middle..)) }
    fn split_first(&self) -> Option<(&T, &[T])> { if let [first, rest @ ..] = self { Some((first, rest)) } else { None } }
    fn split_last(&self) -> Option<(&T, &[T])> { if let [rest @ .., last] = self { Some((last, rest)) } else { None } }

    fn split<F: FnMut(&T) -> bool>(&self, test: F) -> Split<'_, T, F> {
        Written::double_ended(
            (),
            (Some(self), test),
            |_, (rest, test)| Pieces::first(rest, test),
            |_, (rest, test)| Pieces::last(rest, test),
        )
    }

    fn rsplit<F: FnMut(&T) -> bool>(&self, test: F) -> RSplit<'_, T, F> { Reflected::retyped(self.split(test).rev()) }

    fn splitn<F: FnMut(&T) -> bool>(&self, count: usize, test: F) -> SplitN<'_, T, F> {
        Pieces::at_most(self, count, test, |rest, test| Pieces::first(rest, test))
    }

    fn rsplitn<F: FnMut(&T) -> bool>(&self, count: usize, test: F) -> RSplitN<'_, T, F> {
        Pieces::at_most(self, count, test, |rest, test| Pieces::last(rest, test))
    }

    fn split_inclusive<F: FnMut(&T) -> bool>(&self, test: F) -> SplitInclusive<'_, T, F> {
        Pieces::cut(
            self,
            test,
            |all, test| all.iter().position(|element| test(element)).map_or(all.len(), |end| end + 1),
            |all, test| all[..all.len() - 1].iter().rposition(|element| test(element)).map_or(0, |end| end + 1),
        )
    }

    fn chunk_by<F: FnMut(&T, &T) -> bool>(&self, test: F) -> ChunkBy<'_, T, F> {
        Pieces::cut(
            self,
            test,
            |all, test| (1..all.len()).find(|&at| !test(&all[at - 1], &all[at])).unwrap_or(all.len()),
            |all, test| (1..all.len()).rfind(|&at| !test(&all[at - 1], &all[at])).unwrap_or(0),
        )
    }

    fn split_at_mut(&mut self, middle: usize) -> (&mut [T], &mut [T]) { (&mut self[..middle], &mut self[middle..]) }
    fn split_at_mut_checked(&mut self, middle: usize) -> Option<(&mut [T], &mut [T])> { Reflected::retyped(self.split_at_checked(middle)) }
    unsafe fn split_at_mut_unchecked(&mut self, middle: usize) -> (&mut [T], &mut [T]) { Reflected::retyped(self.split_at_unchecked(middle)) }
    fn split_first_mut(&mut self) -> Option<(&mut T, &mut [T])> { Reflected::retyped(self.split_first()) }
    fn split_last_mut(&mut self) -> Option<(&mut T, &mut [T])> { Reflected::retyped(self.split_last()) }
    fn chunk_by_mut<F: FnMut(&T, &T) -> bool>(&mut self, test: F) -> ChunkByMut<'_, T, F> { Reflected::retyped(self.chunk_by(test)) }
    fn split_mut<F: FnMut(&T) -> bool>(&mut self, test: F) -> SplitMut<'_, T, F> { Reflected::retyped(self.split(test)) }
    fn rsplit_mut<F: FnMut(&T) -> bool>(&mut self, test: F) -> RSplitMut<'_, T, F> { Reflected::retyped(self.rsplit(test)) }
    fn split_inclusive_mut<F: FnMut(&T) -> bool>(&mut self, test: F) -> SplitInclusiveMut<'_, T, F> { Reflected::retyped(self.split_inclusive(test)) }
    fn splitn_mut<F: FnMut(&T) -> bool>(&mut self, count: usize, test: F) -> SplitNMut<'_, T, F> { Reflected::retyped(self.splitn(count, test)) }
    fn rsplitn_mut<F: FnMut(&T) -> bool>(&mut self, count: usize, test: F) -> RSplitNMut<'_, T, F> { Reflected::retyped(self.rsplitn(count, test)) }
}

enum Pieces {}

#[standard]
impl Pieces {
    /// Takes from `rest` what comes before the first separator, or else all.
    fn first<'a, T>(
        rest: &mut Option<&'a [T]>,
        test: &mut impl FnMut(&T) -> bool,
    ) -> Option<&'a [T]> {
        let all = rest.take()?;
        let Some(separator) = all.iter().position(|element| test(element)) else {
            return Some(all);
        };
        *rest = Some(&all[separator + 1..]);
        Some(&all[..separator])
    }

    fn last<'a, T>(
        rest: &mut Option<&'a [T]>,
        test: &mut impl FnMut(&T) -> bool,
    ) -> Option<&'a [T]> {
        let all = rest.take()?;
        let Some(separator) = all.iter().rposition(|element| test(element)) else {
            return Some(all);
        };
        *rest = Some(&all[..separator]);
        Some(&all[separator + 1..])
    }

    /// An iterator over `count` pieces at most, of which the last has all that is left.
    fn at_most<'a, T, F, R>(
        all: &'a [T],
        count: usize,
        test: F,
        piece: impl Fn(&mut Option<&'a [T]>, &mut F) -> Option<&'a [T]>,
    ) -> R {
        Written::forward((), (Some(all), count, test, piece), |_, (rest, count, test, piece)| {
            *count = (*count).checked_sub(1)?;
            if *count == 0 { rest.take() } else { piece(rest, test) }
        })
    }

    /// An iterator over pieces that are not empty. `end` tells where the first ends, and `start` where the last begins.
    fn cut<T, F, R>(
        all: &[T],
        test: F,
        end: impl Fn(&[T], &mut F) -> usize,
        start: impl Fn(&[T], &mut F) -> usize,
    ) -> R {
        Written::double_ended(
            (),
            (all, test, end, start),
            |_, (rest, test, end, _)| {
                rest.first()?;
                let piece;
                (piece, *rest) = rest.split_at(end(*rest, test));
                Some(piece)
            },
            |_, (rest, test, _, start)| {
                rest.first()?;
                let piece;
                (*rest, piece) = rest.split_at(start(*rest, test));
                Some(piece)
            },
        )
    }
}
