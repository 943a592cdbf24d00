//! Peeling for thread coarsening: where rows start at any element, the first few work-items of each run alone, so that
//! the threads after them store at aligned addresses.

use rustc_hash::FxHashMap;
use trilby_ir::*;

use crate::analysis::{loops::displaced, ranges::Input};

/// The most arithmetic that an anchor may have.
const MAX_OPS: usize = 64;

/// An index that grows by one along x, and whose value at the start of a row needs nothing from a buffer.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Anchor(pub Value);

impl Anchor {
    /// The anchor that `index` is, which must grow by one along x.
    pub fn of(function: &Function, index: Value) -> Option<Self> {
        is_computable(function, index).then(|| Self(uncast(function, index)))
    }

    /// Whether `index` is this one plus a constant.
    pub fn leads(self, function: &Function, index: Value) -> bool {
        let index = uncast(function, index);
        index == self.0 || uncast(function, displaced(function, index).0) == self.0
    }

    /// How many work-items of this row come before the first whose anchor is a multiple of `width`.
    pub fn lead_in(
        self,
        b: &mut Builder<'_>,
        source: &Function,
        width: u64,
        scalar: Scalar,
    ) -> Value {
        let start = at_row_start(b, source, self.0, &mut FxHashMap::default());
        let (start, zero) = (b.cast(start, scalar), b.constant(scalar, 0));
        let back = b.binary(BinaryOp::Sub, zero, start);
        b.binary_with(BinaryOp::And, back, (width - 1).into())
    }
}

/// Looks through casts that keep the low bits.
fn uncast(function: &Function, mut value: Value) -> Value {
    while let Some(OpData { kind: OpKind::Cast, operands, .. }) = function.definition(value)
        && function.scalar(operands[0]).is_integer()
    {
        value = operands[0];
    }
    value
}

/// The op that gives the same low bits, and that is right for any operands.
fn wrapping(kind: &OpKind) -> Option<OpKind> {
    use BinaryOp::*;
    match *kind {
        OpKind::Binary(Add | AddSmall) => Some(OpKind::Binary(Add)),
        OpKind::Binary(Sub | SubSmall) => Some(OpKind::Binary(Sub)),
        OpKind::Binary(Mul | MulSmall) => Some(OpKind::Binary(Mul)),
        OpKind::Binary(Shl | And) | OpKind::Const(_) | OpKind::Cast | OpKind::Query(..) => {
            Some(kind.clone())
        }
        _ => None,
    }
}

fn is_computable(function: &Function, index: Value) -> bool {
    let mut pending = vec![index];
    for _ in 0..MAX_OPS {
        let Some(value) = pending.pop() else { return true };
        match function.definition(value) {
            _ if Input::of(function, value).is_some() => {}
            Some(op) if wrapping(&op.kind).is_some() => pending.extend(&op.operands),
            _ => return false,
        }
    }
    false
}

fn at_row_start(
    b: &mut Builder<'_>,
    source: &Function,
    value: Value,
    known: &mut FxHashMap<Value, Value>,
) -> Value {
    let (None, Some(op)) = (known.get(&value), source.definition(value)) else {
        return known.get(&value).copied().unwrap_or(value);
    };
    let operands =
        Vec::from_iter(op.operands.iter().map(|&operand| at_row_start(b, source, operand, known)));
    let copy = match &op.kind {
        OpKind::Query(Query::GlobalId, Axis::X) => b.u64(0),
        kind => {
            b.value(wrapping(kind).unwrap_or(kind.clone()), &operands, source.ty(value).clone())
        }
    };
    known.insert(value, copy);
    copy
}
