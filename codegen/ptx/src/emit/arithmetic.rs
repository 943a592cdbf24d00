//! Chooses the instructions for an op of arithmetic, by its types and by what made its operands.

use cranelift_entity::{EntitySet, SecondaryMap};
use trilby_ir::*;

use super::{
    Emitter, Parts,
    conversions::{is_to_unsigned, negates_an_integer},
    writer::{Class, Operand},
};

impl Emitter<'_> {
    pub(super) fn arithmetic(&mut self, op: &OpData) -> Parts {
        let (function, result) = (self.function, op.results[0]);
        let (scalar, to) = (function.scalar(op.operands[0]), function.scalar(result));
        let are_seen = self.seen.contains(result) || negates_an_integer(function, op);
        let is_fast = function.fast_math;
        if scalar.bits().max(to.bits()) == 128 {
            return self.on_pairs(op, scalar, to);
        }
        if let Some(shorter) = self.combined(op) {
            return vec![shorter];
        }
        let x = match op.kind {
            OpKind::Cast if self.may_lose_a_rounding && is_to_unsigned(scalar, to) => {
                vec![self.hidden(op.operands[0])]
            }
            OpKind::Cast | OpKind::Unary(_) if scalar.is_float() => {
                vec![self.convertible(op.operands[0])]
            }
            _ => Vec::from_iter(op.operands.iter().map(|&it| self.operand(it))),
        };
        let w = &mut self.writer;
        vec![match (&op.kind, scalar.is_float()) {
            (&OpKind::Unary(kind), true) => w.float_unary(kind, scalar, x[0], are_seen, is_fast),
            (&OpKind::Unary(kind), false) => w.integer_unary(kind, scalar, x[0]),
            (&OpKind::Binary(kind), true) => w.float_binary(kind, scalar, x[0], x[1], is_fast),
            (&OpKind::Binary(kind), false) => w.integer_binary(kind, scalar, x[0], x[1]),
            (&OpKind::Compare(kind), true) => w.float_compare(kind, scalar, x[0], x[1]),
            (&OpKind::Compare(kind), false) => w.integer_compare(kind, scalar, x[0], x[1]),
            (OpKind::MulAdd, _) => w.math("fma.rn", scalar, &x),
            (_, false) if !to.is_float() => w.integer_cast(scalar, to, x[0]),
            (OpKind::Cast, _) => w.float_cast(scalar, to, x[0]),
            _ => w.copy(x[0]),
        }]
    }

    fn on_pairs(&mut self, op: &OpData, scalar: Scalar, to: Scalar) -> Parts {
        let pair = |n: usize| [0, 1].map(|half| self.values[op.operands[n]][half]);
        let (first, w) = (self.values[op.operands[0]][0], &mut self.writer);
        match op.kind {
            OpKind::Unary(kind) => w.pair_unary(kind, pair(0)).into(),
            OpKind::Binary(kind) => w.pair_binary(kind, scalar, pair(0), pair(1)).into(),
            OpKind::Compare(kind) => vec![w.pair_compare(kind, scalar, pair(0), pair(1))],
            _ if scalar.bits() < 128 => w.widened(scalar, first).into(),
            _ if to.bits() < 128 => vec![w.integer_cast(Scalar::U64, to, first)],
            _ => pair(0).into(),
        }
    }

    /// One instruction for `op` together with the ops that gave its operands.
    fn combined(&mut self, op: &OpData) -> Option<Operand> {
        let (function, OpKind::Binary(kind), &[x, y]) = (self.function, &op.kind, &op.operands[..])
        else {
            return None;
        };
        match (kind, function.scalar(x)) {
            (BinaryOp::Mul | BinaryOp::MulSmall, Scalar::U64 | Scalar::I64) => {
                [(Scalar::U32, "mul.wide.u32"), (Scalar::I32, "mul.wide.s32")].into_iter().find_map(
                    |(word, opcode)| {
                        let factors = [self.as_word(x, word)?, self.as_word(y, word)?];
                        Some(self.writer.op(Class::Double, opcode, &factors))
                    },
                )
            }
            (BinaryOp::Div, Scalar::F32) if function.fast_math => {
                let root =
                    function.definition(y).filter(|it| it.kind == OpKind::Unary(UnaryOp::Sqrt))?;
                // A shared register may have moved on.
                self.shared[root.operands[0]].is_none().then_some(())?;
                let [x, square] = [x, root.operands[0]].map(|it| self.operand(it));
                let inverse = self.writer.math("rsqrt.approx", Scalar::F32, &[square]);
                Some(self.writer.math("mul", Scalar::F32, &[x, inverse]))
            }
            _ => None,
        }
    }

    /// A `select` such as `if x > bound { bound } else { x }` as one instruction, which gives any NaN for a NaN.
    pub(super) fn bounded(&mut self, op: &OpData) -> Option<Operand> {
        let (function, &[holds, bound, x]) = (self.function, &op.operands[..]) else { return None };
        let test = function.definition(holds).filter(|test| test.operands[..] == [x, bound])?;
        let name = match test.kind {
            OpKind::Compare(CompareOp::Gt | CompareOp::Ge) => "min.NaN",
            OpKind::Compare(CompareOp::Lt | CompareOp::Le) => "max.NaN",
            _ => return None,
        };
        // The instruction orders the zeros, and the assembler takes a bound of 1 for a saturation.
        let is_plain = matches!(self.operand(bound), Operand::F32(bits) if f32::from_bits(bits).is_normal() && bits != 1f32.to_bits());
        (is_plain
            && !self.seen.contains(op.results[0])
            && self.request.architecture.capability() >= 80)
            .then(|| {
                let operands = [x, bound].map(|it| self.operand(it));
                self.writer.math(name, Scalar::F32, &operands)
            })
    }

    /// The `word` whose extension is the 64-bit `value`.
    fn as_word(&self, value: Value, word: Scalar) -> Option<Operand> {
        if let Some(bits) = self.function.constant(value) {
            let low = word.truncate(bits);
            return (eval::cast(word, Scalar::U64, low) == bits)
                .then(|| Operand::constant(word, low));
        }
        let source =
            self.function.definition(value).filter(|op| op.kind == OpKind::Cast)?.operands[0];
        let from = self.function.scalar(source);
        let fits = from.is_integer() && from.bits() <= 32 && from.is_signed() == word.is_signed();
        fits.then(|| self.operand(source))
    }
}

/// The values whose bits can reach anything but arithmetic on floats, which treats all NaNs alike.
pub(super) fn seen_values(function: &Function) -> EntitySet<Value> {
    let (mut pending, mut sources) = (Vec::new(), SecondaryMap::<Value, Vec<Value>>::new());
    for op in function.all_ops().into_iter().map(|op| &function[op]) {
        match op.kind {
            OpKind::Select | OpKind::Unary(UnaryOp::Neg | UnaryOp::Abs) => {
                sources[op.results[0]].extend(&op.operands)
            }
            OpKind::Cast if function.ty(op.operands[0]) == function.ty(op.results[0]) => {
                pending.push(op.operands[0])
            }
            OpKind::Unary(_)
            | OpKind::Binary(_)
            | OpKind::Compare(_)
            | OpKind::MulAdd
            | OpKind::Cast => {}
            _ => pending.extend(&op.operands),
        }
        for edge in &op.targets {
            function[edge.block]
                .params
                .iter()
                .zip(&edge.arguments)
                .for_each(|(&param, &it)| sources[param].push(it));
        }
    }
    let mut seen = EntitySet::new();
    while let Some(value) = pending.pop() {
        if seen.insert(value) {
            pending.append(&mut sources[value]);
        }
    }
    seen
}
