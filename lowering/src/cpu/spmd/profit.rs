//! The vectoriser's cost model: guesses whether a gang is quicker than its work-items one by one. What the vector unit
//! lacks goes lane by lane, at a loss, and makes long code.

use cranelift_entity::SecondaryMap;
use trilby_ir::*;

use super::{Gang, Masks, Uniformity, VectorUnit, bundles::MAX_STRIDE};
use crate::analysis::{
    loops::{self, Loop},
    steering::Derived,
};

/// How often a loop is taken to go round. It is a guess, by which the ops in loops outweigh the others.
const ROUNDS: f64 = 8.0;
/// What it costs to take a lane out of a vector, use it and put it back, in scalar ops.
const BY_LANE: f64 = 2.5;
/// How much longer the slowest lane stays in an uneven loop than the mean one, for each doubling of the lanes.
const IDLING: f64 = 0.25;
/// The most copies of ops for single lanes. LLVM's time grows with their square.
const MAX_COPIES: u32 = 1 << 9;

/// What an atomic update of a buffer costs, in scalar ops.
const ATOMIC: f64 = 10.0;
/// What it costs a lane to take its turn at a serial loop, besides its values.
const TURN: f64 = 4.0;
/// What each op of a serial loop is charged on top, so that a loop changes sides only for a clear gain.
const MARGIN: f64 = 0.5;

/// What lanes do for some code: how many scalar ops they save each work-item, and how many ops go lane by lane.
#[derive(Clone, Copy, Default)]
struct Saving {
    ops: f64,
    copies: u32,
}

/// The best that a gang can do.
pub(super) struct Estimate {
    /// Whether it is quicker than its work-items one by one.
    pub pays: bool,
    /// The loops that its lanes had better run one after another.
    pub serial: Vec<Loop>,
}

impl Estimate {
    pub fn new(gang: &Gang, unit: &VectorUnit) -> Self {
        let Gang { function, nest, .. } = gang;
        let mut weights = SecondaryMap::with_default(1.0);
        nest.loops
            .iter()
            .flat_map(|found| &found.blocks)
            .for_each(|&block| weights[block] *= ROUNDS);
        let (busy, mut savings) =
            (shares_of_busy_lanes(gang), SecondaryMap::<Block, Saving>::new());
        for &block in nest.order.iter().filter(|&&block| !nest.doomed.contains(block)) {
            for op in function[block]
                .ops
                .iter()
                .map(|&op| &function[op])
                .filter(|op| !op.operands.is_empty())
            {
                let alone = match op.kind {
                    // One update would serve the whole gang.
                    OpKind::Atomic(kind, _)
                        if kind.arithmetic().is_some()
                            && gang.uniformities[op.operands[0]].is_uniform()
                            && *function.ty(op.operands[0]) != Type::Ptr(Space::Group) =>
                    {
                        ATOMIC
                    }
                    // Where lanes idle, it shows that a scalar access has the sums of its address built in.
                    _ if busy[block] < 1.0 && is_addressing(function, op) => 0.0,
                    _ => 1.0,
                };
                let cost = cost(gang, op, unit, busy[block] < 1.0);
                savings[block].ops +=
                    weights[block] * (alone - cost.unwrap_or(BY_LANE) / busy[block]);
                if cost.is_none() || is_narrow_and_far_apart(gang, op) {
                    savings[block].copies += gang.lane_map.width;
                }
            }
        }
        let mut serial = Vec::<Loop>::new();
        for found in nest.loops.iter().rev() {
            let Some(turn) = cost_of_a_turn(gang, found) else { continue };
            let blocks = nest.order.iter().filter(|block| found.blocks.contains(block));
            let ops: f64 = blocks
                .clone()
                .map(|&block| weights[block] * function[block].ops.len() as f64)
                .sum();
            let alone =
                Saving { ops: -turn * weights[found.header] / ROUNDS - MARGIN * ops, copies: 0 };
            if blocks.map(|&block| savings[block].ops).sum::<f64>() < alone.ops {
                found.blocks.iter().for_each(|&block| savings[block] = Saving::default());
                savings[found.header] = alone;
                serial.retain(|inner| !found.blocks.contains(&inner.header));
                serial.push(found.clone());
            }
        }
        let (ops, copies) =
            savings.values().fold((0.0, 0), |sums, it| (sums.0 + it.ops, sums.1 + it.copies));
        Self { pays: ops > 0.0 && copies <= MAX_COPIES, serial }
    }
}

/// What each lane pays to run a loop by itself, if it can.
fn cost_of_a_turn(gang: &Gang, found: &Loop) -> Option<f64> {
    let Gang { function, nest, uniformities, .. } = gang;
    // A gang's private memory is interleaved, which takes one lane far longer to walk.
    let is_private = |value: Value| matches!(function.ty(value), Type::Ptr(Space::Private));
    let is_shared =
        found.ops(function).any(|op| op.kind.is_rendezvous() || op.uses().any(is_private));
    nest.ways_out(function, found).next().filter(|_| !is_shared)?;
    let mut seen = loops::defined_in(function, &Vec::from_iter(found.blocks.iter().copied()));
    let outer = found.ops(function).flat_map(OpData::uses).filter(|&value| seen.insert(value));
    let moved = outer.chain(function[found.header].params.iter().copied());
    Some(TURN + BY_LANE * moved.filter(|&value| !uniformities[value].is_uniform()).count() as f64)
}

/// For each block, the likely share of the lanes that run it. Each loop that memory lets them leave one by one lowers it.
fn shares_of_busy_lanes(gang: &Gang) -> SecondaryMap<Block, f64> {
    let Gang { function, nest, linearization, lane_map, .. } = gang;
    let (loaded, mut shares) = (Derived::from_memory(function), SecondaryMap::with_default(1.0));
    let each = 1.0 / (1.0 + IDLING * f64::from(lane_map.width.ilog2()));
    for found in &nest.loops {
        let leaves = |block: Block| {
            function.targets(block).iter().any(|edge| !found.blocks.contains(&edge.block))
        };
        let mut partings = found.blocks.iter().filter(|&&block| linearization.0[block].parts);
        if partings.clone().any(|&block| loaded.steers(block))
            && partings.any(|&block| leaves(block))
        {
            found.blocks.iter().for_each(|&block| shares[block] *= each);
        }
    }
    shares
}

/// Whether `op` is an access that no gather takes, and whose lanes no bundle spans.
fn is_narrow_and_far_apart(Gang { function, uniformities, .. }: &Gang, op: &OpData) -> bool {
    let (OpKind::Read(_) | OpKind::Write(_), Uniformity::Stepped(steps, _)) =
        (&op.kind, &uniformities[op.operands[0]])
    else {
        return false;
    };
    let size = op.operands.iter().chain(&op.results).last().map_or(0, |&it| function.ty(it).size());
    size < 4
        && steps.get(1).is_some_and(|&step| (step as i64).unsigned_abs() > size * MAX_STRIDE as u64)
}

fn is_addressing(function: &Function, op: &OpData) -> bool {
    match op.kind {
        OpKind::Offset => true,
        OpKind::Binary(BinaryOp::Mul) => {
            function.constant(op.operands[1]).is_some()
                && function.scalar(op.results[0]) == Scalar::U64
        }
        _ => op.results.first().is_some_and(|&result| function.widened(result).is_some()),
    }
}

/// What `op` costs each lane, in scalar ops, unless it goes lane by lane.
fn cost(gang: &Gang, op: &OpData, unit: &VectorUnit, is_masked: bool) -> Option<f64> {
    use BinaryOp::*;
    let Gang { function, uniformities, .. } = gang;
    let values = || op.operands.iter().chain(&op.results);
    let scalars = || values().filter_map(|&value| function.ty(value).as_scalar());
    let sizes = || scalars().filter(|&scalar| scalar != Scalar::Bool).map(Scalar::size);
    let (least, most) = (sizes().min().unwrap_or(4), sizes().max().unwrap_or(4));
    let is_long = scalars().any(|scalar| scalar.is_integer() && scalar.bits() == 64);
    let is_scattered = uniformities[op.operands[0]] == Uniformity::Varying;
    // A unit without masks is taken to lack all the other later instructions too.
    let is_basic = unit.masks == Masks::Absent;
    Some(match op.kind {
        // Mostly addresses, which a scalar access has built in.
        _ if values().all(|&value| !uniformities[value].is_varying()) => 0.75,
        OpKind::Atomic(..) => BY_LANE,
        // No vector unit has 128-bit lanes.
        _ if most > 8 => return None,
        // A gather or scatter is no faster than scalar code, and there is none for narrow elements.
        OpKind::Read(_) | OpKind::Write(_) if is_scattered => {
            (!is_basic && least >= 4).then_some(if is_masked { 2.0 } else { 1.25 })?
        }
        // Vector units divide only floats, which cannot hold every 64-bit integer.
        OpKind::Binary(DivUnchecked | RemUnchecked) if is_long => 1.0,
        // One instruction serves all the lanes in a register.
        _ if !is_basic => most as f64 / f64::from(unit.register_bytes),
        _ if least < 4 => 1.5,
        OpKind::Unary(kind) if kind.domain() == Domain::Integer => return None,
        OpKind::Binary(Shl | Shr) if !uniformities[op.operands[1]].is_uniform() => return None,
        OpKind::Binary(Mul) | OpKind::Compare(_) if is_long => BY_LANE,
        _ if is_long => 1.0,
        _ => most as f64 / f64::from(unit.register_bytes),
    })
}
