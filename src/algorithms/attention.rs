//! Attention, in one pass over the keys, without ever storing the scores (Dao's "flash attention").
//!
//! A group takes a block of queries, 64 for each consuming team. One warp streams the keys and the values
//! through two rings. For each slab of keys a team computes the scores, turns them into weights against
//! the greatest score so far, scales down what it had summed, and adds the weighted values. While one
//! team does that arithmetic, the tensor cores work for another.
//!
//! Where that gives a warp anything but finite numbers, it works its rows out again, slowly and in `f64`. So
//! neither an overflow on the way nor a value that is masked can poison a result.

use std::{any::type_name, f32::consts::LOG2_E};

use super::{Format, LANES, check_matrix, is_gpu, quickest_first};
use crate::{Call, Error, Result, bf16, f16, matrix::*, prelude::*};

/// The queries of a team.
const ROWS: usize = 64;
/// The queries of a warp.
const WARP_ROWS: usize = ROWS * LANES / TEAM;
/// The greatest weight is 2 to this power, so that the small ones keep their digits in an `f16`.
const LIFT: f32 = 15.0;
/// Up to this size, the rounding of a scaled score is lost in that of its weight.
const NEAR: f32 = 4096.0;

/// How quickly a multiprocessor works with one, two and three teams, as a share of the best.
const PACES: [f32; 3] = [0.6, 0.93, 1.0];

/// The sizes of an [`attention`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Heads {
    /// How many heads there are, in all sequences of the batch together.
    pub count: usize,
    /// How many queries each has.
    pub queries: usize,
    /// How many keys each has, and as many values.
    pub keys: usize,
    /// The length of a query, a key and a value: 64 or 128.
    pub size: usize,
}

/// Which keys a query sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mask {
    /// All.
    None,
    /// Query `i` sees the keys up to and including `i`.
    Causal,
}

/// Sets `out` to `softmax(q kᵀ / √size) v` for each head. Each buffer holds one head after another, with a
/// row for each query or key.
pub fn attention<H: Half>(
    accelerator: &Accelerator,
    [q, k, v]: [&BufferSlice<H>; 3],
    out: &mut BufferSlice<H>,
    heads: Heads,
    mask: Mask,
) -> Result<()> {
    let inputs = [q.cast()?, k.cast()?, v.cast()?];
    attention_of_bits(accelerator, Format::of::<H>(), inputs, out.cast_mut()?, heads, mask)
}

fn attention_of_bits(
    accelerator: &Accelerator,
    format: Format,
    inputs: [&BufferSlice<u16>; 3],
    out: &mut BufferSlice<u16>,
    heads: Heads,
    mask: Mask,
) -> Result<()> {
    match format {
        Format::F16 => attention_as::<f16>(accelerator, inputs, out.cast_mut()?, heads, mask),
        Format::Bf16 => attention_as::<bf16>(accelerator, inputs, out.cast_mut()?, heads, mask),
    }
}

fn attention_as<H: Half>(
    accelerator: &Accelerator,
    [q, k, v]: [&BufferSlice<u16>; 3],
    out: &mut BufferSlice<H>,
    heads: Heads,
    mask: Mask,
) -> Result<()> {
    let Heads { count, queries, keys, size } = heads;
    let lengths = [
        ("q", q.len(), queries),
        ("k", k.len(), keys),
        ("v", v.len(), keys),
        ("out", out.len(), queries),
    ];
    for (name, len, rows) in lengths {
        check_matrix("attention", name, len, &[count, rows, size])?;
    }
    let job = Job { accelerator, inputs: [q.cast()?, k.cast()?, v.cast()?], heads };
    match (size, mask) {
        (64 | 128, _) if out.is_empty() => Ok(()),
        (64, Mask::None) => job.run::<64, false>(out),
        (64, Mask::Causal) => job.run::<64, true>(out),
        (128, Mask::None) => job.run::<128, false>(out),
        (128, Mask::Causal) => job.run::<128, true>(out),
        _ => Err(Error::Buffer(format!("`attention` needs heads of size 64 or 128, not {size}"))),
    }
}

struct Job<'a, H> {
    accelerator: &'a Accelerator,
    inputs: [&'a BufferSlice<H>; 3],
    heads: Heads,
}

impl<H: Half> Job<'_, H> {
    fn run<const D: usize, const CAUSAL: bool>(&self, out: &mut BufferSlice<H>) -> Result<()> {
        let (accelerator, Heads { count, queries, keys, .. }) = (self.accelerator, self.heads);
        let mut with =
            |position: usize, dispatch: &mut dyn FnMut(NDRange, Call<'_>) -> Result<()>| {
                // All but those for 48 KiB have slabs of one size, so that the choice changes no bit.
                let (range, call) = match position {
                    0 => self.call::<D, CAUSAL, 1, 128, 1>(out),
                    1 => self.call::<D, CAUSAL, 2, 128, 2>(out),
                    2 => self.call::<D, CAUSAL, 3, 128, 2>(out),
                    _ if D == 64 => self.call::<D, CAUSAL, 1, 64, 2>(out),
                    _ => self.call::<D, CAUSAL, 1, 32, 1>(out),
                };
                dispatch(range, call)
            };
        if !is_gpu(accelerator) {
            return with(PACES.len(), &mut |range, call| accelerator.dispatch_kernel(range, call));
        }
        let time = |position: usize| {
            let groups = count * queries.div_ceil((position + 1) * ROWS);
            (groups.div_ceil(accelerator.cores()) * (position + 1)) as f32 / PACES[position]
        };
        let name = || format!("{} of {D}, causal {CAUSAL}", type_name::<Self>());
        accelerator.dispatch_best(
            &name,
            &[count, queries, keys],
            (&quickest_first::<4>(time), None),
            &mut with,
        )
    }

    fn call<
        'c,
        const D: usize,
        const CAUSAL: bool,
        const TEAMS: usize,
        const KEYS: usize,
        const STAGES: usize,
    >(
        &'c self,
        out: &'c mut BufferSlice<H>,
    ) -> (NDRange, Call<'c>) {
        let ([q, k, v], Heads { count, queries, keys, .. }) = (self.inputs, self.heads);
        let range = NDRange::groups(count * queries.div_ceil(TEAMS * ROWS), (TEAMS + 1) * TEAM);
        (range, attend::with::<H, D, CAUSAL, TEAMS, KEYS, STAGES>(q, k, v, out, queries, keys))
    }
}

/// `D` is the size of a head, and `KEYS` that of a slab.
#[kernel]
fn attend<
    H: Half,
    const D: usize,
    const CAUSAL: bool,
    const TEAMS: usize,
    const KEYS: usize,
    const STAGES: usize,
>(
    kc: &KernelContext,
    q: &[H],
    k: &[H],
    v: &[H],
    out: &mut [H],
    queries: usize,
    keys: usize,
) {
    // The last queries come first, since they see the most keys.
    let blocks = queries.div_ceil(TEAMS * ROWS);
    let (head, top) =
        (kc.group_id().x / blocks, (blocks - 1 - kc.group_id().x % blocks) * (TEAMS * ROWS));
    let slabs = if CAUSAL { keys.min(top + TEAMS * ROWS) } else { keys }.div_ceil(KEYS);
    let inputs = [q, k, v];
    let q = Matrix::<H>::new(q, [queries, D]).plane(head);
    let k = Matrix::<H, true>::new(k, [D, keys]).plane(head);
    let v = Matrix::<H>::new(v, [keys, D]).plane(head);
    let tiles = (
        kc.shared::<[Tile<H, ROWS, D>; TEAMS]>(),
        kc.shared::<[Tile<H, D, KEYS, true>; STAGES]>(),
        kc.shared::<[Tile<H, KEYS, D>; STAGES]>(),
    );
    let rings = (
        Pipeline::new(kc, kc.shared::<Signals<1>>(), 4 * TEAMS),
        Pipeline::new(kc, kc.shared::<Signals<STAGES>>(), 4 * TEAMS),
        Pipeline::new(kc, kc.shared::<Signals<STAGES>>(), 4 * TEAMS),
    );
    kc.in_roles(
        (tiles, rings),
        |((of_q, of_k, of_v), (mut q_ring, mut k_ring, mut v_ring))| {
            for team in 0..TEAMS {
                q_ring.copy(kc, &mut of_q[team], q, [top + team * ROWS, 0]);
            }
            q_ring.commit(kc);
            for slab in 0..slabs {
                k_ring.copy(kc, &mut of_k[k_ring.acquire(kc)], k, [0, slab * KEYS]);
                k_ring.commit(kc);
                v_ring.copy(kc, &mut of_v[v_ring.acquire(kc)], v, [slab * KEYS, 0]);
                v_ring.commit(kc);
            }
        },
        |((of_q, of_k, of_v), (q_ring, mut k_ring, mut v_ring)), team| {
            let (top, scale) = (top + team * ROWS + kc.row_in_team(), LOG2_E / (D as f32).sqrt());
            let mut sums = Accumulator::<f32, D>::filled(0.0);
            // The least finite number, so that the first slab does not subtract infinity from itself.
            let (mut greatest, mut total) = (Rows::filled(f32::MIN), Rows::filled(0.0f32));
            // What is taken from each score before it is scaled: zero, or the greatest if that is far from zero.
            let mut pivot = Rows::filled(0.0f32);
            // A score that overflows downwards would only lose its weight. It leaves this infinite or NaN.
            let mut products = 0.0f32;
            q_ring.wait(kc);
            for slab in 0..slabs {
                let (first, mut scores) = (slab * KEYS, Accumulator::<f32, KEYS>::filled(0.0));
                scores.add_tile_by_tile(kc, &of_q[team], &of_k[k_ring.wait(kc)]);
                k_ring.release(kc);
                if const { H::LARGEST * H::LARGEST > f32::MAX / D as f32 } {
                    products = scores.fold_pairs(products, |sum, a, b| a.mul_add(b, sum));
                }
                if first + KEYS > keys || CAUSAL && first + KEYS > top + 1 {
                    scores.map(kc, |score, [row, column]| {
                        let end = if CAUSAL { keys.min(top + row + 1) } else { keys };
                        let seen = end.saturating_sub(first).min(KEYS) as u32;
                        if (column as u32) < seen { score } else { f32::NEG_INFINITY }
                    });
                }
                let mut most = scores.reduce_rows(kc, |a, b| a.max(b));
                if most
                    .zip(pivot, |most, pivot| most.abs().max(pivot.abs()))
                    .any(|size| size > NEAR)
                {
                    let so_far = greatest.zip(pivot, |old, pivot| (old + LIFT) / scale + pivot);
                    let moved = most
                        .zip(so_far, |a, b| a.max(b))
                        .map(|most| if most.abs() > NEAR && most.is_finite() { most } else { 0.0 });
                    let step = pivot.zip(moved, |old, new| old - new);
                    greatest = greatest.zip(step, |old, step| step.mul_add(scale, old));
                    scores.map_rows(moved, |score, pivot| score - pivot);
                    (most, pivot) = (most.zip(moved, |most, pivot| most - pivot), moved);
                }
                let before = greatest;
                greatest = most.zip(before, |most, old| old.max(most.mul_add(scale, -LIFT)));
                scores.map_rows(greatest, |score, most| power_of_two(score.mul_add(scale, -most)));
                let shrink = before.zip(greatest, |old, new| power_of_two(old - new));
                total = total
                    .zip(shrink, |a, b| a * b)
                    .zip(scores.reduce_rows(kc, |a, b| a + b), |a, b| a + b);
                sums.map_rows(shrink, |sum, factor| sum * factor);
                sums.add_left_by_tile(kc, &scores.to_left::<H>(), &of_v[v_ring.wait(kc)]);
                v_ring.release(kc);
            }
            sums.map_rows(total.map(|total| 1.0 / total), |sum, share| sum * share);
            // The rounding of the weights can carry a mean of large values past the largest half.
            let is_too_large =
                sums.reduce_rows(kc, |a, b| a.abs().max(b.abs())).any(|most| most > H::LARGEST);
            let is_lost = sums.reduce_rows(kc, |a, b| a + b).any(|all| all.is_nan());
            if kc.any(is_too_large | is_lost | !products.is_finite()) {
                for query in top..queries.min(top + WARP_ROWS) {
                    let seen = if CAUSAL { keys.min(query + 1) } else { keys };
                    attend_slowly::<H, D>(
                        kc,
                        inputs,
                        out,
                        head * queries + query,
                        head * keys,
                        seen,
                    );
                }
            } else {
                sums.store_rounded(kc, out, [(head + 1) * queries, D], [head * queries + top, 0]);
            }
        },
    );
}

/// Has a warp work out one `row` of `out`, from so many keys and values. No finite halves overflow here.
#[device]
fn attend_slowly<H: Half, const D: usize>(
    kc: &KernelContext,
    [q, k, v]: [&[H]; 3],
    out: &mut [H],
    row: usize,
    first_key: usize,
    keys: usize,
) {
    // A lane has up to four columns. The indices are in range, and a check would slow the whole kernel.
    let place = |row: usize, part: usize| row * D + part * LANES + kc.lane_id();
    let read = |from: &[H], row: usize, part: usize| match from.get(place(row, part)) {
        Some(element) => __Halves::widen(*element) as f64,
        None => 0.0,
    };
    let (mut sums, mut total, mut greatest) = ([0.0f64; 4], 0.0f64, f64::MIN);
    for key in first_key..first_key + keys {
        let mut own = 0.0f64;
        for part in 0..D / LANES {
            own = read(q, row, part).mul_add(read(k, key, part), own);
        }
        let score = kc.warp_reduce(own, |a, b| a + b);
        let lesser = (-(score - greatest).abs() * (1.0 / (D as f64).sqrt())).exp();
        // An infinite score has no weight that is a number.
        let (shrink, weight) =
            if score > greatest { (lesser, score * 0.0 + 1.0) } else { (1.0, lesser) };
        (greatest, total) = (greatest.max(score), total.mul_add(shrink, weight));
        for part in 0..D / LANES {
            sums[part] = sums[part].mul_add(shrink, weight * read(v, key, part));
        }
    }
    for part in 0..D / LANES {
        if let Some(element) = out.get_mut(place(row, part)) {
            *element =
                __Halves::round(if total == 0.0 { 0.0 } else { (sums[part] / total) as f32 });
        }
    }
}

/// A weight is rounded to a half anyway, so the GPU's approximation will do.
#[device(cuda = approximate_power_of_two)]
fn power_of_two(x: f32) -> f32 {
    x.exp2()
}

#[device(only)]
fn approximate_power_of_two(x: f32) -> f32 {
    // SAFETY: the instruction touches only its registers.
    unsafe { crate::ptx("ex2.approx.ftz.f32 $0, $1;", (x,)) }
}
