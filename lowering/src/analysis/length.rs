//! Tells the kernels that are too long for the optimisers whose time grows faster than the code:
//! LLVM's, and the SPMD vectoriser. What costs them most is control flow.

use trilby_ir::{ControlFlow, Function, OpKind};

use crate::{Target, analysis::loops};

/// Flash attention, the longest kernel in the library, has some 1,250 blocks and 140 loops on a CPU.
const MAX_BLOCKS: usize = 2000;
const MAX_LOOPS: usize = 256;
const MAX_CHECKS: usize = 1000;
/// A GPU's assembler optimises in any case, so there arithmetic counts too.
const MAX_GRID_OPS: usize = 20_000;
/// On a CPU each barrier is a way into and out of the loop over the work-items.
const MAX_HOST_BARRIERS: usize = 128;

/// Whether `function` is too long to be optimised in full. Needs SSA with explicit checks, and the loops unrolled that
/// will be.
pub(crate) fn is_long(function: &Function, target: &Target) -> bool {
    let ops = function.all_ops();
    let count = |is_wanted: fn(&OpKind) -> bool| {
        ops.iter().filter(|&&op| is_wanted(&function[op].kind)).count()
    };
    let is_long = function.layout.len() > MAX_BLOCKS
        || count(|kind| matches!(kind, OpKind::Check(_))) > MAX_CHECKS
        || loops::find(function, &ControlFlow::new(function)).len() > MAX_LOOPS
        || target.as_grid().is_some() && ops.len() > MAX_GRID_OPS
        || target.as_grid().is_none() && count(|kind| *kind == OpKind::Barrier) > MAX_HOST_BARRIERS;
    if is_long {
        tracing::warn!(kernel = function.name.as_str(), "too long to be optimised in full");
    }
    is_long
}
