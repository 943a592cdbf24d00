//! Makes a kernel that rustc never saw as safe as one that it did, or else refuses it.
//!
//! The verifier's types do most of the work: an op tree cannot make a reference from a number, or see memory as another
//! type. What is left are the ops with a precondition, which this file treats; variables that are read before they are
//! set, in `unset`; and accesses to the wrong kind of memory, in `places`.

mod guarded;
mod places;
mod unset;

pub use places::group_params;
use rustc_hash::FxHashSet;
use trilby_ir::{
    stage::{OpTree, Ssa},
    *,
};

use crate::{CallGraph, Refusal, analysis::limits, lower, stages::inline, to_ssa};

/// A page. A type may ask for far more, even with no bytes, and no stack could give that.
const MAX_ALIGN: u64 = 4096;

/// The op tree of a kernel that does what `tree` does wherever that is defined, and its SSA. It has one function.
///
/// No op of it can break memory safety, provided that each buffer which it [may write](crate::Access) is its alone, and
/// that its [`group_params`] lie apart in the dispatch's group memory.
pub fn harden(tree: &Staged<OpTree>) -> Result<(Staged<OpTree>, Staged<Ssa>), Refusal> {
    limits::check(tree, &CallGraph::new(tree)?)?;
    // Only then does each call have variables of its own, which can all be set once, at the start.
    let mut function = inline::run(tree);
    for block in function.all_blocks() {
        for (position, &op) in function[block].ops.iter().enumerate() {
            if let Some(reason) = objection(&function, op, &function[block].ops[position + 1..]) {
                return Err(refusal(&function[op], &reason));
            }
        }
    }
    function.all_ops().into_iter().for_each(|op| drop_precondition(&mut function, op));

    let attempt = |is_exposed: &dyn Fn(&Type) -> bool| {
        let mut function = function.clone();
        unset::fill(&mut function, is_exposed)?;
        let location = function.location.clone();
        let tree = Staged::verify(Module::with_entry(Stage::OpTree, function))
            .map_err(|error| Refusal { location, reason: error.to_string() })?;
        let ssa = to_ssa(&lower(&tree)?);
        Ok::<_, Refusal>((tree, ssa))
    };
    // A spare for a reference costs memory and hides its address space, and few kernels turn out to need one.
    let mut hardened = attempt(&|_| false)?;
    let exposed: FxHashSet<Type> = unset::exposed(hardened.1.entry());
    if !exposed.is_empty() {
        hardened = attempt(&|ty| exposed.contains(ty))?;
        if !unset::exposed(hardened.1.entry()).is_subset(&exposed) {
            hardened = attempt(&|_| true)?;
        }
    }
    places::check(hardened.1.entry())?;
    Ok(hardened)
}

fn refusal(op: &OpData, reason: &str) -> Refusal {
    Refusal { location: op.location.clone(), reason: format!("`{}` {reason}", mnemonic(&op.kind)) }
}

/// Why `op`, which `rest` follow in its block, cannot be made safe.
fn objection(function: &Function, op: Op, rest: &[Op]) -> Option<String> {
    use OpKind::*;
    let op = &function[op];
    let mut types = op.operands.iter().chain(&op.results).map(|&value| function.ty(value));
    if types.any(|ty| has_part(ty, true, &mut |part| part.align() > MAX_ALIGN)) {
        return Some(format!("has a type that is aligned to more than {MAX_ALIGN} bytes"));
    }
    let reason = match &op.kind {
        kind if kind.is_arithmetic_ptx() => return None,
        Ptx(_) => "can do anything",
        Tensor(_) => "has conditions on its operands and its warp that nothing checks",
        Shared(ty) if !ty.is_plain() => "holds a reference, which a race could make invalid",
        Table(ty, bytes) if !has_valid_bools(ty, bytes) => "holds a `bool` that is neither 0 nor 1",
        Message(message) if message.stream == Stream::Panic && !ends_in_fault(function, rest) => {
            "begins a panic, so its words and a failing `check` must follow it directly"
        }
        // Each gives a value for any operands, or faults. Integers wrap, counts are masked and casts saturate.
        // `fast_math` changes roundings only, and an address cannot become a reference again.
        Const(_) | Unary(_) | Compare(_) | MulAdd | Cast | Bitcast | Select | Query(..) | Len
        | Field(_) | AsSlice | Regroup | Address | RunsOn(_) | Check(_) | Unroll(_) => return None,
        // `drop_precondition` and `unset` see to these.
        Binary(_) | Index(_) | Subslice(_) | Undefined | Variable(_) => return None,
        // `places` sees to these. Unwritten group memory gives arbitrary numbers, for which every check holds. A `copy`
        // between arrays that `regroup` has made to overlap still moves whole elements.
        Shared(_) | Table(..) | SharedSlice | Load | Store | Copy | Atomic(..) => return None,
        // The log drops the words beyond a message's count, and those that have no message.
        Message(_) | Emit => return None,
        // Safe Rust can put these anywhere too. Lowering puts a failing check before `unreachable`.
        Fence(_) | Barrier | Warp(_) | Poll | If | Loop | For | Scope | Break(_) | Continue(_)
        | Return | Unreachable => return None,
        Offset | ToGeneric | Pointer | Read(_) | Write(_) | Prefetch | Lanes(_) | Permute(_)
        | Vector(_) | Intrinsic(_) | Host(_) | Call(_) | Jump | Branch => {
            "has no place in a kernel's inlined op tree"
        }
    };
    Some(reason.into())
}

/// Turns `op` into one that takes nothing as known.
fn drop_precondition(function: &mut Function, op: Op) {
    use BinaryOp::*;
    match &mut function[op].kind {
        OpKind::Index(bounds) | OpKind::Subslice(bounds) => *bounds = Bounds::Checked,
        OpKind::Binary(kind) => {
            *kind = match *kind {
                DivUnchecked => Div,
                RemUnchecked => Rem,
                AddSmall => Add,
                SubSmall => Sub,
                MulSmall => Mul,
                Add | Sub | Mul | Div | Rem | And | Or | Xor | Shl | Shr | Min | Max => *kind,
            }
        }
        OpKind::Undefined => {
            let ty = function.ty(function[op].results[0]).clone();
            let location = function[op].location.clone();
            let unset = Builder::new(function).at(&location).variable(ty);
            function[op].kind = OpKind::Load;
            function[op].operands.push(unset);
        }
        _ => {}
    }
}

/// Whether a work-item that runs `ops` must fault, with no waiting and no other message on the way.
fn ends_in_fault(function: &Function, ops: &[Op]) -> bool {
    fn goes_on(function: &Function, op: &OpData) -> bool {
        let mut nested = op.bodies.iter().flat_map(|&body| &function[body].ops);
        let interrupts = op.kind.is_terminator()
            || op.kind.is_rendezvous()
            || matches!(op.kind, OpKind::Message(_) | OpKind::Poll | OpKind::Loop);
        !interrupts && nested.all(|&op| goes_on(function, &function[op]))
    }
    let faults = |op: &OpData| match op.kind {
        OpKind::Check(_) => function.constant(op.operands[0]) == Some(0),
        _ => op.kind == OpKind::Unreachable,
    };
    let mut ops = ops.iter().map(|&op| &function[op]);
    ops.find(|op| faults(op) || !goes_on(function, op)).is_some_and(faults)
}

fn has_valid_bools(ty: &Type, bytes: &[u8]) -> bool {
    match ty {
        _ if bytes.is_empty() => true,
        Type::Array(element, _) => {
            bytes.chunks(element.size() as usize).all(|own| has_valid_bools(element, own))
        }
        Type::Struct(layout) => layout.fields.iter().all(|Field { ty, offset, .. }| {
            has_valid_bools(ty, &bytes[*offset as usize..][..ty.size() as usize])
        }),
        _ => *ty != Type::BOOL || bytes[0] <= 1,
    }
}

/// Whether `test` accepts `ty` or one of its parts. Those behind a reference count if it `follows` references.
fn has_part(ty: &Type, follows: bool, test: &mut dyn FnMut(&Type) -> bool) -> bool {
    test(ty)
        || match ty {
            Type::Scalar(_) | Type::Vector(..) | Type::Ptr(_) => false,
            Type::Ref(inner) | Type::Slice(inner) => follows && has_part(inner, follows, test),
            Type::Array(element, _) => has_part(element, follows, test),
            Type::Struct(layout) => layout.fields.iter().any(|it| has_part(&it.ty, follows, test)),
        }
}
