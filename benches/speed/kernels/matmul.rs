//! Three ways to multiply matrices that are stored by rows: `c` has `n` columns, and `a` has `depth`.
//! All add their products in the same order.

// The loops count rows and columns, as in every textbook.
#![allow(clippy::needless_range_loop)]

use trilby::{Aligned, prelude::*};

use super::Quad;

/// The side of a group of [`tiled`].
pub const TILE: usize = 32;
/// The side of the block that a group of [`in_registers`] computes, and the depth of one step.
const BLOCK: usize = 128;
const STEP: usize = 8;

#[kernel]
pub fn naive(kc: &KernelContext, n: usize, depth: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    let (column, row) = (kc.global_id().x, kc.global_id().y);
    let mut sum = 0.0;
    for k in 0..depth {
        sum = a[row * depth + k].mul_add(b[k * n + column], sum);
    }
    c[row * n + column] = sum;
}

#[kernel]
pub fn tiled(kc: &KernelContext, n: usize, depth: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    let tile_a = kc.shared::<[[f32; TILE]; TILE]>();
    let tile_b = kc.shared::<[[f32; TILE]; TILE]>();
    let (id, local) = (kc.global_id(), kc.local_id());
    let mut sum = 0.0;
    for tile in 0..depth / TILE {
        tile_a[local.y][local.x] = a[id.y * depth + tile * TILE + local.x];
        tile_b[local.y][local.x] = b[(tile * TILE + local.y) * n + id.x];
        kc.barrier();
        for k in 0..TILE {
            sum = tile_a[local.y][k].mul_add(tile_b[k][local.x], sum);
        }
        kc.barrier();
    }
    c[id.y * n + id.x] = sum;
}

/// The range of [`in_registers`], for sides that are multiples of 128.
pub fn block_range(n: usize, rows: usize) -> NDRange {
    NDRange::groups([n / BLOCK, rows / BLOCK], [16, 16])
}

/// Each work-item keeps 8×8 sums: four squares of 4×4, half a block apart.
#[kernel]
pub fn in_registers(
    kc: &KernelContext,
    n: usize,
    depth: usize,
    a: &[Quad<f32>],
    b: &[Quad<f32>],
    c: &mut [Quad<f32>],
) {
    // The tile of `a` is transposed, and padded so that its stores meet in no bank.
    let tile_a = kc.shared::<[[Quad<f32>; BLOCK / 4 + 1]; STEP]>();
    let tile_b = kc.shared::<[[Quad<f32>; BLOCK / 4]; STEP]>();
    let (x, y) = (kc.local_id().x, kc.local_id().y);
    let (left, top, item) = (kc.group_id().x * (BLOCK / 4), kc.group_id().y * BLOCK, y * 16 + x);
    let (a_row, a_quad, b_row, b_quad) = (item / 2, item % 2, item / 32, item % 32);
    let mut sums = [[0.0f32; 8]; 8];
    for step in 0..depth / STEP {
        let from_a = a[(top + a_row) * (depth / 4) + step * 2 + a_quad].value;
        for k in 0..4 {
            tile_a[a_quad * 4 + k][a_row / 4].value[a_row % 4] = from_a[k];
        }
        tile_b[b_row][b_quad] = b[(step * STEP + b_row) * (n / 4) + left + b_quad];
        kc.barrier();
        for k in 0..STEP {
            let down = [tile_a[k][y].value, tile_a[k][y + 16].value];
            let across = [tile_b[k][x].value, tile_b[k][x + 16].value];
            for i in 0..8 {
                for j in 0..8 {
                    sums[i][j] = down[i / 4][i % 4].mul_add(across[j / 4][j % 4], sums[i][j]);
                }
            }
        }
        kc.barrier();
    }
    for i in 0..8 {
        let start = (top + i / 4 * 64 + y * 4 + i % 4) * (n / 4) + left + x;
        let row = sums[i];
        c[start] = Aligned::new([row[0], row[1], row[2], row[3]]);
        c[start + 16] = Aligned::new([row[4], row[5], row[6], row[7]]);
    }
}
