//! `#[standard]`: only the siblings of an item's methods are kept, since the originals belong to the
//! standard library. A method has a body in kernel Rust, or `#[intrinsic(…)]` to emit its ops. With
//! `#[on_host(…)]` it has such ops in place of its body, in compute functions only. `#[hidden_by(…)]` gives the
//! inherent methods that rustc may prefer. A method with `#[verbatim]` is kept as it is, and one with `#[by_reference]`
//! takes a reference for its raw pointer.
//!
//! `#[standard(inherent)]` says that the originals are inherent methods, which rustc prefers to a trait's. They are then
//! listed in the table `Inherent`, and get siblings on the stand-in `Standard`. On an `impl`, it declares the trait too.
//! `#[only(…)]` on a method is a bound that tells which types have it. `#[standard(integers)]` and `#[standard(floats)]`
//! are the same for the methods of numbers. `#[standard(bound)]` is for a trait whose methods only a type parameter has.
//! `#[standard(overloaded)]` says that a user's type may have its own `impl`, and so does `#[overloaded]` on a method of an `impl`.
//!
//! On a module, the option is the path of the module that has the originals of its functions.

use proc_macro2::{TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::*;

use crate::{
    containers,
    describe::{Origin, Shape, arguments, quiet, substituted, tag, takes},
    device, names,
    numbers::Class,
    overload,
};

pub fn expand(options: TokenStream, mut item: Item) -> Result<TokenStream> {
    if let Item::Impl(block) = &item
        && let Some(companion) = overload::expand(block, "Builtin")?
    {
        return Ok(companion);
    }
    let mut beside = TokenStream::new();
    if let Item::Impl(block) = &item
        && !options.is_empty()
    {
        containers::check_known(block)?;
        beside = expand(options.clone(), declaration(block)?.into())?;
    }
    match &mut item {
        Item::Mod(ItemMod { content: Some((_, items)), .. }) => {
            for item in items.iter_mut().filter(|it| matches!(it, Item::Fn(_) | Item::Verbatim(_)))
            {
                let (visibility, function) = parse::Parser::parse2(method, quote!(#item))?;
                let (shape, name) = (Shape::new(&function.sig)?, &function.sig.ident);
                let source = source(&function, &shape, &Generics::default())?
                    .ok_or_else(|| Error::new_spanned(name, "it needs a body"))?;
                let original = quote!(#options::#name);
                *item = Item::Verbatim(device::holder(
                    &function.sig,
                    &shape,
                    &visibility,
                    &original,
                    &source,
                ));
            }
        }
        Item::Trait(definition) => {
            let (mut second_names, option) = (Vec::new(), parse2::<Option<Ident>>(options)?);
            let is_overloaded = option.as_ref().is_some_and(|option| option == "overloaded");
            if let Some(option) = option.filter(|_| !is_overloaded) {
                beside = inherent(definition, &option, &mut second_names)?;
            }
            if is_overloaded {
                check_overloaded(definition)?;
            }
            for item in &mut definition.items {
                if let TraitItem::Fn(method) = item
                    && !take_verbatim(&mut method.attrs)
                {
                    *item =
                        TraitItem::Verbatim(sibling(method, &definition.generics, is_overloaded)?);
                }
            }
            definition.items.extend(second_names.into_iter().map(TraitItem::Verbatim));
        }
        Item::Impl(block) => {
            for item in &mut block.items {
                // A method without a body is not valid here, so syn leaves it as tokens.
                let (visibility, method) = match &*item {
                    ImplItem::Fn(_) | ImplItem::Verbatim(_) => {
                        parse::Parser::parse2(method, quote!(#item))?
                    }
                    _ => continue,
                };
                if let ImplItem::Fn(ImplItemFn { attrs, .. }) = item
                    && take_verbatim(attrs)
                {
                    continue;
                }
                let is_overloaded = method.attrs.iter().any(|it| it.path().is_ident("overloaded"));
                let sibling = sibling(&method, &block.generics, is_overloaded)?;
                *item = ImplItem::Verbatim(quote!(#visibility #sibling));
            }
        }
        other => return Err(Error::new_spanned(other, "expected a trait, an `impl` or a module")),
    }
    let quiet = quiet();
    Ok(quote!(#[doc(hidden)] #quiet #item #beside))
}

/// The trait that `block` implements, with the signatures of its methods.
fn declaration(block: &ItemImpl) -> Result<ItemTrait> {
    let Some((_, path, _)) = &block.trait_ else {
        return Err(Error::new_spanned(block, "expected a trait"));
    };
    let (name, generics, mut methods) = (&path.segments[0].ident, &block.generics, Vec::new());
    for item in &block.items {
        let (_, TraitItemFn { attrs, sig, .. }) = parse::Parser::parse2(method, quote!(#item))?;
        let only = attrs.iter().filter(|attribute| attribute.path().is_ident("only"));
        methods.push(quote!(#(#only)* #sig;));
    }
    let is_unsized = match &*block.self_ty {
        Type::Path(ty) => ty.path.is_ident("str"),
        other => matches!(other, Type::Slice(_)),
    };
    let sized = (!is_unsized).then(|| quote!(: Sized));
    parse2(quote!(pub trait #name #generics #sized { #(#methods)* }))
}

/// An inherent method of a user's type may hide each method of `definition`, so the macros must know them all.
fn check_overloaded(definition: &ItemTrait) -> Result<()> {
    let known = overload::methods_of(&format_ident!(
        "{}",
        definition.ident.to_string().trim_start_matches('_')
    ));
    let is_missing = |sig: &Signature| {
        sig.receiver().is_some()
            && !sig.ident.to_string().starts_with("__")
            && !known.contains(&sig.ident)
    };
    definition.items.iter().try_for_each(|item| match item {
        TraitItem::Fn(TraitItemFn { sig, .. }) if is_missing(sig) => {
            Err(Error::new_spanned(&sig.ident, "list this in `macros/src/overload.rs`"))
        }
        _ => Ok(()),
    })
}

/// Removes `#[verbatim]`, and tells whether it was there.
fn take_verbatim(attributes: &mut Vec<Attribute>) -> bool {
    attributes.extract_if(.., |attribute| attribute.path().is_ident("verbatim")).count() > 0
}

/// The rows of the table and the siblings on the stand-in, for the methods of `definition`.
fn inherent(
    definition: &ItemTrait,
    option: &Ident,
    second_names: &mut Vec<TokenStream>,
) -> Result<TokenStream> {
    let (lookup, quiet) = (quote!(::trilby::__private::lookup), quiet());
    let (name, (_, given, _)) = (&definition.ident, definition.generics.split_for_impl());
    let family = tag(&format_ident!("Family"), &definition.generics);
    let (declaration, family) = (&family.declaration, &family.ty);
    let params = Vec::from_iter(&definition.generics.params);
    let params = quote!(#(#params,)* __Self: ?Sized + #name #given);
    let subject = if option == "bound" { quote!(#lookup::Bound<__Self>) } else { quote!(__Self) };
    let (mut rows, mut siblings) = (Vec::new(), Vec::new());
    for item in &definition.items {
        let TraitItem::Fn(TraitItemFn { attrs, sig, .. }) = item else { continue };
        if sig.ident.to_string().starts_with("__") {
            continue;
        }
        let shape = Shape::new(sig)?;
        let (original, generics) =
            (names::sibling(&sig.ident), arguments(&shape.signature.generics));
        let nothing = std::iter::repeat_n(quote!(::trilby::__private::never()), shape.types.len());
        let unsafety = &sig.unsafety;
        let call = quote!(#unsafety { <Self as #name #given>::#original::<#(#generics),*>(#(#nothing),*) });
        // The original's description captures its lifetimes, which this call cannot tie to those here.
        let forward = if quote!(#sig #given).to_string().contains(['&', '\'']) {
            quote!(::trilby::__private::Sibling::new(|| ::trilby::__private::Source::called_by(|| #call)))
        } else {
            call
        };
        let mut bound = attrs
            .iter()
            .find(|it| it.path().is_ident("only"))
            .map(Attribute::parse_args)
            .transpose()?;
        let mut known = (quote!(__Known), quote!(__Known));
        if option == "bound" {
            known = (TokenStream::new(), quote!(#lookup::Unnamed));
        } else if option != "inherent" {
            let [float, signed, unsigned] = Class::ALL.map(|class| class.has(&sig.ident));
            if !(float || signed || unsigned) {
                return Err(Error::new_spanned(&sig.ident, "list this in `macros/src/numbers.rs`"));
            }
            if signed != unsigned && option == "integers" {
                bound = Some(quote!(Self: #lookup::Integer<#signed>));
            }
            known = (quote!(const __SIZE: usize), quote!([u8; __SIZE]));
        }
        let second = Signature { ident: names::inherent_sibling(&sig.ident), ..shape.sibling() };
        second_names.extend((option != "bound").then(|| quote!(#second { #forward })));
        let Some(receiver) = sig.receiver() else { continue };
        let (key, takes, bound) = (names::key(&sig.ident), takes(receiver), substituted(bound));
        let (known_param, known) = known;
        rows.push(quote! {
            impl<#params, #known_param> #lookup::Inherent<#key, #family, #known> for __Self where #bound {
                type Takes = #takes;
                type Subject = #subject;
                type Evidence = #lookup::Evident;
            }
        });
        let (signature, forward) = (shape.sibling_on_stand_in(), substituted(forward));
        siblings.push(quote!(pub #signature { #forward }));
    }
    Ok(quote! {
        #quiet
        const _: () = {
            pub #declaration

            #(#rows)*

            impl<#params> #lookup::Standard<#subject, #family> {
                #(#siblings)*
            }
        };
    })
}

pub fn builtin(block: ItemImpl) -> Result<TokenStream> {
    let mut on_host = block.clone();
    on_host.items.retain_mut(|item| {
        let ImplItem::Fn(method @ ImplItemFn { vis: Visibility::Public(_), .. }) = item else {
            return false;
        };
        let name = method.sig.ident.to_string();
        method.block = parse_quote!({ crate::context::device_only(#name) });
        true
    });
    let siblings = expand(TokenStream::new(), Item::Impl(block))?;
    Ok(quote!(#[allow(unused_variables)] #on_host #siblings))
}

fn method(input: parse::ParseStream<'_>) -> Result<(Visibility, TraitItemFn)> {
    let (attrs, visibility) = (Attribute::parse_outer(input)?, input.parse()?);
    Ok((visibility, TraitItemFn { attrs, ..input.parse()? }))
}

fn sibling(method: &TraitItemFn, outer: &Generics, is_overloaded: bool) -> Result<TokenStream> {
    let shape = Shape::new(&method.sig)?;
    let sibling = shape.sibling();
    let Some(mut source) = source(method, &shape, outer)? else { return Ok(quote!(#sibling;)) };
    source.extend(is_overloaded.then(|| quote!(.overloaded())));
    Ok(quote!(#sibling { ::trilby::__private::Sibling::new(|| #source) }))
}

/// An expression for the function's `Source`, unless it is only declared. Its item has the `outer` generics.
fn source(
    TraitItemFn { attrs, default, .. }: &TraitItemFn,
    shape: &Shape,
    outer: &Generics,
) -> Result<Option<TokenStream>> {
    let params = [arguments(outer), arguments(&shape.signature.generics)].concat();
    let argument = |name| {
        let attribute = attrs.iter().find(|attribute| attribute.path().is_ident(name));
        attribute.map(Attribute::parse_args::<Expr>).transpose()
    };
    let mut source = match (argument("intrinsic")?, default) {
        (Some(emit), _) => {
            let (shapes, emit) = (shape.shapes(), shared_by_instances(&emit, &params));
            quote!(::trilby::__private::Source::emitted(#shapes, #emit))
        }
        (None, Some(body)) => {
            shape.describe(body, &Origin { outer: Some(outer), ..Origin::new("Builtin") }, false)?
        }
        (None, None) => return Ok(None),
    };
    source.extend(
        attrs.iter().any(|it| it.path().is_ident("by_reference")).then(|| quote!(.by_reference())),
    );
    let on_host = argument("on_host")?.map(|emit| shared_by_instances(&emit, &params));
    source.extend(on_host.map(|emit| quote!(.on_host(#emit))));
    source.extend(argument("hidden_by")?.map(|hidden| quote!(.hidden_by(#hidden))));
    Ok(Some(source))
}

/// The intrinsic `emit`. If it has closures and needs none of the generic `params`, it moves to a function of its own, which
/// is compiled once and not for each instance in a user's crate.
fn shared_by_instances(emit: &Expr, params: &[&Ident]) -> TokenStream {
    fn has(tokens: TokenStream, test: &dyn Fn(&TokenTree) -> bool) -> bool {
        tokens.into_iter().any(|token| match token {
            TokenTree::Group(group) => has(group.stream(), test),
            other => test(&other),
        })
    }
    let has = |test: &dyn Fn(&TokenTree) -> bool| has(quote!(#emit), test);
    if !has(&|it| matches!(it, TokenTree::Punct(mark) if mark.as_char() == '|'))
        || has(
            &|it| matches!(it, TokenTree::Ident(name) if name == "Self" || params.contains(&name)),
        )
    {
        return quote!(#emit);
    }
    quote!({
        fn __intrinsic() -> ::trilby::__private::Intrinsic {
            #emit
        }
        __intrinsic()
    })
}
