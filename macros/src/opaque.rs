//! A result with an `impl Trait` in it. The copy of the body is a closure, which cannot have such a type. Yet the bounds
//! can decide the types of the body's literals and closures, so the copy is passed to a function that has them.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{visit_mut::VisitMut, *};

use crate::{
    bounds::Parent,
    describe::{Namer, Origin, Shape, arguments, replacing_self},
};

/// Statements that check `body`, the block of the copy, and declare the witness `result` of what it gives.
pub fn constrained(
    shape: &Shape,
    origin: &Origin<'_>,
    result: &Ident,
    body: &TokenStream,
) -> Result<TokenStream> {
    let mut generics = shape.signature.generics.clone();
    match origin.parent {
        Some(Parent::Impl(block)) if block.trait_.is_none() => {
            generics.params.extend(block.generics.params.clone());
            let outer =
                block.generics.where_clause.iter().flat_map(|clause| clause.predicates.clone());
            generics.make_where_clause().predicates.extend(outer);
        }
        Some(_) => return Err(in_trait(&shape.signature)),
        None => {}
    }
    let mut returns = shape.returns.clone();
    let hidden = Namer::named_in(&mut returns, "__Hidden");
    let (given, inferred) = (arguments(&generics), hidden.iter().map(|_| quote!(_)));
    let given = quote!(#(#given,)* #(#inferred),*);

    generics.params.extend(hidden.iter().cloned());
    add_call_lifetime(&mut generics);
    let (generics, _, bounds) = generics.split_for_impl();
    let mut function: ItemFn = parse_quote! {
        fn __returns #generics(_: __t::Witness<#returns>, _: impl ::core::ops::FnOnce() -> #returns) #bounds {}
    };
    if let Some(ty) = origin.self_type {
        function = parse2(replacing_self(&function, &quote!(#ty)))?;
    }
    Brief.visit_item_fn_mut(&mut function);
    Ok(quote! {
        #function
        let #result = __t::Witness::new();
        let _ = || {
            __t::diverge();
            __returns::<#given>(#result, || #body);
        };
    })
}

pub fn in_trait(signature: &Signature) -> Error {
    Error::new_spanned(
        &signature.output,
        "a trait's device method cannot return `impl Trait`; name the type",
    )
}

/// The bound on the type of the function item that has `shape`, which gives a `__Result`.
pub fn bound_of_item(shape: &Shape) -> TokenStream {
    let mut types = shape.types.clone();
    types.iter_mut().for_each(|ty| Brief.visit_type_mut(ty));
    quote!(::core::ops::FnOnce(#(#types),*) -> __Result)
}

/// Declares `'__call`, which all other parameters outlive.
pub fn add_call_lifetime(generics: &mut Generics) {
    for param in &mut generics.params {
        match param {
            GenericParam::Type(param) => param.bounds.push(parse_quote!('__call)),
            GenericParam::Lifetime(param) => param.bounds.push(parse_quote!('__call)),
            GenericParam::Const(_) => {}
        }
    }
    generics.params.insert(0, parse_quote!('__call));
}

/// Makes each elided lifetime `'__call`. In a bound it would stand for every lifetime, which no one result can name.
struct Brief;

impl VisitMut for Brief {
    fn visit_type_reference_mut(&mut self, reference: &mut TypeReference) {
        reference.lifetime.get_or_insert_with(|| parse_quote!('_));
        visit_mut::visit_type_reference_mut(self, reference);
    }

    /// A closure's own parameters keep theirs.
    fn visit_parenthesized_generic_arguments_mut(
        &mut self,
        arguments: &mut ParenthesizedGenericArguments,
    ) {
        if arguments.inputs.is_empty() {
            self.visit_return_type_mut(&mut arguments.output);
        }
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if lifetime.ident == "_" {
            *lifetime = parse_quote!('__call);
        }
    }
}
