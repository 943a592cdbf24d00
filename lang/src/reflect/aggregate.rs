//! Builds tuples, arrays, structs, variants and ranges, each in a new variable.

use std::ops::Range;

use trilby_ir::{Axis, Bits, Bounds, Check, CompareOp, Query, UnaryOp, Value};

use super::{
    Emitter, Flow, Operand, Place, control::common_type, expr::Use, function_table::Target,
};
use crate::{
    DeviceType, Dim3,
    source::{
        Seen, paths,
        syntax::{Constructor, Expr, Slot},
        unbounded::Unbounded,
    },
    types::ty::{Kind, Ty},
};

/// An array that is no longer than this is filled without a loop, so that it can stay in registers.
const MAX_UNROLLED: u64 = 64;

impl Emitter<'_> {
    /// A field of a record, or an element of an array, by a position that is in range.
    pub fn part(&mut self, whole: &Place, position: usize) -> Flow<Place> {
        if whole.ty.element().is_none() {
            return Ok(self.field(whole, position));
        }
        let index = self.b.u64(position as u64);
        self.element(whole, index, Bounds::Unchecked)
    }

    /// A value of type `ty` that has these parts, whose types fill its gaps.
    pub fn assemble(
        &mut self,
        ty: &Ty,
        parts: impl IntoIterator<Item = (usize, Operand)>,
    ) -> Flow<Operand> {
        self.assemble_listed(ty, Vec::from_iter(parts))
    }

    fn assemble_listed(&mut self, ty: &Ty, parts: Vec<(usize, Operand)>) -> Flow<Operand> {
        let whole = match ty {
            Ty::Record(_) if ty.has_gaps() => {
                let filled = ty.filled_by(parts.iter().map(|(at, part)| (*at, &part.ty)));
                self.allocate(&self.program.tables.closed(&filled))
            }
            _ => self.allocate(ty),
        };
        for (position, value) in parts {
            let part = self.part(&whole, position)?;
            self.write(&part, value)?;
        }
        Ok(self.take(&whole))
    }

    pub(crate) fn record(&mut self, kind: Kind, fields: Vec<Operand>) -> Flow<Operand> {
        let ty = Ty::numbered(kind, fields.iter().map(|field| field.ty.clone()));
        self.assemble(&ty, fields.into_iter().enumerate())
    }

    pub fn tuple(&mut self, fields: Vec<Operand>) -> Flow<Operand> {
        self.record(Kind::Tuple, fields)
    }

    pub fn array(&mut self, elements: Vec<Operand>) -> Flow<Operand> {
        let element =
            common_type(elements.iter().map(|element| &element.ty)).expect("`[]` is a constant");
        self.assemble(
            &Ty::Array(element.into(), elements.len() as u64),
            elements.into_iter().enumerate(),
        )
    }

    /// An array of what `element` gives for each index in turn.
    pub fn array_from(
        &mut self,
        len: u64,
        mut element: impl FnMut(&mut Self, Value) -> Flow<Operand>,
    ) -> Flow<Operand> {
        let mut array = None;
        let mut fill = |e: &mut Self, index| {
            let value = element(e, index)?;
            let array =
                array.get_or_insert_with(|| e.allocate(&Ty::Array(value.ty.clone().into(), len)));
            e.element(array, index, Bounds::Unchecked).and_then(|place| e.write(&place, value))
        };
        if (1..=MAX_UNROLLED).contains(&len) {
            for index in 0..len {
                let index = self.b.u64(index);
                fill(self, index)?;
            }
        } else {
            let (start, end) = (self.b.u64(0), self.b.u64(len));
            let (body, index) = self.b.for_range(start, end);
            self.inside(body, |e| fill(e, index))?;
        }
        array
            .map_or_else(
                || self.fail("every element of this array diverges"),
                |array| Ok(array.clone()),
            )
            .map(|array| self.take(&array))
    }

    pub(super) fn range(
        &mut self,
        start: Option<&'static Expr>,
        end: Option<&'static Expr>,
        inclusive: bool,
        slot: Slot,
    ) -> Flow<Operand> {
        let limits = [("start", start), ("end", end)]
            .into_iter()
            .filter_map(|(name, limit)| Some((name, limit?)));
        let limits =
            limits.map(|(name, limit)| Ok((name, self.expr(limit)?))).collect::<Flow<Vec<_>>>()?;
        let mut fields: Vec<_> = limits;
        if inclusive {
            fields.push(("exhausted", self.number(trilby_ir::Scalar::Bool, 0)));
        }
        let ty = Ty::record(
            Kind::Range { inclusive, of_chars: self.is_range_of_chars(slot) },
            fields.iter().map(|(name, limit)| (*name, limit.ty.clone())),
        );
        self.assemble(&ty, fields.into_iter().map(|(_, limit)| limit).enumerate())
    }

    /// Whether `range` is an `a..=b` that has given its last item, if it is of that type.
    pub fn is_exhausted(&mut self, range: &Place) -> Option<Value> {
        let flag = range.ty.can_be_exhausted().then(|| self.field(range, 2))?;
        Some(self.load(&flag))
    }

    /// Faults if `range` is exhausted, since its limits may then differ from the host's.
    pub fn check_limits(&mut self, range: &Place) {
        if let Some(is_exhausted) = self.is_exhausted(range) {
            let has_limits = self.b.unary(UnaryOp::Not, is_exhausted);
            let message = "Rust does not specify the limits of an exhausted range";
            self.b.check(Check::Panic(message.into()), has_limits, &[]);
        }
    }

    pub(super) fn is_range_of_chars(&self, slot: Slot) -> bool {
        self.seen_shape(slot).core.ends_with("<char>")
    }

    pub(super) fn construct(
        &mut self,
        ty: &Ty,
        path: Constructor,
        fields: &'static [(&'static str, Expr)],
        rest: Option<&'static Expr>,
    ) -> Flow<Operand> {
        let (tag, positions) = self.variant(ty, path, fields.iter().map(|(name, _)| *name))?;
        let mut parts = Vec::new();
        for (name, value) in fields {
            parts.push((self.field_position(ty, &positions, name)?, self.expr(value)?));
        }
        if let Some(rest) = rest {
            let base = self.place(rest, Use::Shared)?;
            for position in positions {
                if parts.iter().all(|(given, _)| *given != position) {
                    let field = self.field(&base, position);
                    parts.push((position, self.take(&field)));
                }
            }
        }
        parts.extend(tag.map(|tag| (0, self.number(Ty::TAG, tag))));
        self.assemble(ty, parts)
    }

    /// The same in generic code. An `Option` or a `Result` can do without the types of what it does not hold.
    pub(super) fn construct_unbounded(
        &mut self,
        Unbounded { name, lookup, .. }: Unbounded,
        path: Constructor,
        fields: &'static [(&'static str, Expr)],
        rest: Option<&'static Expr>,
    ) -> Flow<Operand> {
        let is_standard =
            name.starts_with("core::option::Option<") || name.starts_with("core::result::Result<");
        match (lookup(&self.program.known), fields, self.variant_name(path)) {
            (Some(ty), ..) => self.construct(&ty, path, fields, rest),
            (None, [(_, payload)], Some(variant)) if is_standard => self
                .expr(payload)
                .and_then(|payload| self.standard_variant(variant, Some(payload), None)),
            _ => self.cannot_hold(name),
        }
    }

    /// The function whose `type_name` is `function` as the target of a call, if it makes a `ty` of its arguments.
    pub(super) fn constructor(&self, ty: &Ty, function: &str) -> Flow<Target> {
        let (names, path) =
            (paths::names(function), if let Ty::Record(it) = ty { it.path } else { None });
        let owner = match path {
            Some(path) => paths::names(path),
            None if ty.is_option() => vec!["core", "option", "Option"],
            None => vec!["core", "result", "Result"],
        };
        let variant = match (ty.kind(), names.strip_prefix(&owner[..])) {
            (Some(Kind::Enum(all)), Some([name])) => {
                all.variants.iter().position(|it| it.0 == *name).map(Some)
            }
            (Some(Kind::Struct), Some([]))
                if ty.fields().first().is_some_and(|it| &*it.0 == "0") =>
            {
                Some(None)
            }
            _ => None,
        };
        match variant {
            Some(variant) => Ok(Target::Constructor(ty.clone(), variant)),
            None => self.fail(format!(
                "device code takes a capitalised name for a struct or a variant, which `{function}` is not; wrap it in a closure"
            )),
        }
    }

    /// A struct, or the `variant` at this position, with these `fields`.
    pub(super) fn constructed(
        &mut self,
        ty: &Ty,
        variant: Option<usize>,
        fields: Vec<Operand>,
    ) -> Flow<Operand> {
        let (Some(Kind::Enum(all)), Some(variant)) = (ty.kind(), variant) else {
            return self.assemble(ty, fields.into_iter().enumerate());
        };
        let tag = self.number(Ty::TAG, variant as Bits);
        self.assemble(ty, all.variants[variant].1.clone().zip(fields).chain([(0, tag)]))
    }

    /// The tag, if `ty` is an enum, and the positions of the fields that go with `path`, which is written
    /// with the fields `named`.
    pub(super) fn variant<'n>(
        &self,
        ty: &Ty,
        path: Constructor,
        named: impl Iterator<Item = &'n str> + Clone,
    ) -> Flow<(Option<Bits>, Range<usize>)> {
        let Some(Kind::Enum(all)) = ty.kind() else { return Ok((None, 0..ty.fields().len())) };
        let name = self.variant_name(path).or(path.has_type.then_some(path.name));
        // Without a name, the fields may still fit only one.
        let fits = |(variant, own): &(&str, Range<usize>)| match name {
            Some(name) => *variant == name,
            None => named.clone().all(|name| self.field_position(ty, own, name).is_ok()),
        };
        match Vec::from_iter((0..).zip(&all.variants).filter(|(_, variant)| fits(variant)))[..] {
            [(tag, (_, own))] => Ok((Some(tag), own.clone())),
            _ => self.fail(format!(
                "device code cannot tell which variant `{}` is here; write its enum's name before it",
                path.name
            )),
        }
    }

    /// The name of the variant at `path`, if that is known without its type.
    pub(super) fn variant_name(&self, path: Constructor) -> Option<&'static str> {
        match path.slot.map(|slot| self.seen(slot)) {
            None => Some(path.name),
            Some(&Seen::Variant(name)) => name,
            Some(_) => unreachable!("the macro witnesses a variant here"),
        }
    }

    pub(super) fn field_position(&self, ty: &Ty, among: &Range<usize>, name: &str) -> Flow<usize> {
        let found = among.clone().find(|&position| *ty.fields()[position].0 == *name);
        found.map_or_else(|| self.fail(format!("`{ty}` has no field `{name}` here")), Ok)
    }

    pub fn has_tag(&mut self, enumeration: &Place, tag: Bits) -> Value {
        let field = self.field(enumeration, 0);
        let actual = self.load(&field);
        self.b.compare_with(CompareOp::Eq, actual, tag)
    }

    /// `Some(payload)` if `present`, else `None`.
    pub fn option(&mut self, present: Value, payload: Operand) -> Flow<Operand> {
        let tag = self.b.cast(present, Ty::TAG);
        self.assemble(&Ty::option(payload.ty.clone()), [(0, self.scalar(tag)), (1, payload)])
    }

    pub(super) fn dimensions(&mut self, query: Query) -> Flow<Operand> {
        let answers: Vec<Value> = Axis::ALL.iter().map(|&axis| self.b.query(query, axis)).collect();
        let answers: Vec<Operand> = answers.into_iter().map(|answer| self.scalar(answer)).collect();
        self.assemble(&Dim3::ty(), answers.into_iter().enumerate())
    }
}
