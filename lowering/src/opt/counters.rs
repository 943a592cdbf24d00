//! Elimination of congruent induction variables: of the counters of a loop that start and step alike, as those of a
//! chain of iterators do, one stands for all. Needs SSA.

use rustc_hash::FxHashMap;
use trilby_ir::*;

use crate::{analysis::loops, rewrite};

pub(crate) fn run(function: &mut Function) -> bool {
    let (flow, mut same) = (ControlFlow::new(function), FxHashMap::default());
    for found in loops::find(function, &flow) {
        let mut firsts = FxHashMap::default();
        for (position, &param) in function[found.header].params.iter().enumerate() {
            let Some(step) = found.step(function, position) else { continue };
            let start = |edge: &Edge| {
                function.constant(edge.arguments[position]).ok_or(edge.arguments[position])
            };
            let starts = Vec::from_iter(found.entries(function, &flow).map(start));
            let first = *firsts.entry((function.scalar(param), starts, step)).or_insert(param);
            same.extend((first != param).then_some((param, first)));
        }
    }
    function.replace_uses(&same);
    !same.is_empty() && rewrite::retain_params(function, |param| !same.contains_key(&param))
}
