//! Promotion of small arrays with variable indices: an access picks among the elements with selects, so that the array can
//! live in registers. Needs SSA whose checks are explicit, and whose loops have been unrolled.

use cranelift_entity::EntitySet;
use trilby_ir::*;

use crate::{
    analysis::places,
    rewrite::{self, Outcome},
};

/// The longest such array, which is that of a vector in space or of a colour.
const MAX_LEN: u64 = 4;

pub(crate) fn run(function: &mut Function) -> bool {
    let mut in_memory = EntitySet::new();
    for op in function.all_ops().into_iter().map(|op| &function[op]) {
        let is_followed = match op.kind {
            OpKind::Load | OpKind::Store => Choice::of(function, op.operands[0]).is_some(),
            ref kind => kind.is_projection(),
        };
        in_memory
            .extend(op.uses().skip(is_followed.into()).map(|value| places::root(function, value)));
    }
    rewrite::each_op(function, |b, op| {
        let OpData { kind: OpKind::Load | OpKind::Store, operands, .. } = b.function[op].clone()
        else {
            return Outcome::Keep;
        };
        let choice = Choice::of(b.function, operands[0]).flatten();
        let Some(choice) =
            choice.filter(|_| !in_memory.contains(places::root(b.function, operands[0])))
        else {
            return Outcome::Keep;
        };
        let mut chosen = None;
        for number in 0..choice.len {
            let (place, is_it) = (
                choice.place(b, number),
                b.compare_with(CompareOp::Eq, choice.index, number.into()),
            );
            let held = b.load(place);
            match operands.get(1) {
                Some(&stored) => {
                    let new = b.select(is_it, stored, held);
                    b.store(place, new);
                }
                None => chosen = Some(chosen.map_or(held, |other| b.select(is_it, held, other))),
            }
        }
        chosen.map_or(Outcome::Drop, Outcome::Replace)
    })
}

/// The one variable index on the way to a scalar in a variable.
struct Choice {
    array: Value,
    len: u64,
    index: Value,
    /// The projections from the element to the scalar, the last first.
    rest: Vec<OpData>,
}

impl Choice {
    /// `Some(None)` if all of the way is constant, and `None` if it can be neither.
    fn of(function: &Function, place: Value) -> Option<Option<Self>> {
        let is_variable = |value| {
            function.definition(value).is_some_and(|op| matches!(op.kind, OpKind::Variable(_)))
        };
        let (element, _) = places::constant_part(function, place);
        if is_variable(element) {
            return Some(None);
        }
        let op = function.definition(element).filter(|op| matches!(op.kind, OpKind::Index(_)))?;
        let (array, index) = (op.operands[0], op.operands[1]);
        let (_, len @ 1..=MAX_LEN) = function.ty(array).referenced_array()? else { return None };
        let is_scalar = function.ty(place).pointee()?.as_scalar().is_some();
        (is_scalar && is_variable(places::constant_part(function, array).0)).then_some(())?;
        let steps = std::iter::successors(function.definition(place), |op| {
            function.definition(op.operands[0])
        });
        let rest = steps.take_while(|op| op.results[0] != element).cloned().collect();
        Some(Some(Self { array, len, index, rest }))
    }

    /// The scalar's place if the index is `number`.
    fn place(&self, b: &mut Builder<'_>, number: u64) -> Value {
        let number = b.u64(number);
        let element = b.index(self.array, number, Bounds::Unchecked);
        self.rest.iter().rfold(element, |whole, op| {
            b.value(op.kind.clone(), &[&[whole], &op.operands[1..]].concat(), b.ty(op.results[0]))
        })
    }
}
