//! Heat spreads through a plate whose rows are shared among MPI's ranks. `docs/cluster.md` says how to run it.

mod slab;

use std::{env, f64::consts::PI, fs, path::PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use image::{Rgb, RgbImage};
use indicatif::ProgressBar;
use mpi::{
    Threading,
    datatype::PartitionMut,
    topology::SimpleCommunicator,
    traits::{Communicator, Root},
};
use slab::{RATE, Slab};
use trilby::prelude::*;

/// Solves the heat equation on a square whose edge is kept at 0. Start it with `mpirun`.
#[derive(Parser)]
struct Options {
    /// The side of the plate, in cells
    #[arg(long, default_value_t = 1024, value_parser = clap::value_parser!(u16).range(1..=32768))]
    size: u16,
    /// How many steps of time to take
    #[arg(long, default_value_t = 1000)]
    steps: u32,
    /// The picture to write
    #[arg(short, long, default_value = "heat.png")]
    output: PathBuf,
    /// Also write the temperatures to this file, as little-endian f64 by rows
    #[arg(long)]
    raw: Option<PathBuf>,
}

/// The plate starts as a sum of these waves: their half periods down and across, and their heights.
const WAVES: [([f64; 2], f64); 3] = [([1.0, 1.0], 1.0), ([3.0, 5.0], 0.4), ([13.0, 8.0], 0.3)];

/// A step only scales each wave, so the result after any number of them is known.
fn exact(side: usize, steps: u32, at: [usize; 2]) -> f64 {
    let wave = |(periods, height): ([f64; 2], f64)| {
        let angles = periods.map(|count| count * PI / (side + 1) as f64);
        let factor = 1.0 - RATE * (4.0 - 2.0 * angles[0].cos() - 2.0 * angles[1].cos());
        let [down, across] = [0, 1].map(|axis| (angles[axis] * (at[axis] + 1) as f64).sin());
        height * factor.powf(steps.into()) * down * across
    };
    WAVES.into_iter().map(wave).sum()
}

/// The ranks on one machine take its GPUs in turn, unless `TRILBY_BACKEND` says more than `cuda`.
fn accelerator(world: &SimpleCommunicator) -> trilby::Result<Accelerator> {
    let rank_here = world.split_shared(0).rank() as usize;
    let mut gpus = Backend::available();
    gpus.retain(|backend| matches!(backend, Backend::Cuda(_)));
    let named = env::var("TRILBY_BACKEND").unwrap_or_default().to_lowercase();
    if matches!(named.trim().trim_matches(['"', '\'']), "" | "cuda") && !gpus.is_empty() {
        Accelerator::new(gpus[rank_here % gpus.len()])
    } else {
        Accelerator::from_env()
    }
}

fn main() {
    let options = Options::parse();
    // Trilby has threads, and only this one calls MPI.
    let (universe, _) =
        mpi::initialize_with_threading(Threading::Funneled).expect("it is the first time");
    let world = universe.world();
    if let Err(error) = run(&options, &world) {
        eprintln!("heat, rank {}: {error:#}", world.rank());
        // The others may be waiting for this one.
        world.abort(1);
    }
}

fn run(options: &Options, world: &SimpleCommunicator) -> Result<()> {
    let (side, steps, is_root) = (usize::from(options.size), options.steps, world.rank() == 0);
    ensure!(side >= world.size() as usize, "there are more ranks than rows");
    let (accelerator, rows) = (accelerator(world)?, slab::rows(side, world.rank(), world));
    println!("rank {} has rows {rows:?} on {}", world.rank(), accelerator.name());

    let mut slab = Slab::new(accelerator, rows, side, |at| exact(side, 0, at))?;
    let progress = if is_root { ProgressBar::new(steps.into()) } else { ProgressBar::hidden() };
    progress.wrap_iter(0..steps).try_for_each(|_| slab.step(world))?;

    let (root, cells) = (world.process_at_rank(0), slab.cells()?);
    if !is_root {
        root.gather_varcount_into(&cells[..]);
        return Ok(());
    }
    let parts = (0..world.size()).map(|rank| slab::rows(side, rank, world));
    let (counts, starts): (Vec<_>, Vec<_>) =
        parts.map(|rows| ((rows.len() * side) as i32, (rows.start * side) as i32)).unzip();
    let mut plate = vec![0.0; side * side];
    root.gather_varcount_into_root(
        &cells[..],
        &mut PartitionMut::new(&mut plate[..], counts, starts),
    );
    finish(options, &plate)
}

fn finish(options: &Options, plate: &[f64]) -> Result<()> {
    let &Options { size, steps, ref output, ref raw } = options;
    let side = usize::from(size);
    for (n, &heat) in plate.iter().enumerate() {
        let expected = exact(side, steps, [n / side, n % side]);
        ensure!((heat - expected).abs() < 1e-10, "cell {n} has {heat}, and should have {expected}");
    }
    if let Some(path) = raw {
        fs::write(path, trilby::bytemuck::cast_slice(plate))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    let picture = RgbImage::from_fn(size.into(), size.into(), |x, y| {
        let heat = plate[y as usize * side + x as usize];
        Rgb([0.0, 0.45, 0.9].map(|threshold| (500.0 * (heat - threshold)) as u8))
    });
    picture.save(output).with_context(|| format!("cannot write {}", output.display()))?;
    println!("wrote {}", output.display());
    Ok(())
}
