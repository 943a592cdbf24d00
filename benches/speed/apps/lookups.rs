//! Neutron cross sections of materials, as in XSBench: for each nuclide of a material, a binary
//! search in its table of energies, and an interpolation.

use rayon::prelude::*;
use trilby::{
    bytemuck::{Pod, Zeroable},
    prelude::*,
};

use super::harness::*;
use crate::{
    agreement::{Agreement, TOTALS},
    gpu::Source,
};

const REACTIONS: usize = 5;
const NUCLIDES: usize = 68;
/// How many nuclides each material has.
const MATERIALS: [u32; 12] = [34, 5, 4, 4, 27, 21, 21, 21, 21, 21, 9, 9];

#[derive(Clone, Copy, DeviceType, Pod, Zeroable)]
#[bytemuck(crate = "trilby::bytemuck")]
#[repr(C)]
struct Point {
    energy: f64,
    sections: [f64; REACTIONS],
}

#[derive(Clone, Copy, DeviceType, Pod, Zeroable)]
#[bytemuck(crate = "trilby::bytemuck")]
#[repr(C)]
struct Ingredient {
    nuclide: u32,
    density: f32,
}

#[derive(Clone, Copy, DeviceType, Pod, Zeroable)]
#[bytemuck(crate = "trilby::bytemuck")]
#[repr(C)]
struct Neutron {
    energy: f64,
    material: u32,
    id: u32,
}

#[derive(Buffers, DeviceType)]
struct Tables<'a> {
    /// How many points a nuclide has.
    length: usize,
    points: &'a [Point],
    /// Where each material's ingredients start.
    starts: &'a [u32],
    ingredients: &'a [Ingredient],
}

#[device]
impl<'a> Tables<'a> {
    #[inline(always)]
    fn sections(&self, neutron: Neutron) -> [f64; REACTIONS] {
        let (material, mut totals) = (neutron.material as usize, [0.0; REACTIONS]);
        let (start, end) = (self.starts[material] as usize, self.starts[material + 1] as usize);
        for ingredient in &self.ingredients[start..end] {
            let table = &self.points[ingredient.nuclide as usize * self.length..][..self.length];
            let above = table.partition_point(|point| point.energy <= neutron.energy);
            let above = above.clamp(1, self.length - 1);
            let (low, high) = (&table[above - 1], &table[above]);
            let part = (neutron.energy - low.energy) / (high.energy - low.energy);
            for (total, (low, high)) in
                totals.iter_mut().zip(low.sections.iter().zip(&high.sections))
            {
                *total += ingredient.density as f64 * (low + part * (high - low));
            }
        }
        totals
    }
}

#[kernel]
fn look_up(
    kc: &KernelContext,
    tables: Tables<'_>,
    neutrons: &[Neutron],
    out: &mut [[f64; REACTIONS]],
) {
    let i = kc.global_id().x;
    out[i] = tables.sections(neutrons[i]);
}

pub struct Reactor {
    length: usize,
    points: Vec<Point>,
    starts: Vec<u32>,
    ingredients: Vec<Ingredient>,
    neutrons: Vec<Neutron>,
}

impl App for Reactor {
    const SOURCE: Source = source!("lookups");
    const TWIN_RULE: Agreement = TOTALS;

    fn new(size: Size) -> Self {
        let (length, mut starts) = (11_303, vec![0]);
        // A table's steps are uneven, and it covers the neutrons' energies, which are from 0 to 1.
        let point = |i: usize| Point {
            energy: ((i % length) as f64 - 0.9 * unit(i, 25)) / (length - 2) as f64,
            sections: std::array::from_fn(|k| unit(i * REACTIONS + k, 26)),
        };
        for (material, count) in MATERIALS.into_iter().enumerate() {
            starts.push(starts[material] + count);
        }
        let ingredient =
            |i| Ingredient { nuclide: hash(i, 27) % NUCLIDES as u32, density: unit(i, 28) as f32 };
        let neutron = |i| Neutron {
            energy: unit(i, 29),
            material: hash(i, 30) % MATERIALS.len() as u32,
            id: i as u32,
        };
        Self {
            length,
            points: (0..NUCLIDES * length).map(point).collect(),
            ingredients: (0..starts[MATERIALS.len()] as usize).map(ingredient).collect(),
            starts,
            neutrons: (0..size.pick(60_000, 1_000_000)).map(neutron).collect(),
        }
    }

    fn title(&self) -> String {
        format!("cross-section lookups, {} neutrons", self.neutrons.len())
    }

    fn trilby(&self, a: &Accelerator) -> trilby::Result<impl Version> {
        let (points, starts) = (a.buffer(&self.points)?, a.buffer(&self.starts)?);
        let (ingredients, neutrons) = (a.buffer(&self.ingredients)?, a.buffer(&self.neutrons)?);
        Ok(version(
            a.zeros::<[f64; REACTIONS]>(neutrons.len())?,
            move |out| {
                let tables = TablesBuffers {
                    length: self.length,
                    points: &points,
                    starts: &starts,
                    ingredients: &ingredients,
                };
                a.dispatch_kernel(
                    NDRange::new(neutrons.len()),
                    look_up::with(tables, &neutrons, out),
                )
            },
            |out| out.read().map(words),
        ))
    }

    fn rayon(&self) -> impl Version {
        let Self { length, points, starts, ingredients, neutrons } = self;
        let tables = Tables { length: *length, points, starts, ingredients };
        loops(
            vec![[0.0; REACTIONS]; neutrons.len()],
            move |out| {
                let pairs = out.par_iter_mut().zip(neutrons);
                pairs.for_each(|(out, &neutron)| for_host!(*out = tables.sections(neutron)))
            },
            |out| words(out),
        )
    }

    fn twin(&self) -> Vec<Operand<'_>> {
        let n = self.neutrons.len();
        vec![
            number(n),
            number(self.length),
            input(&self.points),
            input(&self.starts),
            input(&self.ingredients),
            input(&self.neutrons),
            zeros::<f64>(n * REACTIONS),
        ]
    }
}
