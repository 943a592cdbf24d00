//! One work-item: the meaning of each op that is not plain arithmetic.

use trilby_backend_api::Fault;
use trilby_ir::*;

use crate::{
    Dispatch,
    memory::{ADDED_GROUP_MEMORY, GroupMemory, Memory, Problem, Reach, Variables, slice},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
    Running,
    /// At a barrier or a warp op.
    Waiting,
    Finished,
}

pub(crate) struct Item<'a> {
    pub state: State,
    dispatch: &'a Dispatch<'a>,
    group_id: [u64; 3],
    local_id: [u64; 3],
    /// The function that is running, and those that called it, outermost first.
    frame: Frame<'a>,
    callers: Vec<Frame<'a>>,
    private: Variables,
    /// Its latest message, the number of words in that, and those that it has so far.
    message: Option<(&'a Message, u64, Vec<u64>)>,
}

/// One call of a function.
struct Frame<'a> {
    function: &'a Function,
    values: Vec<Bits>,
    /// The op that is running, or has just run.
    current: Op,
    /// The basic block that it is in, and then each body that it has entered.
    cursors: Vec<Cursor>,
}

struct Cursor {
    block: Block,
    next: usize,
    /// The op whose body this is.
    owner: Option<Op>,
}

impl<'a> Item<'a> {
    pub fn new(dispatch: &'a Dispatch<'a>, group_id: [u64; 3], local_id: [u64; 3]) -> Self {
        let frame = Frame::new(dispatch.module.entry(), &dispatch.arguments);
        let (callers, private) = Default::default();
        Self {
            state: State::Running,
            dispatch,
            group_id,
            local_id,
            frame,
            callers,
            private,
            message: None,
        }
    }

    /// Runs until it waits, finishes or polls, and tells whether it polled.
    pub fn run(&mut self, outer: &mut Memory, group: &mut GroupMemory) -> Result<bool, Fault> {
        while self.state == State::Running {
            let op = self.frame.advance();
            if op.kind == OpKind::Poll {
                return Ok(true);
            }
            self.step(op, outer, group).map_err(|problem| self.fault(problem, self.location()))?;
        }
        Ok(false)
    }

    fn step(
        &mut self,
        op: &'a OpData,
        outer: &mut Memory,
        group: &mut GroupMemory,
    ) -> Result<(), Problem> {
        let frame = &mut self.frame;
        let function = frame.function;
        let mut memory = Reach { outer, group, private: &mut self.private };
        let operand = |position: usize| frame.get(op.operands[position]);
        let word = |position: usize| operand(position) as u64;
        let type_of = |position: usize| function.ty(op.operands[position]);
        let element_size = || type_of(0).element().expect("the verifier asks for elements").size();
        let len =
            || type_of(0).referenced_array().map_or((operand(0) >> 64) as u64, |(_, len)| len);

        let result: Bits = match &op.kind {
            OpKind::Const(_)
            | OpKind::Unary(_)
            | OpKind::Binary(_)
            | OpKind::Compare(_)
            | OpKind::MulAdd
            | OpKind::Cast
            | OpKind::Bitcast => eval::arithmetic(function, op, |value| frame.get(value))
                .expect("it is arithmetic")?,
            OpKind::Undefined | OpKind::RunsOn(_) => 0,
            OpKind::Ptx(_) => return Err(Check::misplaced_ptx().into()),
            OpKind::Select => operand(if operand(0) != 0 { 1 } else { 2 }),
            OpKind::Query(query, axis) => self.answer(*query)[*axis as usize].into(),

            OpKind::Variable(ty) => memory.variable(op, ty.size()).into(),
            OpKind::Shared(ty) => memory.shared(op, ty.size()).into(),
            OpKind::SharedSlice if op.operands.is_empty() => ADDED_GROUP_MEMORY.into(),
            OpKind::SharedSlice => slice(ADDED_GROUP_MEMORY + word(0), word(1)),
            OpKind::Table(_, bytes) => memory.outer.table(bytes).into(),
            OpKind::Load | OpKind::Read(_) => {
                memory.load(word(0), function.ty(op.results[0]).size())?
            }
            OpKind::Store | OpKind::Write(_) => {
                return memory.store(word(0), type_of(1).size(), operand(1));
            }
            OpKind::Copy => {
                let size = type_of(0).pointee().expect("the verifier asks for references").size();
                let bytes = memory.read(word(1), size)?.to_vec();
                return memory.write(word(0), &bytes);
            }
            OpKind::Field(position) => {
                let field =
                    type_of(0).referenced_field(*position).expect("the verifier checks fields");
                (word(0) + field.offset).into()
            }
            // Unchecked accesses are checked too.
            OpKind::Index(_) if word(1) >= len() => {
                return Err(Problem::failed(&Check::Index, &[word(1), len()]));
            }
            OpKind::Index(_) => (word(0) + word(1) * element_size()).into(),
            OpKind::Subslice(_) if word(1) > word(2) || word(2) > len() => {
                return Err(Problem::failed(&Check::Range, &[word(1), word(2), len()]));
            }
            OpKind::Subslice(_) => slice(word(0) + word(1) * element_size(), word(2) - word(1)),
            OpKind::AsSlice => slice(word(0), len()),
            OpKind::Len => len().into(),
            OpKind::Offset => word(0).wrapping_add(word(1)).into(),
            OpKind::ToGeneric => operand(0),
            OpKind::Address => word(0).into(),
            OpKind::Message(message) => {
                self.message = Some((message, word(0), Vec::new()));
                return self.finish_message();
            }
            OpKind::Emit => {
                self.message.iter_mut().for_each(|(.., words)| words.push(word(0)));
                return self.finish_message();
            }

            // Work-items take turns, so every access is atomic and in order.
            OpKind::Atomic(AtomicOp::Store, _) => {
                return memory.store(word(0), type_of(1).size(), operand(1));
            }
            OpKind::Atomic(kind, _) => {
                let scalar = function.scalar(op.results[0]);
                let old = memory.load(word(0), scalar.size())?;
                let new = match (kind, kind.arithmetic()) {
                    (_, Some(arithmetic)) => {
                        Some(eval::binary(arithmetic, scalar, old, operand(1))?)
                    }
                    (AtomicOp::Swap, _) => Some(operand(1)),
                    (AtomicOp::CompareExchange, _) => (old == operand(1)).then(|| operand(2)),
                    _ => None,
                };
                new.map_or(Ok(()), |new| memory.store(word(0), scalar.size(), new))?;
                old
            }
            OpKind::Fence(_) | OpKind::Poll => return Ok(()),
            OpKind::Check(_) if operand(0) != 0 => return Ok(()),
            OpKind::Check(check) => {
                return Err(Problem::failed(
                    check,
                    &(1..op.operands.len()).map(word).collect::<Vec<_>>(),
                ));
            }
            OpKind::Unreachable => {
                return Err(Check::Panic("entered unreachable code".into()).into());
            }

            OpKind::Barrier
            | OpKind::Warp(_)
            | OpKind::Call(_)
            | OpKind::Return
            | OpKind::If
            | OpKind::Loop
            | OpKind::For
            | OpKind::Scope
            | OpKind::Break(_)
            | OpKind::Continue(_)
            | OpKind::Jump
            | OpKind::Branch => {
                self.steer(op);
                return Ok(());
            }
        };
        self.frame.set(op.results[0], result);
        Ok(())
    }

    /// Prints the message or panics with it, if it has all its words.
    fn finish_message(&mut self) -> Result<(), Problem> {
        match self.message.take_if(|(_, count, words)| words.len() as u64 == *count) {
            Some((message, _, words)) if message.stream == Stream::Panic => {
                return Err(Check::Panic(message.text(&words).into()).into());
            }
            Some((message, _, words)) => {
                (self.dispatch.print)(self.answer(Query::GlobalId), message, &words)
            }
            None => {}
        }
        Ok(())
    }

    /// Carries out an op that decides what runs next.
    fn steer(&mut self, op: &'a OpData) {
        let frame = &mut self.frame;
        let alternative = usize::from(op.operands.first().is_some_and(|&v| frame.get(v) == 0));
        match op.kind {
            OpKind::If => frame.enter(op.bodies[alternative]),
            OpKind::Loop | OpKind::Scope => frame.enter(op.bodies[0]),
            OpKind::For => frame.begin_round(frame.current, frame.get(op.operands[0])),
            OpKind::Break(label) => _ = frame.leave(label),
            OpKind::Continue(label) => frame.finish_body(label),
            OpKind::Jump | OpKind::Branch => {
                let Target { block, arguments } = &op.targets[alternative];
                frame.set_all(&frame.function[*block].params, &frame.get_all(arguments));
                frame.cursors[0] = Cursor { block: *block, next: 0, owner: None };
            }
            OpKind::Call(callee) => {
                let callee = &self.dispatch.module.functions[callee];
                let callee = Frame::new(callee, &frame.get_all(&op.operands));
                self.callers.push(std::mem::replace(frame, callee));
            }
            OpKind::Return => match self.callers.pop() {
                Some(caller) => {
                    let callee = std::mem::replace(frame, caller);
                    frame.set_all(&frame.op().results, &callee.get_all(&op.operands));
                }
                None => self.state = State::Finished,
            },
            _ => self.state = State::Waiting,
        }
    }

    fn answer(&self, query: Query) -> [u64; 3] {
        let size = self.dispatch.group_size;
        match query {
            Query::GlobalId => {
                [0, 1, 2].map(|axis| self.group_id[axis] * size[axis] + self.local_id[axis])
            }
            Query::LocalId => self.local_id,
            Query::GroupId => self.group_id,
            Query::GlobalSize => self.dispatch.global_size,
            Query::GroupSize => size,
            Query::GroupCount => self.dispatch.group_count(),
        }
    }

    pub fn waiting_at(&self) -> Option<&'a OpData> {
        (self.state == State::Waiting).then(|| self.frame.op())
    }

    /// An operand of the op that it waits at.
    pub fn offered(&self, position: usize) -> Bits {
        self.frame.get(self.frame.op().operands[position])
    }

    /// Goes on from the op that it waits at, with that op's result.
    pub fn resume(&mut self, result: Option<Bits>) {
        self.frame.set_all(&self.frame.op().results, result.as_slice());
        self.state = State::Running;
    }

    /// Whether the two are at one op, through the same calls.
    pub fn is_at_same_place(&self, other: &Self) -> bool {
        self.frames().map(|frame| frame.current).eq(other.frames().map(|frame| frame.current))
    }

    /// The place of the current op, with the calls that led to it.
    pub fn location(&self) -> Location {
        let shown = self.frames().enumerate();
        let shown = shown
            .filter(|(depth, frame)| *depth == 0 || frame.function.kind != FunctionKind::Builtin);
        let places = shown.map(|(_, frame)| frame.op().location.clone());
        places.reduce(|call, place| place.inlined_at(&call)).expect("the entry is always shown")
    }

    pub fn fault(&self, Problem(kind, message): Problem, location: Location) -> Fault {
        Fault::new(self.dispatch.kernel, kind, message, location, self.answer(Query::GlobalId))
    }

    fn frames(&self) -> impl Iterator<Item = &Frame<'a>> {
        self.callers.iter().chain([&self.frame])
    }
}

impl<'a> Frame<'a> {
    fn new(function: &'a Function, arguments: &[Bits]) -> Self {
        let (block, values) = (function.entry(), vec![0; function.value_count()]);
        let cursors = vec![Cursor { block, next: 0, owner: None }];
        let mut frame = Self { function, values, current: function[block].ops[0], cursors };
        frame.set_all(function.params(), arguments);
        frame
    }

    /// Moves to the next op to run.
    fn advance(&mut self) -> &'a OpData {
        loop {
            let cursor = self.cursors.last_mut().expect("a basic block ends with a terminator");
            let block = cursor.block;
            if let Some(&op) = self.function[block].ops.get(cursor.next) {
                cursor.next += 1;
                self.current = op;
                return self.op();
            }
            self.finish_body(block);
        }
    }

    /// Enters a body of the current op.
    fn enter(&mut self, block: Block) {
        self.cursors.push(Cursor { block, next: 0, owner: Some(self.current) });
    }

    /// Leaves `body` and everything inside it, and gives the op that owns it.
    fn leave(&mut self, body: Block) -> Op {
        let left = std::iter::from_fn(|| self.cursors.pop()).find(|cursor| cursor.block == body);
        left.and_then(|cursor| cursor.owner).expect("the verifier checks labels")
    }

    /// Leaves `body`, and enters it again if it belongs to a loop that has rounds left.
    fn finish_body(&mut self, body: Block) {
        self.current = self.leave(body);
        match self.op().kind {
            OpKind::Loop => self.enter(body),
            OpKind::For => {
                let counter = self.function[body].params[0];
                let next =
                    self.function.scalar(counter).truncate(self.get(counter).wrapping_add(1));
                self.begin_round(self.current, next);
            }
            _ => {}
        }
    }

    /// Enters the body of a `for` with its counter at `count`, unless that has reached the end.
    fn begin_round(&mut self, op: Op, count: Bits) {
        let (body, end) = (self.function[op].bodies[0], self.function[op].operands[1]);
        if eval::compare(CompareOp::Lt, self.function.scalar(end), count, self.get(end)) {
            self.set(self.function[body].params[0], count);
            self.enter(body);
        }
    }

    fn op(&self) -> &'a OpData {
        &self.function[self.current]
    }

    fn get(&self, value: Value) -> Bits {
        self.values[value.as_u32() as usize]
    }

    fn get_all(&self, values: &[Value]) -> Vec<Bits> {
        values.iter().map(|&value| self.get(value)).collect()
    }

    fn set(&mut self, value: Value, bits: Bits) {
        self.values[value.as_u32() as usize] = bits;
    }

    fn set_all(&mut self, values: &[Value], bits: &[Bits]) {
        values.iter().zip(bits).for_each(|(&value, &bits)| self.set(value, bits));
    }
}
