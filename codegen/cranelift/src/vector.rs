//! Vectors in Cranelift's IR, whose registers have 128 bits.
//!
//! A vector of 32-bit or 64-bit lanes is a list of registers, and so is a mask, whose lanes are 32
//! ones or zeros. Any other vector is a list of scalars. What has no instruction goes lane by lane.

use cranelift_codegen::ir::{
    self as cl, ConstantData, Endianness, InstBuilder, MemFlagsData, StackSlotData, StackSlotKind,
    types::*,
};
use cranelift_frontend::FunctionBuilder;
use smallvec::SmallVec;
use trilby_ir::{Bits, Scalar, Type};

use crate::{
    arithmetic::{self, scalar_type},
    emit::{load, plain},
};

pub(crate) const REGISTER_BYTES: u32 = 16;

/// What stands for one value of the IR.
pub(crate) type Parts = SmallVec<[cl::Value; 4]>;
type Builder<'a> = FunctionBuilder<'a>;

/// How a value is held: as `count` values of type `part`.
#[derive(Clone, Copy)]
pub(crate) struct Form {
    pub scalar: Scalar,
    pub part: cl::Type,
    pub count: usize,
}

impl Form {
    pub fn of(ty: &Type) -> Self {
        let (scalar, lanes) = (ty.lane().unwrap_or(Scalar::U64), ty.lanes().unwrap_or(1));
        let lane = if scalar == Scalar::Bool { I32 } else { scalar_type(scalar) };
        let each = REGISTER_BYTES / lane.bytes();
        match lane.by(each).filter(|_| matches!(each, 2 | 4) && lanes >= each) {
            Some(part) => Self { scalar, part, count: (lanes / each) as usize },
            None => Self { scalar, part: scalar_type(scalar), count: lanes as usize },
        }
    }

    /// The lanes in each part.
    pub fn each(self) -> usize {
        self.part.lane_count() as usize
    }

    pub fn is_packed(self) -> bool {
        self.part.is_vector()
    }

    pub fn lane(self, b: &mut Builder<'_>, parts: &[cl::Value], lane: usize) -> cl::Value {
        if !self.is_packed() {
            return parts[lane];
        }
        let value = b.ins().extractlane(parts[lane / self.each()], (lane % self.each()) as u8);
        if self.scalar != Scalar::Bool {
            return value;
        }
        let byte = b.ins().ireduce(I8, value);
        b.ins().ineg(byte)
    }

    /// The vector of the scalars that `lane` gives.
    pub fn build(
        self,
        b: &mut Builder<'_>,
        mut lane: impl FnMut(&mut Builder<'_>, usize) -> cl::Value,
    ) -> Parts {
        let part = |part: usize| {
            let first = lane(b, part * self.each());
            let first = self.filled(b, first);
            (1..self.each()).fold(first, |vector, position| {
                let value = lane(b, part * self.each() + position);
                let value = self.as_lane(b, value);
                b.ins().insertlane(vector, value, position as u8)
            })
        };
        (0..self.count).map(part).collect()
    }

    pub fn splat(self, b: &mut Builder<'_>, x: cl::Value) -> Parts {
        Parts::from_elem(self.filled(b, x), self.count)
    }

    fn filled(self, b: &mut Builder<'_>, x: cl::Value) -> cl::Value {
        let lane = self.as_lane(b, x);
        if self.is_packed() { b.ins().splat(self.part, lane) } else { x }
    }

    fn as_lane(self, b: &mut Builder<'_>, x: cl::Value) -> cl::Value {
        if self.scalar != Scalar::Bool || !self.is_packed() {
            return x;
        }
        let wide = b.ins().uextend(I32, x);
        b.ins().ineg(wide)
    }

    pub fn constant(self, b: &mut Builder<'_>, bits: impl Fn(usize) -> Bits) -> Parts {
        let part = |part: usize| {
            if !self.is_packed() {
                return arithmetic::constant(b, self.scalar, bits(part));
            }
            let bytes = |lane| {
                let own = if self.scalar == Scalar::Bool {
                    bits(lane).wrapping_neg()
                } else {
                    bits(lane)
                };
                own.to_le_bytes().into_iter().take(self.part.lane_type().bytes() as usize)
            };
            let lanes = part * self.each()..(part + 1) * self.each();
            let constant = b.func.dfg.constants.insert(lanes.flat_map(bytes).collect());
            b.ins().vconst(self.part, constant)
        };
        (0..self.count).map(part).collect()
    }

    pub fn read(self, b: &mut Builder<'_>, address: cl::Value) -> Parts {
        if self.scalar == Scalar::Bool {
            return self.build(b, |b, lane| load(b, Scalar::Bool, address, lane as i32));
        }
        let offsets = (0..self.count).map(|part| part as i32 * self.part.bytes() as i32);
        offsets.map(|offset| b.ins().load(self.part, plain(), address, offset)).collect()
    }

    pub fn write(self, b: &mut Builder<'_>, address: cl::Value, parts: &[cl::Value]) {
        let parts: Parts = match self.scalar {
            Scalar::Bool => {
                (0..self.count * self.each()).map(|lane| self.lane(b, parts, lane)).collect()
            }
            _ => parts.into(),
        };
        for (number, part) in (0..).zip(parts) {
            let offset = number * b.func.dfg.value_type(part).bytes() as i32;
            b.ins().store(plain(), part, address, offset);
        }
    }

    /// The lane whose number is known only at run time.
    pub fn extract(self, b: &mut Builder<'_>, parts: &[cl::Value], lane: cl::Value) -> cl::Value {
        let (lanes, size) = ((self.count * self.each()) as u64, self.scalar.size());
        let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, (lanes * size) as u32, 4);
        let slot = b.create_sized_stack_slot(slot);
        let start = b.ins().stack_addr(I64, slot, 0);
        self.write(b, start, parts);
        let [last, size] = [lanes - 1, size].map(|number| b.ins().iconst(I64, number as i64));
        let lane = b.ins().band(lane, last);
        let offset = b.ins().imul(lane, size);
        let address = b.ins().iadd(start, offset);
        b.ins().load(scalar_type(self.scalar), plain(), address, 0)
    }

    pub fn mask_bits(self, b: &mut Builder<'_>, parts: &[cl::Value]) -> cl::Value {
        let (none, mut parts, mut each) = (b.ins().iconst(I64, 0), Parts::from(parts), self.each());
        // Narrower lanes give more bits at once.
        while self.is_packed() && parts.len() > 1 && each < 16 {
            (parts, each) =
                (parts.chunks(2).map(|pair| b.ins().snarrow(pair[0], pair[1])).collect(), 2 * each);
        }
        parts.iter().enumerate().fold(none, |all, (number, &part)| {
            let own = if self.is_packed() { b.ins().vhigh_bits(I32, part) } else { part };
            let (own, shift) =
                (b.ins().uextend(I64, own), b.ins().iconst(I32, (number * each) as i64));
            let own = b.ins().ishl(own, shift);
            b.ins().bor(all, own)
        })
    }

    /// The lanes at `positions` among `parts`, which have the form `from`.
    pub fn permute(
        self,
        b: &mut Builder<'_>,
        from: Self,
        parts: &[cl::Value],
        positions: &[u32],
    ) -> Parts {
        if !(self.is_packed() && from.is_packed()) {
            return self.build(b, |b, lane| from.lane(b, parts, positions[lane] as usize));
        }
        let words = 4 / self.each() as u32;
        let part = |positions: &[u32]| {
            let all: Vec<u32> =
                positions.iter().flat_map(|at| at * words..(at + 1) * words).collect();
            let ([s, t, u, v], [i, j, k, l]) = (
                [0, 1, 2, 3].map(|word| parts[all[word] as usize / 4]),
                [0, 1, 2, 3].map(|word| all[word] % 4),
            );
            if [t, u, v] == [s; 3] && [i, j, k, l] == [0, 1, 2, 3] {
                return s;
            }
            let moved = if s == t && u == v {
                shuffle(b, s, u, [i, j, k, l])
            } else {
                let (low, high) = (shuffle(b, s, t, [i, i, j, j]), shuffle(b, u, v, [k, k, l, l]));
                shuffle(b, low, high, [0, 2, 0, 2])
            };
            reinterpret(b, self.part, moved)
        };
        positions.chunks(self.each()).map(part).collect()
    }
}

/// Two of the four words of `x`, and then two of those of `y`, which is one instruction everywhere.
pub(crate) fn shuffle(
    b: &mut Builder<'_>,
    x: cl::Value,
    y: cl::Value,
    [i, j, k, l]: [u32; 4],
) -> cl::Value {
    let bytes =
        [i, j, 4 + k, 4 + l].into_iter().flat_map(|word| 4 * word as u8..4 * word as u8 + 4);
    let positions = b.func.dfg.immediates.push(ConstantData::from_iter(bytes));
    let [x, y] = [x, y].map(|value| reinterpret(b, I8X16, value));
    b.ins().shuffle(x, y, positions)
}

pub(crate) fn reinterpret(b: &mut Builder<'_>, ty: cl::Type, x: cl::Value) -> cl::Value {
    let order = MemFlagsData::new().with_endianness(Endianness::Little);
    if b.func.dfg.value_type(x) == ty { x } else { b.ins().bitcast(ty, order, x) }
}
