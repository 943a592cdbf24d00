//! Random kernels must give the interpreter's result, or fault if it does, at any width and on any
//! vector unit: interpreted, and from each code generator.

use std::sync::Arc;

use fastrand::Rng;
use trilby::{Error, Result, backend::KernelCall, prelude::*};
use trilby_backend_api::Kernel;
use trilby_cpu::{Compiler, Cpu};
use trilby_ir::Machine;
use trilby_lowering::{Masks, VectorUnit};

use super::{
    LaneInterpreter,
    generator::{COUNTERS, OWN, Together, generate},
};

/// Supplies the parameters.
#[kernel]
fn shell(_a: u64, _b: u64, _c: i32, _data: &[u64], _out: &mut [u64]) {}

/// Has a backend run another kernel than it is given.
struct Substitute(Arc<Kernel>, Box<dyn backend::Backend>);

impl backend::Backend for Substitute {
    fn dispatch_kernel(&self, range: NDRange, call: KernelCall<'_>) -> Result<()> {
        // SAFETY: the generated kernels have the shell's parameters, and check every access.
        let call = unsafe { call.with_kernel(&self.0) }?;
        self.1.dispatch_kernel(range, call.expect("the range is not empty"))
    }
}

#[test]
fn random_kernels_do_the_same_in_lanes() -> Result<()> {
    let count = std::env::var("RANDOM_KERNELS").map_or(24, |count| count.parse().unwrap());
    let first = std::env::var("FIRST_SEED").map_or(0, |seed| seed.parse().unwrap());
    let (mut faults, mut spread) = (0, 0);
    for seed in first..first + count {
        let (mut rng, together) = (
            Rng::with_seed(!seed),
            [Together::Nothing, Together::Barriers, Together::Warps][seed as usize % 3],
        );
        let kernel = Kernel::new(generate(seed, together))?;
        let local = match together {
            Together::Nothing => [rng.choice([1, 5, 16, 37, 64]).unwrap(), 1],
            Together::Barriers => {
                rng.choice([[16, 1], [8, 4], [5, 3], [2, 9], [37, 1], [1, 6]]).unwrap()
            }
            Together::Warps => rng.choice([[32, 1], [64, 1], [16, 4], [24, 4], [1, 32]]).unwrap(),
        };
        let range = NDRange::groups([rng.usize(1..3), rng.usize(1..3)], local);
        let items: usize = range.global_size().iter().product();
        let (x, y, z) = (rng.u64(..13), rng.u64(..13), rng.i32(-9..9));
        let data: Vec<u64> = (0..rng.u64(2..400)).map(|n| n * 7 % 11).collect();
        let run = |backend: Box<dyn backend::Backend>| {
            let a = Accelerator::with_backend(Substitute(kernel.clone(), backend));
            let mut out = a.zeros(COUNTERS as usize + OWN as usize * items)?;
            match a.dispatch_kernel(range, shell::with(x, y, z, &a.buffer(&data)?, &mut out)) {
                Err(Error::Fault(fault)) => Ok(Err(fault)),
                ran => ran.and_then(|()| out.to_vec()).map(Ok),
            }
        };
        let expected = run(Backend::Interpreter.open()?)?;
        faults += u64::from(expected.is_err());

        let unit = VectorUnit {
            register_bytes: 16 << rng.u32(..3),
            registers: 16,
            masks: rng.choice([Masks::Absent, Masks::Costly, Masks::Free]).unwrap(),
            width: Some(4 << rng.u32(..5)),
        };
        let (mut best, mut quick) = (Compiler::default(), Compiler::CRANELIFT);
        quick.unit.width = Some(4 << rng.u32(..2));
        best.unit = if cfg!(feature = "mlir") { unit } else { best.unit };
        let variant = kernel.variant(Machine::Cpu, kernel.group_size(range.local_size())?, None);
        spread += u64::from(quick.entry(&variant).width > 1);
        let backends: [(_, Box<dyn backend::Backend>); 3] = [
            ("interpreted", Box::new(LaneInterpreter::new(unit))),
            ("Cranelift", Box::new(Cpu::new(quick))),
            ("the default generator", Box::new(Cpu::new(best))),
        ];
        for (name, backend) in backends {
            let found = run(backend)?;
            let agrees = match (&found, &expected) {
                (Err(found), Err(expected)) => {
                    // Any work-item may be the one that is reported, but each has only one fault.
                    found.work_item() != expected.work_item()
                        || found.to_string() == expected.to_string()
                }
                _ => found.as_ref().ok() == expected.as_ref().ok(),
            };
            let faults = (found.err(), expected.as_ref().err());
            assert!(
                agrees,
                "{name}, seed {seed}, {unit:?}, {range:?}: {faults:?}\n{:#}",
                **kernel.ssa()
            );
        }
    }
    assert!((1..count / 2).contains(&faults), "{faults} of {count} fault");
    assert!(spread > count * 3 / 4, "{spread} of {count} share lanes");
    Ok(())
}
