//! Branches, loops, exits and calls. Where a group has come together, only a uniform condition may
//! leave a body that goes on to a barrier.

use trilby_ir::{BinaryOp::*, *};

use super::{Frame, Generator, Label, MAX_DEPTH, Number, Place};
use crate::data;

impl Generator<'_> {
    /// Whether the next body keeps the group together.
    fn stays_together(&mut self) -> bool {
        self.choices.either() && self.frame.is_converged
    }

    fn nested_block(&mut self) {
        if self.depth <= MAX_DEPTH {
            self.block();
        }
    }

    /// A variable that carries a number out of a body.
    fn carrier(&mut self) -> Value {
        let scalar = self.scalar();
        let (variable, first) = (self.b().variable(scalar), self.operand(scalar).value);
        self.b().store(variable, first);
        self.frame.places.push(Place { value: variable, is_writable: true, is_outside: false });
        variable
    }

    /// Writes statements that see what `carrier` holds, and then change it.
    fn carry(&mut self, carrier: Value) {
        let old = self.b().load(carrier);
        self.frame.numbers.push(Number::varying(old));
        self.nested_block();
        let scalar = self.frame.function.scalar(old);
        let (step, op) = (self.operand(scalar).value, self.choices.pick(&[Add, Xor, Max]));
        let new = if op.domain().contains(scalar) { self.b().binary(op, old, step) } else { step };
        self.b().store(carrier, new);
    }

    fn collect(&mut self, carrier: Value) {
        let last = self.b().load(carrier);
        self.keep(Number::varying(last));
    }

    pub(super) fn branch(&mut self) {
        let (is_uniform, carrier) = (self.stays_together(), self.carrier());
        let condition = self.condition(is_uniform);
        let [then, otherwise] = self.b().nest(OpKind::If, &[condition.value]);
        self.inside(then, condition.is_uniform, |g| g.carry(carrier));
        if self.choices.either() {
            self.inside(otherwise, condition.is_uniform, |g| g.carry(carrier));
        }
        self.collect(carrier);
    }

    /// A branch that is taken where a number equals a constant, and that goes on to use the number.
    pub(super) fn known_value(&mut self) {
        let (scalar, carrier) = (self.integer(), self.carrier());
        let (bits, noise) =
            (data::number(scalar, &mut self.choices.source()), self.operand(scalar));
        let b = &mut self.b();
        let low = b.binary_with(And, noise.value, 1);
        let value = b.binary_with(Add, low, bits);
        let is_known = b.compare_with(CompareOp::Eq, value, bits);
        let [then, _] = b.nest(OpKind::If, &[is_known]);
        self.inside(then, false, |g| {
            let known = g.reinterpret(Number::varying(value));
            let result = g.any_op(known);
            g.keep(result);
            g.carry(carrier);
        });
        self.collect(carrier);
    }

    pub(super) fn scope(&mut self) {
        let (is_uniform, carrier) = (self.stays_together(), self.carrier());
        let [body] = self.b().nest(OpKind::Scope, &[]);
        self.labelled(body, false, is_uniform, |g| g.carry(carrier));
        self.collect(carrier);
    }

    fn labelled(
        &mut self,
        body: Block,
        repeats: bool,
        is_uniform: bool,
        write: impl FnOnce(&mut Self),
    ) {
        self.frame.labels.push(Label { body, repeats, is_converged: is_uniform });
        self.inside(body, is_uniform, |g| {
            if repeats && g.choices.rarely(4) {
                let times = g.choices.pick(&[0, 1, 2, 3]);
                g.b().effect(OpKind::Unroll(times), &[]);
            }
            write(g);
        });
        self.frame.labels.pop();
    }

    /// A `for` of a few rounds, from zero or from anywhere in any type.
    pub(super) fn counted_loop(&mut self) {
        let (is_uniform, carrier) = (self.stays_together(), self.carrier());
        let rounds = self.at_most(if self.depth == 0 { 5 } else { 2 }, is_uniform);
        let start = match self.choices.below(3) {
            0 => self.given(0),
            1 => self.bounded(is_uniform),
            _ => {
                let scalar = self.integer();
                self.operand_where(scalar, is_uniform)
            }
        };
        let count = self.convert(rounds, self.frame.function.scalar(start.value)).value;
        let end = self.b().binary(Add, start.value, count);
        let (body, value) = self.b().for_range(start.value, end);
        let most =
            start.most.zip(rounds.most).map(|(start, rounds)| (start + rounds).saturating_sub(1));
        self.labelled(body, true, is_uniform, |g| {
            g.frame.numbers.push(Number { value, is_uniform, most });
            g.carry(carrier);
        });
        self.collect(carrier);
    }

    /// A `loop` with a counter that moves in any way, and fuel that ends it soon.
    pub(super) fn open_loop(&mut self) {
        let (is_uniform, carrier, scalar) = (self.stays_together(), self.carrier(), self.integer());
        let [start, end, step] = [(); 3].map(|()| self.operand_where(scalar, is_uniform).value);
        let rounds = self.at_most(if self.depth == 0 { 5 } else { 2 }, is_uniform).value;
        let (test, op) =
            (self.choices.pick(CompareOp::ALL), self.choices.pick(&[Add, Add, Sub, Shr, Mul]));
        let (is_tested, b) = (self.choices.either(), &mut self.b());
        let [counter, fuel] = [start, rounds].map(|first| {
            let variable = b.variable(b.ty(first));
            b.store(variable, first);
            variable
        });
        let [body] = b.nest(OpKind::Loop, &[]);
        self.labelled(body, true, is_uniform, |g| {
            let b = &mut g.b();
            let (current, left) = (b.load(counter), b.load(fuel));
            let own = is_tested.then(|| b.compare(test, current, end));
            for goes_on in own.into_iter().chain([b.compare_with(CompareOp::Gt, left, 0)]) {
                let [_, otherwise] = b.nest(OpKind::If, &[goes_on]);
                b.within(otherwise, |b| b.effect(OpKind::Break(body), &[]));
            }
            let (next, less) = (b.binary(op, current, step), b.binary_with(Sub, left, 1));
            b.store(counter, next);
            b.store(fuel, less);
            g.frame.numbers.extend([left, current].map(|value| Number {
                value,
                is_uniform,
                most: None,
            }));
            g.carry(carrier);
        });
        self.collect(counter);
        self.collect(carrier);
    }

    /// A `loop` that only the test of its counter ends. The counter may wrap on the way.
    pub(super) fn stepped_loop(&mut self) {
        let scalar = self.integer();
        // A step is a large part of the type's range.
        let [start, end, step] = [(); 3].map(|()| {
            let top = Bits::from(self.choices.below(32)) << (scalar.bits() - 5);
            scalar.truncate(top.wrapping_sub(self.choices.below(2).into()))
        });
        let test = self.choices.pick(CompareOp::ALL);
        let next = |&counter: &Bits| Some(scalar.truncate(counter.wrapping_add(step)));
        let mut counters =
            std::iter::successors(Some(start), next).take(if self.depth == 0 { 9 } else { 4 });
        let Some(rounds @ 1..) = counters.position(|now| !eval::compare(test, scalar, now, end))
        else {
            return self.counted_loop();
        };
        let (is_uniform, carrier, b) = (self.stays_together(), self.carrier(), &mut self.b());
        let [counter, round] = [(scalar, start), (Scalar::U64, 0)].map(|(scalar, first)| {
            let (variable, first) = (b.variable(scalar), b.constant(scalar, first));
            b.store(variable, first);
            variable
        });
        let [body] = b.nest(OpKind::Loop, &[]);
        self.labelled(body, true, is_uniform, |g| {
            let b = &mut g.b();
            let (current, value) = (b.load(counter), b.load(round));
            let goes_on = b.compare_with(test, current, end);
            let [_, otherwise] = b.nest(OpKind::If, &[goes_on]);
            b.within(otherwise, |b| b.effect(OpKind::Break(body), &[]));
            let (next, later) = (b.binary_with(Add, current, step), b.binary_with(Add, value, 1));
            b.store(counter, next);
            b.store(round, later);
            let is_last = b.compare_with(CompareOp::Ge, value, rounds as Bits - 1);
            g.keep(Number { value: is_last, is_uniform, most: None });
            g.frame.numbers.push(Number { value, is_uniform, most: Some(rounds as u64 - 1) });
            g.carry(carrier);
        });
        self.collect(carrier);
    }

    /// Under some condition: a `break`, a `continue` or a `return`.
    pub(super) fn maybe_leave(&mut self) {
        let returns = self.choices.rarely(6);
        let label = self.choices.recent(&self.frame.labels).filter(|_| !returns);
        let is_uniform = label.map_or(self.frame.began_converged, |label| label.is_converged);
        if is_uniform && !self.frame.is_converged {
            return;
        }
        let (condition, goes_on) = (self.condition(is_uniform).value, self.choices.either());
        let bodies: [Block; 2] = self.b().nest(OpKind::If, &[condition]);
        let body = self.choices.pick(&bodies);
        self.inside(body, is_uniform, |g| {
            if g.choices.rarely(4) {
                g.nested_block();
            }
            match label {
                Some(Label { body, repeats: true, .. }) if goes_on => {
                    g.b().effect(OpKind::Continue(body), &[])
                }
                Some(Label { body, .. }) => g.b().effect(OpKind::Break(body), &[]),
                None => g.finish(),
            }
        });
    }

    pub(super) fn call(&mut self) {
        let mut arguments = vec![self.frame.digest];
        let callee = match (self.choices.rarely(3), self.choices.recent(&self.reusable)) {
            (true, Some(known)) => {
                let helper = &self.helpers[known];
                let scalars: Vec<Scalar> =
                    helper.params()[1..].iter().map(|&param| helper.scalar(param)).collect();
                arguments.extend(scalars.into_iter().map(|scalar| self.operand(scalar).value));
                known
            }
            _ => self.helper(&mut arguments),
        };
        let returns = self.helpers[callee].returns.clone();
        for result in self.b().push(OpKind::Call(callee), &arguments, &returns).results.clone() {
            self.keep(Number::varying(result));
        }
    }

    /// Writes a device function, and adds to `arguments` what it takes.
    fn helper(&mut self, arguments: &mut Vec<Value>) -> trilby_ir::FunctionId {
        let kind =
            self.choices.pick(&[FunctionKind::Device, FunctionKind::Device, FunctionKind::Builtin]);
        let mut frame = Frame::new(kind, self.stays_together());
        for _ in 0..self.choices.below(4) {
            let entry = frame.function.entry();
            if self.choices.rarely(3) {
                let place = self.place(false);
                arguments.push(place.value);
                frame.places.push(Place {
                    value: frame.function.add_param(entry, self.ty(place.value)),
                    ..place
                });
            } else {
                let scalar = self.scalar();
                arguments.push(self.operand(scalar).value);
                frame.numbers.push(Number::varying(frame.function.add_param(entry, scalar.into())));
            }
        }
        frame.function.returns = (0..self.choices.below(3)).map(|_| self.scalar().into()).collect();
        let is_reusable = frame.places.is_empty() && !frame.is_converged;
        let caller = std::mem::replace(&mut self.frame, frame);
        self.inside(self.frame.block, true, |g| {
            g.nested_block();
            g.finish();
        });
        let id = self.helpers.push(std::mem::replace(&mut self.frame, caller).into_function());
        self.reusable.extend(is_reusable.then_some(id));
        id
    }
}
