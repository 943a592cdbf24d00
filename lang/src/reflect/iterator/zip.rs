//! Whether a `zip` takes one item too many from its first side, which shows if a closure makes the items.
//!
//! The standard library's does, unless it trusts the lengths of both sides. What it trusts depends on their
//! types, and on whether the pairs are taken one by one or folded.

use super::{Adaptor, calls_closures, involves};
use crate::{
    reflect::{Emitter, Flow, Operand, Place},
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
            Adaptor::References | Adaptor::Chunks { .. } => (Indexing::Always, true),
            Adaptor::Values => (Indexing::InFolds, true),
            Adaptor::Map | Adaptor::Copied { .. } | Adaptor::Enumerate => return side(0),
            Adaptor::Rev | Adaptor::Take => (Indexing::Never, side(0).length),
            Adaptor::Filter => (Indexing::Never, false),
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
        _ => (Indexing::Never, false),
    };
    Trust { indexing, length }
}

/// Whether the standard library trusts `ty` as much after a `skip` as before.
pub(super) fn survives_skip(ty: &Ty) -> bool {
    trust(ty).indexing == Indexing::Always
}

/// Whether `ty` is a `zip` whose first side runs closures, and if so, whether it stops without one more.
pub(super) fn stops_exactly(ty: &Ty) -> Option<bool> {
    match ty.kind() {
        Some(&Kind::Iterator(Adaptor::Zip { exact })) if calls_closures(&ty.fields()[0].1) => {
            Some(exact)
        }
        _ => None,
    }
}

impl Emitter<'_> {
    pub fn zip(&mut self, first: Operand, second: Operand) -> Flow<Operand> {
        let exact =
            [&first, &second].iter().all(|side| trust(&side.ty).indexing == Indexing::Always);
        self.adapt(Adaptor::Zip { exact }, vec![first, second])
    }

    /// `iterator` as it behaves when it is folded.
    pub fn folded(&mut self, iterator: Operand) -> Flow<Operand> {
        let Some(&Kind::Iterator(mut adaptor)) = iterator.ty.kind() else { return Ok(iterator) };
        if !involves(&iterator.ty, |ty| stops_exactly(ty) == Some(false)) {
            return Ok(iterator);
        }
        let (whole, Trust { indexing, length }) =
            (Place::from(iterator.clone()), trust(&iterator.ty));
        let mut fields = Vec::new();
        for position in 0..whole.ty.fields().len() {
            let field = self.field(&whole, position);
            fields.push(self.take(&field));
        }
        match &mut adaptor {
            Adaptor::Zip { exact } => *exact = length || indexing != Indexing::Never,
            Adaptor::Map
            | Adaptor::Filter
            | Adaptor::Copied { .. }
            | Adaptor::Enumerate
            | Adaptor::Stride { steps: false } => fields[0] = self.folded(fields[0].clone())?,
            _ => return Ok(iterator),
        }
        self.adapt(adaptor, fields)
    }
}
