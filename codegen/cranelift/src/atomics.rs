//! Atomics in Cranelift's IR.

use cranelift_codegen::ir::{self as cl, AtomicRmwOp, InstBuilder, MemFlagsData, condcodes::IntCC};
use cranelift_frontend::FunctionBuilder;
use trilby_ir::{AtomicOp, Scalar};

use crate::arithmetic::{self, scalar_type};

/// Cranelift's atomics are sequentially consistent, which every ordering allows.
pub(crate) fn atomic(
    b: &mut FunctionBuilder<'_>,
    op: AtomicOp,
    scalar: Scalar,
    operands: &[cl::Value],
) -> Option<cl::Value> {
    let (address, ty, flags) = (operands[0], scalar_type(scalar).as_int(), MemFlagsData::trusted());
    let as_integer = |&value: &cl::Value| arithmetic::to_integer(b, value);
    let x: Vec<cl::Value> = operands[1..].iter().map(as_integer).collect();
    let mut update = |op| b.ins().atomic_rmw(ty, flags, op, address, x[0]);
    let old = match op {
        AtomicOp::Swap => update(AtomicRmwOp::Xchg),
        AtomicOp::And => update(AtomicRmwOp::And),
        AtomicOp::Or => update(AtomicRmwOp::Or),
        AtomicOp::Xor => update(AtomicRmwOp::Xor),
        AtomicOp::Min => {
            update(if scalar.is_signed() { AtomicRmwOp::Smin } else { AtomicRmwOp::Umin })
        }
        AtomicOp::Max => {
            update(if scalar.is_signed() { AtomicRmwOp::Smax } else { AtomicRmwOp::Umax })
        }
        AtomicOp::Add if scalar.is_integer() => update(AtomicRmwOp::Add),
        AtomicOp::Add => {
            let (retry, done) = (b.create_block(), b.create_block());
            b.ins().jump(retry, &[]);
            b.switch_to_block(retry);
            let old = b.ins().atomic_load(ty, flags, address);
            let before = arithmetic::bitcast(b, scalar, old);
            let sum = b.ins().fadd(before, operands[1]);
            let new = arithmetic::to_integer(b, sum);
            let seen = b.ins().atomic_cas(flags, address, old, new);
            let stored = b.ins().icmp(IntCC::Equal, seen, old);
            b.ins().brif(stored, done, &[], retry, &[]);
            b.switch_to_block(done);
            old
        }
        AtomicOp::CompareExchange(_) => b.ins().atomic_cas(flags, address, x[0], x[1]),
        AtomicOp::Load => b.ins().atomic_load(ty, flags, address),
        AtomicOp::Store => {
            b.ins().atomic_store(flags, x[0], address);
            return None;
        }
    };
    Some(arithmetic::bitcast(b, scalar, old))
}
