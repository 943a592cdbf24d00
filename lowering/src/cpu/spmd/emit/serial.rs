//! A gang's serial loops: each lane in turn runs a scalar copy of the loop, and of the ways from there to a fault.

use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::*;

use super::Emitter;
use crate::{
    analysis::loops::{self, Loop},
    cpu::spmd::{
        Gang,
        lane_loop::{Which, each_lane},
    },
    rewrite::wrapping,
};

/// Where the lanes put what they take out of the loop.
struct Exits {
    blocks: Vec<Block>,
    /// Memory for the number of each lane's exit, and for each varying parameter of an exit.
    taken: Value,
    places: FxHashMap<Value, Value>,
}

impl Emitter<'_> {
    /// Runs the loop from its header, whose parameters have their values, and goes on behind it.
    pub(super) fn serial_loop(&mut self, found: &Loop) {
        let (source, nest, width) = (self.source, &self.gang.nest, self.width);
        let (region, exits) = self.region(found);
        let mut defined = loops::defined_in(source, &region);
        let ops = region.iter().flat_map(|&block| &source[block].ops);
        let used = ops.flat_map(|&op| source[op].uses()).filter(|&value| defined.insert(value));
        let outer = Vec::from_iter(source[found.header].params.iter().copied().chain(used));
        let mut inputs = vec![self.b.lanes(Scalar::U32, 0..width.into())];
        for &value in &outer {
            inputs.push(if self.uniformity(value).is_uniform() {
                self.values[&value]
            } else {
                self.vector(value)
            });
        }

        let params = exits.iter().flat_map(|&exit| &source[exit].params);
        let varying =
            Vec::from_iter(params.copied().filter(|&param| self.uniformity(param).is_varying()));
        let room =
            |this: &mut Self, ty: Type| this.b.declare(OpKind::Shared(ty), Type::Ptr(Space::Group));
        let places =
            varying.iter().map(|&param| (param, room(self, self.type_for(param)))).collect();
        let exits =
            Exits { blocks: exits, taken: room(self, Type::Vector(Scalar::U32, width)), places };
        let which = match self.mask {
            Some(mask) => Which::Bits(self.b.mask_bits(mask)),
            None => Which::First(self.b.u64(width.into())),
        };
        each_lane(&mut self.b, (width, which), &inputs, |b, own| {
            let as_given = |(&value, &own): (&Value, &Value)| match source.ty(value) {
                ty if ty == b.function.ty(own) => (value, own),
                ty => (value, b.value(OpKind::Pointer, &[own], ty.clone())),
            };
            let values = outer.iter().zip(&own[1..]).map(as_given).collect();
            let lane = b.cast(own[0], Scalar::U64);
            copy(b, self.gang, &region, values, lane, &exits);
            None
        });

        let read = |b: &mut Builder<'_>, place: Value, ty: Type| {
            b.value(OpKind::Read(ty.align()), &[place], ty)
        };
        let taken = read(&mut self.b, exits.taken, Type::Vector(Scalar::U32, width));
        for (number, exit) in (0..).zip(&exits.blocks) {
            let is_own = match exits.blocks.len() {
                1 => self.everywhere(true),
                _ => self.b.compare_with(CompareOp::Eq, taken, number),
            };
            // If it also leaves an outer loop, lanes of earlier rounds wait there already.
            let (lanes, earlier) = (self.running(is_own), self.b.load(self.heads[exit].1));
            let all = self.b.binary(BinaryOp::Or, earlier, lanes);
            self.b.store(self.heads[exit].1, all);
            for param in source[*exit].params.iter().filter(|it| exits.places.contains_key(it)) {
                let (ty, earlier) = (self.type_for(*param), self.b.load(self.variables[param]));
                let own = read(&mut self.b, exits.places[param], ty);
                let all = self.b.select(lanes, own, earlier);
                self.b.store(self.variables[param], all);
            }
        }
        self.go_on(found.header, nest.position[exits.blocks[0]]);
    }

    /// The blocks to copy, header first, and the exits that lead on. Both are in the gang's order.
    fn region(&self, found: &Loop) -> (Vec<Block>, Vec<Block>) {
        let nest = &self.gang.nest;
        let is_copied =
            |block: &Block| found.blocks.contains(block) || nest.doomed.contains(*block);
        let (mut reached, mut pending) = (FxHashSet::default(), vec![found.header]);
        while let Some(block) = pending.pop() {
            if reached.insert(block) && is_copied(&block) {
                pending.extend(self.source.targets(block).iter().map(|edge| edge.block));
            }
        }
        nest.order.iter().copied().filter(|block| reached.contains(block)).partition(is_copied)
    }
}

/// Runs `region` for one `lane`. `values` has those from outside it, and the first ones of the header's parameters.
fn copy(
    b: &mut Builder<'_>,
    Gang { function: source, nest, .. }: &Gang,
    region: &[Block],
    mut values: FxHashMap<Value, Value>,
    lane: Value,
    exits: &Exits,
) {
    let firsts = Vec::from_iter(source[region[0]].params.iter().map(|param| values[param]));
    let (mut blocks, done) = (FxHashMap::default(), b.function.add_block());
    for &block in region.iter().chain(&exits.blocks) {
        let own = b.function.add_block();
        blocks.insert(block, own);
        b.function[own].cold = source[block].cold || nest.doomed.contains(block);
        values.extend(
            source[block]
                .params
                .iter()
                .map(|&it| (it, b.function.add_param(own, source.ty(it).clone()))),
        );
    }
    b.jump(blocks[&region[0]], &firsts);
    for &block in region {
        for op in source[block].ops.iter().map(|&op| &source[op]) {
            let own = |all: &[Value]| Values::from_iter(all.iter().map(|value| values[value]));
            let mut operands = own(&op.operands);
            operands.extend(
                matches!(op.kind, OpKind::Check(_) | OpKind::Message(_) | OpKind::Poll)
                    .then_some(lane),
            );
            let edge =
                |edge: &Edge| Edge { block: blocks[&edge.block], arguments: own(&edge.arguments) };
            let types = Vec::from_iter(op.results.iter().map(|&result| source.ty(result).clone()));
            let new = b.switch_to(blocks[&block]).at(&op.location).push(
                wrapping(&op.kind),
                &operands,
                &types,
            );
            new.targets = op.targets.iter().map(edge).collect();
            values.extend(op.results.iter().copied().zip(new.results.clone()));
        }
    }
    for (number, exit) in (0..).zip(&exits.blocks) {
        let number = b.switch_to(blocks[exit]).constant(Scalar::U32, number);
        let kept = source[*exit]
            .params
            .iter()
            .filter_map(|param| Some((*exits.places.get(param)?, values[param])));
        for (place, mut value) in
            kept.chain((exits.blocks.len() > 1).then_some((exits.taken, number)))
        {
            if b.ty(value).is_address() {
                value = b.value(OpKind::Address, &[value], Type::INDEX);
            }
            let size = b.ty(value).size();
            let bytes = b.binary_with(BinaryOp::Mul, lane, size.into());
            let own = b.offset(place, bytes);
            b.effect(OpKind::Write(size), &[own, value]);
        }
        b.jump(done, &[]);
    }
    b.switch_to(done);
}
