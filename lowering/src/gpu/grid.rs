//! Answers a kernel's queries from a GPU's registers. Ids have 64 bits unless the range is small, and
//! count from a first group, so that one range can be run as several launches.

use trilby_ir::*;

use crate::{
    Variant,
    entry::{self, Frame},
    rewrite::{self, Outcome},
};

/// The most groups in one launch, along each axis.
pub const MAX_GRID: [u64; 3] = [i32::MAX as u64, 65_535, 65_535];

/// The deepest that a GPU lets a group be.
const MAX_DEPTH: u64 = 64;
/// The size of a group when the kernel cannot tell.
const DEFAULT_GROUP_SIZE: u64 = 256;

/// The shape in which a GPU must launch groups of this `local` size.
#[inline]
pub fn gpu_shape(local: [u64; 3]) -> [u64; 3] {
    if local[2] > MAX_DEPTH { [local.iter().product(), 1, 1] } else { local }
}

/// The group for a kernel that cannot see its groups: `hint` if the GPU can run it. It is flat
/// along each axis where the range is.
#[inline]
pub fn choose_group(size: [u64; 3], hint: Option<[u64; 3]>, max_size: u64) -> [u64; 3] {
    let hint = hint.map(|hint| [0, 1, 2].map(|axis| if size[axis] == 1 { 1 } else { hint[axis] }));
    let usable =
        |hint: &[u64; 3]| hint.iter().product::<u64>() <= max_size && gpu_shape(*hint) == *hint;
    hint.filter(usable).unwrap_or_else(|| {
        // Rows of up to 64 keep accesses coalesced, and leave room for neighbours in y and z.
        let [width, height, depth] = size.map(u64::next_power_of_two);
        let budget = DEFAULT_GROUP_SIZE.min(1 << max_size.ilog2());
        let row = width.min(64).min(budget);
        let y = height.min(budget / row);
        let z = depth.min(budget / row / y).min(64);
        [width.min(budget / y / z), y, z]
    })
}

/// Gives the work-item's global id. If each thread runs `width` work-items, that is the thread's, and
/// the kernel guards x itself.
pub(crate) fn run(
    function: &mut Function,
    frame: &Frame,
    variant: &Variant,
    rows: bool,
    width: u64,
) -> [Value; 3] {
    let (b, local) = (&mut Builder::new(function), variant.local);
    let (scalar, add, mul) = match variant.small_range {
        true => (Scalar::U32, BinaryOp::AddSmall, BinaryOp::MulSmall),
        false => (Scalar::U64, BinaryOp::Add, BinaryOp::Mul),
    };
    let mut inside = b.constant(Scalar::Bool, 1);
    let answers = [0, 1, 2].map(|position| {
        let axis = Axis::ALL[position];
        if variant.flat[position] {
            return [0, 0, 0, 1, 1, 1].map(|answer| b.u64(answer));
        }
        let may_overhang = local.is_none() && (rows || axis == Axis::X);
        let (group_size, local_id) = match local {
            Some(local) if local[position] == 1 || gpu_shape(local) != local => {
                let item = b.query(Query::LocalId, Axis::X);
                (b.u64(local[position]), entry::local_id(b, item, local, position))
            }
            Some(local) => (b.u64(local[position]), b.query(Query::LocalId, axis)),
            None if may_overhang => {
                (b.query(Query::GroupSize, axis), b.query(Query::LocalId, axis))
            }
            None => (b.u64(1), b.u64(0)),
        };
        let first = if variant.one_launch { b.u64(0) } else { frame.first[position] };
        let given = [
            first,
            b.query(Query::GroupId, axis),
            group_size,
            local_id,
            frame.global_size[position],
        ];
        let [first, in_launch, group_size, local_id, global_size] =
            given.map(|value| b.cast(value, scalar));
        let group_id = b.binary(add, first, in_launch);
        let origin = b.binary(mul, group_id, group_size);
        let global_id = b.binary(add, origin, local_id);
        let group_count = b.binary(BinaryOp::DivUnchecked, global_size, group_size);
        if may_overhang && (axis != Axis::X || width == 1) {
            let within = b.compare(CompareOp::Lt, global_id, global_size);
            inside = b.binary(BinaryOp::And, inside, within);
        }
        [global_id, local_id, group_id, global_size, group_size, group_count]
            .map(|answer| b.cast(answer, Scalar::U64))
    });
    let outside = b.function.add_block();
    b.branch(inside, frame.start, outside);
    b.switch_to(outside).ret(&[]);

    rewrite::each_op(function, |b, op| match b.function[op].kind {
        OpKind::Query(query, axis) if b.block != b.function.entry() => {
            Outcome::Replace(answers[axis as usize][query as usize])
        }
        _ => Outcome::Keep,
    });
    answers.map(|answer| answer[Query::GlobalId as usize])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_follow_the_range() {
        assert_eq!(choose_group([1 << 20, 1, 1], None, 1024), [256, 1, 1]);
        assert_eq!(choose_group([1000, 1000, 1], None, 1024), [64, 4, 1]);
        assert_eq!(choose_group([1, 1, 1000], None, 1024), [1, 1, 64]);
        assert_eq!(choose_group([99, 99, 1], Some([32, 32, 1]), 1024), [32, 32, 1]);
        assert_eq!(choose_group([99, 99, 1], Some([32, 32, 1]), 640), [64, 4, 1]);
    }
}
