//! Induction variables: the parameters of a loop's header.
//!
//! A *counter* changes by a constant in each round, so it is affine in the number of the round. A
//! test that every round must pass bounds that number, provided that its operands cannot wrap while
//! the bound holds: the argument is by induction over the rounds. A check is such a test too.

use trilby_ir::*;

use super::{Form, Interval, Walk, domain, form::Symbol, limits, margin, opposite};
use crate::analysis::loops::{Loop, Test};

/// How deep the operands of a step or a test are followed. The limit keeps the analysis short, since a dispatch waits
/// for it.
const DEPTH: u32 = 5;

/// Above so many rounds, a loop's checks are likely to bound it better than its tests do.
const MANY_ROUNDS: i128 = 1 << 16;

impl Walk<'_> {
    /// `starts` has each parameter's position and first value.
    pub(super) fn enter_loop(&mut self, found: &Loop, starts: &[(usize, Value, Form)]) {
        let round = self.facts.symbol((0, u64::MAX.into()));
        let mut general = Vec::new();
        for (position, param, start) in starts {
            let (form, assumed) = match self.shrinking(found, *position, *param, start) {
                Some(form) => (form, None),
                None => self.invariant(*param, start),
            };
            general.push((self.forms[*param].insert(form).clone(), assumed));
        }
        let counted: Vec<Option<Form>> = (starts.iter().zip(&general))
            .map(|((position, param, start), (own, _))| {
                let bits = domain(self.function.ty(*param))?.bits();
                let step =
                    |next| self.in_this_round(next, DEPTH)?.minus(own)?.wrapped(bits).as_constant();
                let mut steps = found.next_values(self.function, *position).map(step);
                let first = steps.next()??;
                steps
                    .all(|other| other == Some(first))
                    .then(|| start.combine(1, &Form::of(round), first))?
            })
            .collect();
        for ((_, param, _), counted) in starts.iter().zip(&counted) {
            self.forms[*param] = counted.clone();
        }
        let last_round = found.tests.iter().filter_map(|test| self.bound(round, test)).min();
        let is_long = last_round.is_none_or(|last| last > MANY_ROUNDS);
        let checks = self.plan.checks_of_rounds[found.header].iter().filter(|_| is_long);
        let by_checks = checks.filter_map(|check| self.bound(round, check)).count();
        let is_bounded = last_round.is_some() || by_checks > 0;
        if let Some(last) = last_round {
            self.bounded.insert(found.header);
            self.ranges.trip_counts.push((found.header, (last + 1).try_into().unwrap_or(u64::MAX)));
        }
        for (((_, param, _), general), counted) in starts.iter().zip(general).zip(counted) {
            let ((general, assumed), counted) = (general, counted.filter(|_| is_bounded));
            self.induction
                .assumed
                .extend(assumed.filter(|_| counted.is_none()).map(|it| (*param, it)));
            self.define(*param, counted.unwrap_or(general));
        }
    }

    /// What a parameter is in any round, and the interval that this assumes.
    fn invariant(&mut self, param: Value, start: &Form) -> (Form, Option<Interval>) {
        let scalar = domain(self.function.ty(param)).expect("it has a form");
        let all = limits(scalar);
        let start = self.as_exact(start, scalar).filter(|_| self.plan.carried.contains(param));
        let start = start.map(|start| self.facts.interval(&start, all));
        let own = start.map_or(all, |start| self.invariants.interval(param, scalar, start));
        // Even if it has one value it is a symbol, so that a step shows.
        (Form::of(self.facts.symbol(own)), (own != all).then_some(own))
    }

    /// What a parameter is in any round, if it only shrinks: at most its start.
    fn shrinking(
        &mut self,
        found: &Loop,
        position: usize,
        param: Value,
        start: &Form,
    ) -> Option<Form> {
        let (function, scalar) =
            (self.function, domain(self.function.ty(param)).expect("it has a form"));
        let shrinks = |next| match function.definition(next) {
            Some(OpData { kind: OpKind::Binary(kind), operands, .. }) if operands[0] == param => {
                match kind {
                    BinaryOp::Shr | BinaryOp::And => true,
                    BinaryOp::DivUnchecked => function
                        .constant(operands[1])
                        .is_some_and(|by| (1..=scalar.max_value()).contains(&by)),
                    _ => false,
                }
            }
            _ => next == param,
        };
        let start = self.as_exact(start, scalar).filter(|start| self.facts.proves(start, 1));
        let start = start.filter(|_| found.next_values(function, position).all(shrinks))?;
        let own = Form::of(self.facts.symbol((0, self.facts.interval(&start, limits(scalar)).1)));
        self.facts.assume(start.minus(&own));
        Some(own)
    }

    /// The form of a value that the walk may not have reached yet.
    fn in_this_round(&self, value: Value, depth: u32) -> Option<Form> {
        self.forms[value].clone().or_else(|| {
            let (op, depth) = (self.function.definition(value)?, depth.checked_sub(1)?);
            self.affine(op, domain(self.function.ty(value))?, &|operand| {
                self.in_this_round(operand, depth)
            })
        })
    }

    /// Learns what `test` says of the number of the round, if it says anything, and gives the greatest.
    fn bound(&mut self, round: Symbol, test: &Test) -> Option<i128> {
        let op = self.function.definition(test.condition)?;
        let OpKind::Compare(kind) = op.kind else { return None };
        let scalar = self.domain(op.operands[0])?;
        let sides = [
            self.in_this_round(op.operands[0], DEPTH)?,
            self.in_this_round(op.operands[1], DEPTH)?,
        ];
        let at_most = |last: i128| Form::from(last).minus(&Form::of(round));

        let mark = self.facts.mark();
        self.facts.assume(at_most(0));
        let sides = sides.map(|side| self.as_exact(&side, scalar));
        self.facts.forget(mark);
        let [Some(left), Some(right)] = sides else { return None };

        // It must fall from round to round, and depend on nothing else that changes in the loop.
        let margin = margin(if test.stays { kind } else { opposite(kind) }, &right.minus(&left)?)?;
        let fall = margin.factor(round).checked_neg().filter(|&fall| fall > 0)?;
        if [&left, &right].iter().any(|side| side.terms.iter().any(|term| term.0 > round)) {
            return None;
        }
        let at_first = margin.combine(1, &Form::of(round), fall)?;
        let greatest = self.facts.interval(&at_first, (-(1 << 65), 1 << 65)).1;
        let last = (greatest.div_euclid(fall) + 1).max(0);
        self.facts.assume(at_most(last));
        if self.facts.proves(&at_first.plus(fall)?, 2) {
            // The round before passed the test, or would have.
            self.facts.assume(margin.plus(fall));
        }
        let never_wraps =
            [left, right].iter().all(|side| self.facts.within(side, limits(scalar), 2));
        if !never_wraps {
            self.facts.forget(mark);
        }
        never_wraps.then_some(last)
    }
}
