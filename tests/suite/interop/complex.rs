use std::ops::{Mul, MulAssign, Neg};

use trilby::{num_complex::Complex, prelude::*};

use crate::harness::{everywhere, output};

/// Generic code finds the operators through the type.
#[device]
fn negated_cube<T: Copy + Mul<Output = T> + MulAssign + Neg<Output = T>>(z: T) -> T {
    let mut cube = z * z;
    cube *= z;
    -cube
}

macro_rules! complex {
    ($($name:ident: $ty:ident),*) => {$(
        #[test]
        fn $name() {
            type Z = Complex<$ty>;

            #[device]
            #[allow(clippy::op_ref)]
            fn exact(a: Z, b: Z) -> [Z; 40] {
                let (x, mut by_complex, mut by_real) = (b.re, [a; 4], [a; 4]);
                by_complex[0] += b;
                by_complex[1] -= b;
                by_complex[2] *= b;
                by_complex[3] /= b;
                by_real[0] += x;
                by_real[1] -= x;
                by_real[2] *= x;
                by_real[3] /= x;
                let ([c, d, e, f], [g, h, i, j]) = (by_complex, by_real);
                let flags = (a == b) as u8 + 2 * a.is_nan() as u8 + 4 * a.is_finite() as u8;
                [
                    a + b, a - b, a * b, a / b, a + x, a - x, a * x, a / x, x + a, x - a, x * a, x / a, c, d, e, f, g, h, i, j,
                    negated_cube(a), a.conj(), a.inv(), a.scale(x), a.unscale(x), a * Z::i(),
                    Complex::new(a.norm_sqr(), a.l1_norm()), Complex { re: flags as $ty, im: Z::ONE.re },
                    a.powu(0), a.powu(12), a.powi(-3), [a, b].iter().sum(), [a, b].into_iter().product(), &a * &b,
                    Z::from(x) + Z::default(), Z::new(a.is_infinite() as u8 as $ty, a.is_normal() as u8 as $ty),
                    a % b, a % x, x % a, { let mut left = a; left %= b; left },
                ]
            }
            #[device]
            fn rounded(a: Z) -> [Z; 30] {
                let (radius, phase) = a.to_polar();
                [
                    a.exp(), Z::new(a.re + 1000.0, a.im).exp(), a.ln(), a.sqrt(), Z::cis(a.re), Z::from_polar(a.re, a.im), Z::new(radius, phase), Z::new(a.norm(), a.arg()),
                    a.cbrt(), a.powf(0.7), a.powc(Z::new(0.2, 0.3)), a.expf(1.5), a.exp2(), a.log(3.0), a.log2(), a.log10(),
                    a.finv(), Z::i().fdiv(a), a.sin(), a.cos(), a.tan(), a.sinh(), a.cosh(), a.tanh(), a.asin(), a.acos(),
                    a.atan(), a.asinh(), a.acosh(), a.atanh(),
                ]
            }
            #[kernel]
            fn all(kc: &KernelContext, values: &[Z], b: Z, out: &mut [[Z; 70]]) {
                let i = kc.global_id().x;
                out[i][..40].copy_from_slice(&exact(values[i], b));
                out[i][40..].copy_from_slice(&rounded(values[i]));
            }

            let parts = [0.0, -0.0, 1.0, 0.3, -1.7, $ty::INFINITY, $ty::NEG_INFINITY, $ty::NAN];
            let values: Vec<Z> = parts.iter().flat_map(|&re| parts.map(|im| Z::new(re, im))).collect();
            everywhere(|a| {
                for b in [Z::new(0.3, -1.7), Z::new(-0.0, 0.0)] {
                    let run = |out: &mut Buffer<_>| a.dispatch_kernel(NDRange::new(values.len()), all::with(&a.buffer(&values)?, b, out));
                    for (&value, found) in values.iter().zip(output(a, values.len(), run)?) {
                        let expected = exact(value, b).into_iter().chain(rounded(value));
                        for (position, (found, expected)) in found.into_iter().zip(expected).enumerate() {
                            let agree = |x: $ty, y: $ty| {
                                let is_near = position >= 40 && x != y && (x - y).abs() < 16.0 * $ty::EPSILON * y.abs().max(0.5);
                                x.to_bits() == y.to_bits() || x.is_nan() && y.is_nan() || is_near
                            };
                            assert!(
                                agree(found.re, expected.re) && agree(found.im, expected.im),
                                "result {position} for {value:?} and {b:?} is {found:?}, not {expected:?}"
                            );
                        }
                    }
                }
                Ok(())
            });
        }
    )*};
}
complex!(complex_singles_compute_as_on_the_host: f32, complex_doubles_compute_as_on_the_host: f64);
