//! Answers a kernel's queries from a GPU's registers, in 64 bits, so that one range can be run as
//! several launches.

use trilby_ir::*;

use super::Frame;
use crate::rewrite::{self, Outcome};

/// The deepest that a GPU lets a group be.
const MAX_DEPTH: u64 = 64;

/// The shape in which a GPU must launch groups of this `local` size.
pub fn gpu_shape(local: [u64; 3]) -> [u64; 3] {
    if local[2] > MAX_DEPTH { [local.iter().product(), 1, 1] } else { local }
}

/// Gives the work-item's global id.
pub(super) fn run(
    function: &mut Function,
    frame: &Frame,
    local: Option<[u64; 3]>,
    rows: bool,
) -> [Value; 3] {
    let b = &mut Builder::new(function);
    let mut inside = b.constant(Scalar::Bool, 1);
    let answers = [0, 1, 2].map(|position| {
        let (axis, global_size) = (Axis::ALL[position], frame.global_size[position]);
        let may_overhang = local.is_none() && (rows || axis == Axis::X);
        let (group_size, local_id) = match local {
            Some(local) if local[position] == 1 || gpu_shape(local) != local => {
                let item = b.query(Query::LocalId, Axis::X);
                (b.u64(local[position]), super::local_id(b, item, local, position))
            }
            Some(local) => (b.u64(local[position]), b.query(Query::LocalId, axis)),
            None if may_overhang => {
                (b.query(Query::GroupSize, axis), b.query(Query::LocalId, axis))
            }
            None => (b.u64(1), b.u64(0)),
        };
        let in_launch = b.query(Query::GroupId, axis);
        let group_id = b.binary(BinaryOp::Add, frame.first[position], in_launch);
        let origin = b.binary(BinaryOp::Mul, group_id, group_size);
        let global_id = b.binary(BinaryOp::Add, origin, local_id);
        let group_count = b.binary(BinaryOp::DivUnchecked, global_size, group_size);
        if may_overhang {
            let within = b.compare(CompareOp::Lt, global_id, global_size);
            inside = b.binary(BinaryOp::And, inside, within);
        }
        move |query| match query {
            Query::GlobalId => global_id,
            Query::LocalId => local_id,
            Query::GroupId => group_id,
            Query::GlobalSize => global_size,
            Query::GroupSize => group_size,
            Query::GroupCount => group_count,
        }
    });
    let outside = b.function.add_block();
    b.branch(inside, frame.start, outside);
    b.switch_to(outside).ret(&[]);

    rewrite::each_op(function, |b, op| match b.function[op].kind {
        OpKind::Query(query, axis) if b.block != b.function.entry() => {
            Outcome::Replace(answers[axis as usize](query))
        }
        _ => Outcome::Keep,
    });
    answers.map(|answer| answer(Query::GlobalId))
}
