//! Atomics as C expressions. All are sequentially consistent, which every ordering allows.

use trilby::ir::{AtomicOp, Scalar};

use super::arithmetic;

const ORDER: &str = "__ATOMIC_SEQ_CST";

pub const FENCE: &str = "__atomic_thread_fence(__ATOMIC_SEQ_CST)";

/// The expression for `op` on a `scalar`. `x` names its address and then its values.
pub fn atomic(op: AtomicOp, scalar: Scalar, x: &[String]) -> String {
    let place = format!("({scalar} *){}", x[0]);
    // These forms take floats too, and compare their bits.
    let load = format!("__atomic_load({place}, &old, {ORDER});");
    let exchange = |new: &str| {
        format!("__atomic_compare_exchange({place}, &old, &{new}, 0, {ORDER}, {ORDER})")
    };
    let statements = match op {
        AtomicOp::Load => load,
        AtomicOp::Store => return format!("__atomic_store({place}, &{}, {ORDER})", x[1]),
        AtomicOp::Swap => format!("__atomic_exchange({place}, &{}, &old, {ORDER});", x[1]),
        AtomicOp::CompareExchange(_) => format!("old = {}; {};", x[1], exchange(&x[2])),
        AtomicOp::Add | AtomicOp::And | AtomicOp::Or | AtomicOp::Xor if scalar.is_integer() => {
            return format!("__atomic_fetch_{op}({place}, {}, {ORDER})", x[1]);
        }
        // C has no float sum, minimum or maximum, so these try until no other thread comes between.
        _ => {
            let update = op.arithmetic().expect("the other atomics are updates");
            let new = arithmetic::binary(update, scalar, "old", &x[1]);
            format!("{scalar} new; {load} do new = {new}; while (!{});", exchange("new"))
        }
    };
    format!("({{ {scalar} old; {statements} old; }})")
}
