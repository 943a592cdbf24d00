//! What fusion needs to know of one kernel, and of its dispatches.

use std::sync::Arc;

use crate::{Kernel, Mutex};
use rustc_hash::FxHashMap;
use trilby_ir::OpKind;
use trilby_lowering::{Facts, Given, Reach, Specialiser, Target, max_trip_count};

use super::convergence::may_diverge;
use crate::graph::batch::{Dispatch, Operand};

/// How many answers of each kind are remembered.
const MAX_REMEMBERED: usize = 256;
/// A work-item with more rounds than this gains nothing from fusion, and with data that a check would have
/// rejected it could take years.
const MAX_SHORT_TRIP_COUNT: u64 = 1 << 20;

/// Answers under the sizes and arguments that they depend on.
type ByDispatch<T> = Mutex<FxHashMap<Vec<u64>, T>>;

/// A kernel for one target and local size.
pub(crate) struct Subject {
    pub specialiser: Specialiser,
    /// Why it is never fused.
    pub objection: Option<&'static str>,
    pub op_count: usize,
    local: Option<[u64; 3]>,
    reaches: ByDispatch<Arc<[Reach]>>,
    runs_long: ByDispatch<bool>,
    faults: Mutex<Vec<(Facts, bool)>>,
}

impl Subject {
    pub fn new(kernel: &Kernel, target: &Target, local: Option<[u64; 3]>) -> Self {
        let specialiser = Specialiser::new(kernel.ssa(), target, local);
        let (function, ops) = (specialiser.function(), specialiser.function().all_ops());
        let unfit = ops.iter().find_map(|&op| match function[op].kind {
            ref kind if kind.is_arithmetic_ptx() => None,
            OpKind::Ptx(_) | OpKind::Address => Some("uses inline PTX or addresses"),
            OpKind::Tensor(_) => Some("uses tensor cores or a pipeline"),
            OpKind::SharedSlice => Some("has group memory that the dispatch sizes"),
            _ => None,
        });
        let objection =
            unfit.or(function.fast_math.then_some("has `fast_math`, so its bits could change"));
        let (reaches, runs_long, faults) = Default::default();
        Self { objection, op_count: ops.len(), specialiser, local, reaches, runs_long, faults }
    }

    /// Whether its answers can depend on the value or length of the argument at `position`.
    #[inline]
    pub fn depends_on(&self, position: usize) -> bool {
        self.specialiser.depends_on(position)
    }

    /// What the work-items of `dispatch` can reach of each argument.
    pub fn reaches(&self, dispatch: &Dispatch) -> Arc<[Reach]> {
        self.remembered(&self.reaches, dispatch, |given| self.specialiser.reaches(given).into())
    }

    /// Whether some contents of its buffers could keep a work-item of `dispatch` in loops for long.
    pub fn may_run_long(&self, dispatch: &Dispatch) -> bool {
        self.remembered(&self.runs_long, dispatch, |given| {
            max_trip_count(self.specialiser.function(), self.local, given)
                .is_none_or(|count| count > MAX_SHORT_TRIP_COUNT)
        })
    }

    /// Whether `dispatch` has a check that could fail, or a barrier or warp operation that could diverge.
    pub fn may_fault(&self, dispatch: &Dispatch) -> bool {
        let (mut facts, mut known) =
            (self.specialiser.facts(Some(&self.given(dispatch))), self.faults.lock());
        facts.keep_pins_of(&Facts::default());
        if let Some(&(_, answer)) = known.iter().find(|(other, _)| *other == facts) {
            return answer;
        }
        let variant = self.specialiser.variant(&facts);
        let answer = variant.may_fault() || may_diverge(variant.ssa.entry());
        known.truncate(MAX_REMEMBERED - 1);
        known.insert(0, (facts, answer));
        answer
    }

    fn remembered<T: Clone>(
        &self,
        answers: &ByDispatch<T>,
        dispatch: &Dispatch,
        answer: impl FnOnce(&Given) -> T,
    ) -> T {
        let given = self.given(dispatch);
        let (key, mut known) = ([&given.global_size, &given.numbers[..]].concat(), answers.lock());
        if known.len() == MAX_REMEMBERED {
            known.clear();
        }
        known.entry(key).or_insert_with(|| answer(&given)).clone()
    }

    fn given(&self, dispatch: &Dispatch) -> Given {
        let number = |(position, operand): (usize, &Operand)| match operand {
            Operand::Scalar(bits) if self.depends_on(position) => *bits as u64,
            Operand::Buffer(part) if self.depends_on(position) => part.len,
            _ => 0,
        };
        Given {
            global_size: dispatch.range.global_size().map(|extent| extent as u64),
            numbers: dispatch.operands.iter().enumerate().map(number).collect(),
            aligned: vec![false; dispatch.operands.len()],
            // A plan must not depend on them, since it is kept whatever they are.
            aggregates: Vec::new(),
        }
    }
}
