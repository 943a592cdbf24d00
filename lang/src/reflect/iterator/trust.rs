//! Where the standard library counts the items first, and so never asks for one that is not there.
//!
//! `zip` and `take` do if they trust the lengths of their inner iterators. What they trust depends on those
//! iterators' types, and on whether the items are taken one by one or folded.

use trilby_ir::{CompareOp, OpKind, Scalar};

use super::{Adaptor, End, Folds, adaptor_of, exhaustion::has_effects, involves, is_plain};
use crate::{
    reflect::{Emitter, Flow, Operand},
    types::ty::{Kind, Ty},
};

/// When the standard library takes an iterator's items by their index.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Indexing {
    Never,
    InFolds,
    Always,
}

/// What the standard library trusts of an iterator.
#[derive(Clone, Copy)]
struct Trust {
    indexing: Indexing,
    length: bool,
}

fn trust(ty: &Ty) -> Trust {
    let side = |position: usize| trust(&ty.fields()[position].1);
    let (indexing, length) = match ty.kind() {
        Some(&Kind::Range { of_chars, .. }) => match ty.fields() {
            [(_, Ty::Scalar(limit)), _] if limit.bits() <= 64 && !of_chars => {
                (Indexing::Always, true)
            }
            _ => (Indexing::Never, true),
        },
        Some(&Kind::Iterator(adaptor)) => match adaptor {
            Adaptor::References | Adaptor::Chunks(_) => (Indexing::Always, true),
            Adaptor::Values => (Indexing::InFolds, true),
            Adaptor::Map
            | Adaptor::Copied
            | Adaptor::Cloned
            | Adaptor::Enumerate
            | Adaptor::Folded => return side(0),
            Adaptor::Rev | Adaptor::Take { .. } => (Indexing::Never, side(0).length),
            Adaptor::Filter | Adaptor::Inspect | Adaptor::Own => (Indexing::Never, false),
            Adaptor::Written { is_trusted, .. } => (Indexing::Never, is_trusted),
            Adaptor::Zip { .. } => {
                (side(0).indexing.min(side(1).indexing), side(0).length && side(1).length)
            }
            Adaptor::Skipped | Adaptor::Stride { steps: false } => {
                (side(0).indexing, side(0).indexing == Indexing::Always)
            }
            Adaptor::Stride { steps: true } => {
                (Indexing::Never, side(0).indexing == Indexing::Always)
            }
            Adaptor::Steps => (Indexing::Never, side(1).indexing == Indexing::Always),
        },
        // It is borrowed.
        _ => (Indexing::Never, ty.pointee().is_some_and(|inner| trust(inner).length)),
    };
    Trust { indexing, length }
}

pub(super) fn has_trusted_length(ty: &Ty) -> bool {
    trust(ty).length
}

/// Whether a fold of `ty` leaves out effects that taking its items has.
fn folds_differently(ty: &Ty) -> bool {
    let is_counted = match adaptor_of(ty) {
        Some(Adaptor::Zip { exact: false }) => {
            trust(ty).length || trust(ty).indexing != Indexing::Never
        }
        Some(Adaptor::Take { exact: false }) => {
            trust(&ty.fields()[0].1).indexing == Indexing::Always
        }
        _ => false,
    };
    is_counted && has_effects(ty, End::Front)
}

/// Whether the standard library trusts `ty` as much after a `skip` as before.
pub(super) fn survives_skip(ty: &Ty) -> bool {
    trust(ty).indexing == Indexing::Always
}

/// Whether `ty` takes the values of an array that may not be `Copy`. The standard library indexes only those
/// that are.
fn may_move_values(ty: &Ty) -> bool {
    let is_doubtful = |part: &Ty| match part {
        Ty::Record(record) => record.kind != Kind::Tuple,
        _ => matches!(part, Ty::Ref(_)),
    };
    adaptor_of(ty) == Some(Adaptor::Values) && ty.fields()[1].1.contains(&is_doubtful)
}

impl Emitter<'_> {
    pub fn zip(&mut self, first: Operand, second: Operand) -> Flow<Operand> {
        let exact =
            [&first, &second].iter().all(|side| trust(&side.ty).indexing == Indexing::Always);
        self.adapt(Adaptor::Zip { exact }, vec![first, second])
    }

    /// Whether the standard library sees that two iterators differ without asking for an item.
    pub fn differ_in_length(&mut self, iterators: &[Operand]) -> Flow<Operand> {
        if !iterators.iter().all(|iterator| has_trusted_length(&iterator.ty)) {
            return Ok(self.number(Scalar::Bool, 0));
        }
        let (a, b) = (
            self.remaining(&iterators[0].clone().into())?,
            self.remaining(&iterators[1].clone().into())?,
        );
        let differ = self.b.compare(CompareOp::Ne, a, b);
        Ok(self.scalar(differ))
    }

    /// `iterator` as it behaves in `fold`, or in `try_fold` if it is borrowed.
    pub fn folded(&mut self, iterator: Operand) -> Flow<Operand> {
        let hides_a_difference = |ty: &Ty| {
            matches!(adaptor_of(ty), Some(Adaptor::Written { folds: Folds::Inner, .. }))
                && ty.contains(&folds_differently)
        };
        if iterator.ty.contains(&hides_a_difference) {
            return self.unspecified("fold a `chain`, a `flatten`, a `peekable` or a `skip_while` of a `zip` or a `take`");
        }
        let iterator = self.with_exact_ends(iterator, End::Front)?;
        let is_take =
            |ty: &Ty| matches!(adaptor_of(ty), Some(Adaptor::Take { .. })) && !is_plain(ty);
        match involves(&iterator.ty, is_take) {
            true => self.adapt(Adaptor::Folded, vec![iterator]),
            false => Ok(iterator),
        }
    }

    /// Follows a fold from `end` down the chain, and makes the `zip` or `take` exact that ends up running it.
    fn with_exact_ends(&mut self, iterator: Operand, end: End) -> Flow<Operand> {
        let is_inexact = |ty: &Ty| {
            matches!(
                adaptor_of(ty),
                Some(Adaptor::Zip { exact: false } | Adaptor::Take { exact: false })
            ) && !is_plain(ty)
        };
        let Some(mut adaptor) =
            adaptor_of(&iterator.ty).filter(|_| involves(&iterator.ty, is_inexact))
        else {
            return Ok(iterator);
        };
        let (ty, (_, places)) = (&iterator.ty, self.open(&iterator.clone().into())?);
        let inner = &places[0];
        let inner_end = match (&mut adaptor, end) {
            (Adaptor::Zip { exact }, End::Front) => {
                let Trust { indexing, length } = trust(ty);
                if !length && indexing == Indexing::InFolds && involves(ty, may_move_values) {
                    return self.unspecified("fold a `zip` over a `skip` of an array's values");
                }
                *exact = length || indexing != Indexing::Never;
                None
            }
            // The count is only worth its cost if a failing request would show.
            (Adaptor::Take { exact }, End::Front) => {
                *exact =
                    trust(&inner.ty).indexing == Indexing::Always && has_effects(&inner.ty, end);
                None
            }
            (Adaptor::Rev, _) => Some(end.opposite()),
            (
                Adaptor::Map
                | Adaptor::Filter
                | Adaptor::Inspect
                | Adaptor::Copied
                | Adaptor::Cloned
                | Adaptor::Enumerate,
                _,
            )
            | (Adaptor::Stride { steps: false }, End::Front)
            | (Adaptor::Take { .. }, End::Back) => Some(end),
            _ => return Ok(iterator),
        };
        // A `skip` drops its items before the fold begins, from an inner iterator that is not yet exact. If
        // they run out, no further request may follow, so a `take` of nothing ends the fold.
        if matches!(adaptor, Adaptor::Stride { .. }) {
            let (limit, [none, all]) =
                (self.b.variable(Scalar::U64), [0, u64::MAX].map(|n| self.b.u64(n)));
            self.b.store(limit, none);
            let [attempt] = self.b.nest(OpKind::Scope, &[]);
            self.inside(attempt, |e| {
                e.drop_before_next(&places, false, Some(attempt)).map(|()| e.b.store(limit, all))
            })?;
            let (rest, limit) = (self.take(inner), self.b.load(limit));
            let fields = vec![self.with_exact_ends(rest, end)?, self.scalar(limit)];
            return self.adapt(Adaptor::Take { exact: false }, fields);
        }
        let mut fields = Vec::from_iter(places.iter().map(|field| self.take(field)));
        if let Some(end) = inner_end {
            fields[0] = self.with_exact_ends(fields[0].clone(), end)?;
        }
        self.adapt(adaptor, fields)
    }
}
