//! What work-items do together: atomics, group memory, barriers and warp ops.

use trilby_ir::{BinaryOp::*, *};

use super::{Generator, Number, Together};

const WORDS: [Scalar; 4] = [Scalar::U32, Scalar::U64, Scalar::I32, Scalar::I64];

/// The updates whose order makes no difference to the outcome.
const COMMUTING: [AtomicOp; 6] =
    [AtomicOp::Add, AtomicOp::And, AtomicOp::Or, AtomicOp::Xor, AtomicOp::Min, AtomicOp::Max];

impl Generator<'_> {
    fn atomic(&mut self, op: AtomicOp, operands: &[Value], scalar: Scalar) -> Option<Value> {
        let mut orderings = Ordering::ALL.to_vec();
        orderings.retain(|&ordering| op.allows(ordering));
        let kind = OpKind::Atomic(op, self.choices.pick(&orderings));
        let results = Vec::from_iter((op != AtomicOp::Store).then_some(scalar.into()));
        self.b().push(kind, operands, &results).results.first().copied()
    }

    /// Any atomic access to what no other work-item touches, so that its result can be used.
    pub(super) fn own_atomic(&mut self) {
        let place = match self.choices.either() && self.is_kernel() {
            true => {
                let scalar = self.choices.pick(&[&WORDS[..], &[Scalar::F32, Scalar::F64]].concat());
                self.own_element(scalar.into())
            }
            false => self.place(true),
        };
        let (reference, scalar) = self.leaf(place);
        if !place.is_outside || !matches!(scalar.bits(), 32 | 64) {
            return self.read(place);
        }
        let mut operands = vec![reference];
        let op = if scalar.is_float() {
            // Whole numbers, since a GPU's sum flushes subnormals.
            let [first, second] = [(); 2].map(|()| {
                let whole = self.operand(Scalar::I16);
                self.convert(whole, scalar).value
            });
            self.b().store(reference, first);
            let op = self.choices.pick(&[
                AtomicOp::Add,
                AtomicOp::Swap,
                AtomicOp::Store,
                AtomicOp::Load,
            ]);
            operands.extend((op != AtomicOp::Load).then_some(second));
            op
        } else {
            let mut op = self.choices.pick(AtomicOp::ALL);
            if let AtomicOp::CompareExchange(failure) = &mut op {
                *failure = self.choices.pick(Ordering::ALL).for_load();
                let is_right = self.choices.either();
                operands.push(if is_right {
                    self.b().load(reference)
                } else {
                    self.operand(scalar).value
                });
            }
            operands.extend((op != AtomicOp::Load).then(|| self.operand(scalar).value));
            op
        };
        if let Some(old) = self.atomic(op, &operands, scalar) {
            self.keep(Number::varying(old));
        }
        let now = self.b().load(reference);
        self.keep(Number::varying(now));
    }

    /// An update of a few counters that all work-items share.
    pub(super) fn common_atomic(&mut self) {
        if self.is_kernel() {
            let (scalar, len) = (self.choices.pick(&WORDS), 1 + self.choices.below(4));
            let counters = self.parameter("counters", Type::slice(scalar), len.into());
            self.count_in(counters, scalar);
        }
    }

    fn count_in(&mut self, counters: Value, scalar: Scalar) {
        let ((index, bounds), amount) = (self.index_into(counters), self.operand(scalar).value);
        let (counter, op) =
            (self.b().index(counters, index, bounds), self.choices.pick(&COMMUTING));
        self.atomic(op, &[counter, amount], scalar);
    }

    /// New group memory with one `element` for each work-item, declared or added by the dispatch.
    pub(super) fn group_memory(&mut self, element: Type) -> Value {
        let len = self.group_size();
        if !self.choices.rarely(3) {
            return self.b().shared(Type::array(element, len));
        }
        let offset = self.dispatch.group_bytes.next_multiple_of(element.align());
        self.dispatch.group_bytes = offset + len * element.size();
        let operands =
            [offset, len].map(|number| self.parameter("added", Type::INDEX, number.into()));
        self.b().value(OpKind::SharedSlice, &operands, Type::slice(element))
    }

    /// Has each work-item put a `scalar` in new group memory, and wait for the others.
    fn publish(&mut self, scalar: Scalar) -> Value {
        let (board, id, value) = (
            self.group_memory(scalar.into()),
            self.id(Query::LocalId).value,
            self.operand(scalar).value,
        );
        let b = &mut self.b();
        let own = b.index(board, id, Bounds::Checked);
        b.store(own, value);
        b.effect(OpKind::Barrier, &[]);
        board
    }

    fn read_board(&mut self, board: Value) {
        let (index, bounds) = self.index_into(board);
        let element = self.b().index(board, index, bounds);
        let value = self.b().load(element);
        self.keep(Number::varying(value));
        // The next round of a loop writes it again.
        if !self.frame.labels.is_empty() {
            self.b().effect(OpKind::Barrier, &[]);
        }
    }

    pub(super) fn exchange(&mut self) {
        if self.frame.is_converged && self.is_kernel() {
            let scalar = self.scalar();
            let board = self.publish(scalar);
            self.read_board(board);
        } else if self.frame.is_converged {
            self.b().effect(OpKind::Barrier, &[]);
        }
    }

    pub(super) fn group_atomic(&mut self) {
        if self.frame.is_converged && self.is_kernel() {
            let scalar = self.choices.pick(&WORDS);
            let (board, condition) = (self.publish(scalar), self.condition(false).value);
            let [then, _] = self.b().nest(OpKind::If, &[condition]);
            self.inside(then, false, |g| g.count_in(board, scalar));
            self.b().effect(OpKind::Barrier, &[]);
            self.read_board(board);
        }
    }

    /// A barrier or a vote that some work-items may skip. A GPU promises nothing then, so it skips it whole.
    pub(super) fn maybe_diverge(&mut self) {
        if !self.is_reckless || !self.frame.is_converged {
            return;
        }
        let votes = self.together >= Together::Warps && self.choices.either();
        let (condition, b) = (self.condition(false).value, &mut self.b());
        let is_gpu = b.value(OpKind::RunsOn(Machine::Cuda), &[], Type::BOOL);
        let is_host = b.unary(UnaryOp::Not, is_gpu);
        let takes_part = b.binary(And, is_host, condition);
        let [then, _] = b.nest(OpKind::If, &[takes_part]);
        b.within(then, |b| match votes {
            true => _ = b.value(OpKind::Warp(WarpOp::Ballot), &[condition], Scalar::U32),
            false => b.effect(OpKind::Barrier, &[]),
        });
        // Without this, those that skip could meet the others there in the next round of a loop.
        b.effect(OpKind::Barrier, &[]);
    }

    pub(super) fn warp_op(&mut self) {
        if !self.frame.is_converged {
            return;
        }
        let (op, operands) = match self.choices.below(12) {
            0..3 => (WarpOp::Ballot, vec![self.condition(false).value]),
            3..7 => (WarpOp::Shuffle, [(); 2].map(|()| self.operand(Scalar::U32).value).into()),
            7..11 => {
                let (lane, distance) = (self.id(Query::LocalId).value, self.choices.below(32));
                let (value, op) =
                    (self.operand(Scalar::U32).value, self.choices.pick(&[Xor, Add, Sub]));
                let partner = self.b().binary_with(op, lane, distance.into());
                (WarpOp::Shuffle, vec![value, self.b().cast(partner, Scalar::U32)])
            }
            _ => {
                let op = self.choices.pick(&[PipeOp::Meet, PipeOp::Yield]);
                return self.b().effect(op.into(), &[]);
            }
        };
        let received = self.b().value(OpKind::Warp(op), &operands, Scalar::U32);
        self.keep(Number::varying(received));
    }
}
