//! Turns what witnesses tell into constant data. `trilby_lang::source::answer` says why.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};

/// The most answers in one tuple.
const TUPLE: usize = 16;

/// A constant with the values of `answers`, as slices. They and the `statements` before them are only type-checked.
pub fn values(statements: &TokenStream, answers: &[TokenStream]) -> TokenStream {
    let (private, tuples) = (quote!(::trilby::__private), answers.chunks(TUPLE));
    let name = |number| format_ident!("__answers{number}", span = Span::mixed_site());
    let names = Vec::from_iter((0..tuples.len()).map(name));
    let tuples = tuples.map(|tuple| quote!((#(#tuple,)*)));
    quote!(const {
        #(let #names = #private::Witness::new();)*
        let _ = || {
            #private::diverge();
            #statements
            #(#names.see(#tuples);)*
        };
        &[#(#names.answers()),*]
    })
}

/// A constant with the identity of the function item that `statements` give to the witness `original`.
pub fn identity(original: &syn::Ident, statements: &TokenStream) -> TokenStream {
    let private = quote!(::trilby::__private);
    quote!(const {
        let #original = #private::Witness::new();
        let _ = || {
            #private::diverge();
            #statements
        };
        #original.identity()
    })
}
