//! Widening and predication. Writes the code of a gang: here its blocks and masks, and in the submodules its ops.
//!
//! A value that is not varying is computed for the first lane alone, and made a vector where one is
//! needed. Masks and block parameters pass through variables, which later become values again.

mod arithmetic;
mod atomics;
mod checks;
mod memory;
mod serial;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use trilby_ir::*;

use super::{Gang, Masks, Uniformity, VectorUnit, lane_loop::any};

/// Gives the vector code. A gang begins in the `quick` copy, if there is one.
pub(super) fn run(general: &Gang, quick: Option<&Gang>, unit: &VectorUnit) -> Function {
    let (source, mut function) = (&general.function, general.function.empty_copy());
    let (mut b, mut common) = (Builder::new(&mut function), FxHashMap::default());
    let memory =
        source[source.entry()].ops.iter().filter(|&&op| source.effect(op) == Effect::Allocates);
    for &param in source.params() {
        common.insert(param, b.function.add_param(b.block, source.ty(param).clone()));
    }
    for op in memory.map(|&op| &source[op]) {
        let ty = source.ty(op.results[0]).clone();
        common.insert(op.results[0], b.at(&op.location).value(op.kind.clone(), &[], ty));
    }
    common
        .iter()
        .for_each(|(&old, &new)| b.function.suggest_name(new, source.name_of(old).cloned()));
    let again = b.function.add_block();
    let first = quick.map_or(again, |_| b.function.add_block());
    b.jump(first, &[]);
    for (gang, start) in quick.map(|quick| (quick, first)).into_iter().chain([(general, again)]) {
        let (bases, variables, masks, heads) = Default::default();
        let (b, width, values) = (Builder::new(&mut function), gang.lane_map.width, common.clone());
        Emitter {
            gang,
            source,
            b,
            width,
            again,
            values,
            bases,
            variables,
            masks,
            heads,
            mask: None,
            masks_are_absent: unit.masks == Masks::Absent,
        }
        .copy(start);
    }
    function
}

struct Emitter<'a> {
    gang: &'a Gang,
    source: &'a Function,
    b: Builder<'a>,
    width: u32,
    masks_are_absent: bool,
    /// The start of the general copy.
    again: Block,
    /// A vector for each value that is varying, and the first lane's scalar for each other.
    values: FxHashMap<Value, Value>,
    /// The pointer that a varying pointer's lanes are offsets from. Without one they are addresses.
    bases: FxHashMap<Value, Value>,
    /// The variable for each parameter of a block.
    variables: FxHashMap<Value, Value>,
    /// The lanes with which each block ran.
    masks: FxHashMap<Block, Option<Value>>,
    /// For each block: where its code begins, and the variable for the lanes that are bound for it.
    heads: FxHashMap<Block, (Block, Value)>,
    /// The lanes that are running, unless all are. There is always one.
    mask: Option<Value>,
}

impl<'a> Emitter<'a> {
    fn copy(&mut self, start: Block) {
        let (nest, mut guests) = (&self.gang.nest, SecondaryMap::<Block, Vec<Block>>::new());
        for &block in &nest.order {
            let head = nest.home[block].map_or(start, |_| self.b.function.add_block());
            self.b.function[head].cold = self.source[block].cold || nest.doomed.contains(block);
            let lanes = self.b.variable(Type::Vector(Scalar::Bool, self.width));
            self.b.function.suggest_name(lanes, Some("mask".into()));
            self.heads.insert(block, (head, lanes));
            let Some(home) = nest.home[block] else { continue };
            guests[home].push(block);
            for &param in &self.source[block].params {
                let variable = self.b.variable(self.type_for(param));
                self.b.function.suggest_name(variable, self.source.name_of(param).cloned());
                self.variables.insert(param, variable);
            }
        }
        nest.order.iter().for_each(|&block| self.block(block, &guests[block]));
    }

    /// `guests` are the blocks whose home it is. Their variables begin afresh here.
    fn block(&mut self, block: Block, guests: &[Block]) {
        let (source, nest, masking) =
            (self.source, &self.gang.nest, &self.gang.linearization.0[block]);
        let ((head, lanes), ops) = (self.heads[&block], &source[block].ops);
        self.b.switch_to(head).at(&source[ops[0]].location);
        let serial = self.gang.serial.iter().find(|found| found.blocks.contains(&block));
        if serial.is_some_and(|found| found.header != block) {
            return self.b.effect(OpKind::Unreachable, &[]);
        }
        self.mask = match (masking.pending.first(), nest.home[block]) {
            _ if nest.doomed.contains(block) => Some(self.b.load(lanes)),
            (None, _) => None,
            (_, Some(home)) if masking.rejoins => self.masks[&home],
            (Some(&next), _) => {
                let mask = self.b.load(lanes);
                if masking.may_be_empty {
                    let (has_lanes, body) = (any(&mut self.b, mask), self.b.function.add_block());
                    self.b.branch(has_lanes, body, self.heads[&nest.order[next]].0);
                    self.b.switch_to(body);
                }
                Some(mask)
            }
        };
        self.masks.insert(block, self.mask);
        for &param in source[block].params.iter().filter(|_| block != source.entry()) {
            let value = self.constant(param).unwrap_or_else(|| self.b.load(self.variables[&param]));
            self.values.insert(param, value);
        }
        if let Some(found) = serial {
            return self.serial_loop(found);
        }
        let (&last, ops) = ops.split_last().expect("a basic block has a terminator");
        ops.iter().for_each(|&op| self.op(&source[op]));
        self.b.at(&source[last].location);
        for &guest in guests {
            let none = self.everywhere(false);
            self.b.store(self.heads[&guest].1, none);
            for &param in &source[guest].params {
                let undefined = self.b.value(OpKind::Undefined, &[], self.type_for(param));
                self.b.store(self.variables[&param], undefined);
            }
        }
        self.leave(block, &source[last]);
    }

    fn op(&mut self, op: &'a OpData) {
        self.b.at(&op.location);
        let result = op.results.first().copied();
        let value = match &op.kind {
            _ if let Some(constant) = result.and_then(|result| self.constant(result)) => {
                Some(constant)
            }
            OpKind::Variable(_) | OpKind::Shared(_) => return,
            &OpKind::Compare(kind) if self.gang.agreed.comparisons.contains(&op.results[0]) => {
                self.agree(kind, op.operands[0], op.operands[1]);
                self.for_first_lane(op)
            }
            _ if let Some(result) = result.filter(|it| self.gang.agreed.steady.contains(it))
                && let Uniformity::Stepped(steps, _) = self.uniformity(result) =>
            {
                let lanes = self.arithmetic(op);
                Some(self.first_of_steady(lanes, steps))
            }
            OpKind::Read(_) | OpKind::Write(_) | OpKind::Atomic(..) => self.access(op),
            OpKind::Check(_) | OpKind::Message(_) | OpKind::Emit => return self.report(op),
            OpKind::Poll => {
                let lane = self.first_lane(self.mask);
                return self.b.effect(OpKind::Poll, &[lane]);
            }
            OpKind::Barrier | OpKind::Warp(_) => self.rendezvous(op),
            _ if result.is_some_and(|result| self.uniformity(result).is_varying()) => {
                Some(self.arithmetic(op))
            }
            _ => self.for_first_lane(op),
        };
        if let Some((result, value)) = result.zip(value) {
            self.b.function.suggest_name(value, self.source.name_of(result).cloned());
            self.values.insert(result, value);
        }
    }

    fn leave(&mut self, block: Block, op: &OpData) {
        let (nest, mask) = (&self.gang.nest, self.mask);
        let (then, otherwise) = match &op.targets[..] {
            [] => return self.b.effect(op.kind.clone(), &[]),
            [next] => return self.follow(block, next, mask),
            [then, otherwise, ..] => (then, otherwise),
        };
        let (condition, mut masks) = (op.operands[0], [mask; 2]);
        let goes_first = if self.uniformity(condition).is_uniform()
            && !self.gang.linearization.0[block].parts
        {
            self.values[&condition]
        } else {
            let holds = self.vector(condition);
            let fails = self.b.unary(UnaryOp::Not, holds);
            let sides = [holds, fails].map(|side| self.running(side));
            match [then, otherwise].iter().position(|edge| nest.doomed.contains(edge.block)) {
                Some(side) => {
                    masks[side] = Some(sides[side]);
                    let is_taken = any(&mut self.b, sides[side]);
                    if side == 0 { is_taken } else { self.b.unary(UnaryOp::Not, is_taken) }
                }
                None => {
                    let pending = &self.gang.linearization.0[block].pending;
                    let [first, second] = [then, otherwise].map(|edge| nest.position[edge.block]);
                    self.send(then, Some(sides[0]), pending.contains(&first));
                    self.send(
                        otherwise,
                        Some(sides[1]),
                        pending.contains(&second) || first == second,
                    );
                    return self.go_on(block, first.min(second));
                }
            }
        };
        let arms = [(); 2].map(|()| self.b.function.add_block());
        self.b.branch(goes_first, arms[0], arms[1]);
        for ((arm, edge), mask) in arms.into_iter().zip([then, otherwise]).zip(masks) {
            self.b.function[arm].cold = nest.doomed.contains(edge.block);
            self.b.switch_to(arm);
            self.follow(block, edge, mask);
        }
    }

    /// Sends all the running lanes along `edge`, or if it leads to a fault the first of `mask`.
    fn follow(&mut self, block: Block, edge: &Edge, mask: Option<Value>) {
        let nest = &self.gang.nest;
        if nest.doomed.contains(edge.block) {
            let (first, numbers) = (self.first_lane(mask), 0..self.width.into());
            let (first, numbers) =
                (self.b.cast(first, Scalar::U32), self.b.lanes(Scalar::U32, numbers));
            let first = self.b.splat(first, self.width);
            let only = self.b.compare(CompareOp::Eq, numbers, first);
            self.send(edge, Some(only), false);
            return self.b.jump(self.heads[&edge.block].0, &[]);
        }
        let position = nest.position[edge.block];
        self.send(edge, mask, self.gang.linearization.0[block].pending.contains(&position));
        self.go_on(block, position);
    }

    /// Goes to the block at `position`, unless an earlier one is pending.
    fn go_on(&mut self, block: Block, position: usize) {
        let pending = self.gang.linearization.0[block].pending.first();
        let next = self.gang.nest.order[pending.map_or(position, |&other| other.min(position))];
        self.b.jump(self.heads[&next].0, &[]);
    }

    /// Notes that the lanes of `mask` are bound for the block of `edge`. If `adds`, others may be too.
    fn send(&mut self, edge: &Edge, mask: Option<Value>, adds: bool) {
        let (lanes, mask) =
            (self.heads[&edge.block].1, mask.unwrap_or_else(|| self.everywhere(true)));
        let earlier = adds.then(|| self.b.load(lanes));
        let all = earlier.map_or(mask, |earlier| self.b.binary(BinaryOp::Or, earlier, mask));
        self.b.store(lanes, all);
        for (&param, &argument) in self.source[edge.block].params.iter().zip(&edge.arguments) {
            let (variable, is_varying) =
                (self.variables[&param], self.uniformity(param).is_varying());
            if *self.uniformity(argument) == Uniformity::Undefined {
                continue;
            }
            let mut value = if is_varying { self.vector(argument) } else { self.values[&argument] };
            if adds && is_varying {
                let earlier = self.b.load(variable);
                value = self.b.select(mask, value, earlier);
            }
            self.b.store(variable, value);
        }
    }

    fn uniformity(&self, value: Value) -> &'a Uniformity {
        &self.gang.uniformities[value]
    }

    /// The type of each lane of `value`. That of a pointer is its address.
    fn lane_type(&self, value: Value) -> Scalar {
        self.source.ty(value).as_scalar().unwrap_or(Scalar::U64)
    }

    fn type_for(&self, value: Value) -> Type {
        match self.uniformity(value).is_varying() {
            true => Type::Vector(self.lane_type(value), self.width),
            false => self.source.ty(value).clone(),
        }
    }

    /// The first lane of `value`, if that is a constant.
    fn constant(&mut self, value: Value) -> Option<Value> {
        let Uniformity::Fixed(lanes) = self.uniformity(value) else { return None };
        Some(self.b.constant(self.lane_type(value), lanes[0]))
    }

    /// All lanes of `value`.
    fn vector(&mut self, value: Value) -> Value {
        let (own, scalar, uniformity) =
            (self.values[&value], self.lane_type(value), self.uniformity(value));
        let b = &mut self.b;
        let (first, rest) = match uniformity {
            Uniformity::Undefined => {
                return b.value(OpKind::Undefined, &[], Type::Vector(scalar, self.width));
            }
            Uniformity::Fixed(lanes) => return b.lanes(scalar, lanes.iter().copied()),
            Uniformity::Uniform(_) => (own, None),
            Uniformity::Stepped(steps, _) => (own, Some(b.lanes(scalar, steps.iter().copied()))),
            Uniformity::Likely(_) | Uniformity::Varying => match self.bases.get(&value) {
                Some(&base) => (base, Some(own)),
                None => return own,
            },
        };
        let is_pointer = b.ty(first).is_address();
        let first = if is_pointer { b.value(OpKind::Address, &[first], scalar) } else { first };
        let all = b.splat(first, self.width);
        rest.map_or(all, |rest| b.binary(BinaryOp::Add, all, rest))
    }

    /// One lane of `value`.
    fn lane_of(&mut self, value: Value, lane: Value) -> Value {
        if self.uniformity(value).is_uniform() {
            return self.values[&value];
        }
        let vector = self.vector(value);
        self.b.extract(vector, lane)
    }

    fn first_lane(&mut self, mask: Option<Value>) -> Value {
        let Some(mask) = mask else { return self.b.u64(0) };
        let bits = self.b.mask_bits(mask);
        self.b.unary(UnaryOp::TrailingZeros, bits)
    }

    /// Those of `lanes` that are running.
    fn running(&mut self, lanes: Value) -> Value {
        self.mask.map_or(lanes, |mask| self.b.binary(BinaryOp::And, mask, lanes))
    }

    fn everywhere(&mut self, truth: bool) -> Value {
        self.b.lanes(Scalar::Bool, (0..self.width).map(|_| truth.into()))
    }
}
