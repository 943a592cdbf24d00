//! What the optimiser rewrites gives the results and the faults of the kernel as it was written.

use trilby::{FaultKind, prelude::*};

use crate::harness::{compiled, everywhere, fastrand::Rng, fault, like_rustc, on, output};

#[device]
fn row_sum(row: usize, starts: &[u32], columns: &[u32], x: &[u32]) -> u32 {
    let mut sum = 0u32;
    for entry in starts[row] as usize..starts[row + 1] as usize {
        sum = sum.wrapping_mul(3).wrapping_add(x[columns[entry] as usize]);
    }
    sum
}

#[kernel]
fn row_sums(kc: &KernelContext, starts: &[u32], columns: &[u32], x: &[u32], out: &mut [u32]) {
    out[kc.global_id().x] = row_sum(kc.global_id().x, starts, columns, x);
}

#[test]
fn rounds_that_run_together_keep_their_order_and_their_first_fault() {
    let random = &mut Rng::with_seed(3);
    let starts = Vec::from_iter((0..=20).map(|row| row * (row + 1) / 2 - row));
    let columns = Vec::from_iter((0..starts[20]).map(|_| random.u32(..50)));
    let x = Vec::from_iter((0..50).map(|_| random.u32(..)));
    everywhere(|a| {
        let (bounds, values) = (a.buffer(&starts)?, a.buffer(&x)?);
        let run = |columns: &[u32], out: &mut Buffer<u32>| {
            let columns = a.buffer(columns)?;
            a.dispatch_kernel(NDRange::new(20), row_sums::with(&bounds, &columns, &values, out))
        };
        let expected = (0..20).map(|row| row_sum(row, &starts, &columns, &x));
        assert!(expected.eq(output(a, 20, |out| run(&columns, out))?));
        for first in starts[19] as usize..starts[19] as usize + 9 {
            let mut wrong = columns.clone();
            wrong[first..first + 2].copy_from_slice(&[77, u32::MAX]);
            let message = fault(a, run(&wrong, &mut a.zeros(20)?)).message().to_owned();
            assert!(message.ends_with("is 50 but the index is 77"), "{message}");
            let message = fault(a, run(&columns[..first], &mut a.zeros(20)?)).message().to_owned();
            assert!(
                message.ends_with(&format!("is {first} but the index is {first}")),
                "{message}"
            );
        }
        Ok(())
    });
}

#[derive(Clone, Copy, DeviceType)]
struct Ring {
    len: u32,
    shift: i32,
    taps: u32,
}

#[device]
fn around(i: usize, ring: Ring, from: &[u32]) -> u32 {
    let at = |tap: u32| (i as i32 + ring.shift + tap as i32).rem_euclid(ring.len as i32) as usize;
    (0..ring.taps).map(|tap| from[at(tap)] * (tap + 1)).sum::<u32>() + i as u32 / ring.len
}

#[kernel]
fn rotate(kc: &KernelContext, ring: Ring, from: &[u32], to: &mut [u32]) {
    to[kc.global_id().x] = around(kc.global_id().x, ring, from);
}

#[test]
fn the_fields_of_a_struct_hold_only_for_their_own_dispatch() {
    const ITEMS: usize = 1 << 14;
    let values = Vec::from_iter((0..ITEMS as u32).map(|i| i * i % 1009));
    on(compiled(), |a| {
        let from = a.buffer(&values)?;
        let run = |ring, to: &mut Buffer<u32>| {
            a.dispatch_kernel(NDRange::new(ITEMS), rotate::with(ring, &from, to))
        };
        let whole = ITEMS as u32;
        let rings = [(7, 0, 3), (7, 0, 3), (9, 0, 3), (7, -20, 2), (whole, -1, 3), (whole, 1, 0)];
        for (len, shift, taps) in rings.into_iter().chain([(whole, i32::MIN, 1), (7, 0, 3)]) {
            let ring = Ring { len, shift, taps };
            let expected = (0..ITEMS).map(|i| around(i, ring, &values));
            assert!(expected.eq(output(a, ITEMS, |to| run(ring, to))?), "{len}, {shift}, {taps}");
        }
        for (len, kind) in [(whole + 1, FaultKind::OutOfBounds), (0, FaultKind::Division)] {
            let dispatched = run(Ring { len, shift: -1, taps: 3 }, &mut a.zeros(ITEMS)?);
            assert_eq!(fault(a, dispatched).kind(), kind);
        }
        Ok(())
    });
}

#[test]
fn a_divisor_that_keeps_changing_is_not_compiled_for_each_value() {
    #[kernel]
    fn residues(kc: &KernelContext, by: u32, data: &mut [u32]) {
        data[kc.global_id().x] = (data[kc.global_id().x] + 1000) % by;
    }
    on(compiled(), |a| {
        let (before, mut data) = (a.stats().compiles, a.zeros(1 << 14)?);
        for by in 50..90 {
            a.dispatch_kernel(NDRange::new(1 << 14), residues::with(by, &mut data))?;
        }
        assert_eq!(data.to_vec()?, [(50..90).fold(0, |x, by| (x + 1000) % by); 1 << 14]);
        assert!(a.stats().compiles - before <= 4);
        Ok(())
    });
}

#[test]
fn an_argument_that_reaches_a_divisor_or_a_bound_by_any_way_may_change() {
    #[device]
    fn mixed(i: usize, wide: u64, cells: u32, ring: Ring, len: usize) -> [u32; 4] {
        let rounds = (ring.taps as f32 * 0.5) as u8 & 7;
        [
            (i as u128 % wide as u128) as u32,
            i as u32 % (cells as f32).sqrt() as u32,
            (0..rounds).fold(i as u32, |sum, k| sum * 3 + k as u32),
            (i as u128 / len as u128) as u32,
        ]
    }
    #[kernel]
    fn all(
        kc: &KernelContext,
        wide: u64,
        cells: u32,
        ring: Ring,
        sized: &[u8],
        out: &mut [[u32; 4]],
    ) {
        out[kc.global_id().x] = mixed(kc.global_id().x, wide, cells, ring, sized.len());
    }
    for changed in [(7, 36, 4, 3), (6, 49, 4, 3), (6, 36, 6, 3), (6, 36, 4, 5)] {
        on(compiled(), |a| {
            for (wide, cells, taps, len) in [(6, 36, 4, 3), changed] {
                let (ring, sized) = (Ring { len: 0, shift: 0, taps }, a.zeros(len)?);
                let found = output(a, 1 << 14, |out| {
                    a.dispatch_kernel(
                        NDRange::new(1 << 14),
                        all::with(wide, cells, ring, &sized, out),
                    )
                })?;
                let expected = (0..1 << 14).map(|i| mixed(i, wide, cells, ring, len));
                assert!(expected.eq(found), "after {changed:?}");
            }
            Ok(())
        });
    }
}

const STEPS: [i32; 5] = [0, 1, -1, 2, -2];

like_rustc! {
    fn a_stack_keeps_the_first_values_that_are_read(input: [u32] = [3, 1, 4, 1, 5, 9, 2, 6], out: [u32; 3]) {
        let (mut stack, mut depth) = ([7u32; 16], 1);
        while depth > 0 {
            depth -= 1;
            let node = stack[depth];
            out[0] = out[0].wrapping_mul(31).wrapping_add(node);
            if node > 2 {
                stack[depth] = node - input[1];
                stack[depth + 1] = node / input[0];
                depth += 2;
            }
        }
        let (mut sparse, mut top) = ([5u32; 24], 0);
        for &x in input {
            if x % 2 == 1 { sparse[top] = x; }
            top += 1;
        }
        while top > 0 {
            top -= 1;
            out[1] = out[1].wrapping_mul(11).wrapping_add(sparse[top]);
        }
        let (mut peeked, mut top) = ([8u32; 24], 0);
        for &x in input {
            peeked[top] = x;
            top += 1;
            out[2] = out[2] * 3 + peeked[top];
        }
    }

    fn accesses_that_may_meet_stay_in_order(input: [usize] = [1, 1, 2, 0], out: [usize; 6]) {
        let (i, j) = (input[0], input[1]);
        out[i] = 5;
        out[j] += 2;
        out[3] = out[i];
        for round in 0..input[2] + 3 {
            out[i] += out[round % 3] + 1;
            out[4] += out[j];
        }
        for _ in 0..input[3] {
            out[input[2] * 100] = 6 / input[3];
        }
        let mut axes = [1, 2, 3];
        axes[i] = axes[input[2]] + 4;
        out[5] = axes[j] * 10 + axes[input[3]];
    }

    fn indices_pass_through_tables_and_wrap(input: [i32] = [0, 4, 5], out: [i32; 5]) {
        for (k, step) in STEPS.into_iter().enumerate() {
            out[(input[0] + step).rem_euclid(input[2]) as usize] += k as i32;
            out[(input[1] + STEPS[k] + 5) as usize % 5] *= 3;
            out[k.saturating_sub(input[1] as usize)] += (input[0] + step) % input[2];
        }
    }

    fn extremes_that_are_only_compared_skip_nan(input: [f32] = [f32::NAN, -0.0, 0.0, 1.0, -1.0], out: [u32; 25]) {
        for i in 0..25 {
            let (x, y) = (input[i / 5], input[i % 5]);
            let tests = [x.min(y) < 0.5, x.max(y) >= 0.0, x.min(0.5).max(y) <= y.max(-2.0), x.max(y).is_nan()];
            out[i] = tests.into_iter().fold(0, |bits, it| bits * 2 + it as u32);
        }
    }
}

// On Windows rustc's `powi` calls `powf`.
#[cfg(not(windows))]
like_rustc! {
    fn powi_takes_the_products_of_rustc(input: [f32] = [1.1, -0.37, 3.3e5, 9.0], out: [u64; 16]) {
        for (i, &x) in input.iter().enumerate() {
            let n = input[3] as i32;
            out[4 * i] = x.powi(3).to_bits() as u64;
            out[4 * i + 1] = x.powi(-n).to_bits() as u64;
            out[4 * i + 2] = (x as f64).powi(7).to_bits();
            out[4 * i + 3] = (x as f64).powi(n + 4).to_bits();
        }
    }
}
