//! The names that generated code gives to what goes with a function or a method.

use std::hash::{DefaultHasher, Hash, Hasher};

use proc_macro2::Literal;
use quote::format_ident;
use syn::{Attribute, Ident, ext::IdentExt};

/// The name of a sibling, which rustc prints when it is missing.
pub fn sibling(name: &Ident) -> Ident {
    format_ident!("{}_needs_device_attribute", name, span = name.span())
}

/// A second name of the sibling of a library type's inherent function, which no trait of the user's has.
pub fn inherent_sibling(name: &Ident) -> Ident {
    format_ident!("{}_inherent_needs_device_attribute", name, span = name.span())
}

/// The method of a marked trait that tells how its method `name` takes `self`.
pub fn trait_mark(name: &Ident) -> Ident {
    format_ident!("__{}_is_in_device_trait", name, span = name.span())
}

/// The method that a type parameter has if one of its marked bounds has the method `name`.
pub fn bound_mark(name: &Ident) -> Ident {
    format_ident!("__{}_is_in_device_bound", name, span = name.span())
}

/// The constant of a marked inherent `impl` that shows that it has the method `name`.
pub fn inherent_mark(name: &Ident) -> Ident {
    format_ident!("__{}_is_in_device_impl", name, span = name.span())
}

/// The method of a marked trait that describes its method `name` for a slice.
pub fn slice_source(name: &Ident) -> Ident {
    format_ident!("__{}_on_slice", name, span = name.span())
}

/// A number that stands for a method's name in types.
pub fn key(name: &Ident) -> Literal {
    let mut hasher = DefaultHasher::new();
    name.unraw().to_string().hash(&mut hasher);
    Literal::u64_unsuffixed(hasher.finish())
}

/// Whether a name is spelled as types, variants and constants are.
pub fn is_capitalised(name: &Ident) -> bool {
    name.unraw().to_string().trim_start_matches('_').starts_with(char::is_uppercase)
}

pub fn is_one_of(name: &Ident, names: &[&str]) -> bool {
    names.iter().any(|other| name.unraw() == other)
}

/// Whether one of `attributes` is spelled as `#[device]`, `#[kernel]` or `#[compute]`.
pub fn has_mark(attributes: &[Attribute]) -> bool {
    let mut names = attributes.iter().filter_map(|attribute| attribute.path().segments.last());
    names.any(|last| is_one_of(&last.ident, &["device", "kernel", "compute"]))
}
