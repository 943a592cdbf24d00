//! The standard iterators, emitted in place. Their state is a record, like any other value.
//!
//! No `Option` is made: the code for the next item breaks out when there is none. An iterator that
//! knows its length runs as a counted loop with no such tests, which is what the plain loop gives.

use trilby_ir::{BinaryOp, Block, Bounds, Check, CompareOp, OpKind, Scalar, UnaryOp, Value};

use super::{Emitter, Flow, Operand, Place};
use crate::ty::{Kind, Ty};

/// A kind of iterator, with the fields of its record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Adaptor {
    /// A range of indices, and a reference to a slice.
    References,
    /// A range of indices, and an array.
    Values,
    /// A range of chunk numbers, a reference to a slice, and the chunk's size.
    Chunks { exact: bool },
    /// The inner iterator.
    Rev,
    /// The inner iterator.
    Copied,
    /// The inner iterator, and a closure.
    Map,
    /// The inner iterator, and a closure.
    Filter,
    /// The inner iterator, and the next number.
    Enumerate,
    /// Two iterators.
    Zip,
    /// The inner iterator, and how many items are left to take.
    Take,
    /// The inner iterator, how many items to drop before the next, and how many after each.
    Stride,
    /// A range of step numbers, an iterator that is never advanced but copied, and the step.
    Steps,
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

/// The body of the construct to leave when there is no item, or `None` if there is sure to be one.
type Exit = Option<Block>;

/// Whether `ty`, or an iterator that it is made of or refers to, is one that `test` accepts.
fn involves(ty: &Ty, test: fn(&Ty) -> bool) -> bool {
    let ty = ty.peeled().0;
    let inner = match ty.kind() {
        Some(Kind::Iterator(Adaptor::Zip)) => 2,
        Some(Kind::Iterator(_)) => 1,
        _ => 0,
    };
    test(ty) || ty.fields()[..inner].iter().any(|(_, field)| involves(field, test))
}

/// Whether dropping an item may run the user's code.
fn calls_closures(ty: &Ty) -> bool {
    involves(ty, |ty| matches!(ty.kind(), Some(Kind::Iterator(Adaptor::Map | Adaptor::Filter))))
}

/// Whether any item can be reached at once, in a copy that costs little.
fn is_random_access(ty: &Ty) -> bool {
    use Adaptor::*;
    match (ty.kind(), ty.fields()) {
        (Some(Kind::Range { .. }), [(_, limit), ..]) => {
            limit.as_scalar().is_some_and(|scalar| scalar.bits() <= 64)
        }
        (
            Some(Kind::Iterator(References | Chunks { .. } | Steps | Rev | Copied | Enumerate)),
            [(_, inner), ..],
        ) => is_random_access(inner),
        _ => false,
    }
}

/// Whether counting the items first is cheap, and changes nothing that the user can see.
fn is_counted(ty: &Ty) -> bool {
    !involves(ty, |ty| match ty.kind() {
        Some(Kind::Iterator(Adaptor::Filter | Adaptor::Stride)) => true,
        // It takes one item too many from its first side, which shows if that is only borrowed.
        Some(Kind::Iterator(Adaptor::Zip)) => involves(ty, |ty| {
            matches!((ty.kind(), ty.fields()), (Some(Kind::Iterator(_)), [(_, Ty::Ref(_)), ..]))
        }),
        _ => false,
    })
}

impl Emitter<'_> {
    /// `IntoIterator::into_iter`.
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
            (core, _) => self.fail(format!(
                "device code can iterate over ranges, slices and arrays, not a `{core}`"
            )),
        }
    }

    pub(crate) fn adapt(&mut self, adaptor: Adaptor, fields: Vec<Operand>) -> Flow<Operand> {
        self.record(Kind::Iterator(adaptor), fields)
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
        if between.is_none() && inner.ty.peeled().1 == 0 && !calls_closures(&inner.ty) {
            self.drop_items(&inner.clone().into(), End::Front, first)?;
            return Ok(inner);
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
        let between = between.unwrap_or_else(|| self.b.u64(0));
        self.adapt(Adaptor::Stride, vec![inner, self.scalar(first), self.scalar(between)])
    }

    /// A loop that gives `round` each item, and its own body for `break` and `continue`.
    pub fn for_each(
        &mut self,
        items: Operand,
        round: impl FnOnce(&mut Self, Operand, Block) -> Flow<()>,
    ) -> Flow<()> {
        let iterator = Place::from(self.iterator(items)?);
        let (body, exit) = if is_counted(&iterator.ty) {
            let (zero, count) = (self.b.u64(0), self.remaining(&iterator)?);
            (self.b.for_range(zero, count).0, None)
        } else {
            let [body] = self.b.nest(OpKind::Loop, &[]);
            (body, Some(body))
        };
        self.inside(body, |e| {
            e.next(&iterator, End::Front, exit).and_then(|item| round(e, item, body))
        })?;
        Ok(())
    }

    /// The kind of iterator in `place`, or `None` for a range, and its fields.
    fn open(&mut self, place: &Place) -> Flow<(Option<Adaptor>, Vec<Place>)> {
        let place = self.peel(place.clone())?;
        let adaptor = match place.ty.kind() {
            Some(Kind::Iterator(adaptor)) => Some(*adaptor),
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

    pub(crate) fn next(&mut self, iterator: &Place, end: End, exit: Exit) -> Flow<Operand> {
        let (adaptor, fields) = self.open(iterator)?;
        let Some(adaptor) = adaptor else { return self.next_of_range(&fields, end, exit) };
        let inner = &fields[0];
        match adaptor {
            Adaptor::References | Adaptor::Values => {
                let (index, elements) =
                    (self.next(inner, end, exit)?.get(), self.peel(fields[1].clone())?);
                let element = self.element(&elements, index, Bounds::Unchecked)?;
                Ok(if adaptor == Adaptor::Values {
                    self.read(&element)
                } else {
                    self.borrow(&element)
                })
            }
            Adaptor::Chunks { exact } => {
                let (number, elements, size) = (
                    self.next(inner, end, exit)?.get(),
                    self.peel(fields[1].clone())?,
                    self.load(&fields[2]),
                );
                let (start, len) =
                    (self.b.binary(BinaryOp::Mul, number, size), self.length(&elements)?);
                let left = self.b.binary(BinaryOp::Sub, len, start);
                let size = if exact { size } else { self.b.binary(BinaryOp::Min, size, left) };
                let stop = self.b.binary(BinaryOp::Add, start, size);
                self.subslice(&elements, start, stop, Bounds::Unchecked)
                    .map(|chunk| self.borrow(&chunk))
            }
            Adaptor::Steps => {
                let (number, step) = (self.next(inner, end, exit)?.get(), self.load(&fields[2]));
                let (skipped, copy) =
                    (self.b.binary(BinaryOp::Mul, number, step), self.read(&fields[1]).into());
                self.jump(&copy, End::Front, skipped)?;
                self.next(&copy, End::Front, None)
            }
            Adaptor::Rev => self.next(inner, end.opposite(), exit),
            Adaptor::Copied => {
                let item = self.next(inner, end, exit)?;
                self.deref(&item.into()).map(|pointee| self.read(&pointee))
            }
            Adaptor::Map => {
                self.next(inner, end, exit).and_then(|item| self.invoke(&fields[1], vec![item]))
            }
            Adaptor::Filter => {
                let [search] = self.b.nest(OpKind::Loop, &[]);
                let found = self.inside(search, |e| {
                    let item = e.next(inner, end, exit).map(|item| e.spill(item))?;
                    let reference = e.borrow(&item);
                    let wanted = e.invoke(&fields[1], vec![reference])?.get();
                    let unwanted = e.b.unary(UnaryOp::Not, wanted);
                    e.leave_unless(unwanted, search);
                    Ok(item)
                })?;
                found.map_or_else(|| self.unreachable(), Ok).map(|item| self.take(&item))
            }
            Adaptor::Enumerate => {
                let (item, mut number) = (self.next(inner, end, exit)?, self.load(&fields[1]));
                if end == End::Front {
                    self.change(&fields[1], BinaryOp::Add, 1)?;
                } else {
                    number = self
                        .remaining(inner)
                        .map(|before| self.b.binary(BinaryOp::Add, number, before))?;
                }
                self.tuple(vec![self.scalar(number), item])
            }
            Adaptor::Zip => {
                if end == End::Back {
                    let common = self.remaining(iterator)?;
                    fields.iter().try_for_each(|side| self.shorten(side, common))?;
                }
                let pair = vec![self.next(inner, end, exit)?, self.next(&fields[1], end, exit)?];
                self.tuple(pair)
            }
            Adaptor::Take => {
                let left = self.load(&fields[1]);
                let any = self.b.compare_with(CompareOp::Ne, left, 0);
                exit.inspect(|&exit| self.leave_unless(any, exit));
                if end == End::Back {
                    self.shorten(inner, left)?;
                }
                self.change(&fields[1], BinaryOp::Sub, 1)?;
                self.next(inner, end, exit)
            }
            Adaptor::Stride if end == End::Front => {
                let (dropped, between) = (self.load(&fields[1]), self.take(&fields[2]));
                self.write(&fields[1], between)?;
                self.drop_items(inner, end, dropped)?;
                self.next(inner, end, exit)
            }
            Adaptor::Stride => {
                let count = self.remaining(iterator)?;
                let any = self.b.compare_with(CompareOp::Ne, count, 0);
                exit.inspect(|&exit| self.leave_unless(any, exit));
                // Keep the inner items up to and including the last that will be given.
                let (first, between) = (self.load(&fields[1]), self.load(&fields[2]));
                let (gaps, step) = (
                    self.b.binary_with(BinaryOp::Sub, count, 1),
                    self.b.binary_with(BinaryOp::Add, between, 1),
                );
                let span = self.b.binary(BinaryOp::Mul, gaps, step);
                let last = self.b.binary(BinaryOp::Add, first, span);
                let kept = self.b.binary_with(BinaryOp::Add, last, 1);
                self.shorten(inner, kept)?;
                self.next(inner, end, exit)
            }
        }
    }

    /// A range's fields are its start, its end if it has one, and whether it is exhausted if it
    /// includes its end.
    fn next_of_range(&mut self, fields: &[Place], end: End, exit: Exit) -> Flow<Operand> {
        let start = self.load(&fields[0]);
        let Some(last) = fields.get(1).map(|field| self.load(field)) else {
            return self.change(&fields[0], BinaryOp::Add, 1).map(|_| self.scalar(start));
        };
        if let Some(exit) = exit {
            let any = self.range_has_items(fields);
            self.leave_unless(any, exit);
        }
        let (moved, op) = if end == End::Front {
            (&fields[0], BinaryOp::Add)
        } else {
            (&fields[1], BinaryOp::Sub)
        };
        let new = self.change(moved, op, 1)?;
        let Some(exhausted) = fields.get(2) else {
            return Ok(self.scalar(if end == End::Front { start } else { new }));
        };
        let was_last = self.b.compare(CompareOp::Eq, start, last);
        self.write(exhausted, self.scalar(was_last))?;
        Ok(self.scalar(if end == End::Front { start } else { last }))
    }

    fn range_has_items(&mut self, fields: &[Place]) -> Value {
        let (start, end) = (self.load(&fields[0]), self.load(&fields[1]));
        let Some(exhausted) = fields.get(2).map(|field| self.load(field)) else {
            return self.b.compare(CompareOp::Lt, start, end);
        };
        let (ordered, fresh) =
            (self.b.compare(CompareOp::Le, start, end), self.b.unary(UnaryOp::Not, exhausted));
        self.b.binary(BinaryOp::And, ordered, fresh)
    }

    /// How many items are left, or `u64::MAX` if that is more. It must not involve a filter.
    pub fn remaining(&mut self, iterator: &Place) -> Flow<Value> {
        let (adaptor, fields) = self.open(iterator)?;
        let Some(adaptor) = adaptor else { return Ok(self.length_of_range(&fields)) };
        let inner = self.remaining(&fields[0])?;
        Ok(match adaptor {
            Adaptor::Filter => unreachable!("rustc gives a filter no length"),
            Adaptor::Zip => self
                .remaining(&fields[1])
                .map(|other| self.b.binary(BinaryOp::Min, inner, other))?,
            Adaptor::Take => {
                let limit = self.load(&fields[1]);
                self.b.binary(BinaryOp::Min, inner, limit)
            }
            Adaptor::Stride => {
                let (first, between) = (self.load(&fields[1]), self.load(&fields[2]));
                let (reach, step) =
                    (self.difference(inner, first), self.b.binary_with(BinaryOp::Add, between, 1));
                self.divide_up(reach, step)
            }
            Adaptor::References
            | Adaptor::Values
            | Adaptor::Chunks { .. }
            | Adaptor::Steps
            | Adaptor::Rev
            | Adaptor::Copied
            | Adaptor::Map
            | Adaptor::Enumerate => inner,
        })
    }

    fn length_of_range(&mut self, fields: &[Place]) -> Value {
        if fields.len() == 1 {
            return self.b.u64(u64::MAX);
        }
        let (start, end, any) =
            (self.load(&fields[0]), self.load(&fields[1]), self.range_has_items(fields));
        let (distance, unsigned) =
            (self.b.binary(BinaryOp::Sub, end, start), self.b.function.scalar(start).unsigned());
        let mut distance = self.b.cast(distance, unsigned);
        let extra = u64::from(fields.len() == 3);
        if unsigned.max_value() > (u64::MAX - extra).into() {
            distance = self.b.binary_with(BinaryOp::Min, distance, (u64::MAX - extra).into());
        }
        let (distance, zero) = (self.b.cast(distance, Scalar::U64), self.b.u64(0));
        let count = self.b.binary_with(BinaryOp::Add, distance, extra.into());
        self.b.select(any, count, zero)
    }

    /// Drops `count` items from one end, or as many as there are.
    pub(crate) fn drop_items(&mut self, iterator: &Place, end: End, count: Value) -> Flow<()> {
        let (adaptor, fields) = self.open(iterator)?;
        match adaptor {
            None => self.drop_from_range(&fields, end, count),
            Some(
                Adaptor::References
                | Adaptor::Values
                | Adaptor::Chunks { .. }
                | Adaptor::Copied
                | Adaptor::Steps,
            ) => self.drop_items(&fields[0], end, count),
            Some(Adaptor::Rev) => self.drop_items(&fields[0], end.opposite(), count),
            Some(Adaptor::Enumerate) => {
                if end == End::Front {
                    let number = self.load(&fields[1]);
                    let number = self.b.binary(BinaryOp::Add, number, count);
                    self.write(&fields[1], self.scalar(number))?;
                }
                self.drop_items(&fields[0], end, count)
            }
            Some(
                Adaptor::Map | Adaptor::Filter | Adaptor::Zip | Adaptor::Take | Adaptor::Stride,
            ) => {
                let zero = self.b.u64(0);
                let (body, _) = self.b.for_range(zero, count);
                Ok(self.inside(body, |e| e.next(iterator, end, Some(body))).map(drop)?)
            }
        }
    }

    fn drop_from_range(&mut self, fields: &[Place], end: End, count: Value) -> Flow<()> {
        let left = self.length_of_range(fields);
        let dropped = self.b.binary(BinaryOp::Min, count, left);
        let (moved, op) = if end == End::Front {
            (&fields[0], BinaryOp::Add)
        } else {
            (&fields[1], BinaryOp::Sub)
        };
        let (old, dropped) = (self.take(moved), self.scalar(dropped));
        let new = self.arithmetic(op, old, dropped)?;
        self.write(moved, new)?;
        let Some(exhausted) = fields.get(2) else { return Ok(()) };
        let all = self.b.compare(CompareOp::Ge, count, left);
        self.write(exhausted, self.scalar(all))
    }

    /// Drops items from the back until at most `len` are left.
    fn shorten(&mut self, iterator: &Place, len: Value) -> Flow<()> {
        let excess = self.remaining(iterator).map(|left| self.difference(left, len))?;
        self.drop_items(iterator, End::Back, excess)
    }

    /// `a.saturating_sub(b)`.
    fn difference(&mut self, a: Value, b: Value) -> Value {
        let taken = self.b.binary(BinaryOp::Min, a, b);
        self.b.binary(BinaryOp::Sub, a, taken)
    }

    /// `a.div_ceil(b)`, for a `b` that is not zero.
    pub fn divide_up(&mut self, a: Value, b: Value) -> Value {
        let (any, last) =
            (self.b.compare_with(CompareOp::Ne, a, 0), self.b.binary_with(BinaryOp::Sub, a, 1));
        let before = self.b.binary(BinaryOp::DivUnchecked, last, b);
        let count = self.b.binary_with(BinaryOp::Add, before, 1);
        self.b.select(any, count, a)
    }

    /// Updates a counter, and gives its new value.
    fn change(&mut self, counter: &Place, op: BinaryOp, by: u128) -> Flow<Value> {
        let old = self.load(counter);
        let new = self.b.binary_with(op, old, by);
        self.write(counter, self.scalar(new)).map(|()| new)
    }
}
