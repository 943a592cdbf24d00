//! Profiles three ways to transpose a matrix, and then runs each once on the backend that
//! `TRILBY_BACKEND` names, so that a GPU's own profiler can be compared.

use trilby::{Call, prelude::*};

const SIDE: usize = 512;
const TILE: usize = 32;

/// Neighbouring lanes write a whole row apart, so each needs a sector of its own.
#[kernel]
fn naive(kc: &KernelContext, from: &[f32], to: &mut [f32]) {
    let (x, y) = (kc.global_id().x, kc.global_id().y);
    to[x * SIDE + y] = from[y * SIDE + x];
}

/// Turns each tile in group memory, so that both buffers are accessed by rows.
#[device]
fn through<const WIDTH: usize>(
    kc: &KernelContext,
    tile: &mut [[f32; WIDTH]; TILE],
    from: &[f32],
    to: &mut [f32],
) {
    let (x, y) = (kc.local_id().x, kc.local_id().y);
    let (left, top) = (kc.group_id().x * TILE, kc.group_id().y * TILE);
    tile[y][x] = from[(top + y) * SIDE + left + x];
    kc.barrier();
    to[(left + y) * SIDE + top + x] = tile[x][y];
}

/// A column of the tile lies all in one bank.
#[kernel]
fn tiled(kc: &KernelContext, from: &[f32], to: &mut [f32]) {
    let tile = kc.shared::<[[f32; TILE]; TILE]>();
    through(kc, tile, from, to);
}

/// One more word in each row spreads a column over all the banks.
#[kernel]
fn padded(kc: &KernelContext, from: &[f32], to: &mut [f32]) {
    let tile = kc.shared::<[[f32; TILE + 1]; TILE]>();
    through(kc, tile, from, to);
}

type With = for<'a> fn(&'a BufferSlice<f32>, &'a mut BufferSlice<f32>) -> Call<'a>;

fn main() -> trilby::Result<()> {
    let kernels: [(&str, With); 3] = [
        ("naive", |from, to| naive::with(from, to)),
        ("tiled", |from, to| tiled::with(from, to)),
        ("padded", |from, to| padded::with(from, to)),
    ];
    let accelerator = Accelerator::from_env()?;
    let range = NDRange::new([SIDE, SIDE]).local([TILE, TILE]);
    let matrix: Vec<f32> = (0..SIDE * SIDE).map(|i| i as f32).collect();
    let turned: Vec<f32> = (0..SIDE * SIDE).map(|i| matrix[i % SIDE * SIDE + i / SIDE]).collect();
    let (from, mut to) = (accelerator.buffer(&matrix)?, accelerator.zeros(matrix.len())?);
    for (name, with) in kernels {
        println!("{name}\n{}\n", accelerator.profile(range, with(&from, &mut to))?);
    }
    for (name, with) in kernels {
        to.fill(0.0)?;
        accelerator.dispatch_kernel(range, with(&from, &mut to))?;
        assert!(to.to_vec()? == turned, "`{name}` transposes");
        println!("ran {name} on {}", accelerator.name());
    }
    Ok(())
}
