//! What an iterator does when it is asked for an item that it does not have.
//!
//! While there are items, every way to drive a chain runs the same closures in the same order. The last,
//! failing request differs: `skip` and `step_by` still drop items, and `zip` takes one from its first side. In
//! a few chains the effect also depends on which of `next`, `nth` and `try_fold` the standard library's
//! adaptors call on each other. Those chains are refused.

use trilby_ir::{BinaryOp, CompareOp, Value};

use super::{Adaptor, End, adaptor_of, involves, is_plain};
use crate::{
    reflect::{Emitter, Flow, Place},
    types::ty::{Kind, Ty},
};

/// Whether a failing request at `end` can run a closure or advance a borrowed iterator.
pub(super) fn has_effects(ty: &Ty, end: End) -> bool {
    let ty = ty.peeled().0;
    let Some(adaptor) = adaptor_of(ty).filter(|_| !is_plain(ty)) else { return false };
    let inner = || &ty.fields()[0].1;
    match adaptor {
        Adaptor::Written { .. } | Adaptor::Own => true,
        Adaptor::Filter | Adaptor::Stride { steps: true } => true,
        Adaptor::Stride { steps: false } => end == End::Front,
        Adaptor::Zip { exact: true } | Adaptor::Take { exact: true } => false,
        Adaptor::Zip { exact: false } => {
            end == End::Back || !is_plain(inner()) || has_effects(&ty.fields()[1].1, end)
        }
        Adaptor::Rev => has_effects(inner(), end.opposite()),
        Adaptor::Take { exact: false }
        | Adaptor::Copied
        | Adaptor::Cloned
        | Adaptor::Map
        | Adaptor::Inspect
        | Adaptor::Enumerate
        | Adaptor::Folded => has_effects(inner(), end),
        Adaptor::References
        | Adaptor::Values
        | Adaptor::Chunks(_)
        | Adaptor::Skipped
        | Adaptor::Steps => unreachable!("these are plain"),
    }
}

/// The iterators that a request at `end` of `ty` passes through, each with the end that it is asked at. The
/// path ends at a plain iterator or at one without a single inner one, and includes that.
fn path(ty: &Ty, end: End) -> impl Iterator<Item = (&Ty, End)> {
    std::iter::successors(Some((ty.peeled().0, end)), |&(ty, end)| {
        let end = match adaptor_of(ty).filter(|_| !is_plain(ty))? {
            Adaptor::Zip { .. } | Adaptor::Written { .. } | Adaptor::Own => return None,
            Adaptor::Rev => end.opposite(),
            _ => end,
        };
        Some((ty.fields()[0].1.peeled().0, end))
    })
}

/// Whether the standard library's `nth` on `ty` becomes `nth` on a borrowed `a..b`, whose limits the user can
/// read afterwards.
fn reaches_borrowed_range(ty: &Ty, end: End) -> bool {
    let is_range = matches!(ty.peeled().0.kind(), Some(Kind::Range { inclusive: false, .. }));
    if is_range {
        return matches!(ty, Ty::Ref(_)) && ty.peeled().0.fields().len() == 2;
    }
    let inner = || &ty.peeled().0.fields()[0].1;
    match (adaptor_of(ty.peeled().0), end) {
        (Some(Adaptor::Rev), _) => reaches_borrowed_range(inner(), end.opposite()),
        (Some(Adaptor::Enumerate), _)
        | (Some(Adaptor::Take { .. } | Adaptor::Stride { steps: false }), End::Front) => {
            reaches_borrowed_range(inner(), end)
        }
        _ => false,
    }
}

impl Emitter<'_> {
    /// Refuses to let `method` drop items from `end` of `inner`, if the effects could differ from Rust's.
    pub(super) fn check_dropping(&self, method: &str, inner: &Ty, end: End) -> Flow<()> {
        if method == "step_by" && reaches_borrowed_range(inner, end) {
            return self.fail(
                "device code cannot use `step_by` on a borrowed range; step over a range of its own",
            );
        }
        let is_inexact_zip =
            |ty: &Ty| adaptor_of(ty) == Some(Adaptor::Zip { exact: false }) && !is_plain(ty);
        for (ty, end) in path(inner, end).filter(|(ty, _)| !is_plain(ty)) {
            let what = match (adaptor_of(ty), end) {
                (Some(Adaptor::Take { .. }), End::Back) => "a `take` that runs backwards",
                (Some(Adaptor::Take { .. } | Adaptor::Stride { steps: true }), _)
                | (Some(Adaptor::Copied), End::Back)
                    if involves(ty, is_inexact_zip) =>
                {
                    "a `zip` that is already shortened or reversed"
                }
                _ => continue,
            };
            return self.unspecified(&format!("use `{method}` on {what}"));
        }
        Ok(())
    }

    /// Refuses to take from the back of a `zip` that the standard library indexes, if indexing `side` would
    /// leave out effects that taking its items has.
    pub(super) fn check_indexing_backwards(&self, side: &Ty) -> Flow<()> {
        let is_uneven = |ty: &Ty| {
            matches!(adaptor_of(ty), Some(Adaptor::Zip { .. } | Adaptor::Stride { .. }))
                && !is_plain(ty)
        };
        match involves(side, is_uneven) {
            true => self.unspecified("reverse a `zip` whose side is a `skip` or a `zip`"),
            false => Ok(()),
        }
    }

    pub(super) fn unspecified<T>(&self, action: &str) -> Flow<T> {
        self.fail(format!(
            "device code cannot {action} after `map`, `filter`, `cloned` or `by_ref`, since Rust does not \
             specify which items that consumes; move those later in the chain, or write a loop"
        ))
    }

    /// If `condition` holds, does what `nth` does to a borrowed range whose start is above its end: the limit
    /// at `end` moves to the other one.
    pub(crate) fn close_inverted_range(
        &mut self,
        iterator: &Place,
        end: End,
        condition: Value,
    ) -> Flow<()> {
        if !reaches_borrowed_range(&iterator.ty, end) {
            return Ok(());
        }
        let (adaptor, fields) = self.open(iterator)?;
        match adaptor {
            None => {
                let (start, stop) = (self.load(&fields[0]), self.load(&fields[1]));
                let inverted = self.b.compare(CompareOp::Gt, start, stop);
                let closes = self.b.binary(BinaryOp::And, condition, inverted);
                let (moved, old, other) = match end {
                    End::Front => (&fields[0], start, stop),
                    End::Back => (&fields[1], stop, start),
                };
                let new = self.b.select(closes, other, old);
                self.write(moved, self.scalar(new))
            }
            Some(Adaptor::Rev) => self.close_inverted_range(&fields[0], end.opposite(), condition),
            Some(Adaptor::Take { .. }) => {
                let left = self.load(&fields[1]);
                let any = self.b.compare_with(CompareOp::Ne, left, 0);
                let condition = self.b.binary(BinaryOp::And, condition, any);
                self.close_inverted_range(&fields[0], end, condition)
            }
            Some(_) => self.close_inverted_range(&fields[0], end, condition),
        }
    }
}
