//! Finds the methods of a trait's `impl` that an inherent method without a sibling hides.
//!
//! At a call, rustc prefers such a method to the trait's, and nothing there can tell. Here the type has
//! a name, so `Type::method` can be looked at. Where it can, that is done in a module with no trait in
//! scope but one whose constants stand in for missing methods.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{
    ext::IdentExt,
    parse::{Parse, ParseStream},
    visit_mut::VisitMut,
    *,
};

use crate::{
    containers::{self, Container, Methods},
    describe::bare_type,
    names::{self, is_one_of},
    numbers::Class,
};

/// What an `impl` is for, or what that refers to: a trait's `self` on `&T` is at the level of `T`'s `&self`.
pub enum Subject {
    /// A type without parameters.
    Plain(Type),
    /// A type that is spelled as a container, and an instance of it.
    Container(&'static Container, Type),
    /// Any type.
    Blanket,
    /// Another type with parameters.
    Generic,
}

impl Subject {
    pub fn of(generics: &Generics, ty: &Type) -> Self {
        if let Type::Reference(reference) = bare_type(ty) {
            return Self::of(generics, &reference.elem);
        }
        let is_generic = generics.params.len() > generics.lifetimes().count();
        if let Type::Path(path) = bare_type(ty)
            && generics.type_params().any(|param| path.path.is_ident(&param.ident))
        {
            return Self::Blanket;
        }
        let mut lasting = ty.clone();
        Lasting.visit_type_mut(&mut lasting);
        match Container::of(ty) {
            Some(it) => Self::Container(it, if is_generic { it.model() } else { lasting }),
            None if is_generic => Self::Generic,
            None => Self::Plain(lasting),
        }
    }

    /// An expression for the `Hidden` among `methods` of the trait at `path`, inside the `impl`. A generic
    /// type can be asked only about those that are `simple`: a path to them needs no arguments or bounds.
    pub fn hidden(&self, path: Option<&Path>, methods: &[Ident], simple: &[Ident]) -> TokenStream {
        let found = match self {
            Self::Plain(ty) => return isolated(&[(ty.clone(), None)], methods),
            Self::Container(container, ty) => {
                isolated(&[(ty.clone(), Some(container.methods()))], methods)
            }
            Self::Blanket => {
                let names = Class::ALL.iter().flat_map(|class| class.types()).chain(&["char"]);
                let names = names.map(|name| format_ident!("{name}"));
                let numbers = names.map(|name| (parse_quote!(::core::primitive::#name), None));
                let containers = containers::models().map(|(ty, it)| (ty, Some(it)));
                isolated(&Vec::from_iter(numbers.chain(containers)), methods)
            }
            Self::Generic => {
                let is_plain = |path: &&Path| path.segments.iter().all(|it| it.arguments.is_none());
                let found = path.filter(is_plain).map(|path| in_place(path, simple));
                found.unwrap_or_else(|| quote!(::std::vec::Vec::new()))
            }
        };
        quote!(::trilby::__private::hiding::incomplete(#found))
    }
}

fn isolated(types: &[(Type, Option<Methods>)], methods: &[Ident]) -> TokenStream {
    if methods.is_empty() {
        return quote!(::std::vec::Vec::new());
    }
    let (hiding, marks) = (quote!(::trilby::__private::hiding), marks(methods));
    let mut probes = Vec::new();
    for (number, (_, container)) in types.iter().enumerate() {
        let mut ty = quote!(<Key<#number> as Named>::Is);
        if let [(_, None)] = types {
            // An alias may stand for a reference.
            ty = quote!(<#ty as #hiding::Referent<{ <#hiding::Alias<#ty>>::IS_REFERENCE }>>::Is);
        }
        for (name, mark) in methods.iter().zip(&marks) {
            let (text, span) =
                (name.unraw().to_string(), Span::call_site().located_at(name.span()));
            let item = match container.filter(|container| container.is_generic(name)) {
                // A call finds its sibling before the trait's.
                Some(container) if container.has_sibling(name) => continue,
                Some(_) => quote!(()),
                None => {
                    quote_spanned!(span=> <<#ty as #hiding::Unless<{ <#ty>::#mark }>>::Is>::#name)
                }
            };
            probes.push(quote!((&&&#hiding::Item::of(#item)).__hides::<#ty>(#text)));
        }
    }
    let (numbers, types) = (0..types.len(), types.iter().map(|(ty, _)| ty));
    quote!({
        #[no_implicit_prelude]
        mod __isolated {
            use #hiding::{__Hides as _, __NoReference as _};

            pub(super) enum Key<const N: usize> {}

            pub(super) trait Named {
                type Is: ?::core::marker::Sized;
            }

            trait Absent {
                #(const #marks: bool = false; const #methods: #hiding::Absent = #hiding::Absent;)*
            }

            impl<T: ?::core::marker::Sized> Absent for T {}

            // Outside an `impl` of its own, the trait of the one around this module would be in scope.
            impl Key<0> {
                #[inline]
                pub(super) fn hidden() -> ::std::vec::Vec<::trilby::__private::Hidden> {
                    #hiding::found(&[#(#probes),*])
                }
            }
        }
        #(impl __isolated::Named for __isolated::Key<#numbers> { type Is = #types; })*
        __isolated::Key::hidden()
    })
}

fn in_place(path: &Path, methods: &[Ident]) -> TokenStream {
    // A path to one of these is ambiguous for every type.
    let universal = ["into", "try_into", "borrow", "borrow_mut", "type_id"];
    let methods = Vec::from_iter(methods.iter().filter(|it| !is_one_of(it, &universal)).cloned());
    let (hiding, marks) = (quote!(::trilby::__private::hiding), marks(&methods));
    let texts = methods.iter().map(|name| name.unraw().to_string());
    quote!({
        use #hiding::__Hides as _;

        trait __Absent {
            #(const #marks: bool = false;)*
        }

        impl<__T: ?::core::marker::Sized> __Absent for __T {}

        #hiding::found(&[#(
            if Self::#marks || #hiding::are_same(Self::#methods, <Self as #path>::#methods) {
                ::core::option::Option::None
            } else {
                (&&&#hiding::Item::of(Self::#methods)).__hides::<Self>(#texts)
            }
        ),*])
    })
}

fn marks(methods: &[Ident]) -> Vec<Ident> {
    methods.iter().map(names::inherent_mark).collect()
}

/// Makes every lifetime `'static`.
pub struct Lasting;

impl VisitMut for Lasting {
    fn visit_type_reference_mut(&mut self, reference: &mut TypeReference) {
        reference.lifetime = Some(parse_quote!('static));
        self.visit_type_mut(&mut reference.elem);
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        *lifetime = parse_quote!('static);
    }
}

/// The input of `hidden_methods!`: lists of methods and of the simple ones among them, from the trait and
/// then from the `impl`, and an empty copy of the `impl`.
pub struct Request {
    methods: Vec<Ident>,
    simple: Vec<Ident>,
    block: ItemImpl,
}

impl Parse for Request {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut lists: [Vec<Ident>; 2] = Default::default();
        for position in 0..4 {
            let (names, list);
            bracketed!(names in input);
            list = &mut lists[position % 2];
            while !names.is_empty() {
                let name = Ident::parse_any(&names)?;
                if !list.contains(&name) {
                    list.push(name);
                }
            }
        }
        let [methods, simple] = lists;
        Ok(Self { methods, simple, block: input.parse()? })
    }
}

impl Request {
    pub fn expand(&self) -> TokenStream {
        let path = self.block.trait_.as_ref().map(|(_, path, _)| path);
        Subject::of(&self.block.generics, &self.block.self_ty).hidden(
            path,
            &self.methods,
            &self.simple,
        )
    }
}
