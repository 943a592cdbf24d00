//! The variant that a dispatch runs has no needless checks, and faults exactly when the kernel does.

use trilby::{Call, FaultKind, Result, prelude::*};

use crate::harness::{compiled, everywhere, fault, like_rustc, on, output};

mod optimiser;

crate::harness::internal!("variants.rs");

#[kernel]
fn product(kc: &KernelContext, n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    let id = kc.global_id();
    let mut sum = 0.0;
    for k in 0..n {
        sum = a[id.y * n + k].mul_add(b[k * n + id.x], sum);
    }
    c[id.y * n + id.x] = sum;
}

#[kernel]
fn blur(kc: &KernelContext, from: &[f32], to: &mut [f32]) {
    let (id, size) = (kc.global_id(), kc.global_size());
    let i = id.y * size.x + id.x;
    if id.x > 0 && id.y != 0 && id.x + 1 < size.x && id.y < size.y - 1 {
        to[i] = from[i - 1] + from[i + 1] + from[i - size.x] + from[i + size.x];
    }
}

#[kernel]
fn strided(kc: &KernelContext, from: &[f32], to: &mut [f32]) {
    let (tile, own) = (kc.shared::<[f32; 64]>(), kc.local_id().x);
    let (mut i, mut half) = (kc.global_id().x, 32);
    tile[own] = 0.0;
    while i < from.len() {
        tile[own] += from[i];
        i += kc.global_size().x;
    }
    for i in (kc.global_id().x..from.len()).step_by(kc.global_size().x).rev() {
        tile[own] += from[i];
    }
    while half > 0 {
        kc.barrier();
        if own < half {
            tile[own] += tile[own + half];
        }
        half /= 2;
    }
    if own == 0 {
        to[kc.group_id().x] = tile[0];
    }
}

#[kernel]
fn rows(kc: &KernelContext, n: usize, from: &[f32], to: &mut [f32]) {
    let i = kc.global_id().x;
    let (row, counts) = (&from[i / n * n..(i / n + 1) * n], [1.0; 256]);
    for (k, x) in row.iter().enumerate().skip(i % n) {
        to[i] += x * row[k - i % n] * counts[*x as u8 as usize] + row[(k + 1).min(n - 1)];
    }
}

#[kernel]
fn saxpy(kc: &KernelContext, a: f32, x: &[f32], y: &mut [f32]) {
    let i = kc.global_id().x;
    y[i] += a * x[i];
}

#[test]
fn the_checks_that_sizes_decide_are_gone() -> Result<()> {
    let a = Accelerator::new(Backend::Cpu)?;
    let (from, mut to) = (a.zeros(40 * 40)?, a.zeros(40 * 40)?);
    let left = |range, call: Call<'_>| {
        Result::Ok(
            a.inspect(range, call)?
                .report()?
                .bounds_checks
                .iter()
                .map(|line| line.checks)
                .sum::<usize>(),
        )
    };
    let square = NDRange::new([40, 40]);
    assert_eq!(left(square, product::with(40, &from, &from, &mut to))?, 0);
    assert_eq!(left(square, product::with(40, &from, from.slice(1..), &mut to))?, 1);
    assert_eq!(left(square, blur::with(&from, &mut to))?, 0);
    assert_eq!(left(NDRange::groups(3, 64), strided::with(&from, &mut to))?, 0);
    assert_eq!(left(NDRange::new(1600), rows::with(40, &from, &mut to))?, 0);
    Ok(())
}

#[test]
fn each_dispatch_gets_a_variant_that_suits_it() {
    everywhere(|a| {
        let before = a.stats().compiles;
        for n in (1..24).chain([4, 16]) {
            let (whole, range) = (a.buffer(&vec![1.0; n * n + 1])?, NDRange::new([n, n]));
            let (fitting, short) = (whole.slice(n % 2..n * n + n % 2), whole.slice(..n * n - 1));
            if n < 6 || !a.name().contains("interpret") {
                let run = |c: &mut Buffer<f32>| {
                    a.dispatch_kernel(range, product::with(n, fitting, fitting, c))
                };
                assert_eq!(output(a, n * n, run)?, vec![n as f32; n * n]);
            }
            if n < 6 {
                for (left, right) in [(short, fitting), (fitting, short)] {
                    let dispatched = a.dispatch_kernel(
                        range,
                        product::with(n, left, right, &mut a.zeros(n * n)?),
                    );
                    assert_eq!(fault(a, dispatched).kind(), FaultKind::OutOfBounds);
                }
            }
        }
        assert!(a.stats().compiles - before <= 18);
        Ok(())
    });
}

#[test]
fn threads_that_run_several_work_items_miss_none() {
    #[kernel]
    fn widen(kc: &KernelContext, stride: usize, from: &[u8], to: &mut [u16]) {
        let id = kc.global_id();
        to[id.y * stride + id.x] += from[id.x] as u16 + id.y as u16;
    }
    on(compiled(), |a| {
        let values: Vec<f32> = (0..(1 << 19) + 9).map(|i| i as f32).collect();
        for (start, len) in
            [(0, 1 << 19), (0, (1 << 19) + 3), (4, (1 << 19) + 1), (1, (1 << 19) + 2)]
        {
            let (x, mut y, part) = (a.buffer(&values)?, a.buffer(&values)?, start..start + len);
            a.dispatch_kernel(
                NDRange::new(len),
                saxpy::with(2.0, x.slice(part.clone()), y.slice_mut(part.clone())),
            )?;
            let expected =
                (0..).zip(&values).map(|(i, x)| if part.contains(&i) { 3.0 * x } else { *x });
            assert!(expected.eq(y.to_vec()?), "{part:?}");
        }
        let (side, range) = (768, NDRange::new([768, 768]));
        let grid: Vec<f32> = (0..side * side).map(|i| (i * 7 % 31) as f32).collect();
        let (from, at) = (a.buffer(&grid)?, |x: usize, y: usize| grid[y * side + x]);
        let blurred = output(a, side * side, |to| a.dispatch_kernel(range, blur::with(&from, to)))?;
        let squared = output(a, side * side, |to| {
            a.dispatch_kernel(range, product::with(side, &from, &from, to))
        })?;
        for (x, y) in (0..side * side).map(|i| (i % side, i / side)) {
            let inside = [x, y].iter().all(|at| (1..side - 1).contains(at));
            let sum = if inside {
                at(x - 1, y) + at(x + 1, y) + at(x, y - 1) + at(x, y + 1)
            } else {
                0.0
            };
            assert_eq!(blurred[y * side + x], sum, "at {x}, {y}");
            assert!(
                y % 97 != 0
                    || squared[y * side + x] == (0..side).map(|k| at(k, y) * at(x, k)).sum::<f32>(),
                "at {x}, {y}"
            );
        }
        for (width, stride) in [(1003, 1008), (1000, 1001)] {
            let from = a.buffer(&(0..width).map(|x| x as u8).collect::<Vec<_>>())?;
            let to = output(a, 600 * stride, |to| {
                a.dispatch_kernel(NDRange::new([width, 600]), widen::with(stride, &from, to))
            })?;
            let at = |i: usize| {
                if i % stride < width { (i % stride % 256 + i / stride) as u16 } else { 0 }
            };
            assert!((0..600 * stride).map(at).eq(to), "{width} of {stride}");
        }
        Ok(())
    });
}

#[device]
fn outer_products(rounds: &[[f32; 8]]) -> f32 {
    let mut sums = [[0.0; 8]; 8];
    for round in rounds {
        for (i, row) in sums.iter_mut().enumerate() {
            for j in 0..=i {
                row[j] += round[i] * round[j];
            }
        }
    }
    sums.iter().map(|row| row[1..].iter().sum::<f32>()).sum()
}

/// Each of the loops over the array is entered from two places.
#[device]
fn after_branches(input: &[u32], out: &mut [u32]) {
    let mut private = [1; 20];
    if input[0] > 5 {
        out[0] = 9;
    }
    for (i, element) in private.iter_mut().enumerate() {
        *element += input[1] << i;
    }
    for i in 0..input[1] {
        private[0] += i;
    }
    for element in private {
        out[1] = out[1].wrapping_mul(3).wrapping_add(element);
    }
}

like_rustc! {
    fn unrolling_changes_no_result(input: [u32] = [7, 3], out: [u32; 5]) {
        #[unroll]
        for i in 0..5 {
            if i == input[1] { continue; }
            out[0] = out[0] * 3 + i;
        }
        #[unroll(4)]
        for i in 0..input[0] { out[1] = out[1] * 3 + i; }
        #[unroll(4)]
        for i in 0..10 { out[2] = out[2] * 3 + i; }
        let mut step = 64;
        #[unroll]
        while step > 0 {
            if step < input[1] { break; }
            step /= 2;
        }
        out[3] = step;
        out[4] = outer_products(&[[input[0] as f32; 8], [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]]) as u32;
    }

    fn a_loop_is_unrolled_for_every_way_into_it(input: [u32] = [7, 3], out: [u32; 3]) {
        after_branches(input, out);
        let mut i = 0;
        if input[0] > 5 { out[2] = 1; i = 1; }
        #[unroll(2)]
        while i < 8 { out[2] = out[2] * 3 + i; i += 1; }
    }
}

/// Both factors and the result are below 2³¹, and still the product has wrapped.
#[test]
fn a_product_that_wraps_to_a_small_index_is_not_taken_for_small() {
    #[kernel]
    fn hashed<T: Int>(kc: &KernelContext, seed: T, factor: T, out: &mut [u32]) {
        let key = seed + kc.global_id().x.cast();
        out[key.wrapping_mul(factor).cast::<usize>() % out.len()] = 1;
    }
    everywhere(|a| {
        let range = NDRange::new(2);
        let unsigned =
            |out: &mut Buffer<u32>| a.dispatch_kernel(range, hashed::with(0x4000_0001u32, 4, out));
        assert_eq!(output(a, 5, unsigned)?, [0, 0, 0, 1, 1]);
        let signed =
            |out: &mut Buffer<u32>| a.dispatch_kernel(range, hashed::with(0x4000_0001i32, 4, out));
        assert_eq!(output(a, 5, signed)?, [0, 0, 0, 1, 1]);
        Ok(())
    });
}
