//! Searching in slices.

use std::cmp::Ordering;

use trilby_macros::standard;

#[rustfmt::skip]
#[standard(inherent)]
impl<T> __Searched<T> for [T] {
    fn contains(&self, wanted: &T) -> bool where T: PartialEq { self.iter().any(|element| element == wanted) }

    fn starts_with(&self, start: &[T]) -> bool where T: PartialEq {
        self.get(..start.len()).is_some_and(|own| *start == *own)
    }

    fn ends_with(&self, end: &[T]) -> bool where T: PartialEq {
        self.get(self.len() - end.len()..).is_some_and(|own| *end == *own)
    }

    fn strip_prefix(&self, start: &[T]) -> Option<&[T]> where T: PartialEq {
        let (own, rest) = self.split_at_checked(start.len())?;
        (*own == *start).then_some(rest)
    }

    fn strip_suffix(&self, end: &[T]) -> Option<&[T]> where T: PartialEq {
        let (rest, own) = self.split_at_checked(self.len() - end.len())?;
        (*own == *end).then_some(rest)
    }

    fn binary_search(&self, wanted: &T) -> Result<usize, usize> where T: Ord {
        self.binary_search_by(|element| T::cmp(element, wanted))
    }

    fn binary_search_by_key<'a, B: Ord, F: FnMut(&'a T) -> B>(&'a self, wanted: &B, mut key: F) -> Result<usize, usize> where T: 'a {
        self.binary_search_by(|element| B::cmp(&key(element), wanted))
    }

    /// The last position whose element passes `test`, or else 0, with that element. The number of rounds depends only on the
    /// length, so work-items stay in step.
    fn __bisect<'a>(&'a self, test: &mut impl FnMut(&'a T) -> bool) -> Option<(usize, &'a T)> where T: 'a {
        let (mut first, mut count) = (0, self.len());
        while count > 1 {
            let probe = first + count / 2;
            // SAFETY: `first + count` never exceeds the length.
            first = if test(unsafe { self.get_unchecked(probe) }) { probe } else { first };
            count -= count / 2;
        }
        // SAFETY: likewise, and `count` is 1.
        if self.is_empty() { None } else { Some((first, unsafe { self.get_unchecked(first) })) }
    }

    /// Of equal elements it finds the last.
    fn binary_search_by<'a, F: FnMut(&'a T) -> Ordering>(&'a self, mut compare: F) -> Result<usize, usize> where T: 'a {
        let Some((at, element)) = self.__bisect(&mut |element| compare(element).is_le()) else { return Err(0) };
        let order = compare(element);
        if order.is_eq() { Ok(at) } else { Err(at + order.is_lt() as usize) }
    }

    fn partition_point<P: FnMut(&T) -> bool>(&self, mut test: P) -> usize {
        self.__bisect(&mut |element| test(element)).map_or(0, |(at, element)| at + test(element) as usize)
    }

    fn is_sorted(&self) -> bool where T: PartialOrd { self.iter().is_sorted() }

    fn is_sorted_by<'a, F: FnMut(&'a T, &'a T) -> bool>(&'a self, mut in_order: F) -> bool where T: 'a {
        self.iter().is_sorted_by(|a, b| in_order(*a, *b))
    }

    fn is_sorted_by_key<'a, F: FnMut(&'a T) -> K, K: PartialOrd>(&'a self, key: F) -> bool where T: 'a {
        self.iter().is_sorted_by_key(key)
    }
}
