//! `Even` against arithmetic in integers that are long enough for any float.

use trilby::{Result, algorithms::*, prelude::*};

use super::{check_histogram, extremes::awkward};
use crate::harness::{compiled, everywhere, fastrand, in_checker, on, output};

/// Whether the sum of each number times its factor is negative.
fn is_negative(terms: [(f64, i128); 3]) -> bool {
    // Digits of 32 bits, from 2^-1074 up.
    let mut digits = [0i128; 65];
    for (number, factor) in terms {
        let (exponent, fraction) = (number.abs().to_bits() >> 52, number.to_bits() % (1 << 52));
        let (shift, whole) =
            if exponent == 0 { (0, fraction) } else { (exponent - 1, fraction + (1 << 52)) };
        let product = i128::from(whole) * factor * number.signum() as i128;
        digits[shift as usize / 32] += product << (shift % 32);
    }
    digits.iter().fold(0, |carry, digit| (carry + digit) >> 32) < 0
}

fn exact_bin<T: Float>(Even { low, high }: Even<T>, value: T, bins: usize) -> Option<usize> {
    let ([x, low, high], count) = ([value, low, high].map(T::cast::<f64>), bins as i128);
    (low <= x && x < high && bins > 0).then(|| {
        (0..32).rev().fold(0, |bin, bit| {
            let edge = (bin | 1 << bit) as i128;
            let is_below = is_negative([(x, count), (low, edge - count), (high, -edge)]);
            if is_below { bin } else { edge as usize }
        })
    })
}

/// Ranges that are plain, very wide, very narrow or empty, each with a number of bins and with samples,
/// most of them on an edge or next to one.
fn cases<T: Float>(count: usize, neighbour: fn(T, i32) -> T) -> Vec<(Even<T>, usize, Vec<T>)> {
    let mut random = fastrand::Rng::with_seed(count as u64);
    let finite = Vec::from_iter(awkward::<T>(500, 1).into_iter().filter(|x| x.abs() <= T::MAX));
    let case = |_| {
        let bins =
            random.choice([0, 1, 3, 4, 10, 41, 256, 1000, 8193, 1 << 20, 1 << 30 | 1]).unwrap();
        let [a, b] = [(); 2].map(|()| finite[random.usize(..finite.len())]);
        let start = random.i32(-200..200).cast::<T>();
        let (low, high) = match random.u8(..6) {
            0 => (start, start + (bins * random.usize(1..50)).cast()),
            1 => (start / 7.cast(), start / 7.cast() + random.f64().cast()),
            2 => (a, neighbour(a, random.i32(0..2000)).min(T::MAX)),
            3 => (-a.abs(), a.abs()),
            _ => (a.min(b), a.max(b)),
        };
        let mut samples = awkward(16, random.u64(..));
        for edge in [0, bins, bins / 2].into_iter().chain([(); 5].map(|()| random.usize(..=bins))) {
            let (part, [low, high]) = (edge as f64 / bins as f64, [low, high].map(T::cast::<f64>));
            let near = (low * (1.0 - part) + high * part).cast();
            samples.extend((-2..=2).map(|steps| neighbour(near, steps)).chain([near.round()]));
        }
        (Even { low, high }, bins, samples)
    };
    (0..count).map(case).collect()
}

#[kernel]
fn bin_each<T: Float>(
    kc: &KernelContext,
    even: Even<T>,
    bins: usize,
    from: &[T],
    to: &mut [usize],
) {
    to[kc.global_id().x] = even.bin(from[kc.global_id().x], bins);
}

fn check<T: Float>(neighbour: fn(T, i32) -> T) {
    let compare = |(even, bins, samples): &(Even<T>, usize, Vec<T>), found: Vec<usize>| {
        for (&x, bin) in samples.iter().zip(found) {
            let (found, expected) = ((bin < *bins).then_some(bin), exact_bin(*even, x, *bins));
            assert_eq!(found, expected, "for {x:e} in {bins} bins of {even:?}");
        }
    };
    for case @ (even, bins, samples) in &cases(1500, neighbour) {
        compare(case, samples.iter().map(|&x| even.bin(x, *bins)).collect());
    }
    let cases = cases(40, neighbour);
    everywhere(|a| {
        cases.iter().try_for_each(|case @ (even, bins, samples)| {
            let (from, range) = (a.buffer(samples)?, NDRange::new(samples.len()));
            let run =
                |to: &mut _| a.dispatch_kernel(range, bin_each::with(*even, *bins, &from, to));
            output(a, samples.len(), |to| run(to)).map(|found| compare(case, found))
        })
    });
    on(compiled(), |a| {
        cases.iter().filter(|(_, bins, _)| *bins < 1 << 20).try_for_each(|(even, bins, samples)| {
            let bin = |x| exact_bin(*even, x, *bins).unwrap_or(*bins);
            check_histogram(a, samples, *bins, *even, bin)
        })
    });
}

macro_rules! neighbour {
    ($ty:ty) => {
        |x, steps| {
            let step = if steps < 0 { <$ty>::next_down } else { <$ty>::next_up };
            (0..steps.abs()).fold(x, |x, _| step(x))
        }
    };
}

#[test]
fn each_f32_is_in_its_exact_bin() {
    check::<f32>(neighbour!(f32));
}

#[test]
fn each_f64_is_in_its_exact_bin() {
    check::<f64>(neighbour!(f64));
}

#[test]
fn whole_numbers_and_unbounded_ranges() {
    let counts = |a: &Accelerator, samples: &[f32], low, high| -> Result<_> {
        output(a, 4, |counts| histogram(a, &a.buffer(samples)?, counts, Even { low, high }))
    };
    let test = |a: &Accelerator| {
        let whole = Vec::from_iter((0..164 * 60).map(|n| (n % 164) as f32));
        assert_eq!(counts(a, &whole, 0.0, 164.0)?, [41 * 60; 4]);
        let far = [-1.5e38, -1e-45, 0.0, 1.5e38];
        assert_eq!(counts(a, &far, -2e38, 2e38)?, [1; 4]);
        assert_eq!(counts(a, &far, 0.0, f32::INFINITY)?, [2, 0, 0, 0]);
        assert_eq!(counts(a, &far, f32::NEG_INFINITY, f32::INFINITY)?, [0, 2, 2, 0]);
        assert_eq!(counts(a, &far, f32::NAN, 1.0)?, [0; 4]);
        assert_eq!(counts(a, &far, 2e38, -2e38)?, [0; 4]);
        Ok(())
    };
    on(compiled(), test);
    in_checker(test);
}
