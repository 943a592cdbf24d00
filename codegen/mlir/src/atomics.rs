//! Atomics and fences, in MLIR's LLVM dialect.

use melior::ir::Value;
use trilby_ir::{AtomicOp, Machine, Ordering, Scalar};

use crate::build::{Builder, Setting};

fn scope(b: Builder<'_, '_>) -> Setting<'static> {
    ("syncscope", if b.machine == Machine::Cuda { "\"device\"" } else { "\"\"" })
}

/// LLVM's number for an ordering.
fn number(ordering: Ordering) -> &'static str {
    match ordering {
        Ordering::Relaxed => "2 : i64",
        Ordering::Acquire => "4 : i64",
        Ordering::Release => "5 : i64",
        Ordering::AcqRel => "6 : i64",
        Ordering::SeqCst => "7 : i64",
    }
}

pub(crate) fn fence(b: Builder<'_, '_>, ordering: Ordering) {
    // PTX before 8.6 has no one-way fence.
    let ordering = if ordering == Ordering::SeqCst { ordering } else { Ordering::AcqRel };
    b.effect("llvm.fence", &[], &[("ordering", number(ordering)), scope(b)]);
}

pub(crate) fn atomic<'c: 'b, 'b>(
    b: Builder<'c, 'b>,
    op: AtomicOp,
    ordering: Ordering,
    scalar: Scalar,
    operands: &[Value<'c, 'b>],
) -> Option<Value<'c, 'b>> {
    let (ty, align) = (b.scalar(scalar), format!("{} : i64", scalar.size()));
    let settings = [("ordering", number(ordering)), ("alignment", &align), scope(b)];
    let by_sign = |signed, unsigned| if scalar.is_signed() { signed } else { unsigned };
    let update = match op {
        AtomicOp::Load => return Some(b.value("llvm.load", operands, &settings, ty)),
        AtomicOp::Store => {
            b.effect("llvm.store", &[operands[1], operands[0]], &settings);
            return None;
        }
        AtomicOp::CompareExchange(_) => None,
        // The numbers of the LLVM dialect's `AtomicBinOp`.
        AtomicOp::Swap => Some(0),
        AtomicOp::Add => Some(if scalar.is_float() { 11 } else { 1 }),
        AtomicOp::And => Some(3),
        AtomicOp::Or => Some(5),
        AtomicOp::Xor => Some(6),
        AtomicOp::Max => Some(by_sign(7, 9)),
        AtomicOp::Min => Some(by_sign(8, 10)),
    };
    // LLVM 22 drops the ordering of a read-modify-write for a GPU, so fences supply it.
    if !matches!(ordering, Ordering::Relaxed | Ordering::Acquire) {
        fence(b, ordering);
    }
    let relaxed = number(Ordering::Relaxed);
    let old = if let Some(update) = update {
        let update = format!("{update} : i64");
        b.value(
            "llvm.atomicrmw",
            operands,
            &[("bin_op", &update), ("ordering", relaxed), scope(b)],
            ty,
        )
    } else {
        let settings = [("success_ordering", relaxed), ("failure_ordering", relaxed), scope(b)];
        // LLVM exchanges only integers.
        let bits = b.scalar(scalar.unsigned());
        let cast =
            |x, to| if scalar.is_float() { b.value("llvm.bitcast", &[x], &[], to) } else { x };
        let operands = [operands[0], cast(operands[1], bits), cast(operands[2], bits)];
        let pair = b.parse_type(&format!("!llvm.struct<({bits}, i1)>"));
        let pair = b.value("llvm.cmpxchg", &operands, &settings, pair);
        cast(b.value("llvm.extractvalue", &[pair], &[("position", "array<i64: 0>")], bits), ty)
    };
    if !matches!(ordering, Ordering::Relaxed | Ordering::Release) {
        fence(b, Ordering::AcqRel);
    }
    Some(old)
}
