//! Sets each variable that could be read before its first store. Needs an inlined op tree.
//!
//! A number becomes zero and a slice empty. A reference gets a *spare*: a variable of its own type, which is set too.

use cranelift_entity::EntitySet;
use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::*;

use super::{guarded::unguarded, has_part};
use crate::{
    MAX_OPS, Refusal,
    stages::copies::{MAX_UNROLLED, value_count},
};

/// Sets the numbers, and those references and slices whose type `is_exposed`.
pub(super) fn fill(
    function: &mut Function,
    is_exposed: &dyn Fn(&Type) -> bool,
) -> Result<(), Refusal> {
    let (entry, mut first_stores) = (function.entry(), FxHashMap::default());
    find_first_stores(function, entry, &mut EntitySet::new(), &mut first_stores);
    let is_variable = |&op: &Op| matches!(function[op].kind, OpKind::Variable(_));
    let (variables, rest): (Vec<Op>, Vec<Op>) =
        function[entry].ops.iter().copied().partition(is_variable);
    let pending = variables.iter().map(|&op| function[op].results[0]);
    let pending = pending.filter(|variable| first_stores.get(variable) == Some(&None)).collect();
    function[entry].ops = variables;

    let b = Builder::new(function);
    let mut filler = Filler { b, is_exposed, spares: FxHashMap::default(), pending, places: 0 };
    while let Some(variable) = filler.pending.pop() {
        let declaration = filler.b.function.definition(variable).expect("an op gives a variable");
        filler.b.location = declaration.location.clone();
        filler.fill(variable)?;
    }
    function[entry].ops.extend(rest);
    Ok(())
}

/// The types of the references and slices that `ssa` could use without having set them, unless [`fill`] did.
pub(super) fn exposed(ssa: &Function) -> FxHashSet<Type> {
    let (mut types, unguarded) = (FxHashSet::default(), unguarded(ssa));
    for op in ssa.all_ops().into_iter().map(|op| &ssa[op]) {
        let ty = match &op.kind {
            OpKind::Variable(ty) => ty,
            OpKind::Undefined if unguarded.contains(&op.results[0]) => ssa.ty(op.results[0]),
            _ => continue,
        };
        has_part(ty, false, &mut |part| {
            types.extend(part.is_address().then(|| part.clone()));
            false
        });
    }
    types
}

/// Notes for each value that is used the block in which a store to all of it comes before every other use, if there is
/// one. `open` has the bodies around `block`.
fn find_first_stores(
    function: &Function,
    block: Block,
    open: &mut EntitySet<Block>,
    found: &mut FxHashMap<Value, Option<Block>>,
) {
    open.insert(block);
    for op in function[block].ops.iter().map(|&op| &function[op]) {
        // Backwards, since `copy` reads its source before it writes.
        for (position, &value) in op.operands.iter().enumerate().rev() {
            let stores = position == 0 && matches!(op.kind, OpKind::Store | OpKind::Copy);
            let home = found.entry(value).or_insert(stores.then_some(block));
            *home = home.filter(|&home| open.contains(home));
        }
        op.bodies.iter().for_each(|&body| find_first_stores(function, body, open, found));
    }
    open.remove(block);
}

struct Filler<'f> {
    b: Builder<'f>,
    is_exposed: &'f dyn Fn(&Type) -> bool,
    /// The spare variable of each type.
    spares: FxHashMap<Type, Value>,
    /// The variables that have yet to be set.
    pending: Vec<Value>,
    /// How many places have been visited. Each takes an op at least.
    places: u64,
}

impl Filler<'_> {
    fn fill(&mut self, place: Value) -> Result<(), Refusal> {
        self.places += 1;
        if self.places > MAX_OPS {
            let reason =
                format!("`variable` takes the kernel past {MAX_OPS} ops once it is zeroed");
            return Err(Refusal { location: self.b.location.clone(), reason });
        }
        let value = match self.b.ty(place).pointee().expect("a place is a reference") {
            empty if empty.size() == 0 => return Ok(()),
            address if address.is_address() && !(self.is_exposed)(address) => return Ok(()),
            Type::Scalar(scalar) => self.b.constant(*scalar, 0),
            Type::Ref(pointee) => self.spare(Type::clone(pointee)),
            Type::Slice(element) => {
                let none = self.spare(Type::Array(element.clone(), 0));
                self.b.as_slice(none)
            }
            Type::Struct(layout) => {
                return (0..layout.fields.len() as u32).try_for_each(|position| {
                    let field = self.b.field(place, position);
                    self.fill(field)
                });
            }
            // With constant indices the array can still become values.
            array @ Type::Array(_, len) if value_count(array) <= MAX_UNROLLED => {
                return (0..*len).try_for_each(|index| {
                    let index = self.b.u64(index);
                    self.fill_element(place, index)
                });
            }
            Type::Array(_, len) => {
                let (start, end, outer) = (self.b.u64(0), self.b.u64(*len), self.b.block);
                let (body, index) = self.b.for_range(start, end);
                self.b.switch_to(body);
                self.fill_element(place, index)?;
                self.b.switch_to(outer);
                return Ok(());
            }
            Type::Vector(..) | Type::Ptr(_) => unreachable!("no op tree has vectors or pointers"),
        };
        self.b.store(place, value);
        Ok(())
    }

    fn fill_element(&mut self, array: Value, index: Value) -> Result<(), Refusal> {
        let element = self.b.index(array, index, Bounds::Unchecked);
        self.fill(element)
    }

    fn spare(&mut self, ty: Type) -> Value {
        let declare = |ty: &Type| *self.pending.push_mut(self.b.variable(ty.clone()));
        *self.spares.entry(ty).or_insert_with_key(declare)
    }
}
