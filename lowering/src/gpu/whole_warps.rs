//! Convergence checks: keeps a warp from the tensor instructions that take all its lanes, once a lane has left because
//! of a fault. PTX leaves those undefined.
//!
//! A lane that has left does not vote. Its fault has claimed the record, so the check here reports nothing more.

use trilby_ir::*;

use crate::rewrite::{self, Outcome};

pub(crate) fn run(function: &mut Function) {
    let faults = |kind: &OpKind| match kind {
        OpKind::Message(message) => message.stream == Stream::Panic,
        kind => matches!(kind, OpKind::Check(_)),
    };
    if !function.all_ops().into_iter().any(|op| faults(&function[op].kind)) {
        return;
    }
    let mut whole_in = None;
    rewrite::each_op(function, |b, op| {
        match &b.function[op].kind {
            kind if faults(kind) || *kind == OpKind::Poll => whole_in = None,
            OpKind::Tensor(TensorOp::Load(_) | TensorOp::WarpProduct(_))
                if whole_in != Some(b.block) =>
            {
                let yes = b.constant(Scalar::Bool, 1);
                let lanes = b.value(OpKind::Warp(WarpOp::Ballot), &[yes], Scalar::U32);
                let is_whole = b.compare_with(CompareOp::Eq, lanes, u32::MAX.into());
                b.check(Check::DivergentWarp, is_whole, &[]);
                whole_in = Some(b.block);
            }
            _ => {}
        }
        Outcome::Keep
    });
}
