//! Conversions and sums that generic code has through a bound.

use std::{
    cmp::Ordering,
    iter::{Product, Sum},
    ops::{Add, Bound, RangeBounds},
};

use trilby::prelude::*;

use super::as_on_host;

#[device]
fn mean(a: impl Into<f64>, b: impl Into<f64>) -> f64 {
    let a = a.into();
    (a + b.into()) / 2.0
}

#[device]
fn converted<T, U>(value: T) -> U
where
    T: Into<U>,
{
    value.into()
}

#[device]
fn constant<T: From<u8>>() -> T {
    T::from(200)
}

/// A bound of one's own with a function of that name comes first.
#[device]
trait Made {
    fn from(value: u8) -> Self;
}

#[device]
impl Made for i64 {
    fn from(value: u8) -> Self {
        -(value as i64)
    }
}

#[device]
fn own<T: Made>() -> T {
    T::from(3)
}

#[derive(Clone, Copy, DeviceType)]
struct Metres(u32);

#[device]
impl From<u8> for Metres {
    fn from(value: u8) -> Self {
        Self(value as u32 + 1)
    }
}

#[device]
impl<'a> From<&'a [u32; 2]> for Metres {
    fn from([a, b]: &'a [u32; 2]) -> Self {
        Self(a ^ b)
    }
}

#[device]
impl From<Metres> for f64 {
    fn from(value: Metres) -> Self {
        value.0 as f64 / 2.0
    }
}

#[device]
impl TryFrom<u32> for Metres {
    type Error = u8;

    fn try_from(value: u32) -> Result<Self, u8> {
        if value < 9 { Ok(Self(value)) } else { Err(1) }
    }
}

#[device]
impl Sum for Metres {
    fn sum<I: Iterator<Item = Self>>(items: I) -> Self {
        Self(items.take(2).fold(0, |all, it| all ^ it.0))
    }
}

#[derive(DeviceType)]
struct Wide(u64);

#[device]
impl From<u32> for Wide {
    fn from(value: u32) -> Self {
        Self(!(value as u64))
    }
}

#[device]
fn length(of: impl Into<Metres>) -> u32 {
    of.into().0
}

#[device]
fn narrowed<T: TryFrom<u32>>(value: u32) -> Result<T, T::Error> {
    T::try_from(value)
}

#[device]
fn total<T: Sum>(items: impl Iterator<Item = T>) -> T {
    items.sum()
}

#[device]
fn product<T: for<'a> Product<&'a T>>(items: &[T]) -> T {
    items.iter().product()
}

#[derive(DeviceType)]
struct Pair<T>(T, T);

#[device]
fn spread<T: Copy + Ord + Into<f64> + TryInto<u8>>(pair: Pair<T>) -> (f64, Ordering, Option<u8>) {
    (pair.1.into() - pair.0.into(), pair.0.cmp(&pair.1), pair.0.try_into().ok())
}

#[device]
fn limits(range: impl RangeBounds<u32>) -> (u32, u32, bool) {
    let number = |bound: Bound<&u32>| match bound {
        Bound::Included(&limit) => limit,
        Bound::Excluded(&limit) => !limit,
        Bound::Unbounded => 7,
    };
    (number(range.start_bound()), number(range.end_bound()), range.contains(&3))
}

#[device]
fn first(items: impl AsRef<[u8]>, otherwise: impl Into<Option<u8>>) -> Option<u8> {
    items.as_ref().first().copied().or(otherwise.into())
}

#[device]
fn folded<T: Copy + Add<Output = T> + Product>(items: [T; 3]) -> [T; 2] {
    (items.into_iter().fold(items[0], T::add), T::product(items.into_iter())).into()
}

as_on_host! {
    fn standard_conversions_through_bounds(a, b: u8 = [0, 3, 200]) {
        =>
        (first([a, b], None), first(&[][..], b), first("x", Some(a))),
        (folded([a, b, 2]), narrowed::<Wide>(a as u32).ok().map(|it| it.0)),
        limits((Bound::Excluded(a as u32), Bound::Included(b as u32))),
    }

    fn standard_methods_through_bounds(a, b: u32 = [0, 3, u32::MAX]) {
        =>
        (spread(Pair(a, b)), spread(Pair(b as i8, 2))),
        (limits(a..b), limits(a..=b), limits(&a..&b)),
        (limits(a..), limits(..=b), limits(..)),
    }

    fn marked_impls_through_bounds(a, b: u32 = [0, 3, u32::MAX]) {
        let mut rest = [a, b, 5, 6].into_iter().map(Metres);
        =>
        (length(a as u8), length(&[a, b]), length(Metres(b))),
        (mean(Metres(a), b), constant::<Metres>().0),
        (narrowed::<u8>(a).ok(), narrowed::<u64>(b).ok(), narrowed::<Metres>(a).map(|it| it.0)),
        (total([a, b].into_iter()), total([0.5, a as f32].into_iter()), product(&[a as i8, 3])),
        (total(&mut rest).0, rest.count()),
        [a, b].into_iter().map(|x| if x > 3 { Err(x / 2) } else { Ok(x) }).sum::<Result<u32, u32>>(),
    }

    fn conversions_through_bounds(a, b: u32 = [0, 3, u32::MAX]) {
        =>
        (mean(a, b as i8), mean(a as f32, 0.5), mean(trilby::f16::from_f32(b as f32), 1u8)),
        (converted::<u32, u64>(a), converted::<bool, i16>(a < b), converted::<[u32; 2], [u32; 2]>([a, b])),
        (constant::<f32>(), constant::<char>(), own::<i64>()),
    }
}
