//! `#[device]`, on a function, an `impl` or a trait.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::*;

use crate::{
    answers,
    describe::{Origin, Shape, arguments, conditions, quiet},
    names,
    numbers::Class,
    on_host, opaque, overload,
    overrides::Overrides,
    traits,
};

pub fn expand(options: TokenStream, item: Item) -> Result<TokenStream> {
    match item {
        Item::Fn(function) => {
            let overrides = Overrides::parse(options)?;
            let (host, sibling) = (
                on_host::redirected(overrides.on_host(&function)),
                free_function(&overrides.on_device(&function), "Device")?,
            );
            Ok(quote!(#host #sibling))
        }
        _ if !options.is_empty() => {
            Err(Error::new_spanned(options, "only a free function takes options"))
        }
        other => methods(other, "Device"),
    }
}

/// An `impl` or a trait, with the siblings of its methods. `kind` is a `FunctionKind`.
pub fn methods(item: Item, kind: &str) -> Result<TokenStream> {
    match item {
        Item::Impl(block) => implementation(block, kind),
        Item::Trait(definition) => traits::definition(definition, kind),
        other => Err(Error::new_spanned(
            other,
            "`#[device]` goes on a function, an `impl`, a trait, a type, a macro or an inline module",
        )),
    }
}

/// The sibling hangs on a type of the function's name, so that one `use` imports both. Its first
/// two parameters pin its generics to those of the call, and show which function the name meant.
/// `kind` is a `FunctionKind`.
pub fn free_function(function: &ItemFn, kind: &str) -> Result<TokenStream> {
    let (name, visibility, quiet) = (&function.sig.ident, &function.vis, quiet());
    let mut search = SelfCall { name, found: None, is_hidden: false };
    visit::Visit::visit_signature(&mut search, &function.sig);
    visit::Visit::visit_block(&mut search, &function.block);
    if let Some(call) = search.found.filter(|_| !search.is_hidden) {
        return Err(Error::new_spanned(
            call,
            "device code cannot be recursive; write it as a loop",
        ));
    }
    let shape = Shape::new(&function.sig)?;
    let source = shape.describe(&function.block, &Origin::new(kind), false)?;
    let holder = holder(&function.sig, &shape, visibility, &quote!(#name), &source);
    if shape.is_opaque() {
        return Ok(holder);
    }
    let (model, aliases) = (model(&shape, visibility), aliases(&shape, visibility));
    Ok(quote! {
        #holder
        #aliases

        #quiet
        impl #name {
            ::trilby::__private::if_models!(#model);
        }
    })
}

/// The type that has the sibling of the function at the path `original`, and whose description is `source`.
pub fn holder(
    signature: &Signature,
    shape: &Shape,
    visibility: &Visibility,
    original: &TokenStream,
    source: &TokenStream,
) -> TokenStream {
    let (name, quiet, private) = (&signature.ident, quiet(), quote!(::trilby::__private));
    let Shape { types, returns, .. } = shape;
    let named = arguments(&signature.generics);
    let type_names = signature.generics.type_params().map(|param| &param.ident);
    let unbounded = signature.generics.params.iter().filter_map(|param| match param {
        GenericParam::Type(TypeParam { ident, .. }) => Some(quote!(#ident: ?Sized)),
        GenericParam::Const(ConstParam { ident, ty, .. }) => Some(quote!(const #ident: #ty)),
        GenericParam::Lifetime(_) => None,
    });
    let unbounded: Vec<_> = unbounded.collect();

    let mut sibling = shape.sibling();
    sibling.ident = parse_quote!(needs_device_attribute);
    let (item_type, pinned): (Type, _) = if shape.is_opaque() {
        // The result is the original's own, which only its item's type can tell.
        let (bound, unsafety) = (opaque::bound_of_item(shape), &signature.unsafety);
        opaque::add_call_lifetime(&mut sibling.generics);
        sibling
            .generics
            .params
            .extend::<[GenericParam; 2]>([parse_quote!(__Item: #bound), parse_quote!(__Result)]);
        sibling.output = parse_quote!(-> #private::Sibling<impl #private::Describe, __Result>);
        (parse_quote!(__Item), quote!(#unsafety { item(#(#private::never::<#types>()),*) };))
    } else {
        let abi = &signature.abi;
        let pointer = parse_quote!(unsafe #abi fn(#(#types),*) -> #returns);
        (Type::clone(&pointer), quote!(let _: #pointer = item;))
    };
    sibling.inputs.insert(0, parse_quote!(_: __Generics<#(#named),*>));
    sibling.inputs.insert(1, parse_quote!(_: #item_type));
    let witness = Ident::new("__original", Span::mixed_site());
    let item = answers::identity(
        &witness,
        &quote!(let item = #witness.see(#original::<#(#named),*>); #pinned),
    );
    quote! {
        #[doc(hidden)]
        #quiet
        #visibility enum #name {}

        #quiet
        const _: () = {
            pub struct __Generics<#(#unbounded),*>(::core::marker::PhantomData<(#(*const #type_names,)*)>);

            impl #name {
                pub fn generics<#(#unbounded),*>() -> __Generics<#(#named),*> {
                    #private::never()
                }

                #visibility #sibling {
                    #private::Sibling::new(|| #source.of(#item))
                }
            }
        };
    }
}

/// The sibling again, under the names that a call looks for if the function's module is spelled as a type,
/// as `f32::fract` may be.
fn aliases(shape: &Shape, visibility: &Visibility) -> TokenStream {
    let Signature { ident: name, unsafety, generics, .. } = &shape.signature;
    let is_of_number = Class::ALL.iter().any(|class| class.has(name));
    let all = [Some(names::sibling(name)), is_of_number.then(|| names::inherent_sibling(name))];
    let signatures = all.into_iter().flatten().map(|ident| Signature { ident, ..shape.sibling() });
    let nothing = std::iter::repeat_n(quote!(::trilby::__private::never()), 2 + shape.types.len());
    let (given, quiet) = (arguments(generics), quiet());
    let call = quote!(::trilby::__private::Sibling::new(|| ::trilby::__private::Source::called_by(
        || #unsafety { <#name>::needs_device_attribute::<#(#given),*>(#(#nothing),*) }
    )));
    quote!(#(#[doc(hidden)] #[inline] #quiet #visibility #signatures { #call })*)
}

/// `name::model()`. Any function may have parameters that are no `DeviceType`, such as closures, so
/// those are found by method lookup rather than by bounds, and are an error only when it is called.
fn model(shape: &Shape, visibility: &Visibility) -> TokenStream {
    let (private, types) = (quote!(::trilby::__private), &shape.types);
    let mut mentioned = Mentioned::default();
    types.iter().for_each(|ty| visit::Visit::visit_type(&mut mentioned, ty));
    let mut generics = shape.signature.generics.clone();
    let params = shape.signature.generics.type_params().map(|param| &param.ident);
    for name in params.filter(|name| mentioned.0.contains(name)) {
        generics.make_where_clause().predicates.push(parse_quote!(#name: ::trilby::DeviceType));
    }
    // `model` has no parameters that could imply how long the types and the lifetimes last.
    for LifetimeParam { lifetime, .. } in shape.signature.generics.lifetimes() {
        let (own, clause) = (&shape.signature.generics, generics.make_where_clause());
        let types = own.type_params().map(|param| param.ident.to_token_stream());
        let longer = types.chain(own.lifetimes().map(|param| param.lifetime.to_token_stream()));
        clause
            .predicates
            .extend(longer.map(|it| -> WherePredicate { parse_quote!(#it: #lifetime) }));
    }
    let (bounds, all) = (&generics.where_clause, arguments(&generics));
    let nothing = std::iter::repeat_n(quote!(#private::never()), 2 + types.len());
    let unsafety = &shape.signature.unsafety;
    quote! {
        /// The function's op tree.
        #visibility fn model #generics() -> ::trilby::Result<::trilby::Model> #bounds {
            use #private::{__KnownType, __UnknownType};
            #private::function_model(
                || #unsafety { Self::needs_device_attribute::<#(#all),*>(#(#nothing),*) },
                ::std::vec![#((&#private::Witness::<#types>::new()).__parameter()),*],
            )
        }
    }
}

/// Collects the names in types.
#[derive(Default)]
struct Mentioned<'a>(Vec<&'a Ident>);

impl<'a> visit::Visit<'a> for Mentioned<'a> {
    fn visit_ident(&mut self, name: &'a Ident) {
        self.0.push(name);
    }
}

/// Finds a function's call of itself. Reflection finds every other kind of recursion.
struct SelfCall<'a> {
    name: &'a Ident,
    found: Option<&'a ExprCall>,
    /// Whether a variable or an item in the function may have its name.
    is_hidden: bool,
}

impl<'a> visit::Visit<'a> for SelfCall<'a> {
    fn visit_expr_call(&mut self, call: &'a ExprCall) {
        if matches!(&*call.func, Expr::Path(callee) if callee.path.is_ident(self.name)) {
            self.found = Some(call);
        }
        visit::visit_expr_call(self, call);
    }

    fn visit_pat_ident(&mut self, binding: &'a PatIdent) {
        self.is_hidden |= binding.ident == *self.name;
    }

    fn visit_item(&mut self, _: &'a Item) {
        self.is_hidden = true;
    }
}

fn implementation(block: ItemImpl, kind: &str) -> Result<TokenStream> {
    let mut on_host =
        if kind == "Builtin" { block.clone() } else { on_host::redirected(block.clone()) };
    if let Some(companion) = overload::expand(&block, kind)? {
        return Ok(quote!(#on_host #companion));
    }
    let added = match &block.trait_ {
        Some((_, path, _)) => traits::additions(&block, path, kind)?,
        None => inherent_siblings(&block, kind)?,
    };
    on_host.items.extend(added.into_iter().map(ImplItem::Verbatim));
    Ok(quote!(#on_host))
}

fn inherent_siblings(block: &ItemImpl, kind: &str) -> Result<Vec<TokenStream>> {
    let (mut siblings, origin) = (Vec::new(), Origin::in_impl(kind, block));
    for item in &block.items {
        let ImplItemFn { attrs, vis, sig, block, .. } = match item {
            ImplItem::Fn(method) => method,
            ImplItem::Macro(call) => return Err(hidden_items(call)),
            _ => continue,
        };
        let (shape, conditions, quiet) = (Shape::new(sig)?, conditions(attrs), quiet());
        let (sibling, body) = (shape.sibling(), shape.sibling_body(block, &origin)?);
        let (prefix, mark) =
            (quote!(#(#conditions)* #[doc(hidden)] #quiet #vis), names::inherent_mark(&sig.ident));
        siblings.push(quote!(#prefix #sibling #body #prefix const #mark: bool = true;));
        if let Some(receiver) = sig.receiver().filter(|_| kind != "Builtin") {
            let mark = traits::method_mark(&sig.ident, receiver, &quote!(()));
            siblings.push(quote!(#[inline] #prefix #mark));
        }
    }
    Ok(siblings)
}

pub fn hidden_items(call: impl quote::ToTokens) -> Error {
    Error::new_spanned(call, "`#[device]` cannot see the items of this macro; write them out")
}
