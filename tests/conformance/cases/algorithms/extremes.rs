//! Each algorithm on special values and extreme magnitudes, at sizes around those of its tiles.

use trilby::{Result, algorithms::*, prelude::*};

use super::{assert_same, check_histogram, check_sort, random, sized};
use crate::harness::{fastrand, output, warp_test};

/// Special values, and random bits, which have every magnitude.
pub(super) fn awkward<T: Number>(len: usize, seed: u64) -> Vec<T> {
    let mut choices = fastrand::Rng::with_seed(seed);
    let tiny = [f32::from_bits(1).into(), f32::MIN_POSITIVE.into(), 5e-324, f64::MIN_POSITIVE];
    let floats = [0.0, 1.0, f64::NAN, f64::INFINITY].into_iter().chain(tiny);
    let special = floats.flat_map(|x| [x.cast(), (-x).cast()]).chain([T::MIN, T::MAX]);
    let special = Vec::from_iter(special);
    let value = |_| match choices.bool() {
        true => special[choices.usize(..special.len())],
        false => trilby::reinterpret(choices.u128(..)),
    };
    (0..len).map(value).collect()
}

/// Each of `sizes` with its two neighbours.
fn around(sizes: &[usize]) -> Vec<usize> {
    sizes.iter().flat_map(|&size| [size - 1, size, size + 1]).collect()
}

/// Compares bits, but takes any NaN for any other.
#[track_caller]
fn assert_alike<T: Number>(found: &[T], expected: &[T]) {
    let plain = |&x: &T| if x.partial_cmp(&x).is_none() { f64::NAN.cast() } else { x };
    let [found, expected] = [found, expected].map(|all| Vec::from_iter(all.iter().map(plain)));
    assert_same(&found, &expected);
}

/// Checks the reduction and both scans against a loop that takes `step` from `start`.
fn check_loop<T: Number>(
    a: &Accelerator,
    data: &[T],
    operation: impl Operation<T>,
    start: T,
    step: impl Fn(T, T) -> T,
) -> Result<()> {
    let (input, len, mut prefixes) = (a.buffer(data)?, data.len(), vec![start]);
    data.iter().for_each(|&x| prefixes.push(step(prefixes[prefixes.len() - 1], x)));
    prefixes[0] = operation.identity();
    assert_alike(&[reduce(a, &input, operation)?], &prefixes[len..]);
    let inclusive = output(a, len, |out| inclusive_scan(a, &input, out, operation))?;
    assert_alike(&inclusive, &prefixes[1..]);
    let exclusive = output(a, len, |out| exclusive_scan(a, &input, out, operation))?;
    assert_alike(&exclusive, &prefixes[..len]);
    Ok(())
}

fn check_extremes<T: Number>(a: &Accelerator, len: usize) -> Result<()> {
    let mixed = awkward::<T>(len, len as u64);
    // Nothing here settles the result early, and -0 must count as less than +0.
    let zeros = random::<u8>(len).into_iter().map(|n| [f64::NAN, 0.0, -0.0][n as usize % 3].cast());
    let mut rising = mixed.clone();
    rising.sort_by(|x, y| x.cast::<f64>().abs().total_cmp(&y.cast::<f64>().abs()));
    let (nan, is_nan) = (f64::NAN.cast::<T>(), |x: T| x.partial_cmp(&x).is_none());
    let mut late = vec![nan; len];
    late.iter_mut().skip(len.max(2) - 1).for_each(|last| *last = T::ONE);
    let [least, most] = if is_nan(nan) { [nan; 2] } else { [T::MIN, T::MAX] };
    let is_less =
        |x: T, y: T| x < y || x == y && x.cast::<f64>().total_cmp(&y.cast::<f64>()).is_lt();
    [mixed, zeros.collect(), rising, late, vec![nan; len]].iter().try_for_each(|data| {
        check_loop(
            a,
            data,
            Min,
            most,
            |best, x| if is_less(x, best) || is_nan(best) { x } else { best },
        )?;
        check_loop(
            a,
            data,
            Max,
            least,
            |best, x| if is_less(best, x) || is_nan(best) { x } else { best },
        )
    })
}

#[warp_test]
fn least_and_greatest() {
    sized(&[0, 37], &around(&[2, 256, 9216, 16384]), check_extremes::<f32>);
    sized(&[], &[4609, 8193], check_extremes::<f64>);
    sized(&[], &[4607], check_extremes::<i64>);
}

/// Small multiples of one `unit` have exact sums in any order, and so do infinities and NaN among them.
fn check_sums<T: Float>(a: &Accelerator, len: usize, units: [T; 3]) -> Result<()> {
    let mut choices = fastrand::Rng::with_seed(len as u64);
    let intruders = [&[][..], &[T::INFINITY, T::NEG_INFINITY], &[T::NAN]];
    units.into_iter().flat_map(|unit| intruders.map(|some| (unit, some))).try_for_each(
        |(unit, intruders)| {
            let multiple = |_| choices.i32(-3..=3).cast::<T>() * -unit;
            let mut data = Vec::from_iter((0..len).map(multiple));
            intruders.iter().take(len).for_each(|&x| data[choices.usize(..len)] = x);
            check_loop(a, &data, Sum, -T::ZERO, |sum, x| sum + x)
        },
    )
}

#[warp_test]
fn sums() {
    sized(&[3], &[&[0], &around(&[2, 256, 9216, 16384])[..]].concat(), |a, len| {
        check_loop(a, &vec![-0f32; len], Sum, -0.0, |sum, x| sum + x)?;
        check_sums(a, len, [f32::from_bits(1), 1.0, 2f32.powi(110)])
    });
    sized(&[], &around(&[4608, 8192]), |a, len| {
        check_sums(a, len, [f64::from_bits(1), 1.0, 2f64.powi(1000)])
    });
    sized(&[], &[9217, 32769], |a, len| {
        check_loop(a, &awkward::<i16>(len, 1), Sum, 0, i16::wrapping_add)?;
        check_loop(a, &awkward::<u128>(len, 1), Sum, 0, u128::wrapping_add)
    });
}

#[test]
fn integers_as_their_own_bins() {
    fn check<T: Int + TryInto<usize>>(a: &Accelerator, len: usize, bins: usize) -> Result<()> {
        let mut data = awkward::<T>(len, bins as u64);
        data.iter_mut().step_by(3).zip(0..).for_each(|(x, n)| *x = (n % (bins + 2)).cast());
        check_histogram(a, &data, bins, ByValue, |x| x.try_into().unwrap_or(usize::MAX))
    }
    let large = [(0, 1), (1, 1), (2047, 255), (2049, 8191), (32767, 8193), (32769, 300)];
    sized(&[(50, 200)], &large, |a, (len, bins)| {
        check::<i8>(a, len, bins)?;
        check::<u64>(a, len, bins)?;
        check::<i128>(a, len, bins)
    });
}

#[warp_test]
fn sorts() {
    sized(&[2], &around(&[1, 32, 1024, 8192]), |a, len| {
        check_sort(a, awkward::<f32>(len, 1), f32::total_cmp)
    });
    sized(&[], &around(&[4096]), |a, len| {
        check_sort(a, awkward::<f64>(len, 2), f64::total_cmp)?;
        check_sort(a, awkward::<i64>(len, 3), Ord::cmp)
    });
    sized(&[], &around(&[1, 6144]), |a, len| {
        let (data, mut order) = (awkward::<f32>(len, 4), Vec::from_iter(0..len));
        let (mut keys, mut values) = (a.buffer(&data)?, a.buffer(&order)?);
        sort_by_key(a, &mut keys, &mut values)?;
        order.sort_by(|&i, &j| data[i].total_cmp(&data[j]));
        assert_same(values.read()?, &order);
        assert_same(keys.read()?, &Vec::from_iter(order.iter().map(|&i| data[i])));
        Ok(())
    });
}

#[test]
fn products() {
    fn check<T: Float>(a: &Accelerator, [m, k, n]: [usize; 3]) -> Result<()> {
        // With more of the awkward ones nearly every sum would be NaN.
        let thinned = |len, seed, filler: T| {
            let keep = |(i, x): (usize, T)| if i % 7 == 0 { x } else { filler };
            Vec::from_iter(awkward(len, seed).into_iter().enumerate().map(keep))
        };
        let (x, y) =
            (thinned(m * k, 1, -T::MIN_POSITIVE), thinned(k * n, 2, T::EPSILON / 4.cast()));
        let dot = |i: usize| {
            (0..k).fold(T::ZERO, |sum, p| x[i / n * k + p].mul_add(y[p * n + i % n], sum))
        };
        let mut product = a.buffer(&vec![T::ONE; m * n])?;
        matmul(a, &a.buffer(&x)?, &a.buffer(&y)?, &mut product, [m, k, n])?;
        assert_alike(product.read()?, &Vec::from_iter((0..m * n).map(dot)));
        Ok(())
    }
    sized(&[[3, 1, 5]], &[[2, 3, 0], [127, 7, 129], [128, 8, 128], [129, 9, 127]], check::<f32>);
    sized(&[], &[[129, 9, 4]], check::<f64>);
}

#[warp_test]
fn a_long_chain_of_choices_in_a_loop_compiles() {
    #[kernel]
    fn greatest(kc: &KernelContext, rows: &[[f32; 64]], out: &mut [f32]) {
        let mut best = f32::NEG_INFINITY;
        for row in 0..64 {
            #[unroll]
            for column in 0..64 {
                let x = rows[row][column] + kc.global_id().x as f32;
                best = if x > best { x } else { best };
            }
        }
        out[kc.global_id().x] = best;
    }
    sized(&[()], &[], |a, ()| {
        let rows = Vec::from_iter((0..64).map(|row| [(row % 50) as f32; 64]));
        let run = |out: &mut _| {
            a.dispatch_kernel(NDRange::new(1), greatest::with(&a.buffer(&rows)?, out))
        };
        assert_eq!(output(a, 1, |out| run(out))?, [49.0]);
        Ok(())
    });
    sized(&[], &[1 << 20], |a, len| {
        assert_eq!(reduce(a, &a.buffer(&vec![1.0f32; len])?, Max)?, 1.0);
        Ok(())
    });
}
