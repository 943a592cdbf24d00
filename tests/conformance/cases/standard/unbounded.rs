//! Generic code that builds values without a `DeviceType` bound.

use std::{marker::PhantomData, ops::Add};

use trilby::prelude::*;

use super::{all, as_on_host};

#[derive(Clone, Copy, DeviceType)]
struct Pair<T, Unit = ()>(T, T, PhantomData<Unit>);

#[device]
impl<T: Add<Output = T>, Unit> Add for Pair<T, Unit> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Pair(self.0 + other.1, self.1 + other.0, PhantomData)
    }
}

#[derive(DeviceType)]
enum Found<T> {
    Nothing,
    One { item: T },
    Two(Pair<T>),
}

#[device]
fn found<T: Copy>(items: &[T]) -> Found<T> {
    match *items {
        [] => Found::Nothing,
        [item] => Found::One { item },
        [first, .., last] => Found::Two(Pair(first, last, PhantomData)),
    }
}

#[device]
fn last<T: Copy>(items: &[T]) -> Result<T, Option<T>> {
    match found(items) {
        Found::Nothing => Err(None),
        Found::One { item } => Err(Some(item)),
        Found::Two(pair) => Ok(pair.1),
    }
}

/// No code that names its type builds one.
#[derive(DeviceType)]
struct Twice<T: Copy>(T, u8);

#[device]
impl<T: Copy> Iterator for Twice<T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        self.1 = self.1.checked_sub(1)?;
        Some(self.0)
    }
}

#[device]
fn twice<T: Copy>(item: T) -> impl Iterator<Item = T> {
    Twice(item, 2)
}

#[device]
trait Sample: Copy + Default {
    const MIDDLE: Self;
}

#[device]
impl Sample for u16 {
    const MIDDLE: Self = 700;
}

#[device]
impl Sample for [i8; 2] {
    const MIDDLE: Self = [-3, 4];
}

#[device]
fn either<S: Sample>(middle: bool) -> [S; 2] {
    [if middle { S::MIDDLE } else { S::default() }, S::MIDDLE]
}

#[device]
fn applied<F: Fn(usize) -> usize>(function: F, x: usize) -> usize {
    Some(function).map_or(0, |function| function(x))
}

as_on_host! {
    fn generic_code_needs_no_bound(a, b: usize = [0, 1, 3]) {
        let sum = Pair::<_, f32>(a, b, PhantomData) + Pair(5, 7, PhantomData);
        =>
        (sum.0, sum.1),
        (last(&[a, b, 9][..a]), last(&[(a as u8, [0.5, b as f32])][..b.min(1)])),
        (all(twice(a)), all(twice([b, a]))),
        (either::<u16>(a < b), either::<[i8; 2]>(a < b), applied(|x| x + b, a)),
    }
}

#[derive(Default, DeviceType)]
struct Tally<T> {
    best: Option<T>,
    total: T,
}

#[derive(DeviceType)]
struct Row<T, const N: usize>([T; N]);

#[device]
impl<T: Copy + Default, const N: usize> Default for Row<T, N> {
    fn default() -> Self {
        Self([Default::default(); N])
    }
}

#[device]
fn defaults<T: Copy + Default>(first: Option<T>, mut second: T) -> ([T; 2], Option<T>, [T; 3]) {
    let (mut row, mut tally) = (Row::default(), Tally::<T>::default());
    row.0[1] = std::mem::take(&mut second);
    let best = tally.best;
    (row.0, best, [first.unwrap_or_default(), *tally.best.get_or_insert_default(), tally.total])
}

#[device]
fn default_of<T: Default + DeviceType>() -> T {
    T::default()
}

as_on_host! {
    fn defaults_need_no_bound_of_trilbys(a, b: u8 = [0, 1, 200]) {
        =>
        defaults(a.checked_sub(b), b),
        default_of::<std::ops::Range<u8>>().end,
        defaults(None, (a, 0.5f32)),
    }
}
