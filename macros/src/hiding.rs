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
    describe::bare_type,
    names::{self, is_one_of},
    numbers::Class,
};

/// The standard containers' generic methods that have siblings. A path to one does not compile without
/// its arguments, and a call finds its sibling before a trait's.
const GENERIC_METHODS: &[&str] = &[
    "get",
    "get_mut",
    "get_unchecked",
    "get_unchecked_mut",
    "map",
    "map_or",
    "and_then",
    "is_some_and",
    "is_none_or",
    "unwrap_or_else",
    "then",
    "then_some",
];

/// What an `impl` is for.
pub enum Subject {
    /// A type without parameters.
    Plain(Type),
    /// A standard container. This one has the inherent methods of them all.
    Container(Type),
    /// Any type.
    Blanket,
    /// Another type with parameters.
    Generic,
}

impl Subject {
    pub fn of(generics: &Generics, ty: &Type) -> Self {
        let is_generic = generics.params.len() > generics.lifetimes().count();
        let container = match bare_type(ty) {
            Type::Path(path) if generics.type_params().any(|it| path.path.is_ident(&it.ident)) => {
                return Self::Blanket;
            }
            Type::Slice(_) => Some(parse_quote!([u8])),
            Type::Array(_) => Some(parse_quote!([u8; 1])),
            Type::Path(path) => {
                match &*path.path.segments[path.path.segments.len() - 1].ident.to_string() {
                    "Option" => Some(parse_quote!(::core::option::Option<u8>)),
                    "Result" => Some(parse_quote!(::core::result::Result<u8, u8>)),
                    "bool" => Some(ty.clone()),
                    _ => None,
                }
            }
            _ => None,
        };
        let mut lasting = ty.clone();
        Lasting.visit_type_mut(&mut lasting);
        match container {
            Some(model) => Self::Container(if is_generic { model } else { lasting }),
            None if is_generic => Self::Generic,
            None => Self::Plain(lasting),
        }
    }

    /// An expression for the `Hidden` among `methods` of the trait at `path`, inside the `impl`. A generic
    /// type can be asked only about those that are `simple`: a path to them needs no arguments or bounds.
    pub fn hidden(&self, path: Option<&Path>, methods: &[Ident], simple: &[Ident]) -> TokenStream {
        match self {
            Self::Plain(ty) => isolated(std::slice::from_ref(ty), methods, false),
            Self::Container(ty) => {
                let mut methods = methods.to_vec();
                methods.retain(|name| !is_one_of(name, GENERIC_METHODS));
                isolated(std::slice::from_ref(ty), &methods, false)
            }
            Self::Blanket => {
                let names = Class::ALL.iter().flat_map(|class| class.types()).chain(&["char"]);
                let names = names.map(|name| format_ident!("{name}"));
                let types: Vec<Type> =
                    names.map(|it| parse_quote!(::core::primitive::#it)).collect();
                let found = isolated(&types, methods, true);
                quote!(::trilby::__private::hiding::incomplete(#found))
            }
            Self::Generic => {
                let is_plain = |path: &&Path| path.segments.iter().all(|it| it.arguments.is_none());
                let found = path.filter(is_plain).map(|path| in_place(path, simple));
                let found = found.unwrap_or_else(|| quote!(::std::vec::Vec::new()));
                quote!(::trilby::__private::hiding::incomplete(#found))
            }
        }
    }
}

/// An expression that takes all of `methods` for hidden, where rustc cannot be asked.
pub fn presumed(methods: &[Ident]) -> TokenStream {
    let texts = methods.iter().map(|name| name.unraw().to_string());
    quote!(::std::vec![#(::trilby::__private::Hidden::presumed(#texts)),*])
}

/// If `is_exact`, what is found holds only for the type that it was found on.
fn isolated(types: &[Type], methods: &[Ident], is_exact: bool) -> TokenStream {
    if methods.is_empty() {
        return quote!(::std::vec::Vec::new());
    }
    let (hiding, marks) = (quote!(::trilby::__private::hiding), marks(methods));
    let numbers: Vec<usize> = (0..types.len()).collect();
    let probes = numbers.iter().flat_map(|number| {
        let (ty, hiding) = (quote!(<Key<#number> as Named>::Is), &hiding);
        methods.iter().zip(&marks).map(move |(name, mark)| {
            let (text, span) =
                (name.unraw().to_string(), Span::call_site().located_at(name.span()));
            quote_spanned! {span=>
                (&&&#hiding::Item::of(<<#ty as #hiding::Unless<{ <#ty>::#mark }>>::Is>::#name))
                    .__hides(#text, #is_exact)
            }
        })
    });
    quote!({
        #[no_implicit_prelude]
        mod __isolated {
            use #hiding::__Hides as _;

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
                (&&&#hiding::Item::of(Self::#methods)).__hides(#texts, false)
            }
        ),*])
    })
}

fn marks(methods: &[Ident]) -> Vec<Ident> {
    methods.iter().map(names::inherent_mark).collect()
}

/// Makes every lifetime `'static`.
struct Lasting;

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
