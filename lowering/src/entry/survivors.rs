//! Finds the checks that are left in a launch entry. The passes that run after its sites are
//! numbered can decide a check, or find that nothing reaches it.

use trilby_ir::*;

use super::{Cause, Entry, Site};

impl Entry {
    /// The checks whose number can still reach the fault record.
    pub fn remaining_checks(&self) -> impl Iterator<Item = (&Check, &Location)> {
        let numbers = reported(self.module.entry());
        (1..).zip(&self.sites).filter_map(move |(number, Site { cause, location })| match cause {
            Cause::Check(check) if numbers.binary_search(&number).is_ok() => {
                Some((check, location))
            }
            _ => None,
        })
    }
}

/// The numbers that failed checks claim the record with, in order. They share one claim, which is
/// the only exchange at the function's own place. It takes a block's parameter, or the one number.
fn reported(function: &Function) -> Vec<Bits> {
    let is_claim = |op: &&OpData| {
        matches!(op.kind, OpKind::Atomic(AtomicOp::CompareExchange(_), _))
            && op.location == function.location
    };
    let Some(claim) = function.all_ops().into_iter().map(|op| &function[op]).find(is_claim) else {
        return Vec::new();
    };
    let number = claim.operands[2];
    let edges = function.layout.iter().flat_map(|&block| function.targets(block));
    let passed = edges
        .flat_map(|edge| function[edge.block].params.iter().zip(&edge.arguments))
        .filter_map(|(&param, &argument)| (param == number).then_some(argument));
    let mut numbers: Vec<_> =
        passed.chain([number]).filter_map(|value| function.constant(value)).collect();
    crate::sorting::by_number(&mut numbers, |number| number as i128);
    numbers
}
