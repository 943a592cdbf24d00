//! Which `Index` or `IndexMut` an index calls. Each `impl` here gives another element.

use std::ops::{Index, IndexMut};

use trilby::prelude::*;

use crate::harness::like_rustc;

#[derive(DeviceType)]
struct Row([u32; 4]);

macro_rules! index {
    ($($ty:ty => $position:literal;)*) => {$(
        #[device]
        impl Index<usize> for $ty {
            type Output = u32;
            fn index(&self, _: usize) -> &u32 {
                &self.0[$position]
            }
        }
    )*};
}
index! { Row => 0; &Row => 1; &mut Row => 2; }

#[device]
impl IndexMut<usize> for &mut Row {
    fn index_mut(&mut self, _: usize) -> &mut u32 {
        &mut self.0[3]
    }
}

#[device]
fn first<T: Index<usize, Output = u32>>(row: &T) -> u32 {
    row[0]
}

/// Reads its first field, and writes its second.
#[derive(DeviceType)]
struct Fork<T>(T, T);

#[device]
impl<T> Index<usize> for Fork<T> {
    type Output = T;
    fn index(&self, _: usize) -> &T {
        &self.0
    }
}

#[device]
impl<T> IndexMut<usize> for Fork<T> {
    fn index_mut(&mut self, _: usize) -> &mut T {
        &mut self.1
    }
}

#[device]
fn bump(x: &mut u32) {
    *x += 10;
}

#[device]
fn read(x: &u32) -> u32 {
    *x
}

#[device]
fn written<'a>(fork: &'a mut Fork<(&mut u32,)>) -> &'a mut u32 {
    fork[0].0
}

like_rustc! {
    fn a_reference_with_an_index_of_its_own_is_not_followed(x: [u32] = [1], out: [u32; 6]) {
        let mut row = Row([x[0], 20, 30, 40]);
        let mut unique = &mut row;
        unique[0] += 5;
        out[0] = unique[0];
        let shared = &row;
        (out[1], out[2], out[3], out[4], out[5]) = (row[0], shared[0], (&shared)[0], first(shared), row.0[3]);
    }

    fn a_unique_reborrow_takes_index_mut(x: [u32] = [1, 2], out: [u32; 4]) {
        let (mut a, mut b) = (x[0], x[1]);
        let mut fork = Fork(&mut a, &mut b);
        bump(fork[0]);
        let again: &mut u32 = fork[0];
        *again += 100;
        (out[0], out[1]) = (read(fork[0]), *fork[0]);
        *written(&mut Fork((&mut a,), (&mut b,))) += 1000;
        **Fork(&mut &mut a, &mut &mut b)[0] += 10000;
        (out[2], out[3]) = (a, b);
    }
}
