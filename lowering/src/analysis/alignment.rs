//! Known bits: the power of two that each integer and each pointer is a multiple of. Needs basic blocks in reverse
//! postorder.

use cranelift_entity::SecondaryMap;
use trilby_ir::*;

use crate::VECTOR_BYTES;

/// The most low bits that are followed.
const MOST: u32 = 8;

/// How many low bits of each value are zeros.
pub(crate) struct Alignments(SecondaryMap<Value, u32>);

impl Alignments {
    /// The `aligned` parameters, group memory and tables start at a multiple of [`VECTOR_BYTES`].
    pub fn new(function: &Function, aligned: &[Value]) -> Self {
        let mut zeros = SecondaryMap::with_default(MOST);
        for param in function.params() {
            zeros[*param] = if aligned.contains(param) { VECTOR_BYTES.ilog2() } else { 0 };
        }
        let mut is_settled = false;
        while !std::mem::replace(&mut is_settled, true) {
            for &block in &function.layout {
                for op in function[block].ops.iter().map(|&op| &function[op]) {
                    let own = of_result(function, op, &zeros).min(MOST);
                    op.results.iter().for_each(|&result| zeros[result] = own);
                }
                for edge in function.targets(block) {
                    for (&param, &argument) in
                        function[edge.block].params.iter().zip(&edge.arguments)
                    {
                        is_settled &= zeros[param] <= zeros[argument];
                        zeros[param] = zeros[param].min(zeros[argument]);
                    }
                }
            }
        }
        Self(zeros)
    }

    /// What `value` is a multiple of.
    pub fn of(&self, value: Value) -> u64 {
        1 << self.0[value]
    }
}

fn of_result(function: &Function, op: &OpData, zeros: &SecondaryMap<Value, u32>) -> u32 {
    use BinaryOp::*;
    let is_float = |&value: &Value| function.ty(value).lane().is_some_and(Scalar::is_float);
    if op.operands.iter().chain(&op.results).any(is_float) {
        return 0;
    }
    let count = |y: Value| Some(function.constant(y)? as u32 % function.scalar(y).bits());
    match (&op.kind, &op.operands[..]) {
        (OpKind::Const(bits), _) => bits.trailing_zeros(),
        (OpKind::Shared(_) | OpKind::SharedSlice | OpKind::Table(..), _) => VECTOR_BYTES.ilog2(),
        (OpKind::Cast, &[x]) => zeros[x],
        (OpKind::Offset, &[x, y]) | (OpKind::Select, &[_, x, y]) => zeros[x].min(zeros[y]),
        (OpKind::Binary(kind), &[x, y]) => match kind {
            Add | AddSmall | Sub | SubSmall | Or | Xor | Min | Max | Rem | RemUnchecked => {
                zeros[x].min(zeros[y])
            }
            Mul | MulSmall => zeros[x] + zeros[y],
            And => zeros[x].max(zeros[y]),
            Shl => zeros[x] + count(y).unwrap_or(0),
            Shr => count(y).map_or(0, |count| zeros[x].saturating_sub(count)),
            Div | DivUnchecked => 0,
        },
        _ => 0,
    }
}
