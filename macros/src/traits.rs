//! `#[device]` on a trait, and on an `impl` of one.
//!
//! Siblings return `impl Trait`, so they need `Self: Sized` if the host is to keep `dyn`. A slice cannot
//! meet that. Its calls go to a *lens*, a type beside the trait with siblings of its own, and those get
//! the description from a plain method of the trait, called on an empty slice. A generic method
//! keeps a trait from being `dyn`, so there the lens calls a second sibling, which does without `Self: Sized`.

use std::sync::atomic::{AtomicUsize, Ordering};

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::{ext::IdentExt, visit::Visit, *};

use crate::{
    bounds::{self, Parent},
    describe::{Origin, Shape, arguments, bare_type, conditions, quiet, substituted, tag},
    device::hidden_items,
    hiding::Subject,
    names::{self, is_one_of},
    numbers::is_primitive,
    on_host, opaque,
};

/// A macro of one of these names would hide the standard derive.
const DERIVES: &[&str] =
    &["Clone", "Copy", "Debug", "Default", "Eq", "Hash", "Ord", "PartialEq", "PartialOrd"];

/// `kind` is a `FunctionKind`.
pub fn definition(mut definition: ItemTrait, kind: &str) -> Result<TokenStream> {
    let (private, quiet) = (quote!(::trilby::__private), quiet());
    let (name, (_, given, _)) = (&definition.ident, definition.generics.split_for_impl());
    let (path, is_users) = (parse_quote!(#name #given), kind != "Builtin");
    let may_be_dyn = definition.items.iter().all(allows_dyn);
    let (lens_name, mut lens_methods) = (format_ident!("__{}OnSlice", name), Vec::new());
    let lens = tag(&lens_name, &definition.generics);
    // Without this, an unmarked impl could override a default, and kernels would run the default.
    let mut added = vec![quote! {
        #[doc(hidden)]
        fn this_impl_needs_device_attribute(&self) -> ::std::vec::Vec<#private::Hidden>;
    }];
    let gate = may_be_dyn.then(|| quote!(where Self: ::core::marker::Sized));
    added.push(quote! {
        #[doc(hidden)]
        fn __hidden_methods() -> ::std::vec::Vec<#private::Hidden> #gate { ::std::vec::Vec::new() }
    });
    let mut defaults = Methods::default();
    for item in &definition.items {
        let method = match item {
            TraitItem::Fn(method) => method,
            TraitItem::Macro(call) => return Err(hidden_items(call)),
            _ => continue,
        };
        let TraitItemFn { attrs, sig, default, .. } = method;
        let (shape, conditions) = (Shape::new(sig)?, Vec::from_iter(conditions(attrs)));
        if shape.is_opaque() {
            return Err(opaque::in_trait(sig));
        }
        let origin = Origin::in_trait(kind, &path, Parent::Trait(&definition));
        let mut sibling = shape.sibling();
        let is_gated = may_be_dyn || default.is_some() || holds_self(&shape);
        if is_gated {
            sibling.generics.make_where_clause().predicates.push(parse_quote!(Self: Sized));
        }
        let body = default.as_ref().map(|body| shape.sibling_body(body, &origin)).transpose()?;
        let body = body.unwrap_or_else(|| quote!(;));
        let attributes = quote!(#(#conditions)* #[doc(hidden)] #quiet);
        added.push(quote!(#attributes #sibling #body));
        let Some(receiver) = sig.receiver().filter(|_| is_users) else { continue };

        let (source_name, mut way) = (names::slice_source(&sig.ident), quote!(()));
        let is_general =
            |body: &&Block| suits_slices(&shape) && !passes_self_to_a_path(body, &sig.generics);
        let general = default.as_ref().filter(is_general);
        let source = if shape.is_generic() {
            second_sibling(
                &shape,
                general.map(|body| shape.sibling_body(body, &origin)).transpose()?,
            )
        } else {
            let source = general.map(|body| shape.describe(body, &Origin::new(kind), false));
            slice_source(&source_name, source.transpose()?)
        };
        added.push(quote!(#attributes #source));
        if is_gated && suits_slices(&shape) {
            let method = lens_method(&shape, &path, &source_name);
            lens_methods.push(quote!(#(#conditions)* #method));
            way = lens.ty.clone();
        }
        let mark = method_mark(&sig.ident, receiver, &way);
        added.push(quote!(#attributes #[inline] #mark));
        if default.is_some() {
            defaults.add(attrs, &shape);
        }
    }
    let mut beside = TokenStream::new();
    if is_users {
        beside.extend(continuation(&definition, &defaults));
    }
    if !lens_methods.is_empty() {
        let (visibility, declaration, ty) = (&definition.vis, &lens.declaration, &lens.ty);
        let mut generics = definition.generics.clone();
        generics.params.push(parse_quote!(__Self: ?::core::marker::Sized + #path));
        let (generics, _, bounds) = generics.split_for_impl();
        let (generics, bounds) = (substituted(generics), substituted(bounds));
        let siblings = tag(&format_ident!("__Siblings"), &{
            let mut generics = definition.generics.clone();
            generics.params.push(parse_quote!(__Self));
            generics
        });
        let (siblings_declaration, siblings) = (&siblings.declaration, &siblings.ty);
        beside.extend(quote! {
            #[doc(hidden)]
            #quiet
            #visibility #declaration

            #quiet
            const _: () = {
                #visibility #siblings_declaration

                impl #generics #private::lookup::Lens<__Self> for #ty #bounds {
                    type Siblings = #siblings;
                }

                impl #generics #siblings #bounds {
                    #(#lens_methods)*
                }
            };
        });
    }
    if is_users {
        beside.extend(bounds::add_marks(&mut definition));
        definition = on_host::redirected(definition);
    }
    definition.items.extend(added.into_iter().map(TraitItem::Verbatim));
    Ok(quote!(#definition #beside))
}

/// Tells that a type has the marked method `name`, and how that takes `self`. `way` is its lens, or `()`.
pub fn method_mark(name: &Ident, receiver: &Receiver, way: &TokenStream) -> TokenStream {
    let (mark, takes) = (names::trait_mark(name), crate::describe::takes(receiver));
    let private = quote!(::trilby::__private);
    quote!(fn #mark(self: ::std::rc::Rc<Self>) -> #private::lookup::Marked<#takes, #way> { #private::never() })
}

/// The method `name`, which gives `source` to a lens.
fn slice_source(name: &Ident, source: Option<TokenStream>) -> TokenStream {
    let option = quote!(::core::option::Option);
    let source =
        source.map_or_else(|| quote!(#option::None), |source| quote!(#option::Some(#source)));
    quote!(#[inline] fn #name(&self) -> #option<::trilby::__private::Source> { #source })
}

/// The sibling of a generic method that a lens calls. Without a `body`, it refuses the call.
fn second_sibling(shape: &Shape, body: Option<TokenStream>) -> TokenStream {
    let (private, name) = (quote!(::trilby::__private), &shape.signature.ident);
    let mut signature = Signature { ident: names::slice_source(name), ..shape.sibling() };
    let body = body.unwrap_or_else(|| {
        if holds_self(shape) {
            signature.generics.make_where_clause().predicates.push(parse_quote!(Self: Sized));
        }
        let (text, shapes) = (name.unraw().to_string(), shape.shapes());
        quote!({ #private::Sibling::new(|| #private::only_with_size(#text, #shapes)) })
    });
    quote!(#signature #body)
}

/// An expression for the `Source` of the sibling at `path`, which has this `shape`.
fn forwarded(shape: &Shape, path: &TokenStream) -> TokenStream {
    let (private, unsafety) = (quote!(::trilby::__private), &shape.signature.unsafety);
    let nothing = shape.types.iter().map(|_| quote!(#private::never()));
    let generics = arguments(&shape.signature.generics);
    quote!(#private::Source::called_by(|| #unsafety { #path::<#(#generics),*>(#(#nothing),*) }))
}

/// The lens's sibling of a method of the trait at `path`.
fn lens_method(shape: &Shape, path: &Path, source_name: &Ident) -> TokenStream {
    let private = quote!(::trilby::__private);
    let (signature, shapes) = (shape.sibling_on_stand_in(), substituted(shape.shapes()));
    if shape.is_generic() {
        let source = forwarded(shape, &quote!(<__Self as #path>::#source_name));
        return quote!(pub #signature { #private::Sibling::new(|| #source) });
    }
    let text = shape.signature.ident.unraw().to_string();
    quote! {
        pub #signature {
            #private::Sibling::new(|| #private::on_slice::<__Self, _>(#text, #shapes, |__value| {
                let hidden = <__Self as #path>::this_impl_needs_device_attribute(__value);
                ::core::option::Option::Some(<__Self as #path>::#source_name(__value)?.hidden_by(hidden))
            }))
        }
    }
}

/// A macro of the trait's name, which `use` imports with it. An `impl` cannot see the methods that have
/// defaults, so it calls this to have them added to its own.
fn continuation(definition: &ItemTrait, Methods { all, simple }: &Methods) -> TokenStream {
    // Exported macros share the crate's root.
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let (name, visibility, quiet) = (&definition.ident, &definition.vis, quiet());
    if is_one_of(name, DERIVES) {
        return TokenStream::new();
    }
    let unique = format_ident!("__trilby_{}_{}", name, COUNT.fetch_add(1, Ordering::Relaxed));
    let export = matches!(visibility, Visibility::Public(_)).then(|| quote!(#[macro_export]));
    quote! {
        #[doc(hidden)]
        #quiet
        #export
        macro_rules! #unique {
            ($($rest:tt)*) => { ::trilby::__private::hidden_methods!([#(#all)*] [#(#simple)*] $($rest)*) };
        }

        #[doc(hidden)]
        #quiet
        #visibility use #unique as #name;
    }
}

/// The items that an `impl` of the marked trait at `path` needs beside its own.
pub fn additions(block: &ItemImpl, path: &Path, kind: &str) -> Result<Vec<TokenStream>> {
    let (private, quiet) = (quote!(::trilby::__private), quiet());
    let (is_users, is_unsized) = (kind != "Builtin", may_be_unsized(block));
    let (mut added, mut own) = (Vec::new(), Methods::default());
    for item in &block.items {
        let ImplItemFn { attrs, sig, block: body, .. } = match item {
            ImplItem::Fn(method) => method,
            ImplItem::Macro(call) => return Err(hidden_items(call)),
            _ => continue,
        };
        let (shape, conditions) = (Shape::new(sig)?, conditions(attrs));
        let mut origin = Origin::in_trait(kind, path, Parent::Impl(block));
        if is_unsized && is_users {
            // The trait may keep `__hidden_methods` from this type.
            let mut alone = Methods::default();
            alone.add(attrs, &shape);
            let subject = Subject::of(&block.generics, &block.self_ty);
            origin.hidden = Some(subject.hidden(Some(path), &alone.all, &alone.simple));
        }
        let attributes = quote!(#(#conditions)* #[doc(hidden)] #quiet);
        let (sibling, sibling_body) = (shape.sibling(), shape.sibling_body(body, &origin)?);
        added.push(quote!(#attributes #sibling #sibling_body));
        if is_users && sig.receiver().is_some() {
            let name = &sibling.ident;
            let first = forwarded(&shape, &quote!(<Self as #path>::#name));
            let source = if shape.is_generic() {
                let forward = quote!({ #private::Sibling::new(|| #first) });
                second_sibling(&shape, Some(if is_unsized { sibling_body } else { forward }))
            } else {
                let source = match (suits_slices(&shape), is_unsized) {
                    (false, _) => None,
                    (true, true) => Some(shape.describe(body, &origin, false)?),
                    (true, false) => Some(first),
                };
                slice_source(&names::slice_source(&sig.ident), source)
            };
            added.push(quote!(#attributes #source));
        }
        own.add(attrs, &shape);
    }
    let hidden = is_users.then(|| hidden(block, path, &own));
    let list = quote!(::std::vec::Vec<#private::Hidden>);
    let for_slices = hidden.clone().filter(|_| is_unsized);
    let for_slices = for_slices.unwrap_or_else(|| quote!(::std::vec::Vec::new()));
    added.push(quote!(#[inline] #quiet fn this_impl_needs_device_attribute(&self) -> #list { #for_slices }));
    added.extend(
        hidden.map(|hidden| quote!(#[inline] #quiet fn __hidden_methods() -> #list { #hidden })),
    );
    Ok(added)
}

/// An expression for the hidden ones among the methods of the `impl` and the defaults of its trait.
fn hidden(block: &ItemImpl, path: &Path, Methods { all, simple }: &Methods) -> TokenStream {
    let outline = ItemImpl { attrs: Vec::new(), items: Vec::new(), ..block.clone() };
    let (rest, mut bare) = (quote!([#(#all)*] [#(#simple)*] #outline), path.clone());
    let last = bare.segments.last_mut().expect("a path has a segment");
    last.arguments = PathArguments::None;
    match is_one_of(&last.ident, DERIVES) {
        true => quote!(::trilby::__private::hidden_methods!([] [] #rest)),
        false => quote!(#bare!(#rest)),
    }
}

/// Names of methods that take `self`, and of those among them that a path can name without more.
#[derive(Default)]
struct Methods {
    all: Vec<Ident>,
    simple: Vec<Ident>,
}

impl Methods {
    fn add(&mut self, attributes: &[Attribute], shape: &Shape) {
        let Signature { ident, generics, .. } = &shape.signature;
        if shape.signature.receiver().is_none() {
            return;
        }
        self.all.push(ident.clone());
        if !shape.is_generic()
            && generics.where_clause.is_none()
            && conditions(attributes).next().is_none()
        {
            self.simple.push(ident.clone());
        }
    }
}

fn may_be_unsized(block: &ItemImpl) -> bool {
    let generics = &block.generics;
    let has_relaxed_bound = || {
        let mut tokens = generics.to_token_stream();
        generics.where_clause.to_tokens(&mut tokens);
        tokens.into_iter().any(|token| matches!(token, TokenTree::Punct(it) if it.as_char() == '?'))
    };
    match bare_type(&block.self_ty) {
        Type::Slice(_) => true,
        Type::Path(TypePath { path, .. }) => {
            path.is_ident("str")
                || generics.type_params().any(|it| path.is_ident(&it.ident)) && has_relaxed_bound()
        }
        _ => false,
    }
}

/// Whether a lens can describe the method.
fn suits_slices(shape: &Shape) -> bool {
    let takes_reference = matches!(shape.types.first().map(bare_type), Some(Type::Reference(_)));
    let generics = &shape.signature.generics;
    let is_on_own_parameter = |predicate: &WherePredicate| {
        mentions(predicate.to_token_stream(), &|name| arguments(generics).contains(&name))
    };
    shape.signature.receiver().is_some()
        && takes_reference
        && !bounds_self(generics)
        && generics.where_clause.iter().flat_map(|it| &it.predicates).all(is_on_own_parameter)
        && !holds_self(shape)
}

/// Whether the `where` clause has a bound on `Self`, which may be `Sized` or imply it.
fn bounds_self(generics: &Generics) -> bool {
    let mut predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    predicates.any(|it| matches!(it, WherePredicate::Type(it) if is_self(&it.bounded_ty)))
}

fn is_self(ty: &Type) -> bool {
    matches!(bare_type(ty), Type::Path(it) if it.path.is_ident("Self"))
}

/// Whether `tokens` have a name that `test` accepts.
fn mentions(tokens: TokenStream, test: &dyn Fn(&Ident) -> bool) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(name) => test(&name),
        TokenTree::Group(group) => mentions(group.stream(), test),
        TokenTree::Punct(_) | TokenTree::Literal(_) => false,
    })
}

/// Whether the signature has a `Self` that is not directly behind a reference.
fn holds_self(shape: &Shape) -> bool {
    let mut search = SelfSearch { behind_references: false, is_found: false };
    shape.types.iter().chain([&shape.returns]).for_each(|ty| search.visit_type(ty));
    search.is_found
}

/// Whether a trait with this item could be used as `dyn`. In doubt, it could.
fn allows_dyn(item: &TraitItem) -> bool {
    match item {
        TraitItem::Const(_) => false,
        TraitItem::Fn(method) if !bounds_self(&method.sig.generics) => Shape::new(&method.sig)
            .is_ok_and(|shape| {
                let mut search = SelfSearch { behind_references: true, is_found: false };
                let others = shape.types.iter().skip(1).chain([&shape.returns]);
                others.for_each(|ty| search.visit_type(ty));
                method.sig.receiver().is_some() && !shape.is_generic() && !search.is_found
            }),
        _ => true,
    }
}

struct SelfSearch {
    behind_references: bool,
    is_found: bool,
}

impl Visit<'_> for SelfSearch {
    fn visit_type(&mut self, ty: &Type) {
        match ty {
            Type::Reference(it) if is_self(&it.elem) && !self.behind_references => {}
            Type::Path(TypePath { qself: Some(_), .. }) => {}
            _ if is_self(ty) => self.is_found = true,
            _ => visit::visit_type(self, ty),
        }
    }
}

/// Whether `body` has a path to a function of `Self` or passes `self` to one of a type or a trait. Those go
/// straight to siblings, which need `Self: Sized`. A primitive and a parameter in `generics` are known to be other types.
fn passes_self_to_a_path(body: &Block, generics: &Generics) -> bool {
    fn mentions_self(tokens: TokenStream) -> bool {
        mentions(tokens, &|name| name == "self" || name == "Self")
    }

    struct Search<'a>(bool, &'a Generics);
    impl Visit<'_> for Search<'_> {
        fn visit_expr_path(&mut self, path: &ExprPath) {
            let last = &path.path.segments[path.path.segments.len() - 1].ident;
            self.0 |= last != "self"
                && !names::is_capitalised(last)
                && mentions_self(path.to_token_stream());
        }

        fn visit_expr_call(&mut self, call: &ExprCall) {
            let is_other = |name: &Ident| is_primitive(name) || arguments(self.1).contains(&name);
            let is_qualified = matches!(&*call.func, Expr::Path(ExprPath { path, .. })
                if path.segments.len() > 1 && !is_other(&path.segments[0].ident));
            let is_self = |argument: &Expr| match argument {
                Expr::Path(_) | Expr::Reference(_) => mentions_self(argument.to_token_stream()),
                _ => false,
            };
            self.0 |= is_qualified && call.args.first().is_some_and(is_self);
            visit::visit_expr_call(self, call);
        }
    }
    let mut search = Search(false, generics);
    search.visit_block(body);
    search.0
}
