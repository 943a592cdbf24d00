//! Runs a case in every way there is. All must give the same bits and print the same, or all fault.

use std::{
    collections::BTreeMap,
    fmt,
    panic::{self, AssertUnwindSafe},
};

use fastrand::Rng;
use trilby_cpu::{Compiler, Cpu};
use trilby_ir::{Function, Module, OpKind, Stage, Staged, Type};
use trilby_lowering::{Masks, Specialiser, VectorUnit, coarsened, for_instructions, watched};
use trilby_runtime::{
    Backend, CodeGenerator, Error, FaultKind, Kernel, KernelCall, Options, Result,
};

use crate::{
    Case, LaneInterpreter,
    case::{Results, Trial},
};

/// Above this many work-items the interpreter takes too long, and Cranelift's code is the reference.
const MAX_INTERPRETED: usize = 1000;

/// What a case is run on, besides the interpreter.
#[derive(Clone, Copy)]
pub struct Targets<'a> {
    /// The interpreter after every pass, and both of the CPU's code generators.
    pub host: bool,
    /// GPUs, or one GPU with each of its generators.
    pub gpus: &'a [Box<dyn Backend>],
}

/// How often each thing has happened, by name.
pub type Tally = BTreeMap<&'static str, u64>;

/// The first way of running a case that went wrong.
#[derive(Clone, Debug)]
pub struct Mismatch {
    /// A pass or a backend.
    pub culprit: String,
    /// What it did.
    pub problem: String,
}

impl Mismatch {
    /// A wide load of a struct takes in its padding, which a GPU ignores and the interpreter reports.
    fn reads_padding(&self) -> bool {
        self.culprit == "wide_accesses"
            && self.problem.contains("uninitialised read of group memory")
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.culprit, self.problem)
    }
}

/// The result of `work`, or its error or panic as the fault of `culprit`.
pub(crate) fn guarded<T>(
    culprit: &str,
    work: impl FnOnce() -> Result<T, String>,
) -> Result<T, Mismatch> {
    let outcome = panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        Err(format!("panic: {}", text.or(payload.downcast_ref().copied()).unwrap_or_default()))
    });
    outcome.map_err(|problem| Mismatch { culprit: culprit.into(), problem })
}

impl Case {
    /// Compares every way of running it, and counts in `tally` what it exercised.
    ///
    /// # Safety
    /// Its unchecked ops must be sound, and it must set each variable before it reads it.
    pub unsafe fn check(&self, targets: Targets<'_>, tally: &mut Tally) -> Result<(), Mismatch> {
        let text = |error: &dyn fmt::Display| error.to_string();
        let tree =
            guarded("verifier", || Staged::verify(self.module.clone()).map_err(|e| text(&e)))?;
        let options =
            Options { has_background: self.dispatch.seed.is_multiple_of(4), ..Options::default() };
        let (kernel, steps) = guarded("lowering", || {
            let (kernel, steps) = watched(|| Kernel::with_options(tree, options));
            Ok((kernel.map_err(|e| text(&e))?, steps))
        })?;
        let trial = Trial::new(kernel, &self.dispatch);
        let is_small = self.dispatch.global.iter().product::<usize>() <= MAX_INTERPRETED;
        let expected = guarded("reference", || {
            let reference = |call: KernelCall<'_>| match is_small {
                true => trilby_interpreter::run_as(&call, &self.module),
                false => Cpu::new(Compiler::CRANELIFT).dispatch_kernel(trial.range, call),
            };
            // SAFETY: the caller answers for the kernel.
            match unsafe { trial.run(reference) } {
                Err(error) if !is_ordinary(&error) => Err(text(&error)),
                outcome => Ok(outcome),
            }
        })?;
        let mut comparison = Comparison { trial, expected, tally };
        comparison.count("kernels");
        if comparison.expected.is_err() {
            comparison.count("kernels that fault");
        }
        let diverges = comparison.diverges();
        if diverges {
            comparison.count("kernels that diverge");
        }
        let random = &mut Rng::with_seed(!self.dispatch.seed);
        if targets.host && is_small {
            comparison.steps(steps)?;
            match comparison.later_passes(random) {
                Err(mismatch) if mismatch.reads_padding() => {
                    comparison.count("kernels that read padding")
                }
                other => other?,
            }
        }
        if targets.host {
            comparison.cpu(random, is_small)?;
        }
        targets.gpus.iter().filter(|_| !diverges).try_for_each(|gpu| {
            let is_own = gpu.code_generator() == Some(CodeGenerator::Ptx);
            comparison.backend(if is_own { "cuda" } else { "cuda through MLIR" }, &**gpu)
        })
    }
}

/// Whether it is a fault that the interpreter and the CPU report.
fn is_ordinary(error: &Error) -> bool {
    use FaultKind::*;
    matches!(error, Error::Fault(fault) if matches!(fault.kind(), OutOfBounds | Division | Panic))
        || is_divergence(error)
}

fn is_divergence(error: &Error) -> bool {
    use FaultKind::*;
    matches!(error, Error::Fault(fault) if matches!(fault.kind(), DivergentBarrier | DivergentWarp))
}

/// One whose kernel is sound to compile and run.
struct Comparison<'t> {
    trial: Trial,
    expected: Result<Results>,
    tally: &'t mut Tally,
}

impl Comparison<'_> {
    fn count(&mut self, what: &'static str) {
        *self.tally.entry(what).or_default() += 1;
    }

    /// Whether it has a fault that only the host's code has.
    fn diverges(&self) -> bool {
        self.expected.as_ref().is_err_and(is_divergence)
    }

    fn compare(
        &self,
        culprit: &str,
        dispatch: impl FnOnce(KernelCall<'_>) -> Result<()>,
    ) -> Result<(), Mismatch> {
        guarded(culprit, || {
            // SAFETY: `check` makes a comparison only of such a kernel.
            let found = unsafe { self.trial.run(dispatch) };
            difference(&self.expected, &found).map_or(Ok(()), Err)
        })
    }

    fn backend(&mut self, name: &'static str, backend: &dyn Backend) -> Result<(), Mismatch> {
        self.count(name);
        let run = |call: KernelCall<'_>| {
            backend.dispatch_kernel(self.trial.range, call).and(backend.synchronize())
        };
        // In the background, the code for any dispatch runs first.
        if self.trial.kernel.options().has_background {
            self.compare(name, run)?;
        }
        self.compare(name, |call| run(call.for_best_code()))
    }

    /// Interprets the kernel as each pass left it.
    fn steps(&mut self, steps: Vec<(&'static str, Function)>) -> Result<(), Mismatch> {
        for (pass, function) in steps {
            self.count("passes interpreted");
            let is_mapped =
                function.params().iter().any(|&param| matches!(function.ty(param), Type::Ptr(_)));
            let module = Module::with_entry(
                if is_mapped { Stage::MappedPointers } else { Stage::Ssa },
                function,
            );
            self.compare(pass, |call| trilby_interpreter::run_as(&call, &module))?;
        }
        Ok(())
    }

    /// Mapping pointers, and all that makes a variant, with the dispatch's facts or with none.
    fn later_passes(&mut self, random: &mut Rng) -> Result<(), Mismatch> {
        let kernel = self.trial.kernel.clone();
        let ssa = kernel.ssa().entry();
        let has_ptx = ssa.all_ops().into_iter().any(|op| matches!(ssa[op].kind, OpKind::Ptx(_)));
        let target = if has_ptx || self.diverges() {
            Compiler::CRANELIFT.target()
        } else {
            crate::case::h100().target()
        };
        let (is_given, width, mut steps) = (random.u8(..4) > 0, random.u64(2..5), Vec::new());
        let mut is_coarse = false;
        self.compare("variant", |call| {
            let variant;
            (variant, steps) = watched(|| {
                kernel.at(Stage::MappedPointers).verify().expect("the passes keep the rules");
                let specialiser = Specialiser::new(kernel.ssa(), &target, call.group_size());
                let mut given = call.given();
                let len = specialiser.point_len();
                for _ in 0..random.usize(..6).saturating_sub(2) {
                    let steps = Vec::from_iter(
                        (0..len).map(|_| [0, 0, 0, 1, 1, -1, 3, 64][random.usize(..8)]),
                    );
                    let [back, ahead] =
                        [(); 2].map(|()| [0, 1, 5, 1000, 1 << 33][random.usize(..5)]);
                    given.drifts.push(specialiser.drift(&steps, -back..=ahead));
                }
                let facts = specialiser.facts(is_given.then_some(&given));
                let variant = specialiser.variant(&facts);
                let (ssa, width) = coarsened(&variant, width);
                ssa.verify().expect("the passes keep the rules");
                (for_instructions(ssa, &variant), width)
            });
            variant.0.verify().expect("the passes keep the rules");
            is_coarse = variant.1 > 1;
            trilby_interpreter::run_as(&call, &variant.0)
        })
        .or_else(|mismatch| self.steps(std::mem::take(&mut steps)).and(Err(mismatch)))?;
        if is_coarse {
            self.count("kernels that share threads");
        }
        self.steps(steps)
    }

    /// The lanes of any vector unit, interpreted and from each code generator.
    fn cpu(&mut self, random: &mut Rng, is_small: bool) -> Result<(), Mismatch> {
        let unit = VectorUnit {
            register_bytes: 16 << random.u32(..3),
            registers: 16,
            masks: [Masks::Absent, Masks::Costly, Masks::Free][random.usize(..3)],
            width: Some(4 << random.u32(..4)),
        };
        let (mut best, mut quick) = (Compiler::default(), Compiler::CRANELIFT);
        quick.unit.width = random.bool().then(|| 4 << random.u32(..2));
        if random.bool() {
            best.unit = unit;
        }
        if is_small {
            let lanes = LaneInterpreter::new(unit);
            self.backend("lanes", &lanes)?;
            if lanes.has_spread() {
                self.count("kernels that share lanes");
            }
        }
        self.backend("cranelift", &Cpu::new(quick))?;
        let best = Cpu::new(best);
        if best.code_generator() == Some(CodeGenerator::Llvm) {
            self.backend("llvm", &best)?;
        }
        Ok(())
    }
}

fn difference(expected: &Result<Results>, found: &Result<Results>) -> Option<String> {
    let describe = |outcome: &Result<Results>| match outcome {
        Ok(_) => "no fault".into(),
        Err(error) => error.to_string(),
    };
    let is_same = match (expected, found) {
        (Ok(expected), Ok(found)) => return unequal(expected, found),
        // Which side of a divergence is blamed is open.
        (Err(own), Err(other)) if is_divergence(own) || is_divergence(other) => is_ordinary(other),
        // Any work-item may be the one that is reported, but each has only one fault.
        (Err(Error::Fault(own)), Err(error @ Error::Fault(other))) if is_ordinary(error) => {
            own.work_item() != other.work_item() || own.to_string() == other.to_string()
        }
        _ => false,
    };
    (!is_same).then(|| format!("expected {}, found {}", describe(expected), describe(found)))
}

pub(crate) fn unequal(expected: &Results, found: &Results) -> Option<String> {
    let mut buffers = expected.buffers.iter().zip(&found.buffers).enumerate();
    let byte = buffers.find_map(|(buffer, (own, other))| {
        let at = own.iter().zip(other).position(|(own, other)| own != other)?;
        Some(format!("byte {at} of buffer {buffer} is {:#x}, not {:#x}", other[at], own[at]))
    });
    let [own, other] = [expected, found].map(|results| String::from_utf8_lossy(&results.printed));
    byte.or_else(|| (own != other).then(|| format!("it printed {other:?}, not {own:?}")))
}
