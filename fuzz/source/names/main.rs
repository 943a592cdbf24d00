//! Random programs whose names collide on purpose. Each must give rustc's result or be refused, and one in
//! which everything is marked must not be refused.
//!
//! Usage: `trilby-fuzz-names COUNT [FIRST_SEED]`. A program is compiled twice: as it is, and without Trilby's
//! attributes. The second is the reference, and a program that rustc refuses there is not counted.

mod batch;
mod bounds;
mod captures;
mod indices;
mod iterators;
mod literals;
mod macros;
mod methods;
mod paths;
mod traits;
mod variants;

use std::{collections::BTreeMap, env, fmt::Display};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;

use crate::batch::Verdict;

/// As many programs as rustc holds with ease.
const BATCH: u64 = 400;

fn main() -> Result<()> {
    let mut numbers = env::args().skip(1).map(|text| text.parse::<u64>());
    let count = numbers.next().context("usage: trilby-fuzz-names COUNT [FIRST_SEED]")??;
    campaign(numbers.next().transpose()?.unwrap_or(0), count)
}

/// Runs `count` programs that are legal Rust.
fn campaign(mut seed: u64, count: u64) -> Result<()> {
    let (mut tally, mut failures) = (BTreeMap::<Verdict, u64>::new(), 0);
    let mut left = count;
    while left > 0 {
        let seeds = seed..seed + (left + left / 4).min(BATCH);
        seed = seeds.end;
        let programs = Vec::from_iter(seeds.map(Program::new));
        let verdicts = programs.iter().zip(batch::run(&programs)?);
        let legal = verdicts.filter(|(_, (verdict, _))| *verdict != Verdict::Illegal);
        for (program, (verdict, details)) in legal.take(left as usize) {
            *tally.entry(verdict).or_default() += 1;
            left -= 1;
            if verdict == Verdict::Wrong || verdict != Verdict::Right && !program.may_be_refused {
                println!("seed {}: {verdict:?}\n{}\n{details}\n", program.seed, program.text);
                failures += 1;
            }
        }
    }
    println!("{count} programs, up to seed {seed}: {tally:?}");
    ensure!(failures == 0, "{failures} were wrong, or refused although they are marked");
    ensure!(tally.get(&Verdict::Right) > Some(&(count / 2)), "most programs should run");
    Ok(())
}

/// Items among which is `fn f(x: u32) -> u32`.
struct Program {
    seed: u64,
    text: String,
    /// Whether it lacks a mark, or uses what device code does not have.
    may_be_refused: bool,
}

impl Program {
    fn new(seed: u64) -> Self {
        let mut writer = Writer { rng: Rng::with_seed(seed), may_be_refused: false };
        let scenes: [fn(&mut Writer) -> String; 14] = [
            methods::scene,
            methods::scene,
            methods::scene,
            paths::scene,
            variants::scene,
            macros::scene,
            traits::scene,
            traits::scene,
            captures::scene,
            iterators::scene,
            bounds::scene,
            indices::scene,
            literals::scene,
            captures::calls,
        ];
        let text = writer.pick(&scenes)(&mut writer);
        Self { seed, text, may_be_refused: writer.may_be_refused }
    }
}

struct Writer {
    rng: Rng,
    may_be_refused: bool,
}

impl Writer {
    fn pick<T: Copy>(&mut self, all: &[T]) -> T {
        all[self.rng.usize(..all.len())]
    }

    fn one_in(&mut self, times: u32) -> bool {
        self.rng.u32(..times) == 0
    }

    /// The attribute, unless it is forgotten.
    fn mark(&mut self) -> &'static str {
        if self.one_in(4) { self.refusable("") } else { "#[device]" }
    }

    /// `text`, which Trilby may refuse.
    fn refusable<T>(&mut self, text: T) -> T {
        self.may_be_refused = true;
        text
    }

    /// `name`, sometimes with a needless `r#`.
    fn spelling(&mut self, name: &str) -> String {
        if self.one_in(6) { format!("r#{name}") } else { name.into() }
    }

    /// A number that makes one body differ from another.
    fn salt(&mut self) -> u32 {
        self.rng.u32(2..1000)
    }
}

/// The function that is run.
fn entry(body: impl Display) -> String {
    format!("#[device] pub fn f(x: u32) -> u32 {{ {body} }}")
}

#[test]
fn programs_with_colliding_names_are_right_or_refused() -> Result<()> {
    campaign(0, 50)
}
