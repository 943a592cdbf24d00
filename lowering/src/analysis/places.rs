//! Access paths: which part of a variable, a table or an argument a reference is, as far as its projections tell.

use trilby_ir::*;

/// The most places that [`offsets`] lists.
const MAX_OFFSETS: u64 = 1 << 12;

/// What `reference` is a part of.
pub(crate) fn root(function: &Function, mut reference: Value) -> Value {
    while let Some(op) = function.definition(reference).filter(|op| op.kind.is_projection()) {
        reference = op.operands[0];
    }
    reference
}

/// How many bytes `op` moves a reference, if that is known and within bounds.
pub(crate) fn constant_projection(function: &Function, op: &OpData) -> Option<u64> {
    let base = function.ty(*op.operands.first()?);
    match op.kind {
        OpKind::Field(position) => Some(base.referenced_field(position)?.offset),
        OpKind::Index(_) => {
            let (element, len) = base.referenced_array()?;
            let index = function.constant(op.operands[1])? as u64;
            (index < len).then(|| index * element.size())
        }
        _ => None,
    }
}

/// The outermost reference that `reference` is a constant number of bytes into, and that number.
pub(crate) fn constant_part(function: &Function, mut reference: Value) -> (Value, u64) {
    let mut offset = 0;
    while let Some(op) = function.definition(reference)
        && let Some(step) = constant_projection(function, op)
    {
        (reference, offset) = (op.operands[0], offset + step);
    }
    (reference, offset)
}

/// Each offset from its [`root`] that `reference` may have, or that an element may if it is a slice.
pub(crate) fn offsets(function: &Function, reference: Value) -> Option<Vec<u64>> {
    let Some(op) = function.definition(reference).filter(|op| op.kind.is_projection()) else {
        return Some(vec![0]);
    };
    let (base, outer) = (function.ty(op.operands[0]), offsets(function, op.operands[0])?);
    let (first, stride, count) = match (constant_projection(function, op), &op.kind) {
        (Some(step), _) => (step, 0, 1),
        (None, OpKind::Index(_) | OpKind::Subslice(_)) if matches!(base, Type::Slice(_)) => {
            (0, 0, 1)
        }
        (None, OpKind::Index(_) | OpKind::AsSlice) => {
            base.referenced_array().map(|(element, len)| (0, element.size(), len))?
        }
        _ => return None,
    };
    let within = |start: u64| (0..count).map(move |index| start + first + index * stride);
    (count.saturating_mul(outer.len() as u64) <= MAX_OFFSETS)
        .then(|| outer.into_iter().flat_map(within).collect())
}

/// The bytes of the table that `reference` is.
pub(crate) fn table(function: &Function, reference: Value) -> Option<&[u8]> {
    if let OpKind::Table(_, bytes) = &function.definition(reference)?.kind {
        Some(bytes)
    } else {
        None
    }
}

/// The position of the array or struct argument that `reference` is.
pub(crate) fn aggregate_argument(function: &Function, reference: Value) -> Option<usize> {
    let is_aggregate =
        function.kind == FunctionKind::Kernel && matches!(function.ty(reference), Type::Ref(_));
    function.params().iter().position(|&param| is_aggregate && param == reference)
}

/// The `scalar` that lies at `offset` in `bytes`.
pub(crate) fn read(bytes: &[u8], offset: u64, scalar: Scalar) -> Option<Bits> {
    let own = bytes.get(offset as usize..)?.get(..scalar.size() as usize)?;
    let bits = own.iter().rfold(0, |bits, &byte| bits << 8 | Bits::from(byte));
    Some(if scalar == Scalar::Bool { (bits != 0).into() } else { bits })
}
