//! Takes a kernel from its op tree to mapped pointers.
//!
//! A pass is a function in a file of its own, and each step of the pipeline is a list of passes.
//! In debug builds the verifier runs after each step. No pass changes what a work-item computes,
//! or adds or removes a fault.

/// Runs the pass of a module, in a span that names it. After `?` the pass tells whether it changed the
/// function, and after `=` it gives a new one.
macro_rules! pass {
    ($name:ident(&mut $function:ident $(, $argument:expr)*)) => {{
        let function = &mut $function;
        let result = pass!($name(function $(, $argument)*));
        crate::watch::note(stringify!($name), function);
        result
    }};
    (? $name:ident(&mut $function:ident)) => {{
        let function = &mut $function;
        let changed = pass!($name(function));
        if changed {
            crate::watch::note(stringify!($name), function);
        }
        changed
    }};
    (= $name:ident($($argument:expr),*)) => {{
        let function = pass!($name($($argument),*));
        crate::watch::note(stringify!($name), &function);
        function
    }};
    ($name:ident($($argument:expr),*)) => {{
        let _span = tracing::debug_span!("pass", name = stringify!($name)).entered();
        $name::run($($argument),*)
    }};
}

mod analysis;
mod cpu;
pub mod entry;
mod gpu;
mod legalize;
mod opt;
mod rewrite;
mod stages;
mod watch;

pub use analysis::call_graph::{Access, CallGraph, Features};
use analysis::limits;
pub use analysis::limits::{MAX_OPS, MAX_PRIVATE_BYTES, Refusal};
pub use analysis::ranges::{Given, Reach, max_trip_count};
pub use analysis::rounds::may_meet_in_different_rounds;
pub use cpu::spmd::{Masks, VectorUnit};
pub use gpu::tensor_maps::TensorMap;
pub use opt::fuse::{Member, fuse, member_at};
pub use opt::specialise::{Facts, Specialiser, VECTOR_BYTES, Variant};
use opt::{cse, dce, fold, mem2reg, simplify_cfg, sroa};
pub use stages::standalone::standalone;
use stages::{checks, copies, dead_ends, flatten, inline, pointers, polls};
use trilby_ir::{
    Function, Staged,
    stage::{Lowered, MappedPointers, OpTree, Ssa},
};
pub use watch::watched;

/// Inlines every call, and turns nested bodies into basic blocks.
pub fn lower(tree: &Staged<OpTree>) -> Result<Staged<Lowered>, Refusal> {
    let _span = tracing::debug_span!("lower").entered();
    limits::check(tree, &CallGraph::new(tree)?)?;
    let mut function = pass!(= inline(tree));
    pass!(copies(&mut function));
    pass!(polls(&mut function));
    pass!(flatten(&mut function));
    pass!(dead_ends(&mut function));
    Ok(Staged::from_pass(function.compacted()))
}

/// Turns variables into block parameters, and simplifies what that reveals.
pub fn to_ssa(lowered: &Staged<Lowered>) -> Staged<Ssa> {
    let _span = tracing::debug_span!("to_ssa").entered();
    Staged::from_pass(optimised(lowered.entry().clone()))
}

/// Makes checks explicit, and turns references and slices into pointers and lengths.
pub fn map_pointers(ssa: &Staged<Ssa>) -> Staged<MappedPointers> {
    let _span = tracing::debug_span!("map_pointers").entered();
    let mut function = ssa.entry().clone();
    pass!(checks(&mut function));
    Staged::from_pass(optimised(pass!(= pointers(&function))))
}

/// Runs the passes that need basic blocks until none of them changes anything.
fn optimised(mut function: Function) -> Function {
    while pass!(?simplify_cfg(&mut function))
        | pass!(?mem2reg(&mut function))
        | pass!(?sroa(&mut function))
        | pass!(?fold(&mut function))
        | pass!(?simplify_cfg(&mut function))
        | pass!(?cse(&mut function))
        | pass!(?dce(&mut function))
    {}
    function.compacted()
}
