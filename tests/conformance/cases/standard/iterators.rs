//! Iterators, with the calls that they make.

use std::{
    iter::{self, Product, Sum, once, repeat_n, successors},
    mem::take,
};

use trilby::prelude::*;

use super::{all, as_on_host, mix};

/// The positions of the bits that are set.
#[derive(Clone, DeviceType)]
struct Bits(u32);

#[device]
impl Iterator for Bits {
    type Item = u32;

    fn next(&mut self) -> Option<Self::Item> {
        let lowest = (self.0 != 0).then(|| self.0.trailing_zeros())?;
        self.0 ^= 1 << lowest;
        Some(lowest)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (0, Some(32))
    }
}

#[device]
impl DoubleEndedIterator for Bits {
    fn next_back(&mut self) -> Option<Self::Item> {
        self.0.checked_ilog2().inspect(|highest| self.0 ^= 1 << *highest)
    }
}

/// It gives items again after it has given none.
#[derive(DeviceType)]
struct Gaps(u32);

#[device]
impl Iterator for Gaps {
    type Item = u32;

    fn next(&mut self) -> Option<u32> {
        self.0 += 1;
        (self.0 % 3 != 0).then_some(self.0)
    }
}

#[derive(Clone, Copy, DeviceType)]
struct Pair(u32, f32);

#[device]
impl Sum for Pair {
    fn sum<I: Iterator<Item = Self>>(items: I) -> Self {
        items.fold(Self(0, 0.5), |a, b| Self(a.0 + b.0, a.1 + b.1))
    }
}

#[device]
impl<'a> Product<&'a Pair> for f32 {
    fn product<I: Iterator<Item = &'a Pair>>(items: I) -> Self {
        items.map(|pair| pair.1).product()
    }
}

/// Adds `item` to a `log` of calls.
#[device]
fn noted(log: &mut u64, item: u32) -> u32 {
    *log = mix(*log, item as u64);
    item
}

/// What five requests give.
#[device]
fn five(mut items: impl Iterator<Item = u32>) -> u64 {
    all((0..5).map(|_| items.next()))
}

/// The items, taken from either end as the bits of `ends` say.
#[device]
fn both_ends(mut items: impl DoubleEndedIterator<Item = u32>, ends: u32) -> u64 {
    all((0..8).map(|bit| if ends >> bit & 1 == 0 { items.next() } else { items.next_back() }))
}

as_on_host! {
    fn adaptors(a, b: u32 = [0, 1, 2, 5, 22]) {
        let mut log = 0;
        =>
        (both_ends((0..a).chain(b..6), b), all((0..a).chain(once(9)).skip(b as usize).step_by(2))),
        (both_ends((0..a % 5).flat_map(|n| n..b % 4), a + b), all([[a, 1], [2, b]].iter().flatten())),
        all((0..a).map(|n| n.checked_sub(b)).flatten().chain([Ok(a), Err(b)].into_iter().flatten())),
        (both_ends((0..a).filter_map(|n| noted(&mut log, n).checked_rem(b)), b), take(&mut log)),
        (five((0..a).take_while(|n| noted(&mut log, *n) != b)), five((0..a).skip_while(|n| noted(&mut log, *n) != b))),
        (five((0..a).map_while(|n| n.checked_sub(b))), five((0..a).scan(b, |sum, n| { *sum += n; (*sum % 4 != 3).then_some(*sum) }))),
        (five((b..a).cycle()), all((0..a).rev().inspect(|n| _ = noted(&mut log, *n)).zip(0..b)), take(&mut log)),
        ((0..a).rev().map(|n| noted(&mut log, n)).zip(once(1).chain(0..b)).count(), take(&mut log)),
        ((0..2).chain(0..a % 4).flat_map(|n| 0..n).flat_map(|n| [n, b]).sum::<u32>(), Bits(a).flat_map(|n| 0..n).max()),
        (five(Gaps(a)), five(Gaps(a).fuse()), five(Gaps(a).chain(Gaps(b)))),
        (all(Bits(a * b)), both_ends(Bits(a * 77), b), Bits(a).cycle().zip(Bits(b + 64).rev()).nth(1)),
        (five(successors(Some(a), |n| n.checked_sub(b))), both_ends(repeat_n(a, b as usize), a), five(iter::repeat(a).chain(iter::empty()))),
        (five(iter::from_fn(|| Some(noted(&mut log, a)))), five(iter::repeat_with(|| noted(&mut log, b)).take(2)), take(&mut log)),
        (all(iter::zip(0..a, iter::chain(Some(b), iter::once_with(|| noted(&mut log, 4))))), log),
    }

    fn resuming(a, b: u32 = [0, 1, 2, 5]) {
        let (n, mut taken, mut numbered) = (b as usize, Gaps(a).take(4), Gaps(a).enumerate());
        =>
        (taken.nth(n), five(taken)),
        (numbered.nth(n), numbered.next(), numbered.next()),
        (five(Gaps(a).take(6).skip(n)), five(Gaps(a).take(7).step_by(n + 1))),
        { let mut rest = Gaps(a).take(6).skip(1); (rest.nth(n), five(rest)) },
        { let mut rest = Gaps(a).take(6).skip(n); (rest.find(|it| *it > 3), five(rest)) },
    }

    fn ends_of_long_ranges(a, b: i64 = [i64::MIN + 1, -1, 0, 5, 1 << 50, i64::MAX]) {
        let (wide, mut short) = (a as i128 * 9..=b as i128 * 9, a as i8..b as i8);
        =>
        ((a..b).count(), (a..=b).count(), (a as u64..b as u64).count()),
        [(a..b).last(), (a..b).min(), (a..b).max(), (a..=b).last(), (a..=b).min(), (a..=b).max()],
        (wide.clone().min(), wide.clone().max(), wide.last()),
        (short.clone().count(), short.by_ref().min(), short.next()),
    }

    fn peeking(a, b: u32 = [0, 1, 2, 5, 9]) {
        let mut log = 0;
        let mut items = (0..a).map(|n| noted(&mut log, n)).peekable();
        =>
        (items.peek().copied(), items.len(), items.next_if(|n| *n < b)),
        (items.next_if_eq(&b), items.peek_mut().map(|n| *n += 10), items.next_back()),
        (items.next_if_map(|n| if n % 2 == b % 2 { Ok(n + 1) } else { Err(n + 2) }), items.next()),
        (items.next_if_map_mut(|n| { *n *= 2; n.checked_sub(b) }), both_ends(items, b)),
        log,
    }

    fn consumers(a, b: u32 = [0, 1, 2, 5, 22]) {
        let (mut log, mut rest, count) = (0, b..a + 9, b as usize % 4);
        let values = [a % 3, b % 3, 1, a % 2];
        =>
        ((0..a).map(|n| noted(&mut log, n)).last(), (0..a).map(|n| noted(&mut log, n)).nth(count), take(&mut log)),
        (rest.nth(count), rest.nth_back(count), (rest.len(), rest.start, rest.end)),
        ((0..a).reduce(|x, y| x * 3 + y), (0..a).rfold(b, |x, y| x * 3 + y), (0..a).rfind(|n| n % 3 == b)),
        ((0..a).find_map(|n| n.checked_sub(b)), values.iter().rposition(|n| *n == 0)),
        (values.iter().enumerate().min_by_key(|it| *it.1), values.iter().enumerate().max_by_key(|it| *it.1)),
        ((0..a).min_by(|x, y| (x + b).cmp(y)), (0..a).max_by(|x, y| (x + b % 2).cmp(y))),
        (rest.try_fold(a, |sum, n| sum.checked_sub(n)), rest.try_rfold(0, |sum, n| if n > b { Ok(sum + n) } else { Err(n) })),
        (values.iter().try_for_each(|n| n.checked_sub(1).map(drop)), rest.next()),
        ((0..a).cmp(0..b), values.iter().map(|n| *n as f32 / a as f32).partial_cmp([1.0, 0.0]), (0..a).ne(0..b)),
        [(0..a).lt(0..b), (0..a).le(0..b), (0..a).gt(0..b), (0..a).ge(0..b)],
        ((0..a).map(|n| noted(&mut log, n)).eq(0..b), Bits(a).map(|n| noted(&mut log, n)).eq(0..b), log),
        (values.iter().is_sorted(), Bits(a).is_sorted_by(|x, y| x + 1 == *y), (0..a).is_sorted_by_key(|n| n % (b + 1))),
        { let Pair(n, x) = (0..a).map(|n| Pair(n, b as f32)).sum(); (n, x, [Pair(n, x); 2].iter().product::<f32>()) },
        (values.iter().map(|n| n.checked_sub(1)).sum::<Option<u32>>(), Bits(a * b).sum::<u32>(), Bits(a).max()),
    }
}
