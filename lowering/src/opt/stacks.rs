//! Dead store elimination for stacks: drops the first values of a private array whose elements are all pushed before
//! they are popped. Needs SSA in which the loop that filled the array is unrolled.
//!
//! The proof is by induction over the parameters that hold the stack's depth: all elements below it have been stored
//! since the fill. A depth may rise past an element that has just been stored, and fall to one that is in bounds.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use trilby_ir::*;

use crate::{
    analysis::{loops::displaced, places},
    rewrite::{self, Outcome},
};

/// A place in the code: a block, and the position of an op in it.
type Point = (Block, usize);

/// An index as a value plus a constant.
type Depth = (Value, i128);

#[derive(Clone, Copy)]
struct Access {
    op: Op,
    at: Point,
    index: Value,
    is_store: bool,
}

pub(crate) fn run(function: &mut Function) -> bool {
    let mut arrays = accesses(function);
    arrays.retain(|_, all| all.iter().any(|it| function.constant(it.index).is_none()));
    if arrays.is_empty() {
        return false;
    }
    let (flow, mut dead) = (ControlFlow::new(function), EntitySet::new());
    let spans = flow.dominance();
    for all in arrays.values() {
        let is_fill = |it: &&Access| {
            it.is_store && it.at.0 == all[0].at.0 && function.constant(it.index).is_some()
        };
        let (fills, others) = all.split_at(all.iter().take_while(is_fill).count());
        let Some(filled) = fills.last().map(|last| last.at) else { continue };
        // The depth is the count of the elements, or else the index of the last.
        let kept = [0, 1].into_iter().find_map(|bias| {
            let (flow, spans, assumed) = (&flow, &spans, EntitySet::new());
            Proof { function, flow, spans, others, filled, bias, assumed, kept: 0 }.of_all_loads()
        });
        let is_dead = |it: &&Access| {
            function.constant(it.index).zip(kept).is_some_and(|(index, kept)| index >= kept)
        };
        dead.extend(fills.iter().filter(is_dead).map(|it| it.op));
    }
    rewrite::each_op(
        function,
        |_, op| if dead.contains(op) { Outcome::Drop } else { Outcome::Keep },
    )
}

/// The accesses in the order of the layout, under their array variable and their offset in its element. An array that is
/// used in any other way has none.
fn accesses(function: &Function) -> FxHashMap<(Value, u64), Vec<Access>> {
    let (mut found, mut others) = (FxHashMap::<_, Vec<_>>::default(), EntitySet::new());
    for &block in &function.layout {
        for (position, &op) in function[block].ops.iter().enumerate() {
            let data = &function[op];
            let element = matches!(data.kind, OpKind::Load | OpKind::Store)
                .then(|| element(function, data.operands[0]));
            let is_followed = usize::from(element.flatten().is_some() || data.kind.is_projection());
            others.extend(data.uses().skip(is_followed).map(|value| places::root(function, value)));
            if let Some((array, index, offset)) = element.flatten() {
                let access = Access {
                    op,
                    at: (block, position),
                    index,
                    is_store: data.kind == OpKind::Store,
                };
                found.entry((array, offset)).or_default().push(access);
            }
        }
    }
    found.retain(|&(array, _), _| !others.contains(array));
    found
}

/// The array variable that `place` is in, the index of its element, and its offset in that.
fn element(function: &Function, mut place: Value) -> Option<(Value, Value, u64)> {
    let mut offset = 0;
    loop {
        let op = function.definition(place)?;
        place = *op.operands.first()?;
        if let (OpKind::Index(_), OpKind::Variable(_)) =
            (&op.kind, &function.definition(place)?.kind)
        {
            return Some((place, op.operands[1], offset));
        }
        offset += places::constant_projection(function, op)?;
    }
}

struct Proof<'a> {
    function: &'a Function,
    flow: &'a ControlFlow,
    spans: &'a SecondaryMap<Block, std::ops::Range<u32>>,
    /// The accesses after the fill, and where that ends.
    others: &'a [Access],
    filled: Point,
    /// What is added to each parameter in the hypothesis.
    bias: i128,
    assumed: EntitySet<Value>,
    /// How many elements keep their first value.
    kept: Bits,
}

impl Proof<'_> {
    /// Proves that no load reads the fill beyond some first elements, and gives their number.
    fn of_all_loads(mut self) -> Option<Bits> {
        let loads = self.others.iter().filter(|it| !it.is_store);
        let mut goals = Vec::from_iter(
            loads.map(|it| (self.index(it), it.at)).map(|((base, by), at)| ((base, by + 1), at)),
        );
        while let Some((depth, at)) = goals.pop() {
            self.reduce(depth, at, &mut goals)?;
        }
        Some(self.kept)
    }

    /// Replaces the goal that all elements below `base + by` have been stored by the time of `at`.
    fn reduce(
        &mut self,
        (base, by): Depth,
        at: Point,
        goals: &mut Vec<(Depth, Point)>,
    ) -> Option<()> {
        let (function, scalar) = (self.function, self.function.scalar(base));
        if let Some(bits) = function.constant(base) {
            self.kept = self.kept.max(scalar.truncate(bits.wrapping_add(by as Bits)));
            return Some(());
        }
        let has_met = |by: i128, must_store: bool| {
            let is_between =
                |it: &&Access| self.precedes(self.filled, it.at) && self.precedes(it.at, at);
            self.others
                .iter()
                .filter(is_between)
                .any(|it| self.index(it) == (base, by) && (it.is_store || !must_store))
        };
        let holds = match by < self.bias {
            true => self.bias - by < 1 << 16 && has_met(by, false),
            false => (self.bias..by).all(|below| has_met(below, true)),
        };
        let &block =
            function.layout.iter().find(|&&block| function[block].params.contains(&base))?;
        (holds && self.precedes(self.filled, (block, 0)) && block != self.filled.0).then_some(())?;
        if self.assumed.insert(base) {
            let position = function[block].params.iter().position(|&param| param == base)?;
            for from in self.flow.predecessors(block) {
                for edge in function.targets(from).iter().filter(|edge| edge.block == block) {
                    let (base, by) = self.depth(edge.arguments[position]);
                    goals.push(((base, by + self.bias), (from, function[from].ops.len())));
                }
            }
        }
        Some(())
    }

    /// An index is in bounds, so widening it from 32 bits has changed nothing.
    fn index(&self, access: &Access) -> Depth {
        let cast = self.function.definition(access.index).filter(|op| op.kind == OpKind::Cast);
        let narrow = cast
            .map(|op| op.operands[0])
            .filter(|&it| [Scalar::U32, Scalar::I32].contains(&self.function.scalar(it)));
        self.depth(narrow.unwrap_or(access.index))
    }

    fn depth(&self, value: Value) -> Depth {
        let (base, by) = displaced(self.function, value);
        (base, self.function.scalar(value).sign_extend(by))
    }

    /// Whether every path to `later` passes `earlier`.
    fn precedes(&self, earlier: Point, later: Point) -> bool {
        match earlier.0 == later.0 {
            true => earlier.1 <= later.1,
            false => self.spans[earlier.0].contains(&self.spans[later.0].start),
        }
    }
}
