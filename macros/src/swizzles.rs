//! `#[swizzles(xyz, Two, Three, Four)]` fills a `#[standard]` trait with a method for each two, three and four of those
//! letters. The types are the results'. `macro_rules!` could not put the names together.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{punctuated::Punctuated, *};

pub fn expand(options: Punctuated<Type, Token![,]>, mut definition: ItemTrait) -> TokenStream {
    let mut options = options.iter();
    let letters = options.next().map(|letters| quote!(#letters).to_string()).unwrap_or_default();
    let mut names = Vec::from_iter(letters.chars().map(String::from));
    for result in options {
        let longer =
            names.iter().flat_map(|name| letters.chars().map(move |it| format!("{name}{it}")));
        names = longer.collect();
        definition.items.extend(names.iter().map(|name| {
            let method = format_ident!("{name}");
            TraitItem::Verbatim(quote! {
                #[intrinsic(swizzle(<#result>::ty(), #name))]
                fn #method(self) -> #result;
            })
        }));
    }
    quote!(#definition)
}
