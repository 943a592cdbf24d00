//! Guesses whether a gang is quicker than its work-items one by one, on a unit that has no gathers.
//! There every scattered access, and all arithmetic on odd sizes, goes lane by lane at a loss.

use cranelift_entity::SecondaryMap;
use trilby_ir::*;

use super::{Gang, Shape, VectorUnit};

/// How often a loop is taken to go round.
const ROUNDS: f64 = 8.0;
/// What it costs to take a lane out of a vector, use it and put it back, in scalar ops.
const BY_LANE: f64 = 2.5;

pub(super) fn pays(gang: &Gang, unit: &VectorUnit) -> bool {
    let Gang { function, nest, shapes, .. } = gang;
    let mut weights = SecondaryMap::with_default(1.0);
    nest.loops.iter().flat_map(|found| &found.blocks).for_each(|&block| weights[block] *= ROUNDS);
    let for_each_lane = |op: &OpData| {
        let values = || op.operands.iter().chain(&op.results);
        let sizes = values()
            .filter_map(|&value| function.ty(value).as_scalar())
            .filter(|&scalar| scalar != Scalar::Bool)
            .map(Scalar::size);
        let (least, most) = (sizes.clone().min().unwrap_or(4), sizes.max().unwrap_or(4));
        let has_long_integers = values()
            .any(|&value| matches!(function.ty(value), Type::Scalar(Scalar::U64 | Scalar::I64)));
        let is_scattered =
            op.operands.first().is_some_and(|&place| shapes[place] == Shape::Varying);
        match op.kind {
            // Mostly addresses, which a scalar access has built in.
            _ if values().all(|&value| !shapes[value].is_varying()) => 0.75,
            OpKind::Read(_) | OpKind::Write(_) if is_scattered => BY_LANE,
            OpKind::Atomic(..) => BY_LANE,
            _ if least < 4 || most > 8 => 1.5,
            OpKind::Unary(kind) if kind.domain() == Domain::Integer => BY_LANE,
            OpKind::Binary(BinaryOp::Shl | BinaryOp::Shr)
                if !shapes[op.operands[1]].is_uniform() =>
            {
                BY_LANE
            }
            OpKind::Binary(BinaryOp::DivUnchecked | BinaryOp::RemUnchecked) if most > 4 => 1.5,
            OpKind::Binary(BinaryOp::Mul) | OpKind::Compare(_) if has_long_integers => BY_LANE,
            _ if has_long_integers => 1.0,
            _ => most as f64 / f64::from(unit.register_bytes),
        }
    };
    let ops = nest.order.iter().filter(|&&block| !nest.doomed.contains(block));
    let ops =
        ops.flat_map(|&block| function[block].ops.iter().map(move |&op| (block, &function[op])));
    let ops = ops.filter(|(_, op)| !op.operands.is_empty());
    ops.map(|(block, op)| weights[block] * (1.0 - for_each_lane(op))).sum::<f64>() > 0.0
}
