use std::{cell::Cell, iter::empty, mem, ptr::null};

use trilby::{
    bytemuck::{self, try_cast},
    prelude::*,
};

#[device]
fn by_path(x: &mut u32) -> bool {
    mem::swap(x, &mut 1);
    std::ptr::eq(x, x)
}

#[device]
fn imported() -> usize {
    null::<u8>();
    empty::<u8>().count()
}

#[device]
fn of_bytemuck(words: &mut [u32]) {
    bytemuck::fill_zeroes(words);
    let _ = try_cast::<u32, f32>(1);
}

#[device]
fn chosen(up: bool, x: f32) -> f32 {
    let round: fn(f32) -> f32 = if up { f32::ceil } else { f32::floor };
    round(x)
}

#[kernel]
fn cell_as_argument(_cell: Cell<u32>) {}

#[kernel]
fn cell_in_buffer(_cells: &[Cell<u32>]) {}

fn main() {}
