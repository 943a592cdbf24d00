//! The standard iterators, emitted in place. Their state is a record, like any other value.
//!
//! No `Option` is made: the code for the next item breaks out when there is none. An iterator that
//! knows its length runs as a counted loop with no such tests, which is what the plain loop gives.
//!
//! A *plain* iterator runs no code of the user's and borrows no other, so only its items can be observed, and it
//! takes any short cut. Every other one consumes exactly what the standard library's does.

mod exhaustion;
mod length;
mod next;
mod nth;
mod trust;

use trilby_ir::{BinaryOp, Block, Check, CompareOp, OpKind, Scalar, Value};

use super::{Emitter, Flow, Operand, Place};
use crate::{
    source::Shape,
    types::ty::{Kind, Ty},
};

/// A kind of iterator, with the fields of its record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Adaptor {
    /// A range of indices, and a reference to a slice.
    References,
    /// A range of indices, and an array.
    Values,
    /// A range of chunk numbers, a reference to a slice, and the chunk's size.
    Chunks(Cut),
    /// The inner iterator.
    Rev,
    /// The inner iterator.
    Copied,
    /// The inner iterator. The items that it drops are cloned too.
    Cloned,
    /// The inner iterator, which is driven by [`Drive::Fold`].
    Folded,
    /// The inner iterator, and a closure.
    Map,
    /// The inner iterator, and a closure.
    Filter,
    /// The inner iterator, and a closure.
    Inspect,
    /// The inner iterator, and the next number.
    Enumerate,
    /// Two iterators. If it is `exact`, it asks neither for an item once one of them has none.
    Zip { exact: bool },
    /// The inner iterator, whose first items have been dropped.
    Skipped,
    /// The inner iterator, and how many items are left to take. If it is `exact`, it does not ask for an item
    /// that the inner iterator does not have.
    Take { exact: bool },
    /// The inner iterator, how many items to drop before the next, and how many after each. Unless it
    /// `steps`, that is none.
    Stride { steps: bool },
    /// A range of step numbers, an iterator that is never advanced but copied, and the step.
    Steps,
    /// One that is written in kernel Rust: a tuple of inner iterators, its other state, and closures on those two for
    /// the next item, the next from the back and the length. The last two may be missing.
    Written { is_trusted: bool, folds: Folds },
    /// A type of the user's, which carries its `next` and `next_back`.
    Own,
}

/// Where a slice's chunks lie.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cut {
    /// Side by side from one end. If they are `exact`, a last one that is too short is dropped.
    Apart { from: End, exact: bool },
    /// At every position.
    Windows,
}

/// How the standard library folds an iterator.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Folds {
    /// By folding the inner ones.
    Inner,
    ByItems,
}

/// The end that an item is taken from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum End {
    Front,
    Back,
}

impl End {
    fn opposite(self) -> Self {
        if self == Self::Front { Self::Back } else { Self::Front }
    }
}

/// The standard library's method that asks for an item. Its `Take` counts differently in the two.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Drive {
    /// `next` or `next_back`.
    Next,
    /// `try_fold` or `try_rfold`.
    Fold,
}

/// The body of the construct to leave when there is no item, or `None` if there is sure to be one.
type Exit = Option<Block>;

/// Whether `ty`, or an iterator that it is made of or refers to, is one that `test` accepts.
fn involves(ty: &Ty, test: fn(&Ty) -> bool) -> bool {
    let ty = ty.peeled().0;
    let inner = match ty.kind() {
        Some(Kind::Iterator(Adaptor::Zip { .. })) => 2,
        Some(Kind::Iterator(Adaptor::Written { .. })) => 0,
        Some(Kind::Iterator(_)) => 1,
        _ => 0,
    };
    test(ty) || ty.fields()[..inner].iter().any(|(_, field)| involves(field, test))
}

fn adaptor_of(ty: &Ty) -> Option<Adaptor> {
    match ty.kind() {
        Some(&Kind::Iterator(adaptor)) => Some(adaptor),
        _ => ty.is_users().then_some(Adaptor::Own),
    }
}

/// Whether nothing but its items can be observed.
fn is_plain(ty: &Ty) -> bool {
    let is_field_plain = |position: usize| is_plain(&ty.fields()[position].1);
    match adaptor_of(ty) {
        None => !matches!(ty, Ty::Ref(_)),
        Some(Adaptor::Map | Adaptor::Filter | Adaptor::Inspect | Adaptor::Cloned) => false,
        Some(Adaptor::Written { .. } | Adaptor::Own) => false,
        Some(Adaptor::Zip { .. }) => is_field_plain(0) && is_field_plain(1),
        Some(_) => is_field_plain(0),
    }
}

/// What the items of a plain iterator over references refer to.
fn referent(ty: &Ty) -> Option<&Ty> {
    let field = |position: usize| &ty.fields()[position].1;
    match adaptor_of(ty)? {
        Adaptor::References => field(1).peeled().0.element(),
        Adaptor::Values => field(1).element()?.pointee(),
        Adaptor::Steps => referent(field(1)),
        Adaptor::Copied => referent(field(0))?.pointee(),
        _ => referent(field(0)),
    }
}

/// Whether any item can be reached at once, in a copy that costs little.
fn is_random_access(ty: &Ty) -> bool {
    use Adaptor::*;
    match (ty.kind(), ty.fields()) {
        (Some(Kind::Range { .. }), [(_, limit), ..]) => {
            limit.as_scalar().is_some_and(|scalar| scalar.bits() <= 64)
        }
        (
            Some(Kind::Iterator(
                References | Chunks(_) | Steps | Rev | Copied | Enumerate | Skipped,
            )),
            [(_, inner), ..],
        ) => is_random_access(inner),
        _ => false,
    }
}

/// Whether counting the items first is cheap, and changes nothing that the user can see.
fn is_counted(ty: &Ty) -> bool {
    let is_uncounted =
        |ty: &Ty| matches!(adaptor_of(ty), Some(Adaptor::Filter | Adaptor::Stride { .. }));
    !involves(ty, is_uncounted) && !exhaustion::has_effects(ty, End::Front)
}

/// Whether it takes one item from its inner iterator for each that it gives, and asks for nothing else.
fn passes_on(adaptor: Adaptor) -> bool {
    use Adaptor::*;
    matches!(adaptor, Copied | Cloned | Map | Inspect | Enumerate | Folded)
}

/// Whether it is a filter, or passes on the items of one.
fn is_filtered(ty: &Ty) -> bool {
    let ty = ty.peeled().0;
    adaptor_of(ty)
        .is_some_and(|it| it == Adaptor::Filter || passes_on(it) && is_filtered(&ty.fields()[0].1))
}

impl Emitter<'_> {
    /// `IntoIterator::into_iter`, on a value whose type has this `shape`.
    pub fn iterator_of(&mut self, items: Operand, shape: Shape) -> Flow<Operand> {
        let way = Ty::Array(Ty::unit().into(), shape.depth as u64 + u64::from(shape.unique));
        match items.ty.peeled().0.overload("IntoIterator", &way).filter(|_| shape.depth <= 1) {
            Some(own) => self.call(own, vec![items]),
            None => self.iterator(items),
        }
    }

    /// The same, for what has no `IntoIterator` of the user's.
    pub fn iterator(&mut self, items: Operand) -> Flow<Operand> {
        match items.ty.peeled() {
            (Ty::Array(_, len), 0) => {
                let len = self.b.u64(*len);
                let indices = self.indices(len)?;
                self.adapt(Adaptor::Values, vec![indices, items])
            }
            (Ty::Array(..) | Ty::Slice(_), _) => {
                let elements = self.peel(items)?;
                let indices = self.length(&elements).and_then(|len| self.indices(len))?;
                let elements = self.borrow(&elements);
                self.adapt(Adaptor::References, vec![indices, elements])
            }
            (core, _) if matches!(core.kind(), Some(Kind::Range { .. } | Kind::Iterator(_))) => {
                Ok(items)
            }
            (core, _) if core.is_option() || core.is_result() => self.optional_item(items),
            (core, depth)
                if core.overload("Iterator", &Ty::unit()).is_some()
                    && (depth == 0 || core.overload("IntoIterator", &Ty::unit()).is_none()) =>
            {
                Ok(items)
            }
            (core, _) => self.no_iterator(core, "Iterator` or `IntoIterator"),
        }
    }

    fn no_iterator<T>(&self, ty: &Ty, name: &str) -> Flow<T> {
        self.fail(format!(
            "device code has no `{name}` for `{ty}`: it needs a `#[device] impl` that asks no more than the type \
             does"
        ))
    }

    /// An iterator over what an `Option` or a `Result` holds, or over a reference to that.
    fn optional_item(&mut self, holder: Operand) -> Flow<Operand> {
        let (is_borrowed, holder) = (holder.ty.peeled().1 > 0, self.peel(holder)?);
        let (has_item, item) =
            (self.has_tag(&holder, holder.ty.is_option().into()), self.field(&holder, 1));
        let item = if is_borrowed { self.borrow(&item) } else { self.take(&item) };
        let (all, count) = (self.array(vec![item])?, self.b.cast(has_item, Scalar::U64));
        let fields = vec![self.iterator(all)?, self.scalar(count)];
        self.adapt(Adaptor::Take { exact: false }, fields)
    }

    /// An [`Adaptor::Written`] with these fields.
    pub(crate) fn written(&mut self, folds: Folds, fields: Vec<Operand>) -> Flow<Operand> {
        let is_trusted = fields.len() == 5
            && fields[0].ty.fields().iter().all(|(_, ty)| trust::has_trusted_length(ty));
        self.adapt(Adaptor::Written { is_trusted, folds }, fields)
    }

    /// Calls the closure at `position` among the `fields` of an [`Adaptor::Written`].
    fn ask_written(&mut self, fields: &[Place], position: usize) -> Flow<Operand> {
        let Some(closure) = fields.get(position) else {
            return self.fail("device code cannot reverse or measure this iterator");
        };
        let state = vec![self.borrow(&fields[0]), self.borrow(&fields[1])];
        self.invoke(closure, state)
    }

    /// Whether it goes on giving no item once it has given none.
    pub(crate) fn is_fused(ty: &Ty) -> bool {
        !involves(ty, |ty| matches!(adaptor_of(ty), Some(Adaptor::Written { .. } | Adaptor::Own)))
    }

    pub(crate) fn adapt(&mut self, adaptor: Adaptor, fields: Vec<Operand>) -> Flow<Operand> {
        self.record(Kind::Iterator(adaptor), fields)
    }

    /// `Iterator::cloned`.
    pub fn cloned(&mut self, inner: Operand) -> Flow<Operand> {
        let source = inner.ty.peeled().0;
        let only_copies = is_plain(source) && referent(source).is_some_and(Ty::clones_by_copying);
        self.adapt(if only_copies { Adaptor::Copied } else { Adaptor::Cloned }, vec![inner])
    }

    /// `0..len`.
    pub fn indices(&mut self, len: Value) -> Flow<Operand> {
        let ty = Ty::record(
            Kind::Range { inclusive: false, of_chars: false },
            [("start", Ty::USIZE), ("end", Ty::USIZE)],
        );
        let limits = [self.number(Scalar::U64, 0), self.scalar(len)];
        self.assemble(&ty, limits.into_iter().enumerate())
    }

    /// An iterator that drops `first` items, and then `between` after each that it gives.
    pub fn stride(
        &mut self,
        inner: Operand,
        first: Value,
        between: Option<Value>,
    ) -> Flow<Operand> {
        let inner = self.iterator(inner)?;
        if between.is_none() && is_plain(&inner.ty) {
            self.drop_items(&inner.clone().into(), End::Front, first, None)?;
            return match trust::survives_skip(&inner.ty) {
                true => Ok(inner),
                false => self.adapt(Adaptor::Skipped, vec![inner]),
            };
        }
        if let Some(between) = between
            && is_random_access(&inner.ty)
        {
            let (len, step) = (
                self.remaining(&inner.clone().into())?,
                self.b.binary_with(BinaryOp::Add, between, 1),
            );
            let count = self.divide_up(len, step);
            let numbers = self.indices(count)?;
            return self.adapt(Adaptor::Steps, vec![numbers, inner, self.scalar(step)]);
        }
        let steps = between.is_some();
        let between = between.unwrap_or_else(|| self.b.u64(0));
        self.adapt(Adaptor::Stride { steps }, vec![inner, self.scalar(first), self.scalar(between)])
    }

    /// A loop that gives `round` each item, and its own body for `break` and `continue`. An item that a filter
    /// rejects only ends a round, so the loop is as plain as the filter's inner iterator allows.
    pub fn for_each(
        &mut self,
        items: Operand,
        round: impl FnOnce(&mut Self, Operand, Block) -> Flow<()>,
    ) -> Flow<()> {
        let (mut iterator, mut outer) = (Place::from(self.iterator(items)?), Vec::new());
        while is_filtered(&iterator.ty)
            && let (Some(adaptor), fields) = self.open(&iterator)?
        {
            iterator = fields[0].clone();
            outer.push((adaptor, fields));
        }
        let drive = if outer.is_empty() { Drive::Next } else { Drive::Fold };
        let (body, exit) = if is_counted(&iterator.ty) {
            let (zero, count) = (self.b.u64(0), self.remaining(&iterator)?);
            (self.b.for_range(zero, count).0, None)
        } else {
            let [body] = self.b.nest(OpKind::Loop, &[]);
            (body, Some(body))
        };
        self.inside(body, |e| {
            let mut item = e.next(&iterator, End::Front, drive, exit)?;
            for (adaptor, fields) in outer.iter().rev() {
                item = e.passed_on(*adaptor, fields, item)?;
                if *adaptor == Adaptor::Filter {
                    let place = e.spill(item);
                    let wanted = e.shown(fields, &place)?.get();
                    let [_, otherwise] = e.b.nest(OpKind::If, &[wanted]);
                    e.b.within(otherwise, |b| b.effect(OpKind::Continue(body), &[]));
                    item = e.take(&place);
                }
            }
            round(e, item, body)
        })?;
        Ok(())
    }

    /// The kind of iterator in `place`, or `None` for a range, and its fields.
    fn open(&mut self, place: &Place) -> Flow<(Option<Adaptor>, Vec<Place>)> {
        let place = self.peel(place.clone())?;
        let adaptor = match place.ty.kind() {
            _ if let Some(adaptor) = adaptor_of(&place.ty) => Some(adaptor),
            Some(&Kind::Range { of_chars, .. }) => {
                if of_chars {
                    self.check_surrogates(&place);
                }
                None
            }
            _ => return self.fail(format!("device code cannot use `{}` as an iterator", place.ty)),
        };
        Ok((
            adaptor,
            (0..place.ty.fields().len()).map(|position| self.field(&place, position)).collect(),
        ))
    }

    /// Rust's ranges of `char` leave out the surrogates. Counting through them would not.
    fn check_surrogates(&mut self, range: &Place) {
        let limit = |e: &mut Self, position, op, bound| {
            let field = e.field(range, position);
            let limit = e.load(&field);
            e.b.compare_with(op, limit, bound)
        };
        let mut apart = limit(self, 0, CompareOp::Gt, 0xd7ff);
        if range.ty.fields().len() > 1 {
            let below = limit(self, 1, CompareOp::Le, 0xd7ff);
            apart = self.b.binary(BinaryOp::Or, apart, below);
        }
        let message = "device code cannot iterate over a range of `char` that spans the surrogates";
        self.b.check(Check::Panic(message.into()), apart, &[]);
    }

    /// Moves an end of a random-access iterator by `count` items, and leaves at least one.
    fn jump(&mut self, iterator: &Place, end: End, count: Value) -> Flow<()> {
        let (adaptor, fields) = self.open(iterator)?;
        let mut shift = |position: usize, op| {
            let old = self.take(&fields[position]);
            self.arithmetic(op, old, self.scalar(count))
                .and_then(|new| self.write(&fields[position], new))
        };
        match (adaptor, end) {
            (None, End::Front) => return shift(0, BinaryOp::Add),
            (None, End::Back) => return shift(1, BinaryOp::Sub),
            (Some(Adaptor::Rev), _) => return self.jump(&fields[0], end.opposite(), count),
            (Some(Adaptor::Enumerate), End::Front) => shift(1, BinaryOp::Add)?,
            (Some(_), _) => {}
        }
        self.jump(&fields[0], end, count)
    }
}
