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

    /// The number of rounds depends only on the length, so work-items stay in step. Of equal elements it finds the last.
    fn binary_search_by<'a, F: FnMut(&'a T) -> Ordering>(&'a self, mut compare: F) -> Result<usize, usize> where T: 'a {
        let (mut first, mut count) = (0, self.len());
        while count > 1 {
            let probe = first + count / 2;
            // SAFETY: `first + count` never exceeds the length.
            first = if compare(unsafe { self.get_unchecked(probe) }).is_le() { probe } else { first };
            count -= count / 2;
        }
        match self.get(first).map(compare) {
            Some(Ordering::Equal) => Ok(first),
            Some(Ordering::Less) => Err(first + 1),
            _ => Err(first),
        }
    }

    fn partition_point<P: FnMut(&T) -> bool>(&self, mut test: P) -> usize {
        let found = self.binary_search_by(|element| if test(element) { Ordering::Less } else { Ordering::Greater });
        found.unwrap_or_else(|position| position)
    }

    fn is_sorted(&self) -> bool where T: PartialOrd { self.iter().is_sorted() }

    fn is_sorted_by<'a, F: FnMut(&'a T, &'a T) -> bool>(&'a self, mut in_order: F) -> bool where T: 'a {
        self.iter().is_sorted_by(|a, b| in_order(*a, *b))
    }

    fn is_sorted_by_key<'a, F: FnMut(&'a T) -> K, K: PartialOrd>(&'a self, key: F) -> bool where T: 'a {
        self.iter().is_sorted_by_key(key)
    }
}
