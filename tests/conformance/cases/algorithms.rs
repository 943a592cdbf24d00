//! The ready-made algorithms, against plain loops on the host.
//!
//! The interpreter, which checks for races, gets sizes of a few tiles, and compiled backends more.

mod along;
mod even;
mod extremes;
mod halves;
mod sparse;

use trilby::{
    Result,
    algorithms::*,
    bytemuck::{self, Pod},
    prelude::*,
};

use crate::harness::{
    assert_error, compiled, fastrand, fault, in_checker, in_groups, on, output, warp_test,
};

crate::harness::internal!("algorithms.rs");

/// Runs `test` on the interpreter with the `small` cases, and on compiled backends with all.
fn sized<C: Copy>(small: &[C], large: &[C], test: impl Fn(&Accelerator, C) -> Result<()>) {
    on(compiled(), |a| small.iter().chain(large).try_for_each(|&case| test(a, case)));
    if !small.is_empty() {
        in_checker(|a| small.iter().try_for_each(|&case| test(a, case)));
    }
}

fn random<T: Pod>(len: usize) -> Vec<T> {
    let mut values = vec![T::zeroed(); len];
    fastrand::Rng::with_seed(len as u64).fill(bytemuck::cast_slice_mut(&mut values));
    values
}

/// Numbers from -1 to 1.
fn fractions<T: Float>(len: usize) -> Vec<T> {
    random::<i32>(len).into_iter().map(|n| (n as f64 / i32::MAX as f64).cast()).collect()
}

#[track_caller]
fn assert_same<T: Pod + std::fmt::Debug>(found: &[T], expected: &[T]) {
    assert_eq!(found.len(), expected.len());
    let differs = |&i: &usize| bytemuck::bytes_of(&found[i]) != bytemuck::bytes_of(&expected[i]);
    if let Some(i) = (0..found.len()).find(differs) {
        panic!("element {i} of {} is {:?}, not {:?}", found.len(), found[i], expected[i]);
    }
}

/// Composes maps `x → a x + b`, which does not commute. The rest of an element is summed.
#[derive(Clone, Copy, DeviceType)]
struct Compose;

#[device]
impl<const N: usize> Operation<[u64; N]> for Compose {
    fn identity(self) -> [u64; N] {
        std::array::from_fn(|i| (i == 0) as u64)
    }

    fn combine(self, f: [u64; N], g: [u64; N]) -> [u64; N] {
        std::array::from_fn(|i| match i {
            0 => f[0] * g[0],
            1 => f[1] * g[0] + g[1],
            _ => f[i] + g[i],
        })
    }
}

fn maps<const N: usize>(len: usize) -> Vec<[u64; N]> {
    random::<[u64; N]>(len).into_iter().map(|map| map.map(|word| word | 1)).collect()
}

/// Checks the reduction and both scans of an exact operation.
fn check_prefixes<T: DeviceType + Pod + std::fmt::Debug>(
    a: &Accelerator,
    data: &[T],
    operation: impl Operation<T>,
) -> Result<()> {
    let mut prefixes = vec![operation.identity()];
    data.iter().for_each(|&x| prefixes.push(operation.combine(prefixes[prefixes.len() - 1], x)));
    let (input, len) = (a.buffer(data)?, data.len());
    assert_same(&[reduce(a, &input, operation)?], &prefixes[len..]);
    assert_same(&output(a, len, |out| inclusive_scan(a, &input, out, operation))?, &prefixes[1..]);
    assert_same(
        &output(a, len, |out| exclusive_scan(a, &input, out, operation))?,
        &prefixes[..len],
    );
    Ok(())
}

#[warp_test]
fn sums_of_any_length() {
    sized(&[0, 1, 9217], &[9216, 16384, 16385, 700_001], |a, len| {
        check_prefixes(a, &random::<u32>(len), Sum)
    });
    sized(&[], &[70_001], |a, len| {
        check_prefixes(a, &random::<u8>(len), Sum)?;
        check_prefixes(a, &random::<i64>(len), Sum)
    });
}

#[warp_test]
fn operands_keep_their_order() {
    sized(&[1300], &[50_000], |a, len| check_prefixes(a, &maps::<2>(len), Compose));
    // Large elements make tiles of 256, so these reach the second and third levels of the tree.
    in_checker(|a| {
        let data = maps::<5>(33 * 256 + 1);
        let (input, total) =
            (a.buffer(&data)?, data.iter().copied().reduce(|f, g| Compose.combine(f, g)));
        assert_eq!(
            output(a, data.len(), |out| inclusive_scan(a, &input, out, Compose))?.pop(),
            total
        );
        Ok(())
    });
    on(compiled(), |a| check_prefixes(a, &maps::<5>(1060 * 256 + 1), Compose));
}

#[warp_test]
fn extremes_skip_nan() {
    in_groups(|a| {
        let floats = a.buffer(&[f32::NAN, 2.0, -3.0, f32::NAN, 1.0])?;
        assert_eq!((reduce(a, &floats, Min)?, reduce(a, &floats, Max)?), (-3.0, 2.0));
        assert!(reduce(a, floats.slice(..1), Min)?.is_nan());
        assert_eq!(reduce(a, floats.slice(..0), Min)?, f32::INFINITY);
        assert_eq!(reduce(a, &a.zeros::<i16>(0)?, Max)?, i16::MIN);
        Ok(())
    });
}

#[warp_test]
fn float_sums_are_accurate_and_have_the_same_bits_everywhere() {
    let run = |a: &Accelerator, data: &[f32]| {
        let input = a.buffer(data)?;
        let mut sums = output(a, data.len(), |out| inclusive_scan(a, &input, out, Sum))?;
        sums.push(reduce(a, &input, Sum)?);
        Result::Ok(sums)
    };
    let cpu = Accelerator::new(Backend::Cpu).unwrap();
    sized(&[19_000], &[1 << 20], |a, len| {
        let data: Vec<_> = fractions::<f32>(len).into_iter().map(f32::abs).collect();
        let (sums, mut exact) = (run(a, &data)?, 0.0);
        for (&sum, &x) in sums.iter().zip(data.iter().chain(&[0.0])) {
            exact += x as f64;
            assert!((sum as f64 - exact).abs() <= 1e-6 * exact, "{sum} is far from {exact}");
        }
        assert_same(&sums, &run(&cpu, &data)?);
        Ok(())
    });
}

fn check_histogram<T: DeviceType + Pod>(
    a: &Accelerator,
    data: &[T],
    bins: usize,
    binning: impl Binning<T>,
    bin: impl Fn(T) -> usize,
) -> Result<()> {
    let mut expected = vec![0; bins];
    data.iter().map(|&x| bin(x)).filter(|&bin| bin < bins).for_each(|bin| expected[bin] += 1);
    let mut counts = a.buffer(&vec![7; bins])?;
    histogram(a, &a.buffer(data)?, &mut counts, binning)?;
    assert_same(counts.read()?, &expected);
    Ok(())
}

#[test]
fn histograms_of_any_length_and_number_of_bins() {
    let large = [(1, 1), (8192, 256), (100_003, 257), (100_003, 8192), (4_300_000, 100)];
    sized(&[(0, 3), (5, 0), (8200, 300), (100, 8193)], &large, |a, (len, bins)| {
        let spread = bins as i32 + 9;
        let data: Vec<_> = random::<i32>(len).into_iter().map(|x| x % spread).collect();
        check_histogram(a, &data, bins, ByValue, |x| x as usize)
    });
    on(compiled(), |a| {
        check_histogram(a, &random::<u8>(70_001), 256, ByValue, usize::from)?;
        check_histogram(a, &[1, 1 << 64 | 1, -1i128], 2, ByValue, |x| x.try_into().unwrap_or(9))
    });
}

#[test]
fn even_bins_include_only_their_lower_edge() {
    sized(&[()], &[], |a, ()| {
        let data =
            a.buffer(&[-1.1, -1.0, -0.5, 0.0, 1f32.next_down(), 1.0, f32::NAN, f32::INFINITY])?;
        let counts = output(a, 4, |out| histogram(a, &data, out, Even { low: -1.0, high: 1.0 }))?;
        assert_eq!(counts, [1, 1, 1, 1]);
        Ok(())
    });
}

fn check_sort<K: Key>(
    a: &Accelerator,
    mut data: Vec<K>,
    order: impl Fn(&K, &K) -> std::cmp::Ordering,
) -> Result<()> {
    let mut keys = a.buffer(&data)?;
    sort(a, &mut keys)?;
    data.sort_by(order);
    assert_same(keys.read()?, &data);
    Ok(())
}

#[warp_test]
fn sorts_of_any_length() {
    sized(&[0, 8300], &[1, 8192, 270_001], |a, len| check_sort(a, random::<u32>(len), Ord::cmp));
    on(compiled(), |a| {
        check_sort(a, vec![u32::MAX; 20_000], Ord::cmp)?;
        check_sort(a, (0..20_000u32).rev().collect(), Ord::cmp)
    });
}

#[warp_test]
fn sorts_order_signs_and_floats() {
    let special = [0.0, -0.0, f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
    on(compiled(), |a| {
        check_sort(a, random::<i32>(3000), Ord::cmp)?;
        check_sort(a, random::<i64>(3000), Ord::cmp)?;
        check_sort(a, random::<u64>(20_000), Ord::cmp)?;
        check_sort(a, [random(3000), special.map(|x| x as f32).into()].concat(), f32::total_cmp)?;
        check_sort(a, [random(3000), special.into()].concat(), f64::total_cmp)
    });
}

#[warp_test]
fn values_with_equal_keys_keep_their_order() {
    sized(&[600], &[70_001], |a, len| {
        let data: Vec<_> = random::<i32>(len).into_iter().map(|key| key & !0x7efe_fcfc).collect();
        let mut order: Vec<_> = (0..len).collect();
        let (mut keys, mut values) = (a.buffer(&data)?, a.buffer(&order)?);
        sort_by_key(a, &mut keys, &mut values)?;
        order.sort_by_key(|&i| data[i]);
        assert_same(values.read()?, &order);
        assert_same(keys.read()?, &order.iter().map(|&i| data[i]).collect::<Vec<_>>());
        Ok(())
    });
}

fn check_product<T: Float>(a: &Accelerator, [m, k, n]: [usize; 3]) -> Result<()> {
    let (x, y) = (fractions::<T>(m * k), fractions::<T>(k * n + 1).split_off(1));
    let dot =
        |i: usize| (0..k).fold(T::ZERO, |sum, p| x[i / n * k + p].mul_add(y[p * n + i % n], sum));
    let mut product = a.buffer(&vec![T::NAN; m * n])?;
    matmul(a, &a.buffer(&x)?, &a.buffer(&y)?, &mut product, [m, k, n])?;
    assert_same(product.read()?, &(0..m * n).map(dot).collect::<Vec<_>>());
    Ok(())
}

#[test]
fn products_have_the_bits_of_the_plain_loop() {
    let large = [[128, 0, 128], [1, 1, 1], [256, 64, 128], [130, 37, 257], [132, 36, 260]];
    sized(&[[0, 3, 2], [3, 0, 2], [5, 17, 7]], &large, check_product::<f32>);
    sized(&[], &[[128, 32, 256], [129, 19, 3]], check_product::<f64>);
}

#[warp_test]
fn views_need_no_alignment_and_their_neighbours_are_untouched() {
    const LEN: usize = 128 * 128 * 17;
    let data: Vec<f32> = random::<u8>(LEN + 2).into_iter().map(|x| (x % 4).into()).collect();
    let inner = &data[1..=LEN];
    on(compiled(), |a| {
        let (whole, mut out) = (a.buffer(&data)?, a.zeros::<f32>(LEN + 4)?);
        let view = whole.slice(1..=LEN);
        let framed = |values: &[f32]| [&[0.0; 3], values, &[0.0]].concat();
        assert_eq!(reduce(a, view, Sum)?, inner.iter().sum::<f32>());
        let counts = output(a, 1, |out| histogram(a, view, out, Even { low: 0.0, high: 1.0 }))?;
        assert_eq!(counts, [inner.iter().filter(|&&x| x == 0.0).count() as u64]);

        inclusive_scan(a, view, out.slice_mut(3..LEN + 3), Sum)?;
        let sums = inner.iter().scan(0.0, |sum, x| Some(*sum + x).inspect(|&next| *sum = next));
        assert_same(out.read()?, &framed(&sums.collect::<Vec<_>>()));

        let mut identity = vec![0.0; 128 * 128];
        identity.iter_mut().step_by(129).for_each(|one| *one = 1.0);
        matmul(a, view, &a.buffer(&identity)?, out.slice_mut(3..LEN + 3), [LEN / 128, 128, 128])?;
        assert_same(out.read()?, &framed(inner));

        sort(a, out.slice_mut(3..LEN + 3))?;
        let mut sorted = inner.to_vec();
        sorted.sort_by(f32::total_cmp);
        assert_same(out.read()?, &framed(&sorted));
        Ok(())
    });
}

#[warp_test]
fn a_fault_in_an_operation_ends_the_tiles_that_wait() {
    #[derive(Clone, Copy, DeviceType)]
    struct Checked;

    #[device]
    impl Operation<u32> for Checked {
        fn identity(self) -> u32 {
            0
        }

        fn combine(self, earlier: u32, later: u32) -> u32 {
            earlier.checked_add(later).expect("the sum is too large")
        }
    }

    on(compiled(), |a| {
        let (mut input, mut out) = (a.buffer(&vec![1; 200_000])?, a.zeros(200_000)?);
        input.set(10_000, u32::MAX)?;
        let scanned = inclusive_scan(a, &input, &mut out, Checked);
        assert!(fault(a, scanned).to_string().contains("the sum is too large"));
        Ok(())
    });
}
