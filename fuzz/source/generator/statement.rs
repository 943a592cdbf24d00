//! Statements. What they declare or borrow stays in the current scope.

use crate::{
    Generator,
    borrow::borrows_temporary,
    expression::Context,
    scope::{Access, Role},
    text::operand,
    types::{Type, UNIT},
};

impl Generator {
    /// Up to `count` statements, each on lines of its own.
    pub fn statements(&mut self, count: u32) -> String {
        (0..if self.depth > 0 { count } else { 0 }).map(|_| self.statement() + "\n").collect()
    }

    fn statement(&mut self) -> String {
        let large = u32::from(self.may_nest() && self.depth > 2);
        self.nested(|g| {
            g.choose(&[
                (5, &|g| Some(g.declaration())),
                (5, &Self::assignment),
                (7, &Self::update),
                (1, &Self::double_assignment),
                (3, &Self::any_repointing),
                (2, &Self::observation),
                (4, &Self::use_of_the_library),
                (if g.targets.is_empty() { 1 } else { 5 }, &Self::exit),
                (5, &Self::call_statement),
                (2 * large, &|g| Some(g.change())),
                (2 * large, &Self::destructuring),
                (3 * large, &|g| Some(g.let_reference())),
                (3 * large, &|g| Some(g.let_closure())),
                (2 * large, &Self::let_iterator),
                (5 * large, &|g| Some(g.control(&UNIT, Context::Typed))),
                (4 * large, &|g| Some(g.for_loop())),
                (large, &|g| Some(g.while_loop())),
                (large, &|g| Some(g.scoped(Self::for_each))),
                (large, &Self::assertion),
            ])
        })
    }

    /// Notes what some method of the standard library gives.
    fn use_of_the_library(&mut self) -> Option<String> {
        self.scoped(|g| {
            let log = g.log()?;
            Some(format!("({}).note({log});", g.at_depth(g.depth.min(1), Self::catalogued)))
        })
    }

    fn declaration(&mut self) -> String {
        let hidden = self
            .find(|variable| matches!(variable.role, Role::Value(_)))
            .filter(|_| self.one_in(4));
        let note = hidden.and_then(|position| self.note(position)).unwrap_or_default();
        let name = match hidden {
            Some(position) => self.variables[position].name.clone(),
            None => self.name("v"),
        };
        let (ty, is_mutable) = (self.any_type(), !self.one_in(3));
        let pattern = if is_mutable { format!("mut {name}") } else { name.clone() };
        let statement = match self.rng.u8(..8) {
            0 if hidden.is_none() => format!("let {pattern};\n{name} = {};", self.exact(&ty)),
            0..4 => format!("let {pattern}: {ty} = {};", self.typed(&ty)),
            _ => format!("let {pattern} = {};", self.exact(&ty)),
        };
        self.declare(&name, Role::Value(ty), Access::of(is_mutable));
        note + &statement
    }

    fn destructuring(&mut self) -> Option<String> {
        let jump = self.jump().filter(|_| !self.one_in(3));
        let (scrutinee, ty, mode) = self.scrutinee();
        if borrows_temporary(&scrutinee) {
            return None;
        }
        Some(match jump {
            Some(jump) => {
                format!("let {} = {scrutinee} else {{ {jump} }};", self.refutable(&ty, mode, false))
            }
            None => format!("let {} = {scrutinee};", self.irrefutable(&ty, mode)),
        })
    }

    fn assignment(&mut self) -> Option<String> {
        let place = self.sized_place(Access::Write)?;
        Some(format!("{} = {};", place.text, self.typed(&place.ty)))
    }

    fn double_assignment(&mut self) -> Option<String> {
        let (a, b) = (self.sized_place(Access::Write)?, self.sized_place(Access::Write)?);
        let value = self.typed(&Type::Tuple(vec![a.ty, b.ty]));
        Some(format!("({}, {}) = {value};", a.text, b.text))
    }

    fn update(&mut self) -> Option<String> {
        let has_operators = |ty: &Type| {
            ty.is_number()
                || matches!(ty, Type::Bool | Type::Half(_) | Type::Skew | Type::Parameter)
        };
        let place = self.place(Access::Write, has_operators)?;
        let operator = self.operator(&place.ty)?;
        let right = |g: &mut Self| g.right_operand(&place.ty, operator);
        // Unless both sides are primitives, the place is borrowed first.
        let value = match place.ty.is_primitive() {
            true if self.one_in(10) => format!("&{{ {} }}", self.without(place.root, right)),
            true => right(self),
            false => self.without(place.root, right),
        };
        Some(format!("{} {operator}= {value};", place.text))
    }

    fn any_repointing(&mut self) -> Option<String> {
        let position = self.find(|variable| variable.spare.is_some())?;
        self.repoint(position)
    }

    fn observation(&mut self) -> Option<String> {
        let ty = self.any_type();
        Some(format!("{};", self.noted(&ty)?))
    }

    pub fn call_statement(&mut self) -> Option<String> {
        let call = self.scoped(|g| g.call(None))?;
        Some(match self.log() {
            Some(log) => format!("{call}.note({log});"),
            None => format!("{call};"),
        })
    }

    fn assertion(&mut self) -> Option<String> {
        self.one_in(8).then(|| format!("assert!({});", operand(self.exact(&Type::Bool))))
    }
}
