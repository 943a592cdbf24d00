//! Time limits: puts a check that there is time left before each `poll`.
//!
//! On the host a watchdog says that there is none, in the fault record's last word. On a GPU nothing
//! tells when a queued launch starts, so each thread reads the clock and has the whole limit.

use std::time::Duration;

use trilby_ir::*;

use super::{Frame, faults::word};
use crate::{
    Target,
    rewrite::{self, Outcome},
};

/// The word of the fault record that the host's watchdog sets.
pub const EXPIRED_WORD: usize = super::RECORD_WORDS - 1;

pub(crate) fn run(function: &mut Function, frame: &Frame, target: &Target, limit: Duration) {
    let nanoseconds = u64::try_from(limit.as_nanos()).unwrap_or(u64::MAX);
    let now = |b: &mut Builder<'_>| b.value(OpKind::Intrinsic(Intrinsic::Clock), &[], Type::INDEX);
    let start = target.as_grid().is_some().then(|| {
        let b = &mut Builder::new(function);
        let last = b.function[b.block].ops.pop().expect("the entry block has a terminator");
        let start = now(b);
        b.place(last);
        start
    });
    rewrite::each_op(function, |b, op| {
        if b.function[op].kind != OpKind::Poll {
            return Outcome::Keep;
        }
        let limit = b.u64(nanoseconds);
        let has_time = match start {
            Some(start) => {
                let now = now(b);
                let spent = b.binary(BinaryOp::Sub, now, start);
                b.compare(CompareOp::Le, spent, limit)
            }
            None => {
                let flag = word(b, frame.record, EXPIRED_WORD as u64);
                let load = OpKind::Atomic(AtomicOp::Load, Ordering::Relaxed);
                let expired = b.value(load, &[flag], Type::INDEX);
                b.compare_with(CompareOp::Eq, expired, 0)
            }
        };
        // A gang's poll has the lane as its operand, as its checks do.
        let details: Values = [limit].into_iter().chain(b.function[op].operands.clone()).collect();
        b.check(Check::TimeLimit, has_time, &details);
        Outcome::Keep
    });
}
