//! Dispatches any IR text that the safe entry accepts. Unlike in `text`, its machine code runs whatever the interpreter
//! found: no stray access, unset variable or race may bring the process down.

use std::time::Duration;

use trilby_cpu::{Compiler, Cpu};
use trilby_interpreter::Interpreter;
use trilby_ir::Stage;
use trilby_runtime::{Backend, Error, FaultKind, Kernel, Model, Options, Runnable, Takes};

use crate::{
    Case, Mismatch, Tally,
    case::{Dispatch, Trial},
    compare::{guarded, unequal},
    text::{is_determinate, takes_little},
};

/// The length of each buffer and slice of group memory, and the value of each number, unless the text says.
const LEN: u64 = 64;

/// Runs `text` on the interpreter and the CPU, if it is safe to. Their results must agree unless they are left open.
pub fn check_hardened(text: &str, tally: &mut Tally) -> Result<(), Mismatch> {
    let mut count = |what| *tally.entry(what).or_default() += 1;
    let Ok(model) = text.parse::<Model>() else { return Ok(()) };
    let (global, local) = ([LEN as usize, 1, 1], Some([32, 1, 1]));
    let plain = Dispatch { global, local, group_bytes: 0, seed: 0, arguments: Vec::new() };
    let dispatch = text.parse::<Case>().map_or(plain, |case| case.dispatch);
    let Some(trial) = guarded("hardening", || Ok(trial(&model, dispatch)))? else { return Ok(()) };
    count("hardened texts that run");
    let run = |culprit, backend: &dyn Backend| {
        // SAFETY: the kernel is hardened, its buffers are its own, and its slices of group memory lie apart.
        guarded(culprit, || Ok(unsafe { trial.run(|it| backend.dispatch_kernel(trial.range, it)) }))
    };
    let expected = run("interpreter", &Interpreter::new(Stage::OpTree))?;
    let found = run("cpu", &Cpu::new(Compiler::default()))?;
    // Damage can make an override differ from the code that it stands for.
    let is_compared = is_determinate(&trial.kernel) && !text.contains("runs_on");
    match (expected, found) {
        (Ok(expected), Ok(found)) if is_compared => {
            count("hardened texts whose results are compared");
            guarded("cpu", || unequal(&expected, &found).map_or(Ok(()), Err))?;
        }
        (Ok(_), Err(Error::Fault(fault)))
            if fault.kind() != FaultKind::TimeLimit && is_compared =>
        {
            guarded::<()>("cpu", || Err(format!("expected no fault, found {fault}")))?;
        }
        (_, Err(_)) => count("hardened texts that fail on the CPU"),
        _ => {}
    }
    Ok(())
}

fn trial(model: &Model, mut dispatch: Dispatch) -> Option<Trial> {
    let runnable = Runnable::checked(model).ok()?;
    dispatch.arguments.resize(runnable.tree().entry().params().len(), LEN.into());
    dispatch.group_bytes = 0;
    let mut position = 0;
    for param in runnable.params() {
        if let Takes::Group(element) = &param.takes {
            let offset = dispatch.group_bytes.next_multiple_of(element.align());
            dispatch.arguments[position] = offset.into();
            position += 1;
            let bytes = element.size().checked_mul(dispatch.arguments[position] as u64)?;
            dispatch.group_bytes = offset.checked_add(bytes)?;
        }
        position += 1;
    }
    let options = Options { time_limit: Some(Duration::from_millis(200)), ..Options::default() };
    let kernel = Kernel::with_options(runnable.tree().clone(), options).expect("it was lowered");
    takes_little(&kernel).then(|| Trial::new(kernel, &dispatch))
}
