//! Runs the CPU's rows: each kernel beside the same algorithm in OpenCL on PoCL, in ISPC, and as a
//! plain rayon loop. A peer that is not installed is skipped.

mod case;
mod generators;
mod ispc;
pub mod loops;
mod opencl;
mod rows;
mod runtime;

use std::{
    cell::{Cell, OnceCell, RefCell},
    ops::Range,
    time::Instant,
};

use generators::Switch;
use opencl::Pocl;
use rayon::prelude::*;
pub use rows::ROWS;
use trilby::prelude::*;

use crate::{
    Result, attempt,
    table::{Comparison, Ratio, TRILBY, Tables},
    timing::{Figure, Work},
};

const POCL: &str = "PoCL";
const ISPC: &str = "ISPC";
/// Trilby as a default build has it, when this build has LLVM.
pub const CRANELIFT: &str = "with Cranelift";
pub const RAYON: &str = "rayon";

const RATIOS: [Ratio; 4] = [
    Ratio { heading: "Over PoCL", of: TRILBY, over: POCL },
    Ratio { heading: "Over ISPC", of: TRILBY, over: ISPC },
    Ratio { heading: "Over rayon", of: TRILBY, over: RAYON },
    Ratio { heading: "Default build over rayon", of: CRANELIFT, over: RAYON },
];

/// The name that selects some comparisons, and what makes them.
pub type Row = (&'static str, fn(&Cpu) -> Result);

/// Trilby and its peers on the host. A peer is set up when a row first needs it.
pub struct Cpu {
    pub accelerator: Accelerator,
    pub switch: Switch,
    pocl: OnceCell<Option<Pocl>>,
    tables: RefCell<Tables>,
    /// The seed of the last random array.
    seed: Cell<u64>,
}

/// Runs `rows` and prints their table. One that fails does not stop the others.
pub fn run(rows: &[&Row]) -> Result {
    let start = Instant::now();
    let generator = Accelerator::new(Backend::Cpu)?.code_generator().ok_or("the CPU compiles")?;
    println!("CPU, {generator:?}, {} threads", rayon::current_num_threads());
    let (switch, pocl, tables, seed) = Default::default();
    let cpu = Cpu { accelerator: Switch::accelerator(&switch, false), switch, pocl, tables, seed };
    let mut failed = Vec::new();
    for (name, row) in rows {
        // A row has the same data whichever others run.
        cpu.seed.set(0);
        if !attempt(name, || row(&cpu)) {
            failed.push(*name);
        }
    }
    cpu.tables.borrow().print(&RATIOS);
    println!("took {:.0?}", start.elapsed());
    if failed.is_empty() { Ok(()) } else { Err(format!("failed: {}", failed.join(", ")).into()) }
}

impl Cpu {
    /// Adds a comparison that is not of one of the kernels.
    fn report(&self, title: &str, work: Work, figures: Vec<Figure>) {
        let comparison = Comparison::new(title, work, figures);
        self.add("Fusing, scaling, dispatching and compiling on the CPU", comparison);
    }

    pub fn add(&self, heading: &'static str, comparison: Comparison) {
        self.tables.borrow_mut().add(heading, comparison);
    }

    fn pocl(&self) -> Option<&Pocl> {
        let open = || Pocl::open().inspect_err(|error| println!("skipped {POCL}: {error}")).ok();
        self.pocl.get_or_init(open).as_ref()
    }

    fn zeros(&self, len: usize) -> Result<Buffer<u32>> {
        Ok(self.accelerator.zeros(len)?)
    }

    fn random_words(&self, len: usize, end: u32) -> Result<Buffer<u32>> {
        self.generate(len, |random| random.u32(..end))
    }

    /// The bits of random `f32`s.
    fn random_floats(&self, len: usize, Range { start, end }: Range<f32>) -> Result<Buffer<u32>> {
        self.generate(len, |random| (start + (end - start) * random.f32()).to_bits())
    }

    fn generate(
        &self,
        len: usize,
        next: impl Fn(&mut fastrand::Rng) -> u32 + Sync,
    ) -> Result<Buffer<u32>> {
        self.seed.set(self.seed.get() + 1);
        let (mut buffer, seed) = (self.zeros(len)?, self.seed.get());
        buffer.write()?.par_chunks_mut(1 << 16).enumerate().for_each(|(index, words)| {
            let mut random = fastrand::Rng::with_seed(seed << 32 | index as u64).fork();
            words.fill_with(|| next(&mut random));
        });
        Ok(buffer)
    }
}
