//! `#[device]` on an `impl` of `Extend`, `Hash` or `Hasher`, or above a derived `Hash`. Each of those traits has a
//! companion with the siblings of its methods, which the type implements too.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::*;

use crate::{
    describe::{Origin, Shape, quiet},
    hiding::Subject,
    names, numbers, overload, shadowing,
};

/// The companion `impl`, if `block` has the `methods` of one of those traits, which is at `path`.
pub fn expand(
    block: &ItemImpl,
    path: &Path,
    methods: &[&ImplItemFn],
    kind: &str,
) -> Result<Option<TokenStream>> {
    let PathSegment { ident, arguments } = path.segments.last().expect("a path has a segment");
    let has = |name: &str, generics: usize| {
        methods
            .iter()
            .any(|it| it.sig.ident == name && it.sig.generics.type_params().count() == generics)
    };
    let (module, home, required) = match &*ident.to_string() {
        "Extend" if has("extend", 1) => {
            (quote!(iter), quote!(conversions), quote!(extend::<::core::iter::Empty<_>>))
        }
        "Hash" if has("hash", 1) => {
            (quote!(hash), quote!(operator_methods), quote!(hash::<::std::hash::DefaultHasher>))
        }
        "Hasher" if has("finish", 0) => (quote!(hash), quote!(operator_methods), quote!(finish)),
        _ => return Ok(None),
    };
    let (callable, private) = (overload::methods_of(ident), quote!(::trilby::__private));
    let companion = format_ident!("__{ident}");
    let companion = quote!(#private::#home::#companion #arguments);
    let origin = Origin { owner: None, ..Origin::in_impl(kind, block) };
    let mut siblings = Vec::new();
    for ImplItemFn { sig, block, .. } in methods {
        if !callable.contains(&sig.ident) {
            let message = "device code cannot use an `impl` that has this method; leave it to the trait's default";
            return Err(Error::new_spanned(&sig.ident, message));
        }
        let mut signature = sig.clone();
        if let Some(hasher) =
            signature.generics.type_params_mut().next().filter(|_| ident == "Hash")
        {
            hasher.bounds.push(parse_quote!(#private::operator_methods::__Hasher));
        }
        let shape = Shape::new(&signature)?;
        siblings.push(sibling(&shape, &shape.describe(block, &origin, false)?, &companion));
    }
    let confirmation = quote_spanned! {Span::call_site().located_at(ident.span())=>
        #private::standard_trait_or_path_from_crate(
            <Self as ::core::#module::#ident #arguments>::#required,
            <Self as #path>::#required,
        );
    };
    let (ty, generics) = (&block.self_ty, &block.generics);
    let hidden = Subject::of(generics, ty).hidden(None, &callable, &[]);
    Ok(Some(implementation(&companion, ty, generics, &siblings, &quote!(#confirmation #hidden))))
}

/// The companion `impl` for the derive of `Hash` at `path`. The type has it only if all its fields do.
pub fn derived_hash(item: &DeriveInput, path: &Path) -> Result<TokenStream> {
    let (private, hash) = (quote!(::trilby::__private), format_ident!("hash"));
    let (companion, name) = (quote!(#private::operator_methods::__Hash), names::sibling(&hash));
    let callee = |ty: &Type| quote!(#private::Callee::called_by(|| <#ty as #companion>::#name::<__H>(#private::never(), #private::never())));
    let (fields, has_variants) = match &item.data {
        Data::Struct(data) => (Vec::from_iter(&data.fields), false),
        Data::Enum(data) => {
            (data.variants.iter().flat_map(|it| &it.fields).collect(), data.variants.len() > 1)
        }
        Data::Union(_) => return Ok(TokenStream::new()),
    };
    let discriminant = if has_variants {
        let ty = discriminant_type(item);
        let callee = callee(&ty);
        quote!(::core::option::Option::Some((<#ty as ::trilby::DeviceType>::ty(), #callee)))
    } else {
        quote!(::core::option::Option::None)
    };
    let mut generics = item.generics.clone();
    // Where these fail the derive does not apply, and an `impl` may be written by hand.
    generics.type_params_mut().for_each(|it| it.bounds.push(parse_quote!(::core::hash::Hash)));
    for Field { ty, .. } in &fields {
        // With `for`, a bound that does not hold is no error.
        generics.make_where_clause().predicates.push(parse_quote!(for<'__a> #ty: #companion));
    }
    let shape = Shape::new(
        &parse_quote!(fn hash<__H: #private::operator_methods::__Hasher>(&self, _: &mut __H)),
    )?;
    let (shapes, callees) = (shape.shapes(), fields.iter().map(|field| callee(&field.ty)));
    let intrinsic =
        quote!(#private::operator_methods::derived_hash(#discriminant, ::std::vec![#(#callees),*]));
    let sibling =
        sibling(&shape, &quote!(#private::Source::emitted(#shapes, #intrinsic)), &companion);
    let (ident, (_, arguments, _)) = (&item.ident, item.generics.split_for_impl());
    let ty = parse_quote!(#ident #arguments);
    let confirmation = shadowing::confirm_derive(path, &TokenStream::new());
    let hidden = Subject::of(&item.generics, &ty).hidden(None, &[hash], &[]);
    Ok(implementation(&companion, &ty, &generics, &[sibling], &quote!(#confirmation #hidden)))
}

/// The integer in an enum's `#[repr]`, or else `isize`.
fn discriminant_type(item: &DeriveInput) -> Type {
    let lists = item.attrs.iter().filter(|it| it.path().is_ident("repr"));
    let words = lists.filter_map(|it| it.meta.require_list().ok()).flat_map(|it| it.tokens.clone());
    let mut names = words.filter_map(|word| parse2::<Ident>(word.into()).ok());
    let name = names.find(numbers::is_primitive).unwrap_or_else(|| format_ident!("isize"));
    parse_quote!(::core::primitive::#name)
}

fn sibling(shape: &Shape, source: &TokenStream, companion: &TokenStream) -> TokenStream {
    let mut signature = shape.sibling();
    if shape.signature.ident == "extend" {
        signature.ident = names::sibling(&format_ident!("__extend"));
    }
    quote!(#signature {
        ::trilby::__private::Sibling::new(|| #source.overloaded().hidden_by(<Self as #companion>::__hidden()))
    })
}

/// `hidden` is the body of the function that gives the inherent methods which rustc may prefer.
fn implementation(
    companion: &TokenStream,
    ty: &Type,
    generics: &Generics,
    siblings: &[TokenStream],
    hidden: &TokenStream,
) -> TokenStream {
    let ((generics, _, bounds), quiet) = (generics.split_for_impl(), quiet());
    quote! {
        #quiet
        impl #generics #companion for #ty #bounds {
            #(#siblings)*

            fn __hidden() -> ::std::vec::Vec<::trilby::__private::Hidden> {
                #hidden
            }
        }
    }
}
