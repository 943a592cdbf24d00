//! Molecular dynamics in `f64`: cell lists, then neighbour lists, then Lennard-Jones forces.

use std::{
    ops::{AddAssign, Mul, Sub},
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};

use rayon::prelude::*;
use trilby::{
    bytemuck::{Pod, Zeroable},
    prelude::*,
};

use super::harness::*;
use crate::{agreement::Agreement, gpu::Source};

const PER_CELL: usize = 48;
const MAX_NEIGHBOURS: usize = 112;

#[derive(Clone, Copy, Default, DeviceType, Pod, Zeroable)]
#[bytemuck(crate = "trilby::bytemuck")]
#[repr(C)]
struct Vec3 {
    x: f64,
    y: f64,
    z: f64,
}

#[device]
impl Sub for Vec3 {
    type Output = Self;
    fn sub(self, o: Self) -> Self {
        Self { x: self.x - o.x, y: self.y - o.y, z: self.z - o.z }
    }
}

#[device]
impl Mul<Vec3> for f64 {
    type Output = Vec3;
    fn mul(self, v: Vec3) -> Vec3 {
        Vec3 { x: self * v.x, y: self * v.y, z: self * v.z }
    }
}

#[device]
impl AddAssign for Vec3 {
    fn add_assign(&mut self, o: Self) {
        self.x += o.x;
        self.y += o.y;
        self.z += o.z;
    }
}

#[device]
impl Vec3 {
    fn norm2(self) -> f64 {
        self.x * self.x + self.y * self.y + self.z * self.z
    }

    fn map(self, f: impl Fn(f64) -> f64) -> Self {
        Self { x: f(self.x), y: f(self.y), z: f(self.z) }
    }
}

#[derive(Clone, Copy, DeviceType, Pod, Zeroable)]
#[bytemuck(crate = "trilby::bytemuck")]
#[repr(C, align(16))]
struct Particle {
    pos: Vec3,
    kind: u32,
    id: u32,
}

#[derive(Clone, Copy, Default, DeviceType, Pod, Zeroable)]
#[bytemuck(crate = "trilby::bytemuck")]
#[repr(C, align(16))]
struct Force {
    force: Vec3,
    energy: f64,
}

#[derive(Clone, Copy, DeviceType)]
struct Params {
    n: usize,
    cells: usize,
    side: f64,
    inv_side: f64,
    cutoff: f64,
    skin: f64,
    epsilon: [[f64; 2]; 2],
    sigma2: [[f64; 2]; 2],
}

#[device]
impl Params {
    #[inline(always)]
    fn separation(&self, a: Vec3, b: Vec3) -> Vec3 {
        (a - b).map(|d| d - self.side * (d * self.inv_side).round())
    }

    fn cell_of(&self, p: Vec3) -> [usize; 3] {
        [p.x, p.y, p.z]
            .map(|at| ((at * self.inv_side * self.cells as f64) as usize).min(self.cells - 1))
    }

    fn flat(&self, [x, y, z]: [usize; 3]) -> usize {
        (z * self.cells + y) * self.cells + x
    }

    #[inline(always)]
    fn each_neighbour(
        &self,
        i: usize,
        particles: &[Particle],
        counts: &[u32],
        members: &[u32],
        mut found: impl FnMut(u32),
    ) {
        let (own, reach2) = (particles[i].pos, (self.cutoff + self.skin).powi(2));
        let [cx, cy, cz] = self.cell_of(own);
        let wrap = |c: usize, d: isize| (c + self.cells).wrapping_add(d as usize) % self.cells;
        for dz in -1..=1 {
            for dy in -1..=1 {
                for dx in -1..=1 {
                    let cell = self.flat([wrap(cx, dx), wrap(cy, dy), wrap(cz, dz)]);
                    for &j in &members[cell * PER_CELL..][..counts[cell] as usize] {
                        if j as usize != i
                            && self.separation(own, particles[j as usize].pos).norm2() < reach2
                        {
                            found(j);
                        }
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn force<I: Iterator<Item = u32>>(
        &self,
        i: usize,
        particles: &[Particle],
        neighbours: I,
    ) -> Force {
        let (own, mut total) = (particles[i], Force::default());
        for j in neighbours {
            let other = particles[j as usize];
            let d = self.separation(own.pos, other.pos);
            let r2 = d.norm2();
            if r2 >= self.cutoff.powi(2) {
                continue;
            }
            let (a, b) = (own.kind as usize, other.kind as usize);
            let inverse = 1.0 / r2;
            let s2 = self.sigma2[a][b] * inverse;
            let s6 = s2.powi(3);
            total.force += 48.0 * self.epsilon[a][b] * s6 * (s6 - 0.5) * inverse * d;
            total.energy += 2.0 * self.epsilon[a][b] * s6 * (s6 - 1.0);
        }
        total
    }
}

#[kernel]
fn md_bin(
    kc: &KernelContext,
    p: Params,
    particles: &[Particle],
    counts: &[AtomicU32],
    members: &mut [u32],
) {
    let i = kc.global_id().x;
    let cell = p.flat(p.cell_of(particles[i].pos));
    let slot = counts[cell].fetch_add(1, Relaxed) as usize;
    assert!(slot < PER_CELL, "cell {cell} is full");
    members[cell * PER_CELL + slot] = i as u32;
}

#[kernel]
fn md_list(
    kc: &KernelContext,
    p: Params,
    particles: &[Particle],
    counts: &[u32],
    members: &[u32],
    lengths: &mut [u32],
    lists: &mut [u32],
) {
    let (i, mut length) = (kc.global_id().x, 0);
    p.each_neighbour(i, particles, counts, members, |j| {
        lists[length * p.n + i] = j;
        length += 1;
    });
    lengths[i] = length as u32;
}

#[kernel]
fn md_force(
    kc: &KernelContext,
    p: Params,
    particles: &[Particle],
    lengths: &[u32],
    lists: &[u32],
    out: &mut [Force],
) {
    let i = kc.global_id().x;
    out[i] = p.force(i, particles, (0..lengths[i] as usize).map(|k| lists[k * p.n + i]));
}

/// The lists of the kernels, where a particle's neighbours lie `n` apart.
struct Lists {
    particles: Buffer<Particle>,
    counts: Buffer<u32>,
    members: Buffer<u32>,
    lengths: Buffer<u32>,
    lists: Buffer<u32>,
}

impl Lists {
    fn new(a: &Accelerator, Neighbours { p, particles }: &Neighbours) -> trilby::Result<Self> {
        Ok(Self {
            particles: a.buffer(particles)?,
            counts: a.zeros(p.cells.pow(3))?,
            members: a.zeros(p.cells.pow(3) * PER_CELL)?,
            lengths: a.zeros(p.n)?,
            lists: a.zeros(p.n * MAX_NEIGHBOURS)?,
        })
    }

    fn build(&mut self, a: &Accelerator, p: Params) -> trilby::Result<()> {
        let (Self { particles, counts, members, lengths, lists }, range) =
            (self, NDRange::new(p.n));
        counts.fill(0)?;
        a.dispatch_kernel(range, md_bin::with(p, particles, counts, members))?;
        a.dispatch_kernel(range, md_list::with(p, particles, counts, members, lengths, lists))
    }
}

/// The lists of the rayon loops, where a particle's neighbours lie side by side.
struct HostLists {
    counts: Vec<u32>,
    members: Vec<u32>,
    lengths: Vec<usize>,
    lists: Vec<u32>,
}

impl HostLists {
    fn new(p: &Params) -> Self {
        Self {
            counts: vec![0; p.cells.pow(3)],
            members: vec![0; p.cells.pow(3) * PER_CELL],
            lengths: vec![0; p.n],
            lists: vec![0; p.n * MAX_NEIGHBOURS],
        }
    }

    fn build(&mut self, Neighbours { p, particles }: &Neighbours) {
        let Self { counts, members, lengths, lists } = self;
        counts.fill(0);
        for particle in particles {
            let cell = p.flat(p.cell_of(particle.pos));
            members[cell * PER_CELL + counts[cell] as usize] = particle.id;
            counts[cell] += 1;
        }
        let lists = lists.par_chunks_mut(MAX_NEIGHBOURS).zip(lengths);
        lists.enumerate().for_each(|(i, (list, length))| {
            *length = 0;
            for_host!(p.each_neighbour(i, particles, counts, members, |j| {
                list[*length] = j;
                *length += 1;
            }))
        });
    }
}

/// Its result is the lengths, since the order in a list is open. [`Forces`] depends on the rest.
pub struct Neighbours {
    p: Params,
    particles: Vec<Particle>,
}

impl App for Neighbours {
    const SOURCE: Source = source!("md");
    const FUNCTION: &str = "neighbours";

    fn new(size: Size) -> Self {
        let (m, spacing) = (size.pick(32, 100), 1.0625);
        let (n, side) = (m * m * m, m as f64 * spacing);
        let particles = (0..n).map(|i| {
            let at = |site: usize, seed| (site as f64 + 0.375 + 0.25 * unit(i, seed)) * spacing;
            let pos = Vec3 { x: at(i % m, 3), y: at(i / m % m, 4), z: at(i / m / m, 5) };
            Particle { pos, kind: hash(i, 6).is_multiple_of(5).into(), id: i as u32 }
        });
        let p = Params {
            n,
            cells: (side / 2.8) as usize,
            side,
            inv_side: 1.0 / side,
            cutoff: 2.5,
            skin: 0.3,
            epsilon: [[1.0, 1.5], [1.5, 0.5]],
            sigma2: [[1.0, 0.64], [0.64, 0.7744]],
        };
        Self { p, particles: particles.collect() }
    }

    fn title(&self) -> String {
        format!("neighbour lists, {} particles", self.p.n)
    }

    fn trilby(&self, a: &Accelerator) -> trilby::Result<impl Version> {
        Ok(version(Lists::new(a, self)?, |it| it.build(a, self.p), |it| it.lengths.to_vec()))
    }

    fn rayon(&self) -> impl Version {
        loops(
            HostLists::new(&self.p),
            |it| it.build(self),
            |it| it.lengths.iter().map(|&length| length as u32).collect(),
        )
    }

    fn twin(&self) -> Vec<Operand<'_>> {
        let Params { n, cells, side, .. } = self.p;
        let arrays = [cells.pow(3), cells.pow(3) * PER_CELL, n * MAX_NEIGHBOURS, n];
        let first = [number(n), number(cells), number(side), input(&self.particles)];
        first.into_iter().chain(arrays.map(zeros::<u32>)).collect()
    }
}

/// Each version builds its own lists, before it is timed.
pub struct Forces(Neighbours);

impl App for Forces {
    const SOURCE: Source = Neighbours::SOURCE;
    const FUNCTION: &str = "forces";
    const RULE: Agreement = Agreement::DoublesWithin(1e-9);

    fn new(size: Size) -> Self {
        Self(Neighbours::new(size))
    }

    fn title(&self) -> String {
        format!("Lennard-Jones forces, {} particles, twice", self.0.p.n)
    }

    fn trilby(&self, a: &Accelerator) -> trilby::Result<impl Version> {
        let (p, mut built) = (self.0.p, Lists::new(a, &self.0)?);
        built.build(a, p)?;
        let Lists { particles, lengths, lists, .. } = built;
        Ok(version(
            a.zeros::<Force>(p.n)?,
            move |out| {
                (0..2).try_for_each(|_| {
                    let call = md_force::with(p, &particles, &lengths, &lists, out);
                    a.dispatch_kernel(NDRange::new(p.n), call)
                })
            },
            |out| out.read().map(words),
        ))
    }

    fn rayon(&self) -> impl Version {
        let (Neighbours { p, particles }, mut built) = (&self.0, HostLists::new(&self.0.p));
        built.build(&self.0);
        loops(
            vec![Force::default(); p.n],
            move |out| {
                for _ in 0..2 {
                    out.par_iter_mut().enumerate().for_each(|(i, out)| {
                        let list = &built.lists[i * MAX_NEIGHBOURS..][..built.lengths[i]];
                        for_host!(*out = p.force(i, particles, list.iter().copied()))
                    });
                }
            },
            |out| words(out),
        )
    }

    fn twin(&self) -> Vec<Operand<'_>> {
        self.0.twin().into_iter().chain([zeros::<Force>(self.0.p.n)]).collect()
    }
}
