//! Finds out which standard traits a struct or an enum derives, so that device code can do what the
//! derive does. Nothing in a program tells a derived `impl` from one that was written by hand.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{ext::IdentExt, *};

use crate::{
    attributes::may_rewrite,
    companion,
    describe::quiet,
    hiding,
    names::{has_mark, is_one_of},
    overload, shadowing,
    source_file::{Derives, SourceFile},
    tokens,
};

/// The traits that device code gets if they are derived beside `DeviceType`, or below `#[device]`.
const COMPARISONS: &[&str] = &["PartialEq", "PartialOrd", "Ord"];
const CONSTRUCTORS: &[&str] = &["Clone", "Default"];

/// `#[device]` on a struct or an enum.
pub fn expand(item: &DeriveInput) -> Result<TokenStream> {
    let found = known(derives(item)?, &[COMPARISONS, CONSTRUCTORS].concat());
    let hashes = known(derives(item)?, &["Hash"]).into_iter();
    let hashes =
        hashes.map(|(path, _)| companion::derived_hash(item, &path)).collect::<Result<Vec<_>>>()?;
    if found.is_empty() && hashes.is_empty() {
        let message = "on a type, `#[device]` goes above a `#[derive]` of `PartialEq`, `PartialOrd`, \
                       `Ord`, `Hash`, `Clone` or `Default`";
        return Err(Error::new_spanned(&item.ident, message));
    }
    let (ty, quiet, private) = (&item.ident, quiet(), quote!(::trilby::__private));
    let impls = found.iter().map(|(path, has_copy)| {
        let (name, callee) = (last(path), callee(item, path, *has_copy, true));
        let right = right_operand(name);
        let (hidden, mut generics) = (hidden(item, name), item.generics.clone());
        if name.unraw() == "Default" {
            generics.make_where_clause().predicates.push(parse_quote!(Self: ::trilby::DeviceType));
        }
        let (generics, arguments, bounds) = generics.split_for_impl();
        quote! {
            #quiet
            impl #generics #private::Overload<#private::operators::#name, #right> for #ty #arguments #bounds {
                fn callee() -> #private::Callee {
                    #callee
                }

                #[inline]
                fn hidden() -> ::std::vec::Vec<#private::Hidden> {
                    #hidden
                }
            }
        }
    });
    Ok(quote!(#item #(#impls)* #(#hashes)*))
}

/// The attributes that a struct or an enum in a marked module lacks.
pub fn marks(item: &DeriveInput) -> Result<TokenStream> {
    let lacks = |names: &[&str]| derives(item).map(|all| known(all, names).is_empty());
    let needs_mark =
        !lacks(&[COMPARISONS, CONSTRUCTORS, &["Hash"]].concat())? && !has_mark(&item.attrs);
    let mark = needs_mark.then(|| quote!(#[::trilby::device]));
    let derive = lacks(&["DeviceType"])?.then(|| quote!(#[derive(::trilby::DeviceType)]));
    Ok(quote!(#mark #derive))
}

/// An expression for a `Found` of each trait that is derived beside `DeviceType`. The comparisons, and an enum's `Default`,
/// need parameters that are `bounded` by that.
pub fn beside_device_type(
    item: &DeriveInput,
    file: &SourceFile,
    bounded: bool,
) -> Result<Vec<TokenStream>> {
    let all = [file.derives_so_far().unwrap_or_default(), derives(item)?].concat();
    let found = |(path, has_copy): &(Path, bool)| {
        let (name, private) = (last(path), quote!(::trilby::__private));
        let (callee, hidden) = (callee(item, path, *has_copy, bounded), hidden(item, name));
        let right = right_operand(name);
        quote!(#private::Found::new::<#private::operators::#name, #right>(#callee, || #hidden))
    };
    let has_default = bounded || matches!(item.data, Data::Struct(_));
    let constructors = if has_default { CONSTRUCTORS } else { &["Clone"] };
    let names = [constructors, if bounded { COMPARISONS } else { &[] }].concat();
    Ok(known(all, &names).iter().map(found).collect())
}

fn right_operand(name: &Ident) -> TokenStream {
    if is_one_of(name, COMPARISONS) { quote!(Self) } else { quote!(()) }
}

/// The positions of the fields that a derived `eq` compares before the others. In an enum, the tag is field 0.
///
/// rustc's derive goes by how their types are spelled. Rust does not promise that order, so a test compares
/// it with the host's.
pub fn compared_first(data: &Data) -> Vec<usize> {
    let (start, fields) = match data {
        Data::Struct(data) => (0, Vec::from_iter(&data.fields)),
        Data::Enum(data) => (1, data.variants.iter().flat_map(|it| &it.fields).collect()),
        Data::Union(_) => return Vec::new(),
    };
    let scalars = (start..).zip(fields).filter(|(_, field)| is_spelled_as_scalar(&field.ty));
    scalars.map(|(position, _)| position).collect()
}

fn is_spelled_as_scalar(ty: &Type) -> bool {
    // rustc leaves out `usize` and `isize`.
    const SCALARS: &[&str] = &[
        "i8", "i16", "i32", "i64", "i128", "u8", "u16", "u32", "u64", "u128", "f16", "f32", "f64",
        "f128", "char", "bool",
    ];
    match ty {
        Type::Reference(TypeReference { elem, .. }) | Type::Ptr(TypePtr { elem, .. }) => {
            is_spelled_as_scalar(elem)
        }
        Type::Path(TypePath { qself: None, path }) => {
            path.get_ident().is_some_and(|name| is_one_of(name, SCALARS))
        }
        _ => false,
    }
}

/// Those that come before any attribute that may be a macro, which could take them away.
fn derives(item: &DeriveInput) -> Result<Vec<Derives>> {
    let is_inert = |attribute: &&Attribute| {
        !may_rewrite(&tokens::read(&attribute.meta.to_token_stream().to_string()))
    };
    let attributes = item
        .attrs
        .iter()
        .take_while(is_inert)
        .filter(|attribute| attribute.path().is_ident("derive"));
    attributes.map(|attribute| attribute.parse_args_with(Derives::parse_terminated)).collect()
}

/// Those of `all` that have one of the `names`, each with whether `Copy` is derived beside it or above.
fn known(all: Vec<Derives>, names: &[&str]) -> Vec<(Path, bool)> {
    let (mut found, mut has_copy) = (Vec::new(), false);
    for derives in all {
        has_copy |= derives.iter().any(|path| last(path).unraw() == "Copy");
        let known = derives.into_iter().filter(|path| is_one_of(last(path), names));
        found.extend(known.map(|path| (path, has_copy)));
    }
    found
}

/// A block that gives the method which the derive at `path` writes.
fn callee(item: &DeriveInput, path: &Path, has_copy: bool, bounded: bool) -> TokenStream {
    let (name, cmp) = (last(path), quote!(::core::cmp));
    let needs = match &*name.unraw().to_string() {
        "PartialOrd" => quote!(#cmp::PartialEq),
        "Ord" => quote!(#cmp::PartialEq, #cmp::Eq, #cmp::PartialOrd),
        _ => quote!(),
    };
    let (confirmation, operators) =
        (shadowing::confirm_derive(path, &needs), quote!(::trilby::__private::operators));
    let derived = match (&*name.unraw().to_string(), &item.data) {
        // The derive copies such a value without asking its fields.
        ("Clone", _) if has_copy && item.generics.type_params().next().is_none() => {
            quote!(copying::<Self>())
        }
        ("Default", Data::Enum(_)) => quote!(variant::<Self>()),
        ("Default", _) if !bounded => quote!(composed::<Self>()),
        _ => quote!(derived::<Self>()),
    };
    quote!({ #confirmation #operators::#name::#derived })
}

/// An expression for the methods of the trait `name` that an inherent one of the type may hide.
fn hidden(item: &DeriveInput, name: &Ident) -> TokenStream {
    let (ty, (_, arguments, _)) = (&item.ident, item.generics.split_for_impl());
    let subject = hiding::Subject::of(&item.generics, &parse_quote!(#ty #arguments));
    subject.hidden(None, &overload::methods_of(name), &[])
}

fn last(path: &Path) -> &Ident {
    &path.segments.last().expect("a path has a segment").ident
}
