//! Kernels over grids of two and three dimensions, stored with x first.

use trilby::prelude::*;

const TILE: usize = 32;
const ROWS: usize = 8;

/// The range of [`transpose`], for sides that are multiples of 32.
pub fn transpose_range(width: usize, height: usize) -> NDRange {
    NDRange::groups([width / TILE, height / TILE], [TILE, ROWS])
}

/// Each group turns one tile in group memory, so that reads and writes both run along rows.
#[kernel]
pub fn transpose(kc: &KernelContext, width: usize, height: usize, from: &[f32], to: &mut [f32]) {
    let tile = kc.shared::<[[f32; TILE + 1]; TILE]>();
    let (left, top, local) = (kc.group_id().x * TILE, kc.group_id().y * TILE, kc.local_id());
    for step in 0..TILE / ROWS {
        let y = local.y + step * ROWS;
        tile[y][local.x] = from[(top + y) * width + left + local.x];
    }
    kc.barrier();
    for step in 0..TILE / ROWS {
        let y = local.y + step * ROWS;
        to[(left + y) * height + top + local.x] = tile[local.x][y];
    }
}

/// The mean of five points. Edges are copied.
#[kernel]
pub fn stencil_2d(kc: &KernelContext, side: usize, from: &[f32], to: &mut [f32]) {
    let id = kc.global_id();
    let i = id.y * side + id.x;
    to[i] = if id.x > 0 && id.x < side - 1 && id.y > 0 && id.y < side - 1 {
        0.2 * (from[i] + from[i - 1] + from[i + 1] + from[i - side] + from[i + side])
    } else {
        from[i]
    };
}

/// A step of the heat equation on seven points. Faces are copied.
#[kernel]
pub fn stencil_3d(kc: &KernelContext, side: usize, from: &[f32], to: &mut [f32]) {
    let (id, plane) = (kc.global_id(), side * side);
    let i = id.z * plane + id.y * side + id.x;
    let inside = |at: usize| at > 0 && at < side - 1;
    to[i] = if inside(id.x) && inside(id.y) && inside(id.z) {
        let in_plane = from[i - 1] + from[i + 1] + from[i - side] + from[i + side];
        0.4 * from[i] + 0.1 * (in_plane + from[i - plane] + from[i + plane])
    } else {
        from[i]
    };
}

#[kernel]
pub fn mandelbrot(kc: &KernelContext, side: usize, limit: u32, rounds: &mut [u32]) {
    let id = kc.global_id();
    rounds[id.y * side + id.x] = escape(id.x, id.y, side, limit);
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
