//! Finds the buffers that a kernel indexes by its global id along x. If each is at least as long as
//! the range is wide, those checks cannot fail, and a dispatch may run a copy without them.

use trilby_ir::{stage::Ssa, *};

/// The kernel without those checks, and the positions of the parameters that they were for.
pub fn without_own_checks(ssa: &Staged<Ssa>) -> (Staged<Ssa>, Vec<usize>) {
    let mut function = ssa.entry().clone();
    let mut buffers = Vec::new();
    for op in function.all_ops() {
        if let OpData { kind: OpKind::Index(Bounds::Checked), operands, .. } = &function[op]
            && let Some(index) = function.definition(operands[1])
            && index.kind == OpKind::Query(Query::GlobalId, Axis::X)
            && matches!(function.ty(operands[0]), Type::Slice(_))
            && let Some(position) = function.params().iter().position(|&param| param == operands[0])
        {
            buffers.push(position);
            function[op].kind = OpKind::Index(Bounds::Unchecked);
        }
    }
    (Staged::from_pass(function), buffers)
}
