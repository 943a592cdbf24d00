//! Cloud in cell: each particle adds its mass to the eight nearest points of a periodic grid.

use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;
use trilby::{
    AtomicF32,
    bytemuck::{Pod, Zeroable},
    prelude::*,
};

use super::harness::*;
use crate::{
    agreement::{Agreement, REORDERED},
    gpu::Source,
};

/// The particles in a piece of the rayon loop.
const CHUNK: usize = 1024;

#[derive(Clone, Copy, DeviceType, Pod, Zeroable)]
#[bytemuck(crate = "trilby::bytemuck")]
#[repr(C)]
struct Particle {
    position: [f32; 3],
    mass: f32,
}

#[derive(Clone, Copy, DeviceType)]
struct Grid {
    side: usize,
    spacing: f32,
}

#[device]
impl Grid {
    /// The two points around a coordinate, each with its weight.
    #[inline(always)]
    fn around(&self, coordinate: f32) -> [(usize, f32); 2] {
        let at = coordinate / self.spacing;
        let (cell, part) = (at as usize, at - at.floor());
        [(cell % self.side, 1.0 - part), ((cell + 1) % self.side, part)]
    }

    #[inline(always)]
    fn add(&self, particle: Particle, density: &[AtomicF32]) {
        let [x, y, z] = particle.position;
        let (xs, ys, zs) = (self.around(x), self.around(y), self.around(z));
        for (z, wz) in zs {
            for (y, wy) in ys {
                for (x, wx) in xs {
                    let share = particle.mass * wz * wy * wx;
                    density[(z * self.side + y) * self.side + x].fetch_add(share, Relaxed);
                }
            }
        }
    }
}

#[kernel]
fn scatter(kc: &KernelContext, grid: Grid, particles: &[Particle], density: &[AtomicF32]) {
    grid.add(particles[kc.global_id().x], density);
}

pub struct Cloud {
    grid: Grid,
    particles: Vec<Particle>,
}

impl App for Cloud {
    const SOURCE: Source = source!("deposit");
    const RULE: Agreement = REORDERED;

    fn new(size: Size) -> Self {
        let grid = Grid { side: 150, spacing: 0.3 };
        let length = grid.side as f32 * grid.spacing;
        let particle = |i| Particle {
            position: [31, 32, 33].map(|seed| length * unit(i, seed) as f32),
            mass: 0.5 + unit(i, 34) as f32,
        };
        let count = size.pick(1_000_000, 10_000_000);
        Self { grid, particles: (0..count).into_par_iter().map(particle).collect() }
    }

    fn title(&self) -> String {
        format!("cloud in cell, {} particles, {}³", self.particles.len(), self.grid.side)
    }

    fn trilby(&self, a: &Accelerator) -> trilby::Result<impl Version> {
        let (grid, particles) = (self.grid, a.buffer(&self.particles)?);
        Ok(version(
            a.zeros::<f32>(grid.side.pow(3))?,
            move |density| {
                density.fill(0.0)?;
                let call = scatter::with(grid, &particles, density);
                a.dispatch_kernel(NDRange::new(particles.len()), call)
            },
            |density| density.read().map(words),
        ))
    }

    fn rayon(&self) -> impl Version {
        loops(
            Vec::from_iter((0..self.grid.side.pow(3)).map(|_| AtomicF32::new(0.0))),
            |density| {
                density.par_iter_mut().for_each(|point| *point = AtomicF32::new(0.0));
                self.particles.par_chunks(CHUNK).for_each(|particles| {
                    for_host!(for &particle in particles {
                        self.grid.add(particle, density);
                    })
                });
            },
            |density| density.iter().map(|point| point.load(Relaxed).to_bits()).collect(),
        )
    }

    fn twin(&self) -> Vec<Operand<'_>> {
        let (Grid { side, spacing }, n) = (self.grid, self.particles.len());
        vec![
            number(n),
            number(side),
            number(spacing),
            input(&self.particles),
            zeros::<f32>(side.pow(3)),
        ]
    }
}
