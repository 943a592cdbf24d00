//! Access coalescing: turns gathers and scatters whose offsets are constant into plain accesses and permutes.
//!
//! Accesses to the fields of neighbouring structs form a *bundle*, which moves as one. Each
//! register's worth of lanes is looked at by itself, so a gang that spans rows gains too.

use rustc_hash::FxHashMap;
use trilby_ir::*;

use super::{
    Masks, VectorUnit,
    bundles::{self, Bundle},
    lane_loop::{Which, all, each_lane, either},
};
use crate::{Variant, opt::specialise::MappedBuffer};

/// A plain access may span at most this many times the elements that are wanted. The rest are moved for nothing.
const MAX_WASTE: usize = 4;

pub(super) fn run(function: &mut Function, variant: &Variant, unit: &VectorUnit) {
    let buffers = variant.buffers(function);
    let mut results = FxHashMap::default();
    for block in function.layout.clone() {
        let mut bundles = bundles::find(function, block);
        let b = &mut Builder::new(function);
        for op in std::mem::take(&mut b.switch_to(block).function[block].ops) {
            match bundles.remove(&op) {
                None => b.place(op),
                Some(None) => {}
                Some(Some(bundle)) => {
                    b.location = b.function[op].location.clone();
                    let old = bundle.members.iter().flat_map(|&op| b.function[op].results.clone());
                    results.extend(
                        old.collect::<Values>().into_iter().zip(access(b, &bundle, &buffers, unit)),
                    );
                }
            }
        }
    }
    function.replace_uses(&results);
}

/// Gives what each member reads.
fn access(
    b: &mut Builder<'_>,
    bundle: &Bundle,
    buffers: &[MappedBuffer],
    unit: &VectorUnit,
) -> Values {
    let Some(mask) = bundle.mask else { return by_registers(b, bundle, None, unit) };
    let (writes, is_narrow) = (!bundle.stored.is_empty(), !matches!(bundle.scalar.size(), 4 | 8));
    let is_scattered = bundle.dense_bytes().is_none();
    if !writes && bundle.elements.is_empty() && (unit.masks != Masks::Free || is_narrow) {
        return [follow_first_lane(b, bundle, mask)][..].into();
    }
    let (is_costly, is_lacking) = match unit.masks {
        Masks::Absent => (true, true),
        Masks::Costly => (writes, is_narrow || (writes && is_scattered)),
        Masks::Free => (false, is_narrow && is_scattered),
    };
    if !(is_costly || is_lacking) {
        return by_registers(b, bundle, Some(mask), unit);
    }
    let is_full = all(b, mask);
    let masked = |b: &mut Builder<'_>| match is_lacking {
        true => (0..bundle.members.len())
            .filter_map(|member| lane_by_lane(b, bundle, mask, member))
            .collect(),
        false => by_registers(b, bundle, Some(mask), unit),
    };
    either(b, is_full, |b, is_full| {
        if is_full {
            return by_registers(b, bundle, None, unit);
        }
        let Some(is_inside) = may_ignore_mask(b, bundle, buffers) else { return masked(b) };
        either(b, is_inside, |b, is_inside| match (is_inside, &bundle.stored[..]) {
            (false, _) => masked(b),
            (true, &[new]) => {
                let old = by_registers(
                    b,
                    &Bundle { stored: Values::new(), ..bundle.clone() },
                    None,
                    unit,
                )[0];
                let stored = [b.select(mask, new, old)][..].into();
                by_registers(b, &Bundle { stored, ..bundle.clone() }, None, unit)
            }
            (true, _) => by_registers(b, bundle, None, unit),
        })
    })
}

/// Whether the idle lanes of a run also lie inside its buffer or variable, so that they can read. In memory that the
/// thread has to itself they can also write back what they read.
fn may_ignore_mask(
    b: &mut Builder<'_>,
    bundle: &Bundle,
    buffers: &[MappedBuffer],
) -> Option<Value> {
    let (span, root) = (bundle.dense_bytes()?, bundle.place.root);
    let is_run = matches!(&bundle.elements[..], [only] if only.windows(2).all(|pair| pair[1] == pair[0] + 1));
    let can_blend = is_run && bundle.scalar != Scalar::Bool;
    let size = match b.function.definition(root).map(|op| &op.kind) {
        Some(OpKind::Shared(ty) | OpKind::Variable(ty))
            if bundle.stored.is_empty() || can_blend =>
        {
            b.u64(ty.size())
        }
        _ => {
            let buffer =
                buffers.iter().find(|it| it.pointer == root && bundle.stored.is_empty())?;
            b.binary_with(BinaryOp::Mul, buffer.len, buffer.element_bytes.into())
        }
    };
    let low = (*bundle.elements.iter().flatten().min()? as u64).wrapping_mul(bundle.scalar.size());
    let [base, root] =
        [bundle.base, root].map(|pointer| b.value(OpKind::Address, &[pointer], Type::INDEX));
    let first = b.binary_with(BinaryOp::Add, base, low.into());
    let start = b.binary(BinaryOp::Sub, first, root);
    let start = b.binary(BinaryOp::Min, start, size);
    let room = b.binary(BinaryOp::Sub, size, start);
    Some(b.compare_with(CompareOp::Ge, room, span as Bits))
}

/// A gather without its mask: the idle lanes read what the first running one does. Code generators
/// would branch for each lane.
fn follow_first_lane(b: &mut Builder<'_>, bundle: &Bundle, mask: Value) -> Value {
    let (offsets, bits) = (bundle.offsets(b, 0, 0..bundle.width), b.mask_bits(mask));
    let (indices, size) = b.function.as_indices(offsets);
    let (indices, first) =
        (b.function.widened(indices).unwrap_or(indices), b.unary(UnaryOp::TrailingZeros, bits));
    let first = b.extract(indices, first);
    let first = b.splat(first, bundle.width);
    let indices = b.select(mask, indices, first);
    let indices = b.cast(indices, Scalar::U64);
    let offsets = b.binary_with(BinaryOp::Mul, indices, size.into());
    b.value(
        VectorOp::Gather.into(),
        &[bundle.base, offsets],
        Type::Vector(bundle.scalar, bundle.width),
    )
}

fn lane_by_lane(b: &mut Builder<'_>, bundle: &Bundle, mask: Value, member: usize) -> Option<Value> {
    let (base, scalar, offsets) =
        (bundle.base, bundle.scalar, bundle.offsets(b, member, 0..bundle.width));
    let which = Which::Bits(b.mask_bits(mask));
    let inputs: Values = [offsets].into_iter().chain(bundle.stored.get(member).copied()).collect();
    each_lane(b, (bundle.width, which), &inputs, |b, inputs| {
        let place = b.offset(base, inputs[0]);
        match inputs.get(1) {
            Some(&stored) => b.effect(OpKind::Write(scalar.size()), &[place, stored]),
            None => return Some(b.value(OpKind::Read(scalar.size()), &[place], scalar)),
        }
        None
    })
}

fn by_registers(
    b: &mut Builder<'_>,
    bundle: &Bundle,
    mask: Option<Value>,
    unit: &VectorUnit,
) -> Values {
    let is_one_piece = match &bundle.elements[..] {
        [] => true,
        [only] => only.windows(2).all(|pair| pair[1] == pair[0] + 1),
        _ => false,
    };
    let in_register = (unit.register_bytes / bundle.scalar.size() as u32).clamp(2, bundle.width);
    let each = if is_one_piece { bundle.width } else { in_register };
    let piece = |first: u32| {
        let lanes = first..first + each;
        let mut part = |vector| b.permute(&[vector], lanes.clone());
        let (mask, stored) =
            (mask.map(&mut part), bundle.stored.iter().copied().map(part).collect());
        Piece { bundle, lanes, mask, stored }.access(b, unit)
    };
    let pieces: Vec<Values> = (0..bundle.width).step_by(each as usize).map(piece).collect();
    let whole = |member: usize| {
        let parts: Values = pieces.iter().map(|piece| piece[member]).collect();
        b.permute(&parts, 0..bundle.width)
    };
    (0..pieces[0].len()).map(whole).collect()
}

/// Some lanes of a bundle.
struct Piece<'a> {
    bundle: &'a Bundle,
    lanes: std::ops::Range<u32>,
    mask: Option<Value>,
    stored: Values,
}

impl Piece<'_> {
    fn access(&self, b: &mut Builder<'_>, unit: &VectorUnit) -> Values {
        self.as_window(b, unit).unwrap_or_else(|| {
            (0..self.bundle.members.len()).filter_map(|member| self.scattered(b, member)).collect()
        })
    }

    fn elements(&self, member: usize) -> &[i64] {
        &self.bundle.elements[member][self.lanes.start as usize..self.lanes.end as usize]
    }

    fn pointer_to(&self, b: &mut Builder<'_>, element: i64) -> Value {
        let bytes = b.u64((element as u64).wrapping_mul(self.bundle.scalar.size()));
        b.offset(self.bundle.base, bytes)
    }

    fn scattered(&self, b: &mut Builder<'_>, member: usize) -> Option<Value> {
        let (Bundle { base, scalar, elements, .. }, count) = (self.bundle, self.lanes.len() as u32);
        if self.stored.is_empty()
            && self.mask.is_none()
            && !elements.is_empty()
            && let [first, rest @ ..] = self.elements(member)
            && rest.iter().all(|other| other == first)
        {
            let place = self.pointer_to(b, *first);
            let value = b.value(OpKind::Read(scalar.size()), &[place], *scalar);
            return Some(b.splat(value, count));
        }
        let (offsets, stored) =
            (self.bundle.offsets(b, member, self.lanes.clone()), self.stored.get(member));
        let operands: Values =
            [*base, offsets].into_iter().chain(stored.copied()).chain(self.mask).collect();
        match stored {
            Some(_) => b.effect(VectorOp::Scatter.into(), &operands),
            None => {
                return Some(b.value(
                    VectorOp::Gather.into(),
                    &operands,
                    Type::Vector(*scalar, count),
                ));
            }
        }
        None
    }

    /// One access to all the elements from the least to the greatest, if they lie close together.
    /// The elements between are in the same array, so they can be read, but they must not be written.
    fn as_window(&self, b: &mut Builder<'_>, unit: &VectorUnit) -> Option<Values> {
        let (members, count) = (self.bundle.elements.len(), self.lanes.len());
        let wanted: Vec<i64> =
            (0..members).flat_map(|member| self.elements(member)).copied().collect();
        let (&low, &high) = (wanted.iter().min()?, wanted.iter().max()?);
        let span = usize::try_from(high.checked_sub(low)?).ok()? + 1;
        let is_same_for_all =
            (0..members).all(|m| self.elements(m).windows(2).all(|p| p[0] == p[1]));
        if is_same_for_all || span > (MAX_WASTE * wanted.len()).min(MAX_LANES as usize) {
            return None;
        }
        // For each element of the window, the last of all the members' lanes that is for it.
        let mut owners = vec![None; span.next_power_of_two()];
        let mut is_shared = false;
        for (number, element) in wanted.iter().enumerate() {
            is_shared |= owners[(element - low) as usize].replace(number).is_some();
        }
        let is_whole = match self.stored.is_empty() {
            true => span == owners.len(),
            false => owners.iter().all(Option::is_some),
        };
        let mask = match self.mask {
            Some(_) if is_shared => return None,
            Some(mask) => {
                let none = b.constant_like(mask, 0);
                let lane =
                    |owner: &Option<usize>| owner.map_or(count, |number| number % count) as u32;
                Some(b.permute(&[mask, none], owners.iter().map(lane)))
            }
            None if is_whole => None,
            None if unit.masks == Masks::Absent => return None,
            None => Some(b.lanes(Scalar::Bool, owners.iter().map(|owner| owner.is_some().into()))),
        };
        let (start, scalar) = (self.pointer_to(b, low), self.bundle.scalar);
        if !self.stored.is_empty() {
            let values =
                b.permute(&self.stored, owners.iter().map(|owner| owner.unwrap_or(0) as u32));
            let operands: Values = [start, values].into_iter().chain(mask).collect();
            b.effect(OpKind::Write(scalar.size()), &operands);
            return Some(Values::new());
        }
        let operands: Values = [start].into_iter().chain(mask).collect();
        let window = b.value(
            OpKind::Read(scalar.size()),
            &operands,
            Type::Vector(scalar, owners.len() as u32),
        );
        let own =
            |own: &[i64]| b.permute(&[window], own.iter().map(|element| (element - low) as u32));
        Some(wanted.chunks(count).map(own).collect())
    }
}
