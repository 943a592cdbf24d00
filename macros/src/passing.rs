//! How each parameter of a kernel gets its value: what `with` takes for it, and what the op tree does.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{spanned::Spanned, visit_mut::VisitMut, *};

use crate::{
    describe::{Shape, bare_type, quiet},
    imports,
    names::is_capitalised,
};

pub enum Passing<'a> {
    Context,
    Value,
    /// A reference to a slice.
    Buffer(Elements<'a>),
    /// A reference to the only element of a buffer.
    Element(Elements<'a>),
    /// Group memory of these elements, which the dispatch sizes.
    Group(&'a Type),
    /// A `View` of a reference to a slice, with this many axes.
    View(Elements<'a>, &'a GenericArgument),
    /// An `Option` of a buffer or a view.
    Optional(Box<Self>),
    /// A struct with `#[derive(Buffers)]`.
    Struct,
}

/// What is behind a reference.
pub enum Elements<'a> {
    Shared(&'a Type),
    Exclusive(&'a Type),
    Atomic(&'a Type),
}

/// A parameter of `with`. Its references last for `'__call`.
pub struct Argument {
    pub param: TokenStream,
    /// A function that adds it to a `CallBuilder`.
    pub method: TokenStream,
    /// The type of what that gives.
    pub ticket: TokenStream,
    pub bound: Option<TokenStream>,
}

impl<'a> Passing<'a> {
    /// For a parameter of type `ty`, which may have `#[shared]`.
    pub fn of(ty: &'a Type, is_shared: bool) -> Result<Self> {
        let refuse = |message| Err(Error::new_spanned(ty, message));
        match (Elements::of_slice(ty), bare_type(ty)) {
            (Some(Elements::Exclusive(element) | Elements::Atomic(element)), _) if is_shared => {
                Ok(Self::Group(element))
            }
            _ if is_shared => {
                refuse("a `#[shared]` parameter is a `&mut [T]`, or a slice of atomics")
            }
            (Some(elements), _) => Ok(Self::Buffer(elements)),
            (None, Type::Reference(reference)) => match last_segment(&reference.elem) {
                Some(last) if last.ident == "KernelContext" => Ok(Self::Context),
                Some(last)
                    if ["Vec", "Buffer", "BufferSlice"].iter().any(|name| last.ident == name) =>
                {
                    refuse("a kernel takes a buffer as `&[T]` or `&mut [T]`")
                }
                Some(last) if has_lifetime(last) => {
                    refuse("a kernel takes a struct of buffers by value")
                }
                _ => Ok(Self::Element(Elements::of(reference, &reference.elem))),
            },
            (None, other) => last_segment(other).map_or(Ok(Self::Value), Self::of_path),
        }
    }

    /// No other type that holds a reference can be a parameter, so its spelling is enough to go by.
    fn of_path(last: &'a PathSegment) -> Result<Self> {
        let PathArguments::AngleBracketed(list) = &last.arguments else { return Ok(Self::Value) };
        Ok(match Vec::from_iter(&list.args)[..] {
            [GenericArgument::Type(data), axes] if last.ident == "View" => {
                Elements::of_slice(data).map_or(Self::Value, |elements| Self::View(elements, axes))
            }
            [GenericArgument::Type(payload)] if last.ident == "Option" => {
                match Self::of(payload, false)? {
                    Self::Value => Self::Value,
                    inner @ (Self::Buffer(_) | Self::View(..)) => Self::Optional(inner.into()),
                    _ => {
                        return Err(Error::new_spanned(
                            payload,
                            "a kernel's `Option` holds a slice, a view or a plain value",
                        ));
                    }
                }
            }
            _ if has_lifetime(last) => Self::Struct,
            _ => Self::Value,
        })
    }

    /// What `with` takes for the parameter of type `ty`.
    pub fn argument(&self, ty: &Type) -> Option<Argument> {
        let private = quote!(::trilby::__private);
        let builder = quote!(#private::CallBuilder);
        Some(match self {
            Self::Context => return None,
            Self::Value => Argument {
                param: quote!(#ty),
                method: quote!(#builder::value),
                ticket: quote!(#private::ticket::ByValue<#ty>),
                bound: Some(bounds(ty, ty, ["PassedByValue", "Value"])),
            },
            Self::Buffer(elements) => elements.argument(ty),
            Self::Element(elements) => {
                let Argument { param, method, ticket, bound } = elements.argument(ty);
                let ticket = quote!(#private::ticket::Only<#ticket>);
                Argument { param, method: quote!(#builder::only(#method)), ticket, bound }
            }
            Self::Group(element) => Argument {
                param: quote!(usize),
                method: quote!(#builder::group::<#element>),
                ticket: quote!(#private::ticket::Exclusive<#element>),
                bound: Some(quote_spanned!(ty.span()=> #element: ::trilby::DeviceType)),
            },
            Self::View(elements, axes) => {
                let Argument { param, method, ticket, bound } = elements.argument(ty);
                let [param, ticket] =
                    [param, ticket].map(|data| quote!(::trilby::View<#data, #axes>));
                Argument { param, method: quote!(#builder::view(#method)), ticket, bound }
            }
            Self::Optional(inner) => {
                let Argument { param, method, ticket, bound } = inner.argument(ty)?;
                let [param, ticket] =
                    [param, ticket].map(|payload| quote!(::core::option::Option<#payload>));
                let axes =
                    if let Self::View(_, axes) = **inner { quote!(#axes) } else { quote!(0) };
                Argument {
                    param,
                    method: quote!(#builder::optional(#axes, #method)),
                    ticket,
                    bound,
                }
            }
            Self::Struct => {
                let [lent, lasting] =
                    ["'__call", "'static"].map(|lifetime| with_lifetime(ty, lifetime));
                let buffers =
                    quote_spanned!(ty.span()=> <#lent as ::trilby::__private::Buffers<'__call>>);
                Argument {
                    param: quote_spanned!(ty.span()=> #buffers::Arguments),
                    method: quote_spanned!(ty.span()=> #buffers::add),
                    ticket: quote!(<#lasting as #private::Buffers<'static>>::Ticket),
                    bound: None,
                }
            }
        })
    }
}

impl<'a> Elements<'a> {
    fn of_slice(ty: &'a Type) -> Option<Self> {
        let Type::Reference(reference) = bare_type(ty) else { return None };
        let Type::Slice(TypeSlice { elem, .. }) = bare_type(&reference.elem) else { return None };
        Some(Self::of(reference, elem))
    }

    fn of(reference: &TypeReference, element: &'a Type) -> Self {
        let atomics = ["U32", "I32", "U64", "I64", "Usize", "Isize", "F32", "F64"];
        let name = last_segment(element).map(|last| last.ident.to_string()).unwrap_or_default();
        if name.strip_prefix("Atomic").is_some_and(|rest| atomics.contains(&rest)) {
            Self::Atomic(element)
        } else if reference.mutability.is_some() {
            Self::Exclusive(element)
        } else {
            Self::Shared(element)
        }
    }

    fn argument(&self, ty: &Type) -> Argument {
        let (private, buffer) = (quote!(::trilby::__private), quote!(::trilby::BufferSlice));
        match self {
            Self::Shared(element) => Argument {
                param: quote!(&'__call #buffer<#element>),
                method: quote!(#private::CallBuilder::shared),
                ticket: quote!(#private::ticket::Shared<#element>),
                bound: Some(bounds(ty, element, ["PlainData", "Element"])),
            },
            Self::Exclusive(element) => Argument {
                param: quote!(&'__call mut #buffer<#element>),
                method: quote!(#private::CallBuilder::exclusive),
                ticket: quote!(#private::ticket::Exclusive<#element>),
                bound: Some(bounds(ty, element, ["PlainData", "Element"])),
            },
            Self::Atomic(element) => Argument {
                param: quote!(&'__call mut #buffer<<#element as #private::Atomic>::Plain>),
                method: quote!(#private::CallBuilder::atomic::<#element>),
                ticket: quote!(#private::ticket::Shared<#element>),
                bound: Some(quote_spanned!(ty.span()=> #element: ::trilby::__private::Atomic)),
            },
        }
    }
}

/// Two predicates on the `part` of `ty`. rustc checks only the first where it stands, and that has the message.
fn bounds(ty: &Type, part: &Type, traits: [&str; 2]) -> TokenStream {
    let [checked, used] = traits.map(|name| Ident::new(name, ty.span()));
    quote_spanned!(ty.span()=> #part: ::trilby::__private::#checked, for<'__any> #part: ::trilby::__private::#used)
}

fn last_segment(ty: &Type) -> Option<&PathSegment> {
    if let Type::Path(path) = bare_type(ty) { path.path.segments.last() } else { None }
}

/// Whether it has a lifetime other than `'static` as an argument.
fn has_lifetime(segment: &PathSegment) -> bool {
    let PathArguments::AngleBracketed(list) = &segment.arguments else { return false };
    list.args.iter().any(|it| matches!(it, GenericArgument::Lifetime(it) if it.ident != "static"))
}

/// `ty` with `lifetime` in place of each of its own.
pub fn with_lifetime(ty: &Type, lifetime: &str) -> Type {
    struct Replace(Lifetime);

    impl VisitMut for Replace {
        fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
            *lifetime = self.0.clone();
        }
    }
    let mut ty = ty.clone();
    Replace(Lifetime::new(lifetime, Span::call_site())).visit_type_mut(&mut ty);
    ty
}

/// Writes the `'_` of each parameter that is a struct of this file with a hidden lifetime. Gives items in which rustc asks for that
/// of any other such struct, before it meets the type where the advice would be about generated code.
pub fn reveal_lifetimes(signature: &mut Signature) -> TokenStream {
    let params = Vec::from_iter(signature.generics.type_params().map(|it| it.ident.clone()));
    let mut checks = TokenStream::new();
    for input in &mut signature.inputs {
        let FnArg::Typed(PatType { ty, .. }) = input else { continue };
        let Type::Path(TypePath { qself: None, path }) = &mut **ty else { continue };
        let (first, is_bare) = (&path.segments[0].ident, path.segments.len() == 1);
        if params.contains(first) || is_bare && !is_capitalised(first) {
            continue;
        }
        if is_bare && imports::is_borrowing_struct(first) {
            let (name, arguments) = (first.clone(), &path.segments[0].arguments);
            match arguments {
                PathArguments::AngleBracketed(AngleBracketedGenericArguments { args, .. }) => {
                    if !matches!(args.first(), Some(GenericArgument::Lifetime(_))) {
                        *path = parse_quote!(#name<'_, #args>);
                    }
                }
                _ => *path = parse_quote!(#name<'_>),
            }
        } else if path.segments.iter().all(|it| it.arguments.is_none()) {
            let quiet = quiet();
            checks.extend(
                quote!(#quiet const _: () = { trait __Spelled {} impl __Spelled for #path {} };),
            );
        }
    }
    checks
}

/// Removes `#[shared]` from the parameters, and tells which had it.
pub fn take_shared_attributes(function: &mut ItemFn) -> Vec<bool> {
    let take = |input: &mut FnArg| {
        let FnArg::Typed(PatType { attrs, .. }) = input else { return false };
        attrs.extract_if(.., |attribute| attribute.path().is_ident("shared")).count() > 0
    };
    function.sig.inputs.iter_mut().map(take).collect()
}

/// The kernel as its op tree has it: a `#[shared]` slice is an offset into group memory and a length.
pub fn as_reflected(shape: &Shape, body: &Block, passings: &[Passing<'_>]) -> (Shape, Block) {
    let (mut patterns, mut types, mut prologue) = (Vec::new(), Vec::new(), Vec::new());
    for (position, (pattern, ty)) in shape.patterns.iter().zip(&shape.types).enumerate() {
        let Passing::Group(element) = &passings[position] else {
            patterns.push(pattern.clone());
            types.push(ty.clone());
            continue;
        };
        let own = match pattern {
            Pat::Ident(binding) => ext::IdentExt::unraw(&binding.ident),
            _ => format_ident!("argument{position}"),
        };
        let [offset, len] = ["offset", "len"]
            .map(|part| format_ident!("{own}_{part}_{position}", span = Span::mixed_site()));
        patterns.extend([parse_quote!(#offset), parse_quote!(#len)]);
        types.extend([parse_quote!(usize), parse_quote!(usize)]);
        prologue.push(quote!(let #pattern: #ty = ::trilby::__private::Machine::group_slice::<#element>(#offset, #len);));
    }
    let body =
        if prologue.is_empty() { body.clone() } else { parse_quote!({ #(#prologue)* #body }) };
    (
        Shape {
            signature: shape.signature.clone(),
            patterns,
            types,
            returns: shape.returns.clone(),
        },
        body,
    )
}
