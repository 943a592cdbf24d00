//! Makes closures, and decides what each captures.
//!
//! Rust's closures capture only the fields that they use, borrow what a reference refers to rather than the
//! reference, and move what they consume. The rest of the function may assign to whatever is left free while
//! the closure lives. So the closure gets a copy of each part that it may move, and of each reference that it
//! does not change, and borrows the others.

use super::{
    Binding, ClosureCode, Emitter, Flow, Operand, Place,
    function_table::{Site, Target},
    mention::{Action, Mention},
    place::Home,
};
use crate::{
    source::{
        Seen,
        invocation::Invocation,
        syntax::{self, Local, Mode, Pattern},
    },
    types::{
        discriminants::in_order,
        ty::{Kind, Ty},
    },
};

/// The fields that lead to a part of a variable.
type Path = Vec<usize>;

/// What one field of a closure holds.
#[derive(Clone, PartialEq)]
pub(super) struct Capture {
    local: Local,
    /// The variable's type.
    whole: Ty,
    path: Path,
    by_reference: bool,
}

/// A variable of which a closure has captured only some disjoint parts.
#[derive(Clone)]
pub(super) struct Parts {
    whole: Ty,
    parts: Vec<(Path, Place)>,
}

/// What a closure does to a part of a variable.
#[derive(Clone, Copy, PartialEq)]
enum Effect {
    /// It is matched, so reflection needs it as one place. Rust captures only what the pattern uses.
    Outline,
    Look,
    Change,
    Move,
    /// It is moved unless it is `Copy` or reborrowed, which rustc has not told.
    Unsure,
}

type Effects = Vec<(Path, Effect)>;

impl Emitter<'_> {
    pub(super) fn closure(&mut self, syntax: &'static syntax::Closure) -> Flow<Operand> {
        let inside = syntax.body.mentions();
        let locals = in_order(inside.iter().map(|mention| mention.local));
        let (mut captures, mut fields) = (Vec::new(), Vec::new());
        for local in locals {
            let Parts { whole, parts } = match self.locals.get(&local) {
                Some(Binding::Place(place)) => {
                    Parts { whole: place.ty.clone(), parts: vec![(Path::new(), place.clone())] }
                }
                Some(Binding::Parts(parts)) => parts.clone(),
                Some(Binding::Deferred(..)) | None => continue,
            };
            let effects = self.effects(syntax, &inside, local, &whole)?;
            for path in outermost(effects.iter()) {
                let found = parts.iter().find(|(known, _)| path.starts_with(known));
                let (known, start) = found.expect("a closure captures what those in it use");
                let place =
                    path[known.len()..].iter().fold(start.clone(), |it, &at| self.field(&it, at));
                let by_reference = !syntax.moved
                    && matches!(place.home, Home::Memory(_))
                    && self.borrows(syntax, local, &whole, &effects, path)?;
                captures.push(Capture {
                    local,
                    whole: whole.clone(),
                    path: path.clone(),
                    by_reference,
                });
                fields.push(if by_reference { self.borrow(&place) } else { self.take(&place) });
            }
        }
        let code = ClosureCode { owner: self.owner, code: self.code.clone(), syntax, captures };
        let closure = self.record(Kind::Closure(code), fields)?;
        if !syntax.is_pointer {
            return Ok(closure);
        }
        if !closure.ty.fields().is_empty() {
            return self
                .fail("a closure that becomes a `fn` pointer cannot name a variable from outside");
        }
        self.function_value(Site::Closure(self.owner, syntax), Target::Closure(closure.ty))
    }

    /// Brings into scope what `closure` has captured.
    pub(super) fn unpack(&mut self, closure: &Place, captures: &[Capture]) -> Flow<()> {
        for (position, Capture { local, whole, path, by_reference }) in captures.iter().enumerate()
        {
            let field = self.field(closure, position);
            let place = if *by_reference { self.deref(&field)? } else { field };
            let none = || Binding::Parts(Parts { whole: whole.clone(), parts: Vec::new() });
            if path.is_empty() {
                self.locals.insert(*local, Binding::Place(place));
            } else if let Binding::Parts(known) = self.locals.entry(*local).or_insert_with(none) {
                known.parts.push((path.clone(), place));
            }
        }
        Ok(())
    }

    /// The place of `expr`, if it names just a part that this closure has captured.
    pub(super) fn captured_part(&self, expr: &syntax::Expr) -> Option<Place> {
        let (local, names) = expr.field_path()?;
        let Binding::Parts(Parts { whole, parts }) = self.locals.get(&local)? else { return None };
        let (wanted, _) = self.reach(whole, &names);
        let found = parts.iter().find(|(path, _)| *path == wanted && wanted.len() == names.len());
        found.map(|(_, place)| place.clone())
    }

    /// Whether the closure is to borrow the part at `path`, which holds one or more of Rust's captures.
    fn borrows(
        &self,
        syntax: &syntax::Closure,
        local: Local,
        whole: &Ty,
        effects: &Effects,
        path: &Path,
    ) -> Flow<bool> {
        let precise = effects.iter().filter(|it| it.0.starts_with(path) && it.1 != Effect::Outline);
        let (mut needs_copy, mut needs_borrow) = (false, false);
        for capture in outermost(precise.clone()) {
            let has =
                |effect| precise.clone().any(|it| it.0.starts_with(capture) && it.1 == effect);
            let ty = capture.iter().fold(whole, |ty, &position| &ty.fields()[position].1);
            let is_changed = has(Effect::Change);
            needs_copy |=
                has(Effect::Move) || has(Effect::Unsure) || matches!(ty, Ty::Ref(_)) && !is_changed;
            needs_borrow |= is_changed && !has(Effect::Move);
        }
        // Even a look may change a `Cell`, so a copy is right only if Rust moves it all.
        let ty = path.iter().fold(whole, |ty, &position| &ty.fields()[position].1);
        if needs_copy && ty.holds_cells() && !effects.contains(&(path.clone(), Effect::Move)) {
            return self.fail(
                "device code cannot tell what this closure moves of a variable that holds a `Cell`; make it a \
                 `move` closure, or take the variable apart before it",
            );
        }
        // A borrow is as good as a copy if nothing else changes the variable.
        if needs_copy && needs_borrow {
            let changes = |body: &syntax::Expr| {
                let effects = self.effects(syntax, &body.mentions(), local, whole)?;
                Flow::Ok(effects.iter().filter(|(_, effect)| *effect == Effect::Change).count())
            };
            if changes(&self.code.syntax.body)? > changes(&syntax.body)? {
                return self.fail(
                    "device code cannot tell what this closure moves of a variable that it changes; make it a \
                     `move` closure, or give the variable's other values another name",
                );
            }
        }
        Ok(needs_borrow || !needs_copy)
    }

    /// What those of `mentions` that are of `local` do to its parts.
    fn effects(
        &self,
        syntax: &syntax::Closure,
        mentions: &[Mention],
        local: Local,
        whole: &Ty,
    ) -> Flow<Effects> {
        let mut effects = Effects::new();
        for mention in mentions.iter().filter(|mention| mention.local == local) {
            let (path, ty) = self.reach(whole, &mention.path);
            let is_whole = path.len() == mention.path.len() && !mention.goes_on;
            let taking = self.taking(syntax, local, &mention.path[..path.len()], ty);
            let references = ty.peeled().1;
            let effect = match mention.action {
                Action::Match(_) | Action::TakeFields
                    if mention.is_in_move_closure && taking != Effect::Look =>
                {
                    Effect::Unsure
                }
                _ if mention.is_in_move_closure => taking,
                _ if references > 0 && !is_whole => Effect::Look,
                Action::Match(pattern) if is_whole => {
                    self.pattern_effects(syntax, pattern, &path, Some(ty), &mut effects)?;
                    Effect::Outline
                }
                Action::Match(pattern) if pattern.changes() => Effect::Change,
                Action::Receive(slot) => match self.source(slot)?.1.params[0] {
                    shape if shape.unique && shape.depth > references => Effect::Change,
                    shape if ty.is_other_than(shape.core) => Effect::Look,
                    shape if shape.depth == 0 && references == 0 && is_whole => taking,
                    _ => Effect::Look,
                },
                Action::Call(slot) if self.invocation(slot) == Invocation::ByValue => {
                    Effect::Unsure
                }
                Action::Call(_) if references == 0 => Effect::Change,
                Action::Change => Effect::Change,
                Action::Take if is_whole => taking,
                Action::TakeFields if is_whole && taking != Effect::Look => Effect::Unsure,
                Action::Take
                | Action::TakeFields
                | Action::Match(_)
                | Action::Call(_)
                | Action::Look => Effect::Look,
            };
            effects.push((path, effect));
        }
        Ok(effects)
    }

    /// Adds what `pattern` does to the part at `path`. Its type is `ty`, or `None` if the pattern is for
    /// something inside that part that Rust does not capture alone.
    fn pattern_effects(
        &self,
        syntax: &syntax::Closure,
        pattern: &'static Pattern,
        path: &Path,
        ty: Option<&Ty>,
        effects: &mut Effects,
    ) -> Flow<()> {
        let is_plain =
            |ty: &&Ty| matches!(ty.kind(), Some(Kind::Struct | Kind::Tuple | Kind::Range { .. }));
        let effect = match *pattern {
            Pattern::Any | Pattern::Rest => return Ok(()),
            Pattern::Bind(_, _, Mode::Unique, _) => Effect::Change,
            Pattern::Bind(_, _, Mode::Shared, _) => Effect::Look,
            Pattern::Bind(local, ..) => match ty {
                Some(ty) => self.taking(syntax, local, &[], ty),
                // It may be a borrow, if the pattern has passed through a reference.
                None if self.is_copy(syntax, local, &[]) == Some(true) => Effect::Look,
                None => Effect::Unsure,
            },
            Pattern::Positional(..) | Pattern::Named(..) if let Some(ty) = ty.filter(is_plain) => {
                for (pattern, position) in self.field_patterns(pattern, ty)? {
                    let (path, ty) = ([path, &[position][..]].concat(), &ty.fields()[position].1);
                    self.pattern_effects(syntax, pattern, &path, Some(ty), effects)?;
                }
                return Ok(());
            }
            _ => Effect::Look,
        };
        effects.push((path.clone(), effect));
        let is_same_part = matches!(pattern, Pattern::Bind(..) | Pattern::Either(_));
        if is_same_part || !matches!(ty, Some(Ty::Ref(_))) {
            for child in pattern.children() {
                self.pattern_effects(syntax, child, path, ty.filter(|_| is_same_part), effects)?;
            }
        }
        Ok(())
    }

    /// What using the value of the fields `names` of `local` does.
    fn taking(&self, syntax: &syntax::Closure, local: Local, names: &[&str], ty: &Ty) -> Effect {
        match self.is_copy(syntax, local, names) {
            _ if ty.holds_cells() => Effect::Move,
            Some(true) => Effect::Look,
            Some(false) if !matches!(ty, Ty::Ref(_)) => Effect::Move,
            _ => Effect::Unsure,
        }
    }

    fn is_copy(&self, syntax: &syntax::Closure, local: Local, names: &[&str]) -> Option<bool> {
        let (.., slot) = syntax.copies.iter().find(|it| it.0 == local && it.1 == names)?;
        Some(matches!(self.seen(*slot), Seen::IsCopy(true)))
    }

    /// How far the fields `names` lead from a `whole` without following a reference, and the type there.
    fn reach<'t>(&self, whole: &'t Ty, names: &[&str]) -> (Path, &'t Ty) {
        let (mut path, mut ty) = (Path::new(), whole);
        for name in names {
            let Some(position) = ty.visible_field(name, self.code.syntax.module) else { break };
            path.push(position);
            ty = &ty.fields()[position].1;
        }
        (path, ty)
    }
}

/// The paths of `effects` that lie within no other.
fn outermost<'e>(effects: impl Iterator<Item = &'e (Path, Effect)>) -> Vec<&'e Path> {
    let mut paths = in_order(effects.map(|(path, _)| path));
    paths.dedup_by(|later, earlier| later.starts_with(earlier));
    paths
}
