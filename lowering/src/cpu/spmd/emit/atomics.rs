//! A gang's atomics. The lanes take turns, and where all update one place they make one update of it together.

use trilby_ir::*;

use super::Emitter;
use crate::cpu::spmd::lane_loop::{Which, each_lane, either};

impl Emitter<'_> {
    /// One update for the whole gang, as if its lanes had followed each other with nobody between.
    pub(super) fn aggregated(
        &mut self,
        op: &OpData,
        kind: AtomicOp,
        ordering: Ordering,
    ) -> Option<Value> {
        let (arithmetic, scalar) = (kind.arithmetic()?, self.lane_type(op.results[0]));
        let (place, operand) = (self.values[&op.operands[0]], self.vector(op.operands[1]));
        let (width, is_used, b) = (self.width, self.gang.used.contains(op.results[0]), &mut self.b);
        let which = match self.mask {
            Some(mask) => Which::Bits(b.mask_bits(mask)),
            None => Which::First(b.u64(width.into())),
        };
        // The total, and what came before each lane.
        let scan = |b: &mut Builder<'_>, start: Value| {
            let total = b.variable(scalar);
            b.store(total, start);
            let before = each_lane(b, (width, which), &[operand], |b, own| {
                let before = b.load(total);
                let after = b.binary(arithmetic, before, own[0]);
                b.store(total, after);
                is_used.then_some(before)
            });
            (b.load(total), before.unwrap_or(operand))
        };
        if scalar.is_integer() {
            let identity = match arithmetic {
                BinaryOp::And => Bits::MAX,
                BinaryOp::Min => scalar.max_value(),
                BinaryOp::Max => scalar.min_value(),
                _ => 0,
            };
            let identity = b.constant(scalar, identity);
            let (total, before) = scan(b, identity);
            let old = b.value(op.kind.clone(), &[place, total], scalar);
            let old = b.splat(old, width);
            return Some(b.binary(arithmetic, old, before));
        }
        // A sum of floats depends on its order, so it starts from what the place holds.
        let [attempt, done] = [(); 2].map(|()| b.function.add_block());
        b.jump(attempt, &[]);
        let old = b.switch_to(attempt).value(
            OpKind::Atomic(AtomicOp::Load, Ordering::Relaxed),
            &[place],
            scalar,
        );
        let (total, before) = scan(b, old);
        let exchange = OpKind::Atomic(AtomicOp::CompareExchange(Ordering::Relaxed), ordering);
        let found = b.value(exchange, &[place, old, total], scalar);
        let [old, found] = [old, found].map(|it| b.bitcast(it, scalar.unsigned()));
        let is_stored = b.compare(CompareOp::Eq, old, found);
        b.branch(is_stored, done, attempt);
        b.switch_to(done);
        Some(before)
    }

    pub(super) fn atomic(&mut self, op: &OpData) -> Option<Value> {
        let (base, offsets) = self.address(op.operands[0]);
        let is_scattered = !self.uniformity(op.operands[0]).is_uniform();
        let mut inputs = vec![if is_scattered { offsets } else { self.b.u64(0) }];
        for &value in &op.operands[1..] {
            let is_uniform = self.uniformity(value).is_uniform();
            inputs.push(if is_uniform { self.values[&value] } else { self.vector(value) });
        }
        let types: Vec<Type> = op.results.iter().map(|&old| self.source.ty(old).clone()).collect();
        let is_used = op.results.iter().any(|&old| self.gang.used.contains(old));
        let width = self.width;
        let run = |b: &mut Builder<'_>, which| {
            each_lane(b, (width, which), &inputs, |b, inputs| {
                let place = b.offset(base, inputs[0]);
                let atomic = b.push(op.kind.clone(), &[&[place], &inputs[1..]].concat(), &types);
                atomic.results.first().copied().filter(|_| is_used)
            })
        };
        let (b, is_own) = (&mut self.b, *self.source.ty(op.operands[0]) == Type::Ptr(Space::Group));
        let Some(bits) = self.mask.map(|mask| b.mask_bits(mask)) else {
            let all = b.u64(width.into());
            return run(b, Which::First(all));
        };
        if !is_own {
            return run(b, Which::Bits(bits));
        }
        // An update of group memory is so quick that finding the next lane would show.
        let carried = b.binary_with(BinaryOp::Add, bits, 1);
        let gaps = b.binary(BinaryOp::And, bits, carried);
        let is_run = b.compare_with(CompareOp::Eq, gaps, 0);
        let results = either(b, is_run, |b, is_run| {
            let which = if is_run {
                Which::First(b.unary(UnaryOp::CountOnes, bits))
            } else {
                Which::Bits(bits)
            };
            run(b, which).into_iter().collect()
        });
        results.first().copied()
    }
}
