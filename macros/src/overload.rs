//! `#[device]` on an `impl` of one of the standard library's traits. Those cannot hold siblings,
//! so the description goes into an `impl` of a companion trait.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{visit_mut::VisitMut, *};

use crate::{
    companion,
    describe::{self, Origin, Shape, bare_type, quiet, replacing_self},
    hiding::{Lasting, Subject},
    names::is_one_of,
};

/// The traits of operators that have a twin which ends in `Assign`, each with its method.
#[rustfmt::skip]
const ARITHMETIC: &[(&str, &str)] = &[
    ("Add", "add"), ("Sub", "sub"), ("Mul", "mul"), ("Div", "div"), ("Rem", "rem"),
    ("BitAnd", "bitand"), ("BitOr", "bitor"), ("BitXor", "bitxor"), ("Shl", "shl"), ("Shr", "shr"),
];
/// The other traits, each with its module and its required method.
#[rustfmt::skip]
const OTHERS: &[(&str, &str, &str)] = &[
    ("Neg", "ops", "neg"), ("Not", "ops", "not"), ("Index", "ops", "index"), ("IndexMut", "ops", "index_mut"),
    ("PartialEq", "cmp", "eq"), ("PartialOrd", "cmp", "partial_cmp"), ("Ord", "cmp", "cmp"),
    ("Clone", "clone", "clone"), ("Default", "default", "default"), ("From", "convert", "from"),
    ("TryFrom", "convert", "try_from"), ("Iterator", "iter", "next"), ("DoubleEndedIterator", "iter", "next_back"),
    ("Sum", "iter", "sum"), ("Product", "iter", "product"), ("Deref", "ops", "deref"), ("DerefMut", "ops", "deref_mut"),
    ("IntoIterator", "iter", "into_iter"), ("FromIterator", "iter", "from_iter"),
    ("AsRef", "convert", "as_ref"), ("AsMut", "convert", "as_mut"), ("FromStr", "str", "from_str"),
    ("ExactSizeIterator", "iter", "len"),
];
/// Those that device code cannot use, each with its required method and what to do.
#[rustfmt::skip]
const UNSUPPORTED: &[(&str, &str, &str)] = &[
    ("Drop", "drop", "remove this `impl`, put its code in a method of another name and call that explicitly"),
    ("Borrow", "borrow", "write its method in a plain `impl`"), ("Into", "into", "implement `From`"),
    ("TryInto", "try_into", "implement `TryFrom`"),
];
const HASHER: &str = "finish write write_u8 write_u16 write_u32 write_u64 write_u128 write_usize write_i8 write_i16 \
    write_i32 write_i64 write_i128 write_isize";
const ITERATOR: &str = "rev copied cloned map filter inspect take enumerate zip skip step_by next by_ref chain cycle fuse \
    peekable flatten flat_map take_while skip_while filter_map map_while scan fold for_each try_fold try_for_each reduce \
    count last nth sum product any all find find_map position rposition max min max_by min_by max_by_key min_by_key \
    is_sorted is_sorted_by is_sorted_by_key cmp partial_cmp eq ne lt le gt ge into_iter collect size_hint";

/// The module and the required method of the standard trait `name`.
fn standard(name: &Ident) -> Option<(&'static str, String)> {
    let name = name.to_string();
    let (operator, suffix) = name.strip_suffix("Assign").map_or((&*name, ""), |it| (it, "_assign"));
    let arithmetic = ARITHMETIC.iter().find(|(known, _)| *known == operator);
    arithmetic.map(|(_, method)| ("ops", format!("{method}{suffix}"))).or_else(|| {
        let other = OTHERS.iter().find(|(known, ..)| *known == name);
        other.map(|&(_, module, method)| (module, method.into()))
    })
}

/// The trait that has the method `name`, among those that need an import: an operator's, `Hash` or `Hasher`.
pub fn operator_of(name: &Ident) -> Option<Ident> {
    let mut hashing = ["Hash", "Hasher"].into_iter().map(|it| Ident::new(it, name.span()));
    if let Some(found) = hashing.find(|it| methods_of(it).iter().any(|method| method == name)) {
        return Some(found);
    }
    let arithmetic = ARITHMETIC.iter().flat_map(|(it, _)| [it.to_string(), format!("{it}Assign")]);
    let mut traits =
        arithmetic.chain(["Neg".into(), "Not".into()]).map(|it| Ident::new(&it, name.span()));
    traits.find(|it| standard(it).is_some_and(|(_, method)| name == &method))
}

/// The methods of the standard trait `name` that device code can call with a dot.
pub fn methods_of(name: &Ident) -> Vec<Ident> {
    if let Some(("ops", method)) =
        standard(name).filter(|_| !is_one_of(name, &["Index", "IndexMut", "Deref", "DerefMut"]))
    {
        return vec![Ident::new(&method, name.span())];
    }
    let names = match &*ext::IdentExt::unraw(name).to_string() {
        "PartialEq" => "eq ne",
        "PartialOrd" => "partial_cmp lt le gt ge",
        "Ord" => "cmp min max clamp",
        "Clone" => "clone clone_from",
        "Hash" => "hash",
        "Hasher" => HASHER,
        "Extend" => "extend",
        "Iterator" => ITERATOR,
        "DoubleEndedIterator" => "next_back nth_back rfind rfold try_rfold",
        "ExactSizeIterator" => "len",
        "IntoIterator" => "into_iter",
        "AsRef" => "as_ref",
        "AsMut" => "as_mut",
        "AnyInto" => "into",
        "AnyTryInto" => "try_into",
        _ => "",
    };
    names.split_whitespace().map(|method| Ident::new(method, name.span())).collect()
}

/// The module that has the companion of the standard trait `name`.
pub fn home_of(name: &Ident) -> TokenStream {
    match &*name.to_string() {
        "FromIterator" | "Sum" | "Product" => quote!(folds),
        "Default" | "Extend" | "From" | "Into" | "TryFrom" | "TryInto" | "Zeroable" => {
            quote!(conversions)
        }
        _ => quote!(methods),
    }
}

/// The companion `impl`, if `block` implements a standard trait. `kind` is a `FunctionKind`.
///
/// That is guessed from the names of the trait and its method, and the companion compiles only if the guess
/// is right. A path from `crate`, `self` or `super` is taken for a trait of the user's.
pub fn expand(block: &ItemImpl, kind: &str) -> Result<Option<TokenStream>> {
    let Some((_, path, _)) = &block.trait_ else { return Ok(None) };
    let PathSegment { ident, arguments } = path.segments.last().expect("a path has a segment");
    let methods = Vec::from_iter(block.items.iter().filter_map(|item| match item {
        // It has a companion of its own.
        ImplItem::Fn(method) if ident == "Iterator" && method.sig.ident == "size_hint" => None,
        ImplItem::Fn(method) => Some(method),
        _ => None,
    }));
    let has = |name: &str| kind == "Builtin" || methods.iter().any(|it| it.sig.ident == name);
    if is_one_of(&path.segments[0].ident, &["crate", "self", "super"]) {
        return Ok(None);
    }
    // A macro could write a provided method such as `ne`, or hide the method that tells the trait.
    if let Some(ImplItem::Macro(call)) =
        block.items.iter().find(|it| matches!(it, ImplItem::Macro(_)))
    {
        return Err(crate::device::hidden_items(call));
    }
    if let Some((.., advice)) =
        UNSUPPORTED.iter().find(|(name, method, _)| ident == name && has(method))
    {
        let message = format!(
            "device code cannot use the standard `{ident}` on your own type; {advice}, or if this trait is yours, write `self::{ident}`"
        );
        return Err(Error::new_spanned(path, message));
    }
    if let Some(companion) = companion::expand(block, path, &methods, kind)? {
        return Ok(Some(companion));
    }
    if methods.is_empty() && ident == "ExactSizeIterator" {
        let len = parse_quote!(
            fn len(&self) -> usize {
                ::trilby::__private::Length::by_hint(self)
            }
        );
        return expand(&ItemImpl { items: vec![len], ..block.clone() }, kind);
    }
    // These have nothing that a device could run.
    if methods.is_empty() && is_one_of(ident, &["Copy", "Eq", "FusedIterator"]) {
        return Ok(Some(TokenStream::new()));
    }
    let Some((module, required)) = standard(ident).filter(|(_, required)| has(required)) else {
        return Ok(None);
    };
    let [method] = methods[..] else {
        let message = "on a device, this trait's `impl` has only its required method";
        return Err(Error::new_spanned(path, message));
    };
    let mut method = method.clone();
    Resolver(block).visit_impl_item_fn_mut(&mut method);

    let (generics, _, bounds) = block.generics.split_for_impl();
    let (ty, quiet, private) = (&block.self_ty, quiet(), quote!(::trilby::__private));
    let (shape, is_users) = (Shape::new(&method.sig)?, kind != "Builtin");
    let (module, required) = (format_ident!("{module}"), format_ident!("{required}"));
    let is_fold = is_one_of(ident, &["FromIterator", "Sum", "Product"]);
    let confirmation = is_users.then(|| {
        let given = is_fold.then(|| quote!(::<::core::iter::Empty<_>>));
        quote_spanned! {Span::call_site().located_at(ident.span())=>
            #private::standard_trait_or_path_from_crate(
                <Self as ::core::#module::#ident #arguments>::#required #given,
                <Self as #path>::#required #given,
            );
        }
    });
    let mut origin = Origin { owner: None, ..Origin::in_impl(kind, block) };
    if is_fold || is_one_of(ident, &["From", "TryFrom"]) {
        origin.owner = is_users.then(|| quote!(<Self as #path>));
        let (sibling, body) = (shape.sibling(), shape.sibling_body(&method.block, &origin)?);
        let into = format_ident!("{}into", if ident == "From" { "" } else { "try_" });
        let hidden = match Subject::of(&block.generics, &shape.types[0]) {
            from @ Subject::Plain(_) if is_users && !is_fold => from.hidden(None, &[into], &[]),
            _ => Subject::Generic.hidden(None, &[], &[]),
        };
        let (companion, home) = (format_ident!("__{ident}"), home_of(ident));
        let registration = registration(block, ident, arguments, &sibling.ident);
        return Ok(Some(quote! {
            #registration

            #quiet
            impl #generics #private::#home::#companion #arguments for #ty #bounds {
                #sibling #body

                fn __hidden_into() -> ::std::vec::Vec<#private::Hidden> {
                    #confirmation
                    #hidden
                }
            }
        }));
    }
    let is_iterator = is_one_of(ident, &["Iterator", "DoubleEndedIterator"]);
    let right = match arguments {
        PathArguments::AngleBracketed(list) => list.args.to_token_stream(),
        // A type carries those of its references too, and this tells them apart.
        _ if ident == "IntoIterator" => match bare_type(ty) {
            Type::Reference(TypeReference { mutability: Some(_), .. }) => quote!([(); 2]),
            Type::Reference(_) => quote!([(); 1]),
            _ => quote!([(); 0]),
        },
        _ if is_iterator
            || is_one_of(
                ident,
                &[
                    "Neg",
                    "Not",
                    "Clone",
                    "Default",
                    "Deref",
                    "DerefMut",
                    "FromStr",
                    "ExactSizeIterator",
                ],
            ) =>
        {
            quote!(())
        }
        _ => quote!(Self),
    };
    let source = shape.describe(&method.block, &origin, false)?;
    let callable = if is_users { methods_of(ident) } else { Vec::new() };
    let hidden = match callable.is_empty() {
        true => quote!(::std::vec::Vec::new()),
        // A path to a generic method, or to one of a generic trait, needs arguments.
        false if !is_one_of(ident, &["Clone", "Ord", "PartialOrd"]) => {
            Subject::of(&block.generics, ty).hidden(None, &callable, &[])
        }
        false => Subject::of(&block.generics, ty).hidden(Some(path), &callable, &callable),
    };
    let overload = |name: &Ident,
                    confirmation: &TokenStream,
                    source: &TokenStream,
                    hidden: &TokenStream| {
        quote! {
            #quiet
            impl #generics #private::Overload<#private::operators::#name, #right> for #ty #bounds {
                fn callee() -> #private::Callee {
                    #confirmation
                    const { #private::Callee::of(|| #source) }
                }

                #[inline]
                fn hidden() -> ::std::vec::Vec<#private::Hidden> {
                    #hidden
                }
            }
        }
    };
    let views =
        is_one_of(ident, &["AsRef", "AsMut"]).then(|| registered_view(block, ident, &right));
    let hint = block.items.iter().find_map(|item| match item {
        ImplItem::Fn(it) if ident == "Iterator" && it.sig.ident == "size_hint" => Some(it),
        _ => None,
    });
    let hint = hint.map(|ImplItemFn { sig, block, .. }| -> Result<TokenStream> {
        let source = Shape::new(sig)?.describe(block, &origin, false)?;
        Ok(overload(
            &format_ident!("SizeHint"),
            &quote!(),
            &source,
            &quote!(::std::vec::Vec::new()),
        ))
    });
    let (hint, required) =
        (hint.transpose()?, overload(ident, &confirmation.into_token_stream(), &source, &hidden));
    Ok(Some(quote!(#views #hint #required)))
}

/// Lets generic code find `block`, an `impl` of the trait `name` with these `arguments`, unless it has type parameters.
fn registration(
    block: &ItemImpl,
    name: &Ident,
    arguments: &PathArguments,
    sibling: &Ident,
) -> Option<TokenStream> {
    if !describe::arguments(&block.generics).is_empty() {
        return None;
    }
    let ty = block.self_ty.to_token_stream();
    let argument = match arguments {
        PathArguments::AngleBracketed(list) => replacing_self(list.args.first()?, &ty),
        _ => ty.clone(),
    };
    let [subject, argument] = [ty, argument].map(|ty| {
        let mut ty = parse2(ty).expect("it is a type");
        Lasting.visit_type_mut(&mut ty);
        ty
    });
    let (private, quiet, text) = (quote!(::trilby::__private), quiet(), name.to_string());
    let (companion, home) = (format_ident!("__{name}"), home_of(name));
    let items = is_one_of(name, &["FromIterator", "Sum", "Product"])
        .then(|| quote!(::<::core::iter::Empty<#argument>>));
    Some(quote! {
        #quiet
        const _: () = {
            #private::registry::submit!(#private::registry::Registered::new::<#subject, #argument>(
                #text,
                #private::Callee::called_by(|| <#subject as #private::#home::#companion<#argument>>::#sibling #items(#private::never())),
            ));
        };
    })
}

/// The same for an `AsRef` or an `AsMut` of `target`, on the type and on references to it.
fn registered_view(block: &ItemImpl, name: &Ident, target: &TokenStream) -> Option<TokenStream> {
    let ty = block.self_ty.to_token_stream();
    let [subject, target] = [ty.clone(), replacing_self(target, &ty)].map(|ty| {
        let mut ty = parse2(ty).expect("it is a type");
        Lasting.visit_type_mut(&mut ty);
        ty
    });
    let (private, quiet, text) = (quote!(::trilby::__private), quiet(), name.to_string());
    let subjects = [quote!(#subject), quote!(&#subject), quote!(&mut #subject)];
    describe::arguments(&block.generics).is_empty().then(|| quote! {
        #quiet
        const _: () = {
            const CALLEE: #private::Callee = #private::Callee::of_overload::<#subject, #private::operators::#name, #target>();
            #(#private::registry::submit!(#private::registry::Registered::new::<#subjects, #target>(#text, CALLEE));)*
        };
    })
}

/// Spells out `Self::Output`, which means nothing in the companion.
struct Resolver<'a>(&'a ItemImpl);

impl VisitMut for Resolver<'_> {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        let definition = self.0.items.iter().find_map(|item| match item {
            ImplItem::Type(ImplItemType { ident, ty: definition, .. }) => {
                (quote!(#ty).to_string() == quote!(Self::#ident).to_string()).then_some(definition)
            }
            _ => None,
        });
        let (_, path, _) = self.0.trait_.as_ref().expect("it implements a trait");
        let PathSegment { ident, arguments } = path.segments.last().expect("a path has a segment");
        let is = |name: TokenStream| quote!(#ty).to_string() == quote!(Self::#name).to_string();
        match definition {
            Some(definition) => *ty = definition.clone(),
            // These have it from their supertraits.
            None if ident == "IndexMut" && is(quote!(Output)) => {
                *ty = parse_quote!(<Self as ::core::ops::Index #arguments>::Output);
            }
            None if ident == "DerefMut" && is(quote!(Target)) => {
                *ty = parse_quote!(<Self as ::core::ops::Deref>::Target);
            }
            None if ident == "DoubleEndedIterator" && is(quote!(Item)) => {
                *ty = parse_quote!(<Self as ::core::iter::Iterator>::Item);
            }
            None => visit_mut::visit_type_mut(self, ty),
        }
    }
}
