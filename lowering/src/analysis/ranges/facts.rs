//! What is known of the symbols at one place in the code, and what follows from it.
//!
//! Each symbol has an interval, and each relation says that a form is not negative. A bound on a
//! form comes from the intervals, after a few relations have been subtracted to cancel symbols.

use super::form::{Form, Symbol};

/// How many relations are tried at each step of a proof, latest first. A proof's time grows as this to the power of its
/// depth.
const BREADTH: usize = 6;

/// The least and the greatest value.
pub(super) type Interval = (i128, i128);

#[derive(Default)]
pub(super) struct Facts {
    intervals: Vec<Interval>,
    relations: Vec<Form>,
    /// The intervals as they were before each was narrowed.
    undo: Vec<(Symbol, Interval)>,
}

/// A state to go back to. Symbols stay.
#[derive(Clone, Copy)]
pub(super) struct Mark(usize, usize);

impl Facts {
    pub fn symbol(&mut self, interval: Interval) -> Symbol {
        self.intervals.push(interval);
        self.intervals.len() as Symbol - 1
    }

    /// Something unknown within `interval`.
    pub fn unknown(&mut self, interval: Interval) -> Form {
        if interval.0 == interval.1 { interval.0.into() } else { Form::of(self.symbol(interval)) }
    }

    pub fn mark(&self) -> Mark {
        Mark(self.relations.len(), self.undo.len())
    }

    pub fn forget(&mut self, Mark(relations, undo): Mark) {
        self.relations.truncate(relations);
        for (symbol, interval) in self.undo.drain(undo..).rev() {
            self.intervals[symbol as usize] = interval;
        }
    }

    /// Learns that `form` is not negative.
    pub fn assume(&mut self, form: Option<Form>) {
        let Some(mut form) = form.filter(|form| !form.terms.is_empty()) else { return };
        let divisor =
            form.terms.iter().fold(0, |divisor, term| gcd(divisor, term.1.unsigned_abs()));
        let Ok(divisor) = i128::try_from(divisor) else { return };
        form.constant = form.constant.div_euclid(divisor);
        form.terms.iter_mut().for_each(|term| term.1 /= divisor);
        let [(symbol, sign)] = form.terms[..] else {
            if !self.proves(&form, 0) {
                self.relations.push(form);
            }
            return;
        };
        let interval = &mut self.intervals[symbol as usize];
        self.undo.push((symbol, *interval));
        // In code that cannot run the two could cross. They stop short, so every interval has a member.
        *interval = match sign > 0 {
            true => (form.constant.saturating_neg().clamp(interval.0, interval.1), interval.1),
            false => (interval.0, form.constant.clamp(interval.0, interval.1)),
        };
    }

    /// Whether `form` is not negative, by a proof that uses at most `depth` relations.
    pub fn proves(&self, form: &Form, depth: u32) -> bool {
        self.least(form, depth, 0).is_some_and(|least| least >= 0)
    }

    /// Whether `form` lies within `interval`.
    pub fn within(&self, form: &Form, (low, high): Interval, depth: u32) -> bool {
        let margins = [form.plus(-low), Form::from(high).minus(form)];
        margins
            .iter()
            .all(|margin| margin.as_ref().is_some_and(|margin| self.proves(margin, depth)))
    }

    /// Bounds on `form`, which is known to lie within `known`.
    pub fn interval(&self, form: &Form, known: Interval) -> Interval {
        let least = |form: Option<Form>| self.least(&form?, 2, i128::MAX);
        let low = least(Some(form.clone())).unwrap_or(known.0).clamp(known.0, known.1);
        (low, least(form.times(-1)).map_or(known.1, i128::saturating_neg).clamp(low, known.1))
    }

    /// A lower bound. The search ends once it reaches `enough`.
    fn least(&self, form: &Form, depth: u32, enough: i128) -> Option<i128> {
        let mut best = form.terms.iter().try_fold(form.constant, |sum, &(symbol, factor)| {
            let (low, high) = self.intervals[symbol as usize];
            sum.checked_add(factor.checked_mul(if factor > 0 { low } else { high })?)
        });
        let cancelling = |relation: &'_ Form| {
            let mut factors =
                relation.terms.iter().rev().map(|&(symbol, own)| (own, form.factor(symbol)));
            let (own, other) = factors.find(|(own, other)| own.signum() == other.signum())?;
            let scale = own.checked_abs()?;
            Some((form.combine(scale, relation, -other.checked_abs()?)?, scale))
        };
        let mut candidates = self.relations.iter().rev().filter_map(cancelling).take(BREADTH);
        while depth > 0
            && best < Some(enough)
            && let Some((rest, scale)) = candidates.next()
        {
            let scaled = self.least(&rest, depth - 1, enough.saturating_mul(scale));
            best = best.max(
                scaled
                    .and_then(|scaled| scaled.checked_neg())
                    .map(|negated| -negated.div_euclid(scale)),
            );
        }
        best
    }
}

fn gcd(a: u128, b: u128) -> u128 {
    if b == 0 { a } else { gcd(b, a % b) }
}
