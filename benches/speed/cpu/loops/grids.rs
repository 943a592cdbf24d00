//! The loops for `kernels/grids.rs`.

use rayon::prelude::*;

use crate::kernels::grids::escape;

const TILE: usize = 32;

/// Turns a square matrix, one tile at a time.
pub fn transpose(side: usize, from: &[f32], to: &mut [f32]) {
    let bands = to.par_chunks_mut(TILE * side).enumerate();
    bands.for_each(|(band, to)| transpose_band(side, &from[band * TILE..], to));
}

pub fn stencil_2d(side: usize, from: &[f32], to: &mut [f32]) {
    to.par_chunks_mut(side).enumerate().for_each(|(y, to)| {
        let row = |y: usize| &from[y * side..][..side];
        if y > 0 && y < side - 1 {
            five_points(row(y), [row(y - 1), row(y + 1)], to);
        } else {
            to.copy_from_slice(row(y));
        }
    });
}

pub fn stencil_3d(side: usize, from: &[f32], to: &mut [f32]) {
    to.par_chunks_mut(side).enumerate().for_each(|(at, to)| {
        let row = |at: usize| &from[at * side..][..side];
        let inside = |at: usize| at > 0 && at < side - 1;
        if inside(at % side) && inside(at / side) {
            seven_points(row(at), [at - 1, at + 1, at - side, at + side].map(row), to);
        } else {
            to.copy_from_slice(row(at));
        }
    });
}

pub fn mandelbrot(side: usize, limit: u32, rounds: &mut [u32]) {
    // Rows differ too much in cost for rayon to take them in runs.
    let rows = rounds.par_chunks_mut(side).with_max_len(1).enumerate();
    rows.for_each(|(row, rounds)| mandelbrot_row(row, limit, rounds));
}

for_host! {
    fn transpose_band(side: usize, from: &[f32], to: &mut [f32]) {
        let mut tile = [[0.0; TILE]; TILE];
        for top in (0..side).step_by(TILE) {
            for (y, row) in tile.iter_mut().enumerate() {
                row.copy_from_slice(&from[(top + y) * side..][..TILE]);
            }
            for x in 0..TILE {
                for (to, row) in to[x * side + top..][..TILE].iter_mut().zip(&tile) {
                    *to = row[x];
                }
            }
        }
    }

    fn five_points(own: &[f32], around: [&[f32]; 2], to: &mut [f32]) {
        let inner = own.len() - 2;
        (to[0], to[inner + 1]) = (own[0], own[inner + 1]);
        let (left, middle, right) = (&own[..inner], &own[1..][..inner], &own[2..][..inner]);
        let (up, down) = (&around[0][1..][..inner], &around[1][1..][..inner]);
        let to = &mut to[1..][..inner];
        for x in 0..inner {
            to[x] = 0.2 * (middle[x] + left[x] + right[x] + up[x] + down[x]);
        }
    }

    // Slices of one length leave no bounds checks in the loop, which would keep it scalar.
    fn seven_points(own: &[f32], around: [&[f32]; 4], to: &mut [f32]) {
        let inner = own.len() - 2;
        (to[0], to[inner + 1]) = (own[0], own[inner + 1]);
        let (left, middle, right) = (&own[..inner], &own[1..][..inner], &own[2..][..inner]);
        let (up, down) = (&around[0][1..][..inner], &around[1][1..][..inner]);
        let (front, back) = (&around[2][1..][..inner], &around[3][1..][..inner]);
        let to = &mut to[1..][..inner];
        for x in 0..inner {
            let in_plane = left[x] + right[x] + up[x] + down[x];
            to[x] = 0.4 * middle[x] + 0.1 * (in_plane + front[x] + back[x]);
        }
    }

    fn mandelbrot_row(row: usize, limit: u32, rounds: &mut [u32]) {
        let side = rounds.len();
        for (column, rounds) in rounds.iter_mut().enumerate() {
            *rounds = escape(column, row, side, limit);
        }
    }
}
