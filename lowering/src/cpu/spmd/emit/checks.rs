//! A gang's checks, panics, barriers and warp ops.

use trilby_ir::*;

use super::Emitter;
use crate::cpu::spmd::{
    Uniformity,
    lane_loop::{any, spill, strays},
};

impl Emitter<'_> {
    /// A check, or part of a panic's message, at which one lane is running.
    pub(super) fn report(&mut self, op: &OpData) {
        let OpKind::Check(check) = &op.kind else {
            let lane = self.first_lane(self.mask);
            let operands = [self.lane_of(op.operands[0], lane), lane];
            let count = if op.kind == OpKind::Emit { 1 } else { 2 };
            return self.b.effect(op.kind.clone(), &operands[..count]);
        };
        let (condition, passed) = (op.operands[0], self.b.function.add_block());
        self.b.function[passed].cold = self.b.function[self.b.block].cold;
        if self.uniformity(condition).is_uniform() {
            self.go_if(self.values[&condition], passed);
            self.fail(check, self.mask, &op.operands[1..]);
        } else {
            if let Some(all_within) = self.extremes_pass(condition) {
                self.go_if(all_within, passed);
            }
            let holds = self.vector(condition);
            let failing = self.b.unary(UnaryOp::Not, holds);
            let failing = self.running(failing);
            self.fail_any(check, failing, &op.operands[1..], passed);
        }
        self.b.switch_to(passed);
    }

    /// Whether the least and the greatest index are in bounds, if `condition` is of that kind.
    fn extremes_pass(&mut self, condition: Value) -> Option<Value> {
        let test = self.source.definition(condition)?;
        let (OpKind::Compare(CompareOp::Lt), &[index, len]) = (&test.kind, &test.operands[..])
        else {
            return None;
        };
        let (high, is_in_order) = self
            .uniformity(len)
            .is_uniform()
            .then(|| self.extremes(index))?
            .map(|([_, high], ok)| (high, ok))?;
        let is_within = self.b.compare(CompareOp::Lt, high, self.values[&len]);
        Some(self.b.binary(BinaryOp::And, is_in_order, is_within))
    }

    /// The least and the greatest lane of a stepped value, and whether they are: it may wrap between.
    pub(super) fn extremes(&mut self, value: Value) -> Option<([Value; 2], Value)> {
        let (Uniformity::Stepped(steps, _), scalar) =
            (self.uniformity(value), self.lane_type(value))
        else {
            return None;
        };
        let steps = || steps.iter().map(|&step| scalar.sign_extend(step));
        let [low, high] = [steps().min()?, steps().max()?]
            .map(|step| self.b.binary_with(BinaryOp::Add, self.values[&value], step as Bits));
        Some(([low, high], self.b.compare(CompareOp::Le, low, high)))
    }

    /// Starts again unless `x kind y` is the same in all lanes.
    pub(super) fn agree(&mut self, kind: CompareOp, x: Value, y: Value) {
        let is_reversed = self.uniformity(x).is_uniform();
        let (ids, bound) = if is_reversed { (y, x) } else { (x, y) };
        let extremes = self.uniformity(bound).is_uniform().then(|| self.extremes(ids)).flatten();
        let agrees = match extremes {
            Some((extremes, is_in_order)) => {
                let (b, bound) = (&mut self.b, self.values[&bound]);
                let kinds = match kind {
                    CompareOp::Eq | CompareOp::Ne if is_reversed => [CompareOp::Ge, CompareOp::Gt],
                    CompareOp::Eq | CompareOp::Ne => [CompareOp::Le, CompareOp::Lt],
                    _ => [kind; 2],
                };
                let [low, high] = [0, 1].map(|end| match is_reversed {
                    true => b.compare(kinds[end], bound, extremes[end]),
                    false => b.compare(kinds[end], extremes[end], bound),
                });
                let is_same = b.compare(CompareOp::Eq, low, high);
                b.binary(BinaryOp::And, is_in_order, is_same)
            }
            None => self.b.constant(
                Scalar::Bool,
                [x, y].iter().all(|&value| self.uniformity(value).is_uniform()).into(),
            ),
        };
        self.start_again_unless(agrees);
    }

    /// The first of `lanes`. It starts again unless the others lie these `steps` from that.
    pub(super) fn first_of_steady(&mut self, lanes: Value, steps: &[Bits]) -> Value {
        let (first, strays) = strays(&mut self.b, lanes, steps);
        let has_strays = any(&mut self.b, strays);
        let is_steady = self.b.unary(UnaryOp::Not, has_strays);
        self.start_again_unless(is_steady);
        first
    }

    fn start_again_unless(&mut self, condition: Value) {
        let next = self.b.function.add_block();
        self.go_if(condition, next);
        self.b.jump(self.again, &[]);
        self.b.switch_to(next);
    }

    /// Goes to `block` if `condition` holds, and leaves the builder where it does not.
    fn go_if(&mut self, condition: Value, block: Block) {
        let rare = self.b.function.add_block();
        self.b.function[rare].cold = true;
        self.b.branch(condition, block, rare);
        self.b.switch_to(rare);
    }

    fn fail_any(&mut self, check: &Check, failing: Value, details: &[Value], passed: Block) {
        let fails = any(&mut self.b, failing);
        let passes = self.b.unary(UnaryOp::Not, fails);
        self.go_if(passes, passed);
        self.fail(check, Some(failing), details);
    }

    /// Ends the block with a fault in the first of `lanes`.
    fn fail(&mut self, check: &Check, lanes: Option<Value>, details: &[Value]) {
        let lane = self.first_lane(lanes);
        let mut operands: Values =
            details.iter().map(|&detail| self.lane_of(detail, lane)).collect();
        operands.push(lane);
        let never = self.b.constant(Scalar::Bool, 0);
        self.b.check(check.clone(), never, &operands);
        self.b.effect(OpKind::Unreachable, &[]);
    }

    pub(super) fn rendezvous(&mut self, op: &OpData) -> Option<Value> {
        let is_barrier = op.kind == OpKind::Barrier;
        if let Some(mask) = self.mask {
            let mut missing = self.b.unary(UnaryOp::Not, mask);
            if let Some(present) = self.gang.present {
                let present = self.vector(present);
                missing = self.b.binary(BinaryOp::And, missing, present);
            }
            let check = if is_barrier { Check::DivergentBarrier } else { Check::DivergentWarp };
            let passed = self.b.function.add_block();
            self.fail_any(&check, missing, &[], passed);
            self.b.switch_to(passed);
        }
        match op.operands[..] {
            [] => self.for_first_lane(op),
            [vote] => {
                let votes = self.vector(vote);
                let votes = self.b.mask_bits(votes);
                Some(self.b.cast(votes, Scalar::U32))
            }
            [value, source, ..] => Some(self.shuffle(value, source)),
        }
    }

    fn shuffle(&mut self, value: Value, source: Value) -> Value {
        if self.uniformity(value).is_uniform() || self.uniformity(source).is_uniform() {
            let lane = self.b.cast(self.values[&source], Scalar::U64);
            return self.lane_of(value, lane);
        }
        let (vector, width) = (self.vector(value), self.width);
        if let Uniformity::Fixed(lanes) = self.uniformity(source) {
            return self.b.permute(&[vector], lanes.iter().map(|&lane| lane as u32 % width));
        }
        let (lanes, b) = (self.vector(source), &mut self.b);
        let lanes = b.binary_with(BinaryOp::And, lanes, (width - 1).into());
        let (place, lanes) = (spill(b, vector), b.cast(lanes, Scalar::U64));
        let offsets = b.binary_with(BinaryOp::Mul, lanes, Scalar::U32.size().into());
        b.value(VectorOp::Gather.into(), &[place, offsets], b.ty(vector))
    }
}
