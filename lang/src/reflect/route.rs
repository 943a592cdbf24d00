//! Finds the place that an expression names.
//!
//! rustc evaluates a place's indices first, and follows its references last. So after an index that
//! may have changed one of those references, the way to the place is taken again.

use trilby_ir::{Bounds, Value};

use super::{Binding, Emitter, Flow, Operand, Place, expr::Use, place::Home};
use crate::{
    source::syntax::{Expr, Kind},
    types::ty::Ty,
};

/// A place, and the way to it from the first reference that lives in a variable.
struct Route {
    end: Place,
    way: Option<(Place, Vec<Step>)>,
}

#[derive(Clone, Copy)]
enum Step {
    Deref,
    Field(usize),
    Element(Value),
}

impl From<Place> for Route {
    fn from(end: Place) -> Self {
        Self { end, way: None }
    }
}

impl Emitter<'_> {
    /// The place that `expr` names, or else a temporary that holds its value.
    pub(super) fn place(&mut self, expr: &'static Expr, wanted: Use) -> Flow<Place> {
        self.route(expr, wanted).map(|route| route.end)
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
                let is_part =
                    matches!(reference.1, Kind::Index(..) | Kind::Field(..) | Kind::Deref(_));
                e.route(reference, if is_part { wanted } else { Use::Shared })
                    .and_then(|route| e.extend(route, Step::Deref))
            }
            Kind::Field(..) if let Some(part) = e.captured_part(expr) => Ok(part.into()),
            Kind::Field(base, name) => {
                if let Some(answer) = e.single_query(base, name)? {
                    return Ok(e.hold(answer, wanted).into());
                }
                let route = e.peeled_route(base, wanted, 0)?;
                let record = &route.end.ty;
                match record.visible_field(name, e.code.syntax.module) {
                    Some(position) => e.extend(route, Step::Field(position)),
                    None => e.fail(format!(
                        "device code cannot reach `{name}` through the `Deref` of `{record}`"
                    )),
                }
            }
            Kind::Index(base, index, slots) => {
                let mut route = e.peeled_route(base, wanted, e.indexed_references(slots))?;
                let position = e.expr(index)?;
                if route.end.ty.element().is_none() {
                    return e
                        .overloaded_index(&route.end, position, slots, wanted)
                        .map(Route::from);
                }
                if position.ty != Ty::USIZE {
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

    /// The route to what is behind the references that `expr` begins with, but for the last `kept` of them.
    fn peeled_route(&mut self, expr: &'static Expr, wanted: Use, kept: usize) -> Flow<Route> {
        let mut route = self.route(expr, wanted)?;
        while route.end.ty.peeled().1 > kept {
            route = self.extend(route, Step::Deref)?;
        }
        Ok(route)
    }

    fn extend(&mut self, Route { end, mut way }: Route, step: Step) -> Flow<Route> {
        if let (None, Step::Deref, Home::Memory(_)) = (&way, step, end.home) {
            way = Some((end.clone(), Vec::new()));
        }
        if let Some((_, steps)) = &mut way {
            steps.push(step);
        }
        Ok(Route { end: self.step(&end, step, Bounds::Checked)?, way })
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
