//! Every operator, cast and numeric method against rustc's own result, over the edge values.

use trilby::{Result, prelude::*};

use crate::harness::{everywhere, fastrand, in_narrow_lanes, like_rustc, output};

crate::harness::internal!("arithmetic.rs");

/// A result as bits. NaNs count as one, since their sign and payload are not promised.
#[device]
trait Bits {
    fn bits(self) -> u128;
}

macro_rules! bits {
    ($($ty:ty: |$x:ident| $bits:expr;)*) => {$(
        #[device]
        impl Bits for $ty {
            fn bits(self) -> u128 {
                let $x = self;
                $bits
            }
        }
    )*};
    ($($ty:ty)*) => { bits!($($ty: |x| x as u128;)*); };
}
bits!(bool i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);
bits! {
    f32: |x| if x.is_nan() { u128::MAX } else { x.to_bits() as u128 };
    f64: |x| if x.is_nan() { u128::MAX } else { x.to_bits() as u128 };
}

#[device]
impl<T: Bits> Bits for Option<T> {
    fn bits(self) -> u128 {
        self.map_or(0x5eed, |value| value.bits())
    }
}

#[device]
impl<T: Bits> Bits for (T, bool) {
    fn bits(self) -> u128 {
        if self.1 { !self.0.bits() } else { self.0.bits() }
    }
}

/// Declares a test that evaluates each expression for each pair `(a, b)` of `values`.
macro_rules! table {
    ($name:ident: $ty:ty = $values:expr, |$a:ident, $b:ident| [$($expr:expr),* $(,)?]) => {
        #[test]
        #[allow(clippy::bool_comparison, clippy::manual_checked_ops, unused_comparisons)]
        fn $name() {
            const NAMES: &[&str] = &[$(stringify!($expr)),*];

            #[device]
            fn results($a: $ty, $b: $ty) -> [u128; NAMES.len()] {
                [$(($expr).bits()),*]
            }

            #[kernel]
            fn all(kc: &KernelContext, values: &[$ty], out: &mut [[u128; NAMES.len()]]) {
                let id = kc.global_id();
                out[id.y * values.len() + id.x] = results(values[id.x], values[id.y]);
            }

            let values: Vec<$ty> = $values;
            let n = values.len();
            let test = |accelerator: &Accelerator| {
                let input = accelerator.buffer(&values)?;
                let dispatch = |out: &mut Buffer<_>| accelerator.dispatch_kernel(NDRange::new([n, n]), all::with(&input, out));
                for (position, row) in output(accelerator, n * n, dispatch)?.into_iter().enumerate() {
                    let (a, b) = (values[position % n], values[position / n]);
                    for ((name, actual), expected) in NAMES.iter().zip(row).zip(results(a, b)) {
                        assert_eq!(actual, expected, "`{name}` for a = {a:?}, b = {b:?}");
                    }
                }
                Ok(())
            };
            everywhere(test);
            in_narrow_lanes(test);
        }
    };
}

macro_rules! integer_edges {
    ($ty:ty) => {{
        let (mut random, half) = (fastrand::Rng::with_seed(1), <$ty>::BITS / 2);
        let small = [0, 1, 2, 3, 7, -1, -2, -7, <$ty>::BITS as i128, 1 << half, (1 << half) - 1];
        // These lie on and just past a tie when they are rounded to a float.
        let ties = [24, 53]
            .map(|digits| ((1i128 << digits) + 1) << (<$ty>::BITS - 2).saturating_sub(digits));
        let others = ties
            .into_iter()
            .flat_map(|tie| [tie, tie + 1])
            .chain([random.i128(..), random.i128(..)]);
        let limits = [<$ty>::MIN, <$ty>::MIN + 1, <$ty>::MAX, <$ty>::MAX - 1, <$ty>::MAX / 2 + 1];
        small.into_iter().chain(others).map(|n| n as $ty).chain(limits).collect()
    }};
}

macro_rules! integers {
    ($($ty:ident)*, |$a:ident, $b:ident| $own:tt) => {$(integers!(@one $ty, |$a, $b| $own);)*};
    (@one $ty:ident, |$a:ident, $b:ident| [$($own:expr),*]) => {
        mod $ty {
            use super::*;

            table!(operators: $ty = integer_edges!($ty), |a, b| [
                a + b, a - b, a * b, a & b, a | b, a ^ b, !a, a << b, a >> b, a << (b as u8), 1u32 << b,
                a == b, a != b, a < b, a <= b, a > b, a >= b,
                if a.checked_div(b).is_some() { a / b } else { 0 },
                if a.checked_rem(b).is_some() { a % b } else { 0 },
                { let mut c = a; c += b; c *= b; c -= a; c ^= b; c |= 1; c &= !2; c <<= b; c >>= 1; c /= 3; c %= 100; c },
                a as i8, a as i16, a as i32, a as i64, a as i128, a as isize,
                a as u8, a as u16, a as u32, a as u64, a as u128, a as usize, a as f32, a as f64,
            ]);

            table!(methods: $ty = integer_edges!($ty), |$a, $b| [
                $a.min($b), $a.max($b), $a.clamp($b.min(5), 5), $a.abs_diff($b), $a.wrapping_neg(), $a.checked_neg(),
                $a.wrapping_add($b), $a.wrapping_sub($b), $a.wrapping_mul($b),
                $a.overflowing_add($b), $a.overflowing_sub($b), $a.overflowing_mul($b),
                $a.checked_add($b), $a.checked_sub($b), $a.checked_mul($b), $a.checked_div($b), $a.checked_rem($b),
                $a.saturating_add($b), $a.saturating_sub($b), $a.saturating_mul($b),
                $a.wrapping_div($b | 1), $a.wrapping_rem($b | 1), $a.saturating_div($b | 1),
                $a.checked_div($b).map(|_| $a.div_euclid($b)), $a.checked_div($b).map(|_| $a.rem_euclid($b)),
                $a.pow($b as u32 & 15), $a.overflowing_pow($b as u32 & 255), $a.checked_pow(3), $a.saturating_pow($b as u32 & 7),
                $a.wrapping_shl($b as u32), $a.checked_shr($b as u32), $a.overflowing_shl($b as u32),
                $a.rotate_left($b as u32), $a.rotate_right($b as u32), $a.swap_bytes(), $a.reverse_bits(),
                $a.count_ones(), $a.count_zeros(), $a.leading_zeros(), $a.trailing_zeros(), $a.leading_ones(),
                $a.trailing_ones(), $a.max(1).ilog2(), $($own),*
            ]);
        }
    };
}
integers!(i8 i16 i32 i64 i128 isize, |a, b| [
    -a, a.abs(), a.signum(), a.unsigned_abs(), a.checked_abs(), a.saturating_abs(), a.saturating_neg(), a.is_negative()
]);
integers!(u8 u16 u32 u64 u128 usize, |a, b| [
    a.div_ceil(b | 1), a.next_multiple_of(b | 1), a.is_multiple_of(b), a.is_power_of_two(), a.next_power_of_two()
]);

macro_rules! floats {
    ($($ty:ident)*) => {$(
        mod $ty {
            use super::*;

            fn edges() -> Vec<$ty> {
                let powers = [7, 8, 15, 31, 32, 63, 64, 100, 127, 128].map(|n| (2.0 as $ty).powi(n));
                let plain = [0.0, 0.1, 0.5, (0.5 as $ty).next_down(), 1.0, 2.5, 3.0, 255.9, 1e10, 1.234_567e30];
                let limits = [$ty::from_bits(1), $ty::MIN_POSITIVE.next_down(), $ty::MAX, $ty::INFINITY, $ty::NAN];
                powers.into_iter().chain(plain).chain(limits).flat_map(|x| [x, -x]).collect()
            }

            table!(operators: $ty = edges(), |a, b| [
                a + b, a - b, a * b, a / b, a % b, -a, a * b + a, a == b, a != b, a < b, a <= b, a > b, a >= b,
                { let mut c = a; c += b; c *= b; c -= a; c /= 3.0; c %= 7.0; c },
                a as i8, a as i16, a as i32, a as i64, a as i128, a as isize,
                a as u8, a as u16, a as u32, a as u64, a as u128, a as usize, a as f32, a as f64,
            ]);

            // Rust leaves the order of the zeros open, so a test of its own covers that.
            table!(methods: $ty = edges(), |a, b| [
                a.abs(), a.sqrt(), a.min(b) + 0.0, a.max(b) + 0.0, a.mul_add(b, 0.1), a.mul_add(a, -(a * a)),
                a.floor(), a.ceil(), a.trunc(), a.round(), a.round_ties_even(), a.fract(), a.recip(), a.signum(),
                a.copysign(b.max(-1.0) + 0.0), a.clamp(-1.0, b.abs().min(9.0)), a.rem_euclid(b), a.div_euclid(b),
                a.to_radians(), a.to_degrees(), a.is_finite(), a.is_infinite(), a.is_normal(), a.is_subnormal(),
                a.is_nan() || a.is_sign_negative(), $ty::from_bits(a.to_bits() >> 1),
            ]);
        }
    )*};
}
floats!(f32 f64);

table!(booleans: u8 = vec![0, 1], |a, b| [
    (a == 1) & (b == 1), (a == 1) | (b == 1), (a == 1) ^ (b == 1), !(a == 1), (a == 1) == (b == 1), (a == 1) < (b == 1),
    (a == 1) >= (b == 1), a == 1 && b == 1, a == 1 || b == 1, (a == 1) as i8, (a == 1) as i128, u32::from(a == 1),
]);

/// The known answers, from constants that fold and from `v`, which holds the same numbers.
#[device]
fn known(v: [f64; 9], out: &mut [f64]) {
    let nan = v[3] as f32;
    let answers = [
        v[0] % 3.0,
        (v[1] as f32 % 3.0) as f64,
        (v[2] as i32 % 2) as f64,
        (v[2] as i32 / 2) as f64,
        v[4] as i8 as f64,
        v[5] as i8 as f64,
        -v[6] as i8 as f64,
        v[3] as i8 as f64,
        v[6] as u8 as f64,
        ((v[7] as u16) < 5) as u8 as f64,
        v[8] as i32 as i64 as f64,
        (v[8] as f32).min(nan) as f64,
        nan.min(v[8] as f32) as f64,
        (-v[8] as f32).max(nan) as f64,
        (1u32 << -v[0] as usize) as f64,
        (1i32 << (24 - v[2] as i32)) as f64,
        1.0 / (v[8] * 0.0).min(0.0),
        1.0 / (-v[8] * 0.0).min(-0.0),
        1.0 / (v[8] * 0.0).max(0.0),
        1.0 / (-v[8] * 0.0).max(-0.0),
    ];
    out.copy_from_slice(&answers);
}

#[test]
fn known_answers_hold_folded_and_at_run_time() {
    const INF: f64 = f64::INFINITY;
    const VALUES: [f64; 9] = [-5.0, 1e10, -7.0, f64::NAN, INF, 510.0, 200.0, 40000.0, -1.0];
    #[kernel]
    fn folded(out: &mut [f64]) {
        known([-5.0, 1e10, -7.0, f64::NAN, INF, 510.0, 200.0, 40000.0, -1.0], out);
    }
    #[kernel]
    fn loaded(values: &[[f64; 9]], out: &mut [f64]) {
        known(values[0], out);
    }
    let expected = [
        -2.0,
        1.0,
        -1.0,
        -3.0,
        127.0,
        127.0,
        -128.0,
        0.0,
        200.0,
        0.0,
        -1.0,
        -1.0,
        -1.0,
        1.0,
        32.0,
        i32::MIN as f64,
        -INF,
        -INF,
        INF,
        INF,
    ];
    everywhere(|a| {
        // The host's `min` and `max` may put the zeros in either order.
        let promised = if a.name() == "debug:native" { 16 } else { 20 };
        let (one, values) = (NDRange::new(1), a.buffer(&[VALUES])?);
        assert_eq!(
            output(a, 20, |out| a.dispatch_kernel(one, folded::with(out)))?[..promised],
            expected[..promised]
        );
        assert_eq!(
            output(a, 20, |out| a.dispatch_kernel(one, loaded::with(&values, out)))?[..promised],
            expected[..promised]
        );
        Ok(())
    });
}

#[test]
fn a_constant_nan_is_stored() {
    #[kernel]
    fn store(out: &mut [f32]) {
        out[0] = f32::NAN;
    }
    everywhere(|a| {
        assert!(
            output(a, 1, |out| a.dispatch_kernel(NDRange::new(1), store::with(out)))?[0].is_nan()
        );
        Ok(())
    });
}

#[test]
fn fast_math_stays_close() {
    #[kernel(fast_math)]
    fn blend(kc: &KernelContext, x: &mut [f32]) {
        let i = kc.global_id().x;
        x[i] = (x[i] * 3.0 + 1.0).sqrt() / 7.0;
    }
    everywhere(|a| -> Result<()> {
        let mut x = a.buffer(&[0.0f32, 1.0, 16.0])?;
        a.dispatch_kernel(NDRange::new(3), blend::with(&mut x))?;
        assert!(
            x.read()?
                .iter()
                .zip([1.0, 2.0, 7.0])
                .all(|(x, root)| (x * 7.0 / root - 1.0).abs() < 1e-6)
        );
        Ok(())
    });
}

#[test]
fn the_elementary_functions_of_fast_math_stay_close() {
    #[device]
    fn all(x: f32) -> [f32; 8] {
        [x.exp(), x.exp2(), x.ln(), x.log2(), x.log10(), x.sin(), (-x).cos(), (-x).tanh()]
    }
    #[kernel(fast_math)]
    fn loosely(kc: &KernelContext, out: &mut [[f32; 8]]) {
        out[kc.global_id().x] = all((kc.global_id().x + 1) as f32 / 16.0);
    }
    everywhere(|a| {
        let rows = output(a, 100, |out| a.dispatch_kernel(NDRange::new(100), loosely::with(out)))?;
        for (i, row) in (1..).zip(rows) {
            let errors = [1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-3];
            for ((got, wanted), error) in row.into_iter().zip(all(i as f32 / 16.0)).zip(errors) {
                assert!((got - wanted).abs() <= error * wanted.abs().max(1.0), "{got}, {wanted}");
            }
        }
        Ok(())
    });
}

like_rustc! {
    fn a_carry_folds_and_an_untaken_panic_does_not(input: [i32] = [1], out: [u32; 2]) {
        if input[0] < 0 { panic!() }
        let (sum, carry) = u32::MAX.overflowing_add(1);
        out.copy_from_slice(&[sum, carry as u32]);
    }

    fn a_short_min_or_max_is_compared_with_its_bound(input: [u16] = [128, 2, 3, 65_000], out: [u16; 16]) {
        for (n, &x) in input.iter().enumerate() {
            let (least, most) = (x.min(3), x.max(100));
            let (lowest, highest) = ((x as i16).min(5), (x as i16).max(-7));
            out[4 * n + (least == 3) as usize] += least;
            out[4 * n + (most == 100) as usize] += most;
            out[4 * n + 2 + (lowest == 5) as usize] += lowest as u16;
            out[4 * n + 2 + (highest == -7) as usize] += highest as u16;
        }
    }

    fn a_widened_integer_that_looks_like_a_nan_keeps_its_bits(input: [u64] = [0xfff0_0000_0000_0001, 5], out: [u64; 2]) {
        let masked = input[0] as u128 & (u64::MAX >> 1) as u128;
        out[0] = masked as u64;
        out[1] = ((masked * input[1] as u128) >> 64) as u64;
    }

    fn literals_get_the_types_that_rustc_infers(input: [u8] = [1], out: [u64; 12]) {
        type Wide = u64;
        let mut sum = 0.0;
        sum += 0.1;
        sum += input[0] as f32;
        let late = 200;
        out[0] = (sum * 1e7) as u64;
        out[1] = 0xD251_1F53 as Wide;
        out[2] = !0x8000_0000 as u64;
        out[3] = -128i8 as u64;
        out[4] = (late + input[0]) as u64;
        out[5] = { 0xF_FFFF_FFFF } as u64;
        out[6] = (0.1 as f32).to_bits() as u64;
        out[7] = 16_777_217.0 as u64;
        out[8] = 'é' as u64 + b'a' as u64 + (input[0] as char) as u64;
        out[9] = (1 << 31) as u64;
        out[10] = input[0] as _;
        out[11] = u64::from(input[0]) + { let wide: u64 = 7u16.into(); wide };
    }
}

#[kernel]
fn low_bits(x: &[f32], y: &[f64], bytes: &mut [u8], halves: &mut [u16], words: &mut [u32]) {
    let (single, double) = (|n: usize| (x[n] / 3.0).to_bits(), |n: usize| (y[n] / 3.0).to_bits());
    (bytes[0], halves[0]) = (single(0) as u8, single(1) as u16);
    (bytes[2], halves[2], words[0]) = (double(0) as u8, double(1) as u16, double(2) as u32);
}

fn store_low_bits(a: &Accelerator) -> Result<(Vec<u8>, Vec<u16>, Vec<u32>)> {
    let (x, y) = (a.buffer(&[1.0; 2])?, a.buffer(&[1.0; 3])?);
    let (mut bytes, mut halves, mut words) = (a.zeros(3)?, a.zeros(3)?, a.zeros(1)?);
    let call = low_bits::with(&x, &y, &mut bytes, &mut halves, &mut words);
    a.dispatch_kernel(NDRange::new(1), call)?;
    Ok((bytes.to_vec()?, halves.to_vec()?, words.to_vec()?))
}

#[test]
fn the_low_bits_of_a_float_are_stored_as_they_are() {
    everywhere(|a| {
        let expected = (vec![0xab, 0, 0x55], vec![0xaaab, 0, 0x5555], vec![0x5555_5555]);
        store_low_bits(a).map(|stored| assert_eq!(stored, expected))
    });
}
