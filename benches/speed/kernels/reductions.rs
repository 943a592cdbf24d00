//! Kernels whose work-items combine their values, in groups of [`GROUP`].

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use trilby::{Aligned, AtomicF32, prelude::*};

use super::{GROUP, Quad};

pub const BINS: usize = GROUP;
const WARPS: usize = GROUP / 32;

/// Adds the dot product to `total`, with any number of groups.
#[kernel]
pub fn dot(kc: &KernelContext, a: &[Quad<f32>], b: &[Quad<f32>], total: &[AtomicF32]) {
    let mut sum = 0.0;
    for i in (kc.global_id().x..a.len()).step_by(kc.global_size().x) {
        for (a, b) in a[i].value.into_iter().zip(b[i].value) {
            sum = a.mul_add(b, sum);
        }
    }
    let sum = kc.group_reduce(kc.shared(), sum, |a, b| a + b);
    if kc.local_id().x == 0 {
        total[0].fetch_add(sum, Relaxed);
    }
}

/// Adds to `bins` how often each value occurs, with any number of groups.
#[kernel]
pub fn histogram(kc: &KernelContext, values: &[Quad<u32>], bins: &[AtomicU32]) {
    let (own, local) = (kc.shared::<[AtomicU32; BINS]>(), kc.local_id().x);
    own[local].store(0, Relaxed);
    kc.barrier();
    for i in (kc.global_id().x..values.len()).step_by(kc.global_size().x) {
        for value in values[i].value {
            own[value as usize].fetch_add(1, Relaxed);
        }
    }
    kc.barrier();
    bins[local].fetch_add(own[local].load(Relaxed), Relaxed);
}

/// A matrix in compressed rows times a vector, with one warp for each row.
#[kernel]
pub fn sparse(
    kc: &KernelContext,
    starts: &[u32],
    columns: &[u32],
    values: &[f32],
    x: &[f32],
    y: &mut [f32],
) {
    let (row, lane) = (kc.global_id().x / 32, kc.lane_id());
    let mut sum = 0.0;
    for i in (starts[row] as usize + lane..starts[row + 1] as usize).step_by(32) {
        sum = values[i].mul_add(x[columns[i] as usize], sum);
    }
    let sum = kc.warp_reduce(sum, |a, b| a + b);
    if lane == 0 {
        y[row] = sum;
    }
}

/// One group for each row, of `4 * GROUP * QUADS` numbers, which stay in registers.
#[kernel]
pub fn softmax<const QUADS: usize>(kc: &KernelContext, from: &[Quad<f32>], to: &mut [Quad<f32>]) {
    let scratch = kc.shared::<[f32; 32]>();
    let first = kc.group_id().x * GROUP * QUADS + kc.local_id().x;
    let own: [[f32; 4]; QUADS] = std::array::from_fn(|k| from[first + k * GROUP].value);
    let most = own.iter().fold(f32::MIN, |most, q| most.max(q[0].max(q[1]).max(q[2].max(q[3]))));
    let most = kc.group_reduce(scratch, most, |a, b| a.max(b));
    let own = own.map(|quad| quad.map(|x| (x - most).exp()));
    let sum = own.iter().fold(0.0, |sum, q| sum + ((q[0] + q[1]) + (q[2] + q[3])));
    let scale = 1.0 / kc.group_reduce(scratch, sum, |a, b| a + b);
    for (k, quad) in own.iter().enumerate() {
        to[first + k * GROUP] = Aligned::new(quad.map(|x| x * scale));
    }
}

/// Running sums in two passes, over segments of `tiles * GROUP` quads that must fill `from`.
pub fn scan(
    accelerator: &Accelerator,
    tiles: usize,
    from: &BufferSlice<Quad<u32>>,
    to: &mut BufferSlice<Quad<u32>>,
) -> trilby::Result<()> {
    let segments = from.len() / (tiles * GROUP);
    let (range, mut totals) = (NDRange::groups(segments, GROUP), accelerator.zeros(segments)?);
    accelerator.dispatch_kernel(range, sum_segments::with(tiles, from, &mut totals))?;
    accelerator.dispatch_kernel(range, scan_segments::with(tiles, from, &totals, to))
}

#[kernel]
fn sum_segments(kc: &KernelContext, tiles: usize, from: &[Quad<u32>], totals: &mut [u32]) {
    let (segment, local) = (kc.group_id().x, kc.local_id().x);
    let mut sum = 0;
    for tile in 0..tiles {
        let [a, b, c, d] = from[(segment * tiles + tile) * GROUP + local].value;
        sum += a + b + c + d;
    }
    let sum = kc.group_reduce(kc.shared(), sum, |a, b| a + b);
    if local == 0 {
        totals[segment] = sum;
    }
}

#[kernel]
fn scan_segments(
    kc: &KernelContext,
    tiles: usize,
    from: &[Quad<u32>],
    totals: &[u32],
    to: &mut [Quad<u32>],
) {
    let of_warps = kc.shared::<[u32; WARPS]>();
    let (segment, local) = (kc.group_id().x, kc.local_id().x);
    let earlier: u32 = (local..segment).step_by(GROUP).map(|other| totals[other]).sum();
    let mut carry = kc.group_reduce(kc.shared(), earlier, |a, b| a + b);
    for tile in 0..tiles {
        let i = (segment * tiles + tile) * GROUP + local;
        let [a, b, c, d] = from[i].value;
        let mut end = kc.warp_scan(a + b + c + d, |a, b| a + b);
        if kc.lane_id() == 31 {
            of_warps[local / 32] = end;
        }
        kc.barrier();
        end += carry;
        for (warp, &total) in of_warps.iter().enumerate() {
            end += if warp < local / 32 { total } else { 0 };
            carry += total;
        }
        kc.barrier();
        to[i] = Aligned::new([end - d - c - b, end - d - c, end - d, end]);
    }
}
