//! Kernels with one work-item for each element, and no groups.

use std::f32::consts::FRAC_1_SQRT_2;

use trilby::{erf, prelude::*};

#[kernel]
pub fn copy(kc: &KernelContext, from: &[f32], to: &mut [f32]) {
    let i = kc.global_id().x;
    to[i] = from[i];
}

#[kernel]
pub fn saxpy(kc: &KernelContext, a: f32, x: &[f32], y: &mut [f32]) {
    let i = kc.global_id().x;
    y[i] += a * x[i];
}

#[kernel]
pub fn triad(kc: &KernelContext, scale: f32, b: &[f32], c: &[f32], a: &mut [f32]) {
    let i = kc.global_id().x;
    a[i] = b[i] + scale * c[i];
}

/// The prices of European options.
#[kernel]
#[allow(clippy::too_many_arguments)]
pub fn black_scholes(
    kc: &KernelContext,
    rate: f32,
    volatility: f32,
    spot: &[f32],
    strike: &[f32],
    years: &[f32],
    call: &mut [f32],
    put: &mut [f32],
) {
    let i = kc.global_id().x;
    let (spread, drift) = (volatility * years[i].sqrt(), rate + 0.5 * volatility * volatility);
    let d = ((spot[i] / strike[i]).ln() + drift * years[i]) / spread;
    let discounted = strike[i] * (-rate * years[i]).exp();
    let price = spot[i] * normal(d) - discounted * normal(d - spread);
    call[i] = price;
    put[i] = price + discounted - spot[i];
}

/// The distribution function of the standard normal distribution.
#[device]
fn normal(x: f32) -> f32 {
    0.5 + 0.5 * erf(x * FRAC_1_SQRT_2)
}
