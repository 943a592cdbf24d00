//! A marked `Deref` and `DerefMut`, wherever rustc calls them.

use std::ops::{Deref, DerefMut, Index};

use trilby::prelude::*;

use super::{all, as_on_host};

/// It counts how often it is borrowed uniquely.
#[derive(Clone, Copy, DeviceType)]
struct Tracked<T> {
    value: T,
    changes: u32,
}

#[device]
impl<T> Deref for Tracked<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

#[device]
impl<T> DerefMut for Tracked<T> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.changes += 1;
        &mut self.value
    }
}

#[device]
fn tracked<T: DeviceType>(value: T) -> Tracked<T> {
    Tracked { value, changes: 0 }
}

#[derive(Clone, Copy, DeviceType)]
struct Point {
    x: u32,
    changes: u32,
}

#[device]
impl Point {
    fn total(self) -> u32 {
        self.x + self.changes
    }

    fn double(&mut self) {
        self.x *= 2;
    }
}

/// The used part of an array, with a method and an index of its own that hide the slice's.
#[derive(DeviceType)]
struct Stack([u32; 4], usize);

#[device]
impl Deref for Stack {
    type Target = [u32];

    fn deref(&self) -> &[u32] {
        &self.0[..self.1]
    }
}

#[device]
impl Stack {
    fn first(&self) -> u32 {
        99
    }
}

#[device]
impl Index<usize> for Stack {
    type Output = u32;

    fn index(&self, depth: usize) -> &u32 {
        &self.0[self.1 - 1 - depth]
    }
}

#[device]
fn sum(values: &[u32]) -> u32 {
    values.iter().sum()
}

#[device]
fn clear(values: &mut [u32; 3]) {
    values[0] = 0;
}

#[device]
fn through_bound(point: impl Deref<Target = Point>) -> u32 {
    point.x + point.total() + (*point).changes
}

as_on_host! {
    fn a_star_and_a_field(a, b: u32 = [0, 3, 8]) {
        let (mut n, mut p) = (tracked(a), tracked(Point { x: a, changes: 50 }));
        =>
        { *n += b; (*n, n.changes) },
        { p.x += b; (p.x, p.changes, (*p).changes) },
        { let Point { x, .. } = &mut *p; *x += 1; (p.x, p.changes) },
        { let mut outer = tracked(p); outer.x = b; (outer.x, outer.changes, outer.value.changes) },
        { let mut bump = || { p.x += 1; p.total() }; (bump(), bump(), p.changes) },
        through_bound(&*p),
    }

    fn methods_indices_and_coercions(a, b: u32 = [0, 3, 8]) {
        let (mut p, mut row) = (tracked(Point { x: a, changes: b }), tracked([a, 7, b]));
        let stack = Stack([a, b, 5, 6], 3);
        =>
        { p.double(); (p.total(), (&p).total(), p.changes) },
        (tracked(a).pow(2), tracked(b as f32).sqrt(), tracked(a.checked_sub(b)).unwrap_or(1)),
        (row[1], row.len(), row.map(|it| it + 1)),
        { row[0] += 1; row.swap(1, 2); row[1..].reverse(); (all(row.iter()), row.changes) },
        { clear(&mut row); (sum(&row[..]), sum(&stack), row.changes) },
        (stack.first(), stack.last().copied(), stack.len()),
        (stack[0], (*stack)[0]),
        { let slice: &[u32] = &stack; slice },
    }
}
