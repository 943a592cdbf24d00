//! Branches, loops, variables, helpers, arrays and slices.

use trilby::prelude::*;

use crate::harness::{everywhere, like_rustc, output};

#[device]
fn bump(mut k: i32) -> i32 {
    k += 1;
    k
}

#[device]
fn first_above<T: PartialOrd + Copy>(values: &[T], limit: T) -> usize {
    for i in 0..values.len() {
        if values[i] > limit {
            return i;
        }
    }
    usize::MAX
}

#[device]
fn dot<T: Float, const N: usize>(a: &[T; N], b: [T; N]) -> T {
    let mut sum = T::ZERO;
    for i in 0..N {
        sum = a[i].mul_add(b[i], sum);
    }
    sum.abs().sqrt()
}

#[device]
fn next(counter: &mut usize) -> usize {
    *counter += 1;
    *counter - 1
}

#[device]
fn generic_update<T: Number>(values: &mut [T], counter: &mut usize) {
    values[next(counter)] += next(counter).cast();
}

#[device]
fn longer<'a>(a: &'a [i32], b: &'a [i32]) -> &'a [i32] {
    if a.len() > b.len() { a } else { b }
}

mod elsewhere {
    pub const PRIMES: [u32; 5] = [2, 3, 5, 7, 11];

    #[trilby::device]
    pub fn triple<T: std::ops::Add<Output = T> + Copy>(x: T) -> T {
        x + x + x
    }
}
use elsewhere::triple as thrice;

like_rustc! {
    fn a_flag_picks_the_value(flags: [u8] = [1, 0], out: [i32; 4]) {
        for i in 0..2 {
            out[i] = if flags[i] == 1 { 7 } else { 9 };
            out[2 + i] = match flags[i] { 1 => 7, _ => 9 };
        }
    }

    fn a_helper_changes_only_its_own_copy(input: [i32] = [5], out: [i32; 3]) {
        let x = input[0];
        out[0] = bump(x);
        out[1] = x;
        out[2] = bump(5);
    }

    fn guards_and_assignments_follow_their_operands(input: [i32] = [0, 12, 20], out: [i32; 7]) {
        let (i, mut d) = (input[0] as usize, input[0]);
        out[4] = (i == 0 || input[i - 1] != input[1]) as i32;
        out[5] = if d != 0 { input[1] / d } else { -1 };
        if input[1] > 3 { d = 9; }
        out[6] = d;
        for k in 0..input[2] {
            if k > 3 { break; }
            out[k as usize] = 1;
        }
    }

    fn loops_run_the_right_rounds(input: [u32] = [64, 250], out: [u32; 26]) {
        let (mut s, mut t) = (64 / 2, input[0] / 2);
        while s > 0 {
            s /= 2;
            out[20] += 1;
        }
        loop {
            if t == 0 { break; }
            t /= 2;
            out[21] += 1;
        }
        for i in 0..20 {
            if i > 3 { break; }
            out[i] = 1;
        }
        for i in input[1] as u8..=255 { out[22] += i as u32; }
        for _ in input[0]..3 { out[23] += 1; }
        for i in -3i8..2 { out[24] = out[24] * 7 + (i + 3) as u32; }
        for mut i in 0..3 { i += 10; out[25] += i; }
    }

    fn labels_and_values_leave_nested_loops(input: [u32] = [7], out: [u32; 3]) {
        'rows: for row in 0..10 {
            for column in 0..10 {
                if column > row { continue 'rows; }
                if row == input[0] { break 'rows; }
                if column % 2 == 0 { continue; }
                out[0] += row * column;
            }
        }
        let mut n = 0;
        out[1] = loop { n += 3; if n > input[0] { break n * 2; } };
        out[2] = 'found: { if input[0] == 7 { break 'found 1; } 2 };
        if input[0] == 7 { return; }
        out[0] = 0;
    }

    fn bindings_shadow_and_start_late(input: [i32] = [3], out: [i32; 3]) {
        let x = input[0];
        let x = x * 2;
        { let x = 100; out[0] = x; }
        let (late, mut later);
        if x > 5 { late = 1; } else { late = 2; }
        later = late;
        later += x;
        out[1] = later;
        out[2] = later + { later = 50; later };
    }

    fn operands_are_evaluated_in_rusts_order(input: [usize] = [0], out: [usize; 8]) {
        let mut counter = input[0];
        out[next(&mut counter)] = next(&mut counter) + 10;
        out[next(&mut counter)] += next(&mut counter) + 20;
        generic_update(out, &mut counter);
    }

    fn generic_helpers_take_their_callers_types(input: [f32] = [1.5, -2.0, 8.0], out: [f64; 6]) {
        out[0] = first_above(input, 2.0) as f64;
        out[1] = first_above(&elsewhere::PRIMES, 6) as f64;
        out[2] = dot(&[input[0], input[1]], [3.0, 0.1]) as f64;
        out[3] = dot::<f64, 1>(&[0.1], [input[2] as f64]);
        out[4] = thrice(input[0]) as f64 + thrice(100u8) as f64;
        out[5] = elsewhere::PRIMES[input[2] as usize / 2] as f64 + std::f64::consts::PI;
    }

    fn arrays_are_values(input: [usize] = [2, 150], out: [usize; 6]) {
        const SIDE: usize = 3;
        let mut grid = [[0; SIDE]; SIDE];
        grid[input[0]][1] = 5;
        let copy = grid;
        grid[2][1] += 1;
        grid[0] = grid[2];
        let mut long = [7; 200];
        long[input[1]] = 1;
        let other = long;
        long[input[1]] = 2;
        out[0] = copy[2][1];
        out[1] = grid[0][1];
        out[2] = other[150] + other[199] + long[150];
        out[3] = grid.len() + long.len();
        let mut pair = [input[0], input[1]];
        pair = [pair[1], pair[0]];
        out[4] = pair[0];
        out[5] = pair[1];
    }

    fn references_point_into_any_memory(input: [i32] = [1, 2, 3, 4], out: [i32; 6]) {
        let (mut a, mut b) = (10, 20);
        let chosen = if input[0] == 1 { &mut a } else { &mut b };
        *chosen += 1;
        let local = [a, b];
        out[0] = longer(&local, &input[1..])[0];
        out[1] = longer(&local, &input[..=0])[0];
        let all: [&[i32]; 3] = [input, &local, &[8, 9]];
        for i in 0..3 { out[2 + i] = all[(i + input[0] as usize) % 3][1]; }
        let mut rest: &[i32] = &local;
        while !rest.is_empty() { out[5] += rest[0]; rest = &rest[1..]; }
    }

    fn unchecked_access_works_as_in_rust(input: [u32] = [4, 5], out: [u32; 2]) {
        // SAFETY: both buffers have two elements.
        unsafe { *out.get_unchecked_mut(1) = *input.get_unchecked(1) + input.get_unchecked(..1)[0] };
    }
}

#[test]
fn a_short_circuit_spares_the_load() {
    #[kernel]
    fn heads(kc: &KernelContext, a: &[u32], out: &mut [u32]) {
        let i = kc.global_id().x;
        out[i] = (i == 0 || a[i - 1] != a[i]) as u32;
    }
    everywhere(|a| {
        let input = a.buffer(&[4, 4, 5])?;
        assert_eq!(
            output(a, 3, |out| a.dispatch_kernel(NDRange::new(3), heads::with(&input, out)))?,
            [1, 0, 1]
        );
        Ok(())
    });
}

#[test]
fn a_guard_spares_the_division() {
    #[kernel]
    fn divide(kc: &KernelContext, n: i32, out: &mut [i32]) {
        let i = kc.global_id().x;
        let d = (i % 3) as i32;
        out[i] = if d != 0 { n / d } else { 0 };
    }
    everywhere(|a| {
        let expected: Vec<i32> = (0..37).map(|i| [0, 12, 6][i % 3]).collect();
        assert_eq!(
            output(a, 37, |out| a.dispatch_kernel(NDRange::new(37), divide::with(12, out)))?,
            expected
        );
        Ok(())
    });
}

#[test]
fn each_work_item_has_its_own_parameters() {
    #[kernel]
    fn assign(
        kc: &KernelContext,
        mut kernel: u32,
        mut builder: [u32; 2],
        model: bool,
        wide: i128,
        call: &mut [u32],
    ) {
        let i = kc.global_id().x;
        if model && i == 1 {
            kernel = 9;
        }
        builder[i % 2] += kernel;
        call[i] = builder[0] * 100 + builder[1] + (wide >> 100) as u32;
    }
    everywhere(|a| {
        let dispatch = |out: &mut Buffer<u32>| {
            a.dispatch_kernel(NDRange::new(3), assign::with(1, [2, 3], true, 1000 << 100, out))
        };
        assert_eq!(output(a, 3, dispatch)?, [1303, 1212, 1303]);
        Ok(())
    });
}

#[test]
fn macro_hygiene_keeps_names_apart() {
    macro_rules! declare {
        ($outer:ident) => {
            #[kernel]
            fn hygienic(out: &mut [u32]) {
                let $outer = 1;
                let x = 2;
                out[0] = $outer * 10 + x;
            }
        };
    }
    declare!(x);
    everywhere(|a| {
        assert_eq!(
            output(a, 1, |out| a.dispatch_kernel(NDRange::new(1), hygienic::with(out)))?,
            [12]
        );
        Ok(())
    });
}

/// A digest of the counter's values, while `stays` holds after each step.
#[device]
fn rounds<T: Number>(mut counter: T, step: T, stays: impl Fn(T) -> bool) -> u64 {
    let mut digest = 1;
    loop {
        digest = digest * 31 + counter.cast::<u64>();
        counter += step;
        if !stays(counter) {
            return digest;
        }
    }
}

// `ptxas` miscounts such loops when it unrolls them. The long ones are past what LLVM counts by trying.
like_rustc! {
    fn counters_may_wrap_and_move_away_from_their_bound(x: [u64] = [9, 13, 3_000_000_000, 5000], out: [u64; 7]) {
        let [low, bound, high, far] = [x[0] as u32, x[1] as u32, x[2] as u32, x[3] as u32];
        out[0] = rounds(low, 0xff00_0000, |i| i >= bound);
        out[1] = rounds(x[0], 0xff00 << 48, |i| i >= x[1]);
        out[2] = rounds(x[0] << 58, 0x8020 << 48, |i| i > x[1] << 50);
        out[3] = rounds(far, 32u32.wrapping_neg(), |i| i < high);
        out[4] = rounds(high, 3, |i| i < bound);
        out[5] = rounds(low as i32, 0x7fc0_0000, |i| i >= far as i32 * -400_000);
        out[6] = rounds(x[1].wrapping_neg(), 7, |i| i <= x[0] >> 2);
    }
}
