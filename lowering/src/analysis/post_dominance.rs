//! Post-dominators: where the paths from a block meet again, and which blocks a branch controls.

use cranelift_entity::EntitySet;
use petgraph::{
    algo::{
        dominators::{self, Dominators},
        kosaraju_scc,
    },
    graphmap::DiGraphMap,
};
use trilby_ir::*;

pub(crate) struct PostDominance<'f> {
    function: &'f Function,
    /// `None` is where every `return` leads.
    tree: Dominators<Option<Block>>,
    in_loops: EntitySet<Block>,
}

impl<'f> PostDominance<'f> {
    pub fn new(function: &'f Function) -> Self {
        let mut reversed = DiGraphMap::<Option<Block>, ()>::new();
        reversed.add_node(None);
        for &block in &function.layout {
            for edge in function.targets(block) {
                reversed.add_edge(Some(edge.block), Some(block), ());
            }
            if function.terminator(block).is_some_and(|last| function[last].kind == OpKind::Return)
            {
                reversed.add_edge(None, Some(block), ());
            }
        }
        let mut in_loops = EntitySet::new();
        for component in kosaraju_scc(&reversed) {
            if component.len() > 1 || reversed.contains_edge(component[0], component[0]) {
                in_loops.extend(component.into_iter().flatten());
            }
        }
        Self { function, tree: dominators::simple_fast(&reversed, None), in_loops }
    }

    /// The first block after `block` that is on all its paths to a `return`.
    pub fn join(&self, block: Block) -> Option<Block> {
        self.tree.immediate_dominator(Some(block)).flatten()
    }

    pub fn is_in_loop(&self, block: Block) -> bool {
        self.in_loops.contains(block)
    }

    /// The blocks after `block` and before its join. That has `block` itself if it can run again first.
    pub fn controlled(&self, block: Block) -> Vec<Block> {
        let (join, mut seen) = (self.join(block), EntitySet::new());
        let (mut found, mut pending) = (Vec::new(), vec![block]);
        while let Some(from) = pending.pop() {
            let next = self.function.targets(from).iter().map(|edge| edge.block);
            let new = Vec::from_iter(next.filter(|&it| Some(it) != join && seen.insert(it)));
            pending.extend(&new);
            found.extend(new);
        }
        found
    }
}
