//! Sends the arguments of a message to the host, as the words that `Words` reads.
//! Their number must be known first, so the values are walked twice: to count, and to send.

use std::sync::Arc;

use trilby_ir::{self as ir, AtomicOp, BinaryOp, Bounds, OpKind, Ordering, Scalar, Stream, Value};

use super::{Emitter, Flow, Operand, Place, expr::Use, place::Home};
use crate::{
    source::{
        Seen,
        syntax::{Field, Message},
    },
    types::{
        ty::{Kind, Ty},
        words::Words,
    },
};

/// An array that is no longer than this is sent without a loop, so that it can stay in registers.
const MAX_UNROLLED: u64 = 16;

/// The most elements without words in one value: as many as the default log has room for numbers.
const MAX_WORDLESS: u64 = 1 << 21;

/// What becomes of each word.
#[derive(Clone, Copy)]
enum Sink {
    /// It is counted in this variable.
    Count(Value),
    Send,
}

/// The words of an address: itself, whether it has a length, and that length.
const ADDRESS_WORDS: u64 = 3;

impl Emitter<'_> {
    pub(super) fn message(&mut self, message: &'static Message) -> Flow<Operand> {
        let arguments = message.arguments.iter().map(|argument| self.place(argument, Use::Shared));
        let arguments = arguments.collect::<Flow<Vec<Place>>>()?;
        let &Seen::Formatter(format) = self.seen(message.formatter) else {
            unreachable!("the macro witnesses a formatter here")
        };
        let mut fields = Vec::new();
        for field in message.fields {
            fields.push(match *field {
                Field::Address(position) => (arguments[position].clone(), true),
                Field::Value(position, slot) => {
                    (self.typed(&arguments[position], self.seen_type(slot))?, false)
                }
            });
        }
        let mut shown = fields.iter().filter(|(_, is_address)| !is_address);
        if let Some((place, _)) = shown.find(|(place, _)| shows_own_cells(&place.ty))
            && message.stream != Stream::Panic
        {
            return self.fail(format!(
                "device code cannot print a `{}`: the host formats a copy, which would lose a change to its `Cell`; \
                 print its fields",
                place.ty
            ));
        }
        let (count, zero) = (self.b.variable(Scalar::U64), self.b.u64(0));
        self.b.store(count, zero);
        self.fields(&fields, Sink::Count(count))?;
        let (count, &Message { stream, template, .. }) = (self.b.load(count), message);
        let formatter: ir::Formatter = Arc::new(move |words| Words::read(words, format));
        let op = ir::Message { stream, template: template.into(), formatter: Some(formatter) };
        self.b.effect(OpKind::Message(op), &[count]);
        self.fields(&fields, Sink::Send)?;
        if stream == Stream::Panic { self.panic(template) } else { Ok(Operand::unit()) }
    }

    /// `place` with the type that rustc gave it, which is the one that the host will restore.
    fn typed(&mut self, place: &Place, ty: &Ty) -> Flow<Place> {
        if place.ty == *ty {
            return Ok(place.clone());
        }
        if place.ty.holds_code() {
            return self.fail(
                "device code cannot print a closure, a function or an iterator; print other fields",
            );
        }
        let value = self.read(place);
        self.convert(value, ty).map(Place::from)
    }

    fn fields(&mut self, fields: &[(Place, bool)], sink: Sink) -> Flow<()> {
        fields.iter().try_for_each(|(place, is_address)| match (is_address, sink) {
            (false, _) => self.send(place, sink),
            (true, Sink::Count(count)) => {
                let words = self.b.u64(ADDRESS_WORDS);
                self.count(count, words);
                Ok(())
            }
            (true, Sink::Send) => self.send_address(place),
        })
    }

    fn send_address(&mut self, pointer: &Place) -> Flow<()> {
        let (address, mut len) = (self.address(pointer)?, None);
        if let Ty::Ref(pointee) = &pointer.ty
            && let Ty::Slice(_) = **pointee
        {
            len = Some(self.deref(pointer).and_then(|slice| self.length(&slice))?);
        }
        let is_slice = self.b.u64(len.is_some().into());
        for word in [address, is_slice, len.unwrap_or(is_slice)] {
            self.b.effect(OpKind::Emit, &[word]);
        }
        Ok(())
    }

    /// The address that a reference or a raw pointer holds.
    pub fn address(&mut self, pointer: &Place) -> Flow<Value> {
        if pointer.ty.kind() == Some(&Kind::Pointer) {
            let address = self.field(pointer, 0);
            return Ok(self.load(&address));
        }
        let pointee = self.deref(pointer)?;
        Ok(match pointee.home {
            Home::Memory(reference) => self.b.value(OpKind::Address, &[reference], Scalar::U64),
            Home::Nowhere | Home::Value(_) => self.b.u64(pointee.ty.layout().1),
        })
    }

    fn send(&mut self, place: &Place, sink: Sink) -> Flow<()> {
        if let Sink::Count(_) = sink {
            self.limit_wordless(place)?;
        }
        if let (Sink::Count(count), Some(words)) = (sink, fixed_words(&place.ty)) {
            let words = self.b.u64(words);
            self.count(count, words);
            return Ok(());
        }
        match &place.ty {
            Ty::Scalar(_) => {
                let value = self.load(place);
                self.send_scalar(value, sink);
            }
            Ty::Atomic(scalar) => {
                let (address, load) =
                    (self.borrow(place).get(), OpKind::Atomic(AtomicOp::Load, Ordering::Relaxed));
                let value = self.b.value(load, &[address], *scalar);
                self.send_scalar(value, sink);
            }
            Ty::Ref(_) => self.deref(place).and_then(|pointee| self.send(&pointee, sink))?,
            &Ty::Array(_, len) if len <= MAX_UNROLLED => {
                self.send_parts(place, 0..len as usize, sink)?
            }
            Ty::Array(..) | Ty::Slice(_) => {
                let (zero, len) = (self.b.u64(0), self.length(place)?);
                if matches!(place.ty, Ty::Slice(_)) {
                    self.send_scalar(len, sink);
                }
                if let (Sink::Count(count), Some(each)) =
                    (sink, place.ty.element().and_then(fixed_words))
                {
                    let words = self.b.binary_with(BinaryOp::Mul, len, each.into());
                    self.count(count, words);
                    return Ok(());
                }
                let (body, index) = self.b.for_range(zero, len);
                self.inside(body, |e| {
                    e.element(place, index, Bounds::Unchecked)
                        .and_then(|element| e.send(&element, sink))
                })?;
            }
            Ty::Record(record) => {
                if let Sink::Count(_) = sink {
                    self.check_limits(place);
                }
                let Kind::Enum(all) = &record.kind else {
                    return self.send_parts(place, 0..record.fields.len(), sink);
                };
                let tag = self.valid_tag(place);
                self.send_scalar(tag, sink);
                for (number, (_, own)) in
                    (0..).zip(&all.variants).filter(|(_, (_, own))| !own.is_empty())
                {
                    let here = self.b.compare_with(ir::CompareOp::Eq, tag, number);
                    let [then, _] = self.b.nest(OpKind::If, &[here]);
                    self.inside(then, |e| e.send_parts(place, own.clone(), sink))?;
                }
            }
        }
        Ok(())
    }

    /// Elements without words escape the log's limit, yet the host restores and formats each one.
    fn limit_wordless(&mut self, place: &Place) -> Flow<()> {
        let (len, each) = match &place.ty {
            Ty::Slice(element) => (Some(self.length(place)?), wordless_in_element(element)),
            sized => (None, wordless_elements(sized)),
        };
        if let Some(most) = MAX_WORDLESS.checked_div(each) {
            let len = len.unwrap_or_else(|| self.b.u64(1));
            let fits = self.b.compare_with(ir::CompareOp::Le, len, most.into());
            let text =
                format!("a message cannot hold more than {MAX_WORDLESS} values of size zero");
            self.b.check(ir::Check::Panic(text.into()), fits, &[]);
        }
        Ok(())
    }

    fn send_parts(
        &mut self,
        whole: &Place,
        mut positions: std::ops::Range<usize>,
        sink: Sink,
    ) -> Flow<()> {
        positions.try_for_each(|position| {
            self.part(whole, position).and_then(|part| self.send(&part, sink))
        })
    }

    fn send_scalar(&mut self, value: Value, sink: Sink) {
        let scalar = self.b.function.scalar(value);
        if let Sink::Count(count) = sink {
            let words = self.b.u64(scalar.bits().div_ceil(64).into());
            return self.count(count, words);
        }
        let bits = match scalar.is_float() {
            true => self.b.value(OpKind::Bitcast, &[value], scalar.unsigned()),
            false => self.b.cast(value, scalar.unsigned()),
        };
        for shift in (0..scalar.bits().into()).step_by(64) {
            let word = self.b.binary_with(BinaryOp::Shr, bits, shift);
            let word = self.b.cast(word, Scalar::U64);
            self.b.effect(OpKind::Emit, &[word]);
        }
    }

    fn count(&mut self, variable: Value, words: Value) {
        let before = self.b.load(variable);
        let after = self.b.binary(BinaryOp::Add, before, words);
        self.b.store(variable, after);
    }
}

/// Whether to format a `ty` may run code of the user's that can reach a `Cell`.
fn shows_own_cells(ty: &Ty) -> bool {
    ty.reaches(&|ty| ty.is_users() && ty.reaches(&Ty::holds_cells))
}

/// How many elements without words the arrays in `ty` have.
fn wordless_elements(ty: &Ty) -> u64 {
    match ty {
        Ty::Ref(pointee) => wordless_elements(pointee),
        Ty::Array(element, len) => wordless_in_element(element).saturating_mul(*len),
        _ => ty.fields().iter().map(|(_, ty)| wordless_elements(ty)).fold(0, u64::saturating_add),
    }
}

fn wordless_in_element(element: &Ty) -> u64 {
    wordless_elements(element).max((fixed_words(element) == Some(0)).into())
}

/// How many words every value of `ty` has, if they all have the same number and need no check.
fn fixed_words(ty: &Ty) -> Option<u64> {
    match ty {
        Ty::Scalar(scalar) | Ty::Atomic(scalar) => Some(scalar.bits().div_ceil(64).into()),
        Ty::Ref(pointee) => fixed_words(pointee),
        Ty::Slice(_) => None,
        _ if ty.can_be_exhausted() => None,
        Ty::Array(element, len) => fixed_words(element).map(|words| words * len),
        Ty::Record(record) if matches!(record.kind, Kind::Enum(_)) && record.fields.len() > 1 => {
            None
        }
        Ty::Record(record) => record.fields.iter().map(|(_, ty)| fixed_words(ty)).sum(),
    }
}
