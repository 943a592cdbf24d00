//! Functions as values, by defunctionalisation. A device has no indirect calls, so a value is a position in a table of the
//! functions that it may be, and a call is a branch to each.
//!
//! Each site that makes such a value starts with a table of its own, which needs no position. Where the values of two tables meet
//! in one place the tables are joined, as in Steensgaard's analysis, and reflection starts again. So a table has only functions
//! that rustc lets meet, and those have one signature.

use std::{any::TypeId, mem, rc::Rc};

use rustc_hash::FxHashMap;
use trilby_ir::{Bits, CompareOp};

use super::{Emitter, Flow, Operand, Place};
use crate::{
    source::{
        Callee,
        syntax::{self, Slot},
    },
    types::ty::{Kind, Ty},
};

/// Where a function becomes a value. The id is that of the function around it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Site {
    Path(TypeId, Slot),
    Closure(TypeId, *const syntax::Closure),
    /// Every gap for a pointer of this type, as in a `None` that may get a function later.
    Gap(TypeId),
}

/// What a call may go to.
#[derive(Clone, PartialEq)]
pub(super) enum Target {
    Function(Callee),
    /// What makes a struct of this type, or its variant at this position.
    Constructor(Ty, Option<usize>),
    /// A closure of this type, which captures nothing.
    Closure(Ty),
}

#[derive(Default, PartialEq)]
pub(crate) struct FunctionTable {
    sites: Vec<Site>,
    targets: Vec<Target>,
}

impl FunctionTable {
    fn ty(self: Rc<Self>) -> Ty {
        let fields = (self.targets.len() > 1).then_some(("position", Ty::Scalar(Ty::TAG)));
        Ty::record(Kind::Function(self), Vec::from_iter(fields))
    }

    /// That of a function's type, or an empty one for a pointer's gap.
    fn of(ty: &Ty) -> Option<Rc<Self>> {
        match ty.kind()? {
            Kind::Function(table) => Some(table.clone()),
            _ => Some(Self { sites: vec![Site::Gap(ty.signature()?)], targets: Vec::new() }.into()),
        }
    }

    fn add(&mut self, other: &Self) {
        for site in &other.sites {
            if !self.sites.contains(site) {
                self.sites.push(*site);
            }
        }
        for target in &other.targets {
            if !self.targets.contains(target) {
                self.targets.push(target.clone());
            }
        }
    }
}

/// The tables that have been joined. They last from one round of reflection to the next.
#[derive(Default)]
pub(super) struct FunctionTables {
    joined: FxHashMap<Site, Rc<FunctionTable>>,
    /// Whether one has grown in this round, whose op tree and errors are then of no use.
    pub have_grown: bool,
}

impl FunctionTables {
    fn join(&mut self, parts: [&FunctionTable; 2]) -> Rc<FunctionTable> {
        let mut whole = FunctionTable::default();
        for part in parts {
            whole.add(self.joined.get(&part.sites[0]).map_or(part, |newer| newer));
            whole.add(part);
        }
        let whole = Rc::new(whole);
        for site in &whole.sites {
            self.have_grown |= self.joined.insert(*site, whole.clone()).as_ref() != Some(&whole);
        }
        whole
    }

    /// Joins the tables in the same parts of `a` and `b`, which are one type to rustc.
    pub fn unify(&mut self, a: &Ty, b: &Ty) {
        match (a, b) {
            _ if a == b || a.is_never() && b.is_never() => {}
            (Ty::Ref(a), Ty::Ref(b)) => self.unify(a, b),
            _ if let (Some(a), Some(b)) = (a.element(), b.element()) => self.unify(a, b),
            _ if let (Some(a), Some(b)) = (FunctionTable::of(a), FunctionTable::of(b)) => {
                self.join([&a, &b]);
            }
            (Ty::Record(a), Ty::Record(b))
                if mem::discriminant(&a.kind) == mem::discriminant(&b.kind)
                    && a.fields.len() == b.fields.len() =>
            {
                a.fields.iter().zip(&b.fields).for_each(|(a, b)| self.unify(&a.1, &b.1));
            }
            _ => {}
        }
    }

    /// `ty`, with a table in each gap that some function is known to reach.
    pub fn closed(&self, ty: &Ty) -> Ty {
        match ty {
            _ if self.joined.is_empty() => ty.clone(),
            Ty::Scalar(_) | Ty::Atomic(_) => ty.clone(),
            Ty::Ref(pointee) => self.closed(pointee).reference(),
            Ty::Slice(element) => Ty::slice(self.closed(element)),
            Ty::Array(element, len) => Ty::Array(self.closed(element).into(), *len),
            Ty::Record(record) => {
                match ty.signature().and_then(|it| self.joined.get(&Site::Gap(it))) {
                    Some(table) => table.clone().ty(),
                    None => {
                        ty.with_fields(record.fields.iter().map(|it| self.closed(&it.1)).collect())
                    }
                }
            }
        }
    }
}

impl Emitter<'_> {
    /// The value that `site` makes of `target`.
    pub(super) fn function_value(&mut self, site: Site, target: Target) -> Flow<Operand> {
        let own = FunctionTable { sites: vec![site], targets: vec![target.clone()] };
        let tables = &mut self.program.tables;
        let table =
            if tables.joined.contains_key(&site) { tables.join([&own, &own]) } else { own.into() };
        let position = table.targets.iter().position(|it| *it == target).expect("it was added");
        let position = (table.targets.len() > 1).then(|| self.number(Ty::TAG, position as Bits));
        self.assemble(&table.ty(), position.map(|it| (0, it)))
    }

    /// Calls the target of `table` that `function` is, among those from `position` on. The last needs no test, so any number
    /// in memory calls some function of the right signature.
    pub(super) fn dispatch(
        &mut self,
        function: &Place,
        table: &FunctionTable,
        position: usize,
        arguments: &[Operand],
    ) -> Flow<Operand> {
        let call = |e: &mut Self| e.call_target(&table.targets[position], arguments.to_vec());
        if position + 1 == table.targets.len() {
            return call(self);
        }
        let field = self.field(function, 0);
        let actual = self.load(&field);
        let is_it = self.b.compare_with(CompareOp::Eq, actual, position as Bits);
        self.choose(is_it, call, |e| e.dispatch(function, table, position + 1, arguments))
    }

    fn call_target(&mut self, target: &Target, arguments: Vec<Operand>) -> Flow<Operand> {
        match target {
            Target::Function(callee) => self.call(*callee, arguments),
            Target::Constructor(ty, variant) => self.constructed(ty, *variant, arguments),
            Target::Closure(ty) if self.program.active_closures.contains(ty) => self.fail(
                "this pointer may be a closure that calls it, and device code cannot be recursive; write it as a loop",
            ),
            Target::Closure(ty) => {
                let closure = self.allocate(ty);
                self.program.active_closures.push(ty.clone());
                let result = self.invoke(&closure, arguments);
                self.program.active_closures.pop();
                result
            }
        }
    }
}
