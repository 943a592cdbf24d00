//! Corners of Rust, of the kinds that random kernels find: order, captures, inferred types and NaN.

#![allow(clippy::op_ref, clippy::needless_borrow, clippy::redundant_closure_call)]

use trilby::prelude::*;

use crate::harness::like_rustc;

#[device]
fn counted(calls: &mut u32, answer: bool) -> bool {
    *calls += 1;
    answer
}

#[device]
fn same(x: u32) -> u32 {
    x
}

const WORDS: [&str; 3] = ["hat", "", "hats"];

like_rustc! {
    fn a_guard_runs_once_for_each_way_to_match(x: [u32] = [3, 9], out: [u32; 4]) {
        for (slot, limit) in [(0, 9), (1, 3)] {
            let mut calls = 0;
            #[allow(unreachable_patterns)]
            let arm = match (x[0], Some(x[1])) {
                (1 | 2 | 3, None) if counted(&mut calls, false) => 1,
                (0..5 | 3 | 7, Some(_ | 9) | None | Some(8..)) if { calls += 1; calls == limit } => 2,
                _ => 3,
            };
            (out[slot * 2], out[slot * 2 + 1]) = (arm, calls);
        }
    }

    fn a_string_is_a_pattern(x: [usize] = [0, 1, 2], out: [u32; 3]) {
        for i in 0..3 {
            out[i] = match WORDS[x[i]] { "hats" => 1, "" | "cap" => 2, _ => 3 };
        }
    }

    fn a_closure_borrows_only_the_fields_that_it_uses(x: [u32] = [3, 9], out: [u32; 4]) {
        let mut pair = (x[0], x[1]);
        let mut bump = || pair.0 += 1;
        pair.1 *= 2;
        bump();
        (out[0], out[1]) = pair;

        // It borrows what the reference refers to, so the reference may change.
        let mut chosen = &x[0];
        let read = || *chosen;
        chosen = &x[1];
        (out[2], out[3]) = (read(), *chosen);
    }

    fn a_closure_takes_the_iterator_that_it_consumes(x: [u32] = [3, 9], out: [u32; 2]) {
        let mut range = 0..x[0];
        let total = || range.sum::<u32>();
        range = 0..x[1];
        (out[0], out[1]) = (total(), range.sum());
    }

    fn a_reference_is_followed_after_the_index_is_known(x: [u32] = [3, 9], out: [u32; 1]) {
        let (first, second) = ([x[0]; 2], [x[1]; 2]);
        #[allow(unused_assignments)]
        let mut row = &first;
        out[0] = row[{ row = &second; 1 }];
    }

    fn a_literal_under_a_cast_has_the_type_that_rustc_gives_it(x: [u8] = [3], out: [u64; 2]) {
        out[0] = !0 as u64;
        out[1] = { if x[0] == 0 { return; } !5 } as u8 as u64;
    }

    fn min_and_max_skip_a_nan_beside_a_whole_number(x: [u32] = [0x7fc0_0000, 33], out: [f64; 4]) {
        let (single, double) = (f32::from_bits(x[0]), f32::from_bits(x[0]) as f64);
        (out[0], out[1]) = (single.min(x[1] as f32) as f64, (x[1] as f32).max(single) as f64);
        (out[2], out[3]) = ((x[1] as f64).min(double), double.max(x[1] as f64));
    }

    fn a_number_that_equals_a_constant_keeps_its_high_half(x: [u64] = [77, 0x4055_0000_8000_0077], out: [u64; 6]) {
        let (small, large) = (x[0], x[1]);
        if small == 77 {
            (out[0], out[1]) = ((small as f32).to_bits() as u64, small.count_ones() as u64);
        }
        if large != 0x4055_0000_8000_0077 {
            return;
        }
        let float = f64::from_bits(large);
        (out[2], out[3]) = (large.reverse_bits(), (x[0] as f64).copysign(float).to_bits());
        (out[4], out[5]) = ((x[0] as f64 / float).to_bits(), float.sqrt().to_bits());
    }

    fn a_block_in_parentheses_begins_an_expression(x: [u32] = [3, 9], out: [u32; 1]) {
        let second = || ({ let sum = x[0] + x[1]; [x[0], sum] })[1];
        out[0] = second();
    }

    fn the_parts_of_a_tuple_or_array_are_coerced(x: [u32] = [3, 9], out: [u32; 3]) {
        let (short, long) = ([x[0]; 2], [x[1]; 3]);
        let (mut rows, mut pair): ([&[u32]; 1], (&[u32], u32)) = ([&short], (&short, 1));
        if x[0] < x[1] {
            (rows[0], pair.0) = (&long, &long[2..]);
        }
        (out[0], out[1], out[2]) = (rows[0].len() as u32, pair.0.len() as u32, same(!&x[0]));
    }
}
