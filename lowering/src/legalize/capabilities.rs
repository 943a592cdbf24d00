//! Settles what depends on the target, so that folding leaves only that target's overrides.

use rustc_hash::FxHashMap;
use trilby_ir::*;

use crate::rewrite::{self, Outcome};

/// A compute function has no `target`. What depends on the kind of GPU is left for [`for_gpu`].
pub(crate) fn run(function: &mut Function, target: Option<Machine>) {
    let is_gpu = target == Some(Machine::Cuda);
    settle(function, |kind| match *kind {
        OpKind::RunsOn(machine) => Fate::Answer(Some(machine) == target),
        OpKind::Ptx(_) if !is_gpu => Fate::Fault(Check::misplaced_ptx()),
        OpKind::Tensor(TensorOp::Pipe(PipeOp::StoreInFlight)) => Fate::Store,
        OpKind::Tensor(TensorOp::Pipe(PipeOp::Meet)) => Fate::Nothing,
        OpKind::Tensor(TensorOp::Pipe(PipeOp::Yield)) if is_gpu => Fate::Nothing,
        OpKind::Tensor(op) if !is_gpu => with_hardware(op, |_| false),
        _ => Fate::Stays,
    });
}

/// Tells whether anything depended on the compute capability.
pub(crate) fn for_gpu(function: &mut Function, capability: u32) -> bool {
    settle(function, |kind| match *kind {
        OpKind::Tensor(op) => with_hardware(op, |hardware| hardware.is_in(capability)),
        _ => Fate::Stays,
    })
}

enum Fate {
    Stays,
    Answer(bool),
    Fault(Check),
    /// A plain store of its first two operands.
    Store,
    Nothing,
}

fn with_hardware(op: TensorOp, has: impl Fn(MatrixUnit) -> bool) -> Fate {
    match op {
        TensorOp::Has(hardware) => Fate::Answer(has(hardware)),
        TensorOp::Pipe(PipeOp::IsMappable) => Fate::Answer(false),
        _ if op.needs().is_some_and(|hardware| !has(hardware)) => {
            Fate::Fault(Check::missing_hardware())
        }
        _ => Fate::Stays,
    }
}

fn settle(function: &mut Function, fate: impl Fn(&OpKind) -> Fate) -> bool {
    let mut undefined = FxHashMap::default();
    let changed = rewrite::each_op(function, |b, op| {
        match fate(&b.function[op].kind) {
            Fate::Stays => return Outcome::Keep,
            Fate::Answer(truth) => return Outcome::Replace(b.constant(Scalar::Bool, truth.into())),
            Fate::Fault(check) => {
                let never = b.constant(Scalar::Bool, 0);
                b.check(check, never, &[]);
                for result in b.function[op].results.clone() {
                    undefined.insert(result, b.value(OpKind::Undefined, &[], b.ty(result)));
                }
            }
            Fate::Store => b.store(b.function[op].operands[0], b.function[op].operands[1]),
            Fate::Nothing => {}
        }
        Outcome::Drop
    });
    function.replace_uses(&undefined);
    changed
}
