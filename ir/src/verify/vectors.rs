//! The typing rules of ops on vectors.

use crate::{OpKind, Scalar, Type, VectorOp};

/// Whether the op can take and give these types, of which some are vectors. `for_scalars` is its
/// rule for other types.
pub(super) fn fit(
    kind: &OpKind,
    operands: &[&Type],
    results: &[&Type],
    for_scalars: impl Fn(&[&Type], &[&Type]) -> bool,
) -> bool {
    use {
        OpKind::*,
        Type::{Ptr, Scalar as Of, Vector as Many},
        VectorOp::*,
    };
    let masks =
        |mask: &[&Type], lanes: &u32| mask.is_empty() || mask == [&Many(Scalar::Bool, *lanes)];
    match (kind, operands, results) {
        (Unary(_) | Binary(_) | Compare(_) | MulAdd | Cast | Bitcast | Select, _, [Many(r, n)]) => {
            let lane = |ty: &&Type| ty.lane().filter(|_| ty.lanes() == Some(*n)).map(Of);
            let lanes: Option<Vec<Type>> = operands.iter().map(lane).collect();
            lanes.is_some_and(|lanes| for_scalars(&Vec::from_iter(&lanes), &[&Of(*r)]))
        }
        (Lanes(bits), [], [Many(scalar, n)]) => {
            bits.len() == *n as usize && bits.iter().all(|&bits| scalar.truncate(bits) == bits)
        }
        (Permute(positions), [first @ Many(scalar, each), rest @ ..], [Many(r, n)]) => {
            let total = *each as usize * operands.len();
            (scalar, positions.len()) == (r, *n as usize)
                && rest.iter().all(|other| other == first)
                && positions.iter().all(|&position| (position as usize) < total)
        }
        (Vector(Splat), [Of(scalar)], [Many(r, _)]) => scalar == r,
        (Vector(Extract), [Many(scalar, _), Of(Scalar::U64)], [Of(r)]) => scalar == r,
        (Vector(MaskBits), [Many(Scalar::Bool, ..=64)], [Of(Scalar::U64)]) => true,
        (Vector(Gather), [Ptr(_), Many(Scalar::U64, offsets), mask @ ..], [Many(_, n)]) => {
            offsets == n && masks(mask, n)
        }
        (Vector(Scatter), [Ptr(space), Many(Scalar::U64, offsets), Many(_, n), mask @ ..], []) => {
            space.is_writable() && offsets == n && masks(mask, n)
        }
        (Read(_), [pointer, mask], [Many(_, n)]) => {
            masks(&[mask], n) && for_scalars(&[pointer], results)
        }
        (Write(_), [pointer, value @ Many(_, n), mask], []) => {
            masks(&[mask], n) && for_scalars(&[pointer, value], results)
        }
        _ => false,
    }
}
