//! The ops that only vectors have, and how to build them. Arithmetic takes vectors lane by lane.

use std::sync::Arc;

use crate::{BinaryOp, Bits, Builder, Function, OpKind, Scalar, Type, Value};

/// The most lanes in a vector. Their number is a power of two.
pub const MAX_LANES: u32 = 256;

keywords! {
    /// An op on vectors. A *mask* is a vector of `bool` that says which lanes take part.
    VectorOp {
        /// `(x)`: `x` in every lane.
        Splat = "splat";
        /// `(vector, lane)`: one lane, whose number is taken modulo their count.
        Extract = "extract";
        /// `(mask)`: a `u64` with one bit for each of at most 64 lanes.
        MaskBits = "mask_bits";
        /// `(pointer, offsets, mask?)`: each lane reads that many bytes past the pointer. One that is
        /// masked off reads nothing, and gets a value that nothing may depend on.
        Gather = "gather";
        /// `(pointer, offsets, values, mask?)`: the lanes write in order.
        Scatter = "scatter";
    }
}

impl Function {
    /// Offsets in `bytes` as indices, and the size of an element.
    pub fn as_indices(&self, bytes: Value) -> (Value, u64) {
        let product = self.definition(bytes).filter(|op| op.kind == OpKind::Binary(BinaryOp::Mul));
        let scaled = product.and_then(|op| {
            let size = u32::try_from(self.constant_in_all_lanes(op.operands[1])?).ok()?;
            Some((op.operands[0], size.into()))
        });
        scaled.unwrap_or((bytes, 1))
    }

    /// The `u32` that `value` is, if it is a `u64` that was cast from one.
    pub fn widened(&self, value: Value) -> Option<Value> {
        let cast = self.definition(value).filter(|op| op.kind == OpKind::Cast)?;
        Some(cast.operands[0])
            .filter(|&narrow| [narrow, value].map(|x| self.scalar(x)) == [Scalar::U32, Scalar::U64])
    }
}

impl Builder<'_> {
    /// A constant vector. Bits that the type does not have are dropped.
    pub fn lanes(&mut self, scalar: Scalar, bits: impl IntoIterator<Item = Bits>) -> Value {
        let bits: Arc<[Bits]> = bits.into_iter().map(|bits| scalar.truncate(bits)).collect();
        let ty = Type::Vector(scalar, bits.len() as u32);
        self.value(OpKind::Lanes(bits), &[], ty)
    }

    /// `x` in each of `count` lanes.
    pub fn splat(&mut self, x: Value, count: u32) -> Value {
        let scalar = self.function.scalar(x);
        match self.function.constant(x) {
            Some(bits) => self.lanes(scalar, (0..count).map(|_| bits)),
            None => self.value(VectorOp::Splat.into(), &[x], Type::Vector(scalar, count)),
        }
    }

    /// One lane of `vector`.
    pub fn extract(&mut self, vector: Value, lane: Value) -> Value {
        self.value(VectorOp::Extract.into(), &[vector, lane], self.function.scalar(vector))
    }

    /// One bit for each lane of `mask`.
    pub fn mask_bits(&mut self, mask: Value) -> Value {
        self.value(VectorOp::MaskBits.into(), &[mask], Type::INDEX)
    }

    /// The lanes at `positions`, among those of all the `vectors` in a row.
    pub fn permute(&mut self, vectors: &[Value], positions: impl Iterator<Item = u32>) -> Value {
        let positions: Arc<[u32]> = positions.collect();
        let ty = Type::Vector(self.function.scalar(vectors[0]), positions.len() as u32);
        if *self.function.ty(vectors[0]) == ty && (0..).zip(&*positions).all(|(n, &at)| n == at) {
            return vectors[0];
        }
        self.value(OpKind::Permute(positions), vectors, ty)
    }
}

impl From<VectorOp> for OpKind {
    fn from(op: VectorOp) -> Self {
        Self::Vector(op)
    }
}
