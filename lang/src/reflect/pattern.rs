//! Patterns, in two steps: a test of whether one matches, and the bindings that it then makes.

use std::ops::Range;

use trilby_ir::{BinaryOp, Bits, Bounds, CompareOp, OpKind, Scalar, Value};

use super::{Binding, Emitter, Flow, Operand, Place, place::Home};
use crate::{
    source::{
        Seen, Shape,
        syntax::{Bound, Literal, Local, Mode, Pattern},
    },
    types::{
        device_type::Constant,
        ty::{Kind, Ty},
    },
};

impl Pattern {
    pub(super) fn children(&'static self) -> Vec<&'static Pattern> {
        match self {
            Self::Any | Self::Rest | Self::Equal(_) | Self::Range(..) | Self::Path(_) => Vec::new(),
            Self::Bind(.., inner) => Vec::from_iter(*inner),
            Self::Deref(inner) => vec![inner],
            Self::Either(all) | Self::Positional(_, all) | Self::Elements(all) => {
                all.iter().collect()
            }
            Self::Named(_, fields) => fields.iter().map(|(_, pattern)| pattern).collect(),
        }
    }

    fn any(&'static self, test: &impl Fn(&'static Pattern) -> bool) -> bool {
        test(self) || self.children().into_iter().any(|child| child.any(test))
    }

    /// Whether it only names the whole value.
    pub(super) fn is_simple(&self) -> bool {
        matches!(self, Self::Bind(_, _, Mode::Plain | Mode::Mutable, None))
    }

    /// Whether it has a `ref`.
    pub(super) fn borrows(&'static self) -> bool {
        self.any(&|pattern| matches!(pattern, Self::Bind(_, _, Mode::Shared | Mode::Unique, _)))
    }

    /// Whether it has a `ref mut`.
    pub(super) fn changes(&'static self) -> bool {
        self.any(&|pattern| matches!(pattern, Self::Bind(_, _, Mode::Unique, _)))
    }

    fn binds(&'static self) -> bool {
        self.any(&|pattern| matches!(pattern, Self::Bind(..)))
    }

    pub(super) fn is_rest(&self) -> bool {
        matches!(self, Self::Rest | Self::Bind(.., Some(Self::Rest)))
    }
}

/// How the bindings of a pattern are made.
#[derive(Clone, Copy, Default)]
struct Binder {
    /// The pattern has passed through a reference, so plain names borrow.
    by_reference: bool,
    /// It is one of several alternatives, which must leave their values in the same variables.
    shared: bool,
    /// A guard comes next, so a value with a `Cell` is only lent: its name is bound to a reference.
    guarded: bool,
}

/// The names whose values a pattern has lent to its guard.
type Lent = Vec<(Local, &'static str)>;

impl Emitter<'_> {
    /// Whether `pattern` has alternatives of which one value may match several. A guard is tried for each.
    pub(super) fn overlaps(&self, pattern: &'static Pattern) -> bool {
        pattern.any(&|pattern| self.has_overlap(pattern))
    }

    /// The same, for alternatives with bindings.
    pub(super) fn binds_in_several_ways(&self, pattern: &'static Pattern) -> bool {
        pattern.any(&|pattern| pattern.binds() && self.has_overlap(pattern))
    }

    fn has_overlap(&self, pattern: &'static Pattern) -> bool {
        use Pattern::Equal;
        let are_apart = |a: &Pattern, b: &Pattern| match (a, b) {
            (
                Equal(Bound::Literal(Literal::Integer(a, _))),
                Equal(Bound::Literal(Literal::Integer(b, _))),
            ) => a != b,
            _ => self.name_of(a).zip(self.name_of(b)).is_some_and(|(a, b)| a != b),
        };
        let Pattern::Either(all) = pattern else { return false };
        (0..all.len()).any(|n| all[..n].iter().any(|earlier| !are_apart(earlier, &all[n])))
    }

    /// The name of the variant or the struct that `pattern` asks for, and of nothing more at its top.
    fn name_of(&self, pattern: &Pattern) -> Option<&'static str> {
        match *pattern {
            Pattern::Positional(path, _) | Pattern::Named(path, _) => self.variant_name(path),
            Pattern::Path(slot) => match self.seen(slot) {
                Seen::Variant(name) => *name,
                Seen::Constant(ty, value) => match (ty.kind(), value.get()) {
                    (Some(Kind::Enum(all)), Constant::Variant(position, parts))
                        if parts.is_empty() =>
                    {
                        Some(all.variants[position].0)
                    }
                    _ => None,
                },
                _ => unreachable!("the macro witnesses a constant or a variant here"),
            },
            _ => None,
        }
    }

    /// Whether `pattern` may be bound untested once the `earlier` ones have failed, where rustc has checked
    /// that one of them all matches. An invalid or racing value in group memory can fail them all, so this
    /// asks that no test of one part could stand for the length or the variant of another.
    pub(super) fn needs_no_test(
        &self,
        pattern: &'static Pattern,
        mut earlier: impl Iterator<Item = &'static Pattern>,
    ) -> bool {
        use Pattern::*;
        let tests = |pattern: &Pattern| !matches!(pattern, Any | Rest | Bind(..) | Deref(_));
        !pattern.binds()
            || earlier.all(|pattern| {
                !pattern.any(&|pattern| match pattern {
                    Equal(Bound::Constant(_)) => true,
                    Path(_) => self.name_of(pattern).is_none(),
                    Positional(..) | Named(..) | Elements(_) => {
                        pattern.children().into_iter().any(|part| part.any(&tests))
                    }
                    _ => false,
                })
            })
    }

    pub(super) fn test(&mut self, pattern: &'static Pattern, place: &Place) -> Flow<Value> {
        let yes = |e: &mut Self| e.b.constant(Scalar::Bool, 1);
        if place.ty.peeled().0.is_never() {
            return Ok(self.b.constant(Scalar::Bool, 0));
        }
        match pattern {
            Pattern::Any | Pattern::Rest | Pattern::Bind(.., None) => Ok(yes(self)),
            Pattern::Bind(.., Some(inner)) => self.test(inner, place),
            Pattern::Deref(inner) => {
                self.deref(place).and_then(|pointee| self.test(inner, &pointee))
            }
            Pattern::Either(all) => {
                all[1..].iter().try_fold(self.test(&all[0], place)?, |any, next| {
                    self.test(next, place).map(|this| self.b.binary(BinaryOp::Or, any, this))
                })
            }
            &Pattern::Equal(Bound::Literal(literal)) => {
                let place = self.peel(place.clone())?;
                let (value, expected) = (self.load(&place), self.literal(literal, &place.ty)?);
                Ok(self.b.compare(CompareOp::Eq, value, expected.get()))
            }
            &(Pattern::Equal(Bound::Constant(slot)) | Pattern::Path(slot)) => {
                let place = self.peel(place.clone())?;
                match (self.seen(slot), place.ty.kind()) {
                    (Seen::Constant(_, value), _) => self.is_constant(&place, &value.get()),
                    (&Seen::Variant(Some(name)), Some(Kind::Enum(all)))
                        if let Some(tag) =
                            all.variants.iter().position(|it| it.0 == name && it.1.is_empty()) =>
                    {
                        Ok(self.has_tag(&place, tag as Bits))
                    }
                    _ if place.ty.is_empty() => Ok(yes(self)),
                    _ => self.fail(
                        "device code can match a constant only if its type is a `DeviceType`",
                    ),
                }
            }
            Pattern::Range(start, end, inclusive) => {
                let (place, below) = (
                    self.peel(place.clone())?,
                    if *inclusive { CompareOp::Le } else { CompareOp::Lt },
                );
                let (value, mut within) = (self.load(&place), yes(self));
                for (op, bound) in [(CompareOp::Ge, start), (below, end)] {
                    let Some(bound) = bound else { continue };
                    let limit = self.bound(bound, &place.ty).map(|limit| self.load(&limit))?;
                    let holds = self.b.compare(op, value, limit);
                    within = self.b.binary(BinaryOp::And, within, holds);
                }
                Ok(within)
            }
            Pattern::Positional(..) | Pattern::Named(..) | Pattern::Elements(_) => {
                let place = self.peel(place.clone())?;
                let inner = |e: &mut Self| {
                    e.parts(pattern, &place)?.into_iter().try_fold(
                        yes(e),
                        |all, (pattern, part)| {
                            e.test(pattern, &part).map(|this| e.b.binary(BinaryOp::And, all, this))
                        },
                    )
                };
                let is_trivial = |child: &Pattern| {
                    matches!(child, Pattern::Any | Pattern::Bind(.., None)) || child.is_rest()
                };
                match self.test_outline(pattern, &place)? {
                    Some(fits) if pattern.children().into_iter().all(is_trivial) => Ok(fits),
                    // The parts may be looked at only if they are there.
                    Some(fits) => self.short_circuit(fits, false, inner),
                    None => inner(self),
                }
            }
        }
    }

    /// In how many ways a pattern that matches `place` does so, as a `u64`.
    pub(super) fn ways(&mut self, pattern: &'static Pattern, place: &Place) -> Flow<Value> {
        match *pattern {
            _ if !self.overlaps(pattern) => Ok(self.b.u64(1)),
            Pattern::Bind(.., Some(inner)) => self.ways(inner, place),
            Pattern::Deref(inner) => {
                self.deref(place).and_then(|pointee| self.ways(inner, &pointee))
            }
            Pattern::Either(all) => all.iter().try_fold(self.b.u64(0), |sum, next| {
                let matches = self.test(next, place)?;
                let some = |e: &mut Self| e.ways(next, place).map(|ways| e.scalar(ways));
                let ways = self.choose(matches, some, |e| Ok(e.number(Scalar::U64, 0)))?;
                Ok(self.b.binary(BinaryOp::Add, sum, ways.get()))
            }),
            _ => {
                let parts =
                    self.peel(place.clone()).and_then(|place| self.parts(pattern, &place))?;
                parts.into_iter().try_fold(self.b.u64(1), |product, (pattern, part)| {
                    self.ways(pattern, &part)
                        .map(|ways| self.b.binary(BinaryOp::Mul, product, ways))
                })
            }
        }
    }

    /// Tests an enum's variant, or a slice's length.
    fn test_outline(&mut self, pattern: &'static Pattern, place: &Place) -> Flow<Option<Value>> {
        Ok(match (pattern, &place.ty) {
            (Pattern::Positional(..) | Pattern::Named(..), _) => {
                self.variant_of(pattern, &place.ty)?.0.map(|tag| self.has_tag(place, tag))
            }
            (Pattern::Elements(all), Ty::Slice(_)) => {
                let (len, fixed) =
                    (self.length(place)?, all.iter().filter(|pattern| !pattern.is_rest()).count());
                let op = if fixed < all.len() { CompareOp::Ge } else { CompareOp::Eq };
                Some(self.b.compare_with(op, len, fixed as u128))
            }
            _ => None,
        })
    }

    /// As [`Self::variant`], for a pattern that has a constructor.
    pub(super) fn variant_of(
        &self,
        pattern: &Pattern,
        ty: &Ty,
    ) -> Flow<(Option<Bits>, Range<usize>)> {
        match *pattern {
            Pattern::Named(path, fields) => {
                self.variant(ty, path, fields.iter().map(|(name, _)| *name))
            }
            Pattern::Positional(path, _) => self.variant(ty, path, [].into_iter()),
            _ => unreachable!("only these patterns have constructors"),
        }
    }

    /// The patterns inside one that has a constructor, each with the position of its field in `ty`.
    pub(super) fn field_patterns(
        &self,
        pattern: &'static Pattern,
        ty: &Ty,
    ) -> Flow<Vec<(&'static Pattern, usize)>> {
        let (_, positions) = self.variant_of(pattern, ty)?;
        match *pattern {
            Pattern::Named(_, fields) => fields
                .iter()
                .map(|(name, pattern)| Ok((pattern, self.field_position(ty, &positions, name)?)))
                .collect(),
            _ => {
                let all = pattern.children();
                let rest = all.iter().position(|pattern| pattern.is_rest()).unwrap_or(all.len());
                let position = |n| {
                    if n < rest { positions.start + n } else { positions.end - (all.len() - n) }
                };
                Ok((0..all.len()).filter(|&n| n != rest).map(|n| (all[n], position(n))).collect())
            }
        }
    }

    fn bound(&mut self, bound: &Bound, ty: &Ty) -> Flow<Place> {
        match *bound {
            Bound::Literal(literal) => self.literal(literal, ty).map(Place::from),
            Bound::Constant(slot) => self.named_constant(slot),
        }
    }

    /// The patterns inside one that takes `place` apart, each with its part.
    fn parts(
        &mut self,
        pattern: &'static Pattern,
        place: &Place,
    ) -> Flow<Vec<(&'static Pattern, Place)>> {
        let mut parts = Vec::new();
        match pattern {
            Pattern::Named(..) | Pattern::Positional(..) => {
                for (pattern, position) in self.field_patterns(pattern, &place.ty)? {
                    parts.push((pattern, self.field(place, position)));
                }
            }
            Pattern::Elements(all) => {
                let (len, rest) = (
                    self.length(place)?,
                    all.iter().position(Pattern::is_rest).unwrap_or(all.len()),
                );
                let from_end = |e: &mut Self, n: usize| {
                    e.b.binary_with(BinaryOp::Sub, len, (all.len() - n) as u128)
                };
                for (n, pattern) in
                    all.iter().enumerate().filter(|(_, pattern)| !matches!(pattern, Pattern::Rest))
                {
                    let index = if n <= rest { self.b.u64(n as u64) } else { from_end(self, n) };
                    parts.push((
                        pattern,
                        match place.ty {
                            _ if n != rest => self.element(place, index, Bounds::Unchecked)?,
                            Ty::Slice(_) => {
                                let end = from_end(self, n + 1);
                                self.subslice(place, index, end, Bounds::Unchecked)?
                            }
                            Ty::Array(_, whole) => {
                                let rest = self.subslice(place, index, len, Bounds::Unchecked)?;
                                self.first_array(&rest, whole + 1 - all.len() as u64)?
                            }
                            _ => unreachable!("only arrays and slices have elements"),
                        },
                    ));
                }
            }
            _ => unreachable!("only these patterns have parts"),
        }
        Ok(parts)
    }

    /// Binds a pattern that matches a value which nothing else will use.
    pub(super) fn bind_value(&mut self, pattern: &'static Pattern, value: Operand) -> Flow<()> {
        let place = match pattern {
            Pattern::Bind(_, _, Mode::Mutable, None) => self.spill(value),
            _ if pattern.borrows() => self.spill(value),
            _ => value.into(),
        };
        match *pattern {
            Pattern::Bind(local, name, ..) if pattern.is_simple() => {
                self.define(local, name, place)
            }
            _ => self.bind(pattern, &place)?,
        }
        Ok(())
    }

    /// Binds a pattern that matches `place`.
    pub(super) fn bind(&mut self, pattern: &'static Pattern, place: &Place) -> Flow<()> {
        self.declare(pattern, None);
        self.bind_with(pattern, place, Binder::default()).map(drop)
    }

    /// The same, and then emits a `guard`. That sees each value where it lies, since Rust moves it only once the
    /// guard has passed. Only a `Cell` can tell that from a copy.
    pub(super) fn bind_guarded(
        &mut self,
        pattern: &'static Pattern,
        place: &Place,
        guard: impl FnOnce(&mut Self) -> Flow<()>,
    ) -> Flow<()> {
        self.declare(pattern, None);
        let binder = Binder { guarded: true, ..Binder::default() };
        let mut originals = Vec::new();
        for (local, name) in self.bind_with(pattern, place, binder)? {
            let Binding::Place(reference) = self.locals[&local].clone() else {
                unreachable!("the pattern has just bound it")
            };
            let original = self.deref(&reference)?;
            self.locals.insert(local, Binding::Place(original.clone()));
            originals.push((local, name, original));
        }
        guard(self)?;
        for (local, name, original) in originals {
            let moved = self.read(&original);
            self.define(local, name, moved.into());
        }
        Ok(())
    }

    fn bind_with(
        &mut self,
        pattern: &'static Pattern,
        place: &Place,
        binder: Binder,
    ) -> Flow<Lent> {
        match *pattern {
            _ if !pattern.binds() => Ok(Lent::new()),
            _ if place.ty.peeled().0.is_never() => self.unreachable(),
            Pattern::Bind(local, name, mode, inner) => {
                let borrows = matches!(mode, Mode::Shared | Mode::Unique)
                    || (mode == Mode::Plain && binder.by_reference);
                let lends = binder.guarded && !borrows && place.ty.holds_cells();
                let value = if borrows || lends { self.borrow(place) } else { self.read(place) };
                match self.locals[&local].clone() {
                    Binding::Place(variable) => self.write(&variable, value)?,
                    Binding::Parts(_) => unreachable!("a pattern's names are not captures"),
                    Binding::Deferred(..) => {
                        let place = if binder.shared || mode == Mode::Mutable {
                            self.spill(value)
                        } else {
                            value.into()
                        };
                        self.define(local, name, place);
                    }
                }
                let mut lent =
                    inner.map_or(Ok(Lent::new()), |inner| self.bind_with(inner, place, binder))?;
                lent.extend(lends.then_some((local, name)));
                Ok(lent)
            }
            Pattern::Deref(inner) => {
                let pointee = self.deref(place)?;
                self.bind_with(inner, &pointee, Binder { by_reference: false, ..binder })
            }
            Pattern::Either(all) => {
                self.bind_first_match(all, 0, place, Binder { shared: true, ..binder })
            }
            _ => {
                let by_reference = binder.by_reference || matches!(place.ty, Ty::Ref(_));
                let place = self.peel(place.clone())?;
                let mut lent = Lent::new();
                for (pattern, part) in self.parts(pattern, &place)? {
                    lent.extend(self.bind_with(
                        pattern,
                        &part,
                        Binder { by_reference, ..binder },
                    )?);
                }
                Ok(lent)
            }
        }
    }

    fn bind_first_match(
        &mut self,
        all: &'static [Pattern],
        failed: usize,
        place: &Place,
        binder: Binder,
    ) -> Flow<Lent> {
        let Some(first) = all.get(failed) else { return self.unreachable() };
        if failed + 1 == all.len() && self.needs_no_test(first, all[..failed].iter()) {
            return self.bind_with(first, place, binder);
        }
        let matches = self.test(first, place)?;
        let [then, otherwise] = self.b.nest(OpKind::If, &[matches]);
        let own = self.inside(then, |e| e.bind_with(first, place, binder))?;
        let later =
            self.inside(otherwise, |e| e.bind_first_match(all, failed + 1, place, binder))?;
        // Each alternative binds the same names to the same types.
        Ok(own.or(later).unwrap_or_default())
    }

    /// Brings a pattern's names into scope without values. `shape` is that of the whole.
    pub(super) fn declare(&mut self, pattern: &'static Pattern, shape: Option<Shape>) {
        if let Pattern::Bind(local, name, ..) = *pattern {
            self.locals.insert(local, Binding::Deferred(name, shape));
        }
        pattern.children().into_iter().for_each(|child| self.declare(child, None));
    }

    pub(super) fn define(&mut self, local: Local, name: &str, place: Place) {
        if let Home::Value(value) | Home::Memory(value) = place.home {
            self.b.function.suggest_name(value, Some(name.into()));
        }
        self.locals.insert(local, Binding::Place(place));
    }
}
