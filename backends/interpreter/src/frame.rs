//! One call of a function: its values, and where it is among the blocks and nested bodies.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use trilby_ir::*;

use crate::program::{Routine, Step};

#[derive(Clone)]
pub(crate) struct Frame<'a> {
    pub function: &'a Function,
    /// The op that is running, or has just run.
    pub current: &'a OpData,
    routine: &'a Routine<'a>,
    values: Box<[Bits]>,
    /// The lanes of each vector that has been given any. The others are like their `values`.
    vectors: FxHashMap<Value, Rc<[Bits]>>,
    /// The innermost block, and the ops of it that are still to come.
    cursor: Cursor<'a>,
    /// The blocks around that, outermost first, each with the op that it waits for.
    outer: SmallVec<[(Cursor<'a>, &'a OpData); 3]>,
}

#[derive(Clone, Copy)]
struct Cursor<'a> {
    block: Block,
    rest: &'a [Step<'a>],
}

impl<'a> Frame<'a> {
    pub fn new(routine: &'a Routine<'a>, arguments: impl IntoIterator<Item = Bits>) -> Self {
        let function = routine.function;
        let cursor = Cursor { block: function.entry(), rest: &routine.blocks[function.entry()] };
        let (current, values) = (cursor.rest[0].op, routine.initial[..].into());
        let (vectors, outer) = (FxHashMap::default(), smallvec![]);
        let mut frame = Self { function, current, routine, values, vectors, cursor, outer };
        frame.set_all(function.params(), arguments);
        frame
    }

    /// Moves to the next op, unless a body has run to its end.
    #[inline]
    pub fn advance(&mut self) -> Option<&'a Step<'a>> {
        let step = self.cursor.rest.split_off_first()?;
        self.current = step.op;
        Some(step)
    }

    /// The innermost block.
    pub fn block(&self) -> Block {
        self.cursor.block
    }

    /// Goes to another basic block.
    pub fn jump(&mut self, Edge { block, arguments }: &Edge) {
        if !self.vectors.is_empty() {
            let lanes: Vec<_> =
                arguments.iter().map(|value| self.vectors.get(value).cloned()).collect();
            for (&param, lanes) in self.function[*block].params.iter().zip(lanes) {
                self.vectors.extend(lanes.map(|lanes| (param, lanes)));
            }
        }
        if !arguments.is_empty() {
            let arguments: SmallVec<[Bits; 8]> = self.get_all(arguments).collect();
            self.set_all(&self.function[*block].params, arguments);
        }
        self.cursor = self.start_of(*block);
    }

    /// Enters a body of the current op.
    #[inline]
    pub fn enter(&mut self, body: Block) {
        self.outer.push((self.cursor, self.current));
        self.cursor = self.start_of(body);
    }

    /// Enters a body that does not repeat, unless it is empty.
    #[inline]
    pub fn enter_once(&mut self, body: Block) {
        if !self.routine.blocks[body].is_empty() {
            self.enter(body);
        }
    }

    /// Leaves `body` and everything inside it, for the op that owns it.
    pub fn leave(&mut self, body: Block) {
        loop {
            let left = self.cursor.block;
            (self.cursor, self.current) = self.outer.pop().expect("the verifier checks labels");
            if left == body {
                return;
            }
        }
    }

    /// Leaves `body`, enters it again if it belongs to a loop that has rounds left, and tells
    /// whether it did.
    #[inline]
    pub fn finish_body(&mut self, body: Block) -> bool {
        self.leave(body);
        match self.current.kind {
            OpKind::Loop => {
                self.enter(body);
                true
            }
            OpKind::For => {
                let counter = self.function[body].params[0];
                let next = self.get(counter).wrapping_add(1);
                self.begin_round(self.function.scalar(counter).truncate(next))
            }
            _ => false,
        }
    }

    /// Enters the body of the current `for` with its counter at `count`, unless that has reached the
    /// end, and tells whether it did.
    pub fn begin_round(&mut self, count: Bits) -> bool {
        let (body, end) = (self.current.bodies[0], self.current.operands[1]);
        let more = eval::compare(CompareOp::Lt, self.function.scalar(end), count, self.get(end));
        if more {
            self.set(self.function[body].params[0], count);
            self.enter(body);
        }
        more
    }

    /// Whether the two are about to run the same op, in the same round of each `for`.
    pub fn is_level_with(&self, other: &Self) -> bool {
        let counted = self.outer.iter().filter(|(_, owner)| owner.kind == OpKind::For);
        let mut bounds =
            counted.flat_map(|(_, op)| [self.function[op.bodies[0]].params[0], op.operands[1]]);
        std::ptr::eq(self.routine, other.routine)
            && self.cursor.block == other.cursor.block
            && self.cursor.rest.len() == other.cursor.rest.len()
            && bounds.all(|value| self.get(value) == other.get(value))
    }

    #[inline]
    pub fn get(&self, value: Value) -> Bits {
        self.values[value.as_u32() as usize]
    }

    /// One lane of a vector. A scalar is the same in all.
    pub fn lane(&self, value: Value, lane: usize) -> Bits {
        self.vectors.get(&value).map_or(self.get(value), |lanes| lanes[lane])
    }

    pub fn set_lanes(&mut self, value: Value, lanes: Rc<[Bits]>) {
        match *lanes {
            [scalar] => self.set(value, scalar),
            _ => _ = self.vectors.insert(value, lanes),
        }
    }

    pub fn get_all(&self, values: &[Value]) -> impl Iterator<Item = Bits> {
        values.iter().map(|&value| self.get(value))
    }

    #[inline]
    pub fn set(&mut self, value: Value, bits: Bits) {
        self.values[value.as_u32() as usize] = bits;
    }

    pub fn set_all(&mut self, values: &[Value], bits: impl IntoIterator<Item = Bits>) {
        values.iter().zip(bits).for_each(|(&value, bits)| self.set(value, bits));
    }

    fn start_of(&self, block: Block) -> Cursor<'a> {
        Cursor { block, rest: &self.routine.blocks[block] }
    }
}
