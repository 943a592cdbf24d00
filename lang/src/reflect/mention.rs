//! Finds, from syntax alone, the variables that an expression uses, and how.

use crate::source::syntax::{Arm, Expr, Kind, Local, Pattern, Slot, Statement};

/// What is done with a place.
#[derive(Clone, Copy)]
pub(super) enum Action {
    /// It is copied or moved.
    Take,
    /// Some of its fields are, as the rest of a struct.
    TakeFields,
    /// It is matched against this pattern.
    Match(&'static Pattern),
    Look,
    Change,
    /// It is called, as this slot tells.
    Call(Option<Slot>),
    /// It is the receiver of the method in this slot.
    Receive(Slot),
}

/// A use of a variable, or of something that is reached from it.
pub(super) struct Mention {
    pub local: Local,
    /// The fields that are named first.
    pub path: Vec<&'static str>,
    /// Whether an index or a `*` follows them.
    pub goes_on: bool,
    pub action: Action,
    /// Whether it is in a `move` closure, inside the expression that was searched.
    pub is_in_move_closure: bool,
}

impl Expr {
    /// The variable and the fields, if it is nothing else.
    pub(super) fn field_path(&self) -> Option<(Local, Vec<&'static str>)> {
        match self.1 {
            Kind::Local(local) => Some((local, Vec::new())),
            Kind::Field(base, name) => {
                let (local, mut path) = base.field_path()?;
                path.push(name);
                Some((local, path))
            }
            _ => None,
        }
    }

    /// Every mention in it, also in its closures.
    pub(super) fn mentions(&self) -> Vec<Mention> {
        let mut found = Finder(Vec::new());
        found.visit(self, Action::Take);
        found.0
    }

    /// Whether evaluating it surely changes no variable.
    pub(super) fn is_passive(&self) -> bool {
        match self.1 {
            Kind::Literal(..) | Kind::Constant(_) | Kind::Local(_) => true,
            Kind::Field(inner, _) | Kind::Deref(inner) | Kind::Cast(inner, _) => inner.is_passive(),
            Kind::Binary(_, a, b, _) | Kind::Index(a, b, _) => a.is_passive() && b.is_passive(),
            _ => false,
        }
    }
}

struct Finder(Vec<Mention>);

impl Finder {
    fn visit(&mut self, expr: &Expr, action: Action) {
        self.place(expr, action, false);
    }

    fn all<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>, action: Action) {
        exprs.into_iter().for_each(|expr| self.visit(expr, action));
    }

    fn place(&mut self, expr: &Expr, action: Action, goes_on: bool) {
        if let Some((local, path)) = expr.field_path() {
            return self.0.push(Mention {
                local,
                path,
                goes_on,
                action,
                is_in_move_closure: false,
            });
        }
        match expr.1 {
            Kind::Field(base, _) | Kind::Deref(base) => self.place(base, action, true),
            Kind::Index(base, index, _) => {
                self.place(base, action, true);
                self.visit(index, Action::Take);
            }
            _ => self.value(expr),
        }
    }

    fn value(&mut self, expr: &Expr) {
        use Action::*;
        match expr.1 {
            Kind::Local(_) | Kind::Field(..) | Kind::Deref(_) | Kind::Index(..) => {
                self.visit(expr, Take)
            }
            Kind::Literal(..)
            | Kind::Text(_)
            | Kind::Constant(_)
            | Kind::Discard
            | Kind::Function(_)
            | Kind::Continue(_)
            | Kind::Panic(_) => {}
            Kind::Unary(_, inner, _)
            | Kind::Cast(inner, _)
            | Kind::Coerced(inner, _)
            | Kind::Taught(inner, _)
            | Kind::Repeat(inner, _)
            | Kind::Try(inner, ..)
            | Kind::Labelled(_, inner) => self.visit(inner, Take),
            Kind::Binary(_, a, b, _)
            | Kind::And(a, b)
            | Kind::Or(a, b)
            | Kind::For(_, _, a, b, _) => self.all([a, b], Take),
            Kind::Compare(_, a, b, _) => self.all([a, b], Look),
            Kind::Assign(target, value) | Kind::Update(_, target, value, _) => {
                self.assignee(target);
                self.visit(value, Take);
            }
            Kind::Borrow(place, unique) => self.visit(place, if unique { Change } else { Look }),
            Kind::Range(start, end, ..) => self.all(start.into_iter().chain(end), Take),
            Kind::Tuple(all) | Kind::Array(all) | Kind::Call(_, all) => self.all(all, Take),
            Kind::Construct(_, _, fields, rest) => {
                self.all(fields.iter().map(|(_, value)| value), Take);
                self.all(rest, TakeFields);
            }
            Kind::Closure(closure) => {
                let earlier = self.0.len();
                self.visit(&closure.body, Take);
                self.0[earlier..].iter_mut().for_each(|it| it.is_in_move_closure |= closure.moved);
            }
            Kind::Method(slot, _, (receiver, _), arguments) => {
                self.visit(receiver, Receive(slot));
                self.all(arguments, Take);
            }
            Kind::Invoke(closure, arguments, slot) => {
                self.visit(closure, Call(slot));
                self.all(arguments, Take);
            }
            Kind::Block(statements, tail) => {
                statements.iter().for_each(|statement| self.statement(statement));
                self.all(tail, Take);
            }
            Kind::If(condition, then, otherwise) => {
                self.all([condition, then].into_iter().chain(otherwise), Take)
            }
            Kind::Let(pattern, value) => self.scrutinee(value, [pattern]),
            Kind::Match(scrutinee, arms) => {
                self.scrutinee(scrutinee, arms.iter().map(|arm| &arm.0));
                for Arm(_, guard, body) in arms {
                    self.all(guard.iter().copied().chain([body]), Take);
                }
            }
            Kind::Loop(_, condition, body) => self.all(condition.into_iter().chain([body]), Take),
            Kind::Break(_, value) | Kind::Return(value) | Kind::Variant(_, value, _) => {
                self.all(value, Take)
            }
            Kind::Message(message) => self.all(message.arguments, Look),
        }
    }

    fn statement(&mut self, statement: &'static Statement) {
        match statement {
            Statement::Expr(expr) => self.visit(expr, Action::Take),
            Statement::Let(pattern, value, _, otherwise) => {
                self.scrutinee(value, [pattern]);
                self.all(*otherwise, Action::Take);
            }
            Statement::Declare(..) => {}
        }
    }

    fn scrutinee(&mut self, value: &Expr, patterns: impl IntoIterator<Item = &'static Pattern>) {
        if !matches!(value.1, Kind::Local(_) | Kind::Field(..) | Kind::Deref(_) | Kind::Index(..)) {
            return self.value(value);
        }
        // A `match` without arms still looks.
        self.visit(value, Action::Match(&Pattern::Any));
        for pattern in patterns {
            self.visit(
                value,
                if pattern.is_simple() { Action::Take } else { Action::Match(pattern) },
            );
        }
    }

    fn assignee(&mut self, target: &Expr) {
        match target.1 {
            Kind::Tuple(all) | Kind::Array(all) => all.iter().for_each(|part| self.assignee(part)),
            _ => self.visit(target, Action::Change),
        }
    }
}
