//! If-conversion: turns a branch between two short runs of arithmetic into selects. Needs SSA.

use cranelift_entity::SecondaryMap;
use trilby_ir::*;

use crate::rewrite;

/// The most ops on one side of a branch that are done whether or not it is taken. Every work-item then pays for both
/// sides, so they must be short.
const MAX_OPS: usize = 12;

pub(crate) fn run(function: &mut Function) -> bool {
    let mut edges = SecondaryMap::<Block, u32>::new();
    function
        .layout
        .iter()
        .flat_map(|&block| function.targets(block))
        .for_each(|edge| edges[edge.block] += 1);
    let mut changed = false;
    for block in function.layout.clone() {
        let [then, otherwise] = function.targets(block) else { continue };
        let [(first, then), (second, otherwise)] =
            [then, otherwise].map(|edge| side(function, &edges, edge));
        if then.block != otherwise.block
            || function[then.block].params.iter().any(|&param| function.ty(param).is_address())
        {
            continue;
        }
        let branch = function[block].ops.pop().expect("it has targets");
        for arm in [first, second].into_iter().flatten() {
            let jump = function[arm].ops.len() - 1;
            let moved: Vec<Op> = function[arm].ops.drain(..jump).collect();
            moved.iter().for_each(|&op| function[op].kind = rewrite::wrapping(&function[op].kind));
            function[block].ops.extend(moved);
        }
        let (condition, location) =
            (function[branch].operands[0], function[branch].location.clone());
        let mut b = Builder { function, block, location };
        let pairs = then.arguments.iter().zip(&otherwise.arguments);
        let merged: Vec<Value> = pairs.map(|(&x, &y)| b.select(condition, x, y)).collect();
        b.jump(then.block, &merged);
        changed = true;
    }
    function.layout = ControlFlow::new(function).order().to_vec();
    changed
}

/// The block of harmless ops that `edge` leads through, if it does, and where it then goes.
fn side(
    function: &Function,
    edges: &SecondaryMap<Block, u32>,
    edge: &Edge,
) -> (Option<Block>, Edge) {
    let is_harmless = |&op: &Op| {
        let kind = &function[op].kind;
        let is_slow = matches!(kind, OpKind::Binary(BinaryOp::Div) | OpKind::Unary(UnaryOp::Sqrt));
        rewrite::is_pure(function, op)
            && (rewrite::is_valid_anywhere(function, op) || rewrite::wrapping(kind) != *kind)
            && !is_slow
            && !kind.is_projection()
    };
    let ops = &function[edge.block].ops;
    match function.targets(edge.block) {
        [next]
            if edges[edge.block] == 1
                && edge.arguments.is_empty()
                && ops.len() <= MAX_OPS
                && ops[..ops.len() - 1].iter().all(is_harmless) =>
        {
            (Some(edge.block), next.clone())
        }
        _ => (None, edge.clone()),
    }
}
