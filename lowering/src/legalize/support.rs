//! The legality check: refuses an entry that needs something which its target lacks and no pass can replace. Needs
//! mapped pointers.

use trilby_ir::*;

use crate::{Entry, Target};

/// The error says what the target lacks, and where the kernel needs it.
pub(crate) fn check(entry: &Entry, target: &Target) -> Result<(), String> {
    let function = entry.module.entry();
    for op in function.all_ops().into_iter().map(|op| &function[op]) {
        let values = op.uses().chain(op.results.iter().copied());
        let mut scalars = values.filter_map(|value| function.ty(value).lane());
        if let Some(scalar) = scalars.find(|&scalar| !target.scalars.has(scalar)) {
            return Err(format!("it needs `{scalar}` at {}, which this device lacks", op.location));
        }
        if matches!(op.kind, OpKind::Warp(_)) && target.warp_size != Some(WARP_SIZE as u32) {
            return Err(format!(
                "it needs warps of {WARP_SIZE} lanes at {}, which this device lacks",
                op.location
            ));
        }
    }
    Ok(())
}
