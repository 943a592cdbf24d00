//! The loops for `kernels/simulations.rs`.

use rayon::prelude::*;

use crate::kernels::simulations::{MODULUS, MULTIPLIER, RINGS, SEED, SOFTENING};

/// The count in each ring, and then the sums of x and y.
type Totals = [f64; RINGS + 2];

pub fn n_body(bodies: &[[f32; 4]], accelerations: &mut [[f32; 4]]) {
    accelerations.par_iter_mut().zip(bodies).for_each(|(out, own)| *out = pull_on(own, bodies));
}

/// Adds that many pairs to `totals`, in batches as long as those of the NAS code.
pub fn nas_ep(pairs: usize, totals: &mut [f64]) {
    const BATCH: usize = 1 << 16;
    let add = |a: Totals, b: Totals| std::array::from_fn(|place| a[place] + b[place]);
    let batches = (0..pairs / BATCH).into_par_iter().map(|batch| deviates(batch * BATCH, BATCH));
    let all = batches.reduce(Totals::default, add);
    totals.iter_mut().zip(all).for_each(|(total, own)| *total += own);
}

for_host! {
    fn pull_on(own: &[f32; 4], bodies: &[[f32; 4]]) -> [f32; 4] {
        let (mut ax, mut ay, mut az) = (0.0, 0.0, 0.0);
        for [x, y, z, mass] in bodies {
            let (dx, dy, dz) = (x - own[0], y - own[1], z - own[2]);
            let inverse = 1.0 / dz.mul_add(dz, dy.mul_add(dy, dx.mul_add(dx, SOFTENING))).sqrt();
            let pull = mass * inverse * inverse * inverse;
            (ax, ay, az) = (dx.mul_add(pull, ax), dy.mul_add(pull, ay), dz.mul_add(pull, az));
        }
        [ax, ay, az, 0.0]
    }

    fn deviates(first: usize, pairs: usize) -> Totals {
        let mut state = SEED.wrapping_mul(MULTIPLIER.wrapping_pow(2 * first as u32));
        let mut next = || {
            state = state.wrapping_mul(MULTIPLIER) % MODULUS;
            state as f64 * (2.0 / MODULUS as f64) - 1.0
        };
        let (mut counts, mut sum_x, mut sum_y) = ([0u32; RINGS], 0.0, 0.0);
        for _ in 0..pairs {
            let (x, y) = (next(), next());
            let square = x * x + y * y;
            if square <= 1.0 {
                let scale = (-2.0 * square.ln() / square).sqrt();
                let (x, y) = (x * scale, y * scale);
                counts[x.abs().max(y.abs()) as usize] += 1;
                (sum_x, sum_y) = (sum_x + x, sum_y + y);
            }
        }
        let mut totals = Totals::default();
        totals[..RINGS].copy_from_slice(&counts.map(f64::from));
        (totals[RINGS], totals[RINGS + 1]) = (sum_x, sum_y);
        totals
    }
}
