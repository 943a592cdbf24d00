//! The kernels under test, in safe Rust.

use trilby::prelude::*;

/// The side of a tile of the matrix product, and of its work-group.
pub const TILE: usize = 32;

#[kernel]
pub fn triad(kc: &KernelContext, scale: f32, b: &[f32], c: &[f32], a: &mut [f32]) {
    let i = kc.global_id().x;
    a[i] = b[i] + scale * c[i];
}

#[kernel]
pub fn matmul(kc: &KernelContext, n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    let tile_a = kc.shared::<[[f32; TILE]; TILE]>();
    let tile_b = kc.shared::<[[f32; TILE]; TILE]>();
    let (id, local) = (kc.global_id(), kc.local_id());
    let mut sum = 0.0;
    for tile in 0..n / TILE {
        tile_a[local.y][local.x] = a[id.y * n + tile * TILE + local.x];
        tile_b[local.y][local.x] = b[(tile * TILE + local.y) * n + id.x];
        kc.barrier();
        for k in 0..TILE {
            sum = tile_a[local.y][k].mul_add(tile_b[k][local.x], sum);
        }
        kc.barrier();
    }
    c[id.y * n + id.x] = sum;
}

/// How many rounds the point at `(column, row)` of a square picture takes to escape.
#[device]
#[inline]
pub fn escape(column: usize, row: usize, side: usize, limit: u32) -> u32 {
    let step = 3.0 / side as f32;
    let (re, im) = (column as f32 * step - 2.0, row as f32 * step - 1.5);
    let (mut x, mut y, mut rounds) = (0.0f32, 0.0f32, 0);
    while rounds < limit && x * x + y * y <= 4.0 {
        (x, y) = (x * x - y * y + re, 2.0 * x * y + im);
        rounds += 1;
    }
    rounds
}

#[kernel]
pub fn mandelbrot(kc: &KernelContext, side: usize, limit: u32, rounds: &mut [u32]) {
    let id = kc.global_id();
    rounds[id.y * side + id.x] = escape(id.x, id.y, side, limit);
}
