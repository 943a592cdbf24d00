//! Kernels that are bound by arithmetic, in groups of [`GROUP`].

use std::sync::atomic::Ordering::Relaxed;

use trilby::{Aligned, AtomicF64, prelude::*};

use super::{GROUP, Quad};

/// Added to each squared distance.
pub const SOFTENING: f32 = 0.01;

/// The acceleration of each body, whose fourth number is its mass.
#[kernel]
pub fn n_body(kc: &KernelContext, bodies: &[Quad<f32>], accelerations: &mut [Quad<f32>]) {
    let tile = kc.shared::<[Quad<f32>; GROUP]>();
    let (i, local) = (kc.global_id().x, kc.local_id().x);
    let [x, y, z, _] = bodies[i].value;
    let (mut ax, mut ay, mut az) = (0.0, 0.0, 0.0);
    for round in 0..bodies.len() / GROUP {
        tile[local] = bodies[round * GROUP + local];
        kc.barrier();
        #[unroll(16)]
        for other in tile.iter() {
            let [other_x, other_y, other_z, mass] = other.value;
            let (dx, dy, dz) = (other_x - x, other_y - y, other_z - z);
            let inverse = 1.0 / dz.mul_add(dz, dy.mul_add(dy, dx.mul_add(dx, SOFTENING))).sqrt();
            let pull = mass * inverse * inverse * inverse;
            (ax, ay, az) = (dx.mul_add(pull, ax), dy.mul_add(pull, ay), dz.mul_add(pull, az));
        }
        kc.barrier();
    }
    accelerations[i] = Aligned::new([ax, ay, az, 0.0]);
}

/// The generator of the NAS benchmarks multiplies by 5¹³, modulo 2⁴⁶.
pub const MULTIPLIER: u64 = 1_220_703_125;
pub const SEED: u64 = 271_828_183;
pub const MODULUS: u64 = 1 << 46;
pub const RINGS: usize = 10;

/// NAS EP: each work-item turns its `pairs` of the one random sequence into normal deviates.
/// `totals` gains the count in each square ring, and then the sums of x and y.
#[kernel]
pub fn nas_ep(kc: &KernelContext, pairs: usize, totals: &[AtomicF64]) {
    let (mut state, mut factor, mut skip) = (SEED, MULTIPLIER, 2 * pairs * kc.global_id().x);
    while skip > 0 {
        if skip % 2 == 1 {
            state = state.wrapping_mul(factor);
        }
        (factor, skip) = (factor.wrapping_mul(factor), skip / 2);
    }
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
    let add = |place: usize, own: f64| {
        let sum = kc.warp_reduce(own, |a, b| a + b);
        if kc.lane_id() == 0 {
            totals[place].fetch_add(sum, Relaxed);
        }
    };
    for (ring, &count) in counts.iter().enumerate() {
        add(ring, count as f64);
    }
    add(RINGS, sum_x);
    add(RINGS + 1, sum_y);
}
