//! Measures the maths library's errors on seeded samples, and checks its special values.
//! `MATH_SAMPLES` sets the samples for each `f64` function; each `f32` one takes 100 times as many.

use std::f64::consts::{FRAC_PI_2, LN_2};

use astro_float::{BigFloat, Consts, RoundingMode, Sign};
use fastrand::Rng;
use trilby_lang::math::{double, single};

const BITS: usize = 192;
const ROUND: RoundingMode = RoundingMode::None;

/// A float type. Its values travel as `f64`.
#[derive(Clone, Copy, PartialEq)]
struct Format {
    digits: i32,
    max_exponent: i32,
}

const SINGLE: Format = Format { digits: 24, max_exponent: 127 };
const DOUBLE: Format = Format { digits: 53, max_exponent: 1023 };

impl Format {
    fn round(self, x: f64) -> f64 {
        if self == SINGLE { x as f32 as f64 } else { x }
    }

    fn any(self, rng: &mut Rng) -> f64 {
        if self == SINGLE {
            f32::from_bits(rng.u32(..)) as f64
        } else {
            f64::from_bits(rng.u64(..))
        }
    }

    /// The exponent of the last place of a number whose own is `exponent`.
    fn last_place(self, exponent: i32) -> i32 {
        exponent.clamp(1 - self.max_exponent, self.max_exponent) + 1 - self.digits
    }

    /// The base 2 logarithms of where results vanish, turn subnormal and overflow.
    fn edges(self) -> [f64; 3] {
        [1 - self.max_exponent - self.digits, 1 - self.max_exponent, self.max_exponent + 1]
            .map(f64::from)
    }

    /// A number beside `x`, at a distance of any order of magnitude.
    fn near(self, x: f64, rng: &mut Rng) -> f64 {
        x * (1.0 + libm::scalbn(uniform(1.0, rng), -rng.i32(0..self.digits + 2)))
    }

    fn argument(self, rng: &mut Rng) -> f64 {
        let sign = if rng.bool() { 1.0 } else { -1.0 };
        let edge = self.edges()[rng.usize(..3)];
        self.round(match rng.u8(..12) {
            0 | 1 => self.any(rng),
            2 | 3 => uniform(1.0, rng),
            4 => uniform(2.0, rng),
            5 => uniform(7.0, rng),
            6 => uniform(edge, rng),
            7 => libm::scalbn(uniform(1.0, rng), rng.i32(-self.digits..self.digits)),
            8 => self.near(sign, rng),
            9 => self.near(FRAC_PI_2 / 2.0 * (rng.u64(..) >> rng.u32(20..64)) as f64, rng),
            10 => sign * self.near([edge, edge * LN_2, (edge + 1.0) * LN_2][rng.usize(..3)], rng),
            _ => {
                // Where the range reductions change step, and the ends of the format.
                let (root, extreme) = (0.5f64.sqrt(), (edge - 0.5).exp2());
                let seams = [0.5, 0.75, root, 2.0 * root, 2.0 * root - 1.0, 1.0 - root, LN_2 / 2.0];
                let tiny = (self.edges()[0] + rng.f64() * self.digits as f64).exp2();
                sign * self.near(rng.choice([&seams[..], &[extreme, tiny]].concat()).unwrap(), rng)
            }
        })
    }

    fn arguments(self, name: &str, rng: &mut Rng) -> (f64, f64) {
        let (x, y) = (self.argument(rng), self.argument(rng));
        let edge = self.edges()[rng.usize(..3)];
        let target = if rng.bool() { edge * rng.f64() } else { self.near(edge, rng) };
        let in_range = target / x.abs().log2();
        let (x, y) = match (name, rng.u8(..4)) {
            ("powf", 1) => (x, in_range.round()),
            ("powf", 2 | 3) => (x.abs(), in_range),
            ("hypot" | "atan2", 1..) => (x, x * y),
            _ => (x, y),
        };
        (x, self.round(y))
    }

    /// For each exponent, a number that comes unusually close to a multiple of π/2: the greatest
    /// denominator that fits among the convergents of `2ᵉ · 2/π`, times `2ᵉ`.
    fn hardest_angles(self, consts: &mut Consts) -> Vec<f64> {
        let inverse = big(2.0).div(&consts.pi(1536, ROUND), 1536, ROUND);
        let hardest = |exponent: i32| {
            let scaled = shifted(inverse.clone(), exponent).fract();
            let words = scaled.mantissa_digits().unwrap();
            let top = u128::from(words[words.len() - 1]) << 64 | u128::from(words[words.len() - 2]);
            let (mut a, mut b) = (u128::MAX, top >> -scaled.exponent().unwrap());
            let (mut before, mut denominator) = (0, 1);
            while b != 0 && (a / b * denominator + before) >> self.digits == 0 {
                (before, denominator) = (denominator, a / b * denominator + before);
                (a, b) = (b, a % b);
            }
            libm::scalbn(denominator as f64, exponent)
        };
        (2 - self.digits..=self.last_place(self.max_exponent)).map(hardest).collect()
    }
}

fn uniform(limit: f64, rng: &mut Rng) -> f64 {
    limit * rng.i64(..) as f64 / i64::MAX as f64
}

fn shifted(mut x: BigFloat, places: i32) -> BigFloat {
    if !x.is_zero() {
        x.set_exponent(x.exponent().unwrap() + places);
    }
    x
}

/// `BigFloat::from_f64` halves subnormals, so it is given only the significand.
fn big(x: f64) -> BigFloat {
    let (significand, exponent) = libm::frexp(x);
    shifted(BigFloat::from_f64(significand, BITS), exponent)
}

fn big_pow(x: &BigFloat, y: &BigFloat, c: &mut Consts) -> BigFloat {
    let magnitude = x.abs().ln(BITS, ROUND, c).mul(y, BITS, ROUND).exp(BITS, ROUND, c);
    let odd = !shifted(y.clone(), -1).fract().is_zero();
    if x.is_negative() && odd { magnitude.neg() } else { magnitude }
}

fn big_atan2(y: &BigFloat, x: &BigFloat, c: &mut Consts) -> BigFloat {
    let angle = y.div(x, BITS, ROUND).atan(BITS, ROUND, c);
    let mut half_turn = c.pi(BITS, ROUND);
    half_turn.set_sign(y.sign().unwrap_or(Sign::Pos));
    if x.is_negative() { angle.add(&half_turn, BITS, ROUND) } else { angle }
}

/// `2/√π · exp(-x²) · Σ x (2x²)ⁿ / (2n + 1)!!`, whose terms all have one sign.
fn big_erf(x: &BigFloat, c: &mut Consts) -> BigFloat {
    // Beyond 8, erf is within 2⁻⁹⁶ of one.
    let x = x.clamp(&big(-8.0), &big(8.0));
    let square = x.mul(&x, BITS, ROUND);
    let (mut term, mut total, mut n) = (x.clone(), x, 0.5);
    while term.exponent() > total.exponent().map(|e| e - 100) {
        n += 1.0;
        term = term.mul(&square, BITS, ROUND).div(&big(n), BITS, ROUND);
        total = total.add(&term, BITS, ROUND);
    }
    let factor =
        square.neg().exp(BITS, ROUND, c).div(&c.pi(BITS, ROUND).sqrt(BITS, ROUND), BITS, ROUND);
    shifted(total.mul(&factor, BITS, ROUND), 1)
}

/// In the tail, `exp(-x²) / √π` over the continued fraction `x + (1/2) / (x + (2/2) / (x + …))`.
fn big_erfc(x: &BigFloat, c: &mut Consts) -> BigFloat {
    if *x < big(3.0) {
        return big(1.0).sub(&big_erf(x, c), BITS, ROUND);
    }
    let step = |rest: BigFloat, n: u32| {
        x.add(&big(f64::from(n) / 2.0).div(&rest, BITS, ROUND), BITS, ROUND)
    };
    let divisor =
        (1..150).rev().fold(x.clone(), step).mul(&c.pi(BITS, ROUND).sqrt(BITS, ROUND), BITS, ROUND);
    x.mul(x, BITS, ROUND).neg().exp(BITS, ROUND, c).div(&divisor, BITS, ROUND)
}

fn big_gamma(x: &BigFloat, c: &mut Consts) -> BigFloat {
    let size = big_ln_gamma(x, c).exp(BITS, ROUND, c);
    if x.is_negative() && !shifted(x.floor(), -1).fract().is_zero() { size.neg() } else { size }
}

/// Stirling's series, after steps up to where it is good to 2⁻¹¹⁰. Far below zero, the reflection formula.
fn big_ln_gamma(x: &BigFloat, c: &mut Consts) -> BigFloat {
    let pi = c.pi(BITS, ROUND);
    if *x < big(-300.0) {
        let sine = pi.mul(&x.fract(), BITS, ROUND).sin(BITS, ROUND, c);
        let ratio = pi.div(&x.mul(&sine, BITS, ROUND).abs(), BITS, ROUND);
        return ratio.ln(BITS, ROUND, c).sub(&big_ln_gamma(&x.abs(), c), BITS, ROUND);
    }
    let (mut x, mut steps) = (x.clone(), big(1.0));
    while x < big(300.0) {
        (steps, x) = (steps.mul(&x, BITS, ROUND), x.add(&big(1.0), BITS, ROUND));
    }
    let root_tau = shifted(pi, 1).sqrt(BITS, ROUND);
    let mut total =
        x.sub(&big(0.5), BITS, ROUND).mul(&x.ln(BITS, ROUND, c), BITS, ROUND).sub(&x, BITS, ROUND);
    total = total.add(&root_tau.div(&steps.abs(), BITS, ROUND).ln(BITS, ROUND, c), BITS, ROUND);
    for (n, divisor) in
        [12.0, -360.0, 1260.0, -1680.0, 1188.0, -360_360.0 / 691.0].into_iter().enumerate()
    {
        let divisor = x.powi(2 * n + 1, BITS, ROUND).mul(&big(divisor), BITS, ROUND);
        total = total.add(&divisor.reciprocal(BITS, ROUND), BITS, ROUND);
    }
    total
}

/// `f(x)` for a function that is `x` to within 2⁻⁹⁰ where computing it would cancel.
fn unless_tiny(x: &BigFloat, f: impl FnOnce() -> BigFloat) -> BigFloat {
    if x.exponent() < Some(-90) { x.clone() } else { f() }
}

struct Function {
    name: &'static str,
    single: fn(f32, f64) -> f32,
    double: fn(f64, f64) -> f64,
    /// The reference for `f32`, and for the special values of both types.
    libm: fn(f64, f64) -> f64,
    /// The reference for `f64`.
    exact: fn(&BigFloat, &BigFloat, &mut Consts) -> BigFloat,
}

macro_rules! functions {
    (|$x:ident, $y:ident, $c:ident| $($name:ident($($second:ty)?) = $libm:expr, $exact:expr;)*) => {
        #[allow(unused_variables, reason = "most functions take one argument")]
        const FUNCTIONS: &[Function] = &[$(Function {
            name: stringify!($name),
            single: |x, y| single::$name(x $(, y as $second)?),
            double: |x, y| double::$name(x $(, y as $second)?),
            libm: |$x, $y| $libm,
            exact: |$x, $y, $c| $exact,
        }),*];
    };
}

functions! { |x, y, c|
    exp() = libm::exp(x), x.exp(BITS, ROUND, c);
    exp2() = libm::exp2(x), x.mul(&c.ln_2(BITS, ROUND), BITS, ROUND).exp(BITS, ROUND, c);
    exp_m1() = libm::expm1(x),
        unless_tiny(x, || x.max(&big(-99.0)).exp(BITS, ROUND, c).sub(&big(1.0), BITS, ROUND));
    ln() = libm::log(x), x.ln(BITS, ROUND, c);
    log2() = libm::log2(x), x.ln(BITS, ROUND, c).div(&c.ln_2(BITS, ROUND), BITS, ROUND);
    log10() = libm::log10(x), x.ln(BITS, ROUND, c).div(&c.ln_10(BITS, ROUND), BITS, ROUND);
    ln_1p() = libm::log1p(x), unless_tiny(x, || x.add(&big(1.0), BITS, ROUND).ln(BITS, ROUND, c));
    powf(_) = libm::pow(x, y), big_pow(x, y, c);
    cbrt() = libm::cbrt(x), x.cbrt(BITS, ROUND);
    hypot(_) = libm::hypot(x, y),
        x.mul(x, BITS, ROUND).add(&y.mul(y, BITS, ROUND), BITS, ROUND).sqrt(BITS, ROUND);
    sin() = libm::sin(x), x.sin(BITS, ROUND, c);
    cos() = libm::cos(x), x.cos(BITS, ROUND, c);
    tan() = libm::tan(x), x.tan(BITS, ROUND, c);
    asin() = libm::asin(x), x.asin(BITS, ROUND, c);
    acos() = libm::acos(x), x.acos(BITS, ROUND, c);
    atan() = libm::atan(x), x.atan(BITS, ROUND, c);
    atan2(_) = libm::atan2(x, y), big_atan2(x, y, c);
    sinh() = libm::sinh(x), x.sinh(BITS, ROUND, c);
    cosh() = libm::cosh(x), x.cosh(BITS, ROUND, c);
    tanh() = libm::tanh(x), x.clamp(&big(-99.0), &big(99.0)).tanh(BITS, ROUND, c);
    erf() = libm::erf(x), big_erf(x, c);
    asinh() = libm::asinh(x), unless_tiny(x, || x.asinh(BITS, ROUND, c));
    acosh() = if x < 1.0 { f64::NAN } else { libm::acosh(x) }, x.acosh(BITS, ROUND, c);
    atanh() = libm::atanh(x), unless_tiny(x, || x.atanh(BITS, ROUND, c));
    erfc() = libm::erfc(x), big_erfc(x, c);
    gamma() = libm::tgamma(x), big_gamma(x, c);
    ln_gamma() = libm::lgamma(x), big_ln_gamma(x, c);
}

impl Function {
    fn call(&self, format: Format, x: f64, y: f64) -> f64 {
        if format == SINGLE { (self.single)(x as f32, y) as f64 } else { (self.double)(x, y) }
    }

    /// The distance from the true value, in units of its last place. Overflow counts as the value
    /// after the greatest. The distance is infinite for a wrong sign or NaN, and for any difference
    /// where an operand is zero or infinite.
    fn error(&self, format: Format, (x, y): (f64, f64), consts: &mut Consts) -> f64 {
        let (got, close) = (self.call(format, x, y), (self.libm)(x, y));
        let rounded = format.round(close);
        let binary = matches!(self.name, "powf" | "hypot" | "atan2");
        let special = |x: f64| x == 0.0 || !x.is_finite();
        let same = got.to_bits() == rounded.to_bits() || (got.is_nan() && rounded.is_nan());
        if special(x) || (binary && special(y)) || got.is_nan() || close.is_nan() {
            return if same { 0.0 } else { f64::INFINITY };
        }
        if got.is_sign_negative() != rounded.is_sign_negative() {
            return f64::INFINITY;
        }
        if same && got.is_infinite() {
            return 0.0;
        }
        let overflow = format.max_exponent + 1;
        // Near its negative zeros, the logarithm is only as good as the gamma function.
        let least = if self.name == "ln_gamma" && x < 0.0 { 0 } else { i32::MIN };
        if format == SINGLE || close == 0.0 {
            let got = got.abs().min(libm::scalbn(1.0, overflow)).copysign(got);
            return libm::scalbn(
                (got - close).abs(),
                -format.last_place(libm::ilogb(close).max(least)),
            );
        }
        let exact = (self.exact)(&big(x), &big(if binary { y } else { 0.0 }), consts);
        let place = format.last_place(least.max(exact.exponent().expect("a finite reference") - 1));
        let got = if got.is_finite() { big(got) } else { shifted(big(got.signum()), overflow) };
        let error = got.sub(&exact, BITS, ROUND);
        let top = error.mantissa_digits().and_then(<[_]>::last).map_or(0.0, |&word| word as f64);
        libm::scalbn(top, error.exponent().unwrap() - 64 - place)
    }
}

/// Prints each function's worst error over its `cases`, and fails if any is over 2 ULP.
fn check(format: Format, mut cases: impl FnMut(&str) -> Box<dyn Iterator<Item = (f64, f64)>>) {
    let mut consts = Consts::new().unwrap();
    let mut failed = Vec::new();
    println!("\nWorst errors with {} digits:", format.digits);
    for function in FUNCTIONS {
        let errors = cases(function.name).map(|at| (function.error(format, at, &mut consts), at));
        let (worst, at) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        println!("{:8} {worst:.2} ULP at {at:?}", function.name);
        failed.extend((worst > 2.0).then_some(function.name));
    }
    assert!(failed.is_empty(), "over 2 ULP: {failed:?}");
}

fn check_samples(format: Format, factor: usize) {
    let samples = std::env::var("MATH_SAMPLES").map_or(2000, |text| text.parse().unwrap());
    let angles = format.hardest_angles(&mut Consts::new().unwrap());
    check(format, |name| {
        let (name, mut rng) = (name.to_owned(), Rng::with_seed(1));
        let hard = if matches!(&*name, "sin" | "cos" | "tan") { angles.clone() } else { vec![] };
        let random = (0..samples * factor).map(move |_| format.arguments(&name, &mut rng));
        Box::new(random.chain(hard.into_iter().map(|x| (x, 0.0))))
    });
}

#[test]
fn accuracy_of_f32() {
    check_samples(SINGLE, 100);
}

#[test]
fn accuracy_of_f64() {
    check_samples(DOUBLE, 1);
}

#[test]
fn special_values() {
    for format in [SINGLE, DOUBLE] {
        let [vanishing, normal, _] = format.edges();
        let max = if format == SINGLE { f32::MAX as f64 } else { f64::MAX };
        let whole = f64::from(format.digits).exp2();
        let ends = [f64::NAN, f64::INFINITY, max, normal.exp2(), (vanishing + 1.0).exp2()];
        let beside_one = [1.0 - 1.0 / whole, 1.0 + 2.0 / whole];
        let plain = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, whole - 1.0, whole];
        let values = [&ends[..], &beside_one, &plain].concat();
        let values: Vec<_> = values.into_iter().flat_map(|x| [x, -x]).collect();
        check(format, |name| {
            let seconds = match name {
                "powf" | "hypot" | "atan2" => values.clone(),
                _ => vec![0.0],
            };
            let pairs = values.iter().flat_map(|&x| seconds.iter().map(move |&y| (x, y)));
            Box::new(pairs.collect::<Vec<_>>().into_iter())
        });
    }
}

#[test]
fn results_that_fit_are_exact() {
    for n in -1074..1024 {
        let x = libm::scalbn(1.0, n);
        assert_eq!(double::exp2(n as f64), x);
        assert_eq!(double::log2(x), n as f64);
    }
    for n in -149..128 {
        let x = libm::scalbnf(1.0, n);
        assert_eq!(single::exp2(n as f32), x);
        assert_eq!(single::log2(x), n as f32);
    }
    for n in 0..=22 {
        assert_eq!(double::log10(10u128.pow(n) as f64), n as f64);
        assert_eq!(single::log10(10u128.pow(n) as f32), n as f32);
    }
    for base in 1..=256u64 {
        let cube = base.pow(3);
        assert_eq!(
            (single::cbrt(cube as f32), double::cbrt(cube as f64)),
            (base as f32, base as f64)
        );
    }
    for base in 1..=4096u64 {
        for (n, power) in (1..53).map_while(|n| Some((n as i32, base.checked_pow(n)?))) {
            let singles = [single::powi(base as f32, n), single::powf(base as f32, n as f32)];
            assert!(power > 1 << 24 || singles == [power as f32; 2], "{base}^{n}");
            assert!(power > 1 << 53 || double::powi(base as f64, n) == power as f64, "{base}^{n}");
        }
    }
}

#[test]
fn powi_has_the_bits_of_the_standard_one() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..20_000 {
        let (x, n) = (SINGLE.argument(&mut rng), rng.i32(..) >> rng.u32(..32));
        let ours = (single::powi(x as f32, n), double::powi(x, n));
        assert_eq!(
            format!("{ours:?}"),
            format!("{:?}", ((x as f32).powi(n), x.powi(n))),
            "{x}^{n}"
        );
    }
}
