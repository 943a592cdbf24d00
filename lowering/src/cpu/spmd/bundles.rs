//! Interleaved access groups: finds the gathers, or scatters, of one block that go to the fields of the same structs.

use std::{collections::BTreeMap, ops::Range};

use rustc_hash::FxHashMap;
use trilby_ir::*;

/// The greatest distance between neighbouring lanes, in elements, at which accesses are bundled. It bounds the members
/// of a bundle, and so the size of its permutes.
pub(super) const MAX_STRIDE: i64 = 16;

/// Accesses that can all be made in the place of one of them.
#[derive(Clone)]
pub(super) struct Bundle {
    pub members: Vec<Op>,
    /// The first member's pointer.
    pub base: Value,
    /// For each member, how many elements each lane lies past `base`. Empty if that is not constant,
    /// and there is then one member.
    pub elements: Vec<Vec<i64>>,
    /// What each member writes, if they write.
    pub stored: Values,
    pub mask: Option<Value>,
    pub scalar: Scalar,
    pub width: u32,
    pub place: Place,
}

impl Bundle {
    fn new(function: &Function, op: Op) -> Option<Self> {
        let OpData { kind, operands, results, .. } = &function[op];
        let (data, stored, mask) = match kind {
            OpKind::Vector(VectorOp::Gather) => (results[0], &[][..], operands.get(2)),
            OpKind::Vector(VectorOp::Scatter) => (operands[2], &operands[2..3], operands.get(3)),
            _ => return None,
        };
        let (scalar, width) = (function.scalar(data), function.ty(data).lanes()?);
        let whole = |&bytes: &Bits| in_elements(bytes as i64, scalar);
        let elements = function
            .constant_lanes(operands[1])
            .and_then(|bytes| bytes.iter().map(whole).collect());
        let (base, elements) = (operands[0], Vec::from_iter(elements));
        let place = Place::of(function, base);
        Some(Self {
            members: vec![op],
            base,
            elements,
            stored: stored.into(),
            mask: mask.copied(),
            scalar,
            width,
            place,
        })
    }

    /// The offsets in bytes from `base` of some lanes of a member.
    pub fn offsets(&self, b: &mut Builder<'_>, member: usize, lanes: Range<u32>) -> Value {
        let Some(elements) = self.elements.get(member) else {
            return b.permute(&[b.function[self.members[0]].operands[1]], lanes);
        };
        let bytes =
            |lane: u32| (elements[lane as usize] as Bits).wrapping_mul(self.scalar.size().into());
        b.lanes(Scalar::U64, lanes.map(bytes))
    }

    /// How many bytes the lanes cover, if they leave no gap.
    pub fn dense_bytes(&self) -> Option<i64> {
        let (all, count) =
            (self.elements.iter().flatten(), self.elements.len() as i64 * i64::from(self.width));
        let span = all.clone().max()?.checked_sub(*all.min()?)?;
        (span == count - 1).then(|| count * self.scalar.size() as i64)
    }

    /// Takes in `other`, if its lanes lie between this one's.
    fn absorb(&mut self, other: &Self) -> Option<()> {
        let kind = |of: &Self| (of.stored.is_empty(), of.mask, of.scalar, of.width, of.place.root);
        (kind(self) == kind(other) && self.place.terms == other.place.terms).then_some(())?;
        let (first, new) = (
            self.elements.first().filter(|first| Some(*first) == other.elements.first())?,
            &other.elements[0],
        );
        let stride =
            first.iter().find(|&&element| element != 0).filter(|&&stride| stride <= MAX_STRIDE)?;
        let shift =
            in_elements(other.place.bytes.wrapping_sub(self.place.bytes) as i64, self.scalar)?;
        self.elements
            .iter()
            .all(|own| (1..*stride).contains(&own[0].saturating_sub(shift).saturating_abs()))
            .then_some(())?;
        self.elements.push(new.iter().map(|element| element.wrapping_add(shift)).collect());
        self.members.extend(&other.members);
        self.stored.extend(other.stored.iter().copied());
        Some(())
    }
}

fn in_elements(bytes: i64, scalar: Scalar) -> Option<i64> {
    let size = scalar.size() as i64;
    (bytes % size == 0).then_some(bytes / size)
}

/// Each gather and scatter of `block`. A bundle is with its first gather, or with its last scatter.
pub(super) fn find(function: &Function, block: Block) -> FxHashMap<Op, Option<Bundle>> {
    let (mut open, mut closed) = (Vec::<Bundle>::new(), Vec::new());
    for &op in &function[block].ops {
        let (data, effect) = (&function[op], function.effect(op));
        if matches!(effect, Effect::None | Effect::Allocates) || data.kind == OpKind::Prefetch {
            continue;
        }
        let own = Bundle::new(function, op);
        let joined = own
            .as_ref()
            .and_then(|own| open.iter_mut().position(|other| other.absorb(own).is_some()));
        let own = joined.map(|position| open.remove(position)).or(own);
        let is_plain = own.is_some() || matches!(data.kind, OpKind::Read(_) | OpKind::Write(_));
        let root = is_plain.then(|| Place::of(function, data.operands[0]).root);
        closed.extend(open.extract_if(.., |other| {
            root.is_none_or(|root| {
                (effect == Effect::Acts || !other.stored.is_empty())
                    && may_overlap(function, root, other.place.root)
            })
        }));
        open.extend(own);
    }
    let mut found = FxHashMap::default();
    for bundle in closed.into_iter().chain(open) {
        found.extend(bundle.members.iter().map(|&member| (member, None)));
        let position = if bundle.stored.is_empty() { 0 } else { bundle.members.len() - 1 };
        found.insert(bundle.members[position], Some(bundle));
    }
    found
}

/// Arguments that are written, and declared memory, overlap nothing but themselves.
fn may_overlap(function: &Function, a: Value, b: Value) -> bool {
    let is_whole = |root: Value| match function.definition(root) {
        Some(op) => op.kind.effect(None) == Effect::Allocates,
        None => function.params().contains(&root),
    };
    a == b || !is_whole(a) || !is_whole(b)
}

/// A pointer as a sum: another pointer, multiples of some values, and a constant.
#[derive(Clone)]
pub(super) struct Place {
    pub root: Value,
    pub terms: BTreeMap<Value, u64>,
    bytes: u64,
}

impl Place {
    fn of(function: &Function, pointer: Value) -> Self {
        let mut place = Self { root: pointer, terms: BTreeMap::new(), bytes: 0 };
        while let Some(OpData { kind: OpKind::Offset, operands, .. }) =
            function.definition(place.root)
        {
            place.root = operands[0];
            place.add(function, operands[1], 1, 4);
        }
        place
    }

    fn add(&mut self, function: &Function, value: Value, factor: u64, depth: u32) {
        let op = function.definition(value).map(|op| (&op.kind, &op.operands[..]));
        match op {
            Some((&OpKind::Const(bits), _)) => {
                self.bytes = self.bytes.wrapping_add(factor.wrapping_mul(bits as u64));
            }
            Some((OpKind::Binary(BinaryOp::Add), parts)) if depth > 0 => {
                parts.iter().for_each(|&part| self.add(function, part, factor, depth - 1));
            }
            Some((OpKind::Binary(BinaryOp::Mul), &[part, by]))
                if depth > 0
                    && let Some(by) = function.constant(by) =>
            {
                self.add(function, part, factor.wrapping_mul(by as u64), depth - 1);
            }
            _ => {
                let sum = self.terms.entry(value).or_default();
                *sum = sum.wrapping_add(factor);
            }
        }
    }
}
