//! Statements, branches and loops.
//!
//! A construct that gives a value collects its *exits*, each a block and what that gives. Once all
//! are known, so is their common type, and each stores its value in one variable.

use trilby_ir::{Block, OpKind, Scalar, Value};

use super::{Emitter, Flow, Operand, Place, ReflectError, Stop, expr::Use, survived};
use crate::{
    source::syntax::{Arm, Expr, Kind, Label, Pattern, Slot, Statement},
    types::ty::{self, Ty},
};

pub(super) type Exits = Vec<(Block, Operand)>;

/// A loop or labelled block that is being emitted.
pub(super) struct Labelled {
    label: Label,
    body: Block,
    is_loop: bool,
    exits: Exits,
}

/// The type that rustc coerces all of `types` to.
pub(super) fn common_type<'t>(types: impl Iterator<Item = &'t Ty>) -> Option<Ty> {
    types.cloned().reduce(|a, b| {
        let ((core_a, depth_a), (core_b, depth_b)) = (a.peeled(), b.peeled());
        match core_a.element() {
            _ if let Some(united) = a.united(&b) => united,
            Some(element) if core_a != core_b && depth_a > 0 => {
                Ty::Slice(element.clone().into()).reference()
            }
            _ if core_a != core_b && core_a.kind() == Some(&ty::Kind::Owner) => b.clone(),
            _ if core_a != core_b && core_b.kind() == Some(&ty::Kind::Owner) => a.clone(),
            _ if depth_b < depth_a => b.clone(),
            _ => a.clone(),
        }
    })
}

impl Emitter<'_> {
    /// Emits into `block`, and gives `None` if that diverges.
    pub fn inside<T>(
        &mut self,
        block: Block,
        emit: impl FnOnce(&mut Self) -> Flow<T>,
    ) -> Result<Option<T>, ReflectError> {
        let outer = std::mem::replace(&mut self.b.block, block);
        let result = emit(self);
        self.b.block = outer;
        survived(result)
    }

    pub fn is_in_loop(&self) -> bool {
        self.labels.iter().any(|labelled| labelled.is_loop)
    }

    pub(super) fn statement(&mut self, statement: &'static Statement) -> Flow<()> {
        match statement {
            Statement::Expr(expr) => self.expr(expr).map(drop),
            Statement::Declare(pattern, slot) => {
                self.declare(pattern, Some(self.seen_shape(*slot)));
                Ok(())
            }
            Statement::Let(pattern, value, shape, otherwise) => self.at(value.0, |e| {
                // With `ref`, nothing is coerced, and the place itself is borrowed.
                let shape = shape.map(|slot| e.seen_shape(slot));
                let shape = shape.filter(|shape| shape.depth > 0 && !pattern.borrows());
                if shape.is_none() && (otherwise.is_some() || !pattern.is_simple()) {
                    let place = e.scrutinee(value, [pattern])?;
                    return e.let_else(pattern, &place, *otherwise);
                }
                let value = match shape {
                    Some(shape) => e.expr_for(value, shape)?,
                    None => e.expr(value)?,
                };
                let value = shape.map_or(Ok(value.clone()), |shape| e.coerce(value, shape))?;
                if otherwise.is_some() {
                    e.let_else(pattern, &value.into(), *otherwise)
                } else {
                    e.bind_value(pattern, value)
                }
            }),
        }
    }

    fn let_else(
        &mut self,
        pattern: &'static Pattern,
        place: &Place,
        otherwise: Option<&'static Expr>,
    ) -> Flow<()> {
        if let Some(otherwise) = otherwise {
            let matches = self.test(pattern, place)?;
            let [_, failed] = self.b.nest(OpKind::If, &[matches]);
            self.inside(failed, |e| e.expr(otherwise).and_then(|_| e.unreachable::<()>()))?;
        }
        self.bind(pattern, place)
    }

    fn scrutinee(
        &mut self,
        expr: &'static Expr,
        patterns: impl IntoIterator<Item = &'static Pattern>,
    ) -> Flow<Place> {
        self.place(expr, Use::of(patterns.into_iter().any(Pattern::changes)))
    }

    /// `first`, unless it differs from `settled_by`; then what `second` gives.
    pub fn short_circuit(
        &mut self,
        first: Value,
        settled_by: bool,
        second: impl FnOnce(&mut Self) -> Flow<Value>,
    ) -> Flow<Value> {
        let (result, settled) =
            (self.b.variable(Scalar::Bool), self.b.constant(Scalar::Bool, settled_by.into()));
        self.b.store(result, settled);
        let bodies: [Block; 2] = self.b.nest(OpKind::If, &[first]);
        self.inside(bodies[usize::from(settled_by)], |e| {
            second(e).map(|value| e.b.store(result, value))
        })?;
        Ok(self.b.load(result))
    }

    /// Breaks out of the construct that has `body` unless `condition` holds.
    pub fn leave_unless(&mut self, condition: Value, body: Block) {
        let [_, otherwise] = self.b.nest(OpKind::If, &[condition]);
        self.b.within(otherwise, |b| b.effect(OpKind::Break(body), &[]));
    }

    /// As `leave_unless`, for a condition that may bind with `let`.
    fn require(&mut self, condition: &'static Expr, body: Block) -> Flow<()> {
        self.at(condition.0, |e| match condition.1 {
            Kind::And(left, right) => e.require(left, body).and_then(|()| e.require(right, body)),
            Kind::Let(pattern, value) => {
                let place = e.scrutinee(value, [pattern])?;
                let matches = e.test(pattern, &place)?;
                e.leave_unless(matches, body);
                e.bind(pattern, &place)
            }
            _ => e.expr(condition).map(|holds| e.leave_unless(holds.get(), body)),
        })
    }

    pub(super) fn conditional(
        &mut self,
        condition: &'static Expr,
        then: &'static Expr,
        otherwise: Option<&'static Expr>,
    ) -> Flow<Operand> {
        if !binds(condition) {
            let condition = self.expr(condition)?.get();
            return self.choose(condition, |e| e.expr(then), |e| e.optional(otherwise));
        }
        let ([whole], mut exits) = (self.b.nest(OpKind::Scope, &[]), Exits::new());
        let last = self.inside(whole, |e| {
            e.attempt(whole, &mut exits, |e, attempt| {
                e.require(condition, attempt).and_then(|()| e.expr(then))
            })?;
            e.optional(otherwise)
        })?;
        exits.extend(last.map(|value| (whole, value)));
        self.join(exits)
    }

    /// What `then` gives if `condition` holds, and else what `otherwise` gives.
    pub fn choose(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> Flow<Operand>,
        otherwise: impl FnOnce(&mut Self) -> Flow<Operand>,
    ) -> Flow<Operand> {
        let bodies: [Block; 2] = self.b.nest(OpKind::If, &[condition]);
        let values = [self.inside(bodies[0], then)?, self.inside(bodies[1], otherwise)?];
        self.join_branches(bodies, values)
    }

    fn join_branches(&mut self, bodies: [Block; 2], values: [Option<Operand>; 2]) -> Flow<Operand> {
        self.join(
            bodies
                .into_iter()
                .zip(values)
                .filter_map(|(body, value)| Some((body, value?)))
                .collect(),
        )
    }

    /// A scope that `emit` may leave, to let the next attempt run. If it gives a value instead, that
    /// is an exit from `whole`.
    fn attempt(
        &mut self,
        whole: Block,
        exits: &mut Exits,
        emit: impl FnOnce(&mut Self, Block) -> Flow<Operand>,
    ) -> Flow<()> {
        let [attempt] = self.b.nest(OpKind::Scope, &[]);
        if let Some(value) = self.inside(attempt, |e| emit(e, attempt))? {
            self.b.within(attempt, |b| b.effect(OpKind::Break(whole), &[]));
            exits.push((attempt, value));
        }
        Ok(())
    }

    pub(super) fn match_arms(
        &mut self,
        scrutinee: &'static Expr,
        arms: &'static [Arm],
    ) -> Flow<Operand> {
        let place = self.scrutinee(scrutinee, arms.iter().map(|arm| &arm.0))?;
        let ([whole], mut exits) = (self.b.nest(OpKind::Scope, &[]), Exits::new());
        let last = self.inside(whole, |e| {
            for (position, Arm(pattern, guard, body)) in arms.iter().enumerate() {
                let earlier = arms[..position].iter().map(|arm| &arm.0);
                if position + 1 == arms.len() && guard.is_none() && e.needs_no_test(pattern, earlier) {
                    return e.bind(pattern, &place).and_then(|()| e.expr(body));
                }
                if guard.is_some() && e.binds_in_several_ways(pattern) {
                    return e.fail("device code cannot guard a pattern whose alternatives bind; give each its own arm");
                }
                let guarded = |e: &mut Self, attempt| {
                    match guard {
                        Some(guard) => e.bind_guarded(pattern, &place, |e| e.require(guard, attempt))?,
                        None => e.bind(pattern, &place)?,
                    }
                    e.expr(body)
                };
                if guard.is_some() && e.overlaps(pattern) {
                    let (matches, zero) = (e.test(pattern, &place)?, e.b.u64(0));
                    let [then, _] = e.b.nest(OpKind::If, &[matches]);
                    e.inside(then, |e| {
                        let (round, _) = e.ways(pattern, &place).map(|ways| e.b.for_range(zero, ways))?;
                        Ok(e.inside(round, |e| e.attempt(whole, &mut exits, guarded))?)
                    })?;
                    continue;
                }
                e.attempt(whole, &mut exits, |e, attempt| {
                    let matches = e.test(pattern, &place)?;
                    e.leave_unless(matches, attempt);
                    guarded(e, attempt)
                })?;
            }
            e.unreachable()
        })?;
        exits.extend(last.map(|value| (whole, value)));
        self.join(exits)
    }

    pub(super) fn labelled_block(&mut self, label: Label, block: &'static Expr) -> Flow<Operand> {
        let [body] = self.b.nest(OpKind::Scope, &[]);
        let (last, mut exits) = self.labelled(label, body, false, |e| e.expr(block))?;
        exits.extend(last.map(|value| (body, value)));
        self.join(exits)
    }

    pub(super) fn repetition(
        &mut self,
        label: Label,
        condition: Option<&'static Expr>,
        block: &'static Expr,
    ) -> Flow<Operand> {
        let [body] = self.b.nest(OpKind::Loop, &[]);
        let (_, exits) = self.labelled(label, body, true, |e| {
            condition.map_or(Ok(()), |condition| e.require(condition, body))?;
            e.expr(block)
        })?;
        if condition.is_some() { Ok(Operand::unit()) } else { self.join(exits) }
    }

    pub(super) fn for_loop(
        &mut self,
        label: Label,
        pattern: &'static Pattern,
        (items, slots): (&'static Expr, Option<(Slot, Option<Slot>)>),
        block: &'static Expr,
    ) -> Flow<()> {
        let round = |e: &mut Self, item: Operand, body: Block| {
            let emit = |e: &mut Self| e.bind_value(pattern, item).and_then(|()| e.expr(block));
            e.labelled(label, body, true, emit)?.0.map(drop).ok_or(Stop::Diverged)
        };
        if let Kind::Range(Some(start), Some(end), false, slot) = items.1
            && !self.is_range_of_chars(slot)
        {
            let (start, end) = (self.expr(start)?.get(), self.expr(end)?.get());
            let (body, counter) = self.b.for_range(start, end);
            return Ok(survived(round(self, self.scalar(counter), body)).map(drop)?);
        }
        let mut items = self.expr(items)?;
        if let Some((slot, lesson)) = slots {
            self.teach(&items.ty, lesson);
            items = self.iterator_of(items, self.seen_shape(slot))?;
        }
        self.for_each(items, round)
    }

    /// Emits into `body` with `label` in scope, and gives the breaks to it.
    fn labelled(
        &mut self,
        label: Label,
        body: Block,
        is_loop: bool,
        emit: impl FnOnce(&mut Self) -> Flow<Operand>,
    ) -> Flow<(Option<Operand>, Exits)> {
        self.labels.push(Labelled { label, body, is_loop, exits: Exits::new() });
        let last = self.inside(body, emit)?;
        Ok((last, self.labels.pop().expect("it was just pushed").exits))
    }

    pub(super) fn break_from(&mut self, label: Label, value: Operand) -> Flow<Operand> {
        let block = self.b.block;
        let target = self.target(label);
        target.exits.push((block, value));
        let body = target.body;
        self.b.effect(OpKind::Break(body), &[]);
        Err(Stop::Diverged)
    }

    pub(super) fn continue_with(&mut self, label: Label) -> Flow<Operand> {
        let body = self.target(label).body;
        self.b.effect(OpKind::Continue(body), &[]);
        Err(Stop::Diverged)
    }

    fn target(&mut self, label: Label) -> &mut Labelled {
        self.labels
            .iter_mut()
            .rfind(|labelled| labelled.label == label)
            .expect("the macro resolves labels")
    }

    fn join(&mut self, exits: Exits) -> Flow<Operand> {
        let Some(ty) = common_type(exits.iter().map(|(_, value)| &value.ty)) else {
            return self.unreachable();
        };
        let result = self.allocate(&ty);
        for (block, value) in exits {
            let jump =
                self.b.function.terminator(block).and_then(|_| self.b.function[block].ops.pop());
            self.inside(block, |e| e.write(&result, value))?;
            self.b.function[block].ops.extend(jump);
        }
        Ok(self.take(&result))
    }
}

/// Whether a condition has a `let`.
fn binds(condition: &Expr) -> bool {
    match condition.1 {
        Kind::And(left, right) => binds(left) || binds(right),
        ref other => matches!(other, Kind::Let(..)),
    }
}
