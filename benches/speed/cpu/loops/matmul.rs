//! The loops for `kernels/matmul.rs`, on square matrices of side `n`. They add in the kernels' order.

// The loops count rows and columns, as in every textbook.
#![allow(clippy::needless_range_loop)]

use rayon::prelude::*;

use crate::kernels::matmul::TILE;

/// The side of a block of `b` in [`in_registers`].
const BLOCK: usize = 128;
/// The side of the square of sums that stays in registers.
const SQUARE: usize = 8;

pub fn naive(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    c.par_chunks_mut(n).zip(a.par_chunks(n)).for_each(|(c, a)| naive_row(a, b, c));
}

pub fn tiled(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    let bands = c.par_chunks_mut(TILE * n).zip(a.par_chunks(TILE * n));
    bands.for_each(|(c, a)| tiled_band(n, a, b, c));
}

/// Its bands are lower than a block, so that there are enough for many threads.
pub fn in_registers(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    let bands = c.par_chunks_mut(TILE * n).zip(a.par_chunks(TILE * n));
    bands.for_each(|(c, a)| blocked_band(n, a, b, c));
}

for_host! {
    fn naive_row(a: &[f32], b: &[f32], c: &mut [f32]) {
        let n = c.len();
        c.fill(0.0);
        for (a, b) in a.iter().zip(b.chunks_exact(n)) {
            for (c, b) in c.iter_mut().zip(b) {
                *c = a.mul_add(*b, *c);
            }
        }
    }

    fn tiled_band(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
        let (mut tile_a, mut tile_b) = ([[0.0f32; TILE]; TILE], [[0.0; TILE]; TILE]);
        for left in (0..n).step_by(TILE) {
            let mut sums = [[0.0; TILE]; TILE];
            for start in (0..n).step_by(TILE) {
                for y in 0..TILE {
                    tile_a[y].copy_from_slice(&a[y * n + start..][..TILE]);
                    tile_b[y].copy_from_slice(&b[(start + y) * n + left..][..TILE]);
                }
                for y in 0..TILE {
                    for k in 0..TILE {
                        for x in 0..TILE {
                            sums[y][x] = tile_a[y][k].mul_add(tile_b[k][x], sums[y][x]);
                        }
                    }
                }
            }
            for y in 0..TILE {
                c[y * n + left..][..TILE].copy_from_slice(&sums[y]);
            }
        }
    }

    fn blocked_band(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
        let (mut block_a, mut block_b) = ([[0.0; BLOCK]; TILE], [[0.0; BLOCK]; BLOCK]);
        for left in (0..n).step_by(BLOCK) {
            let mut sums = [[[[0.0; SQUARE]; SQUARE]; BLOCK / SQUARE]; TILE / SQUARE];
            for start in (0..n).step_by(BLOCK) {
                for y in 0..TILE {
                    block_a[y].copy_from_slice(&a[y * n + start..][..BLOCK]);
                }
                for k in 0..BLOCK {
                    block_b[k].copy_from_slice(&b[(start + k) * n + left..][..BLOCK]);
                }
                for (rows, sums) in block_a.as_chunks().0.iter().zip(&mut sums) {
                    for (place, sums) in sums.iter_mut().enumerate() {
                        add_to_square(rows, &block_b, place, sums);
                    }
                }
            }
            for y in 0..TILE {
                let row = c[y * n + left..][..BLOCK].as_chunks_mut().0;
                for (c, square) in row.iter_mut().zip(&sums[y / SQUARE]) {
                    *c = square[y % SQUARE];
                }
            }
        }
    }

    fn add_to_square(
        a: &[[f32; BLOCK]; SQUARE],
        b: &[[f32; BLOCK]; BLOCK],
        place: usize,
        square: &mut [[f32; SQUARE]; SQUARE],
    ) {
        let mut sums = *square;
        for k in 0..BLOCK {
            let across = b[k].as_chunks::<SQUARE>().0[place];
            for i in 0..SQUARE {
                for j in 0..SQUARE {
                    sums[i][j] = a[i][k].mul_add(across[j], sums[i][j]);
                }
            }
        }
        *square = sums;
    }
}
