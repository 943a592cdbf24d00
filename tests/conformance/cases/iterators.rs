//! Iterators give what the standard library's do, and compile to the plain loop.

use std::{array, cmp::max};

use trilby::prelude::*;

use crate::harness::{everywhere, like_rustc, output};

crate::harness::internal!("iterators.rs");

/// Depends on the items and on their order.
#[device]
fn digest(items: impl Iterator<Item = u64>) -> u64 {
    items.fold(1, |hash, item| hash * 31 + item + 1)
}

#[device]
fn chains(data: &[u64], m: usize, n: usize) -> [u64; 21] {
    let (data, mut calls) = (&data[..m], 0);
    let items = || data.iter().copied();
    let mut partly = items();
    let found = partly.any(|x| x % 3 == 0);
    [
        digest(items().rev().skip(n)),
        digest(items().skip(n).rev()),
        digest(items().step_by(n + 1)),
        digest(items().skip(1).step_by(n + 1).rev()),
        digest(items().take(n).rev()),
        digest(items().enumerate().skip(n).rev().map(|(i, x)| i as u64 * x)),
        digest(items().zip(3..3 + n as u32).rev().map(|(a, b)| a * b as u64)),
        digest(items().filter(|x| x % 2 == 1).skip(1).take(n)),
        digest(items().filter(|&x| x > 4).rev().zip(10..).map(|(a, b)| a ^ b)),
        digest(data.chunks(n + 1).rev().map(|chunk| chunk.iter().sum())),
        digest(data.chunks_exact(n + 1).map(|chunk| chunk[n])),
        digest((250 + n as u8..=255).rev().step_by(m + 1).map(|x| x as u64)),
        digest((-128..=m as i8).step_by(50 + n).map(|x| x as u64)),
        digest(
            items()
                .map(|x| {
                    calls += x;
                    x
                })
                .skip(n)
                .step_by(2),
        ) + calls,
        digest((3..=m as u8 * 30).step_by(n * 7 + 1).rev().step_by(2).map(|x| x as u64)),
        digest(items().enumerate().rev().step_by(n + 1).skip(1).map(|(i, x)| i as u64 * x)),
        digest(
            (u64::MAX - m as u64..u64::MAX)
                .step_by(usize::MAX - n)
                .zip([1, 2].into_iter().step_by(n + 1))
                .map(|(a, b)| a / b),
        ),
        digest(partly) + found as u64,
        items().max().unwrap_or(0)
            + items().min().unwrap_or(0) * 100
            + items().all(|x| x > 1) as u64,
        items().position(|x| x > n as u64).unwrap_or(99) as u64
            + items().filter(|x| *x > 2).count() as u64,
        items().take(n).product::<u64>() + items().find(|x| x % 4 == 0).unwrap_or(7),
    ]
}

#[test]
fn chains_of_adaptors_agree_with_the_standard_library() {
    #[kernel]
    fn all(kc: &KernelContext, data: &[u64], out: &mut [[u64; 21]]) {
        let id = kc.global_id();
        out[id.y * 9 + id.x] = chains(data, id.x, id.y);
    }
    let data = [5, 2, 9, 4, 7, 1, 6, 3];
    everywhere(|a| {
        let input = a.buffer(&data)?;
        for (k, row) in
            output(a, 54, |out| a.dispatch_kernel(NDRange::new([9, 6]), all::with(&input, out)))?
                .into_iter()
                .enumerate()
        {
            assert_eq!(row, chains(&data, k % 9, k / 9), "for {} items and n = {}", k % 9, k / 9);
        }
        Ok(())
    });
}

like_rustc! {
    fn zip_takes_one_more_from_a_borrowed_iterator(input: [u32] = [1, 2, 3, 4], out: [u32; 2]) {
        let mut items = input.iter();
        for (x, factor) in items.by_ref().zip([10, 100]) { out[0] += x * factor; }
        out[1] = items.sum();
    }

    fn slices_and_arrays_change_in_place(input: [i32] = [3, 1, 4], out: [i32; 8]) {
        let squares: [i32; 8] = array::from_fn(|i| max(i as i32 * input[0], 2).pow(2));
        for (to, from) in out.iter_mut().zip(squares) { *to = from; }
        let (low, high) = out.split_at_mut(3);
        low.reverse();
        high.swap(0, 4);
        for pair in high.chunks_exact_mut(2) { pair[0] -= pair[1]; }
        let mut items = input.iter();
        while let Some(&x) = items.next_back() { low[0] = low[0] * 10 + x; }
        low[1] += input.contains(&4) as i32;
    }
}
