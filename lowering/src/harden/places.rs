//! Refuses the accesses that could reach the wrong kind of memory. Needs SSA, where most references have left their
//! variables, so that their origins can be told apart.

use std::collections::BTreeMap;

use trilby_ir::*;

use super::{has_part, refusal};
use crate::{Refusal, analysis::origins::Origins};

pub(super) fn check(function: &Function) -> Result<(), Refusal> {
    let (origins, groups) = (Origins::new(function), group_params(function));
    for op in function.all_ops().into_iter().map(|op| &function[op]) {
        let reason = match op.kind {
            OpKind::Store | OpKind::Atomic(..) => misplaced(function, &origins, op),
            OpKind::SharedSlice => {
                let is_given = group_param(function, op).is_some_and(|(position, element)| {
                    groups.get(&position) == Some(element) && !groups.contains_key(&(position + 1))
                });
                (!is_given).then_some(
                    "must take two neighbouring parameters of the kernel, which no other slice of group memory takes",
                )
            }
            _ => None,
        };
        if let Some(reason) = reason {
            return Err(refusal(op, reason));
        }
    }
    Ok(())
}

/// The positions of the parameters that are the offset of a slice of group memory, each with the type of its elements.
/// The next parameter is its length.
pub fn group_params(function: &Function) -> BTreeMap<usize, Type> {
    let ops = function.all_ops().into_iter().map(|op| &function[op]);
    let slices = ops.filter(|op| op.kind == OpKind::SharedSlice);
    slices.filter_map(|op| group_param(function, op)).map(|(at, ty)| (at, ty.clone())).collect()
}

fn group_param<'f>(function: &'f Function, slice: &OpData) -> Option<(usize, &'f Type)> {
    let position = function.params().windows(2).position(|pair| *pair == *slice.operands)?;
    Some((position, function.ty(slice.results[0]).element()?))
}

/// What is wrong with the memory that a store or an atomic could reach.
fn misplaced(function: &Function, origins: &Origins, access: &OpData) -> Option<&'static str> {
    let place = access.operands[0];
    let data = function.ty(place).pointee().expect("the verifier asks for a reference");
    origins.roots(place).iter().find_map(|&root| {
        // A buffer's slice has no pointee. The caller asks `Access` about those.
        let memory = function.ty(root).pointee()?;
        let reason = match function.definition(root).map(|op| &op.kind) {
            None => "could change an array or struct that was passed by value; copy that to a variable",
            Some(OpKind::Table(..)) => "could change a table",
            // A GPU has no atomics for a thread's own memory.
            Some(OpKind::Variable(_)) if access.kind != OpKind::Store && memory.size() > 0 => {
                "could reach a variable, or a reference that was never set; it needs a buffer or group memory"
            }
            Some(_) => return None,
        };
        // References that pass through memory all share their origins, but none can lead to another type.
        has_part(memory, false, &mut |part| part == data).then_some(reason)
    })
}
