//! Target queries, as in LLVM's NVVMReflect: settles what depends on the target, so that folding leaves only that
//! target's overrides.

use rustc_hash::FxHashMap;
use trilby_ir::*;

use crate::{
    Target,
    rewrite::{self, Outcome},
};

/// A grid's questions about matrix units are left for [`matrix_units`], since a fact of the variant can add one.
pub(crate) fn run(function: &mut Function, target: &Target) {
    let is_grid = target.as_grid().is_some();
    settle(function, |kind| match *kind {
        OpKind::RunsOn(machine) => Fate::Answer(Some(machine) == target.machine),
        OpKind::Ptx(_) if target.machine != Some(Machine::Cuda) => {
            Fate::Fault(Check::misplaced_ptx())
        }
        OpKind::Tensor(TensorOp::Pipe(PipeOp::StoreInFlight)) => Fate::Store,
        OpKind::Tensor(TensorOp::Pipe(PipeOp::Meet)) => Fate::Nothing,
        OpKind::Tensor(TensorOp::Pipe(PipeOp::Yield)) if is_grid => Fate::Nothing,
        OpKind::Tensor(op) if !is_grid => with_units(op, target),
        _ => Fate::Stays,
    });
}

/// Tells whether anything depended on the target's matrix units.
pub(crate) fn matrix_units(function: &mut Function, target: &Target) -> bool {
    settle(function, |kind| match *kind {
        OpKind::Tensor(op) => with_units(op, target),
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

fn with_units(op: TensorOp, target: &Target) -> Fate {
    match op {
        TensorOp::Has(unit) => Fate::Answer(target.has(unit)),
        TensorOp::Pipe(PipeOp::IsMappable) => Fate::Answer(false),
        _ if op.needs().is_some_and(|unit| !target.has(unit)) => {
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
