//! Lattice Boltzmann: D3Q19 with BGK collisions, in a periodic box with obstacles that bounce back.
//! Each cell pulls from its neighbours, and each direction has an array of its own.

// The loops count axes, as in every textbook.
#![allow(clippy::needless_range_loop)]

use rayon::prelude::*;
use trilby::prelude::*;

use super::harness::*;
use crate::{
    agreement::{Agreement, ROUNDING},
    gpu::Source,
};

const Q: usize = 19;
/// The directions, the opposite of each, and their weights.
#[rustfmt::skip]
const C: [[i32; 3]; Q] = [
    [0, 0, 0], [1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0], [0, 0, 1], [0, 0, -1],
    [1, 1, 0], [-1, -1, 0], [1, -1, 0], [-1, 1, 0], [1, 0, 1], [-1, 0, -1],
    [1, 0, -1], [-1, 0, 1], [0, 1, 1], [0, -1, -1], [0, 1, -1], [0, -1, 1],
];
const OPPOSITE: [usize; Q] = [0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11, 14, 13, 16, 15, 18, 17];
const W: [f32; Q] = {
    let (mut w, mut q) = ([1.0 / 36.0; Q], 1);
    w[0] = 1.0 / 3.0;
    while q < 7 {
        w[q] = 1.0 / 18.0;
        q += 1;
    }
    w
};

#[derive(Clone, Copy, DeviceType)]
struct Lattice {
    nx: usize,
    ny: usize,
    nz: usize,
    omega: f32,
}

#[device]
impl Lattice {
    fn cells(&self) -> usize {
        self.nx * self.ny * self.nz
    }

    fn index(&self, x: usize, y: usize, z: usize) -> usize {
        (z * self.ny + y) * self.nx + x
    }

    #[inline(always)]
    fn upstream(&self, x: usize, y: usize, z: usize, c: [i32; 3]) -> usize {
        let wrap =
            |at: usize, step: i32, n: usize| (at as i32 - step).rem_euclid(n as i32) as usize;
        self.index(wrap(x, c[0], self.nx), wrap(y, c[1], self.ny), wrap(z, c[2], self.nz))
    }

    #[inline(always)]
    fn update(&self, x: usize, y: usize, z: usize, solid: &[u8], src: &[f32]) -> [f32; Q] {
        let f: [f32; Q] =
            std::array::from_fn(|q| src[q * self.cells() + self.upstream(x, y, z, C[q])]);
        if solid[self.index(x, y, z)] != 0 {
            return OPPOSITE.map(|q| f[q]);
        }
        let rho: f32 = f.iter().sum();
        let mut u = [0.0f32; 3];
        for (f, c) in f.iter().zip(&C) {
            for d in 0..3 {
                u[d] += f * c[d] as f32;
            }
        }
        let u = u.map(|u| u / rho);
        let uu: f32 = u.iter().map(|u| u * u).sum();
        std::array::from_fn(|q| {
            let cu = C[q][0] as f32 * u[0] + C[q][1] as f32 * u[1] + C[q][2] as f32 * u[2];
            let equilibrium = W[q] * rho * (1.0 + 3.0 * cu + 4.5 * cu * cu - 1.5 * uu);
            f[q] + self.omega * (equilibrium - f[q])
        })
    }
}

#[device]
fn step_cell(kc: &KernelContext, lattice: Lattice, solid: &[u8], src: &[f32], dst: &mut [f32]) {
    let id = kc.global_id();
    for (q, f) in lattice.update(id.x, id.y, id.z, solid, src).into_iter().enumerate() {
        dst[q * lattice.cells() + lattice.index(id.x, id.y, id.z)] = f;
    }
}

#[kernel]
fn lbm_step(kc: &KernelContext, lattice: Lattice, solid: &[u8], src: &[f32], dst: &mut [f32]) {
    step_cell(kc, lattice, solid, src, dst);
}

pub struct Flow {
    lattice: Lattice,
    solid: Vec<u8>,
    start: Vec<f32>,
}

impl App for Flow {
    const SOURCE: Source = source!("lbm");
    const TWIN_RULE: Agreement = ROUNDING;

    fn new(size: Size) -> Self {
        let [nx, ny, nz] = size.pick([96, 64, 48], [256, 192, 128]);
        let n = nx * ny * nz;
        let density = |i: usize| W[i / n] * (0.9 + 0.2 * unit(i, 2)) as f32;
        Self {
            lattice: Lattice { nx, ny, nz, omega: 1.2 },
            solid: (0..n).map(|i| hash(i, 1).is_multiple_of(50).into()).collect(),
            start: (0..Q * n).into_par_iter().map(density).collect(),
        }
    }

    fn title(&self) -> String {
        let Lattice { nx, ny, nz, .. } = self.lattice;
        format!("lattice Boltzmann, {nx}×{ny}×{nz}, 4 steps")
    }

    fn trilby(&self, a: &Accelerator) -> trilby::Result<impl Version> {
        let (l, solid, start) = (self.lattice, a.buffer(&self.solid)?, a.buffer(&self.start)?);
        let step = move |src: &Buffer<f32>, dst: &mut Buffer<f32>| {
            a.dispatch_kernel(NDRange::new([l.nx, l.ny, l.nz]), lbm_step::with(l, &solid, src, dst))
        };
        Ok(version(
            [a.zeros(start.len())?, a.zeros(start.len())?],
            move |[odd, even]| {
                step(&start, odd)?;
                step(odd, even)?;
                step(even, odd)?;
                step(odd, even)
            },
            |[_, even]| even.read().map(words),
        ))
    }

    fn rayon(&self) -> impl Version {
        loops(
            [(); 2].map(|()| vec![0.0; self.start.len()]),
            |[odd, even]| {
                self.step(&self.start, odd);
                self.step(odd, even);
                self.step(even, odd);
                self.step(odd, even);
            },
            |[_, even]| words(even),
        )
    }

    fn twin(&self) -> Vec<Operand<'_>> {
        let (Lattice { nx, ny, nz, omega }, len) = (self.lattice, self.start.len());
        vec![
            number(nx),
            number(ny),
            number(nz),
            number(omega),
            input(&self.solid),
            input(&self.start),
            zeros::<f32>(len),
            zeros::<f32>(len),
        ]
    }
}

impl Flow {
    fn step(&self, src: &[f32], dst: &mut [f32]) {
        let (l, solid) = (self.lattice, &self.solid[..]);
        let mut planes: Vec<Vec<&mut [f32]>> = (0..l.nz).map(|_| vec![]).collect();
        for (k, plane) in dst.chunks_mut(l.nx * l.ny).enumerate() {
            planes[k % l.nz].push(plane);
        }
        planes.into_par_iter().enumerate().for_each(|(z, mut plane)| {
            for_host!(for y in 0..l.ny {
                for x in 0..l.nx {
                    for (plane, f) in plane.iter_mut().zip(l.update(x, y, z, solid, src)) {
                        plane[y * l.nx + x] = f;
                    }
                }
            })
        });
    }
}
