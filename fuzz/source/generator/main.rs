//! Writes random kernels to `OUT_DIR`, each in a file named after its seed, and `kernels.rs`, which
//! lists them. `FIRST_SEED` and `RANDOM_KERNELS` choose the seeds.
//!
//! A kernel depends on its seed alone. It passes rustc, ends, has no race, and relies on nothing that
//! Rust leaves open.

mod borrow;
mod call;
mod catalogue;
mod control;
mod expression;
mod forms;
mod item;
mod iterator;
mod literal;
mod pattern;
mod place;
mod scope;
mod statement;
mod template;
mod text;
mod types;

use std::{env, fs, io, path::PathBuf};

use fastrand::Rng;

use crate::{call::Signature, control::Edge, scope::Variable, types::Type};

/// Few enough for every run of the tests.
const DEFAULT_KERNELS: u64 = 24;

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=generator");
    let (first, count) = (setting("FIRST_SEED", 0), setting("RANDOM_KERNELS", DEFAULT_KERNELS));
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it")).join("seeds");
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir(&folder)?;
    let mut list = String::new();
    for seed in first..first + count {
        let source = text::indent(&Generator::new(seed).kernel());
        fs::write(folder.join(format!("{seed}.rs")), source)?;
        list += &format!("{seed} seed_{seed} \"{seed}.rs\"\n");
    }
    fs::write(folder.join("kernels.rs"), format!("cases! {{\n{list}}}\n"))
}

fn setting(name: &str, default: u64) -> u64 {
    println!("cargo::rerun-if-env-changed={name}");
    let parse = |text: String| text.parse().unwrap_or_else(|_| panic!("{name} is not a number"));
    env::var(name).map_or(default, parse)
}

/// What is known at the place where code is being written.
struct Generator {
    rng: Rng,
    /// The types that this kernel prefers, so that its variables fit its expressions.
    palette: Vec<Type>,
    functions: Vec<Signature>,
    variables: Vec<Variable>,
    /// Each use of a variable so far: its position, and whether it may have been changed.
    uses: Vec<(usize, bool)>,
    /// The loops and labelled blocks around here, innermost last.
    targets: Vec<Edge>,
    /// What `return` takes here, if it may be used.
    returns: Option<Type>,
    /// How many more levels may nest.
    depth: u32,
    /// How many more statements and compound expressions may be written.
    fuel: u32,
    names: u32,
}

/// One way to write something, which may find that it does not fit here.
type Way<'a, T> = (u32, &'a dyn Fn(&mut Generator) -> Option<T>);

impl Generator {
    fn new(seed: u64) -> Self {
        let (palette, functions, variables, uses, targets) = Default::default();
        let (rng, returns, depth, fuel, names) = (Rng::with_seed(seed), None, 0, 0, 0);
        Self { rng, palette, functions, variables, uses, targets, returns, depth, fuel, names }
    }

    fn one_in(&mut self, times: u32) -> bool {
        self.rng.u32(..times) == 0
    }

    fn pick<T: Clone>(&mut self, all: &[T]) -> T {
        all[self.rng.usize(..all.len())].clone()
    }

    /// Tries `ways`, each as often as its weight says, until one fits. One must.
    fn choose<T>(&mut self, ways: &[Way<'_, T>]) -> T {
        let weighted: Vec<_> = ways
            .iter()
            .flat_map(|&(weight, way)| std::iter::repeat_n(way, weight as usize))
            .collect();
        loop {
            if let Some(chosen) = self.pick(&weighted)(self) {
                return chosen;
            }
        }
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn may_nest(&self) -> bool {
        self.depth > 0 && self.fuel > 0
    }

    /// Runs `write` one level down.
    fn nested<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        self.fuel = self.fuel.saturating_sub(1);
        self.at_depth(self.depth.saturating_sub(1), write)
    }

    fn at_depth<T>(&mut self, depth: u32, write: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.depth, depth);
        let written = write(self);
        self.depth = outer;
        written
    }
}
