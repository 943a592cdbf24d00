//! Load sinking. Cranelift's optimiser leaves each load where it was and puts arithmetic as late as it can, so a block
//! would hold all that it loads in registers at once.

use cranelift_codegen::ir::{Function, Inst, Opcode, Value, function::FunctionStencil};
use rustc_hash::FxHashMap;

/// Moves each load to just before the first instruction of its block that needs it, or that may change memory.
pub(crate) fn sink(function: &mut Function) {
    let FunctionStencil { dfg, layout, .. } = &mut function.stencil;
    for block in Vec::from_iter(layout.blocks()) {
        let (mut order, mut waiting) = (Vec::new(), FxHashMap::<Value, Inst>::default());
        for inst in Vec::from_iter(layout.block_insts(block)) {
            let opcode = dfg.insts[inst].opcode();
            let is_plain = !(opcode.can_store()
                || opcode.is_call()
                || opcode.is_terminator()
                || opcode.other_side_effects());
            let used = dfg.inst_values(inst).map(|value| dfg.resolve_aliases(value));
            let needed = Vec::from_iter(used.chain(if is_plain {
                Vec::new()
            } else {
                std::mem::take(&mut order)
            }));
            for load in needed.iter().filter_map(|value| waiting.remove(value)) {
                layout.remove_inst(load);
                layout.insert_inst(load, inst);
            }
            if opcode == Opcode::Load {
                order.push(dfg.first_result(inst));
                waiting.insert(dfg.first_result(inst), inst);
            }
        }
    }
}
