//! Finds whether work-items could meet at a barrier in different rounds of a loop.

use trilby_ir::{ControlFlow, OpKind, Staged, stage::Ssa};

use super::loops;

/// Work-items cannot meet so if each barrier is in one loop at most, and every round of that passes it. Needs the
/// loops as they were written, before any is unrolled.
pub fn may_meet_in_different_rounds(ssa: &Staged<Ssa>) -> bool {
    let function = ssa.entry();
    let flow = ControlFlow::new(function);
    let (loops, spans) = (loops::find(function, &flow), flow.dominance());
    flow.order().iter().any(|&block| {
        let mut around = loops.iter().filter(|found| found.blocks.contains(&block));
        function[block].ops.iter().any(|&op| function[op].kind == OpKind::Barrier)
            && around.next().is_some_and(|found| {
                around.next().is_some()
                    || found
                        .latches
                        .iter()
                        .any(|&latch| !spans[block].contains(&spans[latch].start))
            })
    })
}
