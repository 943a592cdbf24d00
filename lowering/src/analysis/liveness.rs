//! Liveness analysis: finds the blocks on whose entry something is live: a value, or the contents of a variable.

use rustc_hash::FxHashSet;
use trilby_ir::{Block, ControlFlow};

/// The blocks from whose start a use can be reached without passing a definition. `used_in` are
/// the blocks that use the thing before they define it.
pub(crate) fn live_in(
    flow: &ControlFlow,
    used_in: impl IntoIterator<Item = Block>,
    defines: impl Fn(Block) -> bool,
) -> FxHashSet<Block> {
    let mut live = FxHashSet::default();
    let mut pending: Vec<Block> = used_in.into_iter().collect();
    while let Some(block) = pending.pop() {
        if live.insert(block) {
            pending.extend(flow.predecessors(block).filter(|&before| !defines(before)));
        }
    }
    live
}
