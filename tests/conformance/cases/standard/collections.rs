//! A type of the user's that can be iterated, and functions that give iterators.

use std::{array, slice};

use trilby::prelude::*;

use super::{all, as_on_host};

#[derive(Clone, Copy, DeviceType)]
struct Stack<T> {
    items: [T; 4],
    len: usize,
}

#[device]
impl<T> IntoIterator for Stack<T> {
    type Item = T;
    type IntoIter = std::iter::Take<array::IntoIter<T, 4>>;

    fn into_iter(self) -> Self::IntoIter {
        self.items.into_iter().take(self.len)
    }
}

/// It goes the other way, so that no test can take one `impl` for another.
#[device]
impl<'a, T> IntoIterator for &'a Stack<T> {
    type Item = &'a T;
    type IntoIter = std::iter::Rev<slice::Iter<'a, T>>;

    fn into_iter(self) -> Self::IntoIter {
        self.items[..self.len].iter().rev()
    }
}

#[device]
impl<'a, T: 'a> IntoIterator for &'a mut Stack<T> {
    type Item = &'a mut T;
    type IntoIter = slice::IterMut<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.items[self.len..].iter_mut()
    }
}

#[device]
impl FromIterator<u32> for Stack<u32> {
    fn from_iter<I: IntoIterator<Item = u32>>(items: I) -> Self {
        let mut stack = Self { items: [0; 4], len: 0 };
        for item in items.into_iter().take(4) {
            (stack.items[stack.len], stack.len) = (item, stack.len + 1);
        }
        stack
    }
}

#[device]
impl Stack<u32> {
    fn evens(end: usize) -> impl Iterator<Item = usize> {
        (0..end).map(|n| 2 * n)
    }

    fn doubled(&self) -> impl Iterator<Item = usize> {
        Self::evens(self.len)
    }
}

as_on_host! {
    fn each_way_to_hold_a_collection_has_its_own_iterator(a, b: usize = [0, 1, 3, 4]) {
        let mut stack = Stack { items: [1, 2, 3, b as u32], len: a };
        =>
        (all(stack), all(&stack), all(&mut stack)),
        { let mut n = 0; for x in &stack { n = 10 * n + x } for x in stack { n = 10 * n + x } n },
        { for x in &mut stack { *x += 5 } stack.items },
        (all((&stack).into_iter().skip(b)), all((0..b).zip(&stack)), all((0..b).zip(&mut stack))),
        (all([stack, stack].iter().flatten()), all([7].into_iter().chain(stack))),
        (all((0..a as u32).collect::<Stack<_>>()), all(Stack::from_iter([b as u32; 5]))),
        (all(Stack::evens(b)), all(Stack::doubled(&stack))),
    }
}
