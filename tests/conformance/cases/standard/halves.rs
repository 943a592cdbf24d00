//! `f16` and `bf16` as numbers.

use trilby::{bf16, f16, prelude::*};

use super::as_on_host;

#[device]
fn exact<T: Float>(x: T, y: T) -> [f32; 19] {
    let flags = x.is_nan() as u8 + 2 * x.is_finite() as u8 + 4 * x.is_infinite() as u8;
    // Either of two zeros will do for `f32`.
    let extremes =
        if x == y && const { size_of::<T>() > 2 } { (x, y) } else { (x.min(y), x.max(y)) };
    // On Arm the crate `half` rounds each step of a sum, and starts a product from zero.
    let folds = if const { cfg!(target_arch = "aarch64") && size_of::<T>() == 2 } {
        (x, y)
    } else {
        ([x, y, T::EPSILON, y].iter().copied().sum(), [x, y, y].into_iter().product())
    };
    [
        x.abs(),
        x.sqrt(),
        extremes.0,
        extremes.1,
        x.mul_add(y, T::ONE),
        x.floor(),
        x.ceil(),
        x.trunc(),
        x.round(),
        x.round_ties_even(),
        x.fract(),
        x.recip(),
        x.signum(),
        x.copysign(-T::ONE),
        x.clamp(-T::ONE, T::EPSILON),
        folds.0,
        folds.1,
        (x.cast::<i32>() as f64 / 3.0).cast(),
        flags.cast(),
    ]
    .map(|it: T| it.cast())
}

const VALUES: [f32; 10] = [0.0, -0.0, 1e-6, 0.5, -1.7, 2.5, 1000.3, 6e4, f32::INFINITY, f32::NAN];

as_on_host! {
    fn one_generic_function_serves_halves(a, b: f32 = VALUES) {
        let (x, y, u, v) = (a.cast::<f16>(), b.cast::<f16>(), a.cast::<bf16>(), b.cast::<bf16>());
        =>
        (exact(x, y), exact(u, v), exact(a, b)),
        (x.min(y).to_f64(), f64::from(u.max(v)), (x.sqrt() * &y).cast::<bf16>().to_f32()),
        (x.is_normal(), u.is_normal(), x.is_nan() || x.is_sign_negative()),
        (!x.is_nan() && !y.is_nan()).then(|| (x.total_cmp(&y), x.to_be_bytes())),
        // The host's own functions may differ in the last bit of an `f32`.
        [x.exp(), x.tanh(), x.abs().powf(y), x.abs().log(y), x.powi(3), trilby::erf(x)].map(|it| it.to_f32()),
    }
}
