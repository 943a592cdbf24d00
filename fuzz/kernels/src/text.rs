//! Checks any IR text. Reading it must give an error with its place, or a module that prints, reads
//! back, lowers, is interpreted and compiles, all without a panic. If the interpreter finds no fault,
//! the machine code runs too.

use std::time::Duration;

use trilby_cpu::{Compiler, Cpu};
use trilby_interpreter::Interpreter;
use trilby_ir::*;
use trilby_runtime::{
    Backend, CodeGenerator, Error, FaultKind, Kernel, KernelCall, Model, Options,
};

use crate::{
    Mismatch, Tally,
    case::{Dispatch, Trial, ptx},
    compare::{guarded, unequal},
};

/// The most bytes that a kernel's arguments may have if it is to be run.
const MAX_ARGUMENT_BYTES: u64 = 1 << 20;

/// Takes `text` as far as it goes. Unless it is `thorough`, that leaves out MLIR.
pub fn check_text(text: &str, is_thorough: bool, tally: &mut Tally) -> Result<(), Mismatch> {
    let mut count = |what| *tally.entry(what).or_default() += 1;
    count("texts");
    let module = guarded("reading", || match Module::read(text) {
        Ok(module) if module.to_string().parse().as_ref() == Ok(&module) => Ok(Some(module)),
        Ok(_) => Err("it reads back differently".into()),
        Err(error) => {
            let line = text.split('\n').nth((error.line as usize).wrapping_sub(1));
            let is_inside = line.is_some_and(|line| {
                (1..=line.chars().count() + 1).contains(&(error.column as usize))
            });
            if is_inside { Ok(None) } else { Err(format!("there is no such place: {error}")) }
        }
    })?;
    let Some(module) = module else { return Ok(()) };
    count("texts that verify");
    let model = guarded("lowering", || {
        let model: Model = text.parse().map_err(|error| format!("{error}"))?;
        // A refusal is fine, but what comes out must be valid.
        if let Ok(last) = model.lower_to(trilby_runtime::Stage::MappedPointers) {
            Module::read(&last.to_string())
                .map_err(|error| format!("it lowers to invalid IR: {error}"))?;
        }
        Ok(model)
    })?;
    let kernel = guarded("lowering", || {
        let is_kernel = module.entry().kind == FunctionKind::Kernel && model.kernel().is_ok();
        Ok(is_kernel.then(|| trial(module.clone())).flatten())
    })?;
    let Some(trial) = kernel else { return Ok(()) };
    count("texts that run");
    let attempt = |culprit, work: &dyn Fn(KernelCall<'_>) -> trilby_runtime::Result<()>| {
        // SAFETY: the kernel is only interpreted, or compiled and not run.
        guarded(culprit, || Ok(unsafe { trial.run(work) }.is_ok()))
    };
    let mut is_clean = true;
    for &stage in Stage::ALL {
        let interpreter = Interpreter::new(stage);
        is_clean &= attempt("interpreter", &|call| interpreter.dispatch_kernel(trial.range, call))?;
    }
    attempt("cranelift", &|call| Cpu::new(Compiler::CRANELIFT).prepare(trial.range, call))?;
    if is_thorough {
        count("texts that MLIR is given");
        attempt("llvm", &|call| Cpu::default().prepare(trial.range, call))?;
        attempt("mlir", &|call| ptx(&call, trilby_cuda::generator(None)?).map(drop))?;
    }
    attempt("ptx", &|call| ptx(&call, CodeGenerator::Ptx).map(drop))?;
    if is_clean { run_machine_code(module, tally) } else { Ok(()) }
}

/// The op tree with a dispatch, unless it is refused or its arguments are large.
fn trial(module: Module) -> Option<Trial> {
    // Straight code ends by itself, so a busy machine does not keep it from being compared.
    let may_loop = module.functions.values().any(|function| function.all_blocks().len() > 1);
    let time_limit = may_loop.then_some(Duration::from_millis(10));
    let options = Options { time_limit, ..Options::default() };
    let kernel = Kernel::with_options(Staged::verify(module).ok()?, options).ok()?;
    let dispatch = Dispatch {
        global: [64, 1, 1],
        local: Some([32, 1, 1]),
        group_bytes: 256,
        seed: 0,
        arguments: vec![64; 100],
    };
    takes_little(&kernel).then(|| Trial::new(kernel, &dispatch))
}

/// Runs both code generators' code if the interpreter finds no fault, and compares what they leave.
fn run_machine_code(mut module: Module, tally: &mut Tally) -> Result<(), Mismatch> {
    let prepared = guarded("interpreter", || {
        module.functions.values_mut().for_each(clear_variables);
        Ok(trial(module).and_then(|trial| {
            let interpreter = Interpreter::new(Stage::OpTree);
            // SAFETY: the kernel is only interpreted.
            let outcome = unsafe { trial.run(|it| interpreter.dispatch_kernel(trial.range, it)) };
            Some((outcome.ok()?, trial))
        }))
    })?;
    let Some((expected, trial)) = prepared else { return Ok(()) };
    let is_compared = is_determinate(&trial.kernel);
    *tally.entry("texts whose machine code runs").or_default() += 1;
    *tally.entry("texts whose results are compared").or_default() += u64::from(is_compared);
    for (culprit, compiler) in [("cranelift", Compiler::CRANELIFT), ("best", Compiler::default())] {
        guarded(culprit, || {
            // SAFETY: on these data the interpreter found no stray access or race, and nothing is unset.
            match unsafe { trial.run(|it| Cpu::new(compiler).dispatch_kernel(trial.range, it)) } {
                Ok(found) if is_compared => unequal(&expected, &found).map_or(Ok(()), Err),
                Err(Error::Fault(fault)) if is_compared && fault.kind() != FaultKind::TimeLimit => {
                    Err(format!("expected no fault, found {fault}"))
                }
                _ => Ok(()),
            }
        })?;
    }
    Ok(())
}

/// Makes zeros of the numbers that start undefined, since the interpreter does not report their use.
fn clear_variables(function: &mut Function) {
    for op in function.all_ops() {
        let is_scalar = |&value| function.ty(value).as_scalar().is_some();
        if function[op].kind == OpKind::Undefined && function[op].results.iter().all(is_scalar) {
            function[op].kind = OpKind::Const(0);
        }
    }
    let entry = function.entry();
    let is_declaration = |&op: &Op| function.effect(op) == Effect::Allocates;
    let declared = function[entry].ops.iter().copied().take_while(is_declaration).count();
    let rest = function[entry].ops.split_off(declared);
    let b = &mut Builder::new(function);
    for op in b.function[entry].ops.clone() {
        let OpData { kind: OpKind::Variable(ty), results, .. } = b.function[op].clone() else {
            continue;
        };
        if let Some(scalar) = ty.as_scalar() {
            let zero = b.constant(scalar, 0);
            b.store(results[0], zero);
        } else if ty.is_aggregate() && ty.is_plain() {
            let zeros = OpKind::Table(ty.clone(), vec![0; ty.size() as usize].into());
            let zeros = b.value(zeros, &[], Type::reference(ty));
            b.effect(OpKind::Copy, &[results[0], zeros]);
        }
    }
    function[entry].ops.extend(rest);
}

/// Whether nothing is left open in its results, as the order of atomics, a NaN's bits and a message
/// that lacks words are.
pub(crate) fn is_determinate(kernel: &Kernel) -> bool {
    let entry = kernel.ssa().entry();
    let is_open = |op: &OpData| match op.kind {
        OpKind::Atomic(..) | OpKind::Address => true,
        OpKind::Message(_) => entry.constant(op.operands[0]).is_none(),
        OpKind::Bitcast => entry.scalar(op.operands[0]).is_float(),
        _ => false,
    };
    let ops = || entry.all_ops().into_iter().map(|op| &entry[op]);
    let messages = ops().filter(|op| matches!(op.kind, OpKind::Message(_)));
    let announced: Bits = messages.filter_map(|op| entry.constant(op.operands[0])).sum();
    let emitted = ops().filter(|op| op.kind == OpKind::Emit).count() as Bits;
    !entry.fast_math && !ops().any(is_open) && announced <= emitted
}

pub(crate) fn takes_little(kernel: &Kernel) -> bool {
    let entry = kernel.ssa().entry();
    entry.params().iter().map(|&param| entry.ty(param)).all(|ty| {
        ty.pointee()
            .or(ty.element())
            .is_none_or(|data| data.size().saturating_mul(64) <= MAX_ARGUMENT_BYTES)
    })
}
