//! Finds the place that an expression names.
//!
//! rustc evaluates a place's indices first, and follows its references last. So after an index that
//! may have changed one of those references, the way to the place is taken again.

use trilby_ir::{Bounds, Value};

use super::{Binding, Emitter, Flow, Operand, Place, expr::Use, place::Home};
use crate::{
    source::syntax::{Expr, Kind},
    types::ty::{self, Ty},
};

/// A place, and the way to it from the first reference that lives in a variable.
struct Route {
    end: Place,
    way: Option<(Place, Vec<Step>)>,
    /// Whether it has taken a `Deref` that has a `DerefMut` beside it.
    had_choice: bool,
}

#[derive(Clone, Copy)]
enum Step {
    Deref,
    Field(usize),
    Element(Value),
}

impl From<Place> for Route {
    fn from(end: Place) -> Self {
        Self { end, way: None, had_choice: false }
    }
}

impl Emitter<'_> {
    /// The place that `expr` names, or else a temporary that holds its value.
    pub(super) fn place(&mut self, expr: &'static Expr, wanted: Use) -> Flow<Place> {
        let Route { end, had_choice, .. } = self.route(expr, wanted)?;
        if had_choice && wanted == Use::Value && matches!(end.ty, Ty::Ref(_)) {
            return self.fail(
                "device code cannot tell whether this reborrows through `Deref` or `DerefMut`; write `&*` or \
                 `&mut *` before it",
            );
        }
        Ok(end)
    }

    fn route(&mut self, expr: &'static Expr, wanted: Use) -> Flow<Route> {
        self.at(expr.0, |e| match expr.1 {
            Kind::Local(local) => match e.locals.get(&local) {
                Some(Binding::Place(place)) => Ok(place.clone().into()),
                _ => e.fail(
                    "device code cannot tell this variable's type; give it a value in its `let`",
                ),
            },
            Kind::Constant(slot) => {
                let place = e.named_constant(slot)?;
                Ok(if wanted == Use::Unique { e.temporary(&place) } else { place }.into())
            }
            Kind::Deref(reference) => {
                // To write through a reference that an overloaded index gives takes its `IndexMut`.
                let is_part = matches!(
                    reference.1,
                    Kind::Index(..) | Kind::Field(..) | Kind::Deref(_) | Kind::Constant(_)
                );
                let route = e.route(reference, if is_part { wanted } else { Use::Shared })?;
                e.follow(route, wanted)
            }
            Kind::Field(..) if let Some(part) = e.captured_part(expr) => Ok(part.into()),
            Kind::Field(base, name) => {
                if let Some(answer) = e.single_query(base, name)? {
                    return Ok(e.hold(answer, wanted).into());
                }
                let mut route = e.route(base, wanted)?;
                loop {
                    let record = &route.end.ty;
                    match record.visible_field(name, e.code.syntax.module) {
                        Some(_) if e.may_hide_fields(record) => {
                            break e.fail(format!(
                                "device code cannot tell whether `{name}` is the field of `{record}` or of its \
                                 `Deref`; write `*`"
                            ));
                        }
                        Some(position) => break e.extend(route, Step::Field(position)),
                        None => route = e.follow(route, wanted)?,
                    }
                }
            }
            Kind::Index(base, index, slots) => {
                let (mut route, indexed) = (e.route(base, wanted)?, e.indexed_type(slots));
                while let (core, references) = route.end.ty.peeled()
                    && indexed.map_or(references > 0, |it| references > it.depth || core.is_other_than(it.core))
                {
                    route = e.follow(route, wanted)?;
                }
                let position = e.expr(index)?;
                if route.end.ty.element().is_none() || e.has_marked_index(slots) {
                    return e
                        .overloaded_index(&route.end, position, slots, wanted)
                        .map(Route::from);
                }
                if position.ty != Ty::USIZE {
                    e.check_boundaries(&route.end, &position, slots)?;
                    return e.indexed(&route.end, position, Bounds::Checked).map(Route::from);
                }
                if let Some((start, steps)) = route.way.as_ref().filter(|_| !index.is_passive()) {
                    // Only arrays can have changed: rustc forbids it for a slice that has been checked.
                    let again = |place, &step| e.step(&place, step, Bounds::Unchecked);
                    route.end = steps.iter().try_fold(start.clone(), again)?;
                }
                e.extend(route, Step::Element(position.get()))
            }
            _ => e.value_of(expr).map(|value| e.hold(value, wanted).into()),
        })
    }

    /// `route`, and then a `*`.
    fn follow(&mut self, route: Route, wanted: Use) -> Flow<Route> {
        let ty = &route.end.ty;
        if matches!(ty, Ty::Ref(_))
            || matches!(ty.kind(), Some(ty::Kind::Pointer | ty::Kind::Owner))
        {
            return self.extend(route, Step::Deref);
        }
        let had_choice = route.had_choice || ty.overload("DerefMut", &Ty::unit()).is_some();
        Ok(Route { end: self.overloaded_deref(&route.end, wanted)?, way: None, had_choice })
    }

    fn extend(&mut self, Route { end, mut way, had_choice }: Route, step: Step) -> Flow<Route> {
        if let (None, Step::Deref, Home::Memory(_)) = (&way, step, end.home) {
            way = Some((end.clone(), Vec::new()));
        }
        if let Some((_, steps)) = &mut way {
            steps.push(step);
        }
        Ok(Route { end: self.step(&end, step, Bounds::Checked)?, way, had_choice })
    }

    fn step(&mut self, from: &Place, step: Step, bounds: Bounds) -> Flow<Place> {
        match step {
            Step::Deref => self.deref(from),
            Step::Field(position) => Ok(self.field(from, position)),
            Step::Element(index) => self.element(from, index, bounds),
        }
    }

    fn hold(&mut self, value: Operand, wanted: Use) -> Place {
        if wanted == Use::Unique { self.spill(value) } else { value.into() }
    }

    fn temporary(&mut self, original: &Place) -> Place {
        let copy = self.read(original);
        self.spill(copy)
    }
}
