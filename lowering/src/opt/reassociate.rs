//! Reassociation: in a sum of integers or of offsets, first adds the terms that stay the same in a loop, so that
//! [`licm`](super::licm) can take them out of it. So `(k + row) * n + column` becomes `(row * n + column) + k * n`.
//! Needs basic blocks in reverse postorder.

use cranelift_entity::SecondaryMap;
use trilby_ir::*;

use crate::{
    analysis::loops,
    rewrite::{self, Outcome},
};

pub(crate) fn run(function: &mut Function) -> bool {
    let (all, mut depths) =
        (loops::find(function, &ControlFlow::new(function)), SecondaryMap::<Block, u32>::new());
    all.iter().flat_map(|found| &found.blocks).for_each(|&block| depths[block] += 1);
    // A value's rank is the depth of the innermost loop in which it changes.
    let (mut ranks, mut uses) =
        (SecondaryMap::<Value, u32>::new(), SecondaryMap::<Value, u32>::new());
    for &block in function.layout.iter().filter(|_| !all.is_empty()) {
        function[block].params.iter().for_each(|&param| ranks[param] = depths[block]);
        for &op in &function[block].ops {
            let data = &function[op];
            let highest = data.operands.iter().map(|&it| ranks[it]).max().unwrap_or(0);
            let rank = if rewrite::is_pure(function, op) { highest } else { depths[block] };
            data.results.iter().for_each(|&result| ranks[result] = rank);
            data.uses().for_each(|value| uses[value] += 1);
        }
    }
    rewrite::each_op(function, |b, op| {
        let OpData { kind, operands, results, .. } = b.function[op].clone();
        let orders: &[[usize; 2]] = match kind {
            OpKind::Binary(BinaryOp::Add) if b.function.scalar(results[0]).is_integer() => {
                &[[0, 1], [1, 0]]
            }
            OpKind::Offset => &[[0, 1]],
            _ => return Outcome::Keep,
        };
        let terms = orders.iter().find_map(|order| {
            let [sum, last] = order.map(|side| operands[side]);
            // An address in group memory takes no more registers than the offset that it replaces.
            let is_gain = uses[sum] == 1 || b.ty(sum) == Type::Ptr(Space::Group);
            let inner = b.function.definition(sum).filter(|it| it.kind == kind && is_gain)?;
            let is_free = kind == OpKind::Offset && b.function.constant(last).is_some();
            let mut pairs = orders.iter().map(|order| order.map(|side| inner.operands[side]));
            let [steady, changing] = pairs.find(|&[steady, changing]| {
                !is_free && ranks[steady].max(ranks[last]) < ranks[changing]
            })?;
            Some([steady, last, changing])
        });
        let distributed = || {
            // The operands of the only use of `value`, if it is a `kind`: the steadier one first.
            let parts = |value: Value, kind: BinaryOp| {
                let op = b
                    .function
                    .definition(value)
                    .filter(|it| it.kind == OpKind::Binary(kind) && uses[value] == 1)?;
                let [x, y] = [op.operands[0], op.operands[1]];
                Some(if ranks[x] <= ranks[y] { [x, y] } else { [y, x] })
            };
            let (last, factor, [steady, changing]) = orders.iter().find_map(|order| {
                let [product, last] = order.map(|side| operands[side]);
                let [factor, sum] = parts(product, BinaryOp::Mul)?;
                let [steady, changing] = parts(sum, BinaryOp::Add)?;
                let is_gain = b.function.constant(steady).is_none()
                    && [last, factor, steady].iter().all(|&it| ranks[it] < ranks[changing]);
                is_gain.then_some((last, factor, [steady, changing]))
            })?;
            let [steady, changing] = [steady, changing].map(|term| {
                let product = b.binary(BinaryOp::Mul, term, factor);
                ranks[product] = ranks[term].max(ranks[factor]);
                product
            });
            Some([steady, last, changing])
        };
        let Some([steady, last, changing]) = terms.or_else(distributed) else {
            return Outcome::Keep;
        };
        let first = b.value(kind.clone(), &[steady, last], b.ty(steady));
        let whole = b.value(kind, &[first, changing], b.ty(steady));
        ranks[first] = ranks[steady].max(ranks[last]);
        (ranks[whole], uses[whole]) = (ranks[changing], uses[results[0]]);
        Outcome::Replace(whole)
    })
}
