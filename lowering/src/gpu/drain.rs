//! Draining of asynchronous copies: has a GPU's work-item wait for its copies into group memory before it ends, for
//! whatever reason. A copy that outlived its group would write into another's memory.
//!
//! One instruction waits for all small copies. A TMA copy shows its end only by letting its mbarrier pass, so the
//! work-item keeps track of each mbarrier that it has put one on.

use rustc_hash::FxHashMap;
use trilby_ir::*;

use crate::{
    analysis::origins::Origins,
    rewrite::{self, Outcome},
};

const MBARRIER_BYTES: u64 = 8;

/// What tells an array of mbarriers from all others: the fields that lead to it from some reference.
type Path = (Value, Vec<u32>);

/// An array of mbarriers that TMA copies are put on.
#[derive(Clone, Copy)]
struct Ring {
    number: u32,
    /// The width of the register that has two bits of state for each mbarrier.
    bits: u32,
}

/// Tells whether it changed the function.
pub(crate) fn run(function: &mut Function) -> bool {
    let ops = function.all_ops();
    let has_small_copies = ops.iter().any(|&op| function[op].kind == PipeOp::Copy.into());
    let is_tma_copy = |op: &&OpData| matches!(op.kind, OpKind::Tensor(TensorOp::TmaCopy(_)));
    let tma_copies = ops.iter().map(|&op| &function[op]).filter(is_tma_copy);
    let arrays = Vec::from_iter(tma_copies.map(|op| array_of(function, op.operands[1])));
    if arrays.is_empty() && !has_small_copies {
        return false;
    }
    let origins = Origins::new(function);
    let (mut rings, mut in_order) = (FxHashMap::default(), Vec::new());
    for array in arrays {
        rings.entry(path_to(function, array)).or_insert_with_key(|path| {
            in_order.push(Ring::new(function, in_order.len() as u32, path, array));
            in_order[in_order.len() - 1]
        });
    }
    let mut drained = None;
    rewrite::each_op(function, |b, op| {
        let OpData { kind, operands, .. } = b.function[op].clone();
        let (mbarriers, step) = match kind {
            OpKind::Tensor(TensorOp::TmaCopy(_)) => (&operands[1..2], TrackStep::Copy),
            OpKind::Tensor(TensorOp::Pipe(PipeOp::Init)) => (&operands[..1], TrackStep::Init),
            OpKind::Tensor(TensorOp::Pipe(PipeOp::Arrive)) => (&operands[..], TrackStep::Arrive),
            OpKind::Return | OpKind::Tensor(TensorOp::Pipe(PipeOp::Drain)) => {
                if drained.replace(b.block) != Some(b.block) {
                    if has_small_copies {
                        b.effect(OpKind::Intrinsic(Intrinsic::WaitForCopies), &[]);
                    }
                    in_order.iter().for_each(|ring| ring.track(b, TrackStep::Wait, &[]));
                }
                return Outcome::Keep;
            }
            _ => return Outcome::Keep,
        };
        for &mbarrier in mbarriers.chunk_by(Value::eq).map(|same| &same[0]) {
            let array = array_of(b.function, mbarrier);
            if let Some(ring) = rings.get(&path_to(b.function, array)) {
                let addresses =
                    [array, mbarrier].map(|place| address(b, place, origins.space(place)));
                ring.track(b, step, &addresses);
            }
        }
        Outcome::Keep
    });
    true
}

impl Ring {
    fn new(function: &mut Function, number: u32, (root, fields): &Path, array: Value) -> Self {
        let is_declared =
            function.definition(*root).is_some_and(|op| matches!(op.kind, OpKind::Shared(_)));
        let bytes = function.ty(array).pointee().map_or(MBARRIER_BYTES, Type::size);
        let bits = if bytes <= 16 * MBARRIER_BYTES { 32 } else { 64 };
        let b = &mut Builder::new(function);
        let last = b.function[b.block].ops.pop().expect("the entry block has a terminator");
        // Where the address never changes, the assembler then keeps none.
        let first = if is_declared {
            let array = fields.iter().rfold(*root, |outer, &position| b.field(outer, position));
            address(b, array, Space::Group)
        } else {
            b.constant(Scalar::U32, 0)
        };
        let ring = Self { number, bits };
        ring.track(b, TrackStep::Begin, &[first]);
        b.place(last);
        ring
    }

    fn track(self, b: &mut Builder<'_>, step: TrackStep, operands: &[Value]) {
        let Self { number: array, bits } = self;
        b.effect(OpKind::Intrinsic(Intrinsic::Track { step, array, bits }), operands);
    }
}

/// The array that `mbarrier` is an element of, if a word has two bits for each, or else the mbarrier itself.
fn array_of(function: &Function, mbarrier: Value) -> Value {
    let index = function.definition(mbarrier).filter(|op| matches!(op.kind, OpKind::Index(_)));
    let array = index.map(|op| match function.definition(op.operands[0]) {
        Some(slice) if slice.kind == OpKind::AsSlice => slice.operands[0],
        _ => op.operands[0],
    });
    let fits =
        |array: &Value| function.ty(*array).referenced_array().is_some_and(|(_, len)| len <= 32);
    array.filter(fits).unwrap_or(mbarrier)
}

/// The reference that `place` is a part of, and the fields that lead there, innermost first.
fn path_to(function: &Function, mut place: Value) -> Path {
    let mut fields = Vec::new();
    while let Some(OpData { kind: OpKind::Field(position), operands, .. }) =
        function.definition(place)
    {
        fields.push(*position);
        place = operands[0];
    }
    (place, fields)
}

/// Where `place` is in group memory.
fn address(b: &mut Builder<'_>, place: Value, space: Space) -> Value {
    let mut address = b.value(OpKind::Address, &[place], Type::INDEX);
    if space != Space::Group {
        address = b.value(OpKind::Intrinsic(Intrinsic::GroupOffset), &[address], Type::INDEX);
    }
    b.cast(address, Scalar::U32)
}
