//! Runs each generated kernel as rustc compiled it, and from its model on the interpreter and the CPU.
//! All must leave the same bits, or all must fault.

// Which parts are used depends on the seeds.
#[allow(dead_code)]
mod library;
#[allow(dead_code)]
mod print;
#[allow(dead_code)]
mod value;

use std::{array, panic};

use fastrand::Rng;
use trilby::{
    Error, Result,
    bytemuck::{Pod, Zeroable},
    prelude::*,
};

use crate::value::Log;

/// How many work-items each dispatch has. A fault hides the results of all, so most have one.
const DISPATCHES: [usize; 7] = [1, 1, 1, 1, 1, 1, 9];

/// All that one work-item reads and writes.
#[derive(Clone, Copy, Debug, PartialEq, DeviceType, Pod, Zeroable)]
#[bytemuck(crate = "trilby::bytemuck")]
#[repr(C)]
struct Item {
    words: [u64; 4],
    cells: [i32; 4],
    log: Log,
}

struct Case {
    seed: u64,
    source: &'static str,
    dispatch: fn(&Accelerator, &mut Buffer<Item>) -> Result<()>,
}

macro_rules! cases {
    ($($seed:literal $module:ident $file:literal)*) => {
        $(
            #[allow(warnings, clippy::all, arithmetic_overflow, overflowing_literals, unconditional_panic)]
            mod $module {
                use std::{array, cmp, hint, iter, mem, num};

                use trilby::{bf16, f16, prelude::*};

                use crate::{Item, library::*, print::*, value::*};

                include!(concat!(env!("OUT_DIR"), "/seeds/", $file));
            }
        )*

        const CASES: &[Case] = &[$(Case {
            seed: $seed,
            source: include_str!(concat!(env!("OUT_DIR"), "/seeds/", $file)),
            dispatch: |a, items| a.dispatch_kernel(NDRange::new(items.len()), $module::random::with(items)),
        }),*];
    };
}
include!(concat!(env!("OUT_DIR"), "/seeds/kernels.rs"));

#[test]
fn random_kernels_do_what_rustc_makes_of_them() {
    let (mut failed, mut ever, mut always, mut varied) = (Vec::new(), 0, 0, 0);
    for case in CASES {
        match panic::catch_unwind(|| case.check()).unwrap_or_else(|_| Err("Trilby panicked".into()))
        {
            Ok(Behaviour { faults, varies }) => {
                ever += usize::from(faults > 0);
                always += usize::from(faults == DISPATCHES.len());
                varied += usize::from(varies);
            }
            Err(failure) => {
                println!("seed {}: {failure}\n{}", case.seed, case.source);
                failed.push(case.seed);
            }
        }
    }
    let (all, wrong) = (CASES.len(), failed.len());
    println!(
        "kernels: {all} run, {wrong} failed, {ever} fault on some input, {always} on all, {varied} note values that vary"
    );
    assert!(
        failed.is_empty(),
        "to build one alone, set RANDOM_KERNELS=1 and FIRST_SEED to one of {failed:?}"
    );
    assert!(all < 20 || varied > all / 2, "most kernels should compute something");
}

/// What a kernel did, the same on every backend.
struct Behaviour {
    /// How many dispatches faulted.
    faults: usize,
    /// Whether its log depends on its input.
    varies: bool,
}

impl Case {
    fn check(&self) -> std::result::Result<Behaviour, String> {
        let backends = [Backend::Debug(DebugMode::Native), Backend::Interpreter, Backend::Cpu];
        let [native, others @ ..] = backends.map(|backend| Accelerator::new(backend).unwrap());
        let (mut rng, mut faults, mut logs) = (Rng::with_seed(self.seed), 0, Vec::new());
        for len in DISPATCHES {
            let input: Vec<Item> = (0..len).map(|_| random_item(&mut rng)).collect();
            let expected = self.run(&native, &input);
            for accelerator in &others {
                match (&expected, &self.run(accelerator, &input)) {
                    (Ok(expected), Ok(actual)) if expected == actual => {}
                    (Err(Error::Fault(_)), Err(Error::Fault(_))) => {}
                    (expected, actual) => {
                        let (name, [expected, actual]) =
                            (accelerator.name(), contrast(expected, actual));
                        return Err(format!("rustc and {name} differ\n  {expected}\n  {actual}"));
                    }
                }
            }
            match expected {
                Ok(items) => logs.extend(items.iter().map(|item| item.log)),
                Err(_) => faults += 1,
            }
        }
        Ok(Behaviour { faults, varies: logs.iter().any(|log| *log != logs[0]) })
    }

    fn run(&self, accelerator: &Accelerator, input: &[Item]) -> Result<Vec<Item>> {
        let mut items = accelerator.buffer(input)?;
        (self.dispatch)(accelerator, &mut items)?;
        items.to_vec()
    }
}

/// The first work-item in which two outcomes differ, or their errors.
fn contrast(a: &Result<Vec<Item>>, b: &Result<Vec<Item>>) -> [String; 2] {
    let position = match (a, b) {
        (Ok(a), Ok(b)) => a.iter().zip(b).position(|(a, b)| a != b),
        _ => None,
    };
    [a, b].map(|outcome| match outcome {
        Ok(items) => {
            let Item { words, cells, log } = &items[position.unwrap_or(0)];
            let noted = &log.digests[..log.count.min(log.digests.len())];
            format!("words {words:x?}, cells {cells:?}, noted {noted:x?}")
        }
        Err(error) => error.to_string(),
    })
}

/// Small numbers make patterns match, and those near a power of two make arithmetic overflow.
fn random_item(rng: &mut Rng) -> Item {
    let mut word = || match rng.u8(..5) {
        0 | 1 => rng.u64(..10),
        2 => rng.i64(-10..0) as u64,
        3 => (1 << rng.choice([7, 8, 15, 16, 31, 32, 63]).unwrap()) - rng.u64(..2),
        _ => rng.u64(..),
    };
    Item {
        words: array::from_fn(|_| word()),
        cells: array::from_fn(|_| word() as i32),
        log: Log::zeroed(),
    }
}
