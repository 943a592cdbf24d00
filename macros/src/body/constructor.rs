//! The path of a struct or a variant. An import can rename a variant, so rustc is asked which it is.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{spanned::Spanned, *};

use super::{Translator, call::last_name};
use crate::{names::is_capitalised, shadowing};

/// The data of a `Constructor`.
pub(super) fn constructor(path: &Path, slot: Option<usize>) -> TokenStream {
    let name = last_name(path);
    let has_type = path.segments.iter().nth_back(1).is_some_and(|it| is_capitalised(&it.ident));
    let slot = slot.map_or(quote!(__s::None), |slot| quote!(__s::Some(#slot)));
    quote!(__s::Constructor { name: #name, has_type: #has_type, slot: #slot })
}

impl Translator {
    /// Whether the last name of `path` is that of the struct or the variant, without asking.
    pub(super) fn trusts(&self, path: &Path) -> bool {
        !self.is_users || shadowing::is_standard(path)
    }

    /// The copy of the function at `path`, and its data.
    pub(super) fn tuple_constructor(&mut self, path: &Path) -> (TokenStream, TokenStream) {
        let function = quote_expression(path);
        if self.trusts(path) {
            return (function, constructor(path, None));
        }
        let (witness, slot) = self.ask(path.span(), "constructor");
        (quote!(#witness.see(#function)), constructor(path, Some(slot)))
    }

    /// A statement that witnesses a test for the variant at `path` of the type that `ty` witnesses, and the
    /// data.
    pub(super) fn braced_constructor(
        &mut self,
        path: &Path,
        ty: &Ident,
    ) -> (TokenStream, TokenStream) {
        if self.trusts(path) {
            return (TokenStream::new(), constructor(path, None));
        }
        let (test, value) = (self.witness(path.span()), Ident::new("__value", Span::mixed_site()));
        let slot = self.record(quote!((&&&#ty.with_test(#test)).__variant()));
        (
            quote!(#ty.test(#test, |#value| match *#value { #path { .. } => true, _ => false });),
            constructor(path, Some(slot)),
        )
    }
}

/// `path`, with the `::` before generic arguments that an expression needs.
fn quote_expression(path: &Path) -> TokenStream {
    let path = ExprPath { attrs: Vec::new(), qself: None, path: path.clone() };
    quote!(#path)
}
