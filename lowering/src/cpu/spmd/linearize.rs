//! Partial control-flow linearisation: finds the one path that a gang takes through the blocks (after Moll and Hack,
//! 2018).
//!
//! Lanes that are bound for a later block wait, and that block is *pending*. The gang always goes to
//! the first block that it has lanes for or that is pending, so a branch on which all lanes agree
//! stays a branch, and lanes meet again as early as they can. No block runs without a lane.
//!
//! A branch towards a fault parts nobody: if any lane takes it, the gang follows that lane.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use trilby_ir::{Block, Function, Value};

use super::{LoopNest, Uniformity};

/// Which lanes a block may run with. What is known only ever grows, so the analysis ends.
#[derive(Clone, Default, PartialEq)]
pub(super) struct BlockMasking {
    /// The positions of the blocks that may be pending while it runs. With none, it has every lane.
    pub pending: BTreeSet<usize>,
    /// Whether the gang may come to it with no lane for it.
    pub may_be_empty: bool,
    /// Whether its lanes may have come by different edges, or in different rounds.
    pub merges: bool,
    /// Whether its lanes may disagree at its branch.
    pub parts: bool,
    /// Whether its lanes are exactly those that its home had.
    pub rejoins: bool,
}

#[derive(Clone)]
pub(super) struct Linearization(pub SecondaryMap<Block, BlockMasking>);

impl Linearization {
    pub fn new(function: &Function, nest: &LoopNest) -> Self {
        let mut linearization = SecondaryMap::<Block, BlockMasking>::new();
        let onward = |block: &Block| {
            let edges = function.targets(*block).iter().map(|edge| edge.block);
            edges.filter(|&next| !nest.doomed.contains(next)).map(|next| nest.position[next]).max()
        };
        let farthest: Vec<Option<usize>> = nest.order.iter().map(onward).collect();
        for (own, &block) in nest.order.iter().enumerate() {
            let is_header = nest.loops.iter().any(|found| found.header == block);
            linearization[block].rejoins = !is_header
                && !nest.doomed.contains(block)
                && nest.home[block].is_some_and(|home| {
                    farthest[nest.position[home]..own].iter().all(|&to| to <= Some(own))
                });
        }
        Self(linearization)
    }

    /// Follows each edge once more, and tells whether that found anything new.
    pub fn update(
        &mut self,
        function: &Function,
        nest: &LoopNest,
        uniformities: &SecondaryMap<Value, Uniformity>,
    ) -> bool {
        let before = self.0.clone();
        for &block in &nest.order {
            let edges = function.targets(block).iter().map(|edge| edge.block);
            let targets: Vec<Block> = edges.filter(|&next| !nest.doomed.contains(next)).collect();
            if let ([first, second], Some(last)) = (&targets[..], function.terminator(block)) {
                self.0[block].parts |= !uniformities[function[last].operands[0]].is_uniform();
                self.0[*first].merges |= first == second && self.0[block].parts;
            }
            let BlockMasking { pending, parts, may_be_empty, rejoins, .. } = self.0[block].clone();
            if may_be_empty && !rejoins {
                self.go(nest, pending.clone(), None);
            }
            for &target in &targets {
                self.0[target].merges |= pending.contains(&nest.position[target]);
                let mut all = pending.clone();
                all.insert(nest.position[target]);
                all.extend(targets.iter().filter(|_| parts).map(|&other| nest.position[other]));
                self.go(nest, all, (!parts).then_some(target));
            }
        }
        self.0 != before
    }

    /// Goes to the first of `blocks`, of which `sure` is known to have lanes.
    fn go(&mut self, nest: &LoopNest, mut blocks: BTreeSet<usize>, sure: Option<Block>) {
        let Some(next) = blocks.pop_first().map(|position| nest.order[position]) else { return };
        self.0[next].may_be_empty |= sure != Some(next);
        self.0[next].pending.extend(blocks);
    }
}
