//! `#[device]` on a struct or an enum: gives device code its derived comparisons. A derive macro
//! cannot see what else is derived, and so cannot tell these from ones that were written by hand.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{punctuated::Punctuated, *};

use crate::describe::quiet;

pub fn expand(item: &DeriveInput) -> Result<TokenStream> {
    let mut names = Vec::new();
    for derive in item.attrs.iter().filter(|attribute| attribute.path().is_ident("derive")) {
        let paths = derive.parse_args_with(Punctuated::<Path, Token![,]>::parse_terminated)?;
        let last =
            paths.into_iter().filter_map(|mut path| Some(path.segments.pop()?.into_value().ident));
        names.extend(last.filter(|name| name == "PartialEq" || name == "PartialOrd"));
    }
    if names.is_empty() {
        let message =
            "on a type, `#[device]` goes above a `#[derive]` of `PartialEq` or `PartialOrd`";
        return Err(Error::new_spanned(&item.ident, message));
    }
    let (generics, arguments, bounds) = item.generics.split_for_impl();
    let (ty, quiet, private) = (&item.ident, quiet(), quote!(::trilby::__private));
    let impls = names.iter().map(|name| {
        quote! {
            #quiet
            impl #generics #private::Overload<#private::operators::#name, Self> for #ty #arguments #bounds {
                fn callee() -> #private::Callee {
                    #private::operators::#name::derived::<Self>()
                }
            }
        }
    });
    Ok(quote!(#item #(#impls)*))
}
