//! Uniformity (divergence) analysis, with strides: finds how each value differs between the lanes of a gang.

use std::rc::Rc;

use cranelift_entity::SecondaryMap;
use trilby_ir::*;

use super::Gang;

/// Bits for each lane.
pub(super) type Lanes = Rc<[Bits]>;

/// What a value is in every lane, also in those that are masked off. Where there is a number, the
/// first lane's value is a multiple of two to that power.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Uniformity {
    /// Nothing depends on it.
    #[default]
    Undefined,
    /// These constants.
    Fixed(Lanes),
    /// The same in all lanes.
    Uniform(u32),
    /// The first lane's value plus these steps, wrapping: consecutive ids are `0, 1, 2, …`.
    Stepped(Lanes, u32),
    /// Anything, though mostly stepped like this. It is only worth a test at run time.
    Likely(Lanes),
    Varying,
}

/// A value's lanes as steps from the first lane.
struct Steps {
    steps: Lanes,
    zeros: u32,
    is_sure: bool,
}

impl Uniformity {
    pub fn is_uniform(&self) -> bool {
        matches!(self, Self::Undefined | Self::Uniform(_)) || self.constant().is_some()
    }

    /// Whether it takes a vector to hold the value. Otherwise the first lane's is enough.
    pub fn is_varying(&self) -> bool {
        matches!(self, Self::Likely(_) | Self::Varying)
    }

    /// The constant that all lanes have.
    pub fn constant(&self) -> Option<Bits> {
        let Self::Fixed(lanes) = self else { return None };
        lanes.iter().all(|&bits| bits == lanes[0]).then_some(lanes[0])
    }

    /// The steps, if they change only bits that are clear in the first lane, so that nothing carries.
    pub fn low_steps(&self) -> Option<&Lanes> {
        let Self::Stepped(steps, zeros) = self else { return None };
        steps.iter().all(|step| step >> zeros == 0).then_some(steps)
    }

    fn zeros(&self) -> u32 {
        match self {
            Self::Fixed(lanes) => lanes[0].trailing_zeros().min(u64::BITS),
            Self::Uniform(zeros) | Self::Stepped(_, zeros) => *zeros,
            Self::Undefined | Self::Likely(_) | Self::Varying => 0,
        }
    }
}

impl Steps {
    fn uniformity(self) -> Uniformity {
        let zeros = self.zeros.min(u64::BITS);
        match (self.steps.iter().all(|&step| step == 0), self.is_sure) {
            (true, true) => Uniformity::Uniform(zeros),
            (true, false) => Uniformity::Varying,
            (false, true) => Uniformity::Stepped(self.steps, zeros),
            (false, false) => Uniformity::Likely(self.steps),
        }
    }
}

/// Goes over the function once more, and tells whether a parameter's uniformity changed.
pub(super) fn run(gang: &mut Gang) -> bool {
    let Gang { function, nest, linearization, uniformities, agreed, unsteady, .. } = gang;
    let (position, width) = (gang.position, gang.lane_map.width);
    function.params().iter().for_each(|&param| uniformities[param] = Uniformity::Uniform(0));
    let mut changed = false;
    for &block in &nest.order {
        for op in function[block].ops.iter().map(|&op| &function[op]) {
            let Some(&result) = op.results.first() else { continue };
            uniformities[result] = match result == position {
                true => Uniformity::Stepped((0..width.into()).collect(), width.ilog2()),
                false if agreed.comparisons.contains(&result) => Uniformity::Uniform(0),
                false => match (Rules { function, uniformities, width }).result(op) {
                    Uniformity::Likely(steps) if agreed.steady.contains(&result) => {
                        Uniformity::Stepped(steps, 0)
                    }
                    Uniformity::Likely(_) if unsteady.contains(&result) => Uniformity::Varying,
                    found => found,
                },
            };
        }
        for edge in function.targets(block) {
            for (&param, &argument) in function[edge.block].params.iter().zip(&edge.arguments) {
                let rules = Rules { function, uniformities, width };
                let joined = rules.join(param, argument, linearization.0[edge.block].merges);
                changed |= std::mem::replace(&mut uniformities[param], joined.clone()) != joined;
            }
        }
    }
    changed
}

struct Rules<'a> {
    function: &'a Function,
    uniformities: &'a SecondaryMap<Value, Uniformity>,
    width: u32,
}

impl Rules<'_> {
    /// The uniformity of a value that is sometimes `a` and sometimes `b`. If it `merges`, that differs from lane to
    /// lane.
    fn join(&self, a: Value, b: Value, merges: bool) -> Uniformity {
        let (a, b) = match (&self.uniformities[a], &self.uniformities[b]) {
            (Uniformity::Undefined, Uniformity::Undefined) => return Uniformity::Undefined,
            (Uniformity::Undefined, _) => (b, b),
            (_, Uniformity::Undefined) => (a, a),
            _ => (a, b),
        };
        let (first, second) = (&self.uniformities[a], &self.uniformities[b]);
        if first == second && matches!(first, Uniformity::Fixed(_)) {
            return first.clone();
        }
        let zeros = first.zeros().min(second.zeros());
        if first.is_uniform() && second.is_uniform() {
            return if merges { Uniformity::Varying } else { Uniformity::Uniform(zeros) };
        }
        match (self.steps(a), self.steps(b)) {
            (Some(a), Some(b)) if a.steps == b.steps => {
                Steps { steps: a.steps, zeros, is_sure: a.is_sure && b.is_sure && !merges }
                    .uniformity()
            }
            (Some(own), _) if second.is_uniform() => Uniformity::Likely(own.steps),
            (_, Some(own)) if first.is_uniform() => Uniformity::Likely(own.steps),
            _ => Uniformity::Varying,
        }
    }

    fn result(&self, op: &OpData) -> Uniformity {
        let is_uniform = |position: usize| self.uniformities[op.operands[position]].is_uniform();
        match op.kind {
            OpKind::Undefined => Uniformity::Undefined,
            OpKind::Atomic(..) => Uniformity::Varying,
            OpKind::Warp(WarpOp::Ballot) => Uniformity::Uniform(0),
            OpKind::Warp(WarpOp::Shuffle) if is_uniform(0) || is_uniform(1) => {
                Uniformity::Uniform(0)
            }
            OpKind::Warp(WarpOp::Shuffle) => Uniformity::Varying,
            _ if let Some(lanes) = self.evaluate(op) => Uniformity::Fixed(lanes),
            OpKind::Select => match self.uniformities[op.operands[0]].constant() {
                Some(holds) => self.uniformities[op.operands[2 - holds as usize]].clone(),
                None => self.join(op.operands[1], op.operands[2], !is_uniform(0)),
            },
            _ if (0..op.operands.len()).all(is_uniform) => Uniformity::Uniform(self.zeros(op)),
            _ => self.stepped(op).unwrap_or(Uniformity::Varying),
        }
    }

    fn evaluate(&self, op: &OpData) -> Option<Lanes> {
        let fixed = |value| {
            if let Uniformity::Fixed(lanes) = &self.uniformities[value] {
                Some(lanes)
            } else {
                None
            }
        };
        op.operands.iter().try_for_each(|&value| fixed(value).map(drop))?;
        let lane = |lane: usize| {
            let bits = |value| fixed(value).expect("all operands are fixed")[lane];
            if op.kind == OpKind::Select {
                return Some(bits(op.operands[2 - bits(op.operands[0]) as usize]));
            }
            eval::arithmetic(self.function, op, bits)?.ok()
        };
        (0..self.width as usize).map(lane).collect()
    }

    /// The power of two that the first lane's result is known to be a multiple of.
    fn zeros(&self, op: &OpData) -> u32 {
        use BinaryOp::*;
        let zeros = |position: usize| self.uniformities[op.operands[position]].zeros();
        let constant = || self.uniformities[op.operands[1]].constant();
        let Some(scalar) = self.domain(op.results[0]) else { return 0 };
        let count = || constant().map(|count| count as u32 % scalar.bits());
        let found = match op.kind {
            OpKind::Cast if self.domain(op.operands[0]).is_some() => zeros(0),
            OpKind::Binary(Add | Sub | Or | Xor | RemUnchecked | Min | Max) => {
                zeros(0).min(zeros(1))
            }
            OpKind::Binary(Mul) => zeros(0) + zeros(1),
            OpKind::Binary(And) => zeros(0).max(zeros(1)),
            OpKind::Binary(Shl) => zeros(0) + count().unwrap_or(0),
            OpKind::Binary(Shr) => count().map_or(0, |count| zeros(0).saturating_sub(count)),
            OpKind::Binary(DivUnchecked) if constant().is_some_and(Bits::is_power_of_two) => {
                zeros(0).saturating_sub(zeros(1))
            }
            _ => 0,
        };
        found.min(scalar.bits())
    }

    /// The uniformity of a result whose operands are not all uniform, if it keeps some order.
    fn stepped(&self, op: &OpData) -> Option<Uniformity> {
        use BinaryOp::*;
        let (scalar, zeros) = (self.domain(op.results[0])?, self.zeros(op));
        let (first, own) = (&self.uniformities[op.operands[0]], self.steps(op.operands[0])?);
        let kind = match op.kind {
            OpKind::Binary(kind) => kind,
            OpKind::Offset => Add,
            OpKind::ToGeneric | OpKind::Address | OpKind::Bitcast => return Some(own.uniformity()),
            OpKind::Cast => {
                let from = self.domain(op.operands[0])?;
                let is_exact = first.low_steps().is_some() && first.zeros() < from.bits();
                let widen = |&step: &Bits| match is_exact {
                    true => scalar.truncate(step),
                    false => scalar.truncate(from.sign_extend(step) as Bits),
                };
                let is_sure = own.is_sure && (is_exact || scalar.bits() <= from.bits());
                let steps = own.steps.iter().map(widen).collect();
                return Some(Steps { steps, zeros, is_sure }.uniformity());
            }
            _ => return None,
        };
        let (second, other) = (&self.uniformities[op.operands[1]], self.steps(op.operands[1])?);
        let is_sure = own.is_sure && other.is_sure;
        let apply = |a, b| eval::binary(kind, scalar, a, b).ok();
        let through = |steps: &Lanes, constant: Bits| {
            let start = apply(0, constant)?;
            let step = |&step| Some(scalar.truncate(apply(step, constant)?.wrapping_sub(start)));
            steps.iter().map(step).collect::<Option<Lanes>>()
        };
        // Whether the steps lie below the lowest bit that the first lane or `constant` may have.
        let stays_below = |constant: Bits| {
            let bits = first.zeros().min(constant.trailing_zeros());
            own.steps.iter().all(|step| step >> bits == 0)
        };
        let is_bitwise = first.low_steps().is_some() && !scalar.is_signed();
        let steps = match (kind, first.constant(), second.constant()) {
            (Add | Sub, ..) => {
                let pairs = own.steps.iter().zip(&*other.steps);
                pairs.map(|(&a, &b)| apply(a, b)).collect::<Option<Lanes>>()?
            }
            (Mul | Shl, _, Some(constant)) => through(&own.steps, constant)?,
            (Mul, Some(constant), _) => through(&other.steps, constant)?,
            (And, _, Some(constant)) if is_bitwise && constant >> first.zeros() == 0 => {
                return through(&own.steps, constant).map(Uniformity::Fixed);
            }
            (RemUnchecked, _, Some(constant))
                if is_bitwise
                    && constant.is_power_of_two()
                    && constant.ilog2() <= first.zeros() =>
            {
                return through(&own.steps, constant).map(Uniformity::Fixed);
            }
            (And | Or | Xor | Shr, _, Some(constant)) if is_bitwise => {
                through(&own.steps, constant)?
            }
            (DivUnchecked | RemUnchecked, _, Some(constant))
                if is_bitwise && (constant.is_power_of_two() || stays_below(constant)) =>
            {
                through(&own.steps, constant)?
            }
            // An index that is clamped, or that wraps round a long row, is likely to keep its steps. One that wraps
            // within two gangs breaks them too often.
            (And | RemUnchecked, _, Some(constant)) if constant < (2 * self.width).into() => {
                return None;
            }
            (And | RemUnchecked | Min | Max, ..) if second.is_uniform() => {
                return Some(Uniformity::Likely(own.steps));
            }
            (Min | Max, ..) if first.is_uniform() => return Some(Uniformity::Likely(other.steps)),
            _ => return None,
        };
        Some(Steps { steps, zeros, is_sure }.uniformity())
    }

    fn steps(&self, value: Value) -> Option<Steps> {
        let (scalar, uniformity) = (self.domain(value)?, &self.uniformities[value]);
        let steps = match uniformity {
            Uniformity::Fixed(lanes) => {
                lanes.iter().map(|bits| scalar.truncate(bits.wrapping_sub(lanes[0]))).collect()
            }
            Uniformity::Undefined | Uniformity::Uniform(_) => (0..self.width).map(|_| 0).collect(),
            Uniformity::Stepped(steps, _) | Uniformity::Likely(steps) => steps.clone(),
            Uniformity::Varying => return None,
        };
        Some(Steps { steps, zeros: uniformity.zeros(), is_sure: !uniformity.is_varying() })
    }

    /// The integer type in which the steps of `value` wrap, if it can have any.
    fn domain(&self, value: Value) -> Option<Scalar> {
        let scalar = self.function.ty(value).as_scalar().unwrap_or(Scalar::U64);
        (scalar.is_integer() && scalar.bits() <= 64).then_some(scalar)
    }
}
