//! Blocks, branches, and the moves that pass a block its parameters.

use std::fmt::Write;

use cranelift_entity::{EntitySet, SecondaryMap};
use trilby_ir::*;

use super::{
    Emitter, coalescing,
    writer::{Class, Operand, emit},
};

fn label(block: Block) -> String {
    format!("$L{}", block.as_u32())
}

impl<'a> Emitter<'a> {
    /// The code of all blocks, with the cold ones last.
    pub(super) fn blocks(&mut self) -> String {
        let (function, flow) = (self.function, ControlFlow::new(self.function));
        let webs =
            if self.request.entry.is_long { Vec::new() } else { coalescing::webs(function, &flow) };
        for web in webs {
            let register = self.writer.register(Class::of(function.scalar(web[0])));
            web.into_iter().for_each(|value| self.shared[value] = Some(register));
        }
        for &param in flow.order()[1..].iter().flat_map(|&block| &function[block].params) {
            self.incoming[param] = self.shared[param]
                .map_or_else(|| self.registers(function.ty(param)), |it| vec![it]);
        }
        let mut layout = flow.order().to_vec();
        layout[1..].sort_by_key(|&block| function[block].cold);
        let mut following = SecondaryMap::<Block, Option<Block>>::new();
        layout.windows(2).for_each(|pair| following[pair[0]] = Some(pair[1]));
        let (mut texts, mut begun, mut aside) =
            (SecondaryMap::<Block, String>::new(), EntitySet::new(), String::new());
        for &block in flow.order() {
            begun.insert(block);
            if block != function.entry() {
                _ = writeln!(self.writer.text, "{}:", label(block));
                self.lines.forget_place();
                for &param in &function[block].params {
                    let own = |&it| self.shared[param].unwrap_or_else(|| self.writer.copy(it));
                    self.values[param] = self.incoming[param].iter().map(own).collect();
                }
            }
            let (&last, ops) =
                function[block].ops.split_last().expect("a basic block has a terminator");
            ops.iter().for_each(|&op| self.op(&function[op]));
            let (last, next) = (&function[last], following[block]);
            self.locate(&last.location);
            match &last.targets[..] {
                [] => emit!(self.writer, "ret;"),
                [only] => self.jump(only, next),
                _ => aside += &self.branch(block, last, |edge| begun.contains(edge.block), next),
            }
            texts[block] = std::mem::take(&mut self.writer.text);
        }
        layout.into_iter().map(|block| &*texts[block]).chain([&*aside]).collect()
    }

    fn jump(&mut self, edge: &Edge, next: Option<Block>) {
        let moves = self.moves(edge);
        self.writer.assign_all(&moves);
        if Some(edge.block) != next {
            emit!(self.writer, "bra.uni {};", label(edge.block));
        }
    }

    /// Gives the code of an edge that has to stand aside from both its blocks. `goes_back` tells those that lead to a
    /// loop's start.
    fn branch(
        &mut self,
        block: Block,
        op: &OpData,
        goes_back: impl Fn(&Edge) -> bool,
        next: Option<Block>,
    ) -> String {
        // The assembler copies the body of a loop whose conditional branch is not the one back to its start.
        let rank = |edge: &Edge| {
            (goes_back(edge), Some(edge.block) != next, self.function[edge.block].cold)
        };
        let side = usize::from(rank(&op.targets[0]) < rank(&op.targets[1]));
        let (taken, other, sense) = (&op.targets[side], &op.targets[1 - side], ["", "!"][side]);
        let (holds, moves) = (self.operand(op.operands[0]), self.moves(taken));
        // A shared register may still hold a value for the other edge.
        let is_shared = |&(to, _): &(Operand, Operand)| {
            self.function[taken.block].params.iter().any(|&it| self.shared[it] == Some(to))
        };
        let (mut target, mut aside) = (label(taken.block), String::new());
        if moves.is_empty() || goes_back(taken) && !moves.iter().any(is_shared) {
            self.writer.assign_all(&moves);
        } else {
            _ = write!(target, "_from{}", block.as_u32());
            let own = std::mem::replace(&mut self.writer.text, format!("{target}:\n"));
            self.jump(taken, None);
            aside = std::mem::replace(&mut self.writer.text, own);
        }
        emit!(self.writer, "@{sense}{holds} bra {target};");
        self.jump(other, next);
        aside
    }

    /// Each register that `edge` changes, with its new value.
    fn moves(&self, edge: &Edge) -> Vec<(Operand, Operand)> {
        let pairs = self.function[edge.block].params.iter().zip(&edge.arguments);
        let parts = pairs.flat_map(|(&param, &argument)| {
            self.incoming[param].iter().zip(&self.values[argument])
        });
        parts.filter(|(to, from)| to != from).map(|(&to, &from)| (to, from)).collect()
    }
}
