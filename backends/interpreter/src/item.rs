//! One work-item: the meaning of each op that is not plain arithmetic.

use trilby_ir::*;
use trilby_runtime::Fault;

use crate::{
    Dispatch, Who,
    bus::Bus,
    frame::Frame,
    memory::{Address, Memory, Problem, Reach},
    program::Step,
    vector,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
    Running,
    /// At a barrier, a warp op, a meeting of its warpgroup or a `host` op.
    Waiting,
    Finished,
    /// It faulted, but its group has something more telling to report.
    Failed,
}

/// What a work-item has just done that the checker or the profiler may care about.
#[derive(Clone, Copy)]
pub(crate) enum Event {
    Access(Access),
    Fence(Ordering),
    /// It went to the target at this position of a `jump` or `branch`.
    Jumped(usize),
    /// It went round a loop.
    Looped,
}

/// An access to one value, outside the work-item's own variables.
#[derive(Clone, Copy)]
pub(crate) struct Access {
    pub address: Address,
    pub size: u64,
    pub reads: bool,
    /// If it writes, the bits that this changed.
    pub changed: Option<Bits>,
    /// Its ordering, if it is atomic.
    pub atomic: Option<Ordering>,
    /// If it is an asynchronous copy, the mbarrier that tells of its end.
    pub mbarrier: Option<Address>,
}

#[derive(Clone)]
pub(crate) struct Item<'a> {
    pub state: State,
    pub who: Who,
    /// The function that is running, and those that called it, outermost first.
    pub frame: Frame<'a>,
    pub callers: Vec<Frame<'a>>,
    pub private: Box<[u8]>,
    pub dispatch: &'a Dispatch<'a>,
    /// Its latest message, the number of words in that, and those that it has so far.
    message: Option<(&'a Message, u64, Vec<u64>)>,
}

impl<'a> Item<'a> {
    pub fn new(dispatch: &'a Dispatch<'a>, who: Who) -> Self {
        let Dispatch { program, arguments, .. } = dispatch;
        Self {
            state: State::Running,
            who,
            frame: Frame::new(&program.routines[program.entry], arguments.iter().copied()),
            callers: Vec::new(),
            private: vec![0; program.private_bytes as usize].into(),
            dispatch,
            message: None,
        }
    }

    /// Runs until it stops or has added to `events`. It shows itself to `before` ahead of each op.
    pub fn run(
        &mut self,
        outer: &mut Memory,
        group: &mut [u8],
        events: &mut Vec<Event>,
        mut before: impl FnMut(&Self),
    ) -> Result<(), Problem> {
        while self.state == State::Running && events.is_empty() {
            if let Some(step) = self.frame.advance() {
                before(self);
                self.step(step, outer, group, events)?;
            } else if self.frame.finish_body(self.frame.block()) {
                events.push(Event::Looped);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn step(
        &mut self,
        step: &Step<'a>,
        outer: &mut Memory,
        group: &mut [u8],
        events: &mut Vec<Event>,
    ) -> Result<(), Problem> {
        let (op, frame) = (step.op, &self.frame);
        let mut memory = Bus { reach: Reach { outer, group, private: &mut self.private }, events };
        if step.has_vectors {
            return vector::step(op, &mut self.frame, &mut memory);
        }
        let operand = |position: usize| frame.get(step.operands[position]);
        let word = |position: usize| operand(position) as u64;
        let address = |position: usize| Address(word(position));
        let element = |index: u64| address(0).plus(index.wrapping_mul(step.bytes));
        let len = || step.len.unwrap_or_else(|| (operand(0) >> 64) as u64);

        let result: Bits = match &op.kind {
            OpKind::Const(_)
            | OpKind::Undefined
            | OpKind::RunsOn(_)
            | OpKind::Variable(_)
            | OpKind::Shared(_)
            | OpKind::Table(..) => unreachable!("the program has settled these"),
            OpKind::Lanes(_) | OpKind::Permute(_) | OpKind::Vector(_) => {
                unreachable!("these have vectors")
            }
            OpKind::Unary(kind) => eval::unary(*kind, step.scalars[0], operand(0)),
            OpKind::Binary(kind) => eval::binary(*kind, step.scalars[0], operand(0), operand(1))?,
            OpKind::Compare(kind) => {
                eval::compare(*kind, step.scalars[0], operand(0), operand(1)).into()
            }
            OpKind::MulAdd => eval::mul_add(step.scalars[0], operand(0), operand(1), operand(2)),
            OpKind::Cast => eval::cast(step.scalars[0], step.scalars[1], operand(0)),
            OpKind::Bitcast => operand(0),
            OpKind::Ptx(_) | OpKind::Intrinsic(_) => return Err(Check::misplaced_ptx().into()),
            OpKind::Select => operand(if operand(0) != 0 { 1 } else { 2 }),
            OpKind::Query(query, axis) => self.answer(*query)[*axis as usize].into(),

            OpKind::SharedSlice => {
                let start = self.dispatch.program.added_group_memory();
                if op.operands.is_empty() {
                    start.into()
                } else {
                    start.plus(word(0)).slice(word(1))
                }
            }
            OpKind::Load | OpKind::Read(_) => memory.load(address(0), step.bytes)?,
            OpKind::Store | OpKind::Write(_) => {
                return memory.store(address(0), step.bytes, operand(1));
            }
            OpKind::Tensor(TensorOp::Pipe(PipeOp::StoreInFlight)) => {
                memory.store(address(0), step.bytes, operand(1))?;
                if let Some(Event::Access(access)) = events.last_mut() {
                    access.mbarrier = Some(address(2));
                }
                return Ok(());
            }
            OpKind::Tensor(TensorOp::Pipe(PipeOp::Yield)) => return Ok(()),
            OpKind::Tensor(op) if op.needs().is_some() => {
                return Err(Check::missing_hardware().into());
            }
            OpKind::Copy => {
                let ty = frame.function.ty(op.operands[0]).pointee();
                let ty = ty.expect("the verifier asks for references");
                return memory.copy(address(0), address(1), ty);
            }
            OpKind::Field(_) => address(0).plus(step.bytes).into(),
            // Unchecked accesses are checked too.
            OpKind::Index(_) if word(1) >= len() => {
                return Err(Problem::failed(&Check::Index, &[word(1), len()]));
            }
            OpKind::Index(_) => element(word(1)).into(),
            OpKind::Subslice(_) if word(1) > word(2) || word(2) > len() => {
                return Err(Problem::failed(&Check::Range, &[word(1), word(2), len()]));
            }
            OpKind::Subslice(_) => element(word(1)).slice(word(2) - word(1)),
            OpKind::AsSlice => address(0).slice(len()),
            OpKind::Regroup => {
                let [from, to] =
                    [op.operands[0], op.results[0]].map(|value| frame.function.ty(value));
                let way = Regrouping::of(from, to).expect("the verifier checks the way");
                address(0).slice(way.length(len()))
            }
            OpKind::Len => len().into(),
            OpKind::Offset => address(0).plus(word(1)).into(),
            OpKind::ToGeneric | OpKind::Pointer => operand(0),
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
            OpKind::Atomic(kind, ordering) => {
                let result = op.results.first();
                let scalar = frame.function.scalar(*result.unwrap_or(&step.operands[1]));
                let old = memory.reach.load(address(0), scalar.size())?;
                let new = match (kind, kind.arithmetic()) {
                    (_, Some(arithmetic)) => {
                        Some(eval::binary(arithmetic, scalar, old, operand(1))?)
                    }
                    (AtomicOp::Store | AtomicOp::Swap, _) => Some(operand(1)),
                    (AtomicOp::CompareExchange(_), _) => (old == operand(1)).then(|| operand(2)),
                    _ => None,
                };
                new.map_or(Ok(()), |new| memory.reach.store(address(0), scalar.size(), new))?;
                memory.announce(Access {
                    address: address(0),
                    size: scalar.size(),
                    reads: result.is_some(),
                    changed: new.map(|new| new ^ old),
                    atomic: Some(match (kind, new) {
                        (AtomicOp::CompareExchange(failure), None) => *failure,
                        _ => *ordering,
                    }),
                    mbarrier: None,
                });
                if result.is_none() {
                    return Ok(());
                }
                old
            }
            OpKind::Fence(ordering) => {
                events.push(Event::Fence(*ordering));
                return Ok(());
            }
            // A fault ends the whole dispatch at once.
            OpKind::Poll | OpKind::Unroll(_) | OpKind::Prefetch => return Ok(()),
            OpKind::Check(_) if operand(0) != 0 => return Ok(()),
            OpKind::Check(check) => {
                let details: Vec<u64> =
                    frame.get_all(&op.operands[1..]).map(|bits| bits as u64).collect();
                return Err(Problem::failed(check, &details));
            }
            OpKind::Unreachable => return Err(Check::unreachable().into()),

            OpKind::If => {
                let body = op.bodies[usize::from(operand(0) == 0)];
                self.frame.enter_once(body);
                return Ok(());
            }
            OpKind::Barrier
            | OpKind::Warp(_)
            | OpKind::Host(_)
            | OpKind::Tensor(_)
            | OpKind::Call(_)
            | OpKind::Return
            | OpKind::Loop
            | OpKind::For
            | OpKind::Scope
            | OpKind::Break(_)
            | OpKind::Continue(_)
            | OpKind::Jump
            | OpKind::Branch => {
                self.steer(op, events);
                return Ok(());
            }
        };
        self.frame.set(step.result, result);
        Ok(())
    }

    /// Prints the message or panics with it, if it has all its words.
    fn finish_message(&mut self) -> Result<(), Problem> {
        match self.message.take_if(|(_, count, words)| words.len() as u64 == *count) {
            Some((message, _, words)) if message.stream == Stream::Panic => {
                return Err(Check::Panic(message.text(&words).into()).into());
            }
            Some((message, _, words)) => (self.dispatch.print)(self.global_id(), message, &words),
            None => {}
        }
        Ok(())
    }

    /// Carries out an op that decides what runs next.
    #[inline(never)]
    fn steer(&mut self, op: &'a OpData, events: &mut Vec<Event>) {
        let frame = &mut self.frame;
        match op.kind {
            OpKind::Loop | OpKind::Scope => frame.enter(op.bodies[0]),
            OpKind::For => _ = frame.begin_round(frame.get(op.operands[0])),
            OpKind::Break(label) => frame.leave(label),
            OpKind::Continue(label) => {
                events.extend(frame.finish_body(label).then_some(Event::Looped));
            }
            OpKind::Jump | OpKind::Branch => {
                let alternative =
                    usize::from(op.operands.first().is_some_and(|&v| frame.get(v) == 0));
                let (from, target) = (frame.block(), &op.targets[alternative]);
                frame.jump(target);
                events.push(Event::Jumped(alternative));
                // Every cycle has an edge that does not go forwards.
                events.extend((target.block <= from).then_some(Event::Looped));
            }
            OpKind::Call(callee) => {
                let callee = &self.dispatch.program.routines[callee];
                let callee = Frame::new(callee, frame.get_all(&op.operands));
                self.callers.push(std::mem::replace(frame, callee));
            }
            OpKind::Return => match self.callers.pop() {
                Some(caller) => {
                    let callee = std::mem::replace(frame, caller);
                    frame.set_all(&frame.current.results, callee.get_all(&op.operands));
                }
                None => self.state = State::Finished,
            },
            _ => self.state = State::Waiting,
        }
    }

    #[inline(never)]
    fn answer(&self, query: Query) -> [u64; 3] {
        match query {
            Query::GlobalId => self.global_id(),
            Query::LocalId => self.dispatch.local_id(self.who),
            Query::GroupId => self.dispatch.group_id(self.who),
            Query::GlobalSize => self.dispatch.global_size,
            Query::GroupSize => self.dispatch.group_size,
            Query::GroupCount => self.dispatch.group_count(),
        }
    }

    pub fn global_id(&self) -> [u64; 3] {
        self.dispatch.global_id(self.who)
    }

    pub fn waiting_at(&self) -> Option<&'a OpData> {
        (self.state == State::Waiting).then_some(self.frame.current)
    }

    /// An operand of the current op.
    pub fn operand(&self, position: usize) -> Bits {
        self.frame.get(self.frame.current.operands[position])
    }

    /// Goes on from the op that it waits at, with that op's result.
    pub fn resume(&mut self, result: Option<Bits>) {
        self.frame.set_all(&self.frame.current.results, result);
        self.state = State::Running;
    }

    /// Whether the two are at one op, through the same calls.
    pub fn is_at_same_place(&self, other: &Self) -> bool {
        let op = |frame: &Frame<'a>| std::ptr::from_ref(frame.current);
        op(&self.frame) == op(&other.frame)
            && self.callers.iter().map(op).eq(other.callers.iter().map(op))
    }

    /// The place of the current op, with the calls that led to it.
    pub fn location(&self) -> Location {
        let shown = self.frames().enumerate();
        let shown = shown
            .filter(|(depth, frame)| *depth == 0 || frame.function.kind != FunctionKind::Builtin);
        let places = shown.map(|(_, frame)| frame.current.location.clone());
        places.reduce(|call, place| place.inlined_at(&call)).expect("the entry is always shown")
    }

    pub fn fault(&self, Problem(kind, message): Problem, location: Location) -> Fault {
        Fault::new(self.dispatch.kernel, kind, message.into(), location, self.global_id())
    }

    /// Its calls, outermost first.
    pub fn frames(&self) -> impl Iterator<Item = &Frame<'a>> {
        self.callers.iter().chain([&self.frame])
    }
}
