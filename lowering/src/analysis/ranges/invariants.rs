//! Inductive invariants: intervals for the parameters of a loop that are no counters, such as the ends of a binary
//! search or the depth of a stack.
//!
//! A walk assumes an interval for each, and notes what every edge gives it. If all of that lies within the intervals,
//! they hold by induction over the rounds. If not, the walk is repeated with weaker assumptions.

use cranelift_entity::SecondaryMap;
use trilby_ir::*;

use super::{Interval, SMALL, limits};

/// How many walks may make assumptions. Each costs a dispatch with new sizes as much as the first.
const MAX_TRIES: u32 = 3;

/// What one walk hands to the next.
#[derive(Default)]
pub(super) struct Invariants {
    /// For each parameter: what the edges have given it beyond what was assumed.
    beyond: SecondaryMap<Value, Option<Interval>>,
    /// Once an induction has succeeded or been given up, the intervals that hold.
    proven: Option<SecondaryMap<Value, Option<Interval>>>,
    tries: u32,
}

/// What one walk has assumed and found.
#[derive(Default)]
pub(super) struct Induction {
    pub assumed: Vec<(Value, Interval)>,
    /// What an edge gives a parameter: a value within an interval. It is named if it is such a parameter too.
    pub flows: Vec<(Value, Option<Value>, Interval)>,
}

impl Invariants {
    /// Whether a walk must note its [`Induction`].
    pub fn are_open(&self) -> bool {
        self.proven.is_none()
    }

    /// The interval to take for `param`, which begins within `start`.
    pub fn interval(&self, param: Value, scalar: Scalar, start: Interval) -> Interval {
        let all = limits(scalar);
        if let Some(proven) = &self.proven {
            return proven[param].unwrap_or(all);
        }
        let (low, high) = self.beyond[param].map_or(start, |found| hull(start, found));
        // One that starts at 0 or 1 is likely to grow, and any other to shrink.
        let ends = [start.1, SMALL.into(), u32::MAX.into()];
        let end = ends.into_iter().find(|&end| end >= high.max(2) && low >= -1);
        end.map_or(all, |end| (low.min(0), end.min(all.1)))
    }

    /// Learns from a walk, and tells whether another is needed: because this one assumed too much, or could have
    /// assumed more.
    pub fn revise(&mut self, induction: &Induction) -> bool {
        if !self.are_open() || induction.assumed.is_empty() {
            return false;
        }
        let found = induction.solved();
        let mut holds = true;
        for &(param, assumed) in &induction.assumed {
            if let Some(own) = found[param].filter(|&own| hull(own, assumed) != assumed) {
                self.beyond[param] = Some(self.beyond[param].map_or(own, |old| hull(old, own)));
                holds = false;
            }
        }
        self.tries += 1;
        if !holds {
            self.proven = (self.tries == MAX_TRIES).then(SecondaryMap::new);
            return true;
        }
        let is_loose = |&(param, assumed): &(Value, Interval)| {
            found[param].is_some_and(|(_, high)| high < assumed.1 / 2)
        };
        let is_worth_it = induction.assumed.iter().any(is_loose);
        self.proven = Some(found);
        is_worth_it
    }
}

impl Induction {
    /// The least intervals that hold all that flows into each parameter.
    fn solved(&self) -> SecondaryMap<Value, Option<Interval>> {
        let (mut found, mut grew) = (SecondaryMap::<Value, Option<Interval>>::new(), true);
        while std::mem::take(&mut grew) {
            for &(param, source, (low, high)) in &self.flows {
                let Some(whole) = source.map_or(Some((low, high)), |source| found[source]) else {
                    continue;
                };
                let own = (low.max(whole.0), high.min(whole.1));
                let joined = Some(found[param].map_or(own, |old| hull(old, own)));
                if own.0 <= own.1 && found[param] != joined {
                    (found[param], grew) = (joined, true);
                }
            }
        }
        found
    }
}

pub(super) fn hull(a: Interval, b: Interval) -> Interval {
    (a.0.min(b.0), a.1.max(b.1))
}
