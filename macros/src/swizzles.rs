//! `#[swizzles(xyz, Two, Three, Four)]` fills a `#[standard]` trait with a method for each two, three and four of those
//! letters, and with their `with_` forms. The types are the results'. `macro_rules!` could not put the names together.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{ext::IdentExt, punctuated::Punctuated, *};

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
        let is_part = |name: &&String| {
            name.len() < letters.len() && name.chars().all(|it| name.matches(it).count() == 1)
        };
        definition.items.extend(names.iter().filter(is_part).map(|name| {
            let method = format_ident!("with_{name}");
            TraitItem::Verbatim(quote! {
                #[intrinsic(replace(Self::ty(), #name, #letters))]
                fn #method(self, parts: #result) -> Self;
            })
        }));
    }
    quote!(#definition)
}

/// If `call` is spelled as a swizzle, a block that compiles only where rustc and the sibling `found` agree on whether
/// it is glam's. `ty` witnesses the receiver.
pub fn confirmation(call: &ExprMethodCall, ty: &Ident, found: &Ident) -> Option<TokenStream> {
    let (name, text) = (&call.method, call.method.unraw().to_string());
    let (letters, count) = text.strip_prefix("with_").map_or((&*text, 0), |letters| (letters, 1));
    let is_swizzle =
        (2..=4).contains(&letters.len()) && letters.chars().all(|it| "xyzw".contains(it));
    (cfg!(feature = "glam") && is_swizzle && call.args.len() == count).then_some(())?;
    let given = Vec::from_iter((count == 1).then(|| quote!(__t::never())));
    let param = Vec::from_iter((count == 1).then(|| quote!(_: ())));
    Some(quote!({
        use __t::swizzles::{__Subject as _, InScope as __InScope, Swizzled as __Swizzled};
        struct __Other;
        impl __Other {
            fn #name(self, #(#param)*) {}
        }
        let __way = __t::lookup::Way::<_, _, __Other>::new(#ty, &#found);
        // A vector gets as far as this method unless some trait in scope has one by value.
        trait __AMethodWithThisNameMustBeGlams: ::core::marker::Sized {
            fn #name(self, #(#param)*) where Self: __InScope {}
        }
        impl<__T: __Swizzled> __AMethodWithThisNameMustBeGlams for &__T {}
        _ = (&&__way).__subject().#name(#(#given)*);
        // If that trait is not glam's, this is ambiguous.
        {
            use ::trilby::glam::swizzles::*;
            _ = (&&__way).__subject().#name(#(#given)*);
        }
    }))
}
