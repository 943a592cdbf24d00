//! The methods of `Option`, `Result`, slices and numbers that no other test reaches, against rustc.

use std::{cmp::Ordering, mem};

use trilby::{Aligned, bf16, f16, prelude::*, reinterpret};

use crate::harness::like_rustc;

like_rustc! {
    fn options_and_results(input: [i32] = [4, -9], out: [i32; 12]) {
        for (row, item) in out.chunks_mut(6).zip([input.first().copied(), input.get(7).copied()]) {
            let result: Result<i32, bool> = if let Some(x) = item { Ok(x) } else { Err(true) };
            row[0] = item.is_some_and(|x| x > 3) as i32 + 2 * item.is_none_or(|x| x > 5) as i32 + 4 * item.is_none() as i32;
            row[1] = item.and_then(|x| (x > 0).then(|| input[1] / x)).unwrap_or_else(|| input[1] * 2);
            row[2] = item.or(Some(input[1])).expect("one of the two");
            row[3] = result.is_ok() as i32 + 2 * result.is_err() as i32;
            row[4] = result.unwrap_or(input[1]);
            row[5] = if item.is_some() { result.unwrap() } else { 1 };
        }
    }

    fn slices_and_memory(input: [u32] = [3, 8, 5], out: [u32; 7]) {
        let mut own = [input[0], input[1]];
        if let Some(second) = own.as_mut_slice().get_mut(1) { out[0] = mem::replace(second, 1); }
        out[1] = own.into_iter().sum();
        out[2] = own.as_slice().iter().cloned().fold(0, |sum, x| sum * 10 + x);
        out[3] = size_of::<[u16; 3]>() as u32 + std::cmp::min(input[0], input[2]);
        out[4] = input.split_at(1).1.len() as u32 + input.get(1..9).is_some() as u32;
        out[5] = (input[0].partial_cmp(&input[1]) == Some(Ordering::Less)) as u32;
        out[6] = (3..=8).contains(&input[1]) as u32 + 2 * (3..8).contains(&input[1]) as u32;
    }

    fn the_rarer_float_forms(input: [f32] = [0.0, f32::NAN, 1e30, -2.5], out: [[u64; 4]; 4]) {
        for (row, &x) in out.iter_mut().zip(input) {
            let (narrow, brain) = (f16::from_f32(x), bf16::from_f32(x));
            row[0] = if narrow.is_nan() { 1 } else { narrow.to_f64().to_bits() };
            row[1] = if brain.is_nan() { 1 } else { brain.to_f64().to_bits() };
            row[2] = narrow.is_finite() as u64 + 2 * brain.is_finite() as u64;
            row[3] = (input[0].sin_cos() == (0.0, 1.0)) as u64 + Clone::clone(&(x as u64, 1)).0;
        }
    }

    fn the_rarer_integer_forms(input: [i16] = [i16::MIN, -1, 7, 17], out: [[i16; 2]; 32]) {
        let pair = |(value, flag): (i16, bool)| [value, flag as i16];
        for (row, (&a, &b)) in out.chunks_exact_mut(8).zip(input.iter().zip(input.iter().skip(1))) {
            row[0] = pair(a.overflowing_div(b));
            row[1] = pair(a.overflowing_rem(b));
            row[2] = pair(a.overflowing_neg());
            row[3] = pair(a.overflowing_shr(b as u32));
            row[4] = [a.checked_shl(b as u32).unwrap_or(5), a.wrapping_shr(b as u32)];
            row[5] = pair((a.wrapping_abs(), a.is_positive()));
            row[6] = [a.wrapping_pow(b as u32), 0];
        }
    }

    fn bytes_as_another_type(input: [i64] = [-0x0123_4567_89ab_cdef, 0x4000_3c00_4049_0fdb], out: [u128; 7]) {
        let pair = [input[0], input[1]];
        out[0] = reinterpret(pair);
        out[1] = reinterpret(input[0] as i8);
        out[2] = reinterpret(reinterpret::<_, [[i8; 3]; 3]>(pair));
        let (float, halves): (f32, [f16; 4]) = (reinterpret(input[1]), reinterpret(input[1]));
        out[3] = (float * 1000.0 + halves[3].to_f32()) as u128;
        out[4] = reinterpret::<_, [u32; 8]>(Aligned::<_, 8>::new([float, -float]))[1] as u128;
        out[5] = reinterpret(halves);
        out[6] = reinterpret::<[u8; 0], u128>(reinterpret(pair)) + 1;
    }
}
