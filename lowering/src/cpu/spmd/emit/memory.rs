//! A gang's pointers and accesses. An access with steps becomes a gather or scatter with
//! constant offsets, which `runs` improves on.

use trilby_ir::*;

use super::Emitter;
use crate::cpu::spmd::{
    Uniformity,
    lane_loop::{any, either, strays},
};

impl Emitter<'_> {
    /// The lanes of a varying `result`, which lies `bytes` past `pointer`.
    pub(super) fn offset(&mut self, result: Value, pointer: Value, bytes: Value) -> Value {
        let Some(base) = self.base(pointer) else {
            let [addresses, bytes] = [pointer, bytes].map(|value| self.vector(value));
            return self.b.binary(BinaryOp::Add, addresses, bytes);
        };
        let (base, offsets) = if self.uniformity(bytes).is_uniform() {
            (self.b.offset(base, self.values[&bytes]), self.offsets(pointer))
        } else if self.uniformity(pointer).is_uniform() {
            (base, self.vector(bytes))
        } else {
            let (offsets, bytes) = (self.offsets(pointer), self.vector(bytes));
            (base, self.b.binary(BinaryOp::Add, offsets, bytes))
        };
        self.bases.insert(result, base);
        offsets
    }

    pub(super) fn access(&mut self, op: &OpData) -> Option<Value> {
        let (pointer, result) = (op.operands[0], op.results.first().copied());
        if let OpKind::Atomic(kind, ordering) = op.kind {
            // One thread runs the whole group.
            let is_own = *self.source.ty(pointer) == Type::Ptr(Space::Group);
            if !is_own
                && self.uniformity(pointer).is_uniform()
                && let Some(old) = self.aggregated(op, kind, ordering)
            {
                return Some(old);
            }
            if !(is_own && matches!(kind, AtomicOp::Load | AtomicOp::Store)) {
                return self.atomic(op);
            }
        } else if self.uniformity(pointer).is_uniform() {
            let Some(&stored) = op.operands.get(1) else { return self.for_first_lane(op) };
            let lane = self.first_lane(self.mask);
            let stored = self.lane_of(stored, lane);
            self.b.effect(op.kind.clone(), &[self.values[&pointer], stored]);
            return None;
        }
        let (base, offsets) = self.address(pointer);
        let stored = op.operands.get(1).map(|&stored| self.vector(stored));
        let rest: Values = stored.into_iter().chain(self.mask).collect();
        let types = Vec::from_iter(result.map(|result| self.type_for(result)));
        let kind =
            OpKind::from(if stored.is_some() { VectorOp::Scatter } else { VectorOp::Gather });
        let access = |b: &mut Builder<'_>, base, offsets| {
            b.push(kind.clone(), &[&[base, offsets], &rest[..]].concat(), &types).results.clone()
        };
        let size = Bits::from(self.lane_type(result.unwrap_or_else(|| op.operands[1])).size());
        let results = match self.uniformity(pointer) {
            Uniformity::Likely(steps)
                if self.bases.contains_key(&pointer)
                    && (0..).zip(&**steps).all(|(lane, &step)| step == lane * size) =>
            {
                let (first, strays) = strays(&mut self.b, offsets, steps);
                let steps = self.b.lanes(Scalar::U64, steps.iter().copied());
                let strays = self.running(strays);
                let has_strays = any(&mut self.b, strays);
                either(&mut self.b, has_strays, |b, has_strays| {
                    let start = if has_strays { base } else { b.offset(base, first) };
                    access(b, start, if has_strays { offsets } else { steps })
                })
            }
            _ => access(&mut self.b, base, offsets),
        };
        results.first().copied()
    }

    /// A pointer, and each lane's offset from it.
    pub(super) fn address(&mut self, pointer: Value) -> (Value, Value) {
        let base = self.base(pointer).unwrap_or_else(|| {
            let zero = self.b.u64(0);
            self.b.value(OpKind::Pointer, &[zero], self.source.ty(pointer).clone())
        });
        (base, self.offsets(pointer))
    }

    fn base(&self, pointer: Value) -> Option<Value> {
        let known = if self.uniformity(pointer).is_varying() { &self.bases } else { &self.values };
        known.get(&pointer).copied()
    }

    fn offsets(&mut self, pointer: Value) -> Value {
        match self.uniformity(pointer) {
            Uniformity::Likely(_) | Uniformity::Varying => self.values[&pointer],
            Uniformity::Stepped(steps, _) => self.b.lanes(Scalar::U64, steps.iter().copied()),
            _ => self.b.lanes(Scalar::U64, (0..self.width).map(|_| 0)),
        }
    }
}
