//! Atomic lowering, as LLVM's for a single thread: turns atomics into plain accesses in the space that a thread has to
//! itself. That is group memory on a CPU, and private memory on a GPU. Needs mapped pointers.

use trilby_ir::*;

use crate::rewrite::{self, Outcome};

pub(crate) fn run(function: &mut Function, own: Space) {
    rewrite::each_op(function, |b, op| {
        let OpData { kind: OpKind::Atomic(kind, _), operands, results, .. } =
            b.function[op].clone()
        else {
            return Outcome::Keep;
        };
        let (place, values) = (operands[0], &operands[1..]);
        if b.ty(place) != Type::Ptr(own) {
            return Outcome::Keep;
        }
        let scalar = b.function.scalar(*values.first().unwrap_or_else(|| &results[0]));
        let old = b.value(OpKind::Read(scalar.size()), &[place], scalar);
        let new = match (kind.arithmetic(), values) {
            (Some(arithmetic), _) => Some(b.binary(arithmetic, old, values[0])),
            (None, &[expected, new]) => {
                let [found, expected] = [old, expected].map(|x| b.bitcast(x, scalar.unsigned()));
                let is_expected = b.compare(CompareOp::Eq, found, expected);
                Some(b.select(is_expected, new, old))
            }
            (None, _) => values.first().copied(),
        };
        new.inspect(|&new| b.effect(OpKind::Write(scalar.size()), &[place, new]));
        if results.is_empty() { Outcome::Drop } else { Outcome::Replace(old) }
    });
}
