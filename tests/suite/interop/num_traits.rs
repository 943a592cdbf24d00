//! Generic code with the bounds of `num-traits`.

use trilby::{
    num_traits::{
        AsPrimitive, Bounded, Float, FloatConst, FromPrimitive, NumCast, PrimInt, Signed,
        ToPrimitive, WrappingMul, Zero,
    },
    prelude::{DeviceType, device, kernel},
};

use crate::{harness::assert_error, standard::as_on_host};

/// A name for several bounds, as crates have.
trait Real: Float + FloatConst + FromPrimitive {}

impl<T: Float + FloatConst + FromPrimitive> Real for T {}

#[device]
fn floats<T: Real>(x: T, y: T) -> [T; 20] {
    let half = T::from(0.5).unwrap();
    let flags =
        x.is_nan() as u8 + 2 * x.is_zero() as u8 + 4 * y.is_one() as u8 + 8 * x.is_normal() as u8;
    [
        (x * x + y * y + T::one()).sqrt(),
        x.abs().max(half),
        x.min(T::epsilon()),
        x.mul_add(y, half),
        x.floor(),
        x.round(),
        x.fract(),
        x.signum(),
        x.recip(),
        x.clamp(-half, half),
        x.to_radians(),
        x.powi(2),
        T::sqrt(y),
        T::PI() * T::LN_2(),
        T::zero(),
        T::max_value(),
        T::neg_infinity(),
        T::min_positive_value(),
        T::from_u8(flags).unwrap(),
        T::zero().cos(),
    ]
}

#[device]
fn signs<T: Signed + Copy>(x: T) -> (T, T, (bool, bool)) {
    (x.abs(), x.signum(), (x.is_positive(), x.is_negative()))
}

#[device]
fn integers<T: PrimInt + WrappingMul>(x: T, y: T) -> ([T; 5], Option<T>, u32) {
    let all = [x.rotate_left(3), x.swap_bytes(), x.wrapping_mul(&y), x.max(y) >> 1, T::one() << 2];
    (all, x.checked_add(&y), x.count_ones() + y.leading_zeros())
}

#[device]
fn casts<T: ToPrimitive + AsPrimitive<i16>, U: NumCast + Bounded>(
    x: T,
) -> ([Option<i64>; 4], Option<f32>, (U, i16)) {
    let narrow = [
        x.to_i8().map(|it| it as i64),
        x.to_u8().map(|it| it as i64),
        x.to_i32().map(|it| it as i64),
        x.to_i64(),
    ];
    (narrow, x.to_f32(), (U::from(x).unwrap_or(U::max_value()), x.as_()))
}

as_on_host! {
    fn floats_have_the_traits_of_num_traits(a, b: f64 = [0.0, -0.0, -0.9, 1.0, -128.5, 255.9, 2147483648.0, 9.3e18, 1e300, f64::NAN]) {
        =>
        (floats(a, b), floats(a as f32, b as f32)),
        (signs(a), signs(a as f32)),
        (casts::<f64, u64>(a), casts::<f32, i128>(a as f32), casts::<f32, u8>(a as f32)),
    }

    fn integers_have_the_traits_of_num_traits(a, b: i64 = [0, 1, -1, 127, 128, -129, 1 << 31, i64::MAX]) {
        =>
        (integers(a, b), integers(a as u8, b as u8), signs(a as i32 / 2)),
        (casts::<i64, u32>(a), casts::<u128, f32>(a as u128), casts::<usize, i8>(a as usize)),
    }
}

#[test]
fn a_type_of_ones_own_is_refused() {
    #[derive(DeviceType)]
    struct Count(u32);

    impl std::ops::Add for Count {
        type Output = Self;

        fn add(self, other: Self) -> Self {
            Self(self.0 + other.0)
        }
    }

    impl Zero for Count {
        fn zero() -> Self {
            Self(0)
        }

        fn is_zero(&self) -> bool {
            self.0 == 0
        }
    }

    #[device]
    fn zero<T: Zero>() -> T {
        T::zero()
    }

    #[kernel]
    fn case(out: &mut [u32]) {
        out[0] = zero::<Count>().0;
    }
    assert_error(case::model(), &["only for primitives", "Count"]);
}

#[device]
fn by_the_trait<T: PrimInt, U: PrimInt>(x: T) -> [U; 3] {
    let ones = NumCast::from(PrimInt::count_ones(x)).unwrap_or_else(Zero::zero);
    [NumCast::from(x).unwrap_or(Bounded::max_value()), ones, trilby::num_traits::One::one()]
}

as_on_host! {
    fn a_function_is_called_by_its_trait(a, b: i32 = [0, -7, 300]) {
        =>
        (by_the_trait::<i32, u8>(a), by_the_trait::<u64, i16>(b as u64)),
        (Float::sqrt(a as f32), <u8 as NumCast>::from(b), <i64 as Zero>::zero()),
    }
}

#[device]
fn by_functions<T: Signed + NumCast + PartialOrd + Copy>(x: T, y: T) -> ([T; 6], Option<u8>) {
    use trilby::num_traits::{self, clamp_max, one};

    let clamped = num_traits::clamp(x, num_traits::zero(), one());
    let limited = [num_traits::clamp_min(x, y), clamp_max(x, y)];
    let all = [clamped, limited[0], limited[1], num_traits::abs(x), num_traits::signum(y), one()];
    (all, num_traits::cast(x))
}

as_on_host! {
    fn its_functions_are_those_of_the_host(a, b: f32 = [-0.0, -2.5, 0.25, 300.0, f32::NAN]) {
        =>
        by_functions(a, b),
        by_functions(a as i16, b as i16),
    }
}

as_on_host! {
    fn powers(a, b: u8 = [0, 1, 3, 5, 6, 16, 200]) {
        =>
        (trilby::num_traits::pow(a as f32 * 0.37, b as usize), trilby::num_traits::pow(a, b as usize)),
        trilby::num_traits::checked_pow(a, b as usize),
    }
}
