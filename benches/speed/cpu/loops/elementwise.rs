//! The loops for `kernels/elementwise.rs`.

use std::f32::consts::FRAC_1_SQRT_2;

use rayon::prelude::*;

use super::CHUNK;

pub fn copy(from: &[f32], to: &mut [f32]) {
    let chunks = to.par_chunks_mut(CHUNK).zip(from.par_chunks(CHUNK));
    chunks.for_each(|(to, from)| to.copy_from_slice(from));
}

pub fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
    y.par_chunks_mut(CHUNK).zip(x.par_chunks(CHUNK)).for_each(|(y, x)| saxpy_chunk(a, x, y));
}

pub fn triad(scale: f32, b: &[f32], c: &[f32], a: &mut [f32]) {
    let chunks = (a.par_chunks_mut(CHUNK), b.par_chunks(CHUNK), c.par_chunks(CHUNK));
    chunks.into_par_iter().for_each(|(a, b, c)| triad_chunk(scale, b, c, a));
}

/// The inputs are spot prices, strike prices and years. The puts follow the calls.
pub fn black_scholes(rate: f32, volatility: f32, inputs: [&[f32]; 3], out: &mut [f32]) {
    let (calls, puts) = out.split_at_mut(inputs[0].len());
    let [spot, strike, years] = inputs.map(|input| input.par_chunks(CHUNK));
    let chunks = (spot, strike, years, calls.par_chunks_mut(CHUNK), puts.par_chunks_mut(CHUNK));
    chunks.into_par_iter().for_each(|(spot, strike, years, calls, puts)| {
        price_chunk(rate, volatility, [spot, strike, years], calls, puts)
    });
}

for_host! {
    fn saxpy_chunk(a: f32, x: &[f32], y: &mut [f32]) {
        for (y, x) in y.iter_mut().zip(x) {
            *y += a * x;
        }
    }

    fn triad_chunk(scale: f32, b: &[f32], c: &[f32], a: &mut [f32]) {
        for ((a, b), c) in a.iter_mut().zip(b).zip(c) {
            *a = b + scale * c;
        }
    }

    fn price_chunk(
        rate: f32,
        volatility: f32,
        inputs: [&[f32]; 3],
        calls: &mut [f32],
        puts: &mut [f32],
    ) {
        let normal = |x: f32| 0.5 + 0.5 * trilby::erf(x * FRAC_1_SQRT_2);
        let drift = rate + 0.5 * volatility * volatility;
        for (i, (call, put)) in calls.iter_mut().zip(puts).enumerate() {
            let (spot, strike, years) = (inputs[0][i], inputs[1][i], inputs[2][i]);
            let spread = volatility * years.sqrt();
            let d = ((spot / strike).ln() + drift * years) / spread;
            let discounted = strike * (-rate * years).exp();
            *call = spot * normal(d) - discounted * normal(d - spread);
            *put = *call + discounted - spot;
        }
    }
}
