//! What goes with a struct or an enum apart from its fields: its marked `impl`s of standard traits, and what
//! rustc needs to find a field or a method.

#![allow(missing_docs)]

use std::{cell::RefCell, ptr, rc::Rc};

use super::{
    ty::{Kind, Ty},
    words::Words,
};
use crate::{
    DeviceType,
    source::{
        Callee, Source,
        hiding::{Hidden, Unmarked},
        overload::{Found, Lesson},
        variant::sample_words,
    },
};

/// Takes the address of a value.
type Describe<'a> = &'a dyn Fn(*const ()) -> Option<Source>;
/// Restores a value, and describes that.
type WithValue = fn(&mut Words<'_>, Describe<'_>) -> Option<Source>;
/// For each field that is not `pub`, the path from the type's module to where it can be seen.
type Scopes = &'static [Option<&'static [&'static str]>];

/// They follow from the type's path, so all are equal.
#[derive(Clone, Default)]
pub(super) struct Items {
    overloads: Option<fn() -> Vec<Found>>,
    /// Those that it has from [`Lesson`]s.
    learned: RefCell<Vec<Found>>,
    /// The module that defines it.
    module: &'static str,
    scopes: Scopes,
    /// The positions of the fields that a derived `eq` compares before the others.
    compared_first: &'static [usize],
    unmarked: Option<Unmarked>,
    /// Whether it has `#[derive(DeviceType)]`.
    is_users: bool,
    /// Its type arguments, if it has.
    arguments: Vec<Ty>,
    with_value: Option<WithValue>,
}

impl Items {
    /// The same, for a type whose fields the host cannot make.
    pub fn without_values(&self) -> Self {
        Self { with_value: None, ..self.clone() }
    }
}

impl PartialEq for Items {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Ty {
    /// This struct or enum, which has just been made, with the operators that `find` gives.
    #[must_use]
    pub fn with_overloads(self, find: fn() -> Vec<Found>) -> Self {
        self.changed(|items| items.overloads = Some(find))
    }

    /// As `with_overloads`, for a type of the user's.
    #[must_use]
    pub fn of_user(self, find: fn() -> Vec<Found>, unmarked: Unmarked) -> Self {
        self.with_overloads(find).with_unmarked(unmarked).changed(|items| items.is_users = true)
    }

    #[must_use]
    pub fn with_arguments(self, arguments: Vec<Self>) -> Self {
        self.changed(|items| items.arguments = arguments)
    }

    /// A type argument of the user's that may lack the standard trait `name`. A derive does not cover the type then, and
    /// an `impl` for it can be written by hand.
    pub(crate) fn argument_without(&self, name: &str) -> Option<&Self> {
        self.items()?.arguments.iter().find_map(|argument| {
            // Every shared reference is `Clone`.
            let own = if name == "Clone" { argument } else { argument.peeled().0 };
            let is_plain = matches!(own.kind(), Some(Kind::Enum(all)) if all.plain_equality);
            let has = name == "PartialEq" && is_plain
                || own.found(name, own).or_else(|| own.found(name, &Self::unit())).is_some();
            let lacks = own.is_users() && !has;
            lacks.then_some(own).or_else(|| own.argument_without(name))
        })
    }

    /// This type, of which the host can make values since it is `T`.
    #[must_use]
    pub fn restored_as<T: DeviceType>(self) -> Self {
        self.restored_by(|words, describe| describe(ptr::from_ref(&*T::restore(words)).cast()))
    }

    fn restored_by(self, with_value: WithValue) -> Self {
        self.changed(|items| items.with_value = Some(with_value))
    }

    #[must_use]
    pub fn with_unmarked(self, find: Unmarked) -> Self {
        self.changed(|items| items.unmarked = Some(find))
    }

    #[must_use]
    pub fn with_privacy(self, module: &'static str, scopes: Scopes) -> Self {
        self.changed(|items| (items.module, items.scopes) = (module, scopes))
    }

    #[must_use]
    pub fn comparing_first(self, positions: &'static [usize]) -> Self {
        self.changed(|items| items.compared_first = positions)
    }

    /// Whether a derived `eq` compares the field at `position` before those for which this is false.
    pub(crate) fn compares_first(&self, position: usize) -> bool {
        self.items().is_some_and(|items| items.compared_first.contains(&position))
    }

    fn changed(mut self, change: impl FnOnce(&mut Items)) -> Self {
        if let Self::Record(record) = &mut self {
            change(&mut Rc::get_mut(record).expect("the type has just been made").items);
        }
        self
    }

    fn items(&self) -> Option<&Items> {
        if let Self::Record(record) = self { Some(&record.items) } else { None }
    }

    /// Whether it has `#[derive(DeviceType)]`, so that its traits may be written by hand.
    pub(crate) fn is_users(&self) -> bool {
        self.items().is_some_and(|items| items.is_users)
    }

    /// The position of the struct's field `name`, if code in `module` can see it.
    pub(crate) fn visible_field(&self, name: &str, module: &str) -> Option<usize> {
        let position = self.fields().iter().position(|(field, _)| **field == *name)?;
        let items = self.items().filter(|_| !matches!(self.kind(), Some(Kind::Enum(_))))?;
        let Some(Some(steps)) = items.scopes.get(position) else { return Some(position) };
        let mut scope = Vec::from_iter(items.module.split("::"));
        for &step in *steps {
            match step {
                "self" => {}
                "super" => _ = scope.pop(),
                "crate" | "$crate" => scope.truncate(1),
                name => scope.push(name),
            }
        }
        Vec::from_iter(module.split("::")).starts_with(&scope).then_some(position)
    }

    fn overloads(&self) -> Vec<Found> {
        let Some(items) = self.items() else { return Vec::new() };
        [items.overloads.map_or_else(Vec::new, |find| find()), items.learned.borrow().clone()]
            .concat()
    }

    /// Adds what `lesson` has, if that is about this type.
    pub(crate) fn learn(&self, lesson: &Lesson) {
        let Self::Record(record) = self else { return };
        if self.is_named((lesson.name)()) {
            let found = lesson.finders.iter().flatten().map(|find| find());
            let mut learned = record.items.learned.borrow_mut();
            for new in found {
                if !learned.iter().any(|it| (it.name, it.right_name) == (new.name, new.right_name))
                {
                    learned.push(new);
                }
            }
        }
    }

    /// The overload of the operator's trait with this name and right operand, if the type carries it.
    pub(crate) fn found(&self, name: &str, right: &Ty) -> Option<Found> {
        self.overloads()
            .into_iter()
            .find(|it| it.name == name && !it.is_reversed && it.right_of(self) == *right)
    }

    /// The method of an operator that has this type on its right, and a number on its left.
    pub(crate) fn reversed_overload(&self, name: &str, left: &Ty) -> Option<Callee> {
        let mut all = self.overloads().into_iter();
        all.find(|it| it.name == name && it.is_reversed && it.right_of(self) == *left)
            .map(|it| it.callee)
    }

    /// The method of [`Self::found`].
    pub(crate) fn overload(&self, name: &str, right: &Ty) -> Option<Callee> {
        self.found(name, right).map(|found| found.callee)
    }

    /// The inherent methods without siblings that hide those of the standard traits which it carries.
    pub(crate) fn hidden(&self) -> Vec<Hidden> {
        self.overloads().into_iter().flat_map(|found| (found.hidden)()).collect()
    }

    /// Its inherent methods without `#[device]`, or at least those that could be called `name`.
    pub(crate) fn unmarked_methods(&self, name: &str) -> Vec<Hidden> {
        self.items().and_then(|items| items.unmarked).map_or_else(Vec::new, |find| find(name))
    }

    /// What `describe` gives for the address of some value of this type, if the host can make one up.
    pub(crate) fn with_value(&self, describe: Describe<'_>) -> Option<Source> {
        if let Self::Ref(pointee) = self {
            // The host makes up no slice, so this reference is only an address.
            return pointee.with_value(&|address| describe(ptr::from_ref(&address).cast()));
        }
        if !self.contains(&|ty| !matches!(ty, Self::Scalar(_) | Self::Array(..))) {
            let zeros = vec![0u128; self.layout().0.div_ceil(16) as usize];
            return describe(zeros.as_ptr().cast());
        }
        self.items()?.with_value?(Words::default().refill(sample_words(self)?), describe)
    }
}
