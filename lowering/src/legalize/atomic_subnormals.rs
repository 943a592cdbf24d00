//! Atomic expansion: keeps subnormals in a GPU's atomic sums of `f32`. Needs mapped pointers.
//!
//! NVIDIA's instruction flushes them to zero, except in group memory. That changes nothing if the addend is at
//! least 2⁻¹⁰¹ in size: a subnormal is then less than half a step of the sum, and no sum is subnormal. Smaller
//! addends are added by compare-and-exchange.

use trilby_ir::*;

use crate::entry::faults::cold_block;

/// 2⁻¹⁰¹, the least addend for which flushing changes nothing.
const LEAST_SAFE: f32 = f32::from_bits((127 - 101) << 23);

/// Tells whether it changed the function.
pub(crate) fn run(function: &mut Function) -> bool {
    let (mut pending, mut changed) = (function.layout.clone(), false);
    while let Some(block) = pending.pop() {
        let flushes = |&op: &Op| {
            let OpData { kind, operands, .. } = &function[op];
            matches!(kind, OpKind::Atomic(AtomicOp::Add, _))
                && function.scalar(operands[1]) == Scalar::F32
                && *function.ty(operands[0]) != Type::Ptr(Space::Group)
        };
        if let Some(position) = function[block].ops.iter().position(flushes) {
            pending.push(split(function, block, position));
            changed = true;
        }
    }
    changed
}

/// Gives the block that has the ops after the sum.
fn split(function: &mut Function, block: Block, position: usize) -> Block {
    let b = &mut Builder::new(function);
    let [direct, rest] = [(); 2].map(|()| b.function.add_block());
    let [look, add, exchange] = [(); 3].map(|()| cold_block(b));
    b.function[rest].ops = b.function[block].ops.split_off(position + 1);
    let op = b.function[block].ops.pop().expect("it ends with the sum");
    let OpData { kind, operands, results, location, .. } = b.function[op].clone();
    let OpKind::Atomic(_, ordering) = kind else { unreachable!("the sum is atomic") };
    let (place, addend) = (operands[0], operands[1]);
    let to = |block, value: Value| Edge { block, arguments: [value].into_iter().collect() };

    let size = b.switch_to(block).at(&location).unary(UnaryOp::Abs, addend);
    let is_small = b.compare_with(CompareOp::Lt, size, LEAST_SAFE.to_bits().into());
    b.branch(is_small, look, direct);

    let old = b.switch_to(direct).value(kind, &operands, Scalar::F32);
    b.jump(rest, &[old]);

    let load = OpKind::Atomic(AtomicOp::Load, Ordering::Relaxed);
    let first = b.switch_to(look).value(load, &[place], Scalar::U32);
    b.jump(add, &[first]);

    let seen = b.function.add_param(add, Scalar::U32.into());
    let old = b.switch_to(add).bitcast(seen, Scalar::F32);
    let sum = b.binary(BinaryOp::Add, old, addend);
    let new = b.bitcast(sum, Scalar::U32);
    if ordering == Ordering::Relaxed {
        // Zeros are common addends, and would otherwise all contend for one word.
        let is_same = b.compare(CompareOp::Eq, new, seen);
        b.branch(is_same, to(rest, old), exchange);
    } else {
        b.jump(exchange, &[]);
    }

    let swap = OpKind::Atomic(AtomicOp::CompareExchange(Ordering::Relaxed), ordering);
    let found = b.switch_to(exchange).value(swap, &[place, seen, new], Scalar::U32);
    let has_won = b.compare(CompareOp::Eq, found, seen);
    b.branch(has_won, to(rest, old), to(add, found));

    let result = b.function.add_param(rest, Scalar::F32.into());
    b.function.replace_uses(&[(results[0], result)].into_iter().collect());
    rest
}
