//! The loops for `kernels/reductions.rs`.

use rayon::prelude::*;

use super::CHUNK;
use crate::kernels::reductions::BINS;

pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.par_chunks(CHUNK).zip(b.par_chunks(CHUNK)).map(|(a, b)| dot_chunk(a, b)).sum()
}

pub fn histogram(values: &[u32], bins: &mut [u32]) {
    let add = |a: [u32; BINS], b: [u32; BINS]| std::array::from_fn(|bin| a[bin] + b[bin]);
    let counts = values.par_chunks(CHUNK).map(count_chunk).reduce(|| [0; BINS], add);
    bins.iter_mut().zip(counts).for_each(|(bin, count)| *bin += count);
}

pub fn sparse(starts: &[u32], columns: &[u32], values: &[f32], x: &[f32], y: &mut [f32]) {
    const ROWS: usize = 256;
    let chunks = y.par_chunks_mut(ROWS).enumerate();
    chunks.for_each(|(at, y)| sparse_rows(&starts[at * ROWS..], columns, values, x, y));
}

pub fn softmax(columns: usize, from: &[f32], to: &mut [f32]) {
    let rows = to.par_chunks_mut(columns).zip(from.par_chunks(columns));
    rows.for_each(|(to, from)| softmax_row(from, to));
}

/// Running sums in two passes, over segments of `len` words.
pub fn scan(len: usize, from: &[u32], to: &mut [u32]) {
    let mut earlier: Vec<_> = from.par_chunks(len).map(sum_segment).collect();
    let mut sum = 0;
    for total in &mut earlier {
        (*total, sum) = (sum, sum + *total);
    }
    let segments = (earlier, from.par_chunks(len), to.par_chunks_mut(len));
    segments.into_par_iter().for_each(|(earlier, from, to)| scan_segment(earlier, from, to));
}

for_host! {
    fn dot_chunk(a: &[f32], b: &[f32]) -> f32 {
        a.iter().zip(b).map(|(a, b)| a * b).sum()
    }

    fn count_chunk(values: &[u32]) -> [u32; BINS] {
        let mut counts = [0; BINS];
        for &value in values {
            counts[value as usize] += 1;
        }
        counts
    }

    fn sparse_rows(starts: &[u32], columns: &[u32], values: &[f32], x: &[f32], y: &mut [f32]) {
        for (y, ends) in y.iter_mut().zip(starts.windows(2)) {
            let (row, mut sum) = (ends[0] as usize..ends[1] as usize, 0.0);
            for (value, &column) in values[row.clone()].iter().zip(&columns[row]) {
                sum = value.mul_add(x[column as usize], sum);
            }
            *y = sum;
        }
    }

    fn softmax_row(from: &[f32], to: &mut [f32]) {
        let (most, mut sum) = (from.iter().copied().fold(f32::MIN, f32::max), 0.0);
        for (to, x) in to.iter_mut().zip(from) {
            *to = (x - most).exp();
            sum += *to;
        }
        let scale = 1.0 / sum;
        for to in to {
            *to *= scale;
        }
    }

    fn sum_segment(from: &[u32]) -> u32 {
        from.iter().sum()
    }

    fn scan_segment(earlier: u32, from: &[u32], to: &mut [u32]) {
        let mut sum = earlier;
        for (to, word) in to.iter_mut().zip(from) {
            sum += word;
            *to = sum;
        }
    }
}
