//! Stride analysis for thread coarsening: finds how each value changes from a work-item to its neighbour along x, as
//! long as the two take the same branches. Needs SSA whose layout is in reverse postorder.

use cranelift_entity::SecondaryMap;
use trilby_ir::*;

use crate::analysis::{loops, steering::Derived};

/// The most work-items that share a thread, as a power of two.
const MOST: u32 = 4;

/// How a value changes between neighbours. Each case is a promise, except `Rarely`, which is for guessing what is
/// quick.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    /// Not at all. It is a multiple of two to this power.
    None(u32),
    /// By one, or by one element. A number is a multiple of each power of two up to this one that the
    /// id is a multiple of.
    One(u32),
    /// As `One`, for a 32-bit value that may wrap on the way.
    Wrapping(u32),
    /// A condition that compares such a value with a bound, and so changes rarely.
    Rarely,
    Other,
}

impl Change {
    pub fn is_none(self) -> bool {
        matches!(self, Self::None(_))
    }

    fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::None(a), Self::None(b)) => Self::None(a.min(b)),
            (Self::One(a), Self::One(b)) => Self::One(a.min(b)),
            (Self::One(a) | Self::Wrapping(a), Self::One(b) | Self::Wrapping(b)) => {
                Self::Wrapping(a.min(b))
            }
            (Self::Rarely | Self::None(_), Self::Rarely) | (Self::Rarely, Self::None(_)) => {
                Self::Rarely
            }
            _ => Self::Other,
        }
    }
}

/// Whether what neighbours load is likely to make them leave some loop in different rounds.
pub(crate) fn part_in_loops(function: &Function) -> bool {
    let all = loops::find(function, &ControlFlow::new(function));
    if all.is_empty() {
        return false;
    }
    let (changes, loaded) = (run(function, false), Derived::from_memory(function));
    let goes_on = |block: Block| {
        function.terminator(block).is_some_and(|it| function[it].kind != OpKind::Unreachable)
    };
    all.iter().any(|found| {
        // Without a counter, what the neighbours do after they part decides when each leaves.
        let is_counted =
            (0..function[found.header].params.len()).any(|at| found.step(function, at).is_some());
        found.ops(function).filter(|op| op.kind == OpKind::Branch).any(|op| {
            let leaves = op
                .targets
                .iter()
                .any(|edge| !found.blocks.contains(&edge.block) && goes_on(edge.block));
            (leaves || !is_counted)
                && changes[op.operands[0]] == Change::Other
                && loaded.contains(op.operands[0])
        })
    })
}

/// If the neighbours `are_aligned`, they are a power of two of up to 16, and the first one's id is a multiple of that.
pub(crate) fn run(function: &Function, are_aligned: bool) -> SecondaryMap<Value, Change> {
    let mut changes = SecondaryMap::with_default(Change::None(0));
    let mut passed = SecondaryMap::<Value, Option<Change>>::new();
    loop {
        let before = passed.clone();
        for &block in &function.layout {
            for &param in &function[block].params {
                changes[param] = passed[param].unwrap_or(Change::None(0));
            }
            for op in function[block].ops.iter().map(|&op| &function[op]) {
                let divided = are_aligned.then(|| of_division(function, op, &changes)).flatten();
                let change = divided.unwrap_or_else(|| of_result(function, op, &changes));
                op.results.iter().for_each(|&result| changes[result] = change);
            }
            for edge in function.targets(block) {
                for (&param, &argument) in function[edge.block].params.iter().zip(&edge.arguments) {
                    passed[param] = Some(
                        passed[param]
                            .map_or(changes[argument], |known| known.or(changes[argument])),
                    );
                }
            }
        }
        if passed == before {
            return changes;
        }
    }
}

/// Aligned neighbours have one quotient by a multiple of their number, and consecutive remainders.
fn of_division(
    function: &Function,
    op: &OpData,
    changes: &SecondaryMap<Value, Change>,
) -> Option<Change> {
    let (&OpKind::Binary(kind), &[x, y]) = (&op.kind, &op.operands[..]) else { return None };
    let (Change::One(zeros @ MOST..), by, scalar) =
        (changes[x], function.constant(y)?, function.scalar(x))
    else {
        return None;
    };
    let (divides, twos) = match kind {
        BinaryOp::DivUnchecked => (true, by.trailing_zeros()),
        BinaryOp::Shr => (true, by as u32 % scalar.bits()),
        BinaryOp::RemUnchecked => (false, by.trailing_zeros()),
        BinaryOp::And => (false, by.trailing_ones()),
        _ => return None,
    };
    let change = if divides { Change::None(0) } else { Change::One(zeros.min(twos)) };
    (twos >= MOST && !scalar.is_signed()).then_some(change)
}

fn of_result(function: &Function, op: &OpData, changes: &SecondaryMap<Value, Change>) -> Change {
    use {BinaryOp::*, Change::*};
    let operands: Vec<Change> = op.operands.iter().map(|&value| changes[value]).collect();
    let bits = |value: Value| {
        function.ty(value).as_scalar().filter(|scalar| scalar.is_integer()).map_or(0, Scalar::bits)
    };
    let width = op.results.first().map_or(0, |&result| bits(result));
    let step = |zeros, is_exact: bool| match width {
        64 => One(zeros),
        32 if is_exact => One(zeros),
        32 => Wrapping(zeros),
        _ => Other,
    };
    match (&op.kind, &operands[..]) {
        (OpKind::Query(Query::GlobalId, Axis::X), _) => One(u32::MAX),
        (OpKind::Variable(_), _) => Other,
        (OpKind::Const(bits), _) if width > 0 => None(bits.trailing_zeros()),
        (OpKind::Cast, &[own @ None(_)]) if width > 0 => own,
        // A `One` of 32 bits is small, so any cast keeps its value.
        (OpKind::Cast, &[One(zeros)]) => step(zeros, bits(op.operands[0]) == 32),
        (OpKind::Cast, &[Wrapping(zeros)]) if width == 32 => Wrapping(zeros),
        (
            OpKind::Binary(kind @ (Add | AddSmall | Sub | SubSmall)),
            &[One(a) | Wrapping(a), None(b)],
        )
        | (OpKind::Binary(kind @ (Add | AddSmall)), &[None(a), One(b) | Wrapping(b)]) => {
            step(a.min(b), matches!(kind, AddSmall | SubSmall))
        }
        (OpKind::Binary(Add | AddSmall | Sub | SubSmall), &[None(a), None(b)]) => None(a.min(b)),
        (OpKind::Binary(Mul | MulSmall), &[None(a), None(b)]) => {
            None(a.saturating_add(b).min(u128::BITS))
        }
        (OpKind::Binary(And), &[None(a), None(b)]) => None(a.max(b)),
        (OpKind::Index(_), &[None(_), own @ One(_)] | &[own @ One(_), None(_)])
        | (OpKind::Field(_), &[own @ One(_)]) => own,
        (OpKind::Compare(_), [One(_) | Wrapping(_), None(_)] | [None(_), One(_) | Wrapping(_)]) => {
            Rarely
        }
        _ if operands.iter().all(|change| change.is_none()) => None(0),
        (OpKind::Binary(And | Or) | OpKind::Unary(UnaryOp::Not), _)
            if operands.iter().all(|&change| change == Rarely || change.is_none()) =>
        {
            Rarely
        }
        _ => Other,
    }
}
