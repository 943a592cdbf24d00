//! Gives each GPU thread several neighbouring work-items, so that their accesses merge into wide
//! ones. Needs SSA.
//!
//! It applies to a kernel that is arithmetic, loads and stores with only short branches, where each
//! access along x is to the work-item's own element of an aligned row. The work-items take turns op by op,
//! which is an order that they could have run in anyway. Each of those that are left over at the end
//! of a row has a thread of its own.

use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::*;

use crate::{Variant, rewrite, selects, specialise::VECTOR_BYTES};

/// The most ops that a thread may have to run. Longer kernels are not held back by memory.
const MAX_OPS: usize = 2048;

/// How an integer or an address changes from one work-item to its neighbour.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Change {
    /// Not at all. It is a multiple of two to this power.
    None(u32),
    /// By one. In a thread's first work-item it is a multiple of two to this power, or of the number
    /// of work-items that the thread has.
    One(u32),
    Other,
}

/// Gives the number of work-items for each thread, and the global id along x that was asked for is
/// then the thread's.
pub(super) fn run(function: &mut Function, variant: &Variant) -> u64 {
    if !variant.many_items {
        return 1;
    }
    let mut straight = function.clone();
    while pass!(selects(&mut straight)) {
        straight = crate::optimised(straight);
    }
    let Some(width) = width(&straight, variant) else { return 1 };
    *function = straight;
    let (entry, id) = (function.entry(), OpKind::Query(Query::GlobalId, Axis::X));
    let scalar = if variant.small_range { Scalar::U32 } else { Scalar::U64 };
    let body = std::mem::take(&mut function[entry].ops);
    let body = loads_first(function, body);
    let b = &mut Builder::new(function);
    let [thread, size] = [Query::GlobalId, Query::GlobalSize].map(|query| {
        let answer = b.query(query, Axis::X);
        b.cast(answer, scalar)
    });
    let full = b.binary_with(BinaryOp::DivUnchecked, size, width.into());
    let is_full = b.compare(CompareOp::Lt, thread, full);
    let [several, single] = [(); 2].map(|()| b.function.add_block());
    b.branch(is_full, several, single);
    b.function[single].cold = true;

    let first = b.switch_to(several).binary_with(BinaryOp::MulSmall, thread, width.into());
    let ids: Vec<Value> =
        (0..width).map(|lane| b.binary_with(BinaryOp::AddSmall, first, lane.into())).collect();
    let skipped = b.switch_to(single).binary_with(BinaryOp::MulSmall, full, (width - 1).into());
    let left_over = vec![b.binary(BinaryOp::AddSmall, thread, skipped)];
    for (block, ids) in [(several, ids), (single, left_over)] {
        let mut lanes: Vec<_> = ids
            .into_iter()
            .map(|id| (b.switch_to(block).cast(id, Scalar::U64), FxHashMap::default()))
            .collect();
        for &op in &body[..body.len() - 1] {
            for (own, values) in &mut lanes {
                if b.function[op].kind == id {
                    values.insert(b.function[op].results[0], *own);
                } else {
                    rewrite::copy_op(b.function, op, block, values);
                }
            }
        }
        b.ret(&[]);
    }
    width
}

/// Moves the loads that no store precedes to the front, so that they all wait for memory together.
fn loads_first(function: &Function, mut ops: Vec<Op>) -> Vec<Op> {
    let stores = ops.iter().position(|&op| function[op].kind == OpKind::Store).unwrap_or(0);
    let (mut needed, mut early) = (FxHashSet::default(), FxHashSet::default());
    for &op in ops[..stores].iter().rev() {
        let OpData { kind, operands, results, .. } = &function[op];
        if *kind == OpKind::Load || results.iter().any(|result| needed.contains(result)) {
            needed.extend(operands.iter().copied());
            early.insert(op);
        }
    }
    ops.sort_by_key(|op| !early.contains(op));
    ops
}

/// How many work-items fill the widest access, if the kernel is of the kind that gains.
fn width(function: &Function, variant: &Variant) -> Option<u64> {
    let [entry] = function.layout[..] else { return None };
    let (&last, ops) = function[entry].ops.split_last()?;
    let mut changes = FxHashMap::<Value, Change>::default();
    let (mut widest, mut least_zeros) = (0, u32::MAX);
    for &op in ops {
        let OpData { kind, operands, results, .. } = &function[op];
        let change =
            |position: usize| changes.get(&operands[position]).copied().unwrap_or(Change::None(0));
        let is_uniform =
            (0..operands.len()).all(|position| matches!(change(position), Change::None(_)));
        use {BinaryOp::*, Change::One};
        let result =
            match (kind, operands.len().checked_sub(1).map(|last| (change(0), change(last)))) {
                (OpKind::Query(Query::GlobalId, Axis::X), _) => One(u32::MAX),
                (OpKind::Const(bits), _) => Change::None(bits.trailing_zeros()),
                (OpKind::Cast, Some((own, _)))
                    if [operands[0], results[0]]
                        .iter()
                        .all(|&v| function.scalar(v).is_integer()) =>
                {
                    own
                }
                (
                    OpKind::Binary(Add | AddSmall | Sub | SubSmall),
                    Some((One(a), Change::None(b))),
                )
                | (OpKind::Binary(Add | AddSmall), Some((Change::None(a), One(b)))) => {
                    One(a.min(b))
                }
                (OpKind::Binary(kind), Some((Change::None(a), Change::None(b)))) => {
                    Change::None(match kind {
                        Add | AddSmall | Sub | SubSmall => a.min(b),
                        Mul | MulSmall => a.saturating_add(b),
                        And => a.max(b),
                        _ => 0,
                    })
                }
                (OpKind::Index(Bounds::Unchecked), Some((_, One(zeros))))
                    if function
                        .params()
                        .iter()
                        .zip(&variant.aligned)
                        .any(|(&param, &aligned)| aligned && param == operands[0]) =>
                {
                    let size = Some(function.ty(operands[0]).element()?.size())
                        .filter(|size| size.is_power_of_two())?;
                    (widest, least_zeros) = (widest.max(size), least_zeros.min(zeros));
                    One(zeros)
                }
                (OpKind::Field(_), Some((own, _)))
                | (OpKind::Index(Bounds::Unchecked), Some((own @ One(_), Change::None(_)))) => own,
                (OpKind::Load | OpKind::Store, Some((One(_), _))) => Change::Other,
                (OpKind::Load, Some((Change::Other, _))) | (OpKind::Store, _) => return None,
                _ if !matches!(function.effect(op), Effect::None | Effect::Reads) => return None,
                _ if is_uniform => Change::None(0),
                _ => Change::Other,
            };
        changes.extend(results.iter().map(|&value| (value, result)));
    }
    let width = VECTOR_BYTES.checked_div(widest)?;
    let gains = width > 1 && width.ilog2() <= least_zeros && ops.len() * width as usize <= MAX_OPS;
    (gains && function[last].kind == OpKind::Return).then_some(width)
}
