//! Scalarisation: builds a loop over a gang's lanes, for what no vector op can do.

use trilby_ir::*;

/// Whether `mask` has every lane.
pub(super) fn all(b: &mut Builder<'_>, mask: Value) -> Value {
    let (bits, width) = (b.mask_bits(mask), b.ty(mask).lanes().expect("a mask is a vector"));
    b.compare_with(CompareOp::Eq, bits, (1 << width) - 1)
}

/// Whether `mask` has a lane.
pub(super) fn any(b: &mut Builder<'_>, mask: Value) -> Value {
    let bits = b.mask_bits(mask);
    b.compare_with(CompareOp::Ne, bits, 0)
}

/// Builds `arm(b, true)` for when `condition` holds and `arm(b, false)` for when it does not, and
/// gives the results of the one that ran.
pub(super) fn either(
    b: &mut Builder<'_>,
    condition: Value,
    mut arm: impl FnMut(&mut Builder<'_>, bool) -> Values,
) -> Values {
    let [then, otherwise, after] = [(); 3].map(|()| b.function.add_block());
    b.branch(condition, then, otherwise);
    let mut results = Values::new();
    for (block, holds) in [(then, true), (otherwise, false)] {
        results = arm(b.switch_to(block), holds);
        b.jump(after, &results);
    }
    b.switch_to(after);
    results.iter().map(|&result| b.function.add_param(after, b.ty(result))).collect()
}

/// Memory that holds `vector`. It is the group's, since no barrier comes before its last use.
pub(super) fn spill(b: &mut Builder<'_>, vector: Value) -> Value {
    let ty = b.ty(vector);
    let place = b.declare(OpKind::Shared(ty.clone()), Type::Ptr(Space::Group));
    b.effect(OpKind::Write(ty.align()), &[place, vector]);
    place
}

/// Which lanes a loop is over. There is at least one.
#[derive(Clone, Copy)]
pub(super) enum Which {
    /// This many, from the first on.
    First(Value),
    /// Those whose bits are set.
    Bits(Value),
}

/// Runs `body` for each lane in order, with that lane of each of the `inputs` that is a
/// vector. Gives the vector of what it gave.
pub(super) fn each_lane(
    b: &mut Builder<'_>,
    (width, which): (u32, Which),
    inputs: &[Value],
    body: impl FnOnce(&mut Builder<'_>, &[Value]) -> Option<Value>,
) -> Option<Value> {
    // An offset is kept as its index, which is often half as wide.
    let spilled = |&input: &Value| {
        b.ty(input).lanes()?;
        let (index, size) = b.function.as_indices(input);
        let (kept, size) = b.function.widened(index).map_or((input, 1), |narrow| (narrow, size));
        Some((spill(b, kept), b.function.scalar(kept), size))
    };
    let places: Vec<Option<_>> = inputs.iter().map(spilled).collect();
    let [round, after] = [(); 2].map(|()| b.function.add_block());
    let state = b.function.add_param(round, Type::INDEX);
    let zero = b.u64(0);
    let (start, end) = match which {
        Which::First(count) => (zero, count),
        Which::Bits(bits) => (bits, zero),
    };
    b.jump(round, &[start]);
    b.switch_to(round);
    let lane = match which {
        Which::First(_) => state,
        Which::Bits(_) => b.unary(UnaryOp::TrailingZeros, state),
    };
    let own = |b: &mut Builder<'_>, place, scalar: Scalar| {
        let bytes = b.binary_with(BinaryOp::Mul, lane, scalar.size().into());
        b.offset(place, bytes)
    };
    let read = |(&input, place): (&Value, Option<(Value, Scalar, u64)>)| {
        let Some((place, scalar, size)) = place else { return input };
        let place = own(b, place, scalar);
        let kept = b.value(OpKind::Read(scalar.size()), &[place], scalar);
        let whole = b.cast(kept, b.function.scalar(input));
        if size == 1 { whole } else { b.binary_with(BinaryOp::Mul, whole, size.into()) }
    };
    let scalars: Values = inputs.iter().zip(places).map(read).collect();
    let results = body(b, &scalars).map(|result| {
        let scalar = b.function.scalar(result);
        let ty = Type::Vector(scalar, width);
        let all = b.declare(OpKind::Shared(ty.clone()), Type::Ptr(Space::Group));
        let place = own(b, all, scalar);
        b.effect(OpKind::Write(scalar.size()), &[place, result]);
        (all, ty)
    });
    let next = match which {
        Which::Bits(_) => {
            let below = b.binary_with(BinaryOp::Sub, state, 1);
            b.binary(BinaryOp::And, state, below)
        }
        Which::First(_) => b.binary_with(BinaryOp::Add, state, 1),
    };
    let more = b.compare(CompareOp::Ne, next, end);
    b.branch(more, Edge { block: round, arguments: [next][..].into() }, after);
    b.switch_to(after);
    results.map(|(all, ty)| b.value(OpKind::Read(ty.align()), &[all], ty))
}

/// The first of `lanes`, and which of them do not lie their `steps` from it.
pub(super) fn strays(b: &mut Builder<'_>, lanes: Value, steps: &[Bits]) -> (Value, Value) {
    let zero = b.u64(0);
    let first = b.extract(lanes, zero);
    let expected = b.splat(first, steps.len() as u32);
    let steps = b.lanes(b.function.scalar(lanes), steps.iter().copied());
    let expected = b.binary(BinaryOp::Add, expected, steps);
    (first, b.compare(CompareOp::Ne, lanes, expected))
}
