//! Which elements of each buffer a work-item can reach, as a function of its global id.

use rustc_hash::FxHashMap;
use trilby_ir::*;

use super::{Form, Interval, Walk, hull};

/// Forms hold modulo 2^64, and so are exact while they stay well below that.
const EXACT: i128 = 1 << 62;

/// The elements of one buffer that the work-items of a dispatch can reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reach(Pattern);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Pattern {
    Nothing,
    /// The work-items within `ids` reach `strides · id` plus one of the `offsets`.
    Affine {
        strides: [i128; 3],
        ids: [Interval; 3],
        offsets: Interval,
    },
    Anything,
}

impl Reach {
    /// No element.
    pub const NOTHING: Self = Self(Pattern::Nothing);
    const ANYTHING: Self = Self(Pattern::Anything);

    /// What one or the other reaches, in dispatches of one global size.
    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self(match (self.0, other.0) {
            (Pattern::Nothing, only) | (only, Pattern::Nothing) => only,
            (
                Pattern::Affine { strides, ids, offsets },
                Pattern::Affine { strides: same, ids: more_ids, offsets: more_offsets },
            ) if strides == same => Pattern::Affine {
                strides,
                ids: [0, 1, 2].map(|axis| hull(ids[axis], more_ids[axis])),
                offsets: hull(offsets, more_offsets),
            },
            _ => Pattern::Anything,
        })
    }

    /// If each work-item keeps to a run of elements that no other reaches, the length of that run.
    pub fn own_run(&self) -> Option<u64> {
        let (strides, ids, offsets) = match self.0 {
            Pattern::Nothing => return Some(1),
            Pattern::Affine { strides, ids, offsets } => (strides, ids, offsets),
            Pattern::Anything => return None,
        };
        let mut axes = [0, 1, 2].map(|axis| (strides[axis].abs(), ids[axis].1 - ids[axis].0));
        crate::sorting::by_number(&mut axes, |(stride, _)| stride);
        // A step along one axis must clear all that the axes with shorter steps cover.
        let run = offsets.1 - offsets.0 + 1;
        let mut steps = axes.into_iter().filter(|&(_, steps)| steps > 0);
        steps.try_fold(run, |covered, (stride, steps)| {
            (stride >= covered).then(|| covered.saturating_add(stride.saturating_mul(steps)))
        })?;
        Some(run as u64)
    }
}

/// What a walk has found of the reaches so far.
pub(super) struct Reaches {
    /// The reach of each parameter.
    pub found: Vec<Reach>,
    /// For each buffer and each part of one: the position of the parameter, and where in it it starts.
    slices: FxHashMap<Value, (usize, Form)>,
}

impl Reaches {
    pub fn new(function: &Function) -> Self {
        let params = function.params().iter().enumerate();
        let buffers = params.filter(|&(_, &param)| matches!(function.ty(param), Type::Slice(_)));
        Self {
            found: vec![Reach::NOTHING; function.params().len()],
            slices: buffers.map(|(position, &param)| (param, (position, 0.into()))).collect(),
        }
    }
}

impl Walk<'_> {
    pub(super) fn note_reach(&self, reaches: &mut Reaches, op: &OpData) {
        for value in op.uses() {
            let Some((position, start)) = reaches.slices.get(&value).cloned() else { continue };
            let moved = || start.combine(1, &self.form(op.operands[1]), 1);
            let reach = match op.kind {
                OpKind::Len => Reach::NOTHING,
                OpKind::Subslice(_) if let Some(start) = moved() => {
                    reaches.slices.insert(op.results[0], (position, start));
                    Reach::NOTHING
                }
                OpKind::Index(_) => {
                    moved().and_then(|index| self.reach_of(&index)).unwrap_or(Reach::ANYTHING)
                }
                _ => Reach::ANYTHING,
            };
            reaches.found[position] = reaches.found[position].union(reach);
        }
    }

    fn reach_of(&self, index: &Form) -> Option<Reach> {
        let (mut rest, mut strides, mut ids) = (index.clone(), [0; 3], [(0, 0); 3]);
        for (axis, [id, ..]) in self.answers.iter().enumerate() {
            // The last term of an id has the factor 1.
            strides[axis] = id.terms.last().map_or(0, |&(symbol, _)| index.factor(symbol));
            ids[axis] = self.facts.interval(id, (0, i64::MAX.into()));
            rest = rest.combine(1, id, strides[axis].checked_neg()?)?;
        }
        let offsets = self.facts.interval(&rest, (-EXACT, EXACT));
        let mut parts = (0..3).map(|axis| strides[axis].checked_abs()?.checked_mul(ids[axis].1));
        let size = parts.try_fold(offsets.1.max(-offsets.0), |sum, part| sum.checked_add(part?))?;
        (size < EXACT).then_some(Reach(Pattern::Affine { strides, ids, offsets }))
    }
}
